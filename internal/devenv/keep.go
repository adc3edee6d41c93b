package devenv

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/overlay"
)

// A Keeper saves what the commands of one sandbox write to a cache.
type Keeper struct {
	// To is the kept folder.
	To    string
	added map[string]bool
}

// DropDeleted takes back what an earlier command added and from, which may be nil, no
// longer has. Such a deletion leaves no whiteout.
func (k *Keeper) DropDeleted(from fs.FS) {
	kept, err := os.OpenRoot(k.To)
	if err != nil {
		return
	}
	defer kept.Close()
	for path := range k.added {
		if from != nil {
			_, err = fs.Lstat(from, path)
		}
		if from == nil || errors.Is(err, fs.ErrNotExist) {
			_ = kept.RemoveAll(path)
			delete(k.added, path)
		}
	}
}

// Keep adds the files that were written below from, and the links among them, to the
// kept folder. Runs that end together take turns. A new folder appears whole, so a run
// that is reading the cache never sees half a package.
func (k *Keeper) Keep(from fs.FS) error {
	if k.added == nil {
		k.added = map[string]bool{}
	}
	parent := filepath.Dir(k.To)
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
	incoming := parent + "/.incoming"
	if err := os.RemoveAll(incoming); err != nil { // what a killed run left
		return err
	}
	defer os.RemoveAll(incoming)
	return overlay.Walk(from, ".", func(entry overlay.Entry) error {
		target := filepath.Join(k.To, entry.Path)
		kept, err := os.Lstat(target)
		switch {
		case err != nil:
		case kept.IsDir() && entry.IsDir():
			return nil
		case sameFile(kept, entry):
			return nil // an earlier command of this sandbox added it
		case kept.IsDir() || !entry.Mode().IsRegular(): // it was deleted, or changed its type
			if err := os.RemoveAll(target); err != nil {
				return err
			}
		}
		err = overlay.Walk(from, entry.Path, func(below overlay.Entry) error {
			k.added[below.Path] = true
			relative, _ := filepath.Rel(entry.Path, below.Path)
			return copyEntry(from, below, filepath.Join(incoming, relative))
		})
		if err == nil && paths.Exists(incoming) {
			err = os.Rename(incoming, target)
		}
		return cmp.Or(err, fs.SkipDir)
	})
}

func sameFile(a, b fs.FileInfo) bool {
	return a.Mode().IsRegular() && a.Mode() == b.Mode() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// copyEntry makes to from an entry, unless that is neither a directory nor a file to keep.
func copyEntry(from fs.FS, entry overlay.Entry, to string) error {
	if entry.IsDir() {
		return os.Mkdir(to, 0o755)
	}
	// A checkout without its links would look whole and not be.
	if target, err := fs.ReadLink(from, entry.Path); err == nil && filepath.IsLocal(filepath.Join(filepath.Dir(entry.Path), target)) && !filepath.IsAbs(target) {
		return os.Symlink(target, to)
	}
	// A file that is mostly holes would fill the disk.
	const slack = 1 << 20
	if !entry.Mode().IsRegular() || entry.Size() > entry.Sys().(*syscall.Stat_t).Blocks*512+slack {
		return nil
	}
	source, err := from.Open(entry.Path)
	if err != nil {
		return nil
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close(), os.Chtimes(to, entry.ModTime(), entry.ModTime()))
}
