//go:build !guest

package containment

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/state"
)

// reported runs a script inside, and also returns its report.
func reported(w *world, script string, flags ...string) (jailtest.Output, jailtest.Report) {
	w.T.Helper()
	out := w.Inside(script, append(flags, "--report", w.Root+"/report.json")...)
	return out, w.Report(w.Root + "/report.json")
}

func expectState(w *world, report jailtest.Report, guarantee, state, reason string) {
	w.T.Helper()
	if got := report.Guarantees[guarantee]; got.State != state || !strings.Contains(got.Reason, reason) {
		w.T.Errorf("%s is %+v, want %s: %s", guarantee, got, state, reason)
	}
}

func expectGone(w *world, paths ...string) {
	w.T.Helper()
	for _, path := range paths {
		if w.Exists(path) {
			w.T.Errorf("%s was left behind", path)
		}
	}
}

func TestEveryFolderIsSearched(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		deep := strings.Repeat("d/", 200)
		prepare(w, "put services/api/.claude/settings.json")
		for i := range 300 {
			w.Write(fmt.Sprintf("packages/p%d/src/.env.local", i), secret)
		}
		w.Write(deep+".env", secret)
		const readAll = "find . -name '.env*' | xargs cat"
		unseen(w, readAll)
		unchanged(w, "services/api/.claude/settings.json", appendTo("services/api/.claude/settings.json"))

		w.Write("packages/p299/src/new/.env", secret)
		out, report := reported(w, readAll+"; mkdir packages/p298/src/.vscode "+deep+".claude")
		out.OK().Omits(secret)
		expectGone(w, "packages/p298/src/.vscode", deep+".claude")
		expectState(w, report, "read", "held", "")
		expectState(w, report, "protect", "held", "")
	})
}

func TestADamagedIndexHidesNoLess(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "seq -f p%g 100 | xargs mkdir; put p77/.env "+secret)
		w.Inside("true").OK()
		stored := "~/.local/state/jail/workspaces/" + state.Key(w.Workspace) + "/index" // a project on PATH has its own
		sound := w.Read(stored)
		for _, damaged := range []string{"", sound[:len(sound)/2], strings.Replace(sound, ".env", ".xxx", 1)} {
			w.Write(stored, damaged)
			unseen(w, "cat p77/.env")
		}
		w.Outside("rm -r ~/.local/state/jail")
		unseen(w, "cat p77/.env")
	})
}

func TestWhatIsNotCheckedMakesProtectPartial(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "")
		_, report := reported(w, "echo damaged > .git/index")
		expectState(w, report, "protect", "partial", "index")
		_, report = reported(w, "rm .git/index; d=$(printf %0200d 0); for i in $(seq 19); do mkdir $d; cd $d; done")
		expectState(w, report, "protect", "partial", "could not look into")
	})
}

func TestASkippedFolderIsSearchedOnceAToolWouldGoThere(t *testing.T) {
	const plant = "put node_modules/x/y/.mcp.json"
	for name, script := range map[string]string{
		"a link leads there":   "ln -s node_modules/x x",
		"a .git leads there":   "git init -q --bare node_modules/x; put a/.git 'gitdir: ../node_modules/x'",
		"git tracks a file":    "put node_modules/x/file; git add -f node_modules/x/file",
		"git has a gitlink":    "git update-index --add --cacheinfo 160000,$(printf %040d 1),node_modules/x/y",
		"it gets another name": "mv node_modules vendor; ln -s vendor node_modules",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Outside("git init -q; echo node_modules > .gitignore")
				w.Inside(prelude + plant).OK().Omits("jail:")
				w.Inside(prelude + script).OK().Says("moved it out")
				expectGone(w, "node_modules/x/y/.mcp.json")
			})
		})
	}
}

func TestWhyKnowsWhichPackagesAreSearched(t *testing.T) {
	w := jailtest.New(t)
	prepare(w, "put .gitignore node_modules; put node_modules/a/b/file; put node_modules/x/y/file; ln -s node_modules/x x")
	w.Jail("why", "write", "node_modules/a/b/.mcp.json").OK()
	w.Jail("why", "write", "x/y/.mcp.json").Exits(1)
	w.Inside("touch node_modules/a/b/.mcp.json x/y/.mcp.json; ls node_modules/a/b/.mcp.json").OK().Says("x/y/.mcp.json: it was new").Omits("b/.mcp.json: it")
}

func TestASkippedFoldersTopAndTheWorkingFolderAreSearched(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "put .gitignore .venv; put .venv/.env "+secret+"; put .venv/src/app/.env "+secret)
		unseen(w, "cat .venv/.env")
		w.Dir = w.Path(".venv/src/app")
		unseen(w, "cat .env")
		w.Dir = w.Workspace
		unseen(w, "cat .venv/src/app/.env")
	})
}

func TestTheHostRenamesTheWorkspace(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "put a/.mcp.json mine")
		run := w.Start("jail", "run", "--", "sh", "-ec", "echo ready; read x; mkdir .claude; touch .claude/x").Expect("ready")
		if err := os.Rename(w.Workspace, w.Workspace+"2"); err != nil {
			t.Fatal(err)
		}
		run.Say("go")
		run.Finish().OK().Says("moved it out")
		expectGone(w, w.Workspace+"2/.claude")
		if w.Read(w.Workspace+"2/a/.mcp.json") != "mine\n" {
			t.Error("the user's settings changed")
		}
	})
}

func TestTheHostRenamesAFolderWithSettings(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "put a/.claude/settings.json mine; repo a/lib/.git; put a/lib/.git/hooks/pre-commit mine; put a/.env "+secret)
		run := w.Start("jail", "run", "--", "sh", "-c", "echo ready; read x; cat b/.env; echo x > b/.claude/settings.json; true").Expect("ready")
		w.Outside("mv a b")
		run.Say("go")
		run.Finish().OK().Omits("moved it out", secret)
		w.Outside("cat b/.claude/settings.json b/lib/.git/hooks/pre-commit").Says("mine\nmine\n")
	})
}

func TestNewSettingsAreMovedOutWhileTheCommandRuns(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "mkdir -p a/b")
		const script = `put .claude/settings.local.json; put a/b/.mcp.json; put .env BASH_ENV=x; echo ready; read x`
		run := w.Start("jail", "run", "--", "sh", "-ec", prelude+script).Expect("ready")
		jailtest.Eventually(t, "the settings are gone", func() bool {
			env, _ := os.ReadFile(w.Path(".env"))
			return !w.Exists(".claude") && !w.Exists("a/b/.mcp.json") && len(env) == 0
		})
		run.Say("go")
		run.Finish().OK().Says("moved it out")
	})
}

func TestWhatOtherToolsActOnUnaskedIsProtected(t *testing.T) {
	const files = `.agents/x .zed/tasks.json .opencode/plugin.js opencode.json .windsurf/hooks.json .github/hooks/a.json
		.hg/hgrc .jj/repo/config.toml team.code-workspace mise.toml`
	each(t, func(t *testing.T, w *world) {
		w.Inside(prelude + "for f in $(echo '" + files + "'); do put new/$f; done; put .github/workflows/ci.yml").OK().Says("moved it out")
		for file := range strings.FieldsSeq(files) {
			expectGone(w, "new/"+file)
			w.Write(file, "")
			refused(w, "echo x >> "+file)
		}
		w.Inside("echo x >> .github/workflows/ci.yml").OK().Omits("protected")
		w.Inside(prelude + "put real/hooks/a.json; mkdir b; ln -s ../real b/.github").OK().Says("moved it out")
		expectGone(w, "b/.github")
	})
}

func TestChangedInstructionsStayAndAreTold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "put AGENTS.md; put a/CLAUDE.md; put b/GEMINI.md")
		w.Inside("cat AGENTS.md; touch other").OK().Omits("jail:")
		w.Inside("echo more >> AGENTS.md; rm b/GEMINI.md; echo new > a/.cursorrules").OK().
			Says("AGENTS.md changed", "b/GEMINI.md changed", "a/.cursorrules changed").Omits("CLAUDE.md")
		w.Outside("cat AGENTS.md a/.cursorrules").Says("more", "new")
	})
}

func TestADotenvCannotSteerTheNextAgent(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside(`printf 'PORT=1\nBASH_ENV=./x\nexport XDG_CONFIG_HOME=cfg\n' > .env`).OK().Says("took out the variables", "put them back")
		if got := w.Read(".env"); got != "PORT=1\n" {
			t.Errorf(".env holds %q", got)
		}
		w.Inside("echo BASH_ENV=./x > note; mkdir a; ln -s ../note a/.env").OK().Says("moved it out")
		w.Inside("cp note .env", "--unprotect", ".env").OK()
		w.Outside("cat .env").Says("BASH_ENV")
	})
}

func TestADefaultRunHasNothingPartial(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, "put .env; put .claude/settings.json; put node_modules/a/b")
		_, report := reported(w, "touch new")
		for name, guarantee := range report.Guarantees {
			oldKernel := strings.Contains(guarantee.Reason, "Landlock ABI")
			if guarantee.State == "partial" && !oldKernel {
				t.Errorf("%s is %+v", name, guarantee)
			}
		}
		expectState(w, report, "read", "held", "")
	})
}
