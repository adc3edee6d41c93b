package review

import (
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/stage"
)

// guards decides which changes are applied only when named.
type guards struct {
	*session
	// protected and unprotected come from the policies of the runs.
	protected, unprotected []string
}

func newGuards(s *session) guards {
	g := guards{session: s}
	g.protected, g.unprotected = s.set.Protection()
	return g
}

// find returns the protected path that holds the item, or "". It must see a
// folder before what is in it.
func (g guards) find(it *item) string {
	guard := ""
	if !slices.ContainsFunc(g.unprotected, func(dir string) bool { return paths.Within(it.abs, dir) }) {
		guard = g.byRule(it)
	}
	// Deleting a repository loses history that no patch shows.
	if it.Lost != "" && (guard == "" || !it.Staged.Exists() || g.harmless(it)) {
		return it.within(it.Lost)
	}
	if guard != "" && !it.Host.Exists() && g.harmless(it) {
		guard = ""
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
	for _, dir := range g.protected {
		// A link further up would put files of the sandbox's choosing at the path.
		if paths.Within(it.abs, dir) {
			return dir
		}
		if it.Staged.IsLink() && paths.Within(dir, it.abs) {
			return it.abs
		}
	}
	if guard := g.byName(it); guard != "" {
		return guard
	}
	if it.Git != "" {
		// These make git write or read elsewhere.
		if it.Staged.IsLink() || it.GitName() == "objects/info/alternates" {
			return it.abs
		}
		return ""
	}
	return inBareRepository(it)
}

// byName returns the shortest part of the item's path that is built in as protected.
func (g guards) byName(it *item) string {
	prefix := ""
	if it.Root.Path() != g.Workspace {
		prefix = ".git/"
	}
	if it.Ref != nil || !spec.HasProtectedName(prefix+it.Path) {
		return ""
	}
	rel := ""
	for name := range strings.SplitSeq(it.Path, "/") {
		rel = path.Join(rel, name)
		// .git is protected as a file that points elsewhere, not as a folder.
		folder := rel != it.Path || !isData(it.Host) && !isData(it.Staged)
		if spec.HasProtectedName(prefix+rel) && (name != ".git" || !folder) {
			return it.within(rel)
		}
	}
	return ""
}

// inBareRepository covers the settings and hooks of a git folder by another name.
// Git obeys them when it is run in that folder.
func inBareRepository(it *item) string {
	control := it.Path
	if path.Base(path.Dir(control)) == "hooks" {
		control = path.Dir(control)
	}
	if name := path.Base(control); name == ".git" || !spec.HasProtectedName(".git/"+name) || !isData(it.Staged) {
		return ""
	}
	head := it.Root.ReadStaged(path.Join(path.Dir(control), "HEAD"))
	if value := strings.TrimSpace(string(head)); !strings.HasPrefix(value, "ref:") && !git.IsID(value[:min(len(value), 40)]) {
		return ""
	}
	return it.within(control)
}

// harmless reports whether the item is what git init or git clone makes, and runs nothing.
func (g guards) harmless(it *item) bool {
	if it.Git == "" {
		return false
	}
	switch name := it.GitName(); name {
	case "hooks":
		return it.Staged.IsDir()
	case "config":
		if !it.Staged.IsFile() || it.Staged.Size > paths.MaxSmall {
			return false
		}
		settings, ok := git.Parse(string(it.Root.ReadStaged(it.Path)))
		return ok && !slices.ContainsFunc(settings, func(s git.Setting) bool { return !git.Inert(s) })
	default:
		return it.Staged.IsFile() && path.Dir(name) == "hooks" && strings.HasSuffix(name, ".sample")
	}
}

// isData reports whether there is a file or a link, which a patch can carry.
func isData(s stage.State) bool { return s.IsFile() || s.IsLink() }
