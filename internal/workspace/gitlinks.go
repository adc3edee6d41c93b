package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/history"
)

// A command can commit a gitlink and keep it out of git's index. The user's git reset or checkout
// then leads git status there. So the search follows the gitlinks of new commits as it does an
// index's, in every work tree of the repository, and later runs remember them.

// gitlinks returns those that were remembered, by git directory.
func (k *known) gitlinks() map[string][]string {
	all := map[string][]string{}
	for _, path := range k.list(everywhere, committedGitlink) {
		common, _ := k.get(everywhere, committedGitlink, path)
		all[common] = append(all[common], strings.TrimPrefix(path, common+"/"))
	}
	return all
}

// noteGitlinks remembers those of a repository's new commits, and reports whether there are any.
func (k *known) noteGitlinks(common string, watch *history.Watch, run history.Runner, idle bool) (found bool, err error) {
	names, err := watch.NewGitlinks(run, idle)
	if len(names) == 0 {
		return false, err
	}
	all := slices.Concat(k.gitlinks()[common], where(names, filepath.IsLocal))
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > maxFacts {
		return false, fmt.Errorf("they have over %d submodules", maxFacts)
	}
	for _, name := range all {
		k.set(everywhere, committedGitlink, common+"/"+name, common)
	}
	return true, err
}

// followCommits widens the search to the gitlinks of new commits, and reports whether to scan again.
func (w *sweep) followCommits() (widened bool) {
	for _, dir := range w.now.GitDirs {
		w.disownIfNew(dir)
	}
	watches, run := w.watches(), w.runGit.Cached()
	slices.SortFunc(watches, func(a, b *history.Watch) int { return strings.Compare(a.Common(), b.Common()) })
	for _, watch := range watches {
		common := watch.Common()
		if _, exists := slices.BinarySearch(w.now.GitDirs, common); !exists || !w.writes {
			continue
		}
		found, err := w.View.known.noteGitlinks(common, watch, run, w.idle)
		// A host that has lost the guarantee says so at each start, and cannot sandbox git.
		if err != nil && w.spec.Guarantees["protect"].State() != spec.Lost {
			subject := common + " (" + strings.SplitN(err.Error(), "\n", 2)[0] + ")"
			w.tell(event.Gap("protect", event.CommitsUnread, subject), event.Note(event.CommitsUnread, subject, ""))
		}
		widened = widened || found
	}
	if !widened {
		return false
	}
	scope, all := w.View.index.Scope(), w.View.known.gitlinks()
	if maps.EqualFunc(scope.Gitlinks, all, slices.Equal) {
		return false
	}
	scope.Gitlinks = all
	w.View.index.SetScope(scope)
	return true
}

// NoteGitlinks is for a repository to which a reviewed command's commits have been applied.
func NoteGitlinks(stateDir string, watch *history.Watch, run history.Runner) error {
	watch.Settle(true)
	k := newKnown(stateDir)
	_, err := k.noteGitlinks(watch.Common(), watch, run, true)
	k.save()
	return cmp.Or(err, k.failure)
}
