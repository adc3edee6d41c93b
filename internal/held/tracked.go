package held

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
)

// TrackedAndMissing returns those of the paths at or below which git tracks a file that is missing.
// git commit -a would record that as a deletion.
func TrackedAndMissing(held []string) []string {
	trees, isHeld, found := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, path := range held {
		trees[git.TreeAround(path)], isHeld[path] = true, true
	}
	for tree := range trees {
		git.Open(tree).ScanIndex(func(e git.Entry) bool {
			file := filepath.Join(tree, string(e.Name))
			for path := file; len(path) > len(tree); path = paths.Parent(path) {
				if isHeld[path] && !found[path] && !paths.Exists(file) {
					found[path] = true
				}
			}
			return true
		})
	}
	return slices.Sorted(maps.Keys(found))
}

// Missed returns the paths of the items that git takes for deleted because jail holds them.
func Missed(items []Item) []string {
	var held []string
	for _, item := range items {
		if item.Cause == event.MovedOut || item.Cause == event.KeptOut {
			held = append(held, item.Path)
		}
	}
	return TrackedAndMissing(held)
}

func (s Store) reminder() string { return s.dir() + "/unseen" }

// Reminders returns the held paths, newest first, if the user has not seen them all. It also
// returns those that git misses, seen or not.
func (s Store) Reminders() (held, missed []string) {
	isDue, unseen := false, false
	for _, store := range s.all() {
		if info, err := os.Lstat(store.reminder()); err == nil && store.State != "" {
			isDue, unseen = true, unseen || info.Size() == 0
		}
	}
	if !isDue {
		return nil, nil
	}
	items, _ := s.List()
	missed = Missed(items)
	if !unseen {
		if len(missed) == 0 {
			s.MarkSeen()
		}
		return nil, missed
	}
	slices.SortStableFunc(items, func(a, b Item) int { return b.Time.Compare(a.Time) })
	listed := map[string]bool{}
	for _, item := range items {
		if !listed[item.Path] {
			held, listed[item.Path] = append(held, item.Path), true
		}
	}
	return held, missed
}

// MarkSeen ends the reminders, but for those of what git misses.
func (s Store) MarkSeen() {
	items, _ := s.List()
	goesOn := len(Missed(items)) > 0
	for _, store := range s.all() {
		if goesOn {
			_ = os.WriteFile(store.reminder(), []byte("seen\n"), 0o600)
		} else {
			_ = os.Remove(store.reminder())
		}
	}
}
