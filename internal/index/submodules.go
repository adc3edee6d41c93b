package index

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// Git keeps a submodule's git directory below modules, at a path that is the submodule's
// name, and a worktree's in worktrees. Any name will do, so no name is skipped on those ways.

// checksPerFolder is how many checks of a byway count as one folder towards MaxFolders.
const checksPerFolder = 4

// enterInnerGitDirs goes on into the skipped folders, and through the links, that lie on such a way.
func (w *walk) enterInnerGitDirs() {
	if len(w.byways) == 0 {
		return
	}
	for _, dir := range w.found.GitDirs {
		w.modules[dir+"/modules"], w.worktrees[dir+"/worktrees"] = true, true
	}
	count := len(w.byways)
	w.byways = slices.DeleteFunc(w.byways, w.enterByway)
	if len(w.byways) < count { // the walk comes back here, and a chain of links would have it do so for each
		w.budget -= (count + len(w.found.GitDirs)) / checksPerFolder
	}
}

func (w *walk) enterByway(path string) (entered bool) {
	inModules := w.inModules(path)
	switch {
	case !inModules && !w.worktrees[paths.Parent(path)]:
		return false
	case paths.Type(path) == unix.DT_DIR:
		w.push(path, whole)
	case inModules:
		w.modules[w.follow(path, withStores)] = true
	default:
		w.follow(path, withStores)
	}
	return true
}

func (w *walk) inModules(path string) bool {
	for ; len(path) > 1; path = paths.Parent(path) {
		if w.modules[path] {
			return true
		}
	}
	return false
}
