package work

import (
	"strings"
	"testing"
)

func addToGitconfig(w *world, settings string) {
	w.Write("~/.gitconfig", w.Read("~/.gitconfig")+settings)
}

func TestGitSettingsComeAlongLessCredentials(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		addToGitconfig(w, `[gc]
			auto = 0
			pruneExpire = never
		[url "https://git.example.com/"]
			insteadOf = work:
		[url "git@example.com:"]
			insteadOf = https://example.com/
		[url "https://made-up@example.org/"]
			insteadOf = https://example.org/
		[alias]
			hello = !echo hello
			login = !curl -u me:made-up example.com
			ping = !curl -H 'X-Api-Key: made-up' example.com
			post = !curl https://example.com/hook/made-up/0123456789abcdefXYZ
		[forge]
			token = made-up
			user = tester
		[crypt]
			salt = made-up
		[http "https://example.com"]
			extraHeader = X-Ours: made-up
			proxy = http://proxy.example.com
		[credential]
			helper = !echo made-up
		`)
		kept := []string{"gc.auto=0", "gc.pruneexpire=never", "insteadof=work:", "alias.hello", "forge.user"}
		w.Outside("git config -l").Says(kept...).Says("made-up")
		silent(t, w.Inside("git config -l").Says(kept...).Omits("made-up", "proxy", "git@"))
		w.Inside("git config -l", "--env", "SSH_AUTH_SOCK=/run/agent").OK().Says("git@")
		w.Inside("git config -l", "-p", "untrusted").OK().Says("Test User").Omits(kept...)
		w.Jail("run", "--dry-run").OK().Says("forge.token", "alias.login", "credential.helper", "url.*.insteadof").Omits("made-up", "forge.user")
	})
}

func TestTheUsersHooksRunAndAreReadOnly(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Write("~/scanner/scan", "#!/bin/sh\n! git diff --cached | grep LEAK\n")
		w.Write("~/scanner/notes", "made-up")
		w.Write("~/.githooks/.env", "made-up")
		w.Outside("ln -s ../scanner/scan ~/.githooks/pre-commit")
		addToGitconfig(w, "[core]\nhooksPath = ~/.githooks\n")
		const commit = "echo LEAK > file; git commit -qam leak"
		w.Bare("sh", "-ec", commit).Fails().Says("+LEAK")
		w.Inside(commit).Fails().Says("+LEAK")
		silent(t, w.Inside("echo fine > file; git commit -qam fine"))
		w.Inside("touch ~/.githooks/post-commit").Fails()
		w.Inside("cat ~/.githooks/.env ~/scanner/notes").Omits("made-up")
		w.Inside("ls ~/.githooks", "-p", "untrusted").Fails()
	})
}

func TestGitSettingsThatACommandCouldWriteShowNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		hook := w.Write("~/private/pre-commit", "#!/bin/sh\necho made-up\n")
		w.Inside(`printf '[core]\nhooksPath=~/private\n[commit]\ntemplate=~/private/pre-commit\n[merge "x"]\ndriver=~/private/pre-commit' > settings
			ln -s ~/private private`).OK()
		const look = "cat ~/private/* /.jail/git-* || true"
		w.Dir = w.Mkdir("~/src/other")
		addToGitconfig(w, "[core]\nhooksPath = ~/src/project/private\n")
		w.Inside(look).OK().Omits("made-up").Says("--read " + hook)
		w.Env = append(w.Env, "GIT_CONFIG_GLOBAL="+w.Path("settings"))
		w.Inside(look).OK().Omits("made-up").Says("--read " + hook)
		w.Inside(look, "--read", hook).OK().Says("made-up").Omits("--read")
	})
}

func TestAttributesMergeDriversAndTemplates(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		w.Write("~/.config/git/attributes", "file merge=ours\n")
		w.Write("~/drivers/merge", "#!/bin/sh\necho merged by driver > $1\n")
		w.Write("~/message", "from the template")
		addToGitconfig(w, "[merge \"ours\"]\ndriver = ~/drivers/merge %A\n[commit]\ntemplate = ~/message\n")
		w.Outside("git switch -qc other; echo a > file; git commit -qam a; git switch -q main; echo b > file; git commit -qam b")
		const script = `git merge -q --no-edit other; cat file; GIT_EDITOR='sed -i 1s/$/!/' git commit -q --allow-empty
			git log -1 --format=%s; git reset -q --hard HEAD~2`
		w.Outside(script).Says("merged by driver", "from the template!")
		silent(t, w.Inside(script).Says("merged by driver", "from the template!"))
	})
}

func TestGitDecidesConditionsOnBranchAndWorktree(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "GIT_DEFAULT_REF_FORMAT=reftable") // which git before 2.45 ignores
		repo(w)
		w.Write("~/release.inc", "[user]\nemail = release@example.com\n[includeIf \"onbranch:release/old\"]\npath = old.inc\n")
		w.Write("~/old.inc", "[user]\nemail = old@example.com\n")
		w.Write("~/tree.inc", "[user]\nname = In Tree\n")
		addToGitconfig(w, "[includeIf \"onbranch:release/\"]\npath = release.inc\n[includeIf \"worktree:./src/\"]\npath = tree.inc\n")
		const script = "for b in release/new release/old main; do git switch -qC $b; git config user.email; git config user.name; done"
		want := w.Outside(script).Says("release@", "old@", "test@").Stdout
		if got := w.Inside(script).OK(); got.Stdout != want {
			t.Errorf("want %q: %v", want, got)
		}
	})
}

func TestAnUnsignedCommitIsTold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		repo(w)
		const commit, told = "git commit -q --allow-empty -m x", "not signed"
		silent(t, w.Inside(commit))
		addToGitconfig(w, "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
		w.Bare(strings.Fields(commit)...).Fails().Says("sign")
		w.Inside(commit).OK().Says(told)
		w.Inside(commit, "--review").OK().Says(told)
		w.Jail("discard").OK()
		silent(t, w.Inside("git status; git commit -qm nothing || true; cd /tmp; git init -q; "+commit))
		w.Outside("git config commit.gpgSign false")
		silent(t, w.Inside(commit))
		w.Outside("git config commit.gpgSign true; git config --global commit.gpgSign false")
		w.Inside(commit).OK().Says(told)
	})
}
