package protect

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

// Scripts collects the files that git's settings name, as some views of the file system have
// those settings. A run records only what they named when it started.
type Scripts struct {
	home      string
	user      []git.Setting
	views     []paths.FS
	visited   map[string]bool
	collected []string
}

// NewScripts reads the system's settings, the user's own and the workspace's.
func NewScripts(getenv func(string) string, workspace string, views ...paths.FS) *Scripts {
	home := state.Home(getenv)
	loader := git.Loader{Home: home, Always: true}
	c := &Scripts{home: home, views: views, visited: map[string]bool{}}
	c.user = loader.LoadUser(getenv)
	c.Around(workspace + "/.git")
	return c
}

// Around returns the files found so far, with those of every repository above a path.
func (c *Scripts) Around(abs string) []string {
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

func (c *Scripts) addRepo(fs paths.FS, repo git.Repo) {
	if repo.GitDir == "" {
		return
	}
	own := []string{repo.Common + "/config", repo.GitDir + "/config.worktree"}
	loader := git.Loader{Home: c.home, FS: fs, Always: true}
	files, hookDirs := loader.NamedIn(slices.Concat(c.user, loader.Load(own...)), repo)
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
		c.collected = append(c.collected, ForTurns(fs, file, found)...)
		for _, link := range found.Links {
			c.collected = append(c.collected, link.Path)
		}
	}
}
