package index

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// enterUnignored goes on into the skipped folders that git add would look into.
func (w *walk) enterUnignored() {
	for _, dir := range w.inner {
		if repo := w.found.RepoOf(dir); repo != nil && !w.isIgnored(repo, dir) {
			w.push(dir, reposOnly)
		}
	}
	w.inner = nil
}

// isIgnored reports whether git ignores a folder, or all that is in it.
func (w *walk) isIgnored(repo *Tracked, dir string) bool {
	inGit := strings.Contains(dir[len(repo.Tree):], "/.git/")
	if own := w.gitignore(dir); inGit || own.IgnoresAll() {
		return true
	}
	for ; dir != repo.Tree; dir = paths.Parent(dir) {
		if w.matchesIgnore(repo, dir) {
			return true
		}
	}
	return false
}

func (w *walk) matchesIgnore(repo *Tracked, dir string) bool {
	for above := dir; above != repo.Tree; {
		above = paths.Parent(above)
		if ignored, decided := w.gitignore(above).Match(dir[len(above)+1:], true); decided {
			return ignored
		}
	}
	ignored, _ := w.ignoreFile(repo.Common+"/info/exclude", w.scope.Ignores).Match(dir[len(repo.Tree)+1:], true)
	return ignored
}

// gitignore returns a folder's own patterns. Git follows no link to them.
func (w *walk) gitignore(dir string) git.Ignore {
	if f := w.folder(dir); f != nil && !f.has(func(e entry) bool { return e.kind == gitIgnore && e.fileType == unix.DT_REG }) {
		return nil
	}
	return w.ignoreFile(dir+"/.gitignore", "")
}

func (w *walk) ignoreFile(path, weaker string) git.Ignore {
	if w.ignores == nil {
		w.ignores = map[string]git.Ignore{}
	}
	if _, done := w.ignores[path]; !done {
		w.read.Add(path)
		content, _ := paths.ReadSmall(path)
		w.ignores[path] = git.ParseIgnore(weaker + "\n" + strings.TrimPrefix(string(content), "\ufeff"))
	}
	return w.ignores[path]
}
