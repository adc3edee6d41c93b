package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A command can commit a gitlink and keep it out of git's index. The user's git reset or checkout
// then leads git status there. So the search follows the gitlinks of new commits as it does an
// index's, in every work tree of the repository, and later runs remember them.

// gitlinks returns those that were remembered, by git directory.
func (k *known) gitlinks() map[string][]string {
	all := map[string][]string{}
	for _, path := range k.list(everywhere, committedGitlink) {
		common, _ := k.get(everywhere, committedGitlink, path)
		all[common] = append(all[common], strings.TrimPrefix(path, common+"//"))
	}
	return all
}

// noteGitlinks remembers those of a repository's new commits, and returns them.
func (k *known) noteGitlinks(watch *history.Watch, run history.Runner, idle bool) (found []string, err error) {
	found, err = watch.NewGitlinks(run, idle)
	if found = where(found, filepath.IsLocal); len(found) == 0 {
		return nil, err
	}
	common := watch.Common()
	all := slices.Concat(k.gitlinks()[common], found)
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > maxFacts {
		return nil, fmt.Errorf("they have over %d submodules", maxFacts)
	}
	for _, name := range all {
		k.set(everywhere, committedGitlink, common+"//"+name, common)
	}
	return found, err
}

// packagesElsewhere lists the skipped paths that gitlinks name in the work trees that no sweep
// covers now. The next run there would take whatever a command has left in them for the user's.
func packagesElsewhere(common string, gitlinks []string, isSwept func(path string) bool) (found []string) {
	gitlinks = where(gitlinks, func(name string) bool { return names.SkippedPart(name) != "" })
	if len(gitlinks) == 0 {
		return nil
	}
	for _, tree := range git.Trees(common) {
		for _, name := range gitlinks {
			if path := tree + "/" + name; !isSwept(path) && index.MayExist(path) && len(git.Open(tree).Tracked(path)) == 0 {
				found = append(found, path)
			}
		}
	}
	return found
}

// followCommits widens the search to the gitlinks of new commits, and reports whether to scan again.
func (w *sweep) followCommits() bool {
	if !w.writes {
		return false
	}
	for _, dir := range w.now.GitDirs {
		w.disownIfNew(dir)
	}
	watches, run := w.watches(), w.runGit.Cached()
	slices.SortFunc(watches, func(a, b *history.Watch) int { return strings.Compare(a.Common(), b.Common()) })
	for _, watch := range watches {
		common := watch.Common()
		if _, exists := slices.BinarySearch(w.now.GitDirs, common); !exists {
			continue
		}
		found, err := w.View.known.noteGitlinks(watch, run, w.idle)
		// A host that has lost the guarantee says so at each start, and cannot sandbox git.
		if err != nil && w.spec.Guarantees["protect"].State() != spec.Lost {
			subject := common + " (" + strings.SplitN(err.Error(), "\n", 2)[0] + ")"
			w.tell(event.Gap("protect", event.CommitsUnread, subject), event.Note(event.CommitsUnread, subject, ""))
		}
		isSwept := func(path string) bool {
			return w.View.inSearch(path) && w.spec.Mounts.At(path).WritesHost() && !paths.WithinAny(path, w.View.index.Scope().Omit)
		}
		for _, path := range packagesElsewhere(common, found, isSwept) {
			w.tell(event.Gap("protect", event.SubmoduleElsewhere, path), event.Note(event.SubmoduleElsewhere, path, ""))
		}
	}
	// Another run may have remembered more since this one began.
	scope, all := w.View.index.Scope(), w.View.known.gitlinks()
	if maps.EqualFunc(scope.Gitlinks, all, slices.Equal) {
		return false
	}
	scope.Gitlinks = all
	w.View.index.SetScope(scope)
	return true
}

// tellUnswept tells of the packages that tools are newly led into, and that this run cannot write
// or does not search. An earlier command may have written them, and the next run takes them for the user's.
func (w *sweep) tellUnswept() {
	if !w.writes {
		return
	}
	added := func(now, before []string) []string {
		return where(now, func(path string) bool {
			_, was := slices.BinarySearch(before, w.moves.then(path))
			return !was
		})
	}
	now, before := w.now, w.View.found
	dirs := slices.Concat(added(now.Trees, before.Trees), added(now.Locked, before.Locked))
	for _, path := range added(now.Settings, before.Settings) {
		dirs = append(dirs, paths.Parent(path))
	}
	dirs = where(dirs, func(dir string) bool {
		return w.View.inPackage(w.moves.then(dir)) && !w.spec.Mounts.At(w.moves.then(dir)).WritesHost()
	})
	w.tellPackages(append(dirs, added(now.Unreached, before.Unreached)...))
}

func (w *sweep) tellPackages(dirs []string) {
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	for _, dir := range dirs[:min(len(dirs), maxTold)] {
		w.tell(event.Gap("protect", event.PackageUnswept, dir), event.Note(event.PackageUnswept, dir, ""))
	}
}

// inPackage reports whether a path is or lies in a skipped folder below a root.
func (v *View) inPackage(path string) bool {
	return slices.ContainsFunc(v.roots, func(root string) bool {
		return paths.Within(path, root) && names.SkippedPart(path[len(root):]) != ""
	})
}

// NoteGitlinks is for a repository to which a reviewed command's commits have been applied. It
// returns the packages that they lead git into, in work trees outside the workspace.
func NoteGitlinks(stateDir, workspace string, watch *history.Watch, run history.Runner) (elsewhere []string, err error) {
	watch.Settle(true)
	k := newKnown(stateDir)
	found, err := k.noteGitlinks(watch, run, true)
	k.save()
	isSwept := func(path string) bool { return paths.Within(path, workspace) }
	return packagesElsewhere(watch.Common(), found, isSwept), cmp.Or(err, k.failure)
}
