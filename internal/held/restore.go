package held

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
)

// errThroughLink means that the way to an item's place passes a link that a command could have made.
var errThroughLink = errors.New("a link that a command could have made leads elsewhere")

// Restore puts an item where it belongs. What is there now is held in turn, and returned.
func (s Store) Restore(item Item, written *state.Written) (replaced string, err error) {
	parent := paths.Resolve(filepath.Dir(item.Path))
	if slices.ContainsFunc(parent.Links, func(link paths.Link) bool { return paths.Within(link.Path, s.Workspace) || written.Holds(link.Path) }) {
		return "", errThroughLink
	}
	edits := item.Cause == event.SettingsHeld || item.Cause == event.HomeSettingAdded
	if edits && paths.Type(item.Path) == unix.DT_LNK && written.Shaped(item.Path) != "" {
		return "", errThroughLink
	}
	if item.Cause == event.SettingsHeld {
		return "", s.restoreSettings(item)
	}
	if item.Cause == event.HomeSettingAdded {
		return "", s.restoreAddition(item)
	}
	if item.Cause == event.NotDeleted && !paths.Exists(item.Path) {
		return "", s.Drop(item)
	}
	if err := os.MkdirAll(filepath.Dir(item.Path), 0o777); err != nil {
		return "", err
	}
	to, err := os.OpenRoot(filepath.Dir(item.Path))
	if err != nil {
		return "", err
	}
	defer to.Close()
	from, err := os.OpenRoot(filepath.Dir(item.Kept))
	if err != nil {
		return "", err
	}
	defer from.Close()
	if paths.Exists(item.Path) {
		if replaced, err = (&Batch{Store: s}).Move(to, item.Path, event.ReplacedByRestore); err != nil {
			return "", err
		}
	}
	if item.Cause == event.NotDeleted {
		return replaced, s.Drop(item)
	}
	if err := s.recordLinks(item, written); err != nil {
		return replaced, err
	}
	// The process that made it may still have it open, and could change it after the user has looked.
	if item.Cause == event.MovedOut && moveByCopy(from, filepath.Base(item.Kept), item.Path) == nil {
		s.tidy()
		return replaced, nil
	}
	err = moveTree(from, filepath.Base(item.Kept), item.Path)
	s.tidy()
	return replaced, err
}

// recordLinks keeps the links in an item a command's work once they are restored outside the
// workspace, so that none widens a grant, and no later item is restored through one.
func (s Store) recordLinks(item Item, written *state.Written) error {
	if paths.Within(item.Path, s.Workspace) || item.Cause == event.ReplacedByRestore {
		return nil
	}
	var links []state.Writable
	_ = filepath.WalkDir(item.Kept, func(kept string, entry fs.DirEntry, err error) error {
		place := paths.Resolve(filepath.Dir(item.Path)).Path + "/" + filepath.Base(item.Path) + kept[len(item.Kept):]
		if err == nil && entry.Type() == fs.ModeSymlink {
			links = append(links, state.Writable{Path: place})
		}
		return nil
	})
	return written.Record(links)
}
