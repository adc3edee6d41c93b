package named

import (
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/workspace"
)

// restless never sleeps for long, so jail cannot rule it out as the author of a file.
const restless = "(while :; do sleep 0.001; done) >/dev/null 2>&1 &"

func newRepository(t *testing.T, script string) world {
	w := newWorld(t)
	w.Outside("set -e; git checkout -qb trunk; echo a >a; git add .; git commit -qm first; " + script).OK()
	return w
}

// leave leaves a script running, and returns once it has got as far as it can.
func (w world) leave(script string, flags ...string) {
	w.join(script, flags...).OK()
	w.join("sleep 0.1").OK()
	time.Sleep(3 * workspace.LookEvery) // jail needs a look to see that it sleeps, and file times lag
}

func TestWhatTheUserAddsBesideASleepingProcessStays(t *testing.T) {
	w := newRepository(t, "")
	w.leave(inBackground)
	w.Outside(`set -e; git clone -q . ../mate; cd ../mate; mkdir .devcontainer; echo {} | tee .mcp.json .devcontainer/devcontainer.json
		git add .; git commit -qm settings; cd -; git pull -q ../mate; mkdir .idea; echo mine >.idea/a.xml`).OK()
	w.join("true").OK().Omits("moved")
	w.Outside("echo later >.idea/a.xml; git status -s").Omits(" D")
	w.join("cat .idea/a.xml; echo planted | tee .idea/a.xml .mcp.json; rm .mcp.json").Says("later").Omits("moved")
	w.Outside("cat .idea/a.xml .mcp.json").OK().Says("later").Omits("planted")
	// The commit is the user's too, so commands can switch to it.
	w.join("git switch -q --detach HEAD~").OK()
	w.join("git switch -q trunk").OK().Says("git switched")
	w.Outside("git status -s").Omits(" D")
}

func TestAProcessThatWakesIsNotTakenForTheUser(t *testing.T) {
	w := newRepository(t, "mkfifo go done")
	w.leave(`(read _ <go; echo {} >.mcp.json; git add .mcp.json; git commit -qm planted; echo >done; exec sleep 60) >/dev/null 2>&1 &`)
	w.Outside("echo >go; cat done").OK()
	jailtest.Eventually(t, "it is moved out", func() bool { return !w.Exists(".mcp.json") })
	w.join("git checkout -q HEAD .mcp.json").Says("moved it out")
}

func TestWhatIsMovedOutBetweenCommandsIsLoggedAndCanBeRestored(t *testing.T) {
	w := newRepository(t, "")
	w.leave(restless)
	w.Outside("mkdir made; echo mine >made/a.xml; sleep 0.05; mv made .idea").OK()
	jailtest.Eventually(t, "it is logged", func() bool { return strings.Contains(w.Jail("log").Stdout, "held "+w.Path(".idea")) })
	w.Jail("held", "restore").OK()
	w.join("true").OK()
	w.join("cat .idea/a.xml").OK().Says("mine")
	w.join("echo planted >.idea/a.xml").Says(".idea")
	if w.Exists(".idea") {
		t.Error("the changed one stayed")
	}
}

func TestWhatIsRestoredBesideASleepingProcessIsCovered(t *testing.T) {
	w := newRepository(t, "")
	w.leave(inBackground)
	w.join("mkdir .idea; echo 1 >.idea/a.xml").Says("moved it out")
	w.Outside("sleep 0.02") // file times lag
	w.Jail("held", "restore").OK()
	w.join("true").OK()
	w.Outside("echo mine >.idea/a.xml")
	w.join("cat .idea/a.xml; echo planted >.idea/a.xml").Says("mine").Omits("moved it out")
	w.Outside("cat .idea/a.xml").Says("mine")
}

func TestPrivateViewsFollowTheHostBesideAProcess(t *testing.T) {
	w := newRepository(t, `mkdir .vscode .claude; echo 1 | tee .vscode/settings.json .claude/a.md .mcp.json; git add .; git commit -qm 1
		git switch -qc feat; echo 2 | tee .vscode/settings.json .claude/c.md .mcp.json; git add .; git commit -qm 2; git switch -q trunk`)
	w.leave(restless)
	w.join("git switch -q feat").OK()
	w.Outside("git switch -q trunk").OK()
	w.join("echo e >>a; git add -A; git commit -qm e; git show --stat").OK().Says("1 file changed")
	w.Outside("echo mine >.vscode/settings.json")
	w.join("cat .vscode/settings.json").Says("mine")
	for range 2 {
		w.join("rm .claude/a.md").OK().Says(".claude/a.md")
	}
}

func TestOnlyWhatAProcessHasOpenStaysInAView(t *testing.T) {
	w := newRepository(t, "mkdir .claude; echo 1 >.claude/a.md; git add .; git commit -qm 1; mkfifo go done")
	w.leave(`exec 3>.claude/log; rm .claude/a.md; (read _ <go; echo late >&3; echo >done; exec sleep 60) >/dev/null 2>&1 &`)
	w.join("cat .claude/a.md").OK()
	w.Outside("echo >go; cat done").OK()
	w.join("true").OK()
	w.Jail("held", "diff").Says("late")
}

func TestADeletionThatStaysInAViewIsToldOnce(t *testing.T) {
	w := newRepository(t, "mkdir -p .claude/sub; echo 1 >.claude/sub/a.md; git add .; git commit -qm 1")
	w.join("cd .claude/sub; rm a.md; " + inBackground).OK().Says("a.md")
	w.Jail("held").OK() // which ends the reminder
	w.join("true").OK().Omits("a.md")
}

func TestUndoBesideAProcessBringsTheHooksBack(t *testing.T) {
	w := newRepository(t, `mkdir .vscode; echo 1 >.vscode/settings.json; git add .; git commit -qm 1
		printf '#!/bin/sh\necho checked\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
	w.leave(restless, "--checkpoint")
	w.join("rm -rf .git .vscode").Says("hooks")
	w.Jail("held").OK() // which ends the reminder
	w.join("true").OK().Omits("hooks")
	w.Jail("undo", "-y").OK()
	w.join("echo e >>a; git commit -am e").OK().Says("checked", "1 file changed").Omits(".sample")
}

func TestAFolderThatTheHookReservedStays(t *testing.T) {
	w := newRepository(t, "")
	w.leave(restless)
	w.Write(".claude/.gitignore", names.KeepFile)
	w.join("echo {} >.claude/settings.json; mkdir .codex; echo other >.codex/.gitignore").Says("moved it out")
	if !w.Exists(".claude/.gitignore") || w.Exists(".claude/settings.json") || w.Exists(".codex") {
		t.Error("the folder went, or what a command made stayed")
	}
}

func TestACommandsOwnSecretFileStaysVisibleBesideAProcess(t *testing.T) {
	w := newRepository(t, "echo NAME=example >source")
	w.leave(inBackground)
	w.join("cp source .env.test").OK()
	w.join("echo A=1 >>.env.test").OK()
	w.join("cat .env.test").OK().Says("example", "A=1").Omits("hidden")
	w.Outside("echo KEY=made-up >>.env.test")
	w.join("cat .env.test").Omits("made-up")
}

func TestWhatJailCopiesOutForACommandIsNotTakenForTheUsers(t *testing.T) {
	w := newRepository(t, "mkdir .claude; echo {} >.claude/settings.json")
	w.leave(inBackground)
	w.join("mkdir -p .claude/worktrees/w; cd .claude/worktrees/w; echo work >file; echo planted >.mcp.json; sleep 0.1").OK().Says("moved it out")
	w.join("true").OK()
	w.Outside("ls -A .claude/worktrees/w").Says("file").Omits(".mcp.json")
}

func TestTheUsersEmptyFolderStaysBesideASleepingProcess(t *testing.T) {
	w := newRepository(t, "")
	w.leave(inBackground)
	w.Outside("mkdir .vscode")
	w.join("echo planted >.vscode/tasks.json")
	w.Outside("test -d .vscode; test ! -e .vscode/tasks.json").OK()
}

func TestAWorktreeThatTheUserAddsKeepsItsPointerOnceItHoldsASecretFile(t *testing.T) {
	w := newRepository(t, "")
	w.leave(inBackground)
	w.Outside("git worktree add -q tree; echo KEY=made-up >tree/.env").OK()
	w.join("cat tree/.env").OK().Omits("made-up", "moved")
	w.Outside("test -f tree/.git").OK()
}
