package workspace

import (
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// A scan knows a bare repository, or a submodule that is not checked out, by its HEAD and its
// stores. A command can rename those, so jail remembers the git directories that it has covered.

func (v *View) rememberGitDirs() {
	isCovered := func(path string) bool { return v.covered[path].exists() }
	for _, dir := range v.found.GitDirs {
		if filepath.Base(dir) != ".git" && slices.ContainsFunc(configsIn(dir), isCovered) {
			v.known.set(everywhere, usersGitDir, dir, birthOf(dir))
		}
	}
}

// dismantledGitDirs lists the remembered ones in a scope that no longer look like one.
// No command can remove the config, so a folder without one is the user's doing.
func (v *View) dismantledGitDirs(scope index.Scope) []string {
	isFile := func(path string) bool { return paths.Resolve(path).Is(unix.S_IFREG) }
	return slices.DeleteFunc(v.known.list(everywhere, usersGitDir), func(dir string) bool {
		if !paths.WithinAny(dir, scope.Roots) || paths.WithinAny(dir, scope.Omit) || git.IsGitDir(dir) {
			return true
		}
		birth, _ := v.known.get(everywhere, usersGitDir, dir)
		return birth != birthOf(dir) || paths.Resolve(dir).Path != dir || !slices.ContainsFunc(configsIn(dir), isFile)
	})
}

// birthOf is a file's identity less its device, whose number may change at a restart.
func birthOf(path string) string {
	id := identify(path)
	return fmt.Sprint(id.inode, id.born)
}
