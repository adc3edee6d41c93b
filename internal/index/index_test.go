package index

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/state"
)

func newRoot(t testing.TB) string { return state.RealPath(t.TempDir()) }

func put(t testing.TB, file string) {
	t.Helper()
	if os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, nil, 0o644) != nil {
		t.Fatalf("cannot make %s", file)
	}
}

func open(stateDir, root string) *Index {
	x := New(stateDir)
	x.SetScope(Scope{Roots: []string{root}})
	return x
}

func TestWhatAScanFinds(t *testing.T) {
	root := newRoot(t)
	in := func(names ...string) (files []string) {
		for _, name := range names {
			files = append(files, root+"/"+name)
		}
		return files
	}
	for _, file := range in("a/.env", "a/.claude/x", "b/AGENTS.md", "c/.git/HEAD", "c/.git/refs/heads/.env", "c/.git/objects/x",
		"node_modules/.env", "node_modules/p/.env", "node_modules/q/.env", "omitted/.env") {
		put(t, file)
	}
	for link, target := range map[string]string{"a/.claude/link": "../x", ".github": "b", "q": "node_modules/q", "loop": "."} {
		if err := os.Symlink(target, root+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	x := New("")
	x.SetScope(Scope{Roots: []string{root}, Omit: in("omitted")})
	got := *x.Scan(nil)
	got.Repos, got.Above = nil, nil
	want := Contents{
		Settings: in("a/.claude"), Links: in("a/.claude/link"), Detours: in(".github"), Instructions: in("b/AGENTS.md"),
		Confidential: in("a/.env", "node_modules/.env", "node_modules/q/.env"), Trees: in("c"), GitDirs: in("c/.git"),
		Entered: in("node_modules/q"), InstructionDirs: in(".github"),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// Most changes here fall within the clock's tick of the scan before.
func TestAKeptIndexFindsWhatANewOneDoes(t *testing.T) {
	root, stateDir, random := newRoot(t), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	somewhere := func() string {
		dir := root
		for range random.IntN(4) {
			dir += "/" + []string{"a", "b", "c", "d", "node_modules"}[random.IntN(5)]
		}
		return dir
	}
	kept, sizes := open(stateDir, root), map[int]bool{}
	for step := range 600 {
		dir := somewhere()
		switch random.IntN(8) {
		case 0:
			_ = os.Rename(dir, somewhere()+fmt.Sprint("/", step))
		case 1:
			_ = os.RemoveAll(dir + "/a")
		case 2:
			_ = os.Remove(dir + "/.env")
		case 3: // as a command might, to hide a change
			put(t, dir+"/.mcp.json")
			_ = os.Chtimes(dir, time.Unix(1, 1), time.Unix(1, 1))
		default:
			put(t, dir+"/.env")
		}
		if step%50 == 0 {
			time.Sleep(12 * time.Millisecond)
			kept.Scan(nil)
			kept.Save()
		}
		want := open("", root).Scan(nil)
		for name, x := range map[string]*Index{"kept": kept, "stored": open(stateDir, root)} {
			if got := x.Scan(nil); !reflect.DeepEqual(got, want) {
				t.Fatalf("at step %d the %s index has\n%+v\nwant\n%+v", step, name, got, want)
			}
		}
		sizes[len(want.Confidential)] = true
	}
	if stored := load(stateDir, treeKind{root: root}); len(sizes) < 20 || len(stored.walked) == 0 {
		t.Errorf("the trial was too tame: %d sizes, %d folders stored", len(sizes), len(stored.walked))
	}
}

func TestAnIndexWithAnyByteChangedIsNotUsed(t *testing.T) {
	root, stateDir := newRoot(t), t.TempDir()
	for i := range worthSaving {
		put(t, fmt.Sprintf("%s/%d/.env", root, i))
	}
	x := open(stateDir, root)
	x.Scan(nil)
	x.Save()
	file := filepath.Join(stateDir, "workspaces", state.Key(root), "index")
	sound, err := os.ReadFile(file)
	if err != nil || len(load(stateDir, treeKind{root: root}).walked) == 0 {
		t.Fatalf("nothing was stored: %v", err)
	}
	for at := 0; at < len(sound); at += 13 {
		damaged := slices.Clone(sound)
		damaged[at] ^= 1
		if os.WriteFile(file, damaged, 0o600) != nil || len(load(stateDir, treeKind{root: root}).walked) > 0 {
			t.Fatalf("a change of byte %d went unnoticed", at)
		}
	}
}

func TestAWholeSecondCouldBeFromLater(t *testing.T) {
	const second = 1e9
	if now := filetime.Moment(10.5 * second); !now.Reached(10*second) || now.Reached(10*second+1) || now.Reached(8*second) {
		t.Error("only a time in whole seconds may lag, and by two at most")
	}
}

func FuzzDecode(f *testing.F) {
	root := newRoot(f)
	put(f, root+"/a/.env")
	x := open("", root)
	x.Scan(nil)
	f.Add(x.trees[0].encode())
	f.Fuzz(func(t *testing.T, content []byte) {
		decoded := load("", treeKind{root: root})
		if decoded.decode(string(content)) && len(decoded.walked) > len(content) {
			t.Errorf("%d bytes gave %d folders", len(content), len(decoded.walked))
		}
	})
}

func TestAChainOfLinksInModulesIsFollowedWithinTheBound(t *testing.T) {
	for length, isCrowded := range map[int]bool{40: false, 2500: true} {
		root := newRoot(t)
		put(t, root+"/.git/HEAD")
		put(t, root+"/0/node_modules/a/b/.mcp.json")
		link := root + "/.git/modules"
		for i := length; i >= 0; i-- {
			dir := fmt.Sprint(root, "/", i)
			if os.MkdirAll(dir, 0o755) != nil || os.Symlink(dir, link) != nil {
				t.Fatalf("cannot make %s", link)
			}
			link = dir + "/next"
		}
		found := open("", root).Scan(nil)
		if isFound := len(found.Settings) == 1; !isFound && found.Crowded == "" {
			t.Errorf("the end of %d links was missed, and that is not told", length)
		}
		if got := found.Crowded != ""; got != isCrowded {
			t.Errorf("with %d links, crowded is %v", length, got)
		}
	}
}

// On tmpfs that would cost a read of each linked file, and a large one would never count as unchanged.
func TestAScanReadsNoFileBehindALink(t *testing.T) {
	root, err := os.MkdirTemp("/dev/shm", "")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	root = state.RealPath(root)
	put(t, root+"/data")
	if os.Truncate(root+"/data", 100<<20) != nil || os.Symlink("data", root+"/link") != nil {
		t.Fatal("cannot make the files")
	}
	time.Sleep(50 * time.Millisecond)
	x := open("", root)
	if first := x.Scan(nil); x.Scan(nil) != first {
		t.Error("an unchanged tree was searched again")
	}
}
