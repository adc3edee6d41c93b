// Package mounts describes the file tree that a command sees, and turns it into
// the system calls that build it.
package mounts

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// A Kind is a way to fill a path.
type Kind uint8

// The kinds of Mount.
const (
	Bind       Kind = iota // the host's file or folder
	Overlay                // the host's folders under a layer that takes the writes
	Private                // a folder that starts empty and vanishes with the run
	Skeleton               // a read-only folder that holds only the mounts below it
	Empty                  // a read-only, empty file or folder
	Unreadable             // a file or folder that nobody may open
	Proc                   // a /proc of the sandbox's own
	Ptys                   // a /dev/pts of the sandbox's own
	Generated              // a file with the given Content
	Link                   // a symbolic link whose text is Source
)

// A Mount fills one path of the sandbox.
type Mount struct {
	Kind Kind
	// Path holds no symbolic links.
	Path string
	// Source is the host's path for a Bind, when that is not Path.
	Source string
	Dir    bool

	Writable bool
	Device   bool // device files work
	Socket   bool // the host's unix sockets may be connected to
	// Shared marks a Bind of a folder that belongs to a series of sandboxes. Mount
	// points may be made in it, and earlier runs may have left anything there.
	Shared bool
	// Optional lets a Bind be missing, and an Overlay fall back to showing its
	// last layer read-only.
	Optional bool
	// Cover marks a mount that only takes rights away from the one around it.
	Cover bool

	// Detached, if set, is a Bind's content, ready to be attached.
	Detached *os.File

	// Pins are paths below a Bind that can be neither renamed nor removed, each
	// with whether it is a folder.
	Pins map[string]bool

	// Lower lists an Overlay's folders, topmost first. Without Upper and Work the
	// writes go to the private file system.
	Lower       []string
	Upper, Work string

	Content string

	Origin
}

// An Origin says why a Mount is there.
type Origin struct {
	// Key and Value name the entry of the policy, if there is one.
	Key, Value string
	// Why is a phrase such as "the workspace".
	Why string
}

// HostPath is where a Bind's content is on the host.
func (m *Mount) HostPath() string {
	if m.Source != "" {
		return m.Source
	}
	return m.Path
}

// ShowsHost reports whether the mount shows what the host has at the same path.
func (m *Mount) ShowsHost() bool {
	return m != nil && (m.Kind == Overlay || m.Kind == Bind && m.HostPath() == m.Path)
}

// WritesHost reports whether writes below the mount change the host's files at
// the same path.
func (m *Mount) WritesHost() bool {
	return m.ShowsHost() && m.Kind == Bind && m.Writable
}

// holdsMountPoints reports whether missing paths below the mount can be made
// without touching the host. The root, which is nil, does.
func (m *Mount) holdsMountPoints() bool {
	return m == nil || m.Kind == Private || m.Kind == Skeleton || m.Shared
}

func (m *Mount) shared() bool {
	return m != nil && m.Shared
}

// A Tree is a set of mounts, at most one for each path.
type Tree struct {
	// TempSize bounds the private file system. Zero is half the host's memory.
	TempSize int64
	// NoExec forbids running programs from Private folders.
	NoExec bool

	byPath  map[string]*Mount
	builder *builder
}

// Put adds a mount, in place of any other at its path.
func (t *Tree) Put(m Mount) *Mount {
	if t.byPath == nil {
		t.byPath = make(map[string]*Mount, 64)
	}
	t.byPath[m.Path] = &m
	return &m
}

// Get returns the mount at exactly this path, or nil.
func (t *Tree) Get(path string) *Mount {
	return t.byPath[path]
}

// Remove takes a mount out.
func (t *Tree) Remove(m *Mount) {
	delete(t.byPath, m.Path)
}

// At returns the mount that decides what is at path, or nil for the bare root.
func (t *Tree) At(path string) *Mount {
	for ; len(path) > 1; path = parent(path) {
		if m := t.byPath[path]; m != nil && m.Kind != Link {
			return m
		}
	}
	return nil
}

// Around returns the mount that decides about the folder that holds path.
func (t *Tree) Around(path string) *Mount {
	return t.At(parent(path))
}

// Sorted returns the mounts, each after those around it.
func (t *Tree) Sorted() []*Mount {
	return slices.SortedFunc(maps.Values(t.byPath), func(a, b *Mount) int { return strings.Compare(a.Path, b.Path) })
}

// Backing returns where, in the private file system, writes to path end up. It
// returns "" when they go elsewhere.
func (t *Tree) Backing(path string) string {
	m := t.At(path)
	if m == nil || m.Kind != Private && (m.Kind != Overlay || m.Upper != "") {
		return ""
	}
	return filepath.Join(backing(m), path[len(m.Path):])
}

// backing names a mount's folder in the private file system.
func backing(m *Mount) string {
	hash := uint64(14695981039346656037) // FNV-1a
	for i := range len(m.Path) {
		hash = (hash ^ uint64(m.Path[i])) * 1099511628211
	}
	return strconv.FormatUint(hash, 36)
}

func parent(path string) string {
	return path[:max(strings.LastIndexByte(path, '/'), 1)]
}

// Below returns the mounts strictly inside a folder.
func (t *Tree) Below(dir string) (below []*Mount) {
	for path, m := range t.byPath {
		if path != dir && paths.Within(path, dir) {
			below = append(below, m)
		}
	}
	return below
}

// Pin keeps a path from being renamed or removed, if it could be.
func (t *Tree) Pin(path string, dir bool) {
	if m := t.At(path); m.WritesHost() && m.Path != path {
		if m.Pins == nil {
			m.Pins = map[string]bool{}
		}
		m.Pins[path] = dir
	}
}
