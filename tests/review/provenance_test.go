package review

import (
	"os"
	"strings"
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

func TestAnAppliedSecretFileIsTheCommandsOnlyIfItHadNoCredential(t *testing.T) {
	const secret = "made-up-secret"
	for name, c := range map[string]struct {
		script   string
		flags    []string
		readable bool
	}{
		"its own":    {"echo KEY=" + secret + " > prod.env", nil, true},
		"a file":     {"cp .env prod.env", []string{"--unhide", ".env"}, false},
		"a variable": {"echo KEY=$API_TOKEN > prod.env", []string{"--env", "API_TOKEN"}, false},
		"a config":   {"echo KEY=$(git config github.token) > prod.env", []string{"--unprotect", ".git/config"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := jailtest.As(t, os.Geteuid())
			repo(w)
			w.Write(".env", "KEY="+secret+"\n")
			w.Env = append(w.Env, "API_TOKEN="+secret)
			w.Outside("git config github.token " + secret)
			stage(w, c.script, c.flags...)
			stage(w, "touch later")
			w.Jail("apply").OK()
			holds(w, "prod.env", "KEY="+secret+"\n")
			if out := w.Inside("cat prod.env"); strings.Contains(out.Stdout, secret) != c.readable {
				t.Errorf("readable should be %v: %v", c.readable, out)
			}
		})
	}
}

func TestApplyTellsOfAProtectedFileThatOnlyTheIndexHas(t *testing.T) {
	w := jailtest.As(t, os.Geteuid())
	repo(w)
	w.Outside("mkdir .vscode hooks; echo mine | tee .vscode/tasks.json .vscode/same hooks/pre-commit; git add -A; git commit -qm mine; git config core.hooksPath hooks")
	stage(w, `id=$(echo planted | git hash-object -w --stdin); echo plain > a; git add a
		for name in .vscode/tasks.json hooks/pre-commit .mcp.json; do git update-index --add --cacheinfo 100644,$id,$name; done`)
	w.Jail("apply").OK().Says("protected .vscode/tasks.json that", "protected hooks/pre-commit that", "protected .mcp.json that").Omits(".vscode/same")
	stage(w, "echo more > a; git add a")
	w.Jail("apply").OK().Omits("index")
}

func TestApplyProtectsWhatTheHomeCameToLinkToAfterTheRun(t *testing.T) {
	w := jailtest.As(t, os.Geteuid())
	repo(w)
	stage(w, "echo planted > a; echo plain > b")
	w.Outside("ln -sf $PWD/a ~/.bashrc")
	w.Jail("apply").Says("protected")
	holds(w, "a", "one\n")
	holds(w, "b", "plain\n")
}

func TestASecretFileThatIsSetAsideIsAsReadableAsUnderItsOwnName(t *testing.T) {
	for readable, flags := range map[bool][]string{true: nil, false: {"--env", "API_TOKEN"}} {
		w := jailtest.As(t, os.Geteuid())
		repo(w)
		w.Env = append(w.Env, "API_TOKEN=made-up-secret")
		stage(w, "mkdir .secrets; echo STAGED=$API_TOKEN | tee .env prod.env .secrets/db", flags...)
		w.Outside("echo mine | tee .env prod.env .secrets")
		w.Jail("apply", "--keep-both").OK()
		const count = "cat .env.staged* prod.env.staged* .secrets.staged/* | grep -c STAGED"
		w.Outside(count).Says("3")
		if got, want := w.Inside(count).Stdout, map[bool]string{true: "3\n", false: "0\n"}[readable]; got != want {
			t.Errorf("with %v, a command reads %q files", flags, got)
		}
	}
}

func TestApplyTellsOfAnAddressInAConfigThatExists(t *testing.T) {
	w := jailtest.As(t, os.Geteuid())
	repo(w)
	w.Outside("git remote add origin https://example.com/old; git remote add kept https://example.com/kept")
	stage(w, "git remote set-url origin https://example.com/new")
	w.Jail("apply", ".git/config").OK().Says("remote.origin.url to https://example.com/new").Omits("kept")
}
