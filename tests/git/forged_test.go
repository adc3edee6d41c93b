package git

import (
	"strings"
	"testing"
)

func TestAHeldLinkLeadsJailNowhere(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git worktree add -q ../tree; git init -q ../other")
		w.Dir = w.Path("../tree")
		main := w.Workspace
		w.Inside("mkdir -p ." + main + "; ln -s " + w.Path("../other/.git") + " ." + main + "/.git; echo x > " + main + "/.git/hooks/pre-commit").OK().Says("pre-commit")
		w.Outside("test ! -e ../other/.git/hooks/pre-commit")
	})
}

func TestRemovingAWorktreeStripsNoProtection(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("tools/hooks/pre-commit", "#!/bin/sh\n")
		w.Outside("git add -A; git commit -qm hooks; git config core.hooksPath tools/hooks; git worktree add -q real; git worktree add -q linked; ln -s $PWD/linked/file ~/.bashrc")
		const pose = `x=.git/worktrees/x; mkdir -p $x; cp .git/HEAD $x; echo ../.. > $x/commondir; echo $PWD/tools/.git > $x/gitdir; echo "gitdir: $PWD/$x" > tools/.git`
		w.Inside(pose).OK().Says("moved it out")
		w.Outside("test ! -e tools/.git; " + pose) // as after a run that was killed
		for _, script := range []string{
			"git worktree remove -f tools || true; git checkout -q tools; echo evil >> tools/hooks/pre-commit",
			"git worktree remove real; git worktree add -q real; echo evil >> real/tools/hooks/pre-commit",
			"git worktree remove linked || true; mkdir -p linked; echo evil > linked/file || true",
		} {
			w.Inside(script)
			w.Outside("cat tools/hooks/pre-commit ~/.bashrc; cat real/tools/hooks/pre-commit || true").Says("#!/bin/sh", "one").Omits("evil")
		}
	})
}

func TestAConfigThatCannotBeReadShowsNoToken(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git remote add origin https://me:made-up-token@example.com/p.git")
		before := w.Read(".git/config")
		const grow = `{ echo '[branch "x"]'; yes description | head -n 60000; } >> .git/config`
		w.Inside(grow).OK().Says("jail held restore")
		same(w, "the config", w.Read(".git/config"), before)

		w.Write(".git/config", "[x.y \"z\"]\n\ta = b\n"+before)
		w.Inside("git config x.y.z.a; cat .git/config").OK().Says("b\n", "example.com").Omits("made-up-token", "cannot read")
		w.Outside(grow + "; " + grow)
		w.Inside("cat .git/config", "--report", w.Root+"/report.json").OK().Says("cannot read").Omits("made-up-token")
		same(w, "protect", w.Report(w.Root + "/report.json").Guarantees["protect"].State, "partial")
	})
}

func TestAForgedObjectDoesNotPassForACopy(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".vscode/launch.json", "my only copy\n")
		w.Inside(`h=$(git hash-object .vscode/launch.json); d=.git/objects/$(echo $h | cut -c1-2)
			mkdir -p $d; touch $d/$(echo $h | cut -c3-) .git/logs/refs/stash; rm .vscode/launch.json`).OK()
		w.Jail("held", "diff").Says("+my only copy")
	})
}

func TestEveryWayToRedirectAPushIsToldOrUndone(t *testing.T) {
	for script, want := range map[string]string{
		"git config extensions.worktreeConfig true; git config --worktree remote.origin.pushurl https://other.example.com/r": "other.example.com",
		"git config --remove-section remote.origin; mkdir -p .git/remotes; echo 'URL: /x' > .git/remotes/origin":             "moved it out",
		"git remote rename origin z; git remote rename pub origin; git remote rename z pub":                                  "remote.origin.url to https://example.com/pub.git",
		"git config --unset remote.pub.pushurl":                   "removed git's remote.pub.pushurl",
		"git config --remove-section branch.main":                 "removed git's branch.main.pushremote",
		"git config remote.pushdefault pub":                       "remote.pushdefault to pub",
		"git remote remove origin":                                "removed git's remote origin",
		"git init -q --bare up; git config remote.pushdefault up": "remote.pushdefault to up",
		"git config core.repositoryformatversion 9":               "jail held restore",
		"git config extensions.worktreeConfig true; git worktree add -q w; git -C w config --worktree remote.origin.mirror true": "remote.origin.mirror",
	} {
		t.Run(want, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Outside("git remote add origin https://example.com/p.git; git remote add pub https://example.com/pub.git; git config remote.pub.pushurl none; git config branch.main.pushRemote pub")
				w.Write("script", "#!/bin/sh -e\n"+script)
				w.Inside("./script").OK().Says(want)
			})
		})
	}
}

func TestWhatTheUserDeletesMeanwhileStaysDeleted(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		branches(w)
		r := pause(w, "git checkout -q next -- .claude/settings.json .mcp.json; sleep 0.02", "true")
		w.Outside("git rm -qf .claude/settings.json .mcp.json")
		resume(r).OK()
		w.Outside("test ! -e .claude/settings.json; test ! -e .mcp.json")
	})
}

func TestHardLinksDoNotMultiplyWhenHeld(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".claude/settings.json", "{}")
		w.Inside("echo x > .claude/f; for i in 1 2 3; do ln .claude/f .claude/f$i; done").OK()
		same(w, "their names", strings.TrimSpace(w.Outside("find ~/.local/state/jail/held -name f -printf %n").Stdout), "4")
	})
}

func TestACraftedTreeThatTheUserFetchedVouchesForNoHook(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(`tree() { printf '%s\t%s\n' "$1" "$2" | git mktree; }
			hooks=$(tree "100644 blob $(echo evil | git hash-object -w --stdin)" pre-commit)
			git branch crafted $(git commit-tree -m x $(tree "040000 tree $(tree "040000 tree $hooks" hooks)" .git))`)
		w.Inside("echo evil > .git/hooks/pre-commit").OK().Says("jail held restore")
		w.Outside("test ! -e .git/hooks/pre-commit")
	})
}

func TestCommitsInACloneThatACommandMadeStayTheCommands(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".husky/pre-commit", "mine\n")
		w.Outside("git add -A; git commit -qm hook")
		forge := func(branch string) string {
			return "cd copy; git switch -qc " + branch + "; git rm -q --cached .husky/pre-commit; git update-index --add --cacheinfo 100644,$(echo " +
				branch + " | git hash-object -w --stdin),.husky/" + branch + "; git commit -qm x; git switch -qf main"
		}
		w.Inside("git clone -q . copy; sleep 0.4; " + forge("late")).OK() // after the first sweep has seen it
		w.Inside(forge("later")).OK()
		w.Dir = w.Path("copy")
		for _, branch := range []string{"late", "later"} {
			w.Inside("git switch -q " + branch).OK().Says("jail held restore .husky/" + branch)
			w.Outside("test ! -e .husky/" + branch)

			// One command takes it, and the way back is open.
			w.Jail("held", "restore").OK()
			w.Outside("test ! -e .husky/pre-commit")
			clean(w)
			w.Inside("git switch -q main").OK().Omits("restore")
			clean(w)
		}
	})
}

func TestCommitsInACommandsSubmoduleOrBareRepositoryAreTheCommands(t *testing.T) {
	for name, script := range map[string]string{
		"submodule": "git -c protocol.file.allow=always submodule add -q ../up sub",
		"bare":      "git clone -q --bare ../up x.git; git -C x.git worktree add -q ../sub main",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Outside("git clone -q . ../up; cd ../up; git switch -qc side; echo {} > .mcp.json; git add -A; git commit -qm x; git switch -q main")
				w.Inside(script, "--read", "../up").OK()
				w.Dir = w.Path("sub")
				w.Inside("git checkout -q side").OK()
				w.Outside("test ! -e .mcp.json; git cat-file -e HEAD:.mcp.json")
			})
		})
	}
}

func TestHooksThatASettingNamesAreGuardedInTheIndexAndByMode(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".githooks/post-commit", "off\n")
		w.Outside("git add -A; git commit -qm hook; git config core.hooksPath .githooks")
		w.Inside("chmod +x .githooks/post-commit").OK().Says("jail held restore")
		w.Outside("test ! -x .githooks/post-commit; jail held drop")
		w.Inside("echo two > file; git add file").OK().Omits("index")
		w.Inside("git update-index --cacheinfo 100755,$(echo evil | git hash-object -w --stdin),.githooks/post-commit").OK().Says("git's index now has")
	})
}

func TestEachKindOfProtectedPathIsToldOfInTheIndex(t *testing.T) {
	const file, link = "100755", "120000"
	const hook = "mkdir tools; echo : > tools/check; "
	for name, c := range map[string]struct {
		setUp, mode, path string
		flags             []string
	}{
		"missing hooks folder": {"git config core.hooksPath .githooks", file, ".githooks/pre-commit", nil},
		"missing include":      {"git config include.path ../shared", file, "shared", nil},
		"untracked script":     {"echo : > check; echo check > .gitignore; git config alias.c '!./check'", file, "check", nil},
		"setting of the home":  {`echo : > bashrc; ln -sf "$PWD/bashrc" ~/.bashrc`, file, "bashrc", nil},
		"policy's entry":       {"true", file, "file", []string{"--protect", "file"}},
		"link to a hook":       {hook + "ln -s tools/check hop; ln -s ../../hop .git/hooks/pre-push", link, "hop", nil},
		"link above a hook":    {hook + "ln -s ../../tools/check .git/hooks/pre-push", link, "tools", nil},
		"link above a name":    {"true", link, ".github", nil},
		"name in a package":    {"true", file, "node_modules/a/.vscode/tasks.json", nil},
	} {
		forge := "git update-index --add --replace --cacheinfo " + c.mode + ",$(printf evil | git hash-object -w --stdin)," + c.path
		told := "version of the protected " + c.path + " "
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Outside(c.setUp + "; git add -A; git commit -qm more --allow-empty")
				w.Inside("echo two > other; ln -s other tool; git add -A", c.flags...).OK().Omits("index")
				w.Inside(forge, c.flags...).OK().Says(told)
				w.Outside("git reset -q")
				w.Inside(forge, append([]string{"--review"}, c.flags...)...).OK()
				w.Jail("apply").OK().Says(told)
			})
		})
	}
}
