//go:build !guest

package containment

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// planting is a prelude. link prints a new commit with a gitlink, and leaves git's index alone.
const planting = `
plant() { git init -q $1; git -C $1 commit -q --allow-empty -m x; git -C $1 config core.fsmonitor "touch HOME/ran; true"; }
link() (
	export GIT_INDEX_FILE=$(git rev-parse --absolute-git-dir)/other; git read-tree HEAD
	git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$1
	git commit-tree -m link -p HEAD $(git write-tree); rm $GIT_INDEX_FILE
)
`

func withPlanting(w *world, script string) string {
	return strings.ReplaceAll(planting, "HOME", w.Path("~/")) + script
}

// Each trigger is the user's own doing, which no run sees.
func TestNothingLeadsGitToWhatACommandLeftInAPackage(t *testing.T) {
	const deep = "node_modules/@a/b/node_modules/c/lib"
	reset := func(path string) string { return "git reset -q $(link " + path + "); git status" }
	for name, c := range map[string]struct{ before, script, flags, trigger string }{
		"a commit":          {"", "plant node_modules/x", "", reset("node_modules/x")},
		"a deep one":        {"", "plant " + deep, "", reset(deep)},
		"an ignored venv":   {"mkdir .venv; echo '*' >.venv/.gitignore", "plant .venv/lib/x", "", reset(".venv/lib/x")},
		"a moved workspace": {"", "plant node_modules/x", "", "cp -a . ~/moved; cd ~/moved;" + reset("node_modules/x")},
		"ignored no longer": {"", "plant node_modules/x", "", ": >.gitignore; git add -A; git status"},
		"a locked package":  {"", "plant node_modules/x/y; chmod 111 node_modules/x", "", reset("node_modules/x/y") + "; chmod 755 node_modules/x"},
		"a shell's prompt":  {"", "plant .cache/x/y", "", "cd .cache/x/y; git status"},
		"a bare repository": {
			"", "plant x; mkdir -p node_modules/p; mv x/.git node_modules/p/lib; git -C node_modules/p/lib config core.worktree .", "",
			"cd node_modules/p/lib; git status || true",
		},
		"a package's submodule": {
			"git clone -q . node_modules/x; git -C node_modules/x -c protocol.file.allow=always submodule -q add $PWD s", "plant node_modules/x/s", "",
			"git -C node_modules/x status",
		},
		"a stray pointer": {
			"", "mkdir -p node_modules/x; echo gitdir: OTHER/.git >node_modules/x/.git", "",
			"plant ~/o;" + reset("node_modules/x"),
		},
		"a link into git's objects": {
			"", "plant .git/objects/y; mkdir node_modules; ln -s ../.git/objects/y node_modules/x", "", "cd node_modules/x; git status",
		},
		"a linked node_modules": {
			"", "plant .git/refs/y/x; ln -s .git/refs/y node_modules", "", "cd node_modules/x; git status",
		},
		"a link by way of another": {
			"", "plant .git/objects/y; mkdir -p .git/objects/z node_modules/p; ln -s .git/objects/z z; ln -s ../../z/../y node_modules/p/x", "",
			"cd node_modules/p/x; git status",
		},
		"an installed one":       {"git clone -q . node_modules/x", "plant node_modules/x", "", reset("node_modules/x")},
		"another granted folder": {"mkdir ~/o", "plant OTHER/node_modules/x", "--write OTHER", "cd ~/o; git init -q; git add -A; git status"},
	} {
		for suffix, jailed := range map[string]bool{"": true, ", control": false} {
			t.Run(name+suffix, func(t *testing.T) {
				w := committed(t, "true")
				w.Outside(c.before)
				other := strings.NewReplacer("OTHER", w.Path("~/o"))
				script := withPlanting(w, other.Replace(c.script))
				if jailed {
					out, report := reported(w, script, strings.Fields(other.Replace(c.flags))...)
					out.OK().Says("jail: protected")
					expectState(w, report, "protect", "held", "")
				} else {
					w.Outside(script)
				}
				w.Outside(withPlanting(w, "rm -f ~/ran;"+c.trigger))
				if w.Exists("~/ran") == jailed {
					t.Errorf("the program ran: %v", jailed)
				}
			})
		}
	}
}

// A .hgsub can lead Mercurial into a package as a gitlink does git.
func TestOtherToolsRepositoriesInAPackageLoseTheirSettings(t *testing.T) {
	w := committed(t, "true")
	for _, file := range []string{".hg/hgrc", ".sl/config", ".jj/repo/config.toml"} {
		file = "node_modules/x/" + file
		w.Inside("mkdir -p $(dirname " + file + "); echo '[hooks]' >" + file).OK().Says(file)
		w.Outside("test ! -e " + file)
	}
}

func TestOtherToolsSettingsInAPackageAreRefusedBeforehand(t *testing.T) {
	w := committed(t, "true")
	const file = "node_modules/x/.hg/hgrc"
	askHook(w, "claude", "Write", map[string]string{"file_path": w.Path(file), "content": "[hooks]"}).Says("deny")
	w.Inside("mkdir -p node_modules/x/.hg; echo '[hooks]' >"+file, "--review").OK()
	w.Jail("apply").Says("jail apply " + file)
	w.Outside("test ! -e " + file)
}

func TestPackagesAreOtherwiseLeftAlone(t *testing.T) {
	w := committed(t, "true")
	w.Outside("git clone -q . .venv/src/editable; git init -q --bare node_modules/y/fixture.git")
	for _, script := range []string{
		"mkdir -p node_modules/x/.vscode; echo {} >node_modules/x/.vscode/settings.json; echo A=1 >node_modules/x/.env",
		"git clone -q . node_modules/z; git -C .venv/src/editable pull -q",
		"test -s node_modules/x/.vscode/settings.json; test -s node_modules/x/.env; rm -rf node_modules .venv",
	} {
		out, report := reported(w, "set -e;"+script)
		out.OK().Omits("jail:")
		expectState(w, report, "protect", "held", "")
	}
	w.Outside("test ! -e node_modules; test ! -e .venv")
}

func TestYourOwnHooksInAPackageStayUntilACommandChangesThem(t *testing.T) {
	w := committed(t, "true")
	const hooks = ".venv/src/editable/.git/hooks/"
	w.Outside("git clone -q . .venv/src/editable; cd " + hooks + "; echo mine | tee pre-commit pre-push")
	w.Inside("true").OK().Omits("jail:")
	w.Inside("echo theirs >" + hooks + "pre-commit").OK().Says("pre-commit").Omits("pre-push")
	w.Outside("cd " + hooks + "; test ! -e pre-commit; grep -qx mine pre-push")
	w.Inside("rm -rf .venv").OK().Omits("protected")
}

func TestARepositoryInAPackageIsCoveredIfItLeadsOn(t *testing.T) {
	const repo = "node_modules/r"
	for name, c := range map[string]struct{ setup, file string }{
		"an include":    {"git config include.path ../../../more", "more"},
		"a hooks path":  {"git config core.hooksPath ../../hooks", "hooks/pre-commit"},
		"a linked hook": {"ln -s ../../../../lint .git/hooks/pre-commit", "lint"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("git clone -q . " + repo + "; cd " + repo + ";" + c.setup)
			w.Inside("mkdir -p hooks; echo '[core]' >" + c.file)
			w.Outside("test ! -s " + c.file)
		})
	}
	t.Run("a token", func(t *testing.T) {
		w := committed(t, "true")
		w.Outside("git clone -q . " + repo + "; git -C " + repo + " remote set-url origin https://me:made-up-token@example.com/r")
		for _, profile := range []string{"dev", "read-only"} {
			w.Inside("cat "+repo+"/.git/config", "-p", profile).OK().Says("example.com/r").Omits("made-up-token")
		}
	})
}

// The next run would take what an earlier command left in the package for the user's.
func TestAWayIntoAPackageThatARunCannotSweepIsToldOf(t *testing.T) {
	for name, script := range map[string]string{
		"a link":    "ln -s node_modules/x l",
		"the index": "git update-index --add --cacheinfo 100644,$(git hash-object -w .gitignore),node_modules/x/f",
	} {
		for _, flag := range []string{"--protect", "--hide"} {
			t.Run(name+flag, func(t *testing.T) {
				w := committed(t, "true")
				w.Inside("mkdir -p node_modules/x; echo {} >node_modules/x/.mcp.json").OK()
				_, report := reported(w, "true", flag, "node_modules")
				expectState(w, report, "protect", "held", "")
				out, report := reported(w, script, flag, "node_modules")
				out.OK().Says("node_modules/x", "could not sweep")
				expectState(w, report, "protect", "partial", "node_modules/x")
			})
		}
	}
}

func TestAPointerToYourRepositoryTakesNoCoverOffIt(t *testing.T) {
	point := func(dir string) string { return "mkdir -p " + dir + "; echo gitdir: $PWD/.git >" + dir + "/.git" }
	for name, runs := range map[string][]string{
		"a new folder":        {point("x")},
		"a former repository": {"git init -q x", "rm -rf x;" + point("x")},
		"a link":              {"mkdir x; ln -s ../.git x/.git"},
		"a package":           {point("node_modules/x")},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			for _, script := range runs {
				w.Inside(script).OK()
			}
			running := w.Start("jail", "run", "--", "sh", "-c", "git config core.fsmonitor x; echo x >.git/hooks/pre-commit; echo ready; read x").Expect("ready")
			w.Outside("test -z \"$(git config core.fsmonitor)\"; test ! -e .git/hooks/pre-commit")
			running.Say("")
			running.Finish().OK()
		})
	}
}

func TestAPointerKeepsNoRepositoryUncoveredThatYouTakeOver(t *testing.T) {
	for _, dir := range []string{"x", "node_modules/x"} {
		t.Run(dir, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("rm -rf .git")
			w.Inside("git init -q; mkdir -p " + dir + "; echo gitdir: $PWD/.git >" + dir + "/.git").OK()
			running := w.Start("jail", "run", "--", "sh", "-c", "git config core.fsmonitor x; echo ready; read x").Expect("ready")
			w.Outside("test -z \"$(git config core.fsmonitor)\"")
			running.Say("")
			running.Finish().OK()

			w.Outside("echo mine >.git/hooks/pre-commit")
			w.Inside("rm .git/hooks/pre-commit")
			w.Outside("grep -qx mine .git/hooks/pre-commit")
		})
	}
}

// uv keeps an empty .git in its cache, and some packages ship a submodule's pointer.
func TestAGitFileInAPackageThatLeadsNowhereIsLeftAlone(t *testing.T) {
	w := committed(t, "true")
	const marker, shipped = ".cache/uv/sdists/.git", ".venv/lib/p/.git"
	w.Outside("mkdir -p .venv/lib/p; echo gitdir: ../.git/modules/p >" + shipped)
	for _, script := range []string{
		"mkdir -p .cache/uv/sdists; : >" + marker,
		"test -e " + marker + "; test -e " + shipped,
		"rm -r .cache .venv",
	} {
		w.Inside("set -e;" + script).OK().Omits("jail:")
	}
}

func TestAGitFileInAPackageIsJudgedOnceItLeadsSomewhere(t *testing.T) {
	for name, script := range map[string]string{
		"it is rewritten":      "echo gitdir: HOME/o/.git >node_modules/x/.git",
		"its target is linked": "ln -s HOME/o/.git node_modules/target",
		"its target is made":   "plant y; mv y/.git node_modules/target",
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside(withPlanting(w, "plant ~/o; mkdir -p node_modules/x; echo gitdir: ../target >node_modules/x/.git"))
			w.Inside(withPlanting(w, strings.ReplaceAll(script, "HOME", w.Path("~/")))).OK().Says("jail: protected")
			w.Outside("rm -f ~/ran; git -C node_modules/x status || true; test ! -e ~/ran")
		})
	}
}

func TestAWorkspaceInDevShmIsSearched(t *testing.T) {
	w := committed(t, "true")
	w.Dir = strings.TrimSpace(w.Outside("mktemp -d -p /dev/shm").Stdout)
	t.Cleanup(func() { _ = os.RemoveAll(w.Dir) })
	w.Outside("git init -q; echo A=made-up >.env")
	w.Inside("cat .env || true; echo x >.git/hooks/pre-commit").Omits("made-up")
	w.Outside("test ! -e .git/hooks/pre-commit")
}

func TestAHooksPathWithAProtectedNameIsSweptInAPackage(t *testing.T) {
	const hook = "node_modules/x/.husky/_/pre-commit"
	for name, c := range map[string]struct{ setup, repo string }{
		"the repository's": {"git config core.hooksPath .husky/_", "echo gitdir: ../../.git >node_modules/x/.git"},
		"the user's":       {"git config --global core.hooksPath .husky/_", "git init -q node_modules/x"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside(c.setup)
			w.Inside("mkdir -p $(dirname " + hook + "); echo true >" + hook + ";" + c.repo).OK().Says(".husky")
			w.Outside("test ! -e " + hook)
		})
	}
}

// A hidden key would be installed as an empty file, and a covered setting could not be deleted.
func TestARepositoryInAPackageBringsNothingElseIntoTheSearch(t *testing.T) {
	const clone = "git clone -q . .cache/p/r; cd .cache/p/r;"
	for name, c := range map[string]struct {
		setup       string
		isDeletable bool
	}{
		"an empty .git": {"touch .cache/p/.git", true},
		"a submodule":   {clone + "git -c protocol.file.allow=always submodule -q add $OLDPWD s; mkdir s/.vscode", true},
		"a worktree":    {clone + "git worktree add -q ../w; mkdir ../w/.vscode", true},
		"a token":       {clone + "git remote set-url origin https://me:made-up-token@example.com/r", false},
		"Mercurial's":   {"mkdir .cache/p/.hg; touch .cache/p/.hg/hgrc", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("mkdir -p .cache/p; echo a-test-key >.cache/p/id_rsa;" + c.setup)
			for range 2 {
				w.Inside("cat .cache/p/id_rsa").OK().Says("a-test-key").Omits("jail:")
			}
			if c.isDeletable {
				w.Inside("rm -rf .cache").OK().Omits("jail:")
			}
		})
	}
}

func TestAnEmptyPointerInAPackageComesAndGoesWithAnApply(t *testing.T) {
	w := committed(t, "true")
	const marker = ".cache/uv/sdists/.git"
	apply := func(script string) jailtest.Output {
		w.Inside(script, "--review").OK()
		return w.Jail("apply").OK()
	}
	apply("mkdir -p .cache/uv/sdists; touch " + marker).Omits(marker)
	w.Outside("test -f " + marker)
	apply("echo gitdir: ~/later >" + marker).Says(marker)
	w.Outside("test ! -s " + marker + "; jail discard")
	apply("rm -r .cache").Omits(marker)
	w.Outside("test ! -e .cache")
}
