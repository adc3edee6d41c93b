package workspace

import "golang.org/x/sys/unix"

// A Moment is a time, in nanoseconds, to compare with the file times that only
// the kernel sets.
type Moment int64

// Now reads the clock that file times come from, which lags the exact one.
func Now() Moment {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return Moment(now.Nano())
}

func (m Moment) reached(time unix.Timespec) bool {
	if time.Nsec == 0 { // some file systems keep whole seconds
		return time.Sec >= int64(m)/1e9
	}
	return time.Nano() >= int64(m)
}

// preceded reports whether a file has been as it is since before the moment.
func (m Moment) preceded(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && !m.reached(stat.Ctim) && stat.Mode&unix.S_IFMT == unix.S_IFREG
}

// bore reports whether a file was created after the moment. Where the file
// system does not say, it reports whether it changed.
func (m Moment) bore(path string) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_CTIME, &stat) != nil {
		return false
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		stat.Btime = stat.Ctime
	}
	return m.reached(unix.Timespec{Sec: stat.Btime.Sec, Nsec: int64(stat.Btime.Nsec)})
}
