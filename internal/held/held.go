// Package held keeps what a command may not leave where it put it, and what would have
// vanished with its sandbox, until the user restores or drops it.
//
// A workspace's folder in jail's state holds:
//
//	BATCH/       the files of one sweep, at their paths from the workspace or from /
//	BATCH.list   a header, and a line of JSON for each. The first release wrote none
//	unseen       empty until the user has listed them, and then there while git misses one
package held

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
)

const (
	listHeader = "jail held 2\n"
	batchTime  = "2006-01-02T150405"
)

// A Store is what is held for one workspace.
type Store struct {
	State, Workspace string
}

// An Item is a held file, link or directory.
type Item struct {
	// Path is where it belongs, and Kept where it is.
	Path, Kept string
	// Cause is empty for what the first release held.
	Cause spec.Cause
	Time  time.Time
}

// A line is an Item in a list. Its paths are bytes, as they need not be UTF-8. Kept is
// relative to the batch, unless the file could not be brought there.
type line struct {
	Path  []byte     `json:"path"`
	Kept  []byte     `json:"kept"`
	Cause spec.Cause `json:"cause"`
}

func (s Store) dir() string { return filepath.Join(s.State, "held", state.Key(s.Workspace)) }

// A Batch adds to a Store.
type Batch struct {
	Store
	folder string
	// items holds the places of its items, and copies those of the copies among them by the
	// path that each was meant for.
	items  map[string]bool
	copies map[string]Item
	copier copier
}

// reserve returns where to keep a version of path, and lists it, before anything is moved.
func (b *Batch) reserve(path string, cause spec.Cause) (kept string, err error) {
	name := strings.TrimPrefix(strings.TrimPrefix(path, b.Workspace+"/"), "/")
	if b.folder == "" || b.inItem(b.folder+"/"+name) || paths.Exists(b.folder+"/"+name) {
		if err := b.begin(); err != nil {
			return "", err
		}
	}
	kept = b.folder + "/" + name
	b.items[kept] = true
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	// A full disk may still take a rename, and a file without its line is found too.
	_ = b.note(line{[]byte(path), []byte(name), cause})
	return kept, nil
}

// inItem reports whether a place lies in an item. That is a command's work, and may be a link.
func (b *Batch) inItem(place string) bool {
	for ; len(place) > len(b.folder); place = paths.Parent(place) {
		if b.items[place] {
			return true
		}
	}
	return false
}

func (b *Batch) begin() error {
	b.items = map[string]bool{}
	if b.State == "" {
		return errors.New("there is no home folder to keep it in")
	}
	parent, err := state.MakeWorkspaceFolder(b.State+"/held", b.Workspace)
	if err == nil {
		b.folder, err = os.MkdirTemp(parent, time.Now().Format(batchTime)+"-")
	}
	if err == nil {
		_ = os.WriteFile(b.folder+".list", []byte(listHeader), 0o600)
		_ = os.WriteFile(b.reminder(), nil, 0o600)
	}
	return err
}

func (b *Batch) note(l line) error {
	if b.folder == "" {
		return os.ErrNotExist
	}
	list, err := os.OpenFile(b.folder+".list", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(list).Encode(l), list.Close())
}

// Move takes a file out of an open directory, where it has the last name of path. If the
// store is full or out of reach, the file stays there under a name that nothing loads.
func (b *Batch) Move(dir *os.Root, path string, cause spec.Cause) (kept string, err error) {
	suffix := ".held-by-jail-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	aside := filepath.Base(path) + suffix
	if len(aside) > unix.NAME_MAX {
		aside = suffix
	}
	if err := dir.Rename(filepath.Base(path), aside); err != nil {
		return "", err
	}
	if kept, err = b.reserve(path, cause); err == nil {
		err = moveTree(dir, aside, kept)
	}
	if err != nil {
		kept = filepath.Join(filepath.Dir(path), aside)
		b.noteAnywhere(line{[]byte(path), []byte(kept), cause})
	}
	return kept, nil
}

// noteAnywhere lists a file that stays where it is, in the first store that takes the line.
func (b *Batch) noteAnywhere(l line) {
	if b.note(l) == nil {
		return
	}
	for _, spare := range b.spares() {
		batch := Batch{Store: spare}
		_ = os.Mkdir(spare.State, 0o700)
		if spare.isUsers() && batch.begin() == nil && batch.note(l) == nil {
			return
		}
	}
}

// Copy holds a copy of a file that was meant for path.
func (b *Batch) Copy(from *os.Root, name, path string, cause spec.Cause) (kept string, err error) {
	return b.repeatable(path, cause, func(to string) error { return b.copier.copyWhole(from, name, to) })
}

// Deletion holds the wish to delete a file, as an empty one.
func (b *Batch) Deletion(path string) (kept string, err error) {
	return b.repeatable(path, event.NotDeleted, func(to string) error { return os.WriteFile(to, nil, 0o600) })
}

// repeatable is write for what Close compares with earlier items.
func (b *Batch) repeatable(path string, cause spec.Cause, fill func(to string) error) (kept string, err error) {
	if kept, err = b.write(path, cause, fill); err != nil {
		return "", err
	}
	if b.copies == nil {
		b.copies = map[string]Item{}
	}
	b.copies[path] = Item{Kept: kept, Cause: cause}
	return kept, nil
}

// CopyOpen holds a copy of an open file, as meant for its name.
func (b *Batch) CopyOpen(file *os.File, cause spec.Cause) (kept string, err error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	return b.write(file.Name(), cause, func(to string) error {
		err := errors.Join(copyContent(file, to, info.Size()), os.Chmod(to, info.Mode().Perm()))
		if err != nil {
			_ = os.Remove(to)
		}
		return err
	})
}

// write calls fill with a place for a version of path. If the store is full or out of
// reach, it tries the spare places in turn.
func (b *Batch) write(path string, cause spec.Cause, fill func(to string) error) (kept string, err error) {
	if kept, err = b.reserve(path, cause); err == nil {
		err = fill(kept)
	}
	for _, spare := range b.spares() {
		if err == nil {
			break
		}
		batch := Batch{Store: spare}
		_ = os.Mkdir(spare.State, 0o700)
		if !spare.isUsers() {
			continue
		}
		if there, failure := batch.reserve(path, cause); failure == nil && fill(there) == nil {
			return there, nil
		}
	}
	return kept, err
}

// spareDirs are on other file systems than a home, as a rule. The last is in memory.
var spareDirs = []string{"/var/tmp", "/tmp", "/dev/shm"}

// spares returns the stores for what this one has no room for.
func (s Store) spares() (stores []Store) {
	for _, dir := range spareDirs {
		stores = append(stores, Store{dir + "/jail-held-" + strconv.Itoa(os.Geteuid()), s.Workspace})
	}
	return stores
}

// isUsers reports whether a spare store is a directory that no other user can write.
func (s Store) isUsers() bool {
	info := paths.Disk.Lstat(s.State)
	return info.Err == nil && info.Mode == unix.S_IFDIR|0o700 && int(info.UID) == os.Geteuid()
}

// all returns the store, and those of its spares that are in use.
func (s Store) all() []Store {
	return append([]Store{s}, slices.DeleteFunc(s.spares(), func(spare Store) bool { return !spare.isUsers() })...)
}

// Close drops the earlier copies that this batch has repeated, as each install does.
func (b *Batch) Close() {
	if len(b.copies) == 0 {
		return
	}
	items, _ := b.List()
	for _, item := range items {
		if own, ok := b.copies[item.Path]; ok && own.Kept != item.Kept && own.Cause == item.Cause && sameTree(item.Kept, own.Kept) {
			_ = state.RemoveAll(item.Kept)
		}
	}
}
