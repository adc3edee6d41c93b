package spec

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// SettingsNames are what editors, agents and hook managers load without asking, in
// any directory. Projects commonly track EditorNames, so git must be able to switch those.
var (
	SettingsNames = []string{".jail.toml", ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".vscode", ".idea", ".husky"}
	EditorNames   = []string{".vscode", ".idea"}
)

// GitControls are the names in a git directory that lead git to code.
var GitControls = []string{"config", "config.worktree", "hooks", "commondir", "gitdir"}

// toolOutputs are directories that tools fill by themselves. They are too large to
// search, and nobody opens one as a project.
var toolOutputs = []string{
	"node_modules", ".venv", "venv", "site-packages", "__pycache__",
	".tox", ".mypy_cache", ".pytest_cache", ".gradle", ".next", ".cache",
}

// IsToolOutput reports whether name is that of a directory that is never searched.
func IsToolOutput(name string) bool { return slices.Contains(toolOutputs, name) }

// HasProtectedName reports whether a path, relative to a workspace, is protected by
// its name alone.
func HasProtectedName(relative string) bool {
	parts := strings.Split(relative, "/")
	for i, part := range parts {
		switch {
		case slices.Contains(SettingsNames, part):
			return !slices.ContainsFunc(parts[:i], IsToolOutput)
		case part == ".git":
			return isGitControl(parts[i+1:])
		}
	}
	return false
}

// isGitControl takes a path below .git. The empty one is .git itself, which may be
// a file that points elsewhere.
func isGitControl(parts []string) bool {
	if len(parts) == 0 || slices.Contains(GitControls, parts[0]) {
		return true
	}
	if parts[0] != "modules" && parts[0] != "worktrees" {
		return false
	}
	// A submodule's name may hold slashes, so its git directory is at any depth.
	for i := 2; i < len(parts); i++ {
		if slices.Contains(GitControls, parts[i]) {
			return true
		}
		if i+1 < len(parts) && parts[i] == "refs" && slices.Contains([]string{"heads", "remotes", "tags"}, parts[i+1]) {
			return false
		}
	}
	return false
}

// IsEnvFile reports whether name is that of a file of secrets, unless git tracks it.
func IsEnvFile(name string) bool {
	if name != ".env" && name != ".envrc" && !strings.HasPrefix(name, ".env.") {
		return false
	}
	return !slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
}

// RootOnlyDirs are where the system keeps files for root alone.
var RootOnlyDirs = []string{"/etc", "/usr/local/etc"}

// OthersMayRead reports whether a mode opens a file or directory to every user.
func OthersMayRead(mode uint32) bool {
	needed := uint32(unix.S_IROTH)
	if mode&unix.S_IFMT == unix.S_IFDIR {
		needed |= unix.S_IXOTH
	}
	return mode&needed == needed
}

// RootOnlyFiles returns covers for what a user who owns the system could read below
// dirs without any capability, and others cannot.
func (s *Spec) RootOnlyFiles(fs paths.FS, dirs ...string) (covers []Mount) {
	if !s.Host.OwnsSystem {
		return nil
	}
	for _, dir := range dirs {
		entries, _ := fs.List(dir, 1<<16)
		for _, entry := range entries {
			path, isDir := dir+"/"+entry.Name, entry.Type == unix.DT_DIR
			if entry.Type == unix.DT_LNK {
				continue
			}
			closed := isClosed(fs.Lstat(path))
			if closed && s.KeepsClosed(path) {
				covers = append(covers, Mount{Kind: Unreadable, Path: path, Dir: isDir, Cover: true, Origin: Origin{Cause: RootOnly}})
			} else if !closed && isDir {
				covers = append(covers, s.RootOnlyFiles(fs, path)...)
			}
		}
	}
	return covers
}

func isClosed(info paths.Info) bool { return info.Err == nil && !OthersMayRead(info.Mode) }

// KeepsClosed reports whether a path in RootOnlyDirs is shown, and the policy asks
// neither for it nor for something in it by name.
func (s *Spec) KeepsClosed(path string) bool {
	for _, granted := range s.Granted {
		namesPart := paths.WithinAny(granted, RootOnlyDirs) && !slices.Contains(RootOnlyDirs, granted)
		if namesPart && paths.Within(path, granted) {
			return false
		}
	}
	return s.Mounts.At(path).ShowsHost() && !paths.AnyUnder(s.Granted, path) &&
		!paths.AnyUnder(s.Unhidden, path) && !paths.WithinAny(path, s.Unhidden)
}
