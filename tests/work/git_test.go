package work

import (
	"testing"
	"time"
)

func repo(w *world) {
	w.Need("git")
	w.Outside("git init -q; echo one > file; git add -A; git commit -qm first")
}

func clean(w *world) {
	w.T.Helper()
	if status := w.Outside("git status --porcelain").Stdout; status != "" {
		w.T.Errorf("the tree is not clean:\n%s", status)
	}
}

func TestCommitWithTheUsersIdentityAndIgnores(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Write("~/work.inc", "[user]\n\temail = \"work@example.com\" ; at work\n")
		w.Write("~/.config/git/ignore", "*.swp\n")
		w.Write("~/.gitconfig", "\ufeff"+w.Read("~/.gitconfig")+"[includeIf \"gitdir:~/src/\"]\r\n\tpath = work.inc\r\n"+
			"[includeIf \"gitdir:~/else/\"]\npath = none\n[credential]\nhelper = store\n[http]\nextraHeader = Bearer token\n")
		w.Write(".env", "secret")
		w.Write("sub dir/.env.local", "secret")
		silent(t, w.Inside("echo two > file; touch a.swp; git add -A; git commit -qm second; git config --global -l").Omits("credential", "Bearer"))
		w.Outside("git show --stat --format='%an <%ae>'").Says("Test User <work@example.com>", "1 file changed").Omits(".env", "swp")
	})
}

func TestATrackedEnvFileIsShownButCannotBeForged(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".env.test", "tracked")
		repo(w)
		w.Write(".env", "made-up")
		w.Inside("cat .env.test; git add -f .env").OK().Says("tracked")
		w.Inside("cat .env").Omits("made-up").Says("--unhide .env")
		w.Outside("git update-index --index-version 4; echo edited > .env.test")
		w.Inside("cat .env.test").OK().Says("edited")
	})
}

func TestLinkedWorktree(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Outside("git worktree add -q ../linked; git worktree add -q ../third; echo private > untracked")
		w.Dir = w.Path("~/src/linked")
		silent(t, w.Inside("echo two > file; git commit -qam second; git gc -q"))
		w.Inside("git worktree prune; git gc --prune=now")
		for _, script := range []string{"cat ../project/untracked", "echo x > .git", "echo x > $(git rev-parse --git-dir)/commondir"} {
			w.Inside(script).Fails()
		}
		w.Inside("touch ../project/.git/hooks/x").Says("held")
		w.Outside("test ! -e ../project/.git/hooks/x; git -C ../project log --format=%s linked; git -C ../third status").Says("second")
		w.Dir = w.Workspace
		w.Inside("git worktree add ../x").Fails()
		silent(t, w.Inside("git worktree add -q inner; cd inner; git commit -q --allow-empty -m inner"))
		w.Outside("git -C inner log -1").Says("inner")
	})
}

func TestSubmodule(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Outside("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib deps/lib; git commit -qm lib")
		silent(t, w.Inside("cd deps/lib; git commit -q --allow-empty -m inner; cd ../..; git commit -qam outer"))
		w.Inside("touch .git/modules/deps/lib/hooks/x").Fails()
		w.Dir = w.Path("deps/lib")
		silent(t, w.Inside("git commit -q --allow-empty -m again"))
		w.Inside("cat ../../file").Fails()
		w.Outside("git log --format=%s").Says("again\ninner\n")
	})
}

func TestASettingThatGitCannotSaveIsExplained(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Outside("git branch other")
		w.Inside("git branch -u other", "--protect", ".git/config").Says("could not save", "--unprotect .git/config")
		w.Outside("test ! -e .git/config.lock; git config -l").Omits("branch.")
	})
}

func TestInitAndClone(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("git")
		silent(t, w.Inside("git init -q; echo one > file; git add -A; git commit -qm first"))
		w.Write(".vscode/settings.json", "{}")
		w.Write(".claude/settings.json", "{}")
		w.Outside("git add -A; git commit -qm settings")
		silent(t, w.Inside("git clone -q . copy; git clone -q --bare . bare.git"))
		w.Dir = w.Path("copy")
		clean(w)
		w.Outside("git pull -q")
	})
}

func TestCheckoutStashAndRebaseSwitchTrackedEditorFiles(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		const file = ".vscode/settings.json"
		w.Outside("git branch bare; mkdir .vscode; echo main > " + file + "; git add -A; git commit -qm main; git gc -q\n" +
			"git checkout -qb other; echo other > " + file + "; touch .vscode/more; git add -A; git commit -qm other\n" +
			"git checkout -qb topic main; echo two > file; git commit -qam topic")
		for _, step := range [][2]string{
			{"git checkout other", "other\n"},
			{"git checkout bare", ""},
			{"git checkout topic", "main\n"},
			{"git rebase other", "other\n"},
			{"git checkout main; git checkout other; git checkout main", "main\n"},
		} {
			w.Inside(step[0]).OK()
			if clean(w); step[1] != "" && w.Read(file) != step[1] {
				t.Fatalf("after %s the file holds %q", step[0], w.Read(file))
			}
		}
		w.Write(file, "edited\n")
		w.Inside("git stash").OK()
		clean(w)
		time.Sleep(20 * time.Millisecond) // past the clock tick in which the stash was made
		w.Inside("git stash pop").OK()

		w.Inside("echo evil > "+file+"; echo evil > .vscode/tasks.json; git add -A; git commit -qm evil").OK().Says("unchanged", "jail held restore")
		if w.Read(file) != "edited\n" || w.Exists(".vscode/tasks.json") {
			t.Errorf("the command's own version reached the host: %q", w.Read(file))
		}
	})
}

func TestADeepNewRepositoryThatGitWouldEnterIsVetted(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Inside(`mkdir -p node_modules/x; cd node_modules/x; git init -q; git commit -q --allow-empty -m x; cd ../..
			git add node_modules/x; git -C node_modules/x config core.fsmonitor "touch $PWD/ran"`).OK().Says("run code")
		w.Outside("git status")
		if w.Exists("ran") {
			t.Error("git ran the command's code outside")
		}
		w.Outside(`git -C node_modules/x config core.fsmonitor "touch $PWD/ran; true"; git status; test -e ran`)
	})
}

func TestWorktreesInsideABareRepository(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Outside("git clone -q --bare . ../b.git; cd ../b.git; git worktree add -q main; git worktree add -q other; echo private > other/notes")
		w.Dir = w.Path("~/src/b.git/main")
		silent(t, w.Inside("git commit -q --allow-empty -m second"))
		for _, script := range []string{"cat ../other/notes", "touch ../other/new"} {
			w.Inside(script).Fails()
			w.Outside(script)
		}
	})
}

func TestClonesAndWorktreesThatARunMadeCanBeRemoved(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".claude/settings.json", "{}")
		repo(w)
		silent(t, w.Inside("git clone -q -c advice.detachedHead=false . build/dep; git worktree add -q .trees/x"))
		silent(t, w.Inside("cd .trees/x; git commit -q --allow-empty -m x"))
		silent(t, w.Inside("rm -rf build; git worktree remove .trees/x"))
		clean(w)
	})
}

func TestASplitIndex(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".env", "tracked")
		w.Write(".gitignore", "node_modules\n")
		repo(w)
		w.Outside("git update-index --split-index")
		w.Inside("cat .env").Says("tracked")
		w.Inside("mkdir -p node_modules/x; touch node_modules/x/a node_modules/x/.mcp.json").OK().Omits("jail:")
		w.Inside("git add -f node_modules/x/a; git update-index --split-index").OK().Says("node_modules/x/.mcp.json", "moved it out")
	})
}

func TestSwitchingEditorFilesKeepsModesAndStashedFiles(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".vscode/run.sh", "#!/bin/sh\n")
		repo(w)
		w.Outside("echo : >> .vscode/run.sh; git commit -qam second; sleep 0.05")
		w.Inside("git checkout HEAD~").OK()
		clean(w)
		w.Write(".vscode/launch.json", "mine")
		w.Inside("git stash -u; sleep 0.05").OK()
		w.Inside("git stash pop").OK()
		if w.Read(".vscode/launch.json") != "mine" {
			t.Error("the stashed file did not come back")
		}
	})
}

func TestAnEditThatGitDiscardsFromAnEditorFileIsSaved(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".vscode/settings.json", "committed")
		repo(w)
		w.Outside("echo my edit > .vscode/settings.json; sleep 0.05")
		w.Inside("git checkout .vscode").OK()
		clean(w)
		w.Outside("grep -r 'my edit' ~/.local/state/jail/held")
	})
}
