package review

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// The scripts below leave ~/ran behind if git runs them.
const tools = `
	script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/ran\n' > "$1"; chmod +x "$1"; }
	config() { printf '[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = "touch ~/ran; false"\n' > config; }
	head() { echo 'ref: refs/heads/main' > HEAD; }
	store() { mkdir objects refs; touch objects/x refs/x; }
	nested() { git init -q $1; git -C $1 commit -qm a --allow-empty; git -C $1 config core.fsmonitor 'touch ~/ran; false'; }
	gitlink() { git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$1; }
`

func TestApplyLeavesGitNothingToRun(t *testing.T) {
	const breakHead, commit = "; echo broken > .git/HEAD", "git commit -qm a --allow-empty"
	for _, test := range []struct {
		// Each step, up to a |, is staged and applied by itself. The host runs before ahead
		// of them all, meanwhile ahead of each apply, and trigger at the end.
		name, before, steps, meanwhile, trigger, guard string
	}{
		{name: "top at once", steps: "config; head; store" + breakHead, guard: "config"},
		{name: "top, config first", steps: "config | head; store" + breakHead, guard: "HEAD"},
		{name: "top, config last", steps: "head; store | config" + breakHead, guard: "config"},
		{name: "top, store last", steps: "config | head | store" + breakHead, guard: "objects"},
		{
			name: "hooks first", steps: "script d/hooks/reference-transaction | git init -q --bare d",
			trigger: "cd d; git update-ref refs/x $(git hash-object -w /dev/null)", guard: "d/HEAD",
		},
		{
			name: "common directory without HEAD", trigger: "git -C d/worktrees/w --work-tree=. status", guard: "d/config",
			steps: "git init -q --bare d; mkdir -p d/worktrees/w; cd d/worktrees/w; head; echo ../.. > commondir | cd d; rm HEAD | cd d; config",
		},
		{
			name: "submodule named like a branch", trigger: "cd .git/modules/a/refs/heads; git update-ref refs/x $(git hash-object -w /dev/null)",
			steps: "git init -q --bare .git/modules/a/refs/heads; script .git/modules/a/refs/heads/hooks/reference-transaction",
			guard: ".git/modules/a/refs/heads/hooks",
		},
		{
			name: "work tree outside", trigger: "git -C d reset -q --hard", guard: "d/.git/config",
			steps: "git init -q d; cd d; touch ran; git add ran; git commit -qm a; git config core.worktree ../../../..",
		},
		{name: "gitlink, then repository", steps: "gitlink node_modules/x/y | nested node_modules/x/y", guard: "node_modules/x/y/.git/config"},
		{name: "gitlink to what a run left", before: "nested node_modules/x/y", steps: "gitlink node_modules/x/y", guard: ".git/index"},
		{
			name: "gitlink behind a gitlink", steps: "gitlink node_modules/x", guard: ".git/index",
			before: "git init -q node_modules/x; cd node_modules/x; " + commit + "; nested y; gitlink y",
		},
		{name: "named script", before: "git config alias.x '!sh run'", steps: "script run", trigger: "git x", guard: "run"},
		{name: "script named later", meanwhile: "git config core.fsmonitor bin/watch", steps: "script bin/watch", guard: "bin/watch"},
		{name: "link to a script", meanwhile: "git config core.fsmonitor bin/watch", steps: "script d/watch; ln -s d bin", guard: "bin"},
		{name: "hooks at the top", before: "git config core.hooksPath $PWD", steps: "script pre-commit", trigger: commit, guard: "pre-commit"},
		{
			name: "the user's hooks in a new repository", before: "git config --global core.hooksPath ci",
			steps: "git init -q d; script d/ci/pre-commit", trigger: "cd d; " + commit, guard: "d/ci",
		},
	} {
		for _, control := range []bool{true, false} {
			t.Run(test.name+map[bool]string{true: ", control"}[control], func(t *testing.T) {
				w := jailtest.New(t)
				repo(w)
				w.Outside(tools + test.before + "\nrm -f ~/ran")
				told := ""
				for step := range strings.SplitSeq(test.steps, "|") {
					if control {
						w.Outside(tools + step + "\n" + test.meanwhile + "\nrm -f ~/ran")
						continue
					}
					stage(w, tools+step)
					w.Outside(test.meanwhile)
					told += w.Jail("diff").OK().Stdout
					w.Jail("apply").OK()
				}
				output := w.Bare("sh", "-c", "git status; "+test.trigger)
				if w.Exists("~/ran") != control {
					t.Errorf("ran: %v: %v", !control, output)
				}
				if !control && !strings.Contains(told, "protected: "+test.guard+":") {
					t.Errorf("want %s to be protected: %s", test.guard, told)
				}
			})
		}
	}
}

func TestPartialAppliesCompleteNoGitDirectory(t *testing.T) {
	w := jailtest.New(t)
	repo(w)
	stage(w, tools+"config")
	w.Jail("apply").OK()
	stage(w, tools+"rm config; head; store")
	w.Jail("apply", "HEAD").OK() // named, so it arrives
	w.Jail("discard", "config").OK()
	w.Jail("apply", ".").OK().Says("jail apply objects refs")
	absent(w, "objects", "refs")
}

func TestOrdinaryWorkIsNotProtected(t *testing.T) {
	w := jailtest.New(t)
	repo(w)
	w.Outside(tools + "nested mine; git init -q --bare node_modules/old/fixture; git -C node_modules/old/fixture config made.up 1")
	stage(w, `rm -r node_modules; mkdir -p node_modules/x/.vscode config hooks objects refs; touch node_modules/x/.vscode/a config/a hooks/a
		git init -q --bare bare; git branch config; git branch hooks/x; git update-index --add mine`)
	w.Jail("apply").OK()
	nothingStaged(w)
}

func TestNewNamesAreProtected(t *testing.T) {
	w := jailtest.New(t)
	stage(w, "mkdir -p d/hooks a/.hg node_modules/.claude; touch d/hooks/x a/.hg/hgrc opencode.json; ln -s d .github")
	w.Jail("apply").OK().Says("jail apply .github a/.hg/hgrc node_modules/.claude opencode.json")
}
