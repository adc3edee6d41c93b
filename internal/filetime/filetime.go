// Package filetime tells whether a file has changed since a moment. It goes by the change
// time, which only the kernel sets.
package filetime

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Moment is a time, in nanoseconds, to compare with file times.
type Moment int64

// Now reads the clock that file times come from, which lags the exact one.
func Now() Moment {
	var time unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &time)
	return Moment(time.Nano())
}

// Reached reports whether a file time may be from the moment on.
func (m Moment) Reached(time int64) bool {
	const second = 1e9
	if time%second == 0 && time != 0 { // some file systems keep whole seconds, and FAT even ones
		time += 2 * second
	}
	return time >= int64(m)
}

// Changed reports whether what is at path may have changed from the moment on.
func (m Moment) Changed(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && m.Reached(stat.Ctim.Nano())
}

// ChangedBelow is Changed for a path and all below it. What cannot be listed counts as changed.
func (m Moment) ChangedBelow(top string) bool {
	return nil != filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case entry == nil: // there is nothing at top
			return nil
		case m.Changed(path):
			return fs.ErrExist
		}
		return err
	})
}

// MissesWrites reports whether the files beside a path can change and keep their times. On tmpfs
// that takes only a write to a mapped page which was read first.
func MissesWrites(path string, device uint64) bool {
	var volume unix.Statfs_t
	return unix.Major(device) == 0 && unix.Statfs(path, &volume) == nil && volume.Type == unix.TMPFS_MAGIC
}
