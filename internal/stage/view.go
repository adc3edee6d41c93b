package stage

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// View returns the host's file system with all that is staged laid over it.
func (s *Set) View() paths.FS { return view(s.roots) }

type view []*Root

// find returns the node at an absolute path. If there is none, onHost says whether the
// host's file shows through.
func (v view) find(abs string) (r *Root, n *node, onHost bool) {
	for _, root := range v {
		deeper := r == nil || len(root.Path()) > len(r.Path())
		if deeper && paths.Within(abs, root.Path()) {
			r = root
		}
	}
	if r == nil {
		return nil, nil, true
	}
	n = r.top
	for name := range strings.FieldsFuncSeq(abs[len(r.Path()):], func(c rune) bool { return c == '/' }) {
		next := n.child(name)
		if next == nil {
			return r, nil, !n.masks
		}
		n = next
	}
	return r, n, false
}

func (v view) Lstat(abs string) paths.Info {
	r, n, onHost := v.find(abs)
	if onHost {
		return paths.Disk.Lstat(abs)
	}
	if n == nil || !n.staged.Exists() {
		return paths.Info{Err: unix.ENOENT}
	}
	info := paths.Info{Mode: n.staged.Mode, UID: n.staged.uid}
	if n.staged.IsLink() {
		info.Target, info.Err = r.upper.readlink(n.path)
	}
	return info
}

func (v view) List(dir string, limit int) (entries []paths.Entry, complete bool) {
	_, n, onHost := v.find(dir)
	if onHost {
		return paths.List(dir, limit)
	}
	if n == nil || !n.staged.IsDir() {
		return nil, false
	}
	complete = true
	if n.host.IsDir() && !n.masks {
		entries, complete = paths.List(dir, limit)
		entries = slices.DeleteFunc(entries, func(e paths.Entry) bool { return n.child(e.Name) != nil })
	}
	for _, c := range n.children {
		if len(entries) > limit {
			break
		}
		if c.staged.Exists() {
			entries = append(entries, paths.Entry{Name: path.Base(c.path), Type: uint8(c.staged.kind() >> 12)})
		}
	}
	return entries[:min(len(entries), limit)], complete && len(entries) <= limit
}

func (v view) ReadSmall(abs string) ([]byte, error) {
	found := (&paths.Resolver{FS: v}).Resolve(abs)
	r, n, onHost := v.find(found.Path)
	switch {
	case found.Err != nil:
		return nil, found.Err
	case onHost:
		return paths.ReadSmall(found.Path)
	case n == nil || !n.staged.IsFile():
		return nil, unix.EINVAL
	case n.staged.Size > paths.MaxSmall:
		return nil, unix.EFBIG
	}
	return r.upper.read(n.path)
}
