package index

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// holdsBranches reports whether an entry of a folder is the refs, or their logs, of a git
// directory in another.
func (w *walk) holdsBranches(t *tree, dir, name string) bool {
	if name != "refs" || t.inGit(dir) == "" {
		return false
	}
	gitDir := t.byPath[strings.TrimSuffix(dir, "/logs")]
	return gitDir != nil && gitDir.has(func(e entry) bool { return e.kind == gitHead })
}

// addIfGitDir also takes one that git has yet to complete, where git keeps such.
func (w *walk) addIfGitDir(t *tree, dir string) {
	inGit := t.inGit(dir)
	holdsRefs := strings.Contains(inGit+"/", "/refs/") || strings.HasSuffix(inGit, "/logs")
	inPlace := paths.WithinAny(inGit, innerGitDirs) && !holdsRefs
	if inPlace || git.IsGitDir(dir) {
		w.found.GitDirs = append(w.found.GitDirs, dir)
	}
	if !inPlace {
		return
	}
	// Editors look into every worktree that a repository lists, but open none of a package's.
	w.read.Add(dir + "/gitdir")
	tree := git.TreeOf(dir)
	staysInPackages := tree != "" && w.Skims(dir) && w.inPackage(paths.Resolve(tree).Path)
	if !staysInPackages {
		w.follow(tree, withStores)
	}
}

func (w *walk) addTree(t *tree, dir string, d depth) {
	w.found.Trees = append(w.found.Trees, dir)
	if t.inGit(dir) != "" {
		w.push(dir, withStores)
	}
	if pointer := dir + "/.git"; paths.Type(pointer) == unix.DT_DIR {
		w.found.GitDirs = append(w.found.GitDirs, pointer)
		w.push(pointer, whole)
		w.visit(pointer, whole) // it may have to be unlocked first
	} else {
		w.read.Add(pointer)
	}
	repo := git.Open(dir)
	if repo.GitDir == "" {
		return
	}
	// What a package's own repository tracks is as much a package.
	if tracked := w.addRepo(repo); d != reposOnly {
		w.followTracked(tracked)
	}
}

func (w *walk) addRepo(repo git.Repo) *Tracked {
	if known := w.found.Repos[repo.Tree]; known != nil {
		return known
	}
	for _, dir := range []string{repo.GitDir, repo.Common} {
		if w.treeOf(dir) != nil {
			w.found.GitDirs = append(w.found.GitDirs, dir)
			w.follow(dir, whole)
		}
	}
	w.found.Repos[repo.Tree] = w.tracked(repo)
	return w.found.Repos[repo.Tree]
}

// followTracked searches the submodules of a repository, and the packages in which it tracks a file.
func (w *walk) followTracked(repo *Tracked) {
	for _, name := range repo.unskipped {
		path := repo.Tree + "/" + name
		if w.unlock != nil && w.treeOf(path) != nil {
			for end := len(repo.Tree); end < len(path); end++ {
				if path[end] == '/' {
					w.unlock(path[:end])
				}
			}
		}
		w.follow(path, withStores)
	}
}

// tracked reads a repository's index, unless it is as it was.
func (w *walk) tracked(repo git.Repo) *Tracked {
	t := w.treeOf(repo.Tree)
	if t == nil {
		t = w.trees[0]
	}
	stamp, known := w.read.Add(repo.GitDir+"/index"), t.repos[repo.Tree]
	if known == nil || known.Repo != repo || known.stamp != stamp || stamp == unknown {
		var entries int
		known, entries = readTracked(repo, stamp)
		t.repos[repo.Tree], t.work = known, t.work+entries/16
	}
	if known.stamp == unknown {
		w.read[repo.GitDir+"/index"] = unknown
	}
	return known
}

// notePackaged leaves out the repositories that have a work tree elsewhere.
func (w *walk) notePackaged() {
	isPackaged := func(dir string) bool {
		f := w.folder(dir)
		return f != nil && f.depth == reposOnly && names.OfPath(dir) != names.Skipped
	}
	inUse := map[string]bool{}
	for tree, repo := range w.found.Repos {
		if !isPackaged(tree) {
			outer, _, _ := strings.Cut(repo.Common+"/", "/.git/")
			inUse[outer] = true
		}
	}
	for _, dir := range slices.Concat(w.found.Trees, w.found.GitDirs) {
		if isPackaged(dir) && !inUse[dir] {
			w.found.Packaged = append(w.found.Packaged, dir)
		}
	}
}
