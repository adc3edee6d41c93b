package index

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
)

// A Stamp tells the versions of a file apart. Only the kernel sets Changed, so no command
// can make a new version look like an old one. A missing file has the zero Stamp.
type Stamp struct {
	Inode, Size, Changed, Modified int64
	// Sum stands for the content of a file whose times may miss a write. Elsewhere it is 0.
	Sum int64
}

// unknown is the Stamp of no version.
var unknown = Stamp{Inode: -1}

// StampOf returns the Stamp of what a path leads to.
func StampOf(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	stamp := StampIn(&stat)
	if stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Size > 0 && filetime.MissesWrites(path, stat.Dev) {
		stamp.Sum = contentSum(path, stat.Size)
	}
	return stamp
}

// stampOf returns a Stamp without a Sum.
func stampOf(path string, flags int) Stamp {
	var stat unix.Stat_t
	if unix.Fstatat(unix.AT_FDCWD, path, &stat, flags) != nil {
		return Stamp{}
	}
	return StampIn(&stat)
}

// contentSum never gives the same for a file that is too large to read each time.
func contentSum(path string, size int64) int64 {
	const maxSize = 64 << 20
	if size > maxSize {
		return time.Now().UnixNano()
	}
	// An access time can be evidence for a hint. Only a file's owner may spare it.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOATIME, 0)
	if err != nil {
		file, err = paths.Open(path)
	}
	if err != nil {
		return 0
	}
	defer file.Close()
	sum := sha256.New()
	_, _ = io.CopyN(sum, file, size) // a shorter file has another sum
	return int64(binary.LittleEndian.Uint64(sum.Sum(nil)))
}

// StampIn returns the Stamp in the result of stat, which has no Sum.
func StampIn(stat *unix.Stat_t) Stamp {
	return Stamp{Inode: int64(stat.Ino), Size: stat.Size, Changed: stat.Ctim.Nano(), Modified: stat.Mtim.Nano()}
}

// Settled returns the Stamp to remember of a file that is read from a moment on. Within
// one tick of the clock a file can change again and keep its Stamp.
func (s Stamp) Settled(reading filetime.Moment) Stamp {
	if reading.Reached(s.Changed) {
		return unknown
	}
	return s
}

// Stamps holds the versions of the files that something was worked out from.
type Stamps map[string]Stamp

// Add notes a file's version. Call it before reading the file.
func (all Stamps) Add(path string) Stamp {
	now := filetime.Now()
	all[path] = StampOf(path).Settled(now)
	return all[path]
}

// addLink is Add for a path of which only the destination matters, and not the content.
func (all Stamps) addLink(path string) {
	if _, has := all[path]; !has {
		now := filetime.Now()
		all[path] = stampOf(path, 0).Settled(now)
	}
}

// Stale reports whether one of the files may have changed.
func (all Stamps) Stale() bool {
	for path, stamp := range all {
		var now Stamp
		if stamp.Sum != 0 {
			now = StampOf(path)
		} else {
			now = stampOf(path, 0)
		}
		if now != stamp {
			return true
		}
	}
	return false
}
