package review

import (
	"cmp"
	"path"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/stage"
)

// isUnreadableIndex reports whether the item is an index of which git may make more than jail can.
func (g guards) isUnreadableIndex(it *item) bool {
	if it.Git != path.Dir(it.Path) && !git.IsGitDirIn(g.staged, path.Dir(it.abs)) {
		return false
	}
	_, ok := stagedIndex(it.Change)
	return !ok
}

func treeOf(fs paths.FS, gitDir, workspace string) string {
	if path.Base(gitDir) == ".git" {
		return path.Dir(gitDir)
	}
	return cmp.Or(git.TreeOfIn(fs, gitDir), workspace)
}

func stagedIndex(c *stage.Change) (entries []git.Entry, ok bool) {
	read := func(name string) []byte { return c.Root.ReadStaged(path.Join(path.Dir(c.Path), name)) }
	return git.ParseIndex(read("index"), read)
}
