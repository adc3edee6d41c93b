package workspace

import (
	"cmp"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
)

// NoteMade is for the work trees and bare repositories that a reviewed command made, and
// for new settings, once they have reached the host. Later runs treat them, and those of
// the settings that lie in such a repository, like a clone that a run made.
func NoteMade(stateDir, workspace string, repos, settings []string) {
	k := newKnown(stateDir)
	for _, dir := range repos {
		k.set(workspace, made, dir, git.Open(dir).GitDir)
		// A linked worktree's commits are followed already.
		if gitDir := cmp.Or(git.Open(dir).GitDir, dir); git.CommonDir(gitDir) == gitDir {
			history.Disown(stateDir, git.Repo{GitDir: gitDir, Common: gitDir}).Close()
		}
	}
	for _, path := range settings {
		if paths.WithinAny(path, k.list(workspace, made)) {
			k.set(workspace, cloned, path, signature(path))
		}
	}
	k.save()
}
