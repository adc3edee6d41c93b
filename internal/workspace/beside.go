package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// A file may be covered only for the sake of a link or a git setting in another folder. A run in
// a repository around that file alone, which a command can make, searches no such folder. So jail
// remembers those links and repositories, for as long as they lead there.

func (v *View) rememberLeads() {
	v.rememberLinked(linkedSecret, v.found.Confidential)
	v.rememberLinked(linkedSetting, where(v.settings, v.hasProtectedName))
	for _, tree := range v.namingBeside {
		v.known.set(everywhere, namesBeside, tree, "")
	}
}

// rememberLinked records those of some paths that lead on within the search.
func (v *View) rememberLinked(kind string, all []string) {
	roots, host := v.index.Scope().Roots, paths.Resolver{}
	for _, path := range all {
		if real := host.Resolve(path); len(real.Links) > 0 && paths.WithinAny(path, roots) && paths.WithinAny(real.Path, roots) {
			v.known.set(everywhere, kind, path, formatWay(real))
		}
	}
}

// stillLinked lists the remembered paths that lead into the search as they did. A command
// that has pointed one elsewhere must not get to hide a file in another workspace.
func (v *View) stillLinked(d *plan.Draft, kind string) []string {
	return where(v.known.list(everywhere, kind), func(path string) bool {
		way, _ := v.known.get(everywhere, kind, path)
		return !paths.WithinAny(path, v.index.Scope().Roots) && slices.ContainsFunc(strings.Split(way, "\n"), v.liesBelowRoot) && formatWay(d.Resolve(path)) == way
	})
}

// formatWay lists the links that a path passes, and its end.
func formatWay(real paths.Resolved) (way string) {
	for _, link := range real.Links {
		way += link.Path + "\n"
	}
	return way + real.Path
}

func (v *View) liesBelowRoot(path string) bool {
	roots := v.index.Scope().Roots
	return paths.WithinAny(path, roots) && !slices.Contains(roots, path)
}

// hasProtectedName is false for what only a git setting names, since that setting may go.
func (v *View) hasProtectedName(path string) bool {
	return names.ProtectedPart(strings.TrimPrefix(path, v.workspace)) != "" || v.inGitDir(path)
}

// noteNamedBeside is for what a repository's settings name.
func (v *View) noteNamedBeside(repo git.Repo, named []string) {
	roots := v.index.Scope().Roots
	isBeside := func(path string) bool {
		if path == repo.Common+"/hooks" {
			return false
		}
		real := paths.Resolve(path).Path
		return paths.WithinAny(real, roots) && !paths.WithinAny(real, []string{repo.Tree, repo.Common})
	}
	if v.isMounted(repo.Tree) && slices.ContainsFunc(named, isBeside) {
		v.namingBeside = append(v.namingBeside, repo.Tree)
	}
}

// passesSearch reports whether a path leads into the search, or through a link there.
func (v *View) passesSearch(real paths.Resolved) bool {
	return v.liesBelowRoot(real.Path) || slices.ContainsFunc(real.Links, func(link paths.Link) bool { return v.liesBelowRoot(link.Path) })
}

func (v *View) protectFromBeside(d *plan.Draft) {
	for _, path := range v.stillLinked(d, linkedSetting) {
		v.protect(path)
	}
	for _, path := range v.secretsOutside { // no cover would keep the links on the way to such a file
		if !paths.WithinAny(d.Resolve(path).Path, v.index.Scope().Roots) {
			v.protect(path)
		}
	}
	for _, tree := range v.known.list(everywhere, namesBeside) {
		if v.found.Repos[tree] != nil || !paths.Exists(tree+"/.git") {
			continue
		}
		named, _, _ := v.namedBy(git.Open(tree))
		for _, path := range named {
			if v.passesSearch(d.Resolve(path)) {
				v.protect(path)
			}
		}
	}
}

// secretsFromOutside lists the confidential names that lead into the search: the remembered ones,
// and those in the folders above it, in a repository around it.
func (v *View) secretsFromOutside(d *plan.Draft) []string {
	scope, above := v.index.Scope(), map[string]bool{}
	for _, root := range scope.Roots {
		for _, repo := range scope.Outer {
			for dir := paths.Parent(root); dir != "/" && paths.Within(dir, repo.Tree); dir = paths.Parent(dir) {
				above[dir] = true
			}
		}
	}
	links := v.stillLinked(d, linkedSecret)
	for dir := range above {
		entries, _ := paths.List(dir, maxEntries)
		for _, entry := range entries {
			if path := dir + "/" + entry.Name; entry.Type == unix.DT_LNK && names.Secrecy(path).Confidential() && v.passesSearch(d.Resolve(path)) {
				links = append(links, path)
			}
		}
	}
	slices.Sort(links)
	return slices.Compact(links)
}
