package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// shapesRepository reports whether writing a real path could change which directories
// git takes for repositories. jail looks at those when a command ends, which a tool's call
// never does. One patch, or calls made at once, can write several files that each look
// harmless beforehand, so this does not ask whether the repository would be complete.
func shapesRepository(real string) bool {
	name := strings.ToLower(filepath.Base(real))
	if name == ".git" || name == "head" {
		return true
	}
	for ; !paths.Exists(real); real = filepath.Dir(real) {
		isPart := slices.Contains(git.Parts, strings.ToLower(filepath.Base(real)))
		if isPart && paths.Exists(filepath.Dir(real)+"/HEAD") {
			return true
		}
	}
	return false
}

// gitsData are the patterns for what git keeps in its directory, beside git.Controls.
var gitsData = append([]string{
	"objects", "refs", "packed-refs", "reftable", "logs", "*head", "shallow", "index", "sharedindex.*",
	"rebase-*", "sequencer", "info/grafts",
}, git.OldRemotes...)

// isGitsData reports whether a real path is part of a repository's history, index or remotes.
// What changes there between two commands counts as the user's work.
func isGitsData(real string) bool {
	for dir := filepath.Dir(real); dir != "/"; dir = filepath.Dir(dir) {
		for name := strings.ToLower(real[len(dir)+1:]); name != "."; name = filepath.Dir(name) {
			matches := func(pattern string) bool {
				matched, _ := filepath.Match(pattern, name)
				return matched
			}
			if slices.ContainsFunc(gitsData, matches) && git.IsGitDir(dir) {
				return true
			}
		}
	}
	return false
}

// isNamedByGit reports whether git's settings name a real path that the plan does not protect.
// In a repository that a command made, a run leaves those to its sweep.
func (f *fence) isNamedByGit(real string) bool {
	return paths.WithinAny(real, f.links.Scripts.Around(real)) && !paths.WithinAny(real, f.realPaths(f.policy.Files.Unprotect))
}
