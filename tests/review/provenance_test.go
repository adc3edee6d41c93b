package review

import (
	"os"
	"testing"

	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/sandbox"
)

func TestAppliedCommitsAreNotTheUsersOwn(t *testing.T) {
	w := jailtest.As(t, os.Geteuid())
	repo(w)
	stage(w, "git checkout -qb side; echo staged > b; git commit -qam staged; git checkout -q main")
	w.Jail("apply").OK()
	watch := history.Begin(w.Path("~/.local/state/jail"), git.Open(w.Workspace))
	defer watch.Close()
	file := func(content string) history.File { return history.File{ID: string(git.Repo{}.BlobID([]byte(content)))} }
	got := watch.Vouches(sandbox.GitRunner{Environ: w.Env}.Run, map[string]history.File{"a": file("one\n"), "b": file("staged\n")})
	if !got["a"] || got["b"] {
		t.Errorf("vouched for %v", got)
	}
}
