package held

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/sparse"
	"github.com/jail/jail/internal/state"
)

// moveTree moves a file to a path where there is none, also on another file system.
func moveTree(from *os.Root, name, to string) error {
	dir, err := from.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if !hasHardLink(from, name) {
		if err = unix.Renameat(int(dir.Fd()), name, unix.AT_FDCWD, to); !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	return moveByCopy(from, name, to)
}

func moveByCopy(from *os.Root, name, to string) error {
	err := new(copier).copyWhole(from, name, to)
	if err == nil {
		syncFileSystem(filepath.Dir(to)) // the copy is about to be the only one
		_ = from.RemoveAll(name)
	}
	return err
}

// hasHardLink reports whether a tree has a hard link, through which a later command could
// change it after the user has looked at it.
func hasHardLink(from *os.Root, name string) bool {
	info, err := from.Lstat(name)
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink > 1
	}
	dir, err := from.Open(name)
	if err != nil {
		return false
	}
	entries, _ := dir.ReadDir(-1)
	dir.Close()
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return hasHardLink(from, name+"/"+entry.Name()) })
}

// CopyTree copies a tree as faithfully as one that is held.
func CopyTree(from *os.Root, name, to string) error { return new(copier).copyWhole(from, name, to) }

// sameTree reports whether two trees of small files have the same names, modes and content.
func sameTree(a, b string) bool {
	sum := func(top string) (digest string, err error) {
		hash := sha256.New()
		err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info := paths.Disk.Lstat(path)
			var content []byte
			if entry.Type().IsRegular() {
				content, err = paths.ReadSmall(path)
			}
			fmt.Fprintf(hash, "%q %o %q %q\n", path[len(top):], info.Mode, info.Target, content)
			return err
		})
		return string(hash.Sum(nil)), err
	}
	first, firstErr := sum(a)
	second, secondErr := sum(b)
	return firstErr == nil && secondErr == nil && first == second
}

func syncFileSystem(dir string) {
	if file, err := os.Open(dir); err == nil {
		_ = unix.Syncfs(int(file.Fd()))
		file.Close()
	}
}

// copyWhole copies a tree with its modes, times, links and holes, or else leaves nothing.
func (c *copier) copyWhole(from *os.Root, name, to string) error {
	c.from = from
	if c.copies == nil {
		c.copies = map[[2]uint64]string{}
	}
	err := c.copy(name, to)
	if err != nil && !errors.Is(err, fs.ErrExist) { // else it is someone else's
		_ = state.RemoveAll(to)
	}
	return err
}

type copier struct {
	from *os.Root
	// copies holds where each file with several names went, by its device and inode, so that
	// nothing grows on the way.
	copies map[[2]uint64]string
}

func (c *copier) copy(name, to string) error {
	info, err := c.from.Lstat(name)
	if err != nil {
		return err
	}
	stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	id := [2]uint64{stat.Dev, stat.Ino}
	if first, ok := c.copies[id]; ok && os.Link(first, to) == nil {
		return nil
	}
	if mode.IsDir() && mode&0o700 != 0o700 {
		_ = c.from.Chmod(name, mode|0o700)
	} else if mode.IsRegular() && mode&0o400 == 0 {
		_ = c.from.Chmod(name, mode|0o400)
	}
	switch mode.Type() {
	case fs.ModeSymlink:
		target, err := c.from.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case fs.ModeDir:
		err = c.copyDir(name, to)
	case fs.ModeNamedPipe:
		err = unix.Mkfifo(to, 0o600)
	case 0:
		if err = c.copyFile(name, to, info.Size()); err == nil && stat.Nlink > 1 {
			c.copies[id] = to
		}
	default: // a socket, or an overlay's mark of a deletion, has no content
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, mode.Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (c *copier) copyDir(name, to string) error {
	dir, err := c.from.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	err = errors.Join(err, dir.Close(), os.Mkdir(to, 0o700))
	for _, below := range names {
		if err == nil {
			err = c.copy(name+"/"+below, to+"/"+below)
		}
	}
	return err
}

func (c *copier) copyFile(name, to string, size int64) error {
	source, err := c.from.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	return copyContent(source, to, size)
}

func copyContent(source *os.File, to string, size int64) error {
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(sparse.Copy(target, source, size), target.Close())
}
