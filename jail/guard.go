package jail

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
)

// startGuard prepares the checks that follow the run. A mount cannot cover a path
// that does not exist, so what appears under a protected name is moved out then.
func (s *sandbox) startGuard() {
	p, store := s.plan, s.plan.store()
	p.remember(p.found)
	writes := slices.ContainsFunc(p.named, func(path string) bool { return p.tree.At(path).WritesHost() })
	since, unmark := workspace.Now(), func() {}
	if writes && store.State != "" {
		for _, path := range store.Unswept(p.survey.Protected) {
			p.notes = append(p.notes, p.short(path)+" appeared after the start of a run that was killed; if it is not yours, remove it")
		}
		unmark = store.Mark()
	}
	s.whenQuiet(func(*Result) {
		defer unmark()
		if !s.launched {
			return
		}
		if writes {
			s.sweep(since)
		}
		s.reportGitConfig()
		s.reportVanished()
		s.keepCaches()
	})
}

// remember adds to what the workspace's store knows. Without a place to store it,
// runs go on with what a survey alone finds.
func (p *Plan) remember(found workspace.Memory) {
	if p.showsWorkspace() {
		_ = p.store().Remember(&p.known, found)
	}
}

func (s *sandbox) sweep(since workspace.Moment) {
	p := s.plan
	keeper := workspace.Keeper{Store: p.store()}
	sweep := workspace.Sweep{
		Survey: &p.survey, Since: since, Missing: p.missing, Closed: p.closed, Keeper: &keeper,
		Guards: func(path string) bool {
			path = filepath.Clean(path)
			return p.tree.At(path).WritesHost() && (!paths.WithinAny(path, p.unprotected) || p.isProtected(path))
		},
		Spares: func(dir string) bool { return len(namedWithin(p.unprotected, dir)) > 0 },
		Shadows: func(dir string) bool {
			return dir != p.workspace && paths.Within(dir, p.workspace) && (len(namedWithin(p.hidden, dir)) > 0 ||
				slices.ContainsFunc(p.policy.Files.Protect, func(path string) bool { return paths.Within(filepath.Clean(p.absolute(path)), dir) }))
		},
	}
	sweep.Run()
	for _, dir := range p.editors {
		if upper := s.written(dir); upper != nil {
			sweep.Switch(dir, upper)
		}
	}
	sweep.Found.Folders = slices.DeleteFunc(sweep.Found.Folders, func(dir string) bool { return slices.Contains(p.named, dir) })
	sweep.Found.Made = slices.DeleteFunc(sweep.Found.Made, func(dir string) bool { return slices.Contains(p.named, dir) })
	p.remember(sweep.Found)
	for _, gap := range sweep.Gaps {
		s.weaken("protect", gap)
	}
	for _, finding := range keeper.Findings {
		s.reportFinding(finding)
	}
}

func (s *sandbox) reportFinding(f workspace.Finding) {
	path, kept := s.plan.short(f.Path), text.Quote(f.Kept)
	detail := ""
	switch f.Outcome {
	case workspace.Switched:
		if detail = "git switched the protected " + path + " to another committed version"; f.Kept != "" {
			detail += "; the former is in " + kept
		}
		s.note(detail)
		return
	case workspace.Exposed:
		s.weaken("protect", path+" lay beyond jail's search")
		s.note(path + " lay beyond jail's search and changed during the run; it is protected from now on")
		return
	case workspace.MovedOut:
		detail = "it was new, so jail moved it out; to put it back: mv -T " + kept + " " + text.Quote(f.Path)
	case workspace.Trimmed:
		detail = "jail took out the settings that can make git run code; to put them back: mv " + kept + " " + text.Quote(f.Path)
	case workspace.KeptOut:
		detail = "it is unchanged; to take the command's version: install -Dm644 " + kept + " " + text.Quote(f.Path)
	case workspace.Dropped:
		detail = "it is unchanged, and the command's version could not be kept"
	case workspace.Stuck:
		detail = fmt.Sprintf("it is new, and jail could not move it out (%v); look at it before you go on", cause(f.Err))
		s.weaken("protect", path+" could not be moved out")
	}
	s.deny(Denial{Kind: "protect", Target: f.Path, Fix: "--unprotect " + path, Detail: detail})
}

// reportVanished tells of work that landed beside the workspace in a private
// folder, and is about to be gone.
func (s *sandbox) reportVanished() {
	p := s.plan
	parent := filepath.Dir(p.workspace)
	if !p.showsWorkspace() || s.private == nil || p.tree.Backing(parent) == "" {
		return
	}
	entries, _ := fs.ReadDir(s.private.FS(), p.tree.Backing(parent))
	ours := map[string]bool{}
	for _, m := range p.tree.Below(parent) {
		name, _, _ := strings.Cut(m.Path[len(parent)+1:], "/")
		ours[name] = true
	}
	gone := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if ours[entry.Name()] || strings.HasPrefix(entry.Name(), ".") || slices.Contains(devenv.HomeNames(), entry.Name()) {
			continue
		}
		// Most of what lands in a temporary folder is meant to vanish.
		if _, err := s.private.Lstat(p.tree.Backing(path + "/.git")); err == nil || slices.Contains(p.homes, parent) && p.tree.At(path).Kind == mounts.Private {
			gone[path] = true
		}
	}
	const most = 5
	for _, path := range slices.Sorted(maps.Keys(gone))[:min(len(gone), most)] {
		s.note(p.short(path) + " was made outside the workspace and is gone with the sandbox; to keep such a folder: --write " + p.short(path))
	}
}
