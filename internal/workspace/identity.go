package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/index"
)

// maxEntries bounds what is read of one folder of settings.
const maxEntries = 1 << 16

// An identity stays with a file through renames and edits. File systems hand out a
// deleted file's inode again, so it takes in the time of birth, where that is kept.
type identity struct {
	device, inode uint64
	born          int64
}

// identify follows no link at the path's end. A missing file has the zero identity.
func identify(path string) identity {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return identity{}
	}
	return identity{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino, stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)}
}

func (id identity) exists() bool { return id != identity{} }

// createdAfter reports whether a file was created after a moment. Where the file
// system does not say, it reports whether it changed.
func createdAfter(path string, m filetime.Moment) bool {
	if born := identify(path).born; born != 0 {
		return m.Reached(born)
	}
	return m.Changed(path)
}

// signature changes whenever anything at or below a path does.
func signature(path string) string {
	b := sha256.New()
	_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error {
		fmt.Fprint(b, file, formatStamp(index.StampOf(file)))
		return nil
	})
	return hex.EncodeToString(b.Sum(nil))
}

// HasHardLinks reports whether a file has a second name, which no cover would guard.
func HasHardLinks(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1
}
