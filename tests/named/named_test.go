// Package named tests the sandboxes that last, and the log, with the real binary.
package named

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/named"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

type world struct{ *jailtest.World }

func wrap(w *jailtest.World) world {
	w.Outside("git init -q")
	w.T.Cleanup(func() { w.Jail("stop", "--all", "--workspace", w.Workspace) })
	return world{w}
}

func newWorld(t testing.TB) world { return wrap(jailtest.New(t)) }

func (w world) join(script string, flags ...string) jailtest.Output {
	w.T.Helper()
	return w.Inside(script, append([]string{"--name", "dev"}, flags...)...)
}

func (w world) running() []named.Info {
	w.T.Helper()
	var list struct{ Sandboxes []named.Info }
	if err := json.Unmarshal([]byte(w.Jail("ps", "--json").OK().Stdout), &list); err != nil {
		w.T.Fatal(err)
	}
	return list.Sandboxes
}

// sleeper is a command that lasts, and that no other test runs.
func (w world) sleeper() (command string, isGone func() bool) {
	mark := "1000." + strings.TrimPrefix(w.Root[strings.LastIndexByte(w.Root, '-'):], "-")
	return "sleep " + mark, func() bool { return len(jailtest.Processes("sleep\x00"+mark)) == 0 }
}

func TestCommandsShareASandbox(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, plain *jailtest.World) {
		w := wrap(plain)
		w.Need("python3", "curl")
		w.join("echo shared >/tmp/note; cd /tmp; python3 -m http.server 8123 >/dev/null 2>&1 & echo $! >/tmp/pid").OK()
		w.join("until curl -fs localhost:8123/note; do sleep 0.05; done").OK().Says("shared")
		w.Inside("cat /tmp/note", "--name", "other").Fails()
		w.Inside("cat /tmp/note").Fails()
		w.Jail("ps").OK().Says("dev", "(in the background)", "other", "(nothing)")
		w.join("kill $(cat /tmp/pid)").OK()

		w.Dir = w.Mkdir("sub/\xff")
		w.Env = append(w.Env, "CI=true", "API_TOKEN=made-up-secret")
		w.join(`pwd; echo $CI "$0"; env`).OK().Says("sub/\xff\ntrue").Omits("made-up")
		w.join("exit 7").Exits(7)
		w.Jail("run", "--name", "dev", "--", "no-such-program").Exits(127)
		w.Bare("bash", "-c", "echo in | jail run --name dev -- cat - <(echo substituted)").OK().Says("in\nsubstituted")

		command, isGone := w.sleeper()
		w.join(command + " >/dev/null 2>&1 &").OK()
		jailtest.Eventually(t, "it sleeps", func() bool { return !isGone() })
		if w.Jail("stop", "dev").OK(); !isGone() || len(w.running()) != 1 {
			t.Error("stop left the sandbox, or took another")
		}
		w.Jail("stop", "dev").Exits(125).Says("jail ps")
		w.Inside("true", "--name", "../x").Exits(125).Says("cannot name a sandbox")
	})
}

func TestJoiningWithOtherFlagsNamesTheDifference(t *testing.T) {
	w := newWorld(t)
	w.Write("private", "made-up-secret")
	w.join("true", "--read", w.Path("~/missing")).Exits(125).Says("--read", "does not exist")
	flags := []string{"--hide", "private", "--env", "A=made-up-value"}
	w.join("cat private", flags...).OK().Omits("made-up")
	w.join("cat private", flags...).OK().Omits("made-up")
	w.join("cat private; echo $A").OK().Says("made-up-value").Omits("made-up-secret")
	w.join("echo ran", "--allow-host", "example.com").Exits(125).Says("only yours have network.allow example.com", "only it has files.hide", "jail stop dev").Omits("ran\n", "made-up")
}

func TestManyFirstJoinsMakeOneSandbox(t *testing.T) {
	w := newWorld(t)
	var joining sync.WaitGroup
	for range 32 {
		joining.Go(func() {
			if out, err := w.Command("jail", "run", "--name", "dev", "--", "sh", "-c", "echo >>/tmp/count").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	joining.Wait()
	w.join("wc -l </tmp/count").OK().Says("32")
}

func TestKillingAnyPartLeavesNothingRunning(t *testing.T) {
	w := newWorld(t)
	command, isGone := w.sleeper()
	start := func() *jailtest.Running {
		client := w.Start("jail", "run", "--name", "dev", "--", "sh", "-c", command+" & echo ready; "+command).Expect("ready")
		jailtest.Eventually(t, "it sleeps", func() bool { return !isGone() })
		return client
	}
	client := start()
	_ = client.Process.Kill()
	jailtest.Eventually(t, "the client's command ends", isGone)
	client.Finish()

	client = start()
	_ = client.Process.Signal(syscall.SIGTERM)
	client.Finish().Exits(143)

	client = start()
	_ = syscall.Kill(w.running()[0].Pid, syscall.SIGKILL)
	client.Finish().Exits(125).Says("supervisor was killed")
	jailtest.Eventually(t, "the supervisor's commands end", isGone)
	w.join("true").OK()
}

func TestASandboxEndsWhenIdleOrOverItsLimit(t *testing.T) {
	w := newWorld(t)
	w.Need("python3")
	w.join(`python3 -c 'import time; x = b"x" * (300 << 20); time.sleep(30)'`, "--memory", "128M").Exits(137).Says("memory limit")
	w.Env = append(w.Env, "JAIL_IDLE_SECONDS=1")
	w.join("sleep 1.5; echo alive").OK().Says("alive")
	jailtest.Eventually(t, "it ends", func() bool { return len(w.running()) == 0 })
}

func TestAllowOpensAHostFromOutsideOnly(t *testing.T) {
	w := newWorld(t)
	w.Need("curl", "python3")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	local := "localhost:" + address.Port()
	w.Jail("allow", local).Exits(125).Says("no named sandbox")
	w.join("curl -fsS "+server.URL, "--deny-host", "denied.example.com").Fails().Says("to allow it: jail allow --name dev " + local)
	w.join("getent hosts api.example.com").Fails().Says("jail allow --name dev api.example.com")

	// Even where a grant shows the socket, and the command says that it is outside.
	state := w.Path("~/.local/state/jail/sandboxes")
	w.Inside("env -u JAIL jail allow --name dev "+local, "--read", jailtest.Binary(t), "--socket", state).Exits(125).Says("not from inside a sandbox")
	// jail's own client stops by itself, so this one goes on.
	w.Write("greet.py", `import glob, os, socket, sys
path, = glob.glob(sys.argv[1] + "/*/*-dev")
os.chdir(os.path.dirname(path))
with socket.socket(socket.AF_UNIX) as s:
    s.connect(os.path.basename(path))
    s.sendall(b"{}\n")
    print("greeting:", s.recv(4096))`)
	w.Outside("python3 greet.py " + state).Says("greeting:").Omits("not from inside")
	w.Inside("python3 greet.py "+state, "--socket", state).OK().Says("not from inside a sandbox")
	w.join("curl -fsS " + server.URL).Fails()

	waiting := w.Start("jail", "run", "--name", "dev", "--", "sh", "-c", "echo ready; read x; curl -fsS "+server.URL).Expect("ready")
	w.Jail("allow", local, "api.example.com").OK()
	waiting.Say("")
	waiting.Expect("hello").Finish().OK()
	w.join("getent hosts api.example.com", "--report", w.Path("~/report")).OK()
	w.Outside("cat ~/report").Says("api.example.com")
	w.Jail("allow", "denied.example.com").Exits(125).Says("denied.example.com")
	w.Jail("log").OK().Says("blocked "+local, "reached "+address.Host, "jail allow opened api.example.com")
}

func TestHintsComeWhileACommandRuns(t *testing.T) {
	w := newWorld(t)
	w.Write(".env", "KEY=made-up\n")
	running := w.Start("sh", "-c", "jail run --name dev -- sh -c 'getent hosts api.example.com; read x' 2>&1")
	running.Expect("jail: blocked connection to api.example.com: the command looked up that name").Expect("jail:   to allow it: jail allow --name dev api.example.com")
	running.Finish().Omits("jail:")
	w.join("grep KEY .env").Fails().Says("--unhide .env", "jail stop dev")
	w.join("false").Fails().Omits("jail:")
}

func TestDiffWorksWhileASandboxRuns(t *testing.T) {
	w := newWorld(t)
	w.Write("old", "before\n")
	w.join("echo after >old", "--review").OK()
	running := w.Start("jail", "run", "--name", "dev", "--", "sh", "-c", "cat old >new; echo ready; read x; echo later >>new").Expect("ready")
	w.Jail("diff").OK().Says("-before", "+after", "new")
	w.Jail("apply").Exits(125).Says("jail stop")
	running.Say("")
	running.Finish().OK()
	w.Jail("stop", "dev").OK()
	if w.Jail("apply").OK(); w.Read("new") != "after\nlater\n" {
		t.Errorf("applied %q", w.Read("new"))
	}
}

func TestCommandsLeaveNoDescriptorBehind(t *testing.T) {
	w := newWorld(t)
	count := func() int {
		w.Outside("for i in $(seq 20); do jail run --name dev -- true; jail run --name dev -- no-such-program 2>/dev/null || true; done")
		entries, _ := os.ReadDir(fmt.Sprint("/proc/", w.running()[0].Pid, "/fd"))
		return len(entries)
	}
	if before, after := count(), count(); before == 0 {
		t.Error("found no descriptor")
	} else if after > before+4 {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

// The private tmpfs has as many inodes as --tmp-size allows, and they are memory.
func TestCommandsLeaveNoInodeBehind(t *testing.T) {
	w := newWorld(t)
	free := func() string { return w.join("stat -f -c %d /tmp").OK().Stdout }
	free()
	before := free()
	if after := free(); after != before {
		t.Errorf("the free inodes went from %q to %q", before, after)
	}
	if w.join("touch /tmp/one").OK(); free() == before {
		t.Error("a new file takes no inode")
	}
}

// bothWays runs a script from a folder in a plain run and in a named sandbox, each in a new world
// that setup has prepared. Both must say all that is wanted, in the same words.
func bothWays(t *testing.T, setup, dir, script string, want ...string) {
	t.Helper()
	var said []string
	for _, flags := range []string{"", "--name dev"} {
		w := newWorld(t)
		w.Write("~/script", script)
		out := w.Bare("sh", "-c", setup+"\nhere=$PWD; cd "+dir+`
			jail run --workspace "$here" `+flags+` -- sh -c "$(cat ~/script)"; jail stop --all --workspace "$here"`)
		alike := strings.NewReplacer(w.Root, "", ", once jail stop dev has ended this sandbox", "")
		said = append(said, alike.Replace(out.Says(want...).Stderr))
	}
	if said[0] != said[1] {
		t.Errorf("a plain run said:\n%sand a named sandbox:\n%s", said[0], said[1])
	}
}

func TestPathsAreSpelledAsInAPlainRun(t *testing.T) {
	const setup, script = "mkdir sub; echo TOKEN=made-up >.env", "cd $(git rev-parse --show-toplevel); echo {} >.mcp.json; grep -q . .env"
	bothWays(t, setup, ".", script, "restore .mcp.json", "--unhide .env")
	bothWays(t, setup, "sub", script, "restore ../.mcp.json", "--unhide ../.env")
	bothWays(t, setup, "/", script, "restore --workspace /", "--unhide /")
	bothWays(t, "export GOOGLE_APPLICATION_CREDENTIALS=key.json; echo made-up >key.json", ".", "test ! -s key.jso? && echo hidden", "hidden")
}

func TestEachCommandHearsOfPathsFromItsOwnFolder(t *testing.T) {
	w := newWorld(t)
	w.Outside("mkdir -p a/b; touch a/tool")
	first := w.Start("sh", "-c", "cd a/b; exec jail run --name dev -- sh -c 'echo ready; read x || true'").Expect("ready")
	w.Write(".env", "TOKEN=made-up")
	if out := w.Outside("cd a; jail run --name dev -- true").Says("--unhide ../.env"); strings.Count(out.Stderr, "is hidden") != 1 {
		t.Errorf("want one note: %v", out)
	}
	first.Finish().Says("--unhide ../../.env")
	w.Bare("sh", "-c", "cd a/b; jail run --name dev -- ../tool").Says("chmod +x ../tool")
}

func TestWhatACommandLineNamesIsHintedAsInAPlainRun(t *testing.T) {
	bothWays(t, "export HISTFILE=$PWD/history; echo made-up >history", ".", "cat history", "--unhide history")
	bothWays(t, "echo a >~/notes.txt", ".", "cat ~/notes.txt", "--read")
	newWorld(t).join("sleep 600 >/dev/null 2>&1 &").OK().Omits("jail:")
}

func TestWhatAnyCommandLineNamesInTheHomeIsHeld(t *testing.T) {
	bothWays(t, "", ".", "echo a >~/.notes", "jail held restore /")
	w := newWorld(t)
	w.join("echo a >~/.first").OK()
	w.join("echo a >~/.second; cd; echo a >.$(echo unnamed)").OK()
	w.Jail("stop", "dev").OK().Says(".first", ".second").Omits("unnamed")
}

func TestAStateFolderThatCannotBeUsedIsNamedWithAFix(t *testing.T) {
	const state = "~/.local/state/jail"
	for _, c := range []struct{ breaks, locked string }{
		{"chmod 0 .", state},
		{"rm -r sandboxes; chmod 500 .", state},
		{"chmod 0 sandboxes", state + "/sandboxes"},
		{"chmod 400 sandboxes/*", state + "/sandboxes/*"},
		{"chmod 500 sandboxes/*", state + "/sandboxes/*"},
		{"rm -r sandboxes; touch sandboxes", ""},
	} {
		t.Run(c.breaks, func(t *testing.T) {
			w := newWorld(t)
			w.join("true").OK()
			w.Jail("stop", "dev").OK()
			fix := "set XDG_STATE_HOME"
			if c.locked != "" {
				fix = "full access to " + w.Outside("printf %s "+c.locked).Stdout + ", or " + fix
			}
			w.Outside("cd " + state + "; " + c.breaks)
			defer w.Outside("chmod -R u+rwX " + state)
			w.join("echo it ran").Exits(125).Says("where named sandboxes have their sockets", fix).Omits("it ran")
			if strings.HasPrefix(c.breaks, "chmod 0") {
				w.Jail("ps").Exits(125).Says(fix)
				w.Jail("stop", "dev").Exits(125).Says(fix)
			}
		})
	}
}
