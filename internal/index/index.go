// Package index finds every secret file, protected name and repository below a set of
// directories. Like git's untracked cache, it keeps each folder's change time and the
// names that matter in it, and lists a folder again only when that time has moved.
//
// A stored index only saves work: one that is missing or damaged is built again.
package index

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// MaxFolders bounds a scan. The manual states it.
const MaxFolders = 200_000

// A Scope says where to search. Its paths hold no links.
type Scope struct {
	// Roots are searched, less Omit. None lies in another.
	Roots, Omit []string
	// Always lists folders in the roots that are searched wherever they lie.
	Always []string
	// Files lists the writable files outside the roots, which count by their names alone.
	Files []string
	// Links lists paths outside the roots that may lead into them.
	Links []string
	// GitDir is the root that is a git directory, if one is.
	GitDir string
	// GitDirs lists folders in the roots that count as git directories, whatever they hold now.
	GitDirs []string
	// Outer lists the repositories outside the roots whose indexes have a say in them.
	Outer []git.Repo
	// ReadOnly lists the roots in which no command can leave a repository, so that their skipped
	// folders need no search for one.
	ReadOnly []string
}

// Contents is what a scan found, by absolute path. Nothing changes it.
type Contents struct {
	// Settings lists the protected names, and Links the links in those. Detours lists the
	// links in the place of a folder that leads to one, such as .github.
	Settings, Links, Detours []string
	// Confidential lists the files whose names say that they may hold a secret.
	Confidential, Instructions []string
	// InstructionDirs lists the folders that make instruction files of those in them, and are
	// reached through a link.
	InstructionDirs []string
	// SecretDirs lists the links in the place of a folder that makes files confidential, such as .aws.
	SecretDirs []string
	// Trees lists the folders that have a .git. GitDirs lists the git directories in the roots.
	Trees, GitDirs []string
	// Repos holds the repositories of Trees and of Scope.Outer, by work tree.
	Repos map[string]*Tracked
	// Entered lists the folders that are searched though they are, or lie in, skipped ones, and
	// those that will be once they are made.
	Entered []string
	// Packaged lists those of Trees and GitDirs that lie in a package which is not entered.
	Packaged []string
	// Unreached lists the packages that git or a link leads into, but that the scope leaves out.
	Unreached []string
	// Above holds the entries of the folders between each root and the top of a repository around it.
	Above map[string][]paths.Entry
	// Dangling lists the links, and git's records, that lead to nothing.
	Dangling []string
	// Locked lists the folders that cannot be looked into.
	Locked []string
	// Crowded is empty unless the scan reached MaxFolders. It is then the folder whose
	// omission would help the most.
	Crowded string
}

// RepoOf returns the innermost repository around path, or nil.
func (c *Contents) RepoOf(path string) *Tracked {
	for len(path) > 1 {
		path = paths.Parent(path)
		if c.Repos[path] != nil {
			return c.Repos[path]
		}
	}
	return nil
}

// IsPackaged reports whether a folder is one of Packaged.
func (c *Contents) IsPackaged(dir string) bool {
	_, is := slices.BinarySearch(c.Packaged, dir)
	return is
}

// An Index is for one goroutine at a time.
type Index struct {
	stateDir string
	scope    Scope
	trees    []*tree
	walks    int
	// found is from the last walk, which also depended on the files in read.
	found       *Contents
	read        Stamps
	triedUnlock bool
}

// New returns an empty index, which starts from what is stored in a state directory.
func New(stateDir string) *Index { return &Index{stateDir: stateDir} }

// Scope returns where the index searches.
func (x *Index) Scope() Scope { return x.scope }

// SetScope says where to search from now on.
func (x *Index) SetScope(scope Scope) {
	known := x.trees
	x.scope, x.trees, x.found = scope, nil, nil
	for _, root := range scope.Roots {
		kind := treeKind{root, root == scope.GitDir, slices.Contains(scope.ReadOnly, root)}
		if i := slices.IndexFunc(known, func(t *tree) bool { return t.treeKind == kind }); i >= 0 {
			x.trees = append(x.trees, known[i])
		} else {
			x.trees = append(x.trees, load(x.stateDir, kind))
		}
	}
}

// Scan returns what the roots hold now: the same Contents as last time, if nothing that
// matters has changed. unlock, unless nil, may open up a folder that is locked.
func (x *Index) Scan(unlock func(dir string)) *Contents {
	changed := x.found == nil || x.read.Stale()
	if unlock != nil && !changed && !x.triedUnlock {
		changed = len(x.found.Locked) > 0
	}
	for _, t := range x.trees {
		changed = t.check() || changed
	}
	if changed {
		x.walks, x.triedUnlock = x.walks+1, unlock != nil
		x.found, x.read = newWalk(x, unlock).run()
	}
	return x.found
}

// Glance reports whether a name that matters has appeared in one of a few folders
// since the last scan. It costs little, however large the index is.
func (x *Index) Glance(dirs []string) bool {
	for _, dir := range dirs {
		f := x.folder(dir)
		if f == nil || stampOf(dir, unix.AT_SYMLINK_NOFOLLOW) == f.stamp {
			continue
		}
		now := folder{path: dir}
		x.treeOf(dir).list(&now)
		for e := range now.each {
			if e.kind != names.Plain && e.kind != otherLink && !f.has(func(old entry) bool { return old == e }) {
				return true
			}
		}
	}
	return false
}

// Watches reports whether a scan notices a new entry in a folder.
func (x *Index) Watches(dir string) bool { return x.folder(dir) != nil }

// Skims reports whether a folder is searched only for repositories, or is in the .git or .hg of
// one that was found so.
func (x *Index) Skims(dir string) bool {
	isSkimmed := func(dir string) bool {
		f := x.folder(dir)
		return f != nil && f.walk == x.walks && f.depth == reposOnly
	}
	for at := dir; len(at) > 1; at = paths.Parent(at) {
		isRepos := path.Base(at) == ".git" || names.IsRepository(path.Base(at))
		if isRepos && isSkimmed(paths.Parent(at)) {
			return true
		}
	}
	return isSkimmed(dir)
}

func (x *Index) folder(dir string) *folder {
	if t := x.treeOf(dir); t != nil {
		return t.byPath[dir]
	}
	return nil
}

func (x *Index) treeOf(path string) *tree {
	for _, t := range x.trees {
		if paths.Within(path, t.root) {
			return t
		}
	}
	return nil
}
