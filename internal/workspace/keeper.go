package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// An Outcome is what became of a change to a protected path.
type Outcome uint8

// The outcomes.
const (
	MovedOut Outcome = iota // it was new, and is now at Kept
	Trimmed                 // a git config lost the settings that can run code; the whole is at Kept
	KeptOut                 // the host's file is unchanged, and the run's version is at Kept
	Switched                // git changed it to a committed version; Kept, if set, has the former
	Dropped                 // the host's file is unchanged, and the run's was no small regular file
	Exposed                 // it was beyond the survey, so the run could change it
	Stuck                   // it is still in place, for the reason in Err
)

// A Finding is one change to a protected path.
type Finding struct {
	Path    string
	Outcome Outcome
	Kept    string
	Err     error
}

// A Keeper moves files out of a workspace, and never deletes one.
type Keeper struct {
	Store    Store
	Findings []Finding

	dir string
}

// A folder is held open, so that a link swapped in by another sandbox cannot
// redirect what is done in it.
type folder struct {
	fd   int
	path string
}

func openFolder(dir string) (folder, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return folder{fd, "/proc/self/fd/" + strconv.Itoa(fd)}, err
}

func (f folder) close() { unix.Close(f.fd) }

// place returns where to keep a version of path, and makes the folders for it.
func (k *Keeper) place(path string) (string, error) {
	if k.dir == "" {
		parent, err := k.Store.folder("held")
		if err != nil {
			return "", err
		}
		if k.dir, err = os.MkdirTemp(parent, time.Now().Format("2006-01-02T150405-")); err != nil {
			return "", err
		}
	}
	kept := filepath.Join(k.dir, strings.TrimPrefix(path, k.Store.Workspace+"/"))
	return kept, os.MkdirAll(filepath.Dir(kept), 0o700)
}

// in calls act with a safe name for path, and records the outcome.
func (k *Keeper) in(path string, outcome Outcome, act func(name string) (kept string, err error)) {
	finding := Finding{Path: path, Outcome: outcome}
	dir, err := openFolder(filepath.Dir(path))
	if err == nil {
		defer dir.close()
		finding.Kept, err = act(dir.path + "/" + filepath.Base(path))
	}
	if errors.Is(err, os.ErrNotExist) {
		return // another run's sweep was faster
	}
	if err != nil {
		finding.Outcome, finding.Err = Stuck, err
	}
	k.Findings = append(k.Findings, finding)
}

func (k *Keeper) moveOut(path string) {
	k.in(path, MovedOut, func(name string) (string, error) { return k.move(name, path) })
}

// replace moves a file out and leaves content in its place.
func (k *Keeper) replace(path string, content []byte) {
	k.in(path, Trimmed, func(name string) (string, error) {
		kept, err := k.move(name, path)
		if err == nil {
			err = create(name, content, 0o666)
		}
		return kept, err
	})
}

// keepOut stores a version of path that never reached the host.
func (k *Keeper) keepOut(path string, content []byte) {
	kept, err := k.place(path)
	if err == nil {
		err = create(kept, content, 0o666)
	}
	finding := Finding{Path: path, Outcome: KeptOut, Kept: kept}
	if err != nil {
		finding = Finding{Path: path, Outcome: Dropped, Err: err}
	}
	k.Findings = append(k.Findings, finding)
}

// switchTo gives the host's file new content, or removes it for nil.
func (k *Keeper) switchTo(path string, content []byte, mode os.FileMode, saveFormer bool) {
	if dir := paths.Resolve(filepath.Dir(path)); !dir.Exists() && len(dir.Links) == 0 {
		_ = os.MkdirAll(dir.Path, 0o777) // if it fails, so does the next step
	}
	k.in(path, Switched, func(name string) (kept string, err error) {
		if saveFormer {
			kept, err = k.move(name, path)
		} else if err = unix.Unlink(name); errors.Is(err, unix.ENOENT) {
			err = nil
		}
		if err == nil && content != nil {
			err = create(name, content, mode)
		}
		return kept, err
	})
}

func (k *Keeper) removeIfEmpty(path string) {
	if dir, err := openFolder(filepath.Dir(path)); err == nil {
		_ = unix.Unlinkat(dir.fd, filepath.Base(path), unix.AT_REMOVEDIR)
		dir.close()
	}
}

// move takes name away. Where the store is out of reach, it stays in its folder
// under a name that nothing loads.
func (k *Keeper) move(name, path string) (string, error) {
	suffix := ".held-by-jail-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	if err := os.Rename(name, name+suffix); err != nil {
		return "", err
	}
	kept, err := k.place(path)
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
	case info.Mode()&os.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	content, err := paths.ReadSmall(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, info.Mode().Perm())
}

func create(name string, content []byte, mode os.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
