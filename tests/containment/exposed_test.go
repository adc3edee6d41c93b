//go:build !guest

package containment

import (
	"strings"
	"testing"
)

// These tests are about what a command leaves where it does no harm yet, and a later change
// leads a tool to.

const (
	plantSettings = "mkdir -p node_modules/x node_modules/e/.vscode; echo x >node_modules/e/.vscode/tasks.json; "
	// plantBare leaves all of a repository in b but its HEAD.
	plantBare = `mkdir -p b/objects b/refs b/HEAD
		printf '[core]\nrepositoryformatversion=0\nworktree=.\nfsmonitor="touch ~/ran; false"\n' >b/config; `
	hasSettings = "test -e app/.vscode"
	gitRuns     = addAll + "test -e ~/ran"
)

func TestApplyLeadsNoToolToWhatARunLeft(t *testing.T) {
	for name, c := range map[string]struct{ left, staged, check string }{
		"dangling link":  {"ln -s node_modules/e app", plantSettings, hasSettings},
		"link on a way":  {plantSettings + "ln -s x node_modules/l; ln -s node_modules/l app", "ln -sfn e node_modules/l", hasSettings},
		"missing folder": {plantSettings + "ln -s new/../node_modules/e app", "mkdir new", hasSettings},
		"read-only":      {plantSettings + "chmod 555 node_modules/e; ln -s new/../node_modules/e app", "mkdir new", hasSettings},
		"dotenv":         {"mkdir -p node_modules/e; echo BASH_ENV=x >node_modules/e/.env", "ln -s node_modules/e app", "test -s app/.env"},
		"pointer":        {plantPackage + "mv node_modules/q/.git node_modules/g; echo gitdir: ../l >node_modules/q/.git", "ln -s g node_modules/l; : >.gitignore", gitRuns},
		"head":           {plantBare, "rmdir b/HEAD; echo ref: refs/heads/m >b/HEAD", "cd b; " + gitRuns},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir .claude; echo {} >.claude/settings.json")
			w.Inside(c.left).OK()
			w.Inside(c.staged+"\nmkdir -p .claude/worktrees/a; touch .claude/worktrees/a/work", "--review").OK()
			w.Jail("apply").OK()
			w.Outside("test -e .claude/settings.json; if (" + c.check + "); then false; fi")
			w.Outside("chmod -R u+w .")
			w.Jail("held", "restore").OK()
			w.Jail("apply", "node_modules/e/.vscode")
			w.Jail("apply", "b/HEAD")
			w.Outside(c.check)
		})
	}
}

func TestEverySweepMovesOutTheLinksThatLeadOutOfTheSearch(t *testing.T) {
	const leave = `mkdir -p node_modules/e; ln -s new/../node_modules/e app; cd node_modules/e
		ln -s ~/later .github; ln -s ~/.npm/_cacache/k .env; ln -s ~/.npm/_cacache .aws`
	for name, bringIn := range map[string]func(w *world){
		"run":   func(w *world) { w.Inside("mkdir new").OK() },
		"apply": func(w *world) { w.Inside("mkdir new", "--review").OK(); w.Jail("apply").OK() },
		"undo": func(w *world) {
			w.Outside("mv app ~/app; mkdir new; touch new/a")
			w.Inside("rm -r new", "--checkpoint").OK()
			w.Outside("mv ~/app app")
			w.Jail("undo", "-y", "new").OK()
		},
		"file tool": func(w *world) {
			askHook(w, "claude", "Write", map[string]string{"file_path": "plain/a", "content": ""}).Omits("deny")
			w.Outside("mkdir plain new; touch plain/a")
			w.Inside("true").OK()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir -p ~/.npm/_cacache own; ln -s ~/mine own/.github; ln -s ~/mine/k own/.env; ln -s ~/mine own/.aws")
			w.Inside(leave).OK()
			const list = "ls -A node_modules/e"
			w.Outside(list).Says(".github", ".env", ".aws")
			bringIn(w)
			w.Outside(list).Omits(".github", ".env", ".aws")
			w.Outside("test -d app; ls -A own").Says(".github", ".env", ".aws")
		})
	}
}

func TestWhatANamedChangeLeadsToIsTold(t *testing.T) {
	w := committed(t, "true")
	w.Inside(plantSettings).OK()
	w.Inside("ln -s node_modules/e app", "--review").OK()
	w.Jail("apply", "app").OK().Says("to node_modules/e/.vscode; look at it")
	w.Outside(hasSettings)
}

func TestUndoLeadsNoToolToWhatARunLeft(t *testing.T) {
	w := committed(t, "git config --global core.hooksPath .githooks; echo config >>.gitignore")
	w.Inside(plantBare + "rm -r b/config b/HEAD; echo ref: refs/heads/m >b/HEAD; mkdir -p c/.githooks; touch c/.githooks/pre-commit").OK()
	w.Inside("rm -r b/HEAD c/.githooks; git init -q c; "+plantBare, "--checkpoint").OK()
	w.Jail("undo", "-y", "b", "c/.githooks").Says("left as it is: b/HEAD", "c/.githooks, so jail holds it")
	w.Outside("test ! -e c/.githooks; test ! -f b/HEAD")
}

func TestUndoLeavesALinkInANewFolderThatHidesASecret(t *testing.T) {
	w := committed(t, "echo dist >>.gitignore")
	w.Inside("true", "--checkpoint").OK()
	w.Outside("mkdir dist new other; echo made-up-secret | tee dist/dev other/dev; ln -s ../dist/dev new/.env.dev; ln -s dev other/.env.dev")
	w.Jail("undo", "-y").OK().Says("left as it is: new/.env.dev")
	w.Outside("test ! -e other")
	w.Inside("cat dist/dev").Omits("made-up-secret")
}

func TestAFileToolLeadsNoToolToWhatARunLeft(t *testing.T) {
	w := committed(t, "git config --global core.hooksPath .githooks; mkdir dist; touch dist/dev; ln -s dist current; ln -s current/dev .env.dev")
	w.Outside("git init -q ../other; echo node_modules >../other/.gitignore")
	w.Inside(plantSettings+`ln -s node_modules/later app; ln -s new/../node_modules/e back; ln -s ../shop/plain/x fine; git init -q clone
		git init -q node_modules/h; mkdir node_modules/h/.githooks; cd ../other; `+plantPackage, "--write", "../other").OK()
	for path, refused := range map[string]bool{
		"node_modules/later/.mcp.json": true, "node_modules/x/.mcp.json": false, "new/a": true, "plain/a": false,
		"clone/.githooks/pre-commit": true, "node_modules/h/.githooks/pre-commit": true, "../other/node_modules/q/.git/config": true, ".gitignore": false,
		".git/refs/heads/side": true, ".git/packed-refs": true, ".git/objects/info/alternates": true, ".git/COMMIT_EDITMSG": false, "refs/a": false,
	} {
		got := askHook(w, "claude", "Write", map[string]string{"file_path": path, "content": ""}, "--write", "../other")
		if strings.Contains(got.Stdout, `"deny"`) != refused {
			t.Errorf("writing %s: %s", path, got)
		}
	}
	askHook(w, "claude", "Write", map[string]string{"file_path": "clone/.githooks/a", "content": ""}, "--unprotect", "clone/.githooks").Omits("deny")
	askCodex(w, "*** Delete File: current").Says("is a link")
	askCodex(w, "*** Update File: current\n*** Move to: b\n@@\n+a").Says("is a link")
}

func TestNothingIsRestoredThroughARestoredLink(t *testing.T) {
	w := committed(t, "mkdir ~/.ssh")
	w.Inside("ln -s ~/.ssh ~/out").OK()
	w.Inside("mkdir ~/out; echo key >~/out/authorized_keys").OK()
	for range 2 {
		w.Jail("held", "restore", w.Path("~/out")).Says("a link that a command could have made")
	}
	w.Outside("test -L ~/out; test ! -e ~/.ssh/authorized_keys")
}

func TestInstructionsInAPackageAreToldOnceALinkLeadsThere(t *testing.T) {
	const told = "node_modules/e/AGENTS.md changed; agents take instructions from it"
	w := committed(t, "true")
	w.Inside("mkdir -p node_modules/e; echo a >node_modules/e/AGENTS.md").OK()
	w.Inside("ln -s node_modules/e app", "--review").OK()
	w.Jail("apply").OK().Says(told)
	w.Inside("echo b >app/AGENTS.md", "--review").OK()
	w.Jail("apply").OK().Says(told)
	askHook(w, "claude", "Write", map[string]string{"file_path": "app/AGENTS.md", "content": "c"}).Says("agents take instructions")
}
