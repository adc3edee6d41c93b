package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/text"
)

// An Outcome says what Apply or Discard did. Its texts are safe to print.
type Outcome struct {
	// Done and Left count what was applied or discarded and what is still staged,
	// as in "2 added, 1 deleted". Each is "" for nothing.
	Done, Left string
	// Protected lists the protected paths that Apply left because Options.Paths
	// did not name them. They are absolute, and not escaped.
	Protected []string
	// Notes says what became of conflicts, and what was dropped.
	Notes []string
}

// A ConflictError lists the changes to paths that the host has changed too.
// Apply has done nothing.
type ConflictError struct {
	Conflicts []Change
}

// maxConflicts bounds the lines of a ConflictError's text.
const maxConflicts = 20

func (e *ConflictError) Error() string {
	var b strings.Builder
	for _, c := range e.Conflicts[:min(len(e.Conflicts), maxConflicts)] {
		fmt.Fprintf(&b, "conflict: %s: %s\n", text.Quote(c.Path), c.Conflict)
	}
	if more := len(e.Conflicts) - maxConflicts; more > 0 {
		fmt.Fprintf(&b, "and %s\n", text.Count(more, "more conflict"))
	}
	return b.String() + "nothing was applied"
}

// Apply makes the staged changes in the workspace, and takes them off the stage.
// It leaves a protected path unless Options.Paths names it or a path inside it.
//
// If it fails or is killed nothing is lost, and calling it again finishes the work.
func Apply(o Options) (out Outcome, err error) {
	err = with(o, func(s *session) error {
		items, err := s.toApply(&out)
		if err != nil || s.set == nil {
			return err
		}
		changes, err := s.settleConflicts(items, &out)
		if err != nil {
			return err
		}
		if err := s.applyAsJailed(changes); err != nil {
			return err
		}
		for _, it := range items {
			if note := it.loss(); note != "" {
				out.Notes = append(out.Notes, note)
			}
		}
		out.Done = count(changes)
		return s.unstage(items, &out)
	})
	return out, err
}

func count(changes []*stage.Change) string {
	if len(changes) == 0 {
		return ""
	}
	return stage.Count(changes)
}

func (s *session) unstage(items []*item, out *Outcome) error {
	gone := setOf(items)
	left := changesOf(filter(s.items, func(it *item) bool { return !gone[it] }))
	out.Left = count(left)
	return s.set.Retain(left)
}

// toApply returns the chosen items that may be applied, with the folders that
// they need, and without the removal of a folder in which something stays.
func (s *session) toApply(out *Outcome) ([]*item, error) {
	chosen, err := s.chosen()
	if err != nil {
		return nil, err
	}
	if len(chosen) > 0 && len(s.Paths) == 0 && s.set.Crashed() {
		return nil, fmt.Errorf("%s; check them with jail diff --all, then name what you want: jail apply %s", crashNote, text.Quote(s.Workspace))
	}
	take := map[*item]bool{}
	for _, it := range chosen {
		take[it] = it.guard == "" || slices.ContainsFunc(s.Paths, func(path string) bool { return paths.Within(path, it.guard) && s.covers(path, it) })
	}
	for _, it := range slices.Backward(s.items) {
		if parent := s.byPath[path.Dir(it.abs)]; parent != nil && it.Ref == nil {
			if take[it] && parent.Staged.IsDir() && !parent.Host.IsDir() {
				take[parent] = true
			} else if !take[it] && parent.removesFolder() {
				take[parent] = false
			}
		}
	}
	left := filter(chosen, func(it *item) bool { return !take[it] })
	for _, group := range groupBy(left, func(it *item) string { return it.guard }) {
		out.Protected = append(out.Protected, group[0].guard)
	}
	return filter(s.items, func(it *item) bool { return take[it] }), nil
}

// settleConflicts returns the changes to make: those of the items if none is in
// conflict, and under KeepBoth ones that go around the host's work.
func (s *session) settleConflicts(items []*item, out *Outcome) ([]*stage.Change, error) {
	conflicts := filter(items, func(it *item) bool { return it.Conflict != "" })
	if len(conflicts) == 0 {
		return changesOf(items), nil
	}
	if !s.KeepBoth {
		return nil, &ConflictError{describe(conflicts)}
	}
	blocked := setOf(conflicts)
	for _, it := range conflicts {
		if it.Lost != "" {
			folder := text.Quote(s.name(it.within(it.Lost)))
			return nil, fmt.Errorf("the command deleted or replaced %s, which the host has changed since, so only one can stay; to keep the host's: jail discard %s", folder, folder)
		}
		for _, parent := range s.parents(it) {
			blocked[parent] = blocked[parent] || parent.removesFolder()
		}
	}
	var changes []*stage.Change
	moved := map[string]string{} // where folders that were set aside go
	for _, it := range items {
		c := it.Change
		if to, ok := moved[path.Dir(it.abs)]; ok {
			c = redirect(it, path.Join(to, path.Base(it.Path)))
		} else if blocked[it] {
			var note string
			if c, note = s.setAside(it); it.Conflict != "" || c != nil {
				out.Notes = append(out.Notes, note)
			}
		}
		if c != nil {
			changes = append(changes, c)
			if c.To != c.Path && c.Ref == nil {
				moved[it.abs] = c.To
			}
		}
	}
	return changes, nil
}

// setAside returns the change, if any, that brings the staged version in beside
// the host's.
func (s *session) setAside(it *item) (*stage.Change, string) {
	kept := "kept the host's " + text.Quote(it.name)
	if it.Ref != nil || it.Git != "" && it.GitName() == "HEAD" {
		name, value := "refs/heads/HEAD", strings.TrimSpace(string(it.Root.ReadStaged(it.Path)))
		if it.Ref != nil {
			name, value = it.GitName(), it.Ref.Staged
		}
		if !git.IsID(value) {
			return nil, kept
		}
		c := it.AsRef(name+"-staged", value)
		return c, kept + "; the staged commits are on " + text.Quote(strings.TrimPrefix(c.GitName(), "refs/heads/"))
	}
	switch {
	case it.Git != "" && it.GitName() == "index":
		return nil, kept + "; git reset brings it in line with the last commit"
	case !it.Staged.Exists() || it.Host.IsDir() && it.Staged.IsDir() && !it.Unreadable():
		return nil, kept
	case it.Git != "" && it.GitName() == stage.StashLog:
		c := redirect(it, stage.FreeName(it.Path+"-staged", it.Root.Taken))
		return c, "to list the staged stashes: git reflog " + path.Base(c.To)
	}
	// A name has at most 255 bytes.
	dir, name := path.Split(it.Path)
	c := redirect(it, stage.FreeName(dir+name[:min(len(name), 240)]+".staged", it.Root.Taken))
	if !it.Host.Exists() {
		kept = text.Quote(it.name) + " stays deleted"
	}
	return c, kept + "; the staged one is " + text.Quote(s.name(it.within(c.To)))
}

// redirect returns the item's change with a destination where the host has nothing.
func redirect(it *item, to string) *stage.Change {
	if !it.Staged.Exists() {
		return nil
	}
	c := *it.Change
	c.To, c.Host, c.Conflict = to, stage.State{}, ""
	return &c
}
