package jail

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/advice"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/trace"
)

// A tracer records the file accesses that would work outside and do not inside.
// It sees a call before the kernel answers it, so it goes by the plan.
type tracer struct {
	*sandbox
	// looks holds, by path, the denials of asking about a file or opening a folder. They
	// wait for the end, since a tool that goes on to make a private one was not held up.
	looks map[string]Denial
}

// tracer returns what to do with each traced call.
func (s *sandbox) tracer() func(seccomp.Call) {
	if !s.cmd.Trace {
		return nil
	}
	t := &tracer{s, map[string]Denial{}}
	s.atEnd(func(*Result) {
		for _, path := range slices.Sorted(maps.Keys(t.looks)) {
			s.deny(t.looks[path])
		}
	})
	return t.observe
}

func (t *tracer) observe(call seccomp.Call) {
	for _, access := range trace.Accesses(call) {
		if t.succeeds(access) {
			if access.Op.Creates() {
				delete(t.looks, access.Path)
			}
			continue
		}
		d, blocked := t.plan.explainAccess(access)
		switch {
		case !blocked || !call.Waiting():
		case len(t.looks) < maxDenials && (access.Op == trace.Look || access.Op == trace.Read && paths.Type(access.Path) == unix.DT_DIR):
			d.Count = t.looks[access.Path].Count + 1
			t.looks[access.Path] = d
		default:
			t.deny(d)
		}
	}
}

// succeeds reports whether the sandbox is sure not to be in an access's way. The
// plan says no to more than that, as it speaks of lasting effects on the host's files.
func (t *tracer) succeeds(a trace.Access) bool {
	m := t.plan.tree.At(a.Path)
	switch {
	case a.Missing > 1 || a.Missing == 1 && !a.Op.Creates():
		return m.ShowsHost() || !t.host.UserNamespaces // it is missing outside too
	case a.Missing == 0 && (a.Op == trace.Look || a.Op == trace.Make || a.Op == trace.MakeFolder):
		return true
	case !t.host.UserNamespaces:
		return t.succeedsWithoutMounts(a)
	case m == nil || m.Kind == mounts.Skeleton && !m.Cover:
		return !a.Op.Writes() // many tools list the folders above the workspace
	case m.Kind == mounts.Private || m.Kind == mounts.Overlay || m.Kind == mounts.Ptys || m.Source != "" && m.Writable:
		return true
	case m.Kind == mounts.Generated || m.Source != "":
		return !a.Op.Writes() || m.Device
	}
	return a.Op.Writes() && m.WritesHost()
}

// succeedsWithoutMounts allows for Landlock, which cannot subtract inside a folder.
func (t *tracer) succeedsWithoutMounts(a trace.Access) bool {
	p := t.plan
	writable := func(dir string) bool { return paths.Within(a.Path, dir) && p.tree.At(dir).WritesHost() }
	private := []string{p.env["TMPDIR"]}
	if home := p.env["HOME"]; home != p.home { // it lies beside the other stand-ins
		private = append(private, filepath.Dir(home))
	}
	return t.host.Landlock == 0 || slices.ContainsFunc(p.named, writable) || paths.WithinAny(a.Path, private)
}

// explainAccess returns the denial for an access, if the plan refuses it and the
// host would not.
func (p *Plan) explainAccess(a trace.Access) (Denial, bool) {
	host := paths.Resolve(a.Path)
	if !a.Follow && paths.Type(a.Path) == unix.DT_LNK && a.Op.Writes() {
		host = paths.Resolved{Path: a.Path, Mode: unix.S_IFLNK}
	}
	if a.Op == trace.MakeFolder && host.IsDir() {
		a.Op = trace.Read // mkdir -p, on its way to somewhere else
	}
	// Programs look at each folder on a path, which says little about what they need.
	if !worksOnHost(a.Op, host) || a.Op == trace.Look && host.IsDir() && p.tooWide(host.Path) {
		return Denial{}, false
	}
	kind, decision, needed := "read", Decision{}, a.Path
	if a.Op.Writes() {
		kind = "write"
		if host.Is(unix.S_IFLNK) {
			decision = p.decideReal(host, true)
		} else {
			decision = p.CanWrite(a.Path)
		}
		if a.Op != trace.MakeFolder && (a.Op >= trace.Remove || !host.Exists()) {
			needed = filepath.Dir(needed)
		}
	} else {
		decision = p.CanRead(a.Path)
	}
	d := Denial{Kind: kind, Target: a.Path, Detail: decision.Why, Routine: kind == "write" && strings.Contains(a.Path, "/__pycache__")}
	if flag, _, _ := strings.Cut(decision.Fix, " "); flag == "--unprotect" || flag == "--device" && host.Is(unix.S_IFCHR) {
		d.Fix = decision.Fix
	} else if flag == "--read" || flag == "--write" {
		d.Fix = p.proposeGrant(kind, needed, host.Path)
	}
	// That leaves no flag for what is hidden on purpose, for a disk, or for a socket,
	// behind which may be an agent with keys or a daemon that runs commands.
	return d, !decision.Allowed
}

// worksOnHost reports whether the caller could do op to the host's file.
func worksOnHost(op trace.Op, file paths.Resolved) bool {
	may := func(path string, mode uint32) bool { return unix.Access(path, mode) == nil }
	switch {
	case !file.Exists() && !op.Creates(), file.Exists() && (op == trace.Make || op == trace.MakeFolder):
		return false
	case op == trace.Look:
		return true
	case op == trace.Read:
		return may(file.Path, unix.R_OK) || may(file.Path, unix.X_OK)
	case op >= trace.Remove || !file.Exists():
		return may(filepath.Dir(file.Path)+"/", unix.W_OK)
	}
	return may(file.Path, unix.W_OK)
}

// proposeGrant returns the flag that opens path for the sake of the host's file, or
// "" where the user should not be led to that.
func (p *Plan) proposeGrant(kind, path, file string) string {
	found := paths.Resolve(path)
	// As spelled, a grant brings along the links on the way. One that a command
	// could have made is refused there, and would hide where the grant leads.
	if path != filepath.Clean(path) || p.steered(found) {
		path = found.Path
	}
	own := []string{state.Config(p.caller.get), state.State(p.caller.get), state.Cache(p.caller.get)}
	switch {
	case paths.Within(found.Path, p.Workspace()):
	case p.tooWide(found.Path), paths.Within(p.workspace, found.Path):
		return ""
	case advice.Secret(file, p.workspace), advice.Secret(path, p.workspace):
		return ""
	case paths.WithinAny(found.Path, own), kind == "write" && p.runsOutside(found.Path):
		return ""
	}
	return "--" + kind + " " + p.short(path)
}

func (p *Plan) tooWide(path string) bool {
	return slices.ContainsFunc(p.homes, func(home string) bool { return advice.TooWide(path, home) })
}

// runsOutside reports whether a path is where the user's programs or their settings
// live, so that writing there could get code run outside the sandbox.
func (p *Plan) runsOutside(path string) bool {
	if m := p.tree.At(path); m.ShowsHost() {
		return !paths.WithinAny(path, p.named) // the system, or a toolchain
	}
	return paths.WithinAny(path, filepath.SplitList(p.caller.get("PATH"))) ||
		slices.ContainsFunc(p.homes, func(home string) bool { return strings.HasPrefix(path, home+"/.") })
}
