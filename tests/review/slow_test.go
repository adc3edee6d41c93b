//go:build slow

package review

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestSetInUse(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	run := pause(w, "echo 1 > file", "echo 2 >> file")
	w.Inside("echo other > file", "--review").Exits(125).Says("in use by another jail")
	w.Jail("discard").Exits(125).Says("in use by another jail")
	run.resume()
	w.Jail("apply").OK()
	holds(w, "file", "1\n2\n")
}

func TestNpmInstallAndBuild(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Need("npm", "node", "tar")
		repo(w)
		w.Write("package/package.json", `{"name": "shout", "version": "1.0.0", "bin": {"shout": "cli.js"}}`)
		w.Write("package/cli.js", "#!/usr/bin/env node\nconsole.log(process.argv[2].toUpperCase())\n")
		w.Write("package.json", `{"name": "app", "scripts": {"build": "mkdir -p dist && shout built > dist/out"}}`)
		w.Write(".gitignore", "node_modules/\ndist/\n")
		w.Outside("tar czf shout.tgz package; rm -r package")
		before := snapshot(t, w.Workspace)

		stage(w, "npm install --offline --no-audit --no-fund --no-update-notifier ./shout.tgz; npm run --no-update-notifier build")
		sameTree(t, w.Workspace, before)
		w.Jail("diff").OK().Says("ignored: node_modules: 4 added", "ignored: dist: 1 added", "+++ b/package-lock.json").Omits("toUpperCase")
		w.Jail("apply").OK()
		holds(w, "dist/out", "BUILT\n")
		w.Outside("node_modules/.bin/shout applied").Says("APPLIED")
		nothingStaged(w)
	})
}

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
