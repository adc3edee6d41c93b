package review

import (
	"cmp"
	"path"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
)

// guards decides which changes are applied only when named. Any subset of the others
// must be safe to apply, now or after more runs, so the rules go by what either the
// host or the staged set has. They look at where a change arrives: To, not Path.
type guards struct {
	*session
	// protected and unprotected come from the policies of the runs.
	protected, unprotected []string
	// hidden lists what a run would hide now.
	hidden []string

	links    *protect.Links
	staged   paths.FS
	prospect git.Prospect
	scripts  *protect.Scripts
	// hazards holds those of the staged git directories that were asked about.
	hazards map[string][]git.Hazard
}

func newGuards(s *session, staged paths.FS) guards {
	g := guards{session: s, staged: staged, hazards: map[string][]git.Hazard{}}
	g.links = &protect.Links{StateDir: state.State(s.getenv), Workspace: s.Workspace}
	g.scripts = protect.NewScripts(s.getenv, s.Workspace, paths.Disk, staged)
	g.protected, g.unprotected = s.set.Protection()
	// The user may have linked a setting into the workspace since the runs, or added
	// an entry. Where no sandbox can be planned any more, what they recorded must do.
	if now, hidden, err := sandbox.CoveredNow(s.Workspace, sandbox.Restrictions{Hide: s.Hide, Protect: s.Protect}, s.environ()); err == nil {
		g.protected, g.hidden = append(g.protected, now...), hidden
	}
	g.prospect = git.Prospect{FS: paths.Disk, Adds: func(path string) bool { return staged.Lstat(path).Err == nil }}
	return g
}

// find returns the protected path that holds the item, or "". It must see a
// folder before what is in it.
func (g guards) find(it *item) string {
	guard := ""
	if !paths.WithinAny(it.abs, g.unprotected) {
		guard = g.byRule(it)
	}
	// Deleting a repository loses history that no patch shows.
	needsOwnName := guard != "" && it.Staged.Exists() && !g.harmless(it, guard)
	if it.Lost != "" && !needsOwnName {
		return it.within(it.Lost)
	}
	// Nothing arrives in a folder that must first replace a protected file.
	if parent := g.byPath[path.Dir(it.abs)]; guard == "" && parent != nil {
		if top := g.byPath[parent.guard]; top != nil && isData(top.Host) {
			return parent.guard
		}
	}
	return guard
}

func (g guards) byRule(it *item) string {
	if it.Ref != nil {
		return holder(g.protected, it, "")
	}
	control, exempt := g.control(it), ""
	if !it.Host.Exists() && g.harmless(it, control) {
		control, exempt = "", control
	}
	return cmp.Or(
		holder(g.protected, it, exempt),
		byName(it),
		control,
		holder(g.scripts.Around(it.abs), it, exempt),
		g.prospect.Trigger(it.Root.Path(), it.abs),
		g.redirection(it),
		g.oldRemote(it),
		g.steeringDotenv(it),
		g.packageSettings(it),
		g.secretLink(it),
	)
}

// holder returns the first of the protected paths that holds the item, but for exempt.
func holder(protected []string, it *item, exempt string) string {
	for _, dir := range protected {
		if dir != exempt && paths.Within(it.abs, dir) {
			return dir
		}
		// A link further up would put files of the sandbox's choosing at the path.
		if it.Staged.IsLink() && paths.Within(dir, it.abs) {
			return it.abs
		}
	}
	return ""
}

func byName(it *item) string {
	if part := protect.ByName(it.To); part != "" {
		return it.within(part)
	}
	if it.Staged.IsLink() && names.OfPath(it.To) == names.Above && !protect.InPackage(it.To) {
		return it.abs
	}
	return ""
}

// control returns the config, hooks or pointer of a git directory that holds the item.
func (g guards) control(it *item) string {
	// Packages ship bare repositories as fixtures, and an install deletes them again.
	if it.Git == "" && !it.Staged.Exists() {
		return ""
	}
	return g.prospect.Control(it.Root.Path(), it.abs)
}

// harmless reports whether the item is a control, or a file directly in it, that runs
// nothing, as those that git init and git clone make.
func (g guards) harmless(it *item, control string) bool {
	isFileIn := it.Staged.IsFile() && path.Dir(it.abs) == control
	if it.abs != control && !isFileIn {
		return false
	}
	// A gitdir file vouches for a work tree, whose runs may then write to the repository.
	if control != g.control(it) || path.Base(control) == "gitdir" {
		return false
	}
	gitDir := path.Dir(control)
	if _, known := g.hazards[gitDir]; !known {
		g.hazards[gitDir] = git.Hazards(g.staged, gitDir)
	}
	for _, hazard := range g.hazards[gitDir] {
		if paths.Within(it.abs, hazard.Path) {
			return false
		}
	}
	return true
}

// redirection returns the item's path if it makes git read or write somewhere else.
func (g guards) redirection(it *item) string {
	leadsElsewhere := false
	switch {
	case path.Base(it.abs) == ".git":
		isMarker := func(s stage.State) bool { return s.IsFile() && s.Size == 0 && protect.InPackage(it.To) } // as in uv's cache
		mayLead := func(s stage.State) bool { return isData(s) && !isMarker(s) }
		leadsElsewhere = mayLead(it.Host) || mayLead(it.Staged)
	case it.Git != "" && it.Staged.IsLink(), it.Git != "" && it.GitName() == alternates:
		leadsElsewhere = true
	case path.Base(it.abs) == "index" && it.Staged.IsFile():
		leadsElsewhere = g.isUnreadableIndex(it)
	}
	if leadsElsewhere {
		return it.abs
	}
	return ""
}

// isData reports whether there is a file or a link, which a patch can carry.
func isData(s stage.State) bool { return s.IsFile() || s.IsLink() }
