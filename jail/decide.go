package jail

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/workspace"
)

// A Decision says whether a Plan lets a command do something, and why.
type Decision struct {
	Allowed bool
	// Key and Value are the entry of the Policy that decides, with Key as a profile
	// spells it: "files.hide". Key is empty when a built-in rule decides.
	Key, Value string
	// Why says it in words, which are safe to print.
	Why string
	// Fix is the flag of jail run that would allow it, quoted for a shell. It is
	// empty where there is none, and for credentials.
	Fix string
}

// CanRead reports whether the command can read the host's file at path, which
// is absolute or relative to Dir. The file's own permissions still apply.
func (p *Plan) CanRead(path string) Decision {
	return p.decide(path, false)
}

// CanWrite reports whether the command can change the host's file at path, or
// create it, with a lasting effect. Under review, staged changes count.
func (p *Plan) CanWrite(path string) Decision {
	return p.decide(path, true)
}

func (p *Plan) decide(path string, write bool) Decision {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = p.absolute(path)
	}
	found := paths.Resolve(paths.From(p.dir, path))
	for _, link := range found.Links {
		if strings.HasPrefix(link.Path, "/proc/") {
			return Decision{Why: "it leads through the host's /proc; the command gets one of its own"}
		}
	}
	d := p.decideReal(found, write)
	if !d.Allowed {
		return d
	}
	for _, link := range found.Links {
		if copied := p.tree.Get(link.Path); (copied == nil || copied.Kind != mounts.Link) && !p.tree.At(link.Path).ShowsHost() {
			return p.decideMissingStep("link", link.Path)
		}
	}
	routes := []string{paths.From(p.dir, path)}
	for _, link := range found.Links {
		routes = append(routes, paths.From(filepath.Dir(link.Path), link.Target))
	}
	for _, route := range routes {
		if dir := p.missingDetour(route); dir != "" {
			return p.decideMissingStep("folder", dir)
		}
	}
	return d
}

// missingDetour returns a folder that route leaves by ".." and that the sandbox
// does not have, or "".
func (p *Plan) missingDetour(route string) string {
	for end := range route {
		if rest := route[end:]; rest != "/.." && !strings.HasPrefix(rest, "/../") {
			continue
		}
		dir := paths.Resolve(route[:end+1]).Path
		if dir != "/" && !p.tree.At(dir).ShowsHost() && p.tree.Get(dir) == nil && len(p.tree.Below(dir)) == 0 {
			return dir
		}
	}
	return ""
}

// decideMissingStep refuses a path whose end is shown but whose way there is not.
func (p *Plan) decideMissingStep(what, step string) Decision {
	d := Decision{Why: "it leads through the " + what + " " + p.short(step) + ", which the sandbox does not have; use the real path"}
	if m := p.tree.At(step); m != nil && m.Cover {
		d.Key, d.Value = m.Key, m.Value
	}
	return d
}

func (p *Plan) decideReal(found paths.Resolved, write bool) Decision {
	path := found.Path
	m := p.tree.At(path)
	if paths.WithinAny(path, secretFolders) {
		if i := slices.IndexFunc(p.secrets(), func(secret *mounts.Mount) bool { return paths.Within(path, secret.Path) }); i >= 0 {
			return Decision{Why: p.secrets()[i].Why}
		}
	}
	flag := "--read "
	if write {
		flag = "--write "
	}
	d := Decision{Why: "nothing grants it", Fix: flag + p.short(path)}
	if write && !found.Exists() { // a missing path would be made as a folder
		d.Fix = flag + p.short(filepath.Dir(path))
	}
	switch {
	case m == nil || m.Kind == mounts.Skeleton && !m.Cover:
	case m.Kind == mounts.Proc || m.Kind == mounts.Ptys:
		return Decision{Why: "that is the host's " + m.Path + "; the command gets one of its own"}
	case m.Cover && !m.ShowsHost():
		d = Decision{Key: m.Key, Value: m.Value, Why: p.short(m.Path) + " is hidden", Fix: "--unhide " + p.short(m.Path)}
		if m.Key == "" {
			d.Why += ": " + m.Why
		}
	case !m.ShowsHost():
		d.Why += "; inside, " + p.short(m.Path) + " is " + m.Why
	default:
		d = p.decideShown(m, found, write, d.Fix)
	}
	if d.Allowed {
		return d
	}
	p.refine(&d, found, write)
	if d.Key == "" && !p.showsWorkspace() && slices.Contains(p.untrusted, p.workspace) && paths.Within(path, p.workspace) && strings.HasPrefix(d.Why, "nothing grants it") {
		d.Key, d.Value, d.Why = "files.workspace", string(AccessNone), "the workspace is not shown"
	}
	return d
}

// decideShown decides about a path that a mount shows.
func (p *Plan) decideShown(m *mounts.Mount, found paths.Resolved, write bool, fix string) Decision {
	path := found.Path
	d := Decision{Allowed: true, Key: m.Key, Value: m.Value, Why: p.describeShown(m)}
	if m.Cover { // it takes away only writing
		around := p.tree.Around(m.Path)
		d.Key, d.Value, d.Why = around.Key, around.Value, p.describeShown(around)
	}
	if special := found.Is(unix.S_IFCHR) || found.Is(unix.S_IFBLK); special {
		if !m.Device {
			return Decision{Why: "it is a device", Fix: "--device " + p.short(path)}
		}
		return d
	}
	if !write {
		return d
	}
	if paths.WithinAny(path, p.staged) && m.Kind == mounts.Overlay {
		d.Why += ", and changes to it are staged for review"
		return d
	}
	if protected := p.decideProtected(m, path); protected != nil {
		return *protected
	}
	switch {
	case m.Kind == mounts.Overlay:
		d.Allowed, d.Fix = false, "--write "+p.short(m.Path)
	case !m.Writable:
		d.Allowed, d.Why, d.Fix = false, d.Why+", and read-only", fix
	}
	return d
}

func (p *Plan) describeShown(m *mounts.Mount) string {
	if m.Key == "files.workspace" {
		return "it is in " + m.Why
	}
	return p.short(m.Path) + " is " + m.Why
}

func (p *Plan) decideProtected(m *mounts.Mount, path string) *Decision {
	origin, ok := p.protector(path)
	if !ok && p.sweeps(m, path) {
		origin, ok = mounts.Origin{Why: "what is made under that name is moved out when the command ends"}, true
	}
	if !ok {
		return nil
	}
	if m.Cover {
		path = m.Path
	}
	d := Decision{Key: origin.Key, Value: origin.Value, Why: p.short(path) + " is protected", Fix: "--unprotect " + p.short(path)}
	if origin.Key == "" {
		d.Why += ": " + origin.Why
	}
	return &d
}

// sweeps reports whether what is made at path, in m, is moved out afterwards. The
// name of a granted folder itself does not count.
func (p *Plan) sweeps(m *mounts.Mount, path string) bool {
	if !m.WritesHost() || path == m.Path || filepath.Base(path) == ".git" || paths.WithinAny(path, p.unprotected) {
		return false
	}
	inWorkspace, ok := strings.CutPrefix(path, p.workspace+"/")
	return workspace.Builtin(path[len(m.Path)+1:]) && (!ok || workspace.Builtin(inWorkspace))
}

// refine corrects a refusal's advice, where granting the path would not help or
// would be unwise.
func (p *Plan) refine(d *Decision, found paths.Resolved, write bool) {
	holdsHome := slices.ContainsFunc(p.homes, func(home string) bool { return paths.Within(home, found.Path) })
	switch {
	case p.isCredential(found.Path) && d.Key == "":
		if !strings.HasPrefix(d.Fix, "--unhide") {
			d.Why += "; " + whyCredential
		}
		d.Fix = ""
	case holdsHome || write && paths.Within(found.Path, "/sys"):
		d.Fix = ""
	case found.Is(unix.S_IFSOCK):
		d.Fix = "--socket " + p.short(found.Path)
	case found.Is(unix.S_IFCHR) || found.Is(unix.S_IFBLK):
		d.Fix = "--device " + p.short(found.Path)
	case d.Key == "" && strings.HasPrefix(d.Why, "nothing grants it"):
		for _, value := range p.policy.Files.Hide {
			if hidden := paths.Resolve(p.absolute(value)).Path; paths.Within(found.Path, hidden) && !paths.WithinAny(found.Path, p.unhidden) {
				*d = Decision{Key: "files.hide", Value: value, Why: p.short(hidden) + " is hidden", Fix: "--unhide " + p.short(hidden)}
			}
		}
	}
}
