package state

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestWriteFileReplacesALinkAndSetsTheMode(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	for want, writer := range map[fs.FileMode]Writer{0o666: {}, 0o640: {Umask: true, NoSync: true}} {
		path := t.TempDir() + "/file"
		if err := os.Symlink("target", path); err != nil {
			t.Fatal(err)
		}
		if err := writer.WriteFile(path, []byte("new"), 0o666); err != nil {
			t.Fatal(err)
		}
		info, _ := os.Lstat(path)
		content, _ := os.ReadFile(path)
		if info.Mode() != want || string(content) != "new" {
			t.Errorf("%+v wrote %q with mode %v, want mode %v", writer, content, info.Mode(), want)
		}
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	outer := t.TempDir()
	if err := os.MkdirAll(outer+"/root/directory", 0o700); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(outer + "/root")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for _, path := range []string{"directory", "../outside", "missing/file"} {
		if (Writer{Root: root}).WriteFile(path, nil, 0o600) == nil {
			t.Errorf("wrote %s", path)
		}
	}
	for _, dir := range []string{outer, root.Name()} {
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("%s holds %v", dir, entries)
		}
	}
}
