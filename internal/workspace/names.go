// Package workspace finds the files that git, editors, agents and jail act on
// unasked, and moves out new ones that a command leaves behind.
package workspace

import (
	"slices"
	"strings"
)

// settings are the names, in any folder, of what editors, agents and hook
// managers load without asking.
var settings = []string{
	".jail.toml", ".mcp.json",
	".claude", ".codex", ".cursor", ".gemini",
	".vscode", ".idea",
	".husky",
}

// editors are the settings that projects commonly track, so that git must be
// able to switch them from one commit to another.
var editors = []string{".vscode", ".idea"}

// gitControls are the names in a git folder that lead git to code.
var gitControls = []string{"config", "config.worktree", "hooks", "commondir", "gitdir"}

// generated are folders that tools fill by themselves. They are too large to
// search, and nobody opens one as a project.
var generated = []string{
	"node_modules", ".venv", "venv", "site-packages", "__pycache__",
	".tox", ".mypy_cache", ".pytest_cache", ".gradle", ".next", ".cache",
}

// Builtin reports whether a path, relative to a workspace, is protected by its
// name alone.
func Builtin(relativePath string) bool {
	parts := strings.Split(relativePath, "/")
	for i, part := range parts {
		switch {
		case slices.Contains(settings, part):
			return !slices.ContainsFunc(parts[:i], isGenerated)
		case part == ".git":
			return isGitControl(parts[i+1:])
		}
	}
	return false
}

// IsEditor reports whether name is that of an editor's settings folder.
func IsEditor(name string) bool {
	return slices.Contains(editors, name)
}

// IsEnvFile reports whether name is that of a file of secrets, unless git
// tracks it.
func IsEnvFile(name string) bool {
	if name != ".env" && name != ".envrc" && !strings.HasPrefix(name, ".env.") {
		return false
	}
	ending := name[strings.LastIndexByte(name, '.')+1:]
	return !slices.Contains([]string{"example", "sample", "template", "dist"}, ending)
}

func isGenerated(name string) bool {
	return slices.Contains(generated, name)
}

// isGitControl takes a path below .git. The empty one is .git itself, which may
// be a file that points elsewhere.
func isGitControl(parts []string) bool {
	if len(parts) == 0 || slices.Contains(gitControls, parts[0]) {
		return true
	}
	if parts[0] != "modules" && parts[0] != "worktrees" {
		return false
	}
	// A submodule's name may hold slashes, so its git folder is at any depth.
	for i := 2; i < len(parts); i++ {
		if slices.Contains(gitControls, parts[i]) {
			return true
		}
		if i+1 < len(parts) && parts[i] == "refs" && slices.Contains([]string{"heads", "remotes", "tags"}, parts[i+1]) {
			return false
		}
	}
	return false
}
