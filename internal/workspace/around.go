package workspace

import (
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
)

// Links and settings outside the search may lead into it: those in the folders above a grant, and
// those beside it that earlier runs have met.

func (v *View) inSearch(path string) bool { return paths.WithinAny(path, v.roots) }

func (v *View) liesBelowRoot(path string) bool {
	return v.inSearch(path) && !slices.Contains(v.roots, path)
}

// passesSearch reports whether a path leads into the search, or through a link there.
func (v *View) passesSearch(real paths.Resolved) bool {
	return v.liesBelowRoot(real.Path) || slices.ContainsFunc(real.Links, func(link paths.Link) bool { return v.liesBelowRoot(link.Path) })
}

func (v *View) protectFromBeside(d *plan.Draft) {
	for _, path := range v.linkedFromBeside(d, linkedSetting) {
		v.protect(path)
	}
	for _, path := range v.found.Confidential {
		if v.inSearch(path) {
			continue
		}
		if real := d.Resolve(path); !v.inSearch(real.Path) && v.passesSearch(real) { // no cover would keep the links on its way
			v.protect(path)
		}
	}
	for _, tree := range v.reposBeside(d) {
		named, _, _ := v.namedBy(git.Open(tree))
		for _, path := range named {
			if v.passesSearch(d.Resolve(path)) {
				v.protect(path)
			}
		}
	}
}

// protectFromAround is for a granted directory that is only a part of a repository, as a
// submodule is. The hooks and settings above it may lead into it, or hold it.
func (v *View) protectFromAround(d *plan.Draft, found *plan.Findings) {
	s, scope := d.Spec(), v.index.Scope()
	for _, root := range scope.Roots {
		if root == scope.GitDir || !s.Mounts.At(root).Writable {
			continue
		}
		hooks := hooksAround(root)
		if isOuters := slices.ContainsFunc(scope.Outer, func(repo git.Repo) bool { return repo.Common+"/hooks" == hooks }); hooks != "" && !isOuters {
			v.protectIfReaches(d.Resolve(hooks), hooks, root, git.Repo{Tree: paths.Parent(hooks)}, found)
		}
		for _, repo := range scope.Outer {
			if slices.Contains(s.Homes, repo.Tree) || !paths.Within(root, repo.Tree) { // a home has its own list
				continue
			}
			for _, path := range v.settingsAbove(repo, root, found) {
				v.outOfReach = append(v.outOfReach, path)
				v.protectIfReaches(d.Resolve(path), path, root, repo, found)
			}
		}
	}
}

// hooksAround returns the hooks of a git directory that are or hold dir, or "". No work tree
// need be around those of a bare repository or a submodule.
func hooksAround(dir string) string {
	for ; dir != "/"; dir = paths.Parent(dir) {
		if filepath.Base(dir) == "hooks" && git.IsGitDir(paths.Parent(dir)) {
			return dir
		}
	}
	return ""
}

// settingsAbove lists a repository's hooks, the protected names in the folders from its top
// down to root, and the links at the top of all those.
func (v *View) settingsAbove(repo git.Repo, root string, findings *plan.Findings) []string {
	found := []string{repo.Common + "/hooks"}
	for dir := paths.Parent(root); dir != "/" && paths.Within(dir, repo.Tree); dir = paths.Parent(dir) {
		entries := v.found.Above[dir]
		if len(entries) > index.MaxAbove {
			addGap(findings, "protect", spec.Reason{Cause: event.NotSearched, Subject: dir})
		}
		for _, entry := range entries {
			path, kind := dir+"/"+entry.Name, names.Of(dir, entry.Name)
			if kind.Protected() {
				found = append(found, path)
			} else if kind == names.Above {
				for _, below := range names.Below(path) {
					found = append(found, path+"/"+below)
				}
			}
		}
	}
	for _, path := range found {
		v.read.Add(path)
		found = append(found, slices.DeleteFunc(linksIn(path), func(link string) bool { return names.OfPath(link) == names.Open })...)
	}
	return found
}

// protectIfReaches deals with one of the settings of a repository around root.
func (v *View) protectIfReaches(real paths.Resolved, path, root string, repo git.Repo, found *plan.Findings) {
	inRoot := func(link paths.Link) bool { return paths.Within(link.Path, root) }
	if !paths.Within(root, real.Path) {
		turnsInRoot := paths.AnyUnder(protect.Turns(paths.Disk, path, real), root)
		if turnsInRoot || paths.Within(real.Path, root) || slices.ContainsFunc(real.Links, inRoot) {
			v.protect(path)
		}
		return
	}
	switch own := v.RepoOf(root + "/.git"); {
	case own.Tree == root && own.Common == repo.Common: // agents keep worktrees in their folders
	case paths.Within(repo.Tree, real.Path), paths.WithinAny(path+root[len(real.Path):], names.OpenIn(path)):
	case paths.Within(v.workspace, root):
		addGap(found, "protect", spec.Reason{Cause: event.WorkspaceIsSettings, Subject: path})
	default:
		v.protect(root)
	}
}
