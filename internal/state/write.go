package state

import (
	"cmp"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// WriteFile replaces the file at path atomically: a reader, or a crash, finds
// the old content or the new. The file gets exactly perm, whatever the umask.
// A symbolic link at path is replaced, not followed.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	return Writer{}.WriteFile(path, data, perm)
}

// WriteRecord replaces a private file that every run may read. It goes to the owner of its
// directory, who could otherwise not read it after one run with sudo -E.
func WriteRecord(path string, data []byte) error {
	owner, _ := os.Stat(filepath.Dir(path))
	return Writer{Owner: owner, NoSync: true}.WriteFile(path, data, 0o600)
}

// A Writer is WriteFile with options.
type Writer struct {
	// Root, if set, is the directory that paths start from and cannot leave.
	Root *os.Root
	// Owner, if set, is a file whose user and group the new one takes, where
	// the caller may give a file away.
	Owner fs.FileInfo
	// Umask lets the umask narrow perm, as os.WriteFile does.
	Umask bool
	// NoSync skips the fsync, for a file that need not survive a crash.
	NoSync bool
}

// WriteFile writes a temporary file beside path and renames it to path. On
// failure it leaves path as it was, and no temporary file.
func (w Writer) WriteFile(path string, data []byte, perm fs.FileMode) error {
	open, rename, remove := os.OpenFile, os.Rename, os.Remove
	if w.Root != nil {
		open, rename, remove = w.Root.OpenFile, w.Root.Rename, w.Root.Remove
	}
	dir, _ := filepath.Split(path)
	temporary := dir + ".jail-" + strconv.FormatUint(rand.Uint64(), 36)
	file, err := open(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	err = cmp.Or(w.fill(file, data, perm), file.Close())
	if err == nil {
		err = rename(temporary, path)
	}
	if err != nil {
		_ = remove(temporary)
	}
	return err
}

// fill gives the temporary file its owner, mode and content.
func (w Writer) fill(file *os.File, data []byte, perm fs.FileMode) error {
	if w.Owner != nil {
		owner := w.Owner.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root can give a file away
	}
	if !w.Umask {
		if err := file.Chmod(perm); err != nil {
			return err
		}
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	if w.NoSync {
		return nil
	}
	return file.Sync()
}

// MkdirTemp makes a private directory in $TMPDIR, and returns its real path.
func MkdirTemp(prefix string) (string, error) {
	parent := RealPath(os.TempDir())
	if parent == "" {
		return "", errors.New("TMPDIR is relative, and the working directory is gone")
	}
	return os.MkdirTemp(parent, prefix)
}

// WriteTree creates files below dir, given their content by relative name, and
// the directories above them. The umask narrows the modes.
func WriteTree(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
