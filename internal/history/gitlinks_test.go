package history

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/git"
)

// counting returns a Runner, and how often it has run.
func (f *Fixture) counting() (Runner, *int) {
	runs := new(int)
	return func(_ git.Repo, stdin []byte, args ...string) ([]byte, error) {
		*runs++
		cmd := f.command(append([]string{"git"}, args...)...)
		cmd.Stdin = bytes.NewReader(stdin)
		return cmd.Output()
	}, runs
}

func TestASmallNewRepositoryNeedsNoGit(t *testing.T) {
	const link = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),a/b; git commit -qm link"
	const oddMode = `tree=$(printf '170000 b\0%020d' 1 | git hash-object -t tree -w --stdin --literally); git branch b $(git commit-tree -m x $tree)`
	for name, c := range map[string]struct {
		script string
		runs   int
		want   []string
	}{
		"plain":            {"other x; git tag -am t t", 0, nil},
		"packed":           {"git repack -q", 1, nil},
		"borrowing":        {"touch .git/objects/info/alternates", 1, nil},
		"a gitlink":        {link, 1, []string{"a/b"}},
		"a former gitlink": {link + "; git rm -q --cached a/b; git commit -qm gone", 1, []string{"a/b"}},
		"an odd mode":      {oddMode, 1, []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := NewFixture(t, "")
			f.User(c.script)
			w := Disown(f.State, git.Open(f.Tree))
			defer w.Close()
			run, runs := f.counting()
			if names, err := w.NewGitlinks(run, true); err != nil || !slices.Equal(names, c.want) || *runs != c.runs {
				t.Errorf("got %q, %v after %d runs of git", names, err, *runs)
			}
		})
	}
}

func TestAFailedReadIsRepeatedOnlyOnceIdle(t *testing.T) {
	f := NewFixture(t, "")
	w := Begin(f.State, git.Open(f.Tree))
	defer w.Close()
	f.User("printf '%040d\n' 1 >.git/refs/heads/b")
	run, runs := f.counting()
	for i := range 2 {
		*runs = 0
		w.Settle(false)
		if _, err := w.NewGitlinks(run, false); err != nil || (*runs > 0) != (i == 0) {
			t.Errorf("call %d: %v after %d runs of git", i, err, *runs)
		}
	}
	w.Settle(true)
	if _, err := w.NewGitlinks(run, true); err == nil {
		t.Error("the failure was lost")
	}
}

func TestABacklogOfVersion1IsRead(t *testing.T) {
	f := NewFixture(t, "")
	f.User("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),a/b; git commit -qm link")
	repo := git.Open(f.Tree)
	for _, want := range [][]string{nil, {"a/b"}, nil} {
		w := Begin(f.State, repo)
		w.Settle(true)
		run, _ := f.counting()
		if names, err := w.NewGitlinks(run, true); err != nil || !slices.Equal(names, want) {
			t.Errorf("want %q, got %q, %v", want, names, err)
		}
		w.Close()
		f.User("file=" + w.recordFile + ".unread-v1; test -e $file || git rev-parse HEAD >$file")
	}
}

func TestWorkTreesShareOneRead(t *testing.T) {
	f := NewFixture(t, "")
	f.User("git worktree add -q w; git gc -q")
	watches := []*Watch{Begin(f.State, git.Open(f.Tree)), Begin(f.State, git.Open(f.Tree+"/w"))}
	f.User("git commit -q --allow-empty -m a; git -C w commit -q --allow-empty -m b")
	run, runs := f.counting()
	run = run.Cached()
	for _, w := range watches {
		defer w.Close()
		w.Settle(true)
		if _, err := w.NewGitlinks(run, true); err != nil || *runs != 1 {
			t.Errorf("%v after %d runs of git", err, *runs)
		}
	}
}

// Git follows a tag that stands where a folder's tree should.
func TestATagCannotPassAnOldTreeOffAsRead(t *testing.T) {
	f := NewFixture(t, "")
	f.User(`git tag tree $(printf '160000 commit %040d\tb\n' 1 | git mktree)`)
	w := Begin(f.State, git.Open(f.Tree))
	defer w.Close()
	f.User(`git tag -am t t tree; tag=$(git rev-parse t); git tag -d t
		bytes=; for pair in $(echo $tag | sed 's/../& /g'); do bytes=$bytes$(printf '\\%03o' 0x$pair); done
		git branch b $(git commit-tree -m x $(printf "40000 a\000$bytes" | git hash-object -t tree -w --stdin --literally))`)
	w.Settle(true)
	run, _ := f.counting()
	if names, err := w.NewGitlinks(run, true); err == nil && !slices.Equal(names, []string{"a/b"}) {
		t.Errorf("got %q", names)
	}
}

// Git on the host may drop a ref, or its lock, after a snapshot has listed it.
func TestARefThatGoesDuringASnapshotIsNoFailure(t *testing.T) {
	f := NewFixture(t, "")
	f.User("for i in $(seq 1000 3000); do echo ref: refs/x >.git/refs/tags/$i; done")
	w := Begin(f.State, git.Open(f.Tree))
	defer w.Close()
	f.User("git branch b")
	tags := f.Tree + "/.git/refs/tags/"
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(events)
	if _, err := unix.InotifyAddWatch(events, tags+"1000", unix.IN_OPEN); err != nil {
		t.Fatal(err)
	}
	removed := make(chan error)
	go func() {
		_, _ = unix.Read(events, make([]byte, 4096))
		removed <- os.Remove(tags + "3000")
	}()
	w.Settle(true)
	run, _ := f.counting()
	if _, err := w.NewGitlinks(run, true); err != nil {
		t.Error(err)
	}
	if err := <-removed; err != nil {
		t.Error(err)
	}
}
