package index

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/names"
)

// The kinds of entry beyond those of package names.
const (
	gitPointer   names.Kind = 100 + iota // .git
	gitHead                              // HEAD, which may make its folder a git directory
	settingsLink                         // a link in a protected folder
	otherLink                            // one that may lead to a folder that is not searched otherwise
	gitStore                             // one of gitStores
)

// gitStores are the large parts of a .git, in which git follows no setting.
var gitStores = []string{"objects", "refs", "logs", "lfs", "rr-cache", "reftable"}

// InGitStore reports whether a folder lies where a .git is searched only once something leads there.
func InGitStore(dir string) bool {
	_, below, _ := strings.Cut(dir, "/.git/")
	top, _, _ := strings.Cut(below, "/")
	return slices.Contains(gitStores, top) || strings.Contains(below+"/", "/refs/")
}

// innerGitDirs are where a git directory keeps those of its submodules and worktrees.
var innerGitDirs = []string{"/modules", "/worktrees"}

// A folder is what the index keeps of one directory.
type folder struct {
	path  string
	stamp Stamp
	// entries holds the subfolders and the names that matter: for each a byte of kind, a
	// byte of type, the name and a NUL.
	entries string

	// stale says that it must be listed again, and locked that this was refused.
	stale, locked bool
	// walk is the last walk that came by, and depth how far that searches it.
	walk  int
	depth depth
}

type entry struct {
	name     string
	kind     names.Kind
	fileType uint8
}

func (f *folder) each(yield func(entry) bool) {
	for rest := f.entries; len(rest) > 2; {
		name, after, _ := strings.Cut(rest[2:], "\x00")
		if !yield(entry{name, names.Kind(rest[0]), rest[1]}) {
			return
		}
		rest = after
	}
}

func (f *folder) has(matches func(entry) bool) bool {
	for e := range f.each {
		if matches(e) {
			return true
		}
	}
	return false
}

// A treeKind is a root, and what decides how it is searched.
type treeKind struct {
	root string
	// isGitDir says that the root is a repository's git directory, by whatever name.
	isGitDir bool
	// isReadOnly says that it is one of Scope.ReadOnly.
	isReadOnly bool
}

// A tree holds the folders of one root.
type tree struct {
	treeKind
	byPath map[string]*folder
	// walked lists the folders that the last walk came by.
	walked []*folder
	repos  map[string]*Tracked
	// work is about how many folders' worth of reading a stored index would have spared.
	work   int
	buffer []byte
}

// check marks the folders that have changed, and reports whether there is one.
func (t *tree) check() bool {
	const perWorker = 512
	checkAll := func(folders []*folder) {
		for _, f := range folders {
			f.stale = f.stale || stampOf(f.path, unix.AT_SYMLINK_NOFOLLOW) != f.stamp
		}
	}
	share := max(len(t.walked)/runtime.GOMAXPROCS(0)+1, perWorker)
	own := min(share, len(t.walked))
	var workers sync.WaitGroup
	for folders := range slices.Chunk(t.walked[own:], share) {
		workers.Go(func() { checkAll(folders) })
	}
	checkAll(t.walked[:own])
	workers.Wait()
	return len(t.walked) == 0 || slices.ContainsFunc(t.walked, func(f *folder) bool { return f.stale })
}

// list reads a folder anew. One that is gone, or is now a link, is empty.
func (t *tree) list(f *folder) {
	t.work++
	now := filetime.Now()
	stamp := stampOf(f.path, unix.AT_SYMLINK_NOFOLLOW).Settled(now)
	// With "/." it takes both rights that a search needs.
	fd, err := unix.Openat2(unix.AT_FDCWD, f.path+"/.", &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // as under an old container's filter
		fd, err = unix.Open(f.path+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	f.entries = ""
	if err == nil {
		f.entries, err = t.readEntries(fd, f.path)
		unix.Close(fd)
	}
	gone := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
	f.stamp, f.stale, f.locked = stamp, false, err != nil && !gone
}

func (t *tree) readEntries(fd int, dir string) (string, error) {
	if t.buffer == nil {
		t.buffer = make([]byte, 16<<10)
	}
	var packed strings.Builder
	for {
		n, err := unix.Getdents(fd, t.buffer)
		if n <= 0 {
			return packed.String(), err
		}
		paths.EachEntry(t.buffer[:n], func(e paths.Entry, _ uint64) {
			if e.Type == unix.DT_UNKNOWN {
				e.Type = paths.Type(dir + "/" + e.Name)
			}
			add := func(kind names.Kind) { packed.WriteString(string([]byte{byte(kind), e.Type}) + e.Name + "\x00") }
			if kind, matters := t.kindOf(dir, e); matters {
				add(kind)
				if also := secondKind(dir, e, kind); also != kind && also != names.Plain {
					add(also)
				}
			}
			if e.Type != unix.DT_LNK {
				return
			}
			if names.ProtectedPart(dir[len(t.root):]) != "" {
				add(settingsLink)
			} else if names.Of(dir, e.Name) != names.Skipped {
				add(otherLink)
			}
		})
	}
}

// kindOf returns an entry's kind, and whether the index keeps it.
func (t *tree) kindOf(dir string, e paths.Entry) (_ names.Kind, matters bool) {
	isDir := e.Type == unix.DT_DIR
	switch {
	case e.Name == ".git", strings.EqualFold(e.Name, ".git") && isSameFile(dir+"/.git", dir+"/"+e.Name):
		return gitPointer, true
	case e.Name == "HEAD" && !isDir:
		return gitHead, true
	case e.Name == ".gitignore" && !isDir: // it is no secret, even in .secrets
		return names.Plain, false
	case t.isGitTop(dir) && slices.Contains(gitStores, e.Name):
		return gitStore, isDir
	}
	kind := names.Of(dir, e.Name)
	inSecrets := kind == names.Skipped && names.Is(dir, e.Name, names.Secret)
	if kind == names.Template {
		kind = names.Plain
	} else if inSecrets {
		kind = names.Secret
	}
	return kind, isDir || kind != names.Plain
}

// secondKind returns what else a file is, as AGENTS.md in .secrets is a secret, or Plain.
func secondKind(dir string, e paths.Entry, kind names.Kind) names.Kind {
	switch {
	case e.Type == unix.DT_DIR, kind == gitPointer:
		return names.Plain
	case kind == gitHead:
		return names.Secrecy(dir + "/" + e.Name)
	case kind == names.Above && names.Is(dir, e.Name, names.Instructions):
		return names.Instructions
	}
	return names.SecrecyOf(dir, e.Name, kind)
}

func isSameFile(a, b string) bool {
	return stampOf(a, unix.AT_SYMLINK_NOFOLLOW) == stampOf(b, unix.AT_SYMLINK_NOFOLLOW)
}

func (t *tree) isGitTop(dir string) bool {
	if dir == t.root && t.isGitDir {
		return true
	}
	return strings.HasSuffix(dir, "/.git") && t.inGit(dir) == ""
}

// isGits reports whether a folder is a git directory whose stores are left out, or lies in one.
func (t *tree) isGits(dir string) bool {
	if t.isGitDir && paths.WithinAny(strings.TrimPrefix(dir, t.root+"/"), gitStores) {
		return true
	}
	return t.isGitTop(dir) || t.inGit(dir) != ""
}

// inGit returns the part of a folder's path below the outermost git directory, or "".
func (t *tree) inGit(dir string) string {
	below := dir[len(t.root):]
	if t.isGitDir && paths.WithinAny(below, innerGitDirs) {
		return below
	}
	if _, rest, ok := strings.Cut(below, "/.git/"); ok {
		return "/" + rest
	}
	return ""
}
