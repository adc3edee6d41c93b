package pkgconf

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFile  = 4 << 20
	maxLinks = 40
)

// Trusted returns the real path of a file, unless it is missing, relative or
// reached by way of an untrusted folder.
func (u User) Trusted(path string) (real string, ok bool) {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return "", false
	}
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		if links > maxLinks || slices.ContainsFunc(u.Untrusted, func(dir string) bool { return below(next, dir) }) {
			return "", false
		}
		target, err := os.Readlink(next)
		if err != nil {
			real = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, true
}

func below(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// bytes returns a trusted file's content, or nil.
func (r *reader) bytes(path string) []byte {
	real, ok := r.Trusted(path)
	if !ok {
		return nil
	}
	content, err := readRegular(real)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		r.problem(path, err)
	}
	return content
}

func readRegular(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, errors.New("it is larger than 4 MiB")
	}
	return content, err
}

// text returns a trusted file as UTF-8 with Unix line ends, or "".
func (r *reader) text(path string) string {
	content := r.bytes(path)
	if content == nil {
		return ""
	}
	content, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
}
