package compat

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// An entry is a line of a fixture: the mode, path, content or link target, and
// opaque attribute of a file. Overlayfs marks an opaque directory with that.
const entry, opaque = "%o %q %q %q\n", "user.overlay.opaque"

func TestStoredFormats(t *testing.T) {
	t.Parallel()
	for _, fixture := range strings.Fields(`release/trust release/staged release/held release/known release/marker
		release/cache release/hooks release/profiles release/ablation later/roots later/places later/untold`) {
		name := filepath.Base(fixture)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := func(h host, step string) {
				h.Need("python3")
				h.Bare(h.command("bash", "-c", testdata(t, "stored.sh", false, ""), "stored.sh", step+name)...).OK()
			}
			var written string
			ofRelease := *record && strings.HasPrefix(fixture, "release/")
			rewrite := ofRelease || *recordLater == name
			if rewrite {
				h := newHost(t)
				run(h, "write_")
				written = h.pack()
			}
			h := newHost(t)
			h.unpack(testdata(t, fixture+".txt", rewrite, written))
			run(h, "read_")
		})
	}
}

// pack returns the home as a fixture.
func (h host) pack() (fixture string) {
	must(h.T, filepath.Walk(h.Home, func(path string, info fs.FileInfo, _ error) error {
		var stat unix.Stat_t
		err := unix.Lstat(path, &stat)
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = h.Read(path)
		}
		mark := make([]byte, 1)
		n, _ := unix.Lgetxattr(path, opaque, mark)
		fixture += fmt.Sprintf(entry, stat.Mode, "."+strings.TrimPrefix(path, h.Home), content, mark[:max(n, 0)])
		if info.Mode().Perm() == 0 && info.IsDir() { // overlayfs's own
			return fs.SkipDir
		}
		return err
	}))
	return fixture
}

func (h host) unpack(fixture string) {
	for line := range strings.Lines(fixture) {
		var mode uint32
		var path, content, mark string
		_, err := fmt.Sscanf(line, entry, &mode, &path, &content, &mark)
		must(h.T, err)
		path = h.Path("~/" + path)
		switch mode & unix.S_IFMT {
		case unix.S_IFDIR:
			h.Mkdir(path)
		case unix.S_IFREG:
			h.Write(path, content)
		case unix.S_IFLNK:
			must(h.T, os.Symlink(content, path))
		default: // a whiteout, which anyone may make
			must(h.T, unix.Mknod(path, mode, 0))
		}
		if mark != "" {
			must(h.T, unix.Setxattr(path, opaque, []byte(mark), 0))
		}
		if mode&unix.S_IFMT != unix.S_IFLNK {
			must(h.T, unix.Chmod(path, mode&0o7777))
		}
		if h.UID != os.Geteuid() {
			must(h.T, os.Lchown(path, h.UID, h.UID))
		}
	}
}
