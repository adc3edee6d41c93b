package git

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestIndexAgreesWithGit(t *testing.T) {
	jailtest.Need(t, "git")
	const (
		start = `long=$(printf %0200d 0); mkdir $long; touch a ab abcdefgh $long/x $long/y z $(seq -f n%g 300)
			chmod +x ab; ln -s a link; git add .; git write-tree > later; `
		v4    = "git update-index --index-version 4; "
		split = `git config splitIndex.maxPercentChange 100; git update-index --split-index
			git rm -q --cached n1* z; echo new > n299; echo new > b; git add b n299
			git update-index --cacheinfo 160000,$(cat later),a; `
	)
	for _, format := range []string{"sha1", "sha256"} {
		for _, change := range []string{"", "git add -N later; ", v4, split, v4 + split} {
			dir := t.TempDir()
			cmd := exec.Command("sh", "-ec", "git init -q --object-format="+format+"; "+start+change+"git ls-files -s")
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
			want, err := cmd.Output()
			if err != nil {
				t.Fatal(change, err)
			}
			read := func(name string) []byte {
				data, _ := os.ReadFile(dir + "/.git/" + name)
				return data
			}
			data := read("index")
			entries, ok := ParseIndex(data, read)
			if parsed, streamed := list(slices.Values(entries)), list(scan(Open(dir))); !ok || parsed != string(want) || streamed != parsed {
				t.Errorf("%s, %q: ok = %v, parsed:\n%sstreamed:\n%swant:\n%s", format, change, ok, parsed, streamed, want)
			}
			if whole, isSplit := Open(dir).ScanIndex(func(Entry) bool { return true }); !whole || isSplit != strings.Contains(change, "split") {
				t.Errorf("%s, %q: whole = %v, split = %v", format, change, whole, isSplit)
			}
			for size := 0; size < len(data)/2; size += 97 {
				if _, ok := ParseIndex(data[:size], read); ok {
					t.Errorf("%s, %q: the first %d bytes pass for an index", format, change, size)
				}
			}
		}
	}
}

func TestAForgedIndexEndsAtOnce(t *testing.T) {
	for _, count := range []string{"\xff\xff\xff\xff", "\x00\x00\x00\x00"} {
		repo := Repo{GitDir: t.TempDir()}
		if os.WriteFile(repo.GitDir+"/index", []byte("DIRC\x00\x00\x00\x02"+count), 0o600) != nil || os.Truncate(repo.GitDir+"/index", 4<<30) != nil {
			t.Fatal("cannot make the index")
		}
		if whole, _ := repo.ScanIndex(func(Entry) bool { return true }); whole || list(scan(repo)) != "" {
			t.Errorf("a count of %q and a hole pass for an index", count)
		}
	}
}

func scan(r Repo) func(func(Entry) bool) {
	return func(yield func(Entry) bool) { r.ScanIndex(yield) }
}

func list(entries func(func(Entry) bool)) string {
	var b strings.Builder
	for e := range entries {
		fmt.Fprintf(&b, "%o %x 0\t%s\n", e.Mode, e.ID, e.Name)
	}
	return b.String()
}

func FuzzParseIndex(f *testing.F) {
	shared := "DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x01", 60) + strings.Repeat("\x00", 24)
	bitmap := "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00"
	f.Add([]byte(shared[:len(shared)-20]+"link\x00\x00\x00\x3c"+strings.Repeat("x", 20)+bitmap+bitmap+strings.Repeat("x", 20)), []byte(shared))
	f.Fuzz(func(t *testing.T, index, shared []byte) {
		entries, _ := ParseIndex(index, func(name string) []byte {
			if strings.Contains(name, "/") {
				t.Errorf("asked for %q", name)
			}
			return shared
		})
		if len(entries) > len(index)+len(shared) {
			t.Errorf("%d entries came of nothing", len(entries))
		}
	})
}
