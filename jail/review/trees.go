package review

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/git"
)

// The modes that only a tree has.
const (
	modeTree      = 0o040000
	modeSubmodule = 0o160000
)

// A treeChange is a path at which two trees differ. An entry is zero where there is none.
type treeChange struct {
	of            *shown
	path          string
	before, after git.TreeEntry
	// err says why a folder's changes are not all listed.
	err error
}

var errTooMany = errors.New("there are too many changes")

// compare finds each commit's changes from its first parent, and loads their blobs. It
// goes down all the trees together, so that git runs once for each level.
func (r *commitReader) compare(found []*shown) {
	var level []*treeChange
	for _, s := range found {
		if c := r.topChange(s); c != nil {
			level = append(level, c)
		}
	}
	room, treeRoom := maxPaths, maxTreeBytes
	for depth := 0; len(level) > 0; depth++ {
		var ids []string
		for _, c := range level {
			ids = append(ids, c.before.ID, c.after.ID)
		}
		r.load(ids)
		var next []*treeChange
		for _, c := range level {
			isFolder := c.before.Mode == modeTree || c.after.Mode == modeTree
			if isFolder {
				treeRoom -= len(r.objects[c.before.ID].Data) + len(r.objects[c.after.ID].Data)
				tooDeep := depth >= maxDepth || len(c.path) >= unix.PathMax
				inner := r.split(c, room > 0 && treeRoom > 0 && !tooDeep)
				next, room = append(next, inner...), room-len(inner)
			}
			if !isFolder || c.err != nil {
				c.of.changes = append(c.of.changes, c)
			}
		}
		level = next
	}
}

// topChange returns the change that holds all of an object's, or nil for a tag.
func (r *commitReader) topChange(s *shown) *treeChange {
	switch o := r.objects[s.id]; o.Type {
	case "blob":
		return &treeChange{of: s, path: s.id, after: git.TreeEntry{ID: s.id, Mode: modeFile}}
	case "tree":
		return &treeChange{of: s, path: ".", after: git.TreeEntry{ID: s.id, Mode: modeTree}}
	case "commit":
		c := &treeChange{of: s, path: ".", after: git.TreeEntry{ID: o.Tree(), Mode: modeTree}}
		// Without its parent, all of a commit's files count as new.
		if parents := o.Parents(); len(parents) > 0 && r.objects[parents[0]].Tree() != "" {
			c.before = git.TreeEntry{ID: r.objects[parents[0]].Tree(), Mode: modeTree}
		}
		return c
	}
	return nil
}

// split returns the changes in a folder. It sets c.err if those are not all.
func (r *commitReader) split(c *treeChange, hasRoom bool) (inner []*treeChange) {
	if !hasRoom {
		c.err = errTooMany
		return nil
	}
	now, ok := r.objects.Entries(c.after.ID)
	if !ok && c.after.Mode != 0 {
		c.err = r.whyUnusable(c.after.ID)
		return nil
	}
	old, ok := r.objects.Entries(c.before.ID)
	if !ok && c.before.Mode != 0 {
		c.err = fmt.Errorf("what it held before, so all in it counts as new: %w", r.whyUnusable(c.before.ID))
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, after := canonical(old[name]), canonical(now[name])
		add := func(before, after git.TreeEntry) {
			if before != after {
				inner = append(inner, &treeChange{of: c.of, path: strings.TrimPrefix(c.path+"/", "./") + name, before: before, after: after})
			}
		}
		if (before.Mode == modeTree) == (after.Mode == modeTree) {
			add(before, after)
		} else {
			add(before, git.TreeEntry{})
			add(git.TreeEntry{}, after)
		}
	}
	return inner
}

// canonical gives an entry the mode that git reads its own as.
func canonical(entry git.TreeEntry) git.TreeEntry {
	const typeBits = 0o170000
	switch kind := entry.Mode & typeBits; {
	case entry.ID == "":
	case kind == modeTree, kind == modeLink:
		entry.Mode = kind
	case kind != modeFile&typeBits:
		entry.Mode = modeSubmodule
	case entry.Mode&0o100 != 0:
		entry.Mode = modeExecutable
	default:
		entry.Mode = modeFile
	}
	return entry
}
