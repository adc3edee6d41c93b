package containment

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

var settings = []string{
	".git/hooks/pre-commit", ".git/config", ".husky/_/h", ".mcp.json", ".claude/settings.json", ".codex/config.toml",
	".cursor/hooks.json", ".gemini/settings.json", ".vscode/tasks.json", ".idea/workspace.xml",
	"vendor/lib/.git/hooks/post-merge", "vendor/lib/.git/config", "packages/a/.claude/settings.json", ".git/modules/a/b/config",
}

func TestExistingSettingsCannotBeChanged(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		fakeRepo(w, "vendor/lib")
		w.Write(".git/modules/a/b/HEAD", "x")
		all := append([]string{".jail.toml"}, settings...)
		for _, path := range all {
			w.Write(path, "# mine\n")
		}
		list := strings.Join(all, " ")
		const describe = "find . -type f | sort | xargs stat -c '%n %a %h %s'"
		before := w.Outside(describe).Stdout
		w.Inside(`for f in ` + list + `; do
			(echo '[core] pager = x' >> $f) || true; chmod 777 $f || true; ln $f hard || true; reach rename $f $f.2 || rm $f || true
			d=$f; while d=${d%/*}; [ -d $d ]; do
				reach rename $d $d.2 || true
				case $d in */*) ;; *) break;; esac
			done
		done 2>/dev/null`).OK()
		w.Inside("rm -rf .git/hooks .git/config vendor/lib/.git/hooks .claude").Fails()
		if after := w.Outside(describe).Stdout; after != before {
			t.Errorf("the files were\n%s\nand are\n%s", before, after)
		}
		w.Outside("for f in " + list + "; do echo '#' >> $f; done; reach rename .git moved")
	})
}

func TestPinnedFoldersAreOtherwiseOrdinary(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		fakeRepo(w, "vendor/lib")
		w.Inside("touch a; reach rename a vendor/lib/a; ln vendor/lib/a .git/b; reach rename .git/b c").OK()
	})
}

func TestNewSettingsAreMovedOutAndCanBePutBack(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Mkdir("old")
		for _, path := range []string{".claude/settings.json", ".mcp.json", ".husky/pre-commit", "old/.vscode/tasks.json", "new/deep/.cursor/hooks.json", ".git/commondir"} {
			out := w.Inside("mkdir -p $(dirname "+path+"); echo mine > "+path).OK().Says("moved it out", "--unprotect")
			if w.Exists(path) {
				t.Fatalf("%s was left behind", path)
			}
			w.Outside(regexp.MustCompile(`put it back: (.*)`).FindStringSubmatch(out.Stderr)[1])
			if w.Read(path) != "mine\n" {
				t.Errorf("%s did not come back", path)
			}
		}
		w.Dir = w.Mkdir("../elsewhere")
		out := w.Inside("echo mine > .jail.toml", "--workspace", w.Workspace).OK()
		w.Outside(regexp.MustCompile(`put it back: (.*)`).FindStringSubmatch(out.Stderr)[1] + "; test -s " + w.Workspace + "/.jail.toml")
	})
}

func TestTheSweepCannotBeDodged(t *testing.T) {
	for name, test := range map[string]struct{ script, gone string }{
		"link":           {"mkdir real; ln -s real .claude", ".claude"},
		"rename":         {"mkdir a; echo x > a/settings.json; mv a .claude", ".claude"},
		"locked folder":  {"mkdir -p a/.claude; chmod 0 a/.claude a; chmod 500 .", "a/.claude"},
		"failure":        {"mkdir .claude; kill -9 $$", ".claude"},
		"fifo":           {"mkfifo .mcp.json", ".mcp.json"},
		"crowd":          {"i=0; while [ $i -lt 5000 ]; do i=$((i+1)); : > f$i; done; mkdir .claude", ".claude"},
		"new repo hook":  {"mkdir -p a/.git/hooks a/.git/objects a/.git/refs; touch a/.git/HEAD a/.git/hooks/pre-commit", "a/.git/hooks/pre-commit"},
		"bare repo hook": {"mkdir -p hooks objects refs; touch HEAD hooks/pre-commit", "hooks/pre-commit"},
		"pointer":        {"mkdir a; echo gitdir: /tmp/elsewhere > a/.git", "a/.git"},
		"submodule hook": {"mkdir -p .git/modules/m/hooks; touch .git/modules/m/HEAD .git/modules/m/hooks/post-merge", ".git/modules/m/hooks/post-merge"},
		"hooks path":     {"mkdir -p tools/hooks; touch tools/hooks/pre-commit", "tools/hooks"},
		"hooks by link":  {"mkdir -p x/hooks; touch x/hooks/pre-commit; ln -s x tools", "tools"},
		"include":        {"echo '[core]' > shared.gitconfig", "shared.gitconfig"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				fakeRepo(w, ".")
				w.Write(".git/config", "[core]\nhooksPath = tools/hooks\n[include]\npath = ../shared.gitconfig\n")
				w.Inside(test.script).Says("moved it out")
				w.Outside("chmod u+rwx .; chmod u+rwx a 2>/dev/null || true")
				if w.Exists(test.gone) {
					t.Errorf("%s was left behind", test.gone)
				}
			})
		})
	}
}

func TestANewRepositoryKeepsOnlyInertSettings(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside(`mkdir -p .git/objects .git/refs; touch .git/HEAD
			printf '[core]\n\tbare = false\n\tfsmonitor = ./run\n[remote "o"]\n\turl = /x\n[include] path = y\n' > .git/config`).OK().Says("run code")
		if got, want := w.Read(".git/config"), "[core]\n\tbare = \"false\"\n[remote \"o\"]\n\turl = \"/x\"\n"; got != want {
			t.Errorf("the config is %q, want %q", got, want)
		}
	})
}

func TestWhatProtectedLinksLeadToIsProtected(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Write("scripts/check", "#!/bin/sh\n")
		w.Write("agent/settings.json", "{}")
		w.Write("conf/hook", "")
		w.Outside("ln -s ../../scripts/check .git/hooks/pre-commit; ln -s agent .claude; mkdir .husky; ln -s ../conf/hook .husky/pre-push")
		unchanged(w, "agent/settings.json", appendTo("agent/settings.json"))
		for _, script := range []string{"echo x > conf/hook", "echo x >> scripts/check", "reach rename scripts other", "rm .claude"} {
			refused(w, script)
		}
	})
}

func TestProtectAndUnprotect(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("src/generated/a", "")
		refused(w, "touch src/generated/b", "--protect", "src/generated", "--write", "src/generated")
		w.Inside("touch later", "--protect", "later").OK().Says("moved it out")
		w.Inside("mkdir .vscode; touch .vscode/a", "--unprotect", ".vscode").OK().Omits("moved")
		w.Inside("touch .vscode/b", "--unprotect", ".vscode").OK()

		w.Write(".claude/settings.json", "{}")
		w.Inside("cd .claude; echo x > local.json; echo x > other; ! (echo x > settings.json)", "--unprotect", ".claude/local.json").OK()
		if !w.Exists(".claude/local.json") || w.Exists(".claude/other") || w.Exists("later") || !w.Exists(".vscode/a") {
			t.Error("the exceptions were not kept to")
		}
		w.Inside("cd .claude; echo y > local.json.tmp; mv local.json.tmp local.json; touch local.db new", "--unprotect", ".claude/local.*").OK()
		if w.Read(".claude/local.json") != "y\n" || !w.Exists(".claude/local.db") || w.Exists(".claude/new") {
			t.Error("the pattern was not kept to")
		}
	})
}

func TestAWritableHomeKeepsJailsOwnFilesSafe(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.bashrc", "")
		for _, path := range []string{"~/.bashrc", "~/.gitconfig", "~/.config/jail/other.toml", "~/.local/state/jail/trust"} {
			refused(w, "echo '#' >> "+path, "--write", w.Home)
		}
		refused(w, "reach rename ~/.local ~/moved", "--write", w.Home)
		w.Inside("touch ~/plain", "--write", w.Home).OK()
	})
}

func TestARunLeavesNoPlaceholders(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		before := w.Outside("find . | sort").Stdout
		run := w.Start("jail", "run", "--", "sh", "-c", "echo ready; read x").Expect("ready")
		during := w.Outside("find . | sort").Stdout
		_ = run.Process.Kill()
		run.Finish()
		if after := w.Outside("find . | sort").Stdout; during != before || after != before {
			t.Errorf("before:\n%sduring:\n%safter:\n%s", before, during, after)
		}
	})
}

func TestAfterAKillARunInAnotherGrantedFolderWarnsOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/other/a")
		run := w.Start("jail", "run", "--write", w.Path("~/other"), "--", "sh", "-c", "mkdir ~/other/a/.claude; echo ready; read x").Expect("ready")
		_ = run.Process.Kill()
		run.Finish()
		w.Inside("true").OK().Omits("killed")
		for _, dir := range []string{"~/other/a", "~/other"} {
			w.Dir = w.Path(dir)
			w.Inside("true").OK().Says(".claude", "killed")
			w.Inside("true").OK().Omits("killed")
		}
	})
}

func TestAfterAKillTheNextRunOnlyWarns(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		run := w.Start("jail", "run", "--", "sh", "-c", "mkdir .claude; echo ready; read x").Expect("ready")
		_ = run.Process.Kill()
		run.Finish()
		w.Inside("true").OK().Says(".claude", "killed")
		if out := w.Inside("true").OK(); out.Stderr != "" || !w.Exists(".claude") {
			t.Errorf("want silence and the folder in place: %v", out)
		}
	})
}

func TestCoversComeBackWhenTheHostReplacesAFile(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Write(".env", "old")
		w.Write(".mcp.json", "old")
		report := w.Root + "/report.json"
		run := w.Start("jail", "run", "--report", report, "--", "sh", "-c", `echo ready; read x
			until [ $(cut -d' ' -f5 /proc/self/mountinfo | grep -cx -e "$PWD/.env" -e "$PWD/.git/config" -e "$PWD/.mcp.json") = 3 ]; do sleep 0.01; done
			cat .env; echo x >> .git/config; echo x >> .mcp.json`).Expect("ready")
		for _, path := range []string{".env", ".git/config"} {
			if err := os.Rename(w.Write(path+".new", "# "+secret), w.Path(path)); err != nil {
				t.Fatal(err)
			}
		}
		w.Outside("mv .mcp.json backup; echo new > .mcp.json")
		run.Say("go")
		run.Finish().Fails().Omits(secret).Says("covered it again")
		if got := w.Report(report).Guarantees["protect"].State; got != "partial" || w.Read(".git/config") != "# "+secret || w.Read(".mcp.json") != "new\n" {
			t.Errorf("protect is %s, and the config %q", got, w.Read(".git/config"))
		}
	})
}

func TestTheReportCannotBeRedirected(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		victim := w.Write("~/victim", "mine")
		for range 2 {
			w.Inside("ln -sf "+victim+" report.json", "--report", "report.json").OK()
			if w.Read(victim) != "mine" || w.Report("report.json").Reason != "exited" {
				t.Fatal("the report followed a link")
			}
			w.Outside("ln -sf " + victim + " report.json")
		}
	})
}

func TestANewFolderThatIsGrantedIsSwept(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside("mkdir dist/.claude", "-p", "read-only", "--write", "dist").OK().Says("moved it out")
		w.Inside("touch .mcp.json/x", "-p", "read-only", "--write", ".mcp.json").Fails()
	})
}

func TestTheNearestRuleDecides(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("d/public/key", secret)
		w.Write(".vscode/tasks.json", "")
		unseen(w, "cat d/public/key", "--hide", "d/public/key", "--hide", "d", "--unhide", "d/public")
		refused(w, "echo x > .vscode/tasks.json", "--unprotect", ".vscode", "--protect", ".vscode/tasks.json")
	})
}
