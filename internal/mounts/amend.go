package mounts

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
)

// AddCover adds the steps that lay a cover inside a finished tree: a Bind makes
// its own path read-only, and the other kinds hide it.
func AddCover(p *spawn.Program, m *Mount) {
	b := builder{Program: p}
	b.For("cover", m.Path)
	if m.Kind == Empty || m.Kind == Unreadable || m.Kind == Skeleton {
		b.cover("/"+coverFor(m), m.Path)
	} else {
		b.cover(m.Path, m.Path)
	}
}

// MakeFolder adds the steps that make a folder and those above it, where they are
// missing, inside a finished tree.
func MakeFolder(p *spawn.Program, path string) {
	if path != "/" {
		MakeFolder(p, parent(path))
		b := builder{Program: p}
		b.Try(func() { b.mkdir(spawn.Cwd, path, 0o755) })
	}
}

// Uncovered reports whether there is something at path, in the sandbox whose
// root is given, with no mount on it.
func Uncovered(root *os.File, path string) (uncovered, missing bool) {
	var stat unix.Statx_t
	if unix.Statx(int(root.Fd()), path[1:], unix.AT_SYMLINK_NOFOLLOW, 0, &stat) != nil {
		return false, true
	}
	return stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0, false
}
