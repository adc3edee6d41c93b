package evidence

import (
	"bytes"
	"io"
	"os"
	"syscall"

	"github.com/jail/jail/internal/core/paths"
)

// NpmLog returns the end of the last log that a failed npm left in private, or nil.
func (f Failure) NpmLog() []byte {
	const mostLogs = 16
	dir := f.Spec.Home + "/.npm"
	if cache, _ := f.cache("npm"); cache.Path != "" {
		dir = paths.Parent(cache.Path)
	}
	names := f.written(dir + "/_logs")
	for i := len(names) - 1; i >= max(0, len(names)-mostLogs); i-- { // their names start with the time
		if log := f.readEnd(names[i]); bytes.Contains(log, []byte(" error A complete log of this run")) {
			return log
		}
	}
	return nil
}

func (f Failure) readEnd(name string) []byte {
	const most = 1 << 20
	file, err := f.Private.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-most, io.SeekEnd) // a shorter one is read whole
	end, _ := io.ReadAll(io.LimitReader(file, most))
	return end
}
