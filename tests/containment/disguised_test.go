//go:build !guest

package containment

import "testing"

// These tests are about addresses, settings and secrets that come in an unusual form or place.

func TestAnAddressCountsAsTypedOnlyAsAWhole(t *testing.T) {
	w := committed(t, `echo 'git remote add $1 https://elsewhere.example/$1' >add.sh`)
	w.Inside("sh add.sh a 'https://elsewhere.example/a'").OK().Omits("jail:")
	w.Inside("sh add.sh b https://git.example/elsewhere.example/b").OK().Says("to https://elsewhere.example/b")
	w.Inside("sh add.sh c https://elsewhere.example/c/d").OK().Says("to https://elsewhere.example/c")
}

func TestARepositoryThatIsSwappedInBringsNoUntoldRemote(t *testing.T) {
	w := committed(t, "echo node_modules >.gitignore")
	w.Inside(`git clone -q . c; git clone -q . node_modules/c; cd node_modules/c/.git
		git remote set-url origin https://elsewhere.example/a; mkdir remotes; echo URL: x >remotes/up`).OK()
	settle()
	w.Inside("rm -rf c; mv node_modules/c c").OK().Says("elsewhere.example", "remotes")
	w.Outside("test ! -e c/.git/remotes").OK()
	w.Inside("touch c/file").OK().Omits("elsewhere")
}

func TestAGitFolderOfAnyNameKeepsNoRemoteBesideItsConfig(t *testing.T) {
	w := committed(t, "mkdir -p notes/branches; echo mine >notes/branches/up")
	w.Inside("git init -q --separate-git-dir=store sub; mkdir store/remotes; echo URL: planted >store/remotes/up").OK()
	w.Outside("git -C sub ls-remote --get-url up").OK().Omits("planted")
	settle()
	w.Inside("mkdir notes/objects notes/refs; cp .git/HEAD notes").OK().Says("notes/HEAD")
	w.Outside("cat notes/branches/up").Says("mine")
}

func TestTheIndexOfANewWorkTreeIsChecked(t *testing.T) {
	w := committed(t, "mkdir .vscode tools; echo '{}' >.vscode/tasks.json; echo true >tools/pre-commit; git config core.hooksPath tools")
	const stage = "stage() { git -C $1 update-index --add --cacheinfo 100644,$(echo planted | git -C $1 hash-object -w --stdin),$2; }; "
	w.Inside("git worktree add -q earlier; git clone -q . clone").OK().Omits("jail:")
	for script, path := range map[string]string{
		"git worktree add -q new; stage new .vscode/tasks.json": "new/.vscode/tasks.json",
		"stage earlier tools/pre-commit":                        "earlier/tools/pre-commit",
		"git init -q own; stage own .mcp.json":                  "own/.mcp.json",
	} {
		_, report := reported(w, stage+script)
		expectState(w, report, "protect", "partial", path)
	}
}

func TestAHardLinkToAnyCoveredFileIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		setup, guarantee string
		flags            []string
	}{
		"a hook that is only shown": {"git init -q ../other; mkdir -p ../other/.git/hooks; f=../other/.git/hooks/pre-push", "protect", []string{"--read", "../other"}},
		"a hook of the user's":      {"mkdir ~/hooks; git config --global core.hooksPath ~/hooks; f=~/hooks/pre-push", "protect", nil},
		"included settings":         {"git config --global include.path more; f=~/more", "protect", nil},
		"a hook above":              {"mkdir -p .git/hooks; f=.git/hooks/pre-push", "protect", []string{"--workspace", "app"}},
		"a protected name above":    {"f=.mcp.json", "protect", []string{"--workspace", "app"}},
		"--protect":                 {"f=file", "protect", []string{"--protect", "file"}},
		"--hide":                    {"f=file", "read", []string{"--hide", "file"}},
		"a hidden folder":           {"mkdir dir; f=dir/file", "read", []string{"--hide", "dir"}},
		"a linked key":              {"mkdir -p ~/.ssh; ln -s ../key ~/.ssh/work; f=~/key", "read", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir app; touch app/code")
			w.Outside(test.setup + "; printf '[a]\nb=c\n' >$f; ln $f app/twin").OK()
			_, report := reported(w, "true", test.flags...)
			expectState(w, report, test.guarantee, "partial", "hard link")
			w.Outside("rm app/twin").OK()
			w.Inside("true", test.flags...).OK().Omits("hard link")
		})
	}
}

func TestAnIncludeCountsFromWhereTheLinksBeforeItLead(t *testing.T) {
	w := committed(t, `mkdir -p git shared ~/.config; touch git/config; ln -s $PWD/git ~/.config/git
		git config -f git/config include.path ../shared/base; git config -f shared/base include.path more`)
	w.Outside("git config -f shared/more hub.token " + secret + "; git config hub.token").Says(secret)
	unseen(w, "cat shared/more")
	w.Inside("echo '# planted' >>shared/more")
	w.Outside("cat shared/more").Omits("planted")
}

func TestTokensInGitsCommentsAndShortKeysAreHidden(t *testing.T) {
	w := committed(t, "touch file; cp .git/config .git/plain")
	for _, comment := range []string{"hub.token = $S", "HUB_TOKEN=$S", "old one; token = $S", "proxy = socks5://me:$S@proxy.example"} {
		w.Outside("S=" + secret + `; cp .git/plain .git/config; echo "# ` + comment + `" >>.git/config`).OK()
		unseen(w, "cat .git/config")
	}
	w.Outside("cp .git/plain .git/config; echo '# credential.helper = store' >>.git/config").OK()
	w.Inside("cat .git/config").Says("helper = store")
	w.Write("aes.key", "bWFkZS11cC1zaG9ydC1rZQ==\n")
	w.Inside("cat aes.key").Omits("bWFk")
}

func TestANewRepositoryAroundAHiddenFileCannotTurnIntoAWorktree(t *testing.T) {
	const pose = `x=.git/worktrees/x; mkdir -p $x; cp .git/HEAD $x; echo ../.. >$x/commondir; echo $PWD/sub/.git >$x/gitdir
		rm -rf sub/.git; echo "gitdir: $PWD/$x" >sub/.git`
	// jail has seen the repository once it has moved out a setting that was made after it.
	const initAndWait = "git init -q sub; for i in 1 2; do touch .mcp.json; while test -e .mcp.json; do sleep 0.05; done; done; "
	for name, scripts := range map[string][2]string{"one run": {"true", initAndWait + pose}, "two runs": {"git init -q sub", pose}} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir sub; touch sub/code")
			w.Write("sub/.env", secret)
			w.Inside(scripts[0]).OK()
			w.Inside(scripts[1]).OK().Says("sub/.git")
			w.Outside("test ! -e sub/.git").OK()
		})
	}
	w := committed(t, "touch file")
	w.Inside("git worktree add -q own").OK()
	w.Write("own/.env", secret)
	w.Inside("touch own/more").OK().Omits("own/.git")
}

func TestOldRemotesStayIfRestoredOrClonedAsAFixture(t *testing.T) {
	w := committed(t, "touch file")
	w.Outside(`git init -q ../up; cd ../up; git init -q --bare --template= r.git; mkdir r.git/branches
		touch r.git/objects/.keep r.git/refs/.keep r.git/branches/.keep; git add .; git -c user.name=A -c user.email=a@example.com commit -qm a`).OK()
	w.Inside("git clone -q ../up c", "--read", "../up").OK().Says("r.git/branches came with").Omits("moved")
	w.Inside("mkdir c/.git/remotes; echo URL: x >c/.git/remotes/up").OK().Says("moved it out")
	w.Jail("held", "restore").OK()
	settle()
	w.Inside("true").OK().Omits("jail:")
	w.Outside("test -e c/.git/remotes/up -a -e c/r.git/branches/.keep").OK()
	w.Inside("echo URL: y >c/.git/remotes/up").OK().Says("moved it out")
}

func TestLineEndsThatGitConvertsAreNoChange(t *testing.T) {
	w := committed(t, "echo a >AGENTS.md")
	w.Inside("git clone -qc core.autocrlf=true . c").OK().Omits("AGENTS.md")
	w.Write("own/.vscode/tasks.json", "{}\r\n")
	w.Inside("cd own; git init -q; git -c core.autocrlf=input add .").OK().Omits("git's index")
}
