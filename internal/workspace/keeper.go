package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
)

// A keeper moves files out of a workspace, and never deletes one.
type keeper struct {
	store  Store
	events []event.Event
	dir    string
}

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

// heldPath returns where to keep a version of path, and makes the folders for it.
func (k *keeper) heldPath(path string) (string, error) {
	if k.dir == "" {
		parent, err := k.store.folder("held")
		if err != nil {
			return "", err
		}
		if k.dir, err = os.MkdirTemp(parent, time.Now().Format("2006-01-02T150405-")); err != nil {
			return "", err
		}
	}
	kept := filepath.Join(k.dir, strings.TrimPrefix(path, k.store.Workspace+"/"))
	return kept, os.MkdirAll(filepath.Dir(kept), 0o700)
}

// change calls act with a safe name for path. It returns where the former version
// is held, and whether act did its work.
func (k *keeper) change(path string, act func(name string) (held string, err error)) (held string, done bool) {
	dir, err := openDir(filepath.Dir(path))
	if err == nil {
		defer dir.close()
		held, err = act(dir.path + "/" + filepath.Base(path))
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) { // else another run's sweep was faster
		k.events = append(k.events, event.Gap("protect", event.NotMovedOut, path))
		k.report(path, event.Stuck, explain.Innermost(err).Error())
	}
	return held, err == nil
}

func (k *keeper) moveOut(path string, why spec.Cause) {
	if held, done := k.change(path, func(name string) (string, error) { return k.move(name, path) }); done {
		k.report(path, why, held)
	}
}

// replace moves a file out and leaves content in its place.
func (k *keeper) replace(path string, content []byte, outcome spec.Cause) {
	held, done := k.change(path, func(name string) (string, error) {
		info, err := os.Lstat(name)
		if err != nil {
			return "", err
		}
		held, err := k.move(name, path)
		if err == nil {
			err = create(name, bytes.NewReader(content), info.Mode().Perm())
		}
		return held, err
	})
	if done {
		k.report(path, outcome, held)
	}
}

// keepOut stores a version of path that never reached the host.
func (k *keeper) keepOut(path string, layer fs.FS, name string) {
	held, err := k.heldPath(path)
	if err == nil && copyFile(layer, name, held) == nil {
		k.report(path, event.KeptOut, held)
	} else {
		k.report(path, event.Dropped, "")
	}
}

// switchTo gives the host's file new content, or removes it for nil.
func (k *keeper) switchTo(path string, content []byte, mode os.FileMode, saveFormer bool) {
	if dir := paths.Resolve(filepath.Dir(path)); !dir.Exists() && len(dir.Links) == 0 {
		_ = os.MkdirAll(dir.Path, 0o777) // if it fails, so does the next step
	}
	held, done := k.change(path, func(name string) (kept string, err error) {
		if saveFormer {
			kept, err = k.move(name, path)
		} else if err = unix.Unlink(name); errors.Is(err, unix.ENOENT) {
			err = nil
		}
		if err == nil && content != nil {
			err = create(name, bytes.NewReader(content), mode)
		}
		return kept, err
	})
	if done && held != "" {
		k.events = append(k.events, event.Note(event.SwitchedAndSaved, path, held))
	} else if done {
		k.events = append(k.events, event.Note(event.Switched, path, ""))
	}
}

func (k *keeper) removeIfEmpty(path string) {
	if dir, err := openDir(filepath.Dir(path)); err == nil {
		_ = unix.Unlinkat(dir.fd, filepath.Base(path), unix.AT_REMOVEDIR)
		dir.close()
	}
}

// move takes name away. Where the store is out of reach, it stays in its folder
// under a name that nothing loads.
func (k *keeper) move(name, path string) (string, error) {
	suffix := ".held-by-jail-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	if err := os.Rename(name, name+suffix); err != nil {
		return "", err
	}
	kept, err := k.heldPath(path)
	if err == nil {
		if err = os.Rename(name+suffix, kept); errors.Is(err, unix.EXDEV) {
			if err = copyTree(name+suffix, kept); err == nil {
				os.RemoveAll(name + suffix)
			}
		}
	}
	if err != nil {
		return path + suffix, nil
	}
	return kept, nil
}

func copyTree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		root, err := os.OpenRoot(from)
		if err != nil {
			return err
		}
		defer root.Close()
		return os.CopyFS(to, root.FS())
	}
	return copyFile(os.DirFS(filepath.Dir(from)), filepath.Base(from), to)
}

// copyFile copies a regular file or a link.
func copyFile(from fs.FS, name, to string) error {
	if target, err := fs.ReadLink(from, name); err == nil {
		return os.Symlink(target, to)
	}
	info, err := fs.Lstat(from, name)
	if err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fs.ErrInvalid)
	}
	file, err := from.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return create(to, file, info.Mode().Perm())
}

func create(name string, content io.Reader, mode os.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
