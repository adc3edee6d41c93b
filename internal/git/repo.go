package git

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// A Repo is a work tree and its git folders, as real paths. The zero Repo is none.
type Repo struct {
	Tree string
	// GitDir holds HEAD and the index. Common holds the objects, refs, config and
	// hooks, and differs from GitDir in a linked worktree.
	GitDir, Common string
}

// Open follows the .git of a work tree wherever it leads. That is the tree's
// own claim: see Vouched before granting anything by it.
func Open(tree string) Repo { return OpenIn(paths.Disk, tree) }

// OpenIn is Open in a view of the file system.
func OpenIn(fs paths.FS, tree string) Repo {
	found := resolveIn(fs, tree+"/.git")
	if found.Is(unix.S_IFREG) {
		target, ok := strings.CutPrefix(readPointer(fs, found.Path), "gitdir: ")
		if !ok {
			return Repo{}
		}
		found = resolveIn(fs, paths.From(tree, target))
	}
	if !found.IsDir() {
		return Repo{}
	}
	return Repo{tree, found.Path, commonDirIn(fs, found.Path)}
}

// CommonDir returns the folder in which git looks for a git folder's config.
func CommonDir(gitDir string) string { return commonDirIn(paths.Disk, gitDir) }

func commonDirIn(fs paths.FS, gitDir string) string {
	if target := readPointer(fs, gitDir+"/commondir"); target != "" {
		return resolveIn(fs, paths.From(gitDir, target)).Path
	}
	return gitDir
}

// readPointer reads a file that holds a path. As for git, a line break can be part of
// the path, and a NUL ends it.
func readPointer(fs paths.FS, file string) string {
	content, _ := fs.ReadSmall(file)
	path, _, _ := strings.Cut(strings.TrimRight(string(content), "\r\n"), "\x00")
	return path
}

func resolveIn(fs paths.FS, path string) paths.Resolved {
	return (&paths.Resolver{FS: fs}).Resolve(path)
}

// Vouched reports whether the git folders lie outside the work tree and name it
// as theirs, as those of a linked worktree or a submodule do.
func (r Repo) Vouched() bool {
	if r.GitDir == "" || paths.Within(r.GitDir, r.Tree) || paths.Within(r.Tree, r.GitDir) || !IsGitDir(r.Common) {
		return false
	}
	if r.Common != r.GitDir && filepath.Dir(r.GitDir) != r.Common+"/worktrees" {
		return false
	}
	return TreeOf(r.GitDir) == r.Tree
}

// TreeOf returns the work tree that a git folder points back to, or "".
func TreeOf(gitDir string) string { return TreeOfIn(paths.Disk, gitDir) }

// Trees lists the work trees that a common git folder knows of, the main one first.
func Trees(common string) (trees []string) {
	main := TreeOf(common)
	if main == "" && filepath.Base(common) == ".git" {
		main = paths.Parent(common)
	}
	trees = append(trees, main)
	records, _ := paths.List(common+"/worktrees", math.MaxInt)
	for _, record := range records {
		trees = append(trees, TreeOf(common+"/worktrees/"+record.Name))
	}
	return slices.DeleteFunc(trees, func(tree string) bool { return tree == "" })
}

// TreeOfIn is TreeOf in a view of the file system.
func TreeOfIn(fs paths.FS, gitDir string) string {
	back := filepath.Dir(readPointer(fs, gitDir+"/gitdir"))
	if back == "." {
		back = Last(settingsIn(fs, gitDir), "core.worktree").Value
	}
	if back == "" {
		return ""
	}
	// A link on the way could be the work of a command in some other sandbox, and
	// git writes real paths here.
	return filepath.Clean(paths.From(gitDir, back))
}

// IsGitDir reports whether git would take dir for a repository.
func IsGitDir(dir string) bool { return IsGitDirIn(paths.Disk, dir) }

// IsGitDirIn is IsGitDir in a view of the file system.
func IsGitDirIn(fs paths.FS, dir string) bool {
	has := func(name string) bool { return fs.Lstat(dir+"/"+name).Err == nil }
	if !hasHead(fs, dir) {
		return false
	}
	hasStore := has("objects") && has("refs")
	return hasStore || has("commondir")
}

// hasHead does not count a directory of that name, which a file could replace.
func hasHead(fs paths.FS, dir string) bool {
	head := fs.Lstat(dir + "/HEAD")
	return head.Err == nil && head.Mode&unix.S_IFMT != unix.S_IFDIR
}

func ownSettings(gitDir string) []Setting { return settingsIn(paths.Disk, gitDir) }

func settingsIn(fs paths.FS, gitDir string) []Setting {
	content, _ := fs.ReadSmall(gitDir + "/config")
	settings, _ := Parse(string(content))
	return settings
}

func firstLine(file string) string {
	content, _ := paths.ReadSmall(file)
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimRight(line, "\r")
}

// TreeAround returns the nearest directory above path that has a .git, or else the root.
func TreeAround(path string) string {
	tree := paths.Parent(path)
	for tree != "/" && !paths.Exists(tree+"/.git") {
		tree = paths.Parent(tree)
	}
	return tree
}
