package stage

import (
	"errors"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/overlay"
	"github.com/jail/jail/internal/state"
)

// A pruner takes out of an upper folder all but the nodes to keep, so that later
// runs see the host's files there again. Each of its steps leaves the kept
// changes as they were, so it may be killed at any point.
type pruner struct {
	set          *Set
	upper, trash tree
	keep         map[*node]bool
	// holds says that a node or one below it is kept, and whole that all are.
	holds, whole map[*node]bool
	moved        int
}

// Retain drops all that is staged except the given changes. Afterwards the set
// can only be closed.
func (s *Set) Retain(changes []*Change) error {
	if len(changes) == 0 {
		return s.clear()
	}
	// If this is cut short, the next holder must look at the baselines again.
	if err := s.mark(0); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := s.prune(changes); err != nil {
		return err
	}
	return os.Remove(s.path("running"))
}

func (s *Set) prune(changes []*Change) error {
	trash, err := s.newTrash()
	if err != nil {
		return err
	}
	defer trash.close()
	p := pruner{set: s, trash: trash, keep: map[*node]bool{}, holds: map[*node]bool{}, whole: map[*node]bool{}}
	for _, c := range changes {
		switch {
		case c.Ref != nil:
			p.keepAll(c.node.child("refs"))
			p.keepAll(c.node.child("packed-refs"))
		case c.Lost != "" && !c.Staged.Exists():
			p.keepAll(c.node.role.lost) // or it would pass for the host's repository
		default:
			p.keep[c.node] = true
		}
	}
	for _, r := range s.roots {
		p.upper = r.upper
		p.survey(r.top)
		if err := p.prune(r.top); err != nil {
			return err
		}
	}
	if p.moved > 0 {
		err = s.settle(&start{})
	}
	return errors.Join(err, state.RemoveAll(trash.path))
}

func (s *Set) newTrash() (tree, error) {
	if err := errors.Join(state.RemoveAll(s.path("trash")), os.Mkdir(s.path("trash"), 0o700)); err != nil {
		return tree{}, err
	}
	return openTree(s.path("trash"))
}

// clear empties the set. It needs no free space.
func (s *Set) clear() error {
	s.closeRoots()
	if err := state.RemoveAll(s.path("trash")); err != nil {
		return err
	}
	if err := os.Rename(s.path("layers"), s.path("trash")); err != nil && !missing(err) {
		return err
	}
	return errors.Join(state.RemoveAll(s.path("baselines")), state.RemoveAll(s.path("running")), state.RemoveAll(s.path("trash")))
}

func (p *pruner) keepAll(top *node) {
	if top != nil && !p.whole[top] {
		top.each(func(n *node) { p.keep[n], p.whole[n] = true, true })
	}
}

func (p *pruner) survey(n *node) {
	holds, whole := p.keep[n], true
	for _, c := range n.children {
		p.survey(c)
		holds, whole = holds || p.holds[c], whole && p.holds[c] && p.whole[c]
	}
	p.holds[n], p.whole[n] = holds, whole && (p.keep[n] || n.staged.IsDir())
}

func (p *pruner) prune(n *node) error {
	var err error
	switch {
	case !p.holds[n] && n.path != ".":
		if !n.inUpper {
			return nil
		}
		return p.upper.rename(n.path, p.trash, p.trashName(), 0)
	case p.whole[n] || p.keep[n] && !n.staged.IsDir():
		return nil
	case !n.staged.IsDir():
		err = p.undelete(n)
	case n.masks:
		err = p.unmask(n)
	}
	for _, c := range n.children {
		if err == nil {
			err = p.prune(c)
		}
	}
	return err
}

func (p *pruner) trashName() string {
	p.moved++
	return strconv.Itoa(p.moved)
}

// undelete turns the deletion of a folder into that of the children to keep.
func (p *pruner) undelete(n *node) error {
	name := p.trashName()
	if err := errors.Join(p.trash.mkdir(name, 0o700), p.hideChildren(n, p.trash, name)); err != nil {
		return err
	}
	// A read-only folder cannot be moved, so the journal gives it its mode.
	made, err := p.trash.stat(name)
	restore := step{stepLoosen, rawPath(p.upper.path), rawPath(n.path), n.host.Mode, made.ino}
	if err := errors.Join(err, p.trash.chmod(name, loose(n.host.Mode)), p.set.record(restore)); err != nil {
		return err
	}
	p.set.journal.modes[p.upper.abs(n.path)] = n.host.Mode
	return p.trash.rename(name, p.upper, n.path, unix.RENAME_EXCHANGE)
}

// unmask makes an opaque folder an ordinary one that hides its children one by one.
func (p *pruner) unmask(n *node) error {
	p.moved++
	for _, c := range n.children {
		if c.staged.IsDir() {
			if err := p.upper.setXattr(c.path, overlay.OpaqueAttr, "y"); err != nil {
				return err
			}
		}
	}
	if err := p.hideChildren(n, p.upper, n.path); err != nil {
		return err
	}
	return p.upper.byName("removexattr", n.path, func(name string) error { return unix.Removexattr(name, overlay.OpaqueAttr) })
}

// hideChildren makes a whiteout in dir for each deleted child of n that is kept.
func (p *pruner) hideChildren(n *node, t tree, dir string) error {
	// Without an origin, overlayfs lists the whiteouts if the host's folder goes.
	if err := t.setXattr(dir, overlay.OriginAttr, ""); err != nil {
		return err
	}
	for _, c := range n.children {
		if p.holds[c] && !c.inUpper {
			err := t.at("mknod", path.Join(dir, path.Base(c.path)), func(dir int, name string) error {
				return unix.Mknodat(dir, name, unix.S_IFCHR, 0)
			})
			if err != nil {
				return err
			}
			c.inUpper = true
		}
	}
	return nil
}
