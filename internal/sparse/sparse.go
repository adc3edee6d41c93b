// Package sparse copies files and leaves their holes holes, so that one file cannot fill the disk.
package sparse

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Copy writes the first size bytes of a file into an empty one.
func Copy(to, from *os.File, size int64) error {
	for end := int64(0); end < size; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			break
		}
		if err != nil {
			return err
		}
		if end, err = from.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		_, errFrom := from.Seek(start, io.SeekStart)
		_, errTo := to.Seek(start, io.SeekStart)
		if err := errors.Join(errFrom, errTo); err != nil {
			return err
		}
		if _, err := io.Copy(to, io.LimitReader(from, min(end, size)-start)); err != nil {
			return err
		}
	}
	return to.Truncate(size)
}
