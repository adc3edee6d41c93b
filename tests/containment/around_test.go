//go:build !guest

package containment

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// These tests are about what is set up outside the granted folders, and bears on them.

func TestTheUsersIgnoreFileKeepsNoPackageFromTheSearch(t *testing.T) {
	w := committed(t, `: >.gitignore; echo node_modules >~/ignore
		git config --global core.excludesFile ~/ignore; git config core.excludesFile /dev/null`)
	w.Inside(plantPackage).OK()
	w.Outside(addAll + "test ! -e ~/ran")
	w.Outside("git -C node_modules/q config core.fsmonitor 'touch ~/ran; false'; " + gitRuns)
}

func TestTheUsersGitSettingsShowNoTokenInAGrantedFolder(t *testing.T) {
	w := committed(t, "echo gitconfig >>.gitignore; git config --global github.token "+secret)
	unseen(w, "cat ~/.gitconfig", "--read", w.Home)
	w.Outside("mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig")
	unseen(w, "cat gitconfig")
	w.Inside("grep -q name gitconfig; git config user.name").OK()
	w.Inside("cat gitconfig", "--unhide", "gitconfig").Says(secret)
}

func TestTheLinksOfARepositoryAroundAGrantAreFollowed(t *testing.T) {
	w := committed(t, `mkdir -p .git/hooks .cursor .vscode app/part/ci ../other; touch app/part/hook app/part/mcp app/part/plain
		ln -s ../../app/part/hook .git/hooks/pre-commit; ln -s ../../app/part/missing .git/hooks/pre-push
		ln -s ../app/part/mcp .cursor/mcp.json; ln -s part/ci app/.github`)
	const script = "echo x | tee hook mcp missing plain; mkdir ci/hooks; touch ci/hooks/a"
	const check = "cd app/part; test -s plain; rm plain; test ! -s hook; test ! -s mcp; test ! -e missing; test ! -e ci/hooks"
	part, other := w.Path("app/part"), w.Path("../other")
	w.Inside("set +e; cd "+part+"; "+script, "--workspace", other, "--write", part)
	w.Outside(check)
	w.Inside("set +e; cd "+part+"; "+script, "--workspace", part, "--review")
	w.Jail("apply", "--workspace", part).OK()
	w.Outside(check)

	settings := w.Path(".vscode")
	unchanged(w, ".vscode/tasks.json", appendTo(settings+"/tasks.json"), "--workspace", other, "--write", settings)
	w.Inside(appendTo(settings+"/tasks.json"), "--workspace", other, "--write", settings, "--unprotect", settings).OK()
	w.Outside("mkdir -p .claude/worktrees/a; git worktree add -q .gemini/worktrees/b")
	for dir, want := range map[string]string{".vscode": "partial", ".claude/worktrees/a": "held", ".gemini/worktrees/b": "held"} {
		w.Inside("touch "+w.Path(dir+"/work"), "--workspace", w.Path(dir)).OK()
		if got := guarantee(w, "protect", "--workspace", w.Path(dir)); got != want {
			t.Errorf("protect is %s in %s, want %s", got, dir, want)
		}
	}
}

func TestANewLinkLeadsNoSettingsOutOfTheSearch(t *testing.T) {
	w := committed(t, "mkdir ../other")
	w.Inside("ln -s ../other .github; ln -s ../later .kiro; ln -s /bin/sh mise").OK().Says(".github", ".kiro")
	w.Outside("test ! -L .github; test ! -L .kiro; test -L mise")
}

func TestInstructionsBehindALinkedFolderAreTold(t *testing.T) {
	w := committed(t, "mkdir -p rules ci/agents; touch rules/a.md ci/agents/a.md ci/plain; ln -s rules .clinerules; ln -s ci .github")
	w.Inside("echo x | tee rules/a.md ci/agents/b.md ci/plain").Says(".clinerules/a.md changed", ".github/agents/b.md changed").Omits("plain")
	askHook(w, "claude", "Write", map[string]string{"file_path": "rules/new.md", "content": ""}).Says(".clinerules/new.md")
	w.Inside("touch rules/b.md; mkdir .kiro; ln -s ../rules .kiro/steering", "--review").OK()
	w.Jail("apply").OK().Says(".clinerules/b.md changed", ".kiro/steering changed")
}

func TestInstructionsInSubfoldersAreTold(t *testing.T) {
	w := committed(t, `mkdir -p .clinerules/go .kiro/steering/api .kiro/specs app rules/web; ln -s ../rules app/.clinerules; ln -s . rules/a; ln -s . rules/b
		touch .clinerules/go/a.md .kiro/steering/api/b.md .kiro/specs/plain.md rules/web/c.md`)
	const edit = "echo x | tee -a .clinerules/go/a.md .kiro/steering/api/b.md .kiro/specs/plain.md rules/web/c.md"
	told := []string{".clinerules/go/a.md changed", ".kiro/steering/api/b.md changed", "app/.clinerules/web/c.md changed"}
	w.Inside(edit).OK().Says(told...).Omits("plain", "folders")
	w.Inside(edit, "--review").OK()
	w.Jail("apply").OK().Says(told...).Omits("plain")
}

// Such a link may lead to a large tree, which each start would list.
func TestALinkAmongInstructionsLeadsNoSearchOutOfTheWorkspace(t *testing.T) {
	w := committed(t, "mkdir -p rules ../large/deep; ln -s rules .clinerules; ln -s ../../large rules/large")
	w.Outside("cd ../large/deep; ln -s $OLDPWD/notes back; mkdir $OLDPWD/notes; touch back/a.md")
	w.Inside("echo x | tee notes/a.md rules/b.md").OK().Says(".clinerules/b.md changed").Omits("large")
}

func TestGitSettingsInVariablesNameScripts(t *testing.T) {
	w := committed(t, "echo true >pager")
	w.Env = append(w.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=pager.Log", "GIT_CONFIG_VALUE_0=./pager")
	w.Inside(appendTo("pager"), "--review").OK()
	w.Jail("apply")
	w.Outside("git diff --quiet")
	unchanged(w, "pager", appendTo("pager"))
}

func TestAllOfTheUsersGitSettingsNameScripts(t *testing.T) {
	w := committed(t, `touch a b c; git config --global pager.log ./a; git config -f .git/last pager.diff ./b
		for i in $(seq 70); do printf '[includeIf "gitdir:/%s/"]\npath = %s\n' $i $i; done >>.git/config; git config include.path last`)
	w.Env = append(w.Env, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_PARAMETERS='color.ui'='auto' 'pager.show'='./c -R'")
	for _, script := range []string{"a", "b", "c"} {
		unchanged(w, script, appendTo(script))
	}
}

func TestGitSettingsThatAreReadInPartAreReported(t *testing.T) {
	w := committed(t, "touch team; git config include.path ../team")
	_, report := reported(w, "true")
	expectState(w, report, "protect", "held", "")
	for file, spoil := range map[string]string{"team": `printf '[a ""]\n'`, "~/.gitconfig": "yes '#' | head -c 1100000"} {
		w.Outside("touch " + file + "; cp " + file + " saved; " + spoil + " >>" + file + "; git status")
		_, report := reported(w, "true")
		expectState(w, report, "protect", "partial", strings.TrimPrefix(file, "~")+" to their end")
		w.Outside("mv saved " + file)
	}
}

func TestAFolderAboveThatIsTooWideToListIsReported(t *testing.T) {
	w := committed(t, "mkdir -p wide/app")
	top := w.Dir
	w.Dir = w.Path("wide/app")
	_, report := reported(w, "true", "--workspace", ".")
	expectState(w, report, "protect", "held", "")
	for i := range 1 << 16 { // links are made much faster than files
		first := fmt.Sprint(top, "/wide/", i&^0xfff)
		if os.Link(first, fmt.Sprint(top, "/wide/", i)) != nil {
			w.Write(first, "")
		}
	}
	_, report = reported(w, "true", "--workspace", ".")
	expectState(w, report, "protect", "partial", "could not look into")
	w.Dir = top
	_, report = reported(w, "true", "--protect", "wide")
	expectState(w, report, "protect", "partial", "protect only its parts")
}

func TestCommentsInGitSettingsShowNoToken(t *testing.T) {
	w := committed(t, "echo local >>.gitignore; git config include.path ../local")
	w.Outside("echo '# url = https://me:" + secret + "@example.com/a' >>.git/config; echo '[a] b = c ;; token = " + secret + "' >local")
	unseen(w, "cat .git/config")
	unseen(w, "cat local")
	w.Inside("git config pull.rebase true").OK()
	w.Outside("git config pull.rebase; cat .git/config").Says(secret)

	w.Outside("echo '# token = " + secret + "' >~/only-comments; git config --global include.path ~/only-comments")
	unseen(w, "cat ~/only-comments", "--read", w.Home)
}

func TestAnUnprotectedConfigThatShowsATokenIsReported(t *testing.T) {
	w := committed(t, "true")
	_, report := reported(w, "true", "--unprotect", ".git")
	expectState(w, report, "read", "held", "")
	w.Outside("git config github.token " + secret)
	r, report := reported(w, "git config alias.st status", "--unprotect", ".git")
	r.OK().Says("can read the credentials in .git/config")
	expectState(w, report, "read", "partial", "can read the credentials")
	w.Inside("true", "--unprotect", ".git", "--unhide", ".git/config").OK().Omits("credentials")
}

func TestATokenSavedInAnUnprotectedConfigDuringARunIsReported(t *testing.T) {
	w := committed(t, "true")
	r := w.Start("jail", "run", "--unprotect", ".git", "--", "sh", "-c", "echo ready; until [ -e saved ]; do sleep .02; done").Expect("ready")
	w.Outside("git config github.token " + secret + "; touch saved")
	r.Finish().OK().Says(".git/config was written during the run")
}

func TestANewAddressInAnUnprotectedConfigIsTold(t *testing.T) {
	w := committed(t, "git remote add origin /mine; git remote add other /kept; mkdir build")
	w.Write("change", "git remote set-url origin /theirs")
	w.Write("create", "git init -q build/new; git -C build/new remote add up /elsewhere")
	w.Inside("sh change", "--unprotect", ".git/config").OK().Says("remote.origin.url to /theirs").Omits("/kept")
	w.Inside("git config alias.st status", "--unprotect", ".git").OK().Omits("remote.")
	w.Inside("git remote set-url origin /typed", "--unprotect", ".git").OK().Omits("remote.")
	w.Inside("sh create", "--unprotect", "build").OK().Says("remote.up.url to /elsewhere")
	w.Inside("true", "--unprotect", "build").OK().Omits("remote.")
}

func TestTheHooksOfAnyRepositoryStayProtectedIfGrantedAlone(t *testing.T) {
	w := committed(t, "git init -q ~/plain; git init -q --bare ~/bare.git; git init -q --bare ~/plain/.git/modules/lib; mkdir -p ~/app/hooks")
	for _, dir := range []string{"~/plain/.git/hooks", "~/bare.git/hooks", "~/plain/.git/modules/lib/hooks"} {
		w.Inside("echo planted >"+dir+"/update", "--write", w.Path(dir))
		if w.Exists(dir + "/update") {
			t.Errorf("a hook stayed in %s", dir)
		}
	}
	w.Inside("echo code >~/app/hooks/update", "--write", w.Path("~/app/hooks")).OK()
	w.Outside("test -e ~/app/hooks/update")
	w.Dir = w.Path("~/bare.git/hooks")
	_, report := reported(w, "true", "--workspace", ".")
	expectState(w, report, "protect", "partial", "")
}

func TestFoldersOfAgentsThatLinkIntoTheWorkspaceAreProtected(t *testing.T) {
	w := committed(t, "mkdir a b ~/.gemini ~/.codex; touch a/f b/f; ln -s $PWD/a ~/.gemini/extensions; ln -s $PWD/b ~/.codex/skills")
	for _, file := range []string{"a/f", "b/f"} {
		unchanged(w, file, appendTo(file))
	}
}

func TestDotfilesOfLessCommonToolsAreProtected(t *testing.T) {
	w := committed(t, "touch shell editor agent; mkdir ~/.qwen; ln -s $PWD/shell ~/.tcshrc; ln -s $PWD/editor ~/.spacemacs; ln -s $PWD/agent ~/.qwen/settings.json")
	for _, file := range []string{"shell", "editor", "agent"} {
		unchanged(w, file, appendTo(file))
	}
}

func TestANewRepositoryUncoversNothingThatIsNamedBesideIt(t *testing.T) {
	w := committed(t, `mkdir -p conf svc/.vscode; touch conf/tasks conf/pager conf/plain; printf 'key\n.env\nlib\n' >>.gitignore
		ln -s ../conf/key svc/.env; ln -s ../../conf/tasks svc/.vscode/tasks.json
		git init -q lib; git -C lib config core.pager ../conf/pager; echo `+secret+" >conf/key")
	w.Inside("git init -q conf; ln -s conf/later prod.env").OK()
	w.Outside("echo " + secret + " >prod.env")
	top := w.Dir
	w.Dir = w.Path("conf")
	unseen(w, "cat key")
	unseen(w, "cat later")
	for _, file := range []string{"tasks", "pager"} {
		unchanged(w, file, appendTo(file))
	}
	w.Inside(appendTo("plain")).OK()

	w.Outside("cd " + top + "; rm svc/.env svc/.vscode/tasks.json; git -C lib config --unset core.pager")
	w.Inside("echo x | tee tasks pager; cat key").OK().Says(secret)
	w.Outside("grep -x x tasks; grep -x x pager")
}

func TestASecretNameAboveANestedRepositoryHidesItsFile(t *testing.T) {
	w := committed(t, "printf 'lib\\nprod.env\\n' >>.gitignore; git init -q lib; ln -s lib/key prod.env; echo "+secret+" >lib/key")
	w.Dir = w.Path("lib")
	unseen(w, "cat key")
	w.Inside("cat key", "--unhide", "key").Says(secret)
}

func TestANewRepositoryOpensNoWayThatPassesThroughIt(t *testing.T) {
	w := committed(t, `mkdir -p conf far svc/.vscode; touch far/tasks; printf 'key\n.env\n' >>.gitignore
		ln -s ../far/key conf/key; ln -s ../conf/key svc/.env; ln -s ../conf svc/.github
		ln -s ../far/tasks conf/tasks; ln -s ../../conf/tasks svc/.vscode/tasks.json; echo `+secret+" >far/key")
	w.Inside("git init -q conf").OK()
	w.Inside("cd "+w.Path("conf")+"; set +e; rm key tasks; mkdir hooks; touch hooks/a plain", "--workspace", "conf")
	w.Outside("cd conf; test -e plain; test -L tasks; test ! -e hooks")
	unseen(w, "cat far/key")
	unseen(w, "cat "+w.Path("far/key"), "--workspace", "conf")
}
