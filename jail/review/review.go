// Package review shows, applies and discards the changes that commands staged
// under [jail.AccessReview].
//
// Each function holds the workspace's staged changes while it runs, and fails
// with [ErrBusy] if a command or another call keeps them for long. They run nothing
// but git, in a read-only sandbox: [Diff] when it is asked for the commits, and [Apply]
// to check that they are whole.
package review

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// ErrBusy is wrapped by the error for staged changes that are in use.
var ErrBusy = stage.ErrBusy

// Options says which staged changes a call is about.
type Options struct {
	// Workspace is the folder that the commands worked on, as [jail.FindWorkspace]
	// or [jail.Plan.Workspace] gives it.
	Workspace string
	// Environ locates the store. Nil means os.Environ().
	Environ []string
	// Paths limits the call to these paths and what lies below them. They are
	// absolute or relative to the workspace.
	Paths []string
	// All makes Diff and Stat spell out the files that git ignores. It implies Commits.
	All bool
	// Commits makes Diff show the message and the patch of each staged commit.
	Commits bool
	// KeepBoth makes Apply settle conflicts: the host's version stays, and the
	// staged one arrives beside it, as NAME.staged or the branch NAME-staged.
	KeepBoth bool
	// Hide and Protect are those of the policy that later runs will have, as
	// [profiles.Restrictions] gives them. They count beside the staging runs' own.
	Hide, Protect []string
}

// A session is a workspace's staged changes, held and classified.
type session struct {
	Options
	set *stage.Set // nil if nothing was ever staged
	// items holds every change, each folder before what it holds.
	items  []*item
	byPath map[string]*item
	guards guards
}

// An item is a change with what jail's policy and git's rules say of it.
type item struct {
	*stage.Change
	// abs is its path on the host, and name the one to show: relative to the
	// workspace if it lies in it.
	abs, name string
	// guard is the protected path that holds it, if one does.
	guard string
	// ignored is the topmost ignored path that holds it, if one does.
	ignored string
	// broken says that git's data would be unsound with it. Conflict says why.
	broken bool
	// brokenLog says that of the reflog which goes with a ref in conflict.
	brokenLog bool
}

// with calls do while it holds the staged changes.
func with(o Options, open func(stateDir, workspace string) (*stage.Set, error), do func(*session) error) (err error) {
	s := &session{Options: o, byPath: map[string]*item{}}
	s.Workspace = state.RealPath(o.Workspace)
	s.Paths = nil
	for _, path := range o.Paths {
		s.Paths = append(s.Paths, s.resolve(path))
	}
	if s.set, err = open(state.State(o.getenv), s.Workspace); err != nil {
		return err
	}
	if s.set != nil {
		defer func() {
			if closed := s.set.Close(); err == nil {
				err = closed
			}
		}()
		if err := s.load(); err != nil {
			return err
		}
	}
	return do(s)
}

func (s *session) load() error {
	changes, err := s.set.Changes()
	if err != nil {
		return err
	}
	s.guards = newGuards(s, s.set.View())
	for _, c := range changes {
		it := &item{Change: c, abs: c.Abs()}
		it.name, it.guard = s.name(it.abs), s.guards.find(it)
		s.items = append(s.items, it)
		if c.Ref == nil {
			s.byPath[it.abs] = it
		}
	}
	return nil
}

func (o Options) environ() spec.Environ {
	if o.Environ == nil {
		return os.Environ()
	}
	return o.Environ
}

func (o Options) getenv(name string) string { return o.environ().Get(name) }

// resolve makes a path absolute. It follows links only on the way to the
// workspace: one inside it may be the very thing that is staged.
func (s *session) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Workspace, path)
	}
	path = filepath.Clean(path)
	for dir := path; dir != "/" && !paths.Within(path, s.Workspace); dir = filepath.Dir(dir) {
		if state.RealPath(dir) == s.Workspace {
			return s.Workspace + path[len(dir):]
		}
	}
	return path
}

func (s *session) name(abs string) string {
	if !paths.Within(abs, s.Workspace) {
		return abs
	}
	rel, _ := filepath.Rel(s.Workspace, abs)
	return rel
}

// parents returns the changes to the folders above it, the nearest first.
func (s *session) parents(it *item) []*item {
	var parents []*item
	for dir := filepath.Dir(it.abs); len(dir) > len(it.Root.Path()); dir = filepath.Dir(dir) {
		if parent := s.byPath[dir]; parent != nil {
			parents = append(parents, parent)
		}
	}
	return parents
}

// covers reports whether naming a path takes in the item. A repository's data
// goes together, and from a linked worktree it goes by the name .git too.
func (s *session) covers(path string, it *item) bool {
	switch {
	case it.Root.Path() != s.Workspace && paths.Within(filepath.Join(s.Workspace, ".git"), path):
		return true
	case it.guardedAsLostRepo():
		return paths.Within(it.guard, path)
	case it.Git != "" && it.guard == "":
		return paths.Within(commonDir(it.Change), path)
	}
	return paths.Within(it.abs, path)
}

// guardedAsLostRepo reports whether the item's guard is the git folder that a command deleted or replaced.
func (it *item) guardedAsLostRepo() bool { return it.Lost != "" && it.guard == it.within(it.Lost) }

// within makes a path below the item's root absolute.
func (it *item) within(rel string) string { return filepath.Join(it.Root.Path(), rel) }

// chosen returns the items that Paths covers.
func (s *session) chosen() ([]*item, error) {
	if len(s.Paths) == 0 {
		return s.items, nil
	}
	for _, path := range s.Paths {
		if slices.ContainsFunc(s.items, func(it *item) bool { return s.covers(path, it) }) {
			continue
		}
		if i := slices.IndexFunc(s.items, func(it *item) bool { return paths.Within(it.abs, path) }); i >= 0 {
			folder := relativeCommonDir(s.items[i].Change)
			if s.items[i].Lost != "" {
				folder = s.items[i].Lost
			}
			return nil, fmt.Errorf("%s is part of git's data, which goes as a whole, with every staged commit; name %s", text.Quote(s.name(path)), text.Quote(s.name(s.items[i].within(folder))))
		}
		return nil, fmt.Errorf("nothing is staged at %s; jail diff --stat lists what is", text.Quote(s.name(path)))
	}
	return filter(s.items, func(it *item) bool {
		return slices.ContainsFunc(s.Paths, func(path string) bool { return s.covers(path, it) })
	}), nil
}

func filter(items []*item, keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !keep(it) })
}

func changesOf(items []*item) []*stage.Change {
	changes := make([]*stage.Change, len(items))
	for i, it := range items {
		changes[i] = it.Change
	}
	return changes
}

func setOf(items []*item) map[*item]bool {
	set := make(map[*item]bool, len(items))
	for _, it := range items {
		set[it] = true
	}
	return set
}

// removesFolder reports whether the item takes away a folder of the host's.
func (it *item) removesFolder() bool { return it.Host.IsDir() && !it.Staged.IsDir() }
