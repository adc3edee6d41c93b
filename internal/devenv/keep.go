package devenv

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Keep adds the files that a run wrote below from, and the links among them, to the
// kept folder to. Runs that end together take turns. A new folder appears whole, so a run
// that is reading the cache never sees half a package.
func Keep(from fs.FS, to string) error {
	parent := filepath.Dir(to)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	lock, err := os.Open(parent)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	k := keeper{from, parent + "/.incoming"}
	if err := os.RemoveAll(k.incoming); err != nil { // what a killed run left
		return err
	}
	defer os.RemoveAll(k.incoming)
	return k.merge(".", to)
}

type keeper struct {
	from     fs.FS
	incoming string
}

func (k keeper) merge(name, to string) error {
	info, err := fs.Lstat(k.from, name)
	if err != nil {
		return nil // the run may have made it unreadable
	}
	existing, err := os.Lstat(to)
	if err == nil && existing.IsDir() && info.IsDir() {
		return k.each(name, to, k.merge)
	}
	if err == nil && sameFile(existing, info) {
		return nil // an earlier command of this sandbox added it
	}
	changedType := err == nil && existing.IsDir()
	if changedType || !info.Mode().IsRegular() {
		// It was deleted, which an overlay marks with a device, or changed its type.
		if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	if err := k.copy(name, k.incoming); err != nil {
		return err
	}
	if err := os.Rename(k.incoming, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func sameFile(a, b fs.FileInfo) bool {
	return a.Mode().IsRegular() && a.Mode() == b.Mode() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (k keeper) each(name, to string, do func(name, to string) error) error {
	entries, _ := fs.ReadDir(k.from, name)
	for _, entry := range entries {
		if err := do(filepath.Join(name, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// copy makes to from name, unless that is neither a folder nor a file to keep.
func (k keeper) copy(name, to string) error {
	info, err := fs.Lstat(k.from, name)
	if err != nil {
		return nil
	}
	if info.IsDir() {
		if err := os.Mkdir(to, 0o755); err != nil {
			return err
		}
		return k.each(name, to, k.copy)
	}
	// A checkout without its links would look whole and not be.
	if target, err := fs.ReadLink(k.from, name); err == nil && filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) && !filepath.IsAbs(target) {
		return os.Symlink(target, to)
	}
	// A file that is mostly holes would fill the disk.
	const slack = 1 << 20
	if stat, ok := info.Sys().(*syscall.Stat_t); !info.Mode().IsRegular() || !ok || stat.Size > stat.Blocks*512+slack {
		return nil
	}
	source, err := k.from.Open(name)
	if err != nil {
		return nil
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
