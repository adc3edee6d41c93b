// Package paths resolves paths while keeping track of the symbolic links on the
// way, so that a caller can tell who had a say in where a path leads.
package paths

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Within reports whether path is dir or lies below it. Both are clean and
// absolute; the empty dir holds nothing.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether path is Within one of dirs.
func WithinAny(path string, dirs []string) bool {
	for _, dir := range dirs {
		if Within(path, dir) {
			return true
		}
	}
	return false
}

// From makes path absolute, starting at dir. It leaves ".." for Resolve, since
// its meaning depends on the links before it.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// A Link is a symbolic link: its own real path, and its text.
type Link struct {
	Path, Target string
}

// Resolved is where a path leads.
type Resolved struct {
	// Path holds no links. From its first missing part on, it is as given.
	Path string
	// Links are those that were followed, in order.
	Links []Link
	// Mode is the file's type and permissions as stat gives them.
	Mode uint32
	// Err says why there is no file at Path.
	Err error
}

// Exists reports whether the path leads to a file.
func (r Resolved) Exists() bool { return r.Err == nil }

// Is reports whether the path leads to a file of a type such as unix.S_IFDIR.
func (r Resolved) Is(fileType uint32) bool { return r.Err == nil && r.Mode&unix.S_IFMT == fileType }

// IsDir reports whether the path leads to a folder.
func (r Resolved) IsDir() bool { return r.Is(unix.S_IFDIR) }

// A Resolver remembers what it has looked up. Its zero value is ready for one
// goroutine to use.
type Resolver struct {
	seen map[string]node
}

type node struct {
	mode   uint32
	target string
	err    error
}

// Resolve follows an absolute path without remembering anything.
func Resolve(path string) Resolved {
	return new(Resolver).Resolve(path)
}

// Resolve follows an absolute path as the kernel would.
func (r *Resolver) Resolve(path string) Resolved {
	const maxLinks = 40
	at := Resolved{Path: "/", Mode: unix.S_IFDIR}
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" || name == "." {
			continue
		}
		next := filepath.Join(at.Path, name)
		found := r.lookup(next)
		switch {
		case !at.IsDir():
			found.err = unix.ENOTDIR
		case found.target != "" && len(at.Links) == maxLinks:
			found.err = unix.ELOOP
		}
		if found.err != nil {
			return Resolved{Path: filepath.Join(next, rest), Links: at.Links, Err: found.err}
		}
		if found.target == "" {
			at.Path, at.Mode = next, found.mode
			continue
		}
		at.Links = append(at.Links, Link{next, found.target})
		if rest = found.target + "/" + rest; rest[0] == '/' {
			at.Path = "/"
		}
	}
	return at
}

func (r *Resolver) lookup(path string) node {
	found, ok := r.seen[path]
	if ok {
		return found
	}
	var stat unix.Stat_t
	found.err = unix.Lstat(path, &stat)
	if found.mode = stat.Mode; found.err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		found.target, found.err = os.Readlink(path)
	}
	if r.seen == nil {
		r.seen = make(map[string]node, 128)
	}
	r.seen[path] = found
	return found
}

// Open opens a regular file for reading. It does not wait on a FIFO or device
// that an untrusted folder holds in the file's place.
func Open(path string) (*os.File, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = unix.EINVAL
	}
	fd := -1
	if err == nil {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	// Blocking mode keeps the file away from the runtime's poller.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	return os.NewFile(uintptr(fd), path), nil
}

// Assume makes the resolver take a real path, and those above it, for folders
// that are about to be made.
func (r *Resolver) Assume(dir string) {
	for ; r.lookup(dir).err != nil; dir = filepath.Dir(dir) {
		r.seen[dir] = node{mode: unix.S_IFDIR}
	}
}
