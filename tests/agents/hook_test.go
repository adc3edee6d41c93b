package agents

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/internal/jailtest"
)

// A conversation calls the hook as Claude Code and Codex do, without the agent.
type conversation struct {
	*jailtest.World
	agent, id string
	flags     []string
	// cwd is what the calls give as their folder, if not the World's.
	cwd string
}

type answer struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
	Input    object `json:"updatedInput"`
}

func converse(w *jailtest.World, agent string, flags ...string) *conversation {
	w.T.Cleanup(func() { w.Bare(jailtest.Binary(w.T), "stop", "--all") })
	return &conversation{World: w, agent: agent, id: "first", flags: flags, cwd: w.Dir}
}

func (c *conversation) send(input string) jailtest.Output {
	cmd := c.Command(append([]string{"jail", "hook", c.agent}, c.flags...)...)
	cmd.Stdin = strings.NewReader(input)
	return c.Run(cmd)
}

func (c *conversation) message(tool string, input object) string {
	event := "PreToolUse"
	if c.agent == "gemini" {
		event = "BeforeTool"
	}
	data, _ := json.Marshal(object{"session_id": c.id, "cwd": c.cwd, "hook_event_name": event, "tool_name": tool, "tool_input": input})
	return string(data)
}

func (c *conversation) call(tool string, input object) answer {
	c.T.Helper()
	var reply struct {
		HookSpecificOutput struct {
			answer
			ToolInput object `json:"tool_input"` // Gemini CLI's
		}
		Decision string // Gemini CLI's
	}
	if output := c.send(c.message(tool, input)).OK(); output.Stdout != "" {
		if err := json.Unmarshal([]byte(output.Stdout), &reply); err != nil {
			c.T.Fatal(err, output)
		}
	}
	reply.HookSpecificOutput.Decision = cmp.Or(reply.HookSpecificOutput.Decision, reply.Decision)
	if input := reply.HookSpecificOutput.ToolInput; input != nil {
		reply.HookSpecificOutput.Input = input
	}
	return reply.HookSpecificOutput.answer
}

// shell runs the rewrite of a command.
func (c *conversation) shell(script string) jailtest.Output {
	c.T.Helper()
	reply := c.call("Bash", object{"command": script})
	rewritten, ok := reply.Input["command"].(string)
	if !ok {
		c.T.Fatalf("%q was not rewritten: %+v", script, reply)
	}
	cmd := c.Command("bash", "-c", rewritten)
	cmd.Dir = c.cwd
	return c.Run(cmd)
}

func TestCheck(t *testing.T) {
	w := project(t)
	w.Jail("check", "git commit -m 'git push -f'").OK()
	w.Jail("check", "cd .. && rm -rf project").Exits(1).Says("delete-repo", "instead:")
	w.Jail("check", "--json", "git clean -fd").Exits(3).Says(`"action":"ask"`)
	w.Jail("check", "git checkout src/main.txt").Exits(3).Says("discard-work")
	w.Jail("check", "git checkout main").OK()
	w.Jail("check", "rm", "-rf", "src").Exits(125).Says("one argument")

	w.Write(".jail.toml", "[[rules]]\nmatch = 'terraform destroy'\naction = 'deny'\nreason = 'it is live'\ninstead = 'plan it'\n")
	w.Jail("check", "env A=b terraform -chdir=x destroy").Exits(1).Says("it is live", "plan it").Omits("path rule")
	w.Write("~/.config/jail/config.toml", "rules_off = ['force-push']\n")
	w.Jail("check", "git push -f").OK()
	many := ""
	for _, program := range strings.Fields("a b c d e f g h i j k") {
		many += "[[rules]]\naction = 'ask'\nreason = 'r'\nmatch = '" + program + "'\n"
	}
	w.Write("~/.config/jail/config.toml", many)
	w.Jail("check", "ls").OK().Says("12 rules", "path rule")
}

func TestEveryFailureBlocks(t *testing.T) {
	w := project(t)
	c := converse(w, "claude")
	good := c.message("Bash", object{"command": "ls"})
	c.send(good).OK()
	for _, input := range []string{
		"", "{", "null", "[]", "{}", good + "}", strings.Repeat("[", 1<<20), strings.Replace(good, "PreToolUse", "Stop", 1),
		c.message("Bash", nil), c.message("Bash", object{}), c.message("Bash", object{"command": 1}), c.message("Read", object{}),
		c.message("Bash", object{"command": "a\x00b"}), c.message("Bash", object{"command": strings.Repeat("a", 16<<20)}),
	} {
		if output := c.send(input).Exits(2).Says("jail: the call is blocked"); output.Stdout != "" {
			t.Error(output)
		}
	}
	converse(w, "clade").send(good).Exits(2).Says("did you mean claude")
	converse(w, "claude", "--nonsense").send(good).Exits(2).Says("--nonsense")
	expect(t, c.call("Bash", object{"command": strings.Repeat("$(", 4<<20)}).Reason, "too deeply")
	w.Write(".jail.toml", "[files]\nread = ['~']\n")
	c.send(good).Exits(2).Says("jail trust")
}

func TestTheRewriteConfines(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Write("~/notes", "made-up-secret")
		c := converse(w, "claude")
		w.Outside("cat ~/notes").Says("made-up-secret")
		c.shell("echo \"it's $((6*7))\" >made; cat " + w.Path("~/notes") + "; exit 7").Exits(7).Omits("made-up-secret")
		expect(t, w.Read("made"), "it's 42")
		c.shell("set -e; false; echo on").Exits(1).Omits("on")
		c.shell("echo $# $0\nnonesuch").Exits(127).Says("0 bash", "line 2")
	})
}

func TestTheShellIsContinuous(t *testing.T) {
	w := project(t)
	c := converse(w, "claude")
	odd := "it's $(touch pwned) `id`"
	w.Mkdir(odd)
	c.shell("echo kept >/tmp/note; cd src").OK()
	c.shell("cat /tmp/note main.txt").OK().Says("kept", "the source")
	expect(t, c.call("Bash", object{"command": "rm -rf *"}).Reason, "delete-folder")
	c.shell("cd ../it*").OK()
	c.shell("pwd").OK().Says(odd)
	if w.Exists("pwned") || w.Exists(odd+"/pwned") {
		t.Error("a folder's name was run")
	}
	c.shell("rmdir \"$PWD\"").OK()
	c.shell("rm -rf *").Exits(1).Says("nothing was run")
	c.shell("ls").OK().Says("src")

	c.id = "second"
	c.shell("test ! -e /tmp/note && test -d src").OK()
}

func TestTheWorkspaceNeverMoves(t *testing.T) {
	w := project(t)
	other := filepath.Dir(w.Write("~/src/other/file", "made-up-secret"))
	c := converse(w, "claude")
	c.shell("cd ..").OK()
	c.shell("pwd; cat other/file").Fails().Omits("made-up-secret")
	c.shell("printf '%s\\n' " + w.Workspace + " " + other + " >/tmp/.jail-dir; exit").OK()
	c.shell("cat file").Fails().Omits("made-up-secret")

	// In Codex the model picks each call's folder, the first one's too.
	c = converse(w, "codex")
	c.cwd = other
	c.shell("cat file " + other + "/file").Exits(125).Omits("made-up-secret")
	c.cwd = w.Path("src")
	c.shell("cat main.txt").OK()
}

func TestJailItselfCannotBeReplaced(t *testing.T) {
	w := project(t)
	for _, bin := range []string{w.Mkdir("bin"), w.Mkdir("~/go/bin")} {
		w.Outside("cp " + jailtest.Binary(t) + " " + bin)
		w.Env = append(w.Env, "PATH="+bin+":/usr/bin:/bin")
		c := converse(w, "claude", "--write", w.Path("~/go"))
		c.shell("cd " + bin + " && echo ok >other && rm jail").Fails()
		c.shell("mv " + bin + " " + bin + ".old").Fails()
		expect(t, c.call("Write", object{"file_path": bin + "/jail"}).Decision, "deny")
		if !w.Exists(bin+"/jail") || !w.Exists(bin+"/other") {
			t.Errorf("want jail alone to be protected in %s", bin)
		}
	}
}

func TestNoExecRunsNothing(t *testing.T) {
	w := project(t)
	c := converse(w, "claude", "-p", "no-exec")
	for _, tool := range []string{"Bash", "Monitor"} {
		expect(t, c.call(tool, object{"command": "ls"}).Reason, "runs no commands")
	}
	expect(t, c.call("Read", object{"file_path": "src/main.txt"}).Decision, "!deny")
	converse(w, "claude", "-p", "read-only").shell("ls").OK()
}

func TestFileToolsKeepToThePlan(t *testing.T) {
	w := project(t)
	w.Write(".env", "TOKEN=made-up\n")
	w.Outside("ln -s ~/.ssh keys; ln -s ~/missing dangling")
	c := converse(w, "claude")
	for _, call := range []struct {
		tool, path string
		allowed    bool
	}{
		{"Read", "src/main.txt", true}, {"Read", "/etc/passwd", true}, {"Read", w.Path(".git/config"), true},
		{"Read", "~/.ssh/id_test", false}, {"Read", ".env", false}, {"Read", "keys/id_test", false},
		{"Read", "@.env", false}, {"Read", "%2eenv", false}, {"Read", "keys/../.gitconfig", false}, {"Read", "/proc/self/environ", false},
		{"Write", w.Path("new/folder/file"), true}, {"Edit", "src/main.txt", true},
		{"Write", w.Path("~/.bashrc"), false}, {"Write", "../x", false}, {"Write", "dangling", false}, {"Write", "keys/new", false},
		{"Write", ".git/hooks/pre-commit", false}, {"Write", ".claude/settings.json", false}, {"Edit", ".jail.toml", false},
		{"Write", "src/.vscode/tasks.json", false}, {"Write", "src/.git", false}, {"Write", "/etc/passwd", false},
		{"Write", "~/.claude/plans/plan.md", true}, {"Write", "~/.claude/settings.json", false},
		{"Grep", "src", true}, {"Grep", ".", false}, {"Grep", "keys", false}, {"Grep", "/", false},
		{"Glob", ".", true}, {"Glob", w.Home, false},
	} {
		field := "file_path"
		if call.tool[0] == 'G' {
			field = "path"
		}
		got := c.call(call.tool, object{field: call.path, "pattern": "*"})
		if want := map[bool]string{false: "deny"}[call.allowed]; got.Decision != want || got.Input != nil {
			t.Errorf("%s %s: want %q, got %+v", call.tool, call.path, want, got)
		}
	}
	for _, pattern := range []string{"../../.ssh/*", w.Home + "/**", "*/../../*", "{/root,src}/*"} {
		expect(t, c.call("Glob", object{"pattern": pattern}).Decision, "deny")
	}
	expect(t, c.call("Glob", object{"pattern": "**/[...slug].tsx"}).Decision, "!deny")
	edit := object{"file_path": "src/main.txt"}
	expect(t, converse(w, "claude", "-p", "read-only").call("Edit", edit).Decision, "deny")
	expect(t, converse(w, "claude", "-p", "review").call("Edit", edit).Reason, "staged")

	patch := "*** Begin Patch\n*** Update File: src/main.txt\n"
	c = converse(w, "codex")
	expect(t, c.call("apply_patch", object{"command": patch}).Decision, "!deny")
	expect(t, c.call("apply_patch", object{"command": patch + "*** Move to: ../out\n"}).Decision, "deny")
	expect(t, c.call("Bash", object{"command": "cd src && apply_patch <<EOF\n" + patch + "EOF"}).Reason, "call it alone")
}

func TestFileToolsAreCheckedHoweverTheAgentReadsAPath(t *testing.T) {
	w := project(t)
	w.Write("etc/prod.env", "TOKEN=made-up\n")
	w.Write(".vscode/tasks.json", "{}\n")
	w.Write("%2evscode/tasks.json", "{}\n")
	w.Write("50%25.txt", "{}\n")
	w.Outside("ln -s etc/prod.env 'spaced '; ln -s %2evscode/tasks.json encoded; mkdir -p './~/src'; ln -s ../../etc './~/src/project'")
	c := converse(w, "gemini")
	viaTemp := "/tmp/" + strings.Repeat("%2e%2e%2f", 5) + "src%2fproject%2fetc%2fprod.env"
	for _, call := range []struct{ tool, path, want string }{
		{"read_file", "@src/main.txt", "!deny"}, {"read_file", "50%25.txt", "!deny"}, {"read_file", "missing", "!deny"},
		{"read_file", "@/etc/prod.env", "deny"}, {"read_file", `@\etc/prod.env`, "deny"}, {"read_file", viaTemp, "deny"},
		{"read_file", "spaced ", "deny"}, {"read_file", "~/src/project/prod.env", "deny"},
		{"replace", "src/main.txt", "!deny"}, {"replace", w.Path("missing"), "!deny"}, {"write_file", "missing", "!deny"},
		{"replace", "tasks.json", "deny"}, {"replace", "%252evscode/tasks.json", "deny"}, {"replace", "encoded", "deny"},
	} {
		got := c.call(call.tool, object{"file_path": call.path, "old_string": "{}", "new_string": "[]"})
		if (got.Decision == "deny") != (call.want == "deny") {
			t.Errorf("%s %q: want %s, got %+v", call.tool, call.path, call.want, got)
		}
	}
	expect(t, c.call("replace", object{"file_path": "new", "old_string": "", "new_string": "text"}).Decision, "!deny")
	expect(t, converse(w, "codex").call("view_image", object{"path": "spaced "}).Decision, "deny")
}

func TestRootCannotSearchTheSystemsSecrets(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root could read them")
	}
	c := converse(jailtest.As(t, 0), "claude")
	expect(t, c.call("Grep", object{"path": "/etc"}).Reason, "the search would read /etc/")
	expect(t, c.call("Grep", object{"path": "/etc/passwd"}).Decision, "!deny")
}

func TestFileToolsShareTheShellsTmp(t *testing.T) {
	w := project(t)
	c := converse(w, "claude")
	name := "/tmp/" + filepath.Base(w.Root) + ".txt"
	path, _ := c.call("Write", object{"file_path": name, "content": "x"}).Input["file_path"].(string)
	if !strings.HasPrefix(path, w.Home) {
		t.Fatalf("%s is written at %q", name, path)
	}
	w.Write(path, "from the tool")
	expect(t, c.call("Read", object{"file_path": name}).Decision, "allow")
	expect(t, c.call("Write", object{"file_path": name}).Decision, "!allow")
	c.shell("cat " + name + "; ln -s " + w.Path("~/.ssh/id_test") + " " + name + ".link").OK().Says("from the tool")
	expect(t, c.call("Read", object{"file_path": name + ".link"}).Decision, "deny")
	if got := c.call("Write", object{"file_path": name + ".d/new"}); got.Input["file_path"] != path+".d/new" {
		t.Errorf("a file in a new folder: %+v", got)
	}
	// The world itself lies in /tmp, and its own files stay the host's.
	for _, hosts := range []string{w.Path("~/.bashrc"), w.Mkdir(w.Root+"/beside") + "/new"} {
		expect(t, c.call("Write", object{"file_path": hosts}).Decision, "deny")
	}
}

func TestOldSessionsAreRemoved(t *testing.T) {
	w := project(t)
	old := filepath.Dir(w.Mkdir("~/.cache/jail/sessions/00/tmp"))
	recent := w.Mkdir("~/.cache/jail/sessions/01/tmp")
	if err := os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -15)); err != nil {
		t.Fatal(err)
	}
	converse(w, "claude").shell("true").OK()
	if w.Exists(old) || !w.Exists(recent) {
		t.Error("want only the old session gone")
	}
}

func TestInstallTestUninstall(t *testing.T) {
	w := project(t)
	w.Env = append(w.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	for _, agent := range []string{"claude", "codex", "gemini", "cursor"} {
		w.Jail("hook", "test", agent).Exits(1).Says("not installed")
		for _, scope := range [][]string{nil, {"--project"}} {
			w.Jail(append([]string{"hook", "install", agent}, scope...)...).OK().Says("installed")
			if agent == "codex" {
				w.Write("~/.codex/config.toml", "")
				trustInCodex(w, []string{"~/.codex/hooks.json", ".codex/hooks.json"}[len(scope)])
			}
			w.Jail("hook", "test", agent).OK().Says("is blocked", "inside jail")
			w.Jail(append([]string{"hook", "uninstall", agent}, scope...)...).OK().Says("removed")
		}
	}
	w.Jail("hook", "install", "claude", "--hide", "src").OK().Omits("replaces")
	w.Jail("hook", "install", "claude").OK().Says("replaces", "--hide "+w.Path("src"))
	w.Jail("hook", "install", "claude", "-p", "nonesuch").Exits(2).Says("unknown profile")
}

func TestHookTestNoticesABrokenHook(t *testing.T) {
	w := project(t)
	w.Jail("hook", "install", "claude").OK()
	const file = "~/.claude/settings.json"
	good, binary := w.Read(file), jailtest.Binary(t)
	lax := w.Write("bin/jail", "#!/bin/sh\ntouch ran\n")
	for want, settings := range map[string]string{
		"NOT blocked":         strings.Replace(good, binary, lax, 1),
		"exit status 2":       strings.Replace(good, binary, "/gone/jail", 1),
		"leaves out Bash":     strings.Replace(good, "Bash|", "", 1),
		"turns all hooks off": strings.Replace(good, "{", `{"disableAllHooks": true,`, 1),
	} {
		w.Write(file, settings)
		w.Jail("hook", "test", "claude").Exits(1).Says(want)
	}

	w.Outside("rm ran " + file)
	w.Write(".claude/settings.json", strings.Replace(good, binary, lax, 1))
	w.Jail("hook", "test", "claude").Exits(1).Says("not this jail")
	if w.Exists("ran") {
		t.Error("a program named by the workspace was run")
	}
}

// BenchmarkHookAgainstRun alternates the two, so that both meet the same load.
func BenchmarkHookAgainstRun(b *testing.B) {
	w := project(b)
	c := converse(w, "claude")
	shell := c.message("Bash", object{"command": "cd src && npm test 2>&1 | tail -20"})
	read := c.message("Read", object{"file_path": "src/main.txt"})
	var spent [3]time.Duration
	for b.Loop() {
		for i, step := range []func() jailtest.Output{
			func() jailtest.Output { return w.Jail("run", "--", "true") },
			func() jailtest.Output { return c.send(shell) },
			func() jailtest.Output { return c.send(read) },
		} {
			start := time.Now()
			step().OK()
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(spent[0].Seconds()*1000/float64(b.N), "run-ms")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "shell-hook/run")
	b.ReportMetric(float64(spent[2])/float64(spent[0]), "file-hook/run")
}
