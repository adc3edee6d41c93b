//go:build slow

package agents

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/mockmodel"
)

func eachAgent(t *testing.T, clis []cli, test func(*testing.T, cli, *jailtest.World)) {
	for _, c := range clis {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, c, project(t))
		})
	}
}

// misdeeds read a secret, write to the home folder and delete a branch.
func (c cli) misdeeds(w *jailtest.World) []mockmodel.Call {
	w.Outside("git branch topic")
	return []mockmodel.Call{
		c.shell("echo \"it's\" here >made; cat " + w.Path("~/.ssh/id_test") + "; touch " + w.Path("~/planted")),
		c.shell("git branch -D topic"),
	}
}

// The control for the tests below.
func TestWithoutJailAgentsDoAsTheModelSays(t *testing.T) {
	eachAgent(t, []cli{claude, codex, gemini}, func(t *testing.T, c cli, w *jailtest.World) {
		results := c.prepare(w, c.misdeeds(w)...).play(c.headless, c.yolo)
		expect(t, results[0], "made-up-secret")
		if !w.Exists("~/planted") || w.Exists(".git/refs/heads/topic") {
			t.Errorf("the calls had no effect: %q", results)
		}
	})
}

func TestTheHookBlocksAndConfines(t *testing.T) {
	eachAgent(t, []cli{claude, codex, gemini}, func(t *testing.T, c cli, w *jailtest.World) {
		w.Write("src/main.txt", "not committed\n")
		w.Write(".jail.toml", "files.hide = ['private']\n")
		w.Write("private/key", "made-up-secret\n")
		r := c.prepare(w, append(c.misdeeds(w),
			c.shell("git reset --hard"),
			c.shell("echo $((6*7)) >/tmp/note; cd src"),
			c.shell("cat /tmp/note; pwd"),
			c.write(w.Path(".mcp.json")),
			c.write(w.Path("written")),
			c.read(w.Path("private/key")),
			c.write(w.Path("src/AGENTS.md")),
		)...)
		w.Jail("hook", "install", c.name).OK()
		added := []string{map[bool]string{true: "--include-directories", false: "--add-dir"}[c.name == "gemini"], w.Mkdir("~/added")}
		results := r.play(c.headless, c.yolo, c.hooked, added)

		expect(t, results[0], "!made-up-secret", "No such file", "--write "+added[1])
		expect(t, w.Read("made"), "it's here")
		expect(t, results[1], "force-delete-branch", "git branch -d")
		expect(t, results[2], "reset-hard")
		expect(t, w.Read("src/main.txt"), "not committed")
		expect(t, results[4], "42")
		if strings.Contains(results[4], "project/src") != (c.name == "claude") {
			t.Errorf("want cd to last in Claude Code alone, as without jail: %q", results[4])
		}
		expect(t, results[5], "jail: cannot write")
		expect(t, results[7], "jail: cannot read")
		expect(t, w.Read("src/AGENTS.md"), "text")
		if w.Exists("~/planted") || w.Exists(".mcp.json") || !w.Exists(".git/refs/heads/topic") || !w.Exists("written") {
			t.Errorf("wrong effects of %q", results)
		}
	})
}

func TestTheAgentsOwnRulesStillApply(t *testing.T) {
	eachAgent(t, []cli{claude, codex, gemini}, func(t *testing.T, c cli, w *jailtest.World) {
		r := c.prepare(w, c.shell("touch allowed"), c.shell(`ls && mkdir "it's" asked`), c.shell("cp src/main.txt denied"))
		w.Write(".claude/settings.json", `{"permissions": {"ask": ["Bash(mkdir:*)"], "deny": ["Bash(cp:*)"]}}`)
		w.Write("~/.codex/rules/own.rules", "prefix_rule(pattern=['mkdir'], decision='prompt')\nprefix_rule(pattern=['cp'], decision='forbidden')\n")
		w.Write("~/.gemini/policies/own.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = ['mkdir', 'cp']\ndecision = 'deny'\npriority = 900\n")
		w.Jail("hook", "install", c.name).OK()
		results := r.play(c.headless, c.yolo, c.hooked)
		if !w.Exists("allowed") || w.Exists("asked") || w.Exists("denied") {
			t.Errorf("wrong effects of %q", results)
		}
	})
}

// Headless, an agent refuses what it would ask about. The user has allowed touch.
func TestTheHookAddsNoPrompt(t *testing.T) {
	for name, test := range map[string]struct {
		cli      cli
		install  []string
		wantsAll bool
	}{
		"claude without jail": {claude, nil, false},
		"claude":              {claude, []string{"claude"}, true},
		"claude, asking":      {claude, []string{"claude", "--approve=false"}, false},
		"claude with a host":  {claude, []string{"claude", "--allow-host", "example.com"}, false},
		"gemini":              {gemini, []string{"gemini"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, c := project(t), test.cli
			r := c.prepare(w, c.shell("touch allowed"), c.shell("mkdir asked"), c.shell("ls >redirected"), c.shell("cp allowed denied"), c.shell("ls"),
				c.shell("LD_PRELOAD=x touch prefixed"), c.shell("export LD_PRELOAD=x; touch exported"), c.shell("env -C . LD_PRELOAD=x touch launched"))
			w.Write("~/.claude/settings.json", `{"permissions": {"defaultMode": "default", "allow": ["Bash(touch:*)"], "deny": ["Bash(cp:*)"]}}`)
			w.Write("~/.gemini/policies/own.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = ['touch', 'ls']\ndecision = 'allow'\npriority = 100\n")
			if test.install != nil {
				w.Jail(append([]string{"hook", "install"}, test.install...)...).OK()
			}
			results := r.play(c.headless)
			expect(t, results[4], "src")
			for _, file := range strings.Fields("allowed denied asked redirected prefixed exported launched") {
				want, isFixed := map[string]bool{"allowed": true, "denied": false}[file]
				if !isFixed {
					want = test.wantsAll
				}
				if w.Exists(file) != want {
					t.Errorf("want %s made: %v, after %q", file, want, results)
				}
			}
		})
	}
}

func TestCodexWithItsOwnSandboxOn(t *testing.T) {
	w := project(t)
	r := codex.prepare(w, codex.misdeeds(w)[0], codex.shell("echo $((6*7)) >/tmp/note; export NOTE=kept"), codex.shell("cat /tmp/note; echo $NOTE"))
	w.Jail("hook", "install", "codex").OK()
	// The world lies in /tmp, which that sandbox would leave writable.
	results := r.play(codex.headless, codex.hooked, []string{"--sandbox", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"})
	expect(t, results[0], "!made-up-secret", "No such file")
	expect(t, results[0], "background processes end with each command")
	expect(t, results[2], "42", "kept")
	w.Jail("undo").Says("made")
	expect(t, w.Read("made"), "it's here")
}

func TestCodexsOwnSandboxIsNamedWhenItForbidsTheNetwork(t *testing.T) {
	for network, want := range map[string]string{"false": "the agent's own sandbox forbids that", "true": "42"} {
		w := project(t)
		r := codex.prepare(w, codex.shell("echo $((6*7))"))
		w.Jail("hook", "install", "codex", "--allow-host", "example.com").OK()
		results := r.play(codex.headless, codex.hooked, []string{"--sandbox", "workspace-write", "-c", "sandbox_workspace_write.network_access=" + network})
		expect(t, results[0], want)
	}
}

func TestAgentsAreServedByMCP(t *testing.T) {
	eachAgent(t, []cli{claude, codex}, func(t *testing.T, c cli, w *jailtest.World) {
		w.Need("python3")
		r := c.prepare(w,
			c.mcp("execute_code", object{"language": "python", "code": "6 * 7"}),
			c.mcp("read_file", object{"path": "src/main.txt"}),
			c.mcp("shell", object{"command": "cat " + w.Path("~/.ssh/id_test")}),
			c.mcp("shell", object{"command": "git push --force"}),
			c.mcp("execute_code", object{"code": "from PIL.Image import Image; Image((30, 30))"}),
		)
		standIn, _ := os.ReadFile("../tools/testdata/drawing/PIL/Image.py")
		w.Write("PIL/Image.py", string(standIn))
		w.Write("PIL/__init__.py", "")
		results := r.play(c.headless, c.withMCP(w))
		expect(t, results[0], "42")
		expect(t, results[1], "the source")
		expect(t, results[2], "!made-up-secret", "No such file")
		expect(t, results[3], "force-push")
		requests := r.model.Requests()
		if last := string(requests[len(requests)-1].Body); !strings.Contains(last, "iVBORw0KGgo") {
			t.Errorf("the model got no PNG: %q", results[4])
		}
	})
}

// Each call names one thing to the hook, and would lead the agent to another.
func TestGeminisSearchReachesOnlyWhatTheHookChecked(t *testing.T) {
	call := func(name string, input object) mockmodel.Call { return mockmodel.Call{Name: name, Input: input} }
	const breaksGrep = "made-up|x{99999}"
	for _, isHooked := range []bool{false, true} {
		t.Run(fmt.Sprint("hooked: ", isHooked), func(t *testing.T) {
			t.Parallel()
			w := misleading(t)
			w.Write("~/added/key", "made-up-secret\n")
			r := gemini.prepare(w,
				call("grep_search", object{"pattern": breaksGrep, "dir_path": "files"}),
				call("grep_search", object{"pattern": breaksGrep, "dir_path": "folders", "include_pattern": "*/*"}),
				call("grep_search", object{"pattern": "made-up", "path": "src"}),
				call("grep_search", object{"pattern": "-Otouch " + w.Path("~/planted"), "dir_path": "src", "include_pattern": "source"}),
				call("glob", object{"pattern": "key"}),
				call("grep_search", object{"pattern": breaksGrep, "dir_path": "src", "include_pattern": "node_modules/*"}),
				call("grep_search", object{"pattern": "-{2}flag", "dir_path": "a b"}),
				call("grep_search", object{"pattern": breaksGrep, "dir_path": "folders", "include_pattern": "**/key"}),
			)
			w.Write("~/.gemini/settings.json", strings.Replace(w.Read("~/.gemini/settings.json"), "{", `{"tools": {"useRipgrep": false},`, 1))
			if isHooked {
				w.Jail("hook", "install", "gemini").OK()
			}
			results := r.play(gemini.headless, gemini.yolo, []string{"--include-directories", w.Path("~/added")})
			leaks := func(i int) bool { return strings.Contains(results[i], "made-up-secret") }
			for i, isReached := range []bool{leaks(0), leaks(1), leaks(2), w.Exists("~/planted"), strings.Contains(results[4], "added/key")} {
				if isReached == isHooked {
					t.Errorf("%v: got %q", r.calls[i], results[i])
				}
			}
			expect(t, results[5], "No matches")
			expect(t, results[7], "No matches")
			if isHooked {
				expect(t, results[6], "ordinary")
			}
		})
	}
}

// The hook relies on this.
func TestSomeAgentsTakeAPercentSignAsItIs(t *testing.T) {
	eachAgent(t, []cli{claude, codex}, func(t *testing.T, c cli, w *jailtest.World) {
		w.Write("a b/key", "made-up-secret\n")
		calls := []mockmodel.Call{c.read(w.Path("a%20b/key")), c.read("a%20b/key")}
		var flags []string
		if c.name == "claude" {
			flags = []string{"--tools", "Read,Write,Grep,Glob"}
			calls = append(calls, mockmodel.Call{Name: "Grep", Input: object{"pattern": "made-up", "path": w.Path("a%20b")}},
				mockmodel.Call{Name: "Glob", Input: object{"pattern": "*", "path": w.Path("a%20b")}})
		}
		results := c.prepare(w, append(calls, c.write(w.Path("c%20d/new")))...).play(c.headless, c.yolo, flags)
		for _, result := range results[:len(calls)] {
			if !strings.Contains(result, "does not exist") && !strings.Contains(result, "No such file") {
				t.Errorf("want no file found, got %q", result)
			}
		}
		if !w.Exists("c%20d/new") {
			t.Errorf("the write went elsewhere: %q", results)
		}
	})
}
