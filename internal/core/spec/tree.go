package spec

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/jail/jail/internal/core/paths"
)

// OwnDir is the read-only directory for jail's own files inside, SSHDir the private one
// for the ssh agent's relay, and ScratchDir where a command without a workspace starts.
const (
	OwnDir     = "/.jail"
	SSHDir     = OwnDir + "/ssh"
	ScratchDir = "/scratch"
)

// A Kind is a way to fill a path.
type Kind string

// The kinds of Mount.
const (
	Root       Kind = ""           // no mount: the read-only root, which holds only mount points
	Bind       Kind = "bind"       // the host's file or directory
	Overlay    Kind = "overlay"    // the host's directories under an upper layer that takes the writes
	Private    Kind = "private"    // a directory that starts empty and vanishes with the sandbox
	Skeleton   Kind = "skeleton"   // a read-only directory that holds only the mounts below it
	Empty      Kind = "empty"      // a read-only, empty file or directory
	Unreadable Kind = "unreadable" // a file or directory that nobody may open
	Proc       Kind = "proc"       // a /proc of the sandbox's own
	Ptys       Kind = "ptys"       // a /dev/pts of the sandbox's own
	Generated  Kind = "generated"  // a file with the given Content
	Copy       Kind = "copy"       // a link to Source, a private and writable file that starts with Content
	Alias      Kind = "alias"      // the sandbox's own mount at Source, with all the mounts that it has and gets
	Link       Kind = "link"       // a symbolic link whose text is Source
)

// A Mount fills one path of the sandbox.
type Mount struct {
	Kind Kind
	Path string
	Dir  bool
	// Source is the host's path for a Bind, when that is not Path.
	Source string

	Writable bool
	Device   bool // device files work
	Socket   bool // the host's unix sockets may be connected to
	// Reused marks a Bind of a directory that belongs to a series of sandboxes. Mount
	// points may be made in it, and earlier runs may have left anything there.
	Reused bool
	// Optional lets a Bind be missing, and an Overlay fall back to showing its last
	// layer read-only.
	Optional bool
	// Cover marks a mount that only takes rights away from the one around it.
	Cover bool
	// Pins are paths below a Bind that can be neither renamed nor removed, each with
	// whether it is a directory.
	Pins map[string]bool

	// Lower lists an Overlay's layers, topmost first. Without Upper and Work the
	// writes go to the private tmpfs.
	Lower       []string
	Upper, Work string

	// Tail, if set, is a file of the system's, whose bytes follow a Generated one's Content.
	Content, Tail string
	Origin
}

// An Origin says why a Mount is there. Key and Value name the entry of the policy,
// if one asks for it.
type Origin struct {
	Cause      Cause
	Key, Value string
}

// HostPath is where a Bind's content is on the host.
func (m Mount) HostPath() string { return cmp.Or(m.Source, m.Path) }

// ShowsHost reports whether the mount shows what the host has at the same path.
func (m Mount) ShowsHost() bool {
	if m.Kind == Bind {
		return m.HostPath() == m.Path
	}
	isWholeCopy := m.Kind == Copy && m.Cause != HoldsToken
	return m.Kind == Overlay || isWholeCopy
}

// WritesHost reports whether writes below the mount change the host's files at the
// same path.
func (m Mount) WritesHost() bool { return m.Kind == Bind && m.Writable && m.ShowsHost() }

// Hides reports whether the mount is a cover that shows nothing of what is under it.
func (m Mount) Hides() bool { return m.Cover && !m.ShowsHost() }

// Backing names the mount's directory in the private tmpfs.
func (m Mount) Backing() string {
	hash := fnv.New64a()
	hash.Write([]byte(m.Path))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// A Tree is a set of mounts by path.
type Tree map[string]Mount

// Has reports whether there is a mount at exactly this path.
func (t Tree) Has(path string) bool { return t[path].Kind != Root }

// At returns the mount that decides what is at path.
func (t Tree) At(path string) Mount {
	for ; len(path) > 1; path = paths.Parent(path) {
		if m, ok := t[path]; ok && m.Kind != Link {
			return m
		}
	}
	return Mount{}
}

// Around returns the mount that decides about the directory that holds path.
func (t Tree) Around(path string) Mount { return t.At(paths.Parent(path)) }

// Below returns the mounts strictly inside a directory, in no order.
func (t Tree) Below(dir string) (below []Mount) {
	for path := range t {
		if path != dir && paths.Within(path, dir) {
			below = append(below, t[path])
		}
	}
	return below
}

// Sorted yields the mounts, each after those around it.
func (t Tree) Sorted(yield func(Mount) bool) {
	for _, path := range slices.Sorted(maps.Keys(t)) {
		if !yield(t[path]) {
			return
		}
	}
}

// Backing returns where, in the private tmpfs, writes to path end up. It returns ""
// when they go elsewhere.
func (t Tree) Backing(path string) string {
	m := t.At(path)
	privateLayer := m.Kind == Overlay && m.Upper == ""
	if m.Kind != Private && !privateLayer {
		return ""
	}
	return m.Backing() + path[len(m.Path):]
}
