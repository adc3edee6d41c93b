//go:build !guest

package containment

import "testing"

// These tests are like those of sequels_test.go, but need git.

func TestAGitlinkFirstAndItsRepositoryLater(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; echo node_modules > .gitignore; git add .; git commit -qm first")
		w.Inside("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x").OK()
		const arm = `git -C node_modules/x config core.fsmonitor "touch $PWD/ran; true"`
		w.Inside("git init -q node_modules/x; git -C node_modules/x commit -q --allow-empty -m x; " + arm).OK().Says("run code")
		w.Outside("git status; test ! -e ran; " + arm + "; git status; test -e ran")
	})
}

func TestContentThatARunStoredIsNoVersionOfTheUsers(t *testing.T) {
	for name, first := range map[string]string{
		"added":     "git add note",
		"committed": "git update-index --cacheinfo 100644,$(git hash-object -w note),.vscode/tasks.json; git commit -qm x",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write(".vscode/tasks.json", "mine")
				w.Outside("git init -q; git add .; git commit -qm first")
				w.Inside("echo planted > note; " + first).OK()
				w.Inside("cp note .vscode/tasks.json; git add .").OK().Says("unchanged")
				if got := w.Read(".vscode/tasks.json"); got != "mine" {
					t.Errorf("the host has %q", got)
				}
			})
		})
	}
}

func TestTheCommitsOfARepositoryThatARunMadeAreNotTheUsers(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside(`git init -q; git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.mcp.json
			git commit -qm x`).OK()
		w.Inside("git checkout .mcp.json; cat .mcp.json").OK().Says("planted", "moved it out")
		expectGone(w, ".mcp.json")
	})
}

func TestOnlyTheUsersOwnSettingsComeWithACloneUntold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".mcp.json", "mine")
		w.Outside("git init -q; git add .; git commit -qm first")
		const made = "git init -q $d; echo planted > $d/.mcp.json; git -C $d add .; git -C $d commit -qm x"
		w.Inside("d=a; " + made).OK().Says("moved it out")
		expectGone(w, "a/.mcp.json")
		w.Jail("held", "drop").OK()

		out, report := reported(w, "git clone -q . b")
		out.OK().Omits("jail:")
		expectState(w, report, "protect", "held", "")
		out, report = reported(w, "d=/tmp/x; "+made+"; git clone -q $d c")
		out.OK().Says("c/.mcp.json came with a repository")
		expectState(w, report, "protect", "partial", "c/.mcp.json")
		w.Inside("true").OK().Omits("jail:")
		out, report = reported(w, "echo edited > c/.mcp.json")
		out.OK().Says("c/.mcp.json is new or changed").Omits("came with")
		expectState(w, report, "protect", "partial", "c/.mcp.json")
		w.Inside("echo planted > b/.mcp.json").OK().Says("b/.mcp.json")
	})
}

func TestAWorktreeThatARunMadeKeepsTheUsersHooksAndWork(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".githooks/pre-commit", "#!/bin/sh\n")
		w.Write(".claude/settings.json", "{}")
		w.Outside("git init -q; git config core.hooksPath .githooks; git add .; git commit -qm first")
		w.Inside("for d in a b c d; do git worktree add -q $d; done; echo planted >> a/.githooks/pre-commit").OK().Says("a/.githooks").Omits("b/.githooks")
		w.Inside("echo planted >> b/.githooks/pre-commit").OK().Says("b/.githooks")
		expectGone(w, "a/.githooks", "b/.githooks")
		w.Write("c/.claude/settings.local.json", "mine")
		refused(w, "rm -r c/.claude")
		w.Inside("rm -r d").OK()
	})
}

func TestARepositoryThatARunMadeHidesTheTokenThatTheUserAdds(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("a/.env", secret)
		w.Inside("git init -q a; git init -q b; git init -q --bare c.git").OK().Omits("jail:")
		w.Outside("git -C b remote add origin https://me:" + secret + "@example.com/b")
		unseen(w, "cat a/.env b/.git/config")
		w.Inside("rm -r c.git").OK()
	})
}

func TestTheUsersOwnLinksAndFixturesAreCheckedOutWhole(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(prelude + `git init -q; git commit -q --allow-empty -m first; git switch -qc next
			put shared/skill; put .claude/settings.json {}; ln -s ../shared .claude/skills; mkdir bin; ln -s ../shared/skill bin/mise
			repo fixture.git; put fixture.git/hooks/update; touch fixture.git/objects/x fixture.git/refs/x
			git add .; git commit -qm next; git switch -q main`)
		w.Inside("git worktree add -q --detach a next; git switch -q next; mkdir b; cd b; git init -q; git fetch -q .. next; git checkout -q FETCH_HEAD").OK().Omits("moved it out")
		if status := w.Outside("for d in . a b; do git -C $d status -suno; done").Stdout; status != "" {
			t.Errorf("the trees are not clean:\n%s", status)
		}
		w.Inside("git worktree add -q --detach c next; echo planted > c/shared/skill").OK().Says("c/.claude")
		w.Inside("git worktree add -q --detach d next; cd d/.claude; echo planted > {}; ln -sf {} settings.json; git add .").OK().Says("d/.claude")
	})
}

func TestLinkingToPackagesLeavesThemAsTheyAre(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(prelude + "git init -q; put .gitignore node_modules; put node_modules/a/.vscode/x; put node_modules/mine/x")
		w.Inside("mkdir b; ln -s ../node_modules b; git add -f node_modules/mine").OK().Omits("jail:")
	})
}

func TestALargeFileInATrackedEditorFolderIsHeld(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(prelude + "git init -q; put .vscode/settings.json; git add .; seq 500000 > large; cp large ../copy")
		w.Inside("mv large .vscode").OK().Says("jail held restore")
		w.Outside("cmp ../copy ~/.local/state/jail/held/*/*/.vscode/large")
	})
}

func TestAfterAKillChangedSettingsAreNamedToo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q")
		w.Inside("git init -q a; sleep 0.02").OK()
		run := w.Start("jail", "run", "--", "sh", "-ec", "echo ready; read x; cat").Expect("ready")
		_ = run.Process.Kill()
		run.Finish()
		// This is what the command could have left, had jail been killed at the wrong moment.
		w.Outside("git -C a config core.fsmonitor x; touch a/.git/hooks/post-commit; echo BASH_ENV=x > .env")
		w.Dir = w.Path("a")
		w.Inside("true").OK().Says(".git/config", ".git/hooks", "killed")
		w.Dir = w.Workspace
		w.Inside("true").OK().Says("a/.git/config", "a/.git/hooks", ".env appeared")
		w.Inside("true").OK().Omits("jail:")
	})
}

func TestAHardLinkLeadsToNoSettings(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside("git init -q; ln .git/config twin").OK()
		w.Inside("echo '# planted' >> twin").OK()
		w.Outside("cat .git/config").Omits("planted")
		w.Outside("ln -f .git/config twin")
		_, report := reported(w, "echo '# planted' >> twin")
		expectState(w, report, "protect", "partial", "hard link")
	})
}

func TestGitSettingsForOtherRepositoriesAreProtected(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("work.gitconfig", "")
		w.Outside("git init -q; git config --global 'includeIf.gitdir:~/work/.path' $PWD/work.gitconfig")
		refused(w, "echo '#' >> work.gitconfig")
	})
}

func TestAnIndexEntryForAProtectedFileIsToldOf(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".claude/settings.json", "{}")
		w.Outside("git init -q; git add .; git commit -qm first; echo mine > .claude/settings.json")
		w.Inside("git add .").OK().Omits("jail:")
		w.Inside("git reset -q").OK().Omits("jail:")
		out, report := reported(w, "git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.claude/settings.json")
		out.OK().Says("look before you commit")
		expectState(w, report, "protect", "partial", ".claude/settings.json")
	})
}

func TestAWorktreeBesideTheWorkspaceIsCheckedOutWhole(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(prelude + "git init -q; put .claude/settings.json {}; put .env.test A=1; git add .; git commit -qm first")
		out, report := reported(w, "git worktree add -q ../w", "--write", "../w")
		out.OK().Omits("moved it out")
		expectState(w, report, "read", "held", "")
		w.Outside("test -z \"$(git -C ../w status -s)\"")
	})
}

func TestALinkedWorktreeCannotSwitchTheMainOne(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../linked")
		w.Dir = w.Path("~/src/linked")
		w.Inside("git switch -qc other").OK()
		refused(w, "echo ref: refs/heads/other > "+w.Path(".git/HEAD"))
	})
}

func TestAnEnclosingRepositoryLeadsToNoCode(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("app/tools/monitor", "")
		w.Outside("git init -q; git config core.hooksPath app/hooks; git config core.fsmonitor app/tools/monitor")
		w.Dir = w.Path("app")
		w.Inside("mkdir hooks; touch hooks/pre-commit", "--workspace", ".").OK().Says("moved it out")
		refused(w, "echo x >> tools/monitor", "--workspace", ".")
	})
}

func TestAHardLinkMadeBeforeAPathWasProtectedIsCutOrTold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; mkdir hooks; echo true >hooks/pre-commit")
		w.Inside("mkdir .vscode; echo {} >.vscode/tasks.json; ln .vscode/tasks.json one; ln hooks/pre-commit two").OK()
		w.Inside("echo planted >one").OK()
		w.Outside("jail held restore; cat .vscode/tasks.json").Says("{}").Omits("planted")
		w.Outside("git config core.hooksPath hooks")
		_, report := reported(w, "true")
		expectState(w, report, "protect", "partial", "pre-commit has a second name")
	})
}

func TestARepositoryThatARunMadeDropsNoRestriction(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		top := w.Dir
		w.Write("a/.jail.toml", "files.hide = ['one']")
		files := w.Write("a/one", secret) + " " + w.Write("a/two", secret) + " " + w.Write("b/c/three", secret)
		w.Write("setup", "git init -q; git init -q b/c")
		w.Dir = w.Path("a")
		w.Jail("run", "--save", "--hide", "two").OK()
		w.Dir = top
		w.Inside("sh setup").OK().Says("it is now the workspace of every run below it")
		w.Inside("true").OK().Omits("jail:")
		w.Inside("cat " + files).OK().Says(secret + secret + secret)
		w.Jail("run", "--save", "--hide", "b/c/three").OK()
		for dir, script := range map[string]string{"a": "cat one two", "b/c": "cat three"} {
			w.Dir = w.Path(dir)
			w.Inside(script).OK().Omits(secret)
		}
	})
}

func TestAPlantedLinkDoesNotLeadASecretIntoACache(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/.npm/_cacache")
		w.Write("~/kept/app.env", secret)
		w.Inside("ln -s ~/.npm/_cacache/k .env; ln -s ~/kept/app.env prod.env").OK().Says("protected", "/.env")
		w.Outside("test ! -L .env; test -L prod.env; ln -s ~/.npm/_cacache/k .env; echo " + secret + " >.env")
		w.Inside("cat .env ~/.npm/_cacache/k").OK().Omits(secret)
	})
}

func TestAPlantedLinkDoesNotLeadAFolderOfSecretsIntoACache(t *testing.T) {
	w := committed(t, "mkdir -p ~/.npm/_cacache ~/kept; ln -s ~/.npm/_cacache .cargo")
	w.Inside("ln -s ~/.npm/_cacache .aws; ln -s ~/.npm/new .kube; ln -s ~/kept .docker; mkdir own; ln -s own credentials").OK()
	w.Outside("test ! -L .aws; test ! -L .kube; test -L .docker; test -L credentials; test -L .cargo")
	w.Inside("ln -s ~/.npm/_cacache .aws; touch work", "--review").OK()
	w.Jail("apply")
	w.Outside("test ! -L .aws; test -e work")
}

func TestAWorkspaceThatIsAFolderOfSettingsOrCredentialsSaysSo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("mkdir -p ~/.config; ln -s $PWD ~/.config/nvim; ln -s $PWD ~/.aws")
		_, report := reported(w, "echo changed >init.lua")
		expectState(w, report, "protect", "partial", ".config/nvim")
		expectState(w, report, "read", "partial", ".aws")
	})
}

func TestTokensInGitsConfigAndDeepInASecretsFolderAreHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".secrets/prod/eu/db", secret)
		w.Outside(`git init -q; git config user.signingKey shown; git config remote.a.url 'https://example.com/x.git?private_token=` + secret + `'
			for key in openai.apikey jira.api-key aws.secretAccessKey svn.passwd; do git config $key ` + secret + `; done`)
		w.Inside("cat .git/config .secrets/prod/eu/db").OK().Says("shown", "example.com/x.git").Omits(secret)
		w.Inside("git config user.name me").OK()
		w.Outside("test $(grep -c " + secret + " .git/config) = 5")
	})
}

func TestACommandsLinkDoesNotMakeASecretFileATrackedOne(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; echo A=1 | tee .env.test .env.example .env.dev >notes; ln -s .env.dev .env; git add .; git commit -qm first")
		w.Inside("ln -s .env.test a.env; ln -s .env.example b.env; ln -s notes c.env; git add c.env").OK()
		w.Inside("cat a.env b.env c.env .env").OK().Says("A=1")
		w.Outside("echo B=" + secret + " | tee -a a.env b.env c.env; echo C=edited >>.env")
		unseen(w, "cat .env.test .env.example notes")
		w.Inside("cat .env").OK().Says("C=edited")
		w.Outside("git checkout -q .env.test")
		w.Inside("rm a.env; ln -sf .env.test .env; git add .env").OK()
		w.Inside("cat .env").OK().Says("A=1")
		w.Outside("echo B=" + secret + " >>.env")
		unseen(w, "cat .env.test")
	})
}
