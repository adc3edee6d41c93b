package git

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// Controls are the names in a git directory that lead git to code.
var Controls = []string{"config", "config.worktree", "hooks", "commondir", "gitdir"}

// maxHooks bounds the entries that are read of a hooks directory.
const maxHooks = 256

// A Hazard is something in a git directory that can make git run a program.
type Hazard struct {
	// Path is the file, link or directory that has to go or be trimmed.
	Path string
	// Inert is not nil for a config that can stay with this content.
	Inert []byte
	// Runs is false for a config whose settings are merely not known to be harmless.
	// What cannot be read to its end counts as running a program.
	Runs bool
}

// Hazards returns the hazards of one git directory, given by its real path, and not
// those of the git directories inside it.
func Hazards(fs paths.FS, gitDir string) (found []Hazard) {
	for _, name := range Controls {
		path := gitDir + "/" + name
		info := fs.Lstat(path)
		fileType := info.Mode & unix.S_IFMT
		switch {
		case errors.Is(info.Err, unix.ENOENT), errors.Is(info.Err, unix.ENOTDIR):
		case name == "hooks" && fileType == unix.S_IFDIR:
			found = append(found, hookHazards(fs, path)...)
		case fileType != unix.S_IFREG, name == "commondir" && !isLinkedWorktree(fs, gitDir):
			found = append(found, Hazard{Path: path, Runs: true})
		case name == "config", name == "config.worktree":
			found = append(found, configHazards(fs, path)...)
		}
	}
	return found
}

func hookHazards(fs paths.FS, dir string) (found []Hazard) {
	entries, complete := fs.List(dir, maxHooks)
	if !complete {
		return []Hazard{{Path: dir, Runs: true}}
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name, ".sample") {
			found = append(found, Hazard{Path: dir + "/" + entry.Name, Runs: true})
		}
	}
	slices.SortFunc(found, func(a, b Hazard) int { return strings.Compare(a.Path, b.Path) })
	return found
}

// isLinkedWorktree reports whether a git directory's commondir names the repository
// whose worktrees directory holds it. Any detour in the name could later become a link.
func isLinkedWorktree(fs paths.FS, gitDir string) bool {
	common, ok := strings.CutSuffix(filepath.Dir(gitDir), "/worktrees")
	target := strings.TrimSuffix(readPointer(fs, gitDir+"/commondir"), "/")
	// Git asks for no HEAD in the common directory, but without one nobody would check it.
	return ok && slices.Contains([]string{"../..", common}, target) && IsGitDirIn(fs, common)
}

func configHazards(fs paths.FS, config string) []Hazard {
	content, err := fs.ReadSmall(config)
	settings, ok := Parse(string(content))
	runs := err != nil || !ok
	var kept []Setting
	for _, s := range settings {
		switch {
		case runsProgram(s), movesWorkTree(fs, filepath.Dir(config), s):
			runs = true
		case Inert(s):
			kept = append(kept, s)
		}
	}
	if !runs && len(kept) == len(settings) {
		return nil
	}
	return []Hazard{{Path: config, Inert: append([]byte{}, Format(kept)...), Runs: runs}}
}

// movesWorkTree reports whether a setting names a work tree that does not point back.
// A checkout would write there, and git status would enter the repositories there.
func movesWorkTree(fs paths.FS, gitDir string, s Setting) bool {
	if s.Key() != "core.worktree" {
		return false
	}
	tree := resolveIn(fs, paths.From(gitDir, s.Value))
	// Git finds a .git by its name, also after the pointer in the other tree is gone.
	if filepath.Base(gitDir) == ".git" && tree.Path != filepath.Dir(gitDir) {
		return true
	}
	return len(tree.Links) > 0 || OpenIn(fs, tree.Path).GitDir != gitDir
}
