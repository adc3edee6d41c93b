package paths

import (
	"math/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestResolveAgreesWithTheKernel(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	_ = os.MkdirAll(root+"/d/d/d", 0o755)
	_ = os.WriteFile(root+"/d/f", nil, 0o644)
	for link, target := range map[string]string{"/l": "d/d", "/d/l": root + "/d/f", "/d/d/l": "..", "/loop": "loop", "/d/loop": "missing"} {
		_ = os.Symlink(target, root+link)
	}
	random, names, found := rand.New(rand.NewSource(1)), []string{"d", "d", "f", "l", "loop", ".."}, 0
	for range 2000 {
		path := root
		for range 1 + random.Intn(4) {
			path += "/" + names[random.Intn(len(names))]
		}
		want, err := os.Stat(path)
		resolved := Resolve(path)
		if got, _ := os.Lstat(resolved.Path); resolved.Exists() != (err == nil) || err == nil && !os.SameFile(got, want) {
			t.Fatalf("%s: got %+v, the kernel says %v", path, resolved, err)
		}
		if err == nil && len(resolved.Links) > 0 {
			found++
		}
	}
	if found == 0 {
		t.Error("no path led through a link")
	}
}

func TestListStopsAtItsLimit(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b", "c"} {
		_ = os.Mkdir(dir+"/"+name, 0o755)
	}
	for limit, wantComplete := range map[int]bool{2: false, 3: true} {
		if entries, complete := List(dir, limit); len(entries) != limit || complete != wantComplete {
			t.Errorf("List(%d) = %v, %v", limit, entries, complete)
		}
	}
}
