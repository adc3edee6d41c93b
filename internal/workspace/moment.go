package workspace

import "golang.org/x/sys/unix"

// A moment is a time, in nanoseconds, to compare with the file times that only
// the kernel sets.
type moment int64

// now reads the clock that file times come from, which lags the exact one.
func now() moment {
	var time unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &time)
	return moment(time.Nano())
}

func (m moment) reached(time unix.Timespec) bool {
	if time.Nsec == 0 { // some file systems keep whole seconds
		return time.Sec >= int64(m)/1e9
	}
	return time.Nano() >= int64(m)
}

// modifiedAfter reports whether what is at path may have changed after a moment.
func modifiedAfter(path string, m moment) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && m.reached(stat.Ctim)
}

// createdAfter reports whether a file was created after a moment. Where the file
// system does not say, it reports whether it changed.
func createdAfter(path string, m moment) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_CTIME, &stat) != nil {
		return false
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		stat.Btime = stat.Ctime
	}
	return m.reached(unix.Timespec{Sec: stat.Btime.Sec, Nsec: int64(stat.Btime.Nsec)})
}
