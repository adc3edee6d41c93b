package review

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
)

// maxHookLinks bounds the entries of a hooks directory that are searched for links.
const maxHookLinks = 256

// scripts collects the files that git's settings name, as the host has those settings now
// and as they are staged. A run records only what they named when it started.
type scripts struct {
	home      string
	user      []git.Setting
	views     []paths.FS
	visited   map[string]bool
	collected []string
}

func newScripts(s *session, staged paths.FS) *scripts {
	home := state.Home(s.getenv)
	loader := git.Loader{Home: home, Always: true}
	c := &scripts{home: home, views: []paths.FS{paths.Disk, staged}, visited: map[string]bool{}}
	c.user = loader.Load(git.UserFiles(home, s.getenv)...)
	c.around(s.Workspace + "/.git")
	return c
}

// around returns the files found so far, with those of every repository above a path.
func (c *scripts) around(abs string) []string {
	for dir := path.Dir(abs); !c.visited[dir]; dir = path.Dir(dir) {
		c.visited[dir] = true
		for _, fs := range c.views {
			if fs.Lstat(dir+"/.git").Err == nil {
				c.addRepo(fs, git.OpenIn(fs, dir))
			}
			if git.IsGitDirIn(fs, dir) {
				c.addRepo(fs, git.Repo{Tree: dir, GitDir: dir, Common: dir})
			}
		}
	}
	return c.collected
}

func (c *scripts) addRepo(fs paths.FS, repo git.Repo) {
	if repo.GitDir == "" {
		return
	}
	own := []string{repo.Common + "/config", repo.GitDir + "/config.worktree"}
	loader := git.Loader{Home: c.home, FS: fs, Always: true}
	files, hookDirs := loader.Named(slices.Concat(c.user, loader.Load(own...)), repo.Tree)
	included := slices.DeleteFunc(loader.Files, func(file string) bool { return slices.Contains(own, file) })
	for _, dir := range append(hookDirs, repo.Common+"/hooks") {
		dir = (&paths.Resolver{FS: fs}).Resolve(dir).Path
		entries, _ := fs.List(dir, maxHookLinks)
		for _, entry := range entries {
			if entry.Type == unix.DT_LNK {
				files = append(files, dir+"/"+entry.Name)
			}
		}
	}
	resolver := paths.Resolver{FS: fs}
	for _, file := range slices.Concat(files, hookDirs, included) {
		found := resolver.Resolve(file)
		// A name that leads to the whole tree would hold back every change.
		if !paths.Within(repo.Tree, found.Path) {
			c.collected = append(c.collected, found.Path)
		}
		for _, link := range found.Links {
			c.collected = append(c.collected, link.Path)
		}
	}
}
