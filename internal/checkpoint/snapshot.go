package checkpoint

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
)

// A kind says what an entry is. Checkpoints store these numbers.
type kind uint8

const (
	missing kind = iota
	regular
	symlink
	directory
	// Of the following only the name is known, so that undo does not take them for new.
	ignored
	special // a pipe, a socket or a device
	tooLarge
	unreadable
)

// isStored reports whether a checkpoint has more of an entry than its name.
func (k kind) isStored() bool { return k >= regular && k <= directory }

// An entry is a name in a folder.
type entry struct {
	name string
	// data is the SHA-256 of a file, or the text of a link.
	data           string
	stamp          index.Stamp
	mode, uid, gid uint32
	kind           kind
	// racy says that the file may have changed again and kept its stamp.
	racy bool
}

func (e entry) sameAs(other entry) bool {
	return e.kind == other.kind && e.mode == other.mode && e.data == other.data
}

// A folder is a directory's entries, sorted by name, and the patterns that chose them.
type folder struct {
	entries []entry
	// gitignore is its own file. excludes is that of its repository, if isTree.
	gitignore, excludes string
	isTree              bool
	// While stamp and rulesSum stay the same, so do the names, and which of them are ignored.
	stamp    index.Stamp
	rulesSum uint64
}

func (f *folder) sameButForStamp(old *folder) bool {
	return old != nil && f.rulesSum == old.rulesSum && f.isTree == old.isTree && slices.Equal(f.entries, old.entries)
}

// find returns an entry, or one that is missing. A nil folder has none.
func (f *folder) find(name string) entry {
	if f == nil {
		return entry{}
	}
	i, found := slices.BinarySearchFunc(f.entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return entry{}
	}
	return f.entries[i]
}

// A snapshot is a workspace at one time. Its paths are absolute and hold no links.
type snapshot struct {
	Info
	// roots are named by their paths: the workspace, and its git directory if that lies outside.
	roots   []entry
	folders map[string]*folder
	// only, unless empty, lists the paths that it is limited to.
	only []string
	// protected lists what the sandbox protected, and ignores holds the user's own patterns.
	protected []string
	ignores   string
	// hidden lists what it hid.
	hidden []string
	// content returns what a file holds, or nil if that is more than limit bytes.
	content func(path string, limit int64) []byte
}

func (s *snapshot) at(path string) entry {
	for _, root := range s.roots {
		if root.name == path {
			return root
		}
	}
	return s.folders[paths.Parent(path)].find(filepath.Base(path))
}

// each yields all entries but the roots, in no order.
func (s *snapshot) each(yield func(path string, e entry) bool) {
	for dir, f := range s.folders {
		for _, e := range f.entries {
			if !yield(dir+"/"+e.name, e) {
				return
			}
		}
	}
}

func (s *snapshot) rootPaths() (list []string) {
	for _, root := range s.roots {
		list = append(list, root.name)
	}
	return list
}

// sameAs reports whether two snapshots differ at most in stamps and in ignored names.
func (s *snapshot) sameAs(other *snapshot) bool {
	if len(s.folders) != len(other.folders) || !slices.EqualFunc(s.roots, other.roots, entry.sameAs) {
		return false
	}
	within := func(a, b *folder) bool {
		return !slices.ContainsFunc(a.entries, func(e entry) bool { return e.kind != ignored && !e.sameAs(b.find(e.name)) })
	}
	for dir, f := range s.folders {
		theirs := other.folders[dir]
		if f == theirs {
			continue
		}
		if theirs == nil || !within(f, theirs) || !within(theirs, f) {
			return false
		}
	}
	return true
}

// Lstat, with List and ReadSmall, makes a snapshot a paths.FS.
func (s *snapshot) Lstat(path string) paths.Info {
	switch e := s.at(path); {
	case e.kind == regular:
		return paths.Info{Mode: unix.S_IFREG | e.mode}
	case e.kind == symlink:
		return paths.Info{Mode: unix.S_IFLNK, Target: e.data}
	case e.kind == directory, paths.AnyUnder(s.rootPaths(), path):
		return paths.Info{Mode: unix.S_IFDIR | e.mode}
	}
	return paths.Info{Err: unix.ENOENT}
}

func (s *snapshot) List(dir string, limit int) (entries []paths.Entry, complete bool) {
	f := s.folders[dir]
	if f == nil || len(f.entries) > limit {
		return nil, false
	}
	for _, e := range f.entries {
		entries = append(entries, paths.Entry{Name: e.name})
	}
	return entries, true
}

func (s *snapshot) ReadSmall(path string) ([]byte, error) {
	if content := s.content(path, paths.MaxSmall); content != nil {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

// text returns a small file, or "".
func (s *snapshot) text(path string) string { return string(s.content(path, paths.MaxSmall)) }
