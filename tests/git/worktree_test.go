package git

import (
	"strings"
	"testing"
)

func TestWorktreesWhereClaudeCodeKeepsThem(t *testing.T) {
	for name, before := range map[string]string{
		"without .claude":    "true",
		"with .claude":       "mkdir .claude; echo {} > .claude/settings.json; git add -A; git commit -qm settings",
		"with its worktrees": "mkdir -p .claude/worktrees; echo {} > .claude/settings.json; git add -A; git commit -qm settings",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Outside(before)
				silent(w, "git worktree add -q .claude/worktrees/a; cd .claude/worktrees/a; echo two > file; git commit -qam two; echo three > file")
				w.Outside("git -C .claude/worktrees/a diff").Says("-two", "+three")
				silent(w, "cd .claude/worktrees/a; git commit -qam three")
				w.Jail("why", "write", ".claude/worktrees/a/file").OK()
				w.Jail("why", "write", ".claude/worktrees/a/.mcp.json").Exits(1)
				w.Inside("echo x > .claude/worktrees/a/.mcp.json; echo x > .claude/x").OK()
				w.Outside("test ! -e .claude/worktrees/a/.mcp.json; test ! -e .claude/x")
				w.Inside("git worktree remove .claude/worktrees/a").OK()
				w.Outside("git worktree list; git log a").Says("three").Omits("worktrees/a")
			})
		})
	}
}

func TestAWorktreeOfTheUsersIsRemoved(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".gitignore", ".env\n.trees\n")
		w.Write(".claude/settings.json", "{}")
		w.Write("app/.mcp.json", "{}")
		w.Outside("git add -A; git commit -qm settings; for t in a b c; do git worktree add -q .trees/$t; done; echo made-up > .trees/a/.env")
		w.Inside("git worktree remove .trees/a; test ! -e .trees/a").OK().Says(".trees/a/.env").Omits("error")
		w.Outside("git worktree list; ls .trees .git/worktrees; git fsck").Omits("trees/a", "\na\n")
		w.Jail("held", "diff").Says("+made-up")

		// What a command puts in its place is new.
		w.Inside("git worktree remove .trees/b; mkdir -p .trees/b/.claude; echo x > .trees/b/.claude/settings.json; sleep 0.05").OK()
		w.Outside("test ! -e .trees/b/.claude")

		agent := w.Start("sh", "-c", "cd .trees/c; echo ready; read -r _").Expect("ready")
		w.Inside("git worktree remove .trees/c").Fails().Says("--unprotect .trees/c")
		agent.Finish()
		w.Outside("test -e .trees/c/.claude/settings.json")
	})
}

func TestSettingsCannotHideInANewFolderOfWorktrees(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".claude/settings.json", "{}")
		w.Inside("ln -s . .claude/worktrees").OK().Says("held")
		w.Inside("mkdir -p .claude/worktrees/a/.claude; chmod 700 .claude/worktrees/a; cd .claude/worktrees/a; echo x | tee note .claude/settings.json; git init -q; git config core.fsmonitor x").OK()
		w.Outside("cd .claude/worktrees/a; test -e note; test $(stat -c %a .) = 700; test -d .git/refs/heads; test ! -e .claude; cat .git/config").Omits("fsmonitor")
	})
}

func TestAWorktreeThatTheUserAddsMeanwhileIsNotPruned(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		r := pause(w, "true", until("! test -w .git/worktrees/other")+"; git worktree prune || true")
		w.Outside("git worktree add -q ../other; cd ../other; echo two > file; git add file")
		resume(r).OK()
		w.Outside("git -C ../other diff --cached").Says("+two")
	})
}

func TestTheNameOfWhatTheUserRemovesMeanwhileCanBeUsedAgain(t *testing.T) {
	for name, c := range map[string]struct{ before, remove, again, gitDir string }{
		"a worktree beside": {"git worktree add -q --detach ../tree", "git worktree remove ../tree", "git worktree add -q --detach build/tree", ".git/worktrees/tree"},
		"a worktree within": {"git worktree add -q --detach build/tree", "git worktree remove build/tree", "git worktree add -q --detach build/tree", ".git/worktrees/tree"},
		"a clone":           {"git clone -q . build/tree", "rm -rf build/tree", "git clone -q . build/tree", "build/tree/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write(".gitignore", "build\n")
				w.Write(".mcp.json", "{}")
				w.Outside("git add -A; git commit -qm settings; " + c.before)
				// The host's git config has jail check all covers again, and the command waits for that.
				r := pause(w, "true", c.again+"; echo made; read -r _; "+until("test -L .git/config")+`
					echo two > build/tree/file; git -C build/tree commit -qam two
					mkdir -p build/tree/.vscode `+c.gitDir+`/hooks; echo x > build/tree/.vscode/tasks.json
					printf '[core]\nfsmonitor = x\n' >> `+c.gitDir+`/config.worktree; echo x >> build/tree/.mcp.json
					install file `+c.gitDir+`/hooks/pre-commit`)
				w.Outside(c.remove)
				r.Say("")
				r.Expect("made")
				w.Outside("git config user.name Other")
				resume(r).OK().Omits("replaced build", "replaced .git/worktrees")
				w.Outside("git fsck; git -C build/tree log; cat " + c.gitDir + "/config*").Says("two").Omits("fsmonitor")
				w.Outside("test ! -e build/tree/.vscode; test ! -e build/tree/.mcp.json; test ! -e " + c.gitDir + "/hooks/pre-commit")
			})
		})
	}
}

func TestAWorktreeThatTheUserAddsAgainIsNotPruned(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git worktree add -q --detach ../other")
		kept := until("! test -w .git/worktrees/other")
		r := pause(w, "true", kept+"; echo kept; read -r _; "+kept+"; git worktree prune || true")
		const again = "git worktree remove ../other; git worktree add -q --detach ../other"
		w.Outside(again)
		r.Say("")
		r.Expect("kept")
		w.Outside(again + "; cd ../other; echo two > file; git add file")
		resume(r).OK()
		w.Outside("git -C ../other diff --cached").Says("+two")
	})
}

func TestACloneThatBorrowsObjects(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git clone -q --shared . ../shared; git clone -q --reference ../shared . ../chained; git init -q ../secret; cd ../secret; git commit -q --allow-empty -m private; git write-tree; git gc -q; git -C ../project gc -q")
		for _, clone := range []string{"shared", "chained"} {
			w.Dir = w.Path("~/src/" + clone)
			silent(w, "git commit -q --allow-empty -m second")
			silent(w, "git log -p; git fsck; test ! -e ../project/file; test ! -w ../project/.git/objects")
		}
		// A command cannot choose what a later one is shown, there or in a clone.
		const readAll = "git cat-file --batch --batch-all-objects"
		private := strings.TrimSpace(w.Outside("git -C ../secret rev-parse HEAD").Stdout)
		forge := "echo $HOME/src/secret/.git/objects >> .git/objects/info/alternates; echo " + private + " > .git/refs/heads/x"
		w.Inside(forge).OK().Says("took out")
		w.Outside("git log -1 main; cat .git/objects/info/alternates").Omits("secret")
		w.Outside("rm .git/objects/info/alternates; " + forge) // as after a run that was killed
		w.Inside(readAll).Omits("private").Says("--read")
		w.Inside(readAll, "--read", "../secret/.git/objects").OK().Says("private")

		// Nor can a repository that came as an archive, or that knows none of the commits.
		for name, prepare := range map[string]string{
			"old":    forge + "; touch -d 2020-01-01 .git/objects/info/alternates",
			"future": forge + "; touch -d 2040-01-01 .git/objects/info/alternates",
			"guess":  forge + "; git hash-object -t tree /dev/null > .git/refs/heads/x",
		} {
			w.Dir = w.Mkdir("~/src/" + name)
			w.Outside("git init -q; " + prepare + "; " + readAll).Says("private")
			w.Inside(readAll).Omits("private")
		}
	})
}

func TestACloneThatBorrowsByAPathWithDotDot(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/src/start/deep/notes", "private")
		w.Mkdir("~/src/unrelated")
		w.Outside("cd ../start/deep; git clone -q --shared ../../project ../../shared; cat ../../shared/.git/objects/info/alternates").Says("deep/../..")
		w.Dir = w.Path("~/src/shared")
		silent(w, "git log -p; git fsck; test ! -e ../start/deep/notes; git clone -q . copy; git -C copy log")
		// A command cannot learn in this way which folders exist.
		w.Inside("echo $HOME/src/unrelated/../project/.git/objects >> .git/objects/info/alternates").OK().Says("took out")
		w.Inside("git log; test ! -e ../unrelated").OK()
	})
}

func TestRemovingAWorktreeLeavesTheOneAroundIt(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git worktree add -q outer; cd outer; echo work > work; git worktree add -q mine")
		silent(w, "cd outer; git worktree add -q inner; git worktree remove inner; git worktree remove mine")
		w.Outside("cd outer; cat work; git status --short; git worktree list").Says("work\n?? work\n").Omits("inner", "mine")
	})
}
