package review

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/stage"
)

// addsHazardousGitlink reports whether the item is an index that leads git status into a
// repository with hazards, which an earlier run may have left where no run looks.
func (g guards) addsHazardousGitlink(it *item) bool {
	gitDir := path.Dir(it.abs)
	if it.Git != path.Dir(it.Path) && !git.IsGitDirIn(g.staged, gitDir) {
		return false
	}
	tree := treeOf(g.staged, gitDir, g.Workspace)
	entries, ok := stagedIndex(it.Change)
	if !ok {
		return true // git may make more of it
	}
	seen := map[string]bool{}
	known, _ := git.Repo{Tree: tree, GitDir: gitDir, Common: git.CommonDir(gitDir)}.Gitlinks()
	for _, nested := range known {
		seen[nested] = true
	}
	return slices.ContainsFunc(entries, func(e git.Entry) bool {
		return e.Gitlink && g.hidesHazards(path.Join(tree, string(e.Name)), seen)
	})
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

// hidesHazards reports whether the host has a repository with hazards in a package, at a
// work tree or behind its gitlinks. Those of any other repository are the user's own.
func (g guards) hidesHazards(tree string, seen map[string]bool) bool {
	if seen[tree] {
		return false
	}
	seen[tree] = true
	repo := git.Open(paths.Resolve(tree).Path)
	if repo.GitDir == "" {
		return false
	}
	inPackage := func(dir string) bool { return protect.InPackage(strings.TrimPrefix(dir, g.Workspace)) }
	unchecked := slices.ContainsFunc([]string{repo.Tree + "/.git", repo.GitDir, repo.Common}, inPackage)
	if unchecked && len(git.Hazards(paths.Disk, repo.GitDir))+len(git.Hazards(paths.Disk, repo.Common)) > 0 {
		return true
	}
	nested, complete := repo.Gitlinks()
	return !complete || slices.ContainsFunc(nested, func(tree string) bool { return g.hidesHazards(tree, seen) })
}
