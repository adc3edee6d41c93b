package workspace

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/held"
)

// A keeper moves files out of a workspace, and never deletes one.
type keeper struct {
	batch  held.Batch
	events []event.Event
}

func newKeeper(s Store) keeper { return keeper{batch: held.Batch{Store: held.Store(s)}} }

// report records what became of a change to a protected path.
func (k *keeper) report(path string, outcome spec.Cause, other string) {
	k.events = append(k.events, Protected(path, outcome, other))
}

// Protected returns the event for a change to a protected path that did not stay.
func Protected(path string, outcome spec.Cause, other string) event.Event {
	return event.Event{
		Kind: event.DeniedProtect, Target: path, Fix: spec.Fix{Flag: spec.FlagUnprotect, Value: path},
		Reason: spec.Reason{Cause: outcome, Subject: path, Other: other},
	}
}

// A directory is held open, so that a link swapped in by another sandbox cannot
// redirect what is done in it.
type directory struct {
	fd   int
	path string
}

func openDir(dir string) (directory, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return directory{fd, "/proc/self/fd/" + strconv.Itoa(fd)}, err
}

func (f directory) close() { unix.Close(f.fd) }

// change calls act with the directory of path, and its name there. It returns where the
// former version is held, and whether act did its work.
func (k *keeper) change(path string, act func(dir *os.Root, name string) (kept string, err error)) (kept string, done bool) {
	dir, err := openDir(filepath.Dir(path))
	if err == nil {
		defer dir.close()
		var root *os.Root
		if root, err = os.OpenRoot(dir.path); err == nil {
			defer root.Close()
			kept, err = act(root, filepath.Base(path))
		}
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) { // else another run's sweep was faster
		k.events = append(k.events, event.Gap("protect", event.NotMovedOut, path))
		k.report(path, event.Stuck, explain.Innermost(err).Error())
	}
	return kept, err == nil
}

func (k *keeper) moveOut(path string, why spec.Cause) {
	if kept, done := k.change(path, func(dir *os.Root, _ string) (string, error) { return k.batch.Move(dir, path, why) }); done {
		k.report(path, why, kept)
	}
}

// replace moves a file out and leaves content in its place.
func (k *keeper) replace(path string, content []byte, why spec.Cause) {
	kept, done := k.change(path, func(dir *os.Root, name string) (string, error) {
		info, err := dir.Lstat(name)
		if err != nil {
			return "", err
		}
		kept, err := k.batch.Move(dir, path, why)
		if err == nil {
			err = create(dir, name, content, info.Mode().Perm())
		}
		return kept, err
	})
	if done {
		k.report(path, why, kept)
	}
}

// keepOut holds a version of path that never reached the host.
func (k *keeper) keepOut(path string, private *os.Root, name string) {
	if kept, err := k.batch.Copy(private, name, path, event.KeptOut); err == nil {
		k.report(path, event.KeptOut, kept)
	} else {
		k.report(path, event.Dropped, "")
	}
}

// switchTo gives the host's file new content, or removes it for nil.
func (k *keeper) switchTo(path string, content []byte, mode os.FileMode, saveFormer bool) {
	if dir := paths.Resolve(filepath.Dir(path)); !dir.Exists() && len(dir.Links) == 0 {
		_ = os.MkdirAll(dir.Path, 0o777) // if it fails, so does the next step
	}
	kept, done := k.change(path, func(dir *os.Root, name string) (kept string, err error) {
		if saveFormer {
			kept, err = k.batch.Move(dir, path, event.SwitchedAndSaved)
		} else if err = dir.Remove(name); errors.Is(err, os.ErrNotExist) {
			err = nil
		}
		if err == nil && content != nil {
			err = create(dir, name, content, mode)
		}
		return kept, err
	})
	if done && kept != "" {
		k.events = append(k.events, event.Note(event.SwitchedAndSaved, path, kept))
	} else if done {
		k.events = append(k.events, event.Note(event.Switched, path, ""))
	}
}

func (k *keeper) copyOntoItself(path string) {
	k.change(path, func(dir *os.Root, name string) (string, error) {
		info, err := dir.Lstat(name)
		if err != nil {
			return "", err
		}
		content, err := paths.ReadSmall(path)
		if err != nil {
			return "", err
		}
		temp := name + "." + rand.Text()
		if err := create(dir, temp, content, info.Mode().Perm()); err != nil {
			return "", err
		}
		return "", dir.Rename(temp, name)
	})
}

func (k *keeper) removeIfEmpty(path string) {
	if dir, err := openDir(filepath.Dir(path)); err == nil {
		_ = unix.Unlinkat(dir.fd, filepath.Base(path), unix.AT_REMOVEDIR)
		dir.close()
	}
}

func create(dir *os.Root, name string, content []byte, mode os.FileMode) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
