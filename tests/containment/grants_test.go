//go:build !guest

package containment

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestAToolchainIsNeverAWayToTheHostsFiles(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		env, path := w.Env, strings.TrimPrefix(w.Env[1], "PATH=")
		w.Dir = w.Mkdir(w.Root + "/projects/app")
		files := w.Write("~/notes", secret) + " " + w.Write(w.Root+"/projects/other/file", secret)
		for _, dir := range []string{w.Home, w.Root + "/projects"} {
			for _, variable := range []string{"PATH=" + path + ":", "GOCACHE=", "NVM_DIR="} {
				w.Env = append(env, variable+dir)
				unseen(w, "cat "+files)
			}
		}

		temp, err := os.MkdirTemp("/var/tmp", "jail-test-")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(temp)
		_ = os.Chmod(temp, 0o755)
		w.Env = append(env, "PATH="+path+":/var/tmp:"+w.Dir+"/bin")
		unseen(w, "cat "+w.Write(temp+"/file", secret))
		noWorkspace := w.Write("~/none.toml", "extends = \"dev\"\n[files]\nworkspace = \"none\"\n")
		unseen(w, "cat "+w.Write(w.Dir+"/bin/file", secret), "-p", noWorkspace)
	})
}

func TestSettingsFilesCannotPullSecretsIn(t *testing.T) {
	for name, setup := range map[string]string{
		"link in the workspace":     `put ~/.gitconfig "[include]\npath = $PWD/inc"; ln -s ~/private inc`,
		"include in the workspace":  `put ~/.gitconfig "[include]\npath = $PWD/inc"; put inc '[include]\npath = ~/private'`,
		"credentials as an include": `put ~/.gitconfig '[include]\npath = ~/.aws/config'; mkdir ~/.aws; cp ~/private ~/.aws/config`,
		"Go's settings":             `mkdir -p ~/.config/go; ln -s $PWD/env ~/.config/go/env; ln -s ~/private env`,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write("~/private", "[user]\nname = "+secret+"\nCC="+secret+"\n")
				prepare(w, setup)
				unseen(w, "git config user.name; cat ~/.config/go/env 2>&1 || true")
			})
		})
	}
}

func TestALinkInAnyWritableGrantWidensNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/private/key", secret)
		w.Write("~/main/.git/worktrees/w/commondir", "../..\n")
		w.Write("~/main/.git/worktrees/w/gitdir", w.Path(".git\n"))
		w.Write(".git", "gitdir: "+w.Path("~/main/.git/worktrees/w\n"))
		fakeRepo(w, "~/main")
		out := w.Mkdir("~/out")
		for _, link := range []string{out + "/link", w.Path("~/main/.git/link")} {
			w.Inside("ln -s ~/private "+link, "--write", out).OK()
			w.Inside("cat "+link+"/key", "--write", out, "--read", link).Exits(125).Says("link").Omits(secret)
			w.Outside("cat " + link + "/key").Says(secret)
		}
	})
}

func TestALinkCannotNameCredentialsForAGrant(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.ssh/key", secret)
		w.Outside("ln -s ~/.ssh docs")
		w.Inside("cat docs/key", "--read", w.Home, "--read", "docs").Exits(125).Says("link").Omits(secret)
		w.Inside("cat docs/key", "--read", w.Home, "--read", w.Path("~/.ssh")).OK().Says(secret)
	})
}

func TestAGitDirectoryThatNamesTheWorkspaceCannotVouchForAnother(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, `repo ~/other; put ~/other/objects/blob `+secret+`
			put ~/forged/commondir ~/other; put ~/forged/gitdir $PWD/.git; rm -r .git; put .git "gitdir: $HOME/forged"`)
		unseen(w, "cat ~/other/objects/blob")
	})
}

func TestMoreKindsOfSecretsAreHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		unseen(w, "cat "+w.Write(".envrc", secret))
		unseen(w, "cat "+w.Write("~/data/.env", secret), "--read", w.Path("~/data"))
		unseen(w, "cat "+w.Write("~/data/inner/key", secret), "--read", w.Path("~/data/inner"), "--hide", w.Path("~/data"))
		for path := range strings.FieldsSeq(".aws/credentials .gnupg/key .netrc .npmrc .config/gh/hosts.yml .claude/.credentials.json .mozilla/cookies .bash_history") {
			unseen(w, "cat "+w.Write("~/"+path, secret), "--read", w.Home)
		}
		w.Env = append(w.Env, "https_proxy=http://user:"+secret+"@127.0.0.1:1")
		unseen(w, "env", "--net", "host")
	})
}

func TestAHiddenFileThatGitTracksIsUnreadable(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("key", secret)
		w.Inside("cat key", "--hide", "key").OK().Omits(secret)
		w.Outside("git init -q; git add key")
		refused(w, "cat key", "--hide", "key")
	})
}

func TestARunWithCredentialsReadsNoCacheThatOthersWrote(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/.cache/pip")
		w.Write("~/.npmrc", "")
		w.Write(".env", "")
		w.Inside("echo planted > ~/.cache/pip/file").OK()
		w.Inside("cat ~/.cache/pip/file", "--env", "MODE=fast").Says("planted")
		for _, flags := range [][]string{
			{"--env", "API_TOKEN=made-up"},
			{"--env", "T=made0up1a2b3c4d5e6f7"},
			{"--env", "DATABASE=postgres://user:made-up@localhost"},
			{"--read", w.Path("~/.npmrc")},
			{"--unhide", ".env"},
			{"--socket", w.Mkdir("~/run")},
		} {
			w.Inside("cat ~/.cache/pip/file", flags...).Fails()
		}
	})
}

func TestAnotherUsersRepositoryInASharedDirectoryIsNoWorkspace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make another user's files")
	}
	w := jailtest.As(t, 0)
	w.Dir = w.Mkdir("mine")
	w.Write("beside", secret)
	w.Outside("mkdir ../.git; chmod 1777 ..")
	w.Inside("cat ../beside").OK().Says(secret)
	w.Outside(fmt.Sprint("chown ", jailtest.OrdinaryUser, " ../.git"))
	unseen(w, "cat ../beside")
}

// The command line has no flag for a reused /tmp, so this goes through the library.
func TestALinkDoesNotLeadAReusedTmpToTheHost(t *testing.T) {
	t.Setenv("TMPDIR", "/tmp") // so that the workspace's mount point lies in the reused directory
	w := jailtest.As(t, os.Geteuid())
	t.Setenv("HOME", w.Home)
	run := func(temp string) error {
		return jail.Command(jail.Policy{Files: jail.Files{Workspace: w.Workspace, Access: jail.AccessWrite, TempDir: temp}}, "true").Run()
	}
	if err := run(w.Mkdir("~/plain")); err != nil {
		t.Fatal(err)
	}
	w.Outside("mkdir ~/victim ~/reused; ln -s ~/victim link; ln -s ~/victim ~/reused/" + filepath.Base(w.Root))
	for _, temp := range []string{"link", "~/reused"} {
		if err := run(w.Path(temp)); err == nil || w.Outside("ls ~/victim").Stdout != "" {
			t.Errorf("with %s as /tmp, the link was followed: %v", temp, err)
		}
		w.Outside("rm -rf ~/victim/*")
	}
}
