package paths

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// MaxSmall is the size of the largest file that ReadSmall reads.
const MaxSmall = 1 << 20

// ReadSmall reads a regular file of at most MaxSmall bytes.
func ReadSmall(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSmall+1))
	if len(content) > MaxSmall {
		return nil, &fs.PathError{Op: "read", Path: path, Err: unix.EFBIG}
	}
	return content, err
}

// An Entry is a name in a folder, and its type as one of the unix.DT_ values.
type Entry struct {
	Name string
	Type uint8
}

// List returns up to limit entries of a folder in the kernel's order, and
// whether those are all. It follows no link in the folder's place, and its cost
// depends on limit and not on the folder's size.
func List(dir string, limit int) (entries []Entry, complete bool) {
	if limit <= 0 {
		return nil, false
	}
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in struct linux_dirent64
	var buffer [4096]byte
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if n <= 0 {
			return entries, err == nil
		}
		for record := buffer[:n]; len(record) > 0; record = record[binary.NativeEndian.Uint16(record[lengthAt:]):] {
			name, _, _ := bytes.Cut(record[nameAt:], []byte{0})
			if string(name) == "." || string(name) == ".." {
				continue
			}
			if len(entries) >= limit {
				return entries, false
			}
			entry := Entry{string(name), record[typeAt]}
			if entry.Type == unix.DT_UNKNOWN {
				entry.Type = Type(dir + "/" + entry.Name)
			}
			entries = append(entries, entry)
		}
	}
}

// Type returns the unix.DT_ value of what is at path, without following a link.
// It is DT_UNKNOWN when there is nothing.
func Type(path string) uint8 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return unix.DT_UNKNOWN
	}
	return uint8(stat.Mode & unix.S_IFMT >> 12)
}

// Exists reports whether there is anything at path, a dangling link included.
func Exists(path string) bool {
	return Type(path) != unix.DT_UNKNOWN
}
