package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

// marked returns a command that sleeps, and a mark that its command line alone has.
func marked() (command, mark string) {
	mark = fmt.Sprint("600.", time.Now().UnixNano()%1e9)
	return "sleep " + mark, "sleep\x00" + mark
}

func await(t *testing.T, mark string, count int) {
	t.Helper()
	jailtest.Eventually(t, fmt.Sprint(count, " such processes run"), func() bool { return len(jailtest.Processes(mark)) == count })
}

func TestCommandsShareFilesAndBackgroundProcesses(t *testing.T) {
	b := newBox(t).open()
	sleep, mark := marked()
	// The sleeper keeps the command's output open, and Wait does not wait for it.
	b.sh(sleep + " & echo $! >/tmp/pid; echo started").prints("started\n")
	await(t, mark, 1)
	b.sh("kill $(cat /tmp/pid)").prints("")
	await(t, mark, 0)

	b.sh(sleep + " &").prints("")
	await(t, mark, 1)
	b.Close()
	if left := jailtest.Processes(mark); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}
	if _, err := b.Sandbox.Start(t.Context(), shell("true")); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a closed sandbox says %v", err)
	}
}

func TestEachCommandIsConfined(t *testing.T) {
	b := newBox(t)
	b.Write("~/key", "made-up")
	b.options.Env = append(b.options.Env, "TOKEN=made-up")
	script := fmt.Sprintf(`cat ~/key; echo "$TOKEN"; kill -0 %d && echo signalled; grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; ls /proc/$$/fd; umask`, os.Getpid())
	b.Bare("sh", "-c", script).Says("made-up", "signalled")
	umask := b.Outside("umask").Stdout
	b.open()
	for range 3 {
		b.sh("exec 2>/dev/null; set +e; " + script).prints("\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n0\n1\n2\n" + umask)
	}
}

func TestASignalToTheGroupStaysInside(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGWINCH)
	defer signal.Stop(caught)
	newBox(t).open().sh("trap 'echo got it' WINCH; kill -WINCH 0").prints("got it\n")
	select {
	case <-caught:
		t.Error("the caller got it too")
	case <-time.After(50 * time.Millisecond):
	}
}

func TestManyAtOnceLeaveNothingOpen(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	b := newBox(t).open()
	b.Mkdir("sub")
	b.sh("cat </dev/null").prints("")
	before := descriptors()
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			// None ends before all have started.
			e := shell(`touch /tmp/here.$N; until [ -e /tmp/go ]; do sleep 0.2; done; cat; basename "$PWD"; exit $N`)
			e.Stdin, e.Env, e.Dir = strings.NewReader(fmt.Sprintln("input", i)), []string{fmt.Sprint("N=", i)}, "sub"
			if o := b.exec(e); o.ExitCode != i || o.output != fmt.Sprintf("input %d\nsub\n", i) {
				t.Errorf("command %d: %q, %+v", i, o.output, o.Result)
			}
			if o := b.exec(jail.Exec{Args: []string{"no-such-program"}}); o.ExitCode != jail.ExitNotFound {
				t.Errorf("command %d: %+v", i, o.Result)
			}
		})
	}
	b.sh(`until [ $(ls /tmp/here.* 2>/dev/null | wc -l) = 32 ]; do sleep 0.2; done; touch /tmp/go`).prints("")
	group.Wait()
	jailtest.Eventually(t, "the descriptors are closed", func() bool { return descriptors() <= before })
}

func TestEachHasItsOwnEnd(t *testing.T) {
	b := newBox(t).open()
	bystander := b.background()
	for name, test := range map[string]struct {
		script string
		adjust func(*jail.Exec)
		end    func(*jail.Process, context.CancelFunc)
		code   int
		reason jail.Reason
	}{
		"timeout":      {"%s & wait", func(e *jail.Exec) { e.Timeout = 300 * time.Millisecond }, nil, 124, jail.ReasonTimeout},
		"deaf to TERM": {"trap '' TERM; %s & wait", func(e *jail.Exec) { e.Timeout = 300 * time.Millisecond }, nil, 124, jail.ReasonTimeout},
		"end of group": {"%s &", func(e *jail.Exec) { e.EndGroup = true }, nil, 0, jail.ReasonExited},
		"cancel":       {"%s & wait", nil, func(_ *jail.Process, cancel context.CancelFunc) { cancel() }, 137, jail.ReasonSignaled},
		"signal":       {"exec %s", nil, func(p *jail.Process, _ context.CancelFunc) { _ = p.Signal(syscall.SIGUSR1) }, 138, jail.ReasonSignaled},
	} {
		sleep, mark := marked()
		e := shell(fmt.Sprintf(test.script, sleep))
		if test.adjust != nil {
			test.adjust(&e)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p, err := b.Sandbox.Start(ctx, e)
		if err != nil {
			t.Fatal(err)
		}
		if test.end != nil {
			await(t, mark, 1)
			test.end(p, cancel)
		}
		result, _ := p.Wait()
		if result.ExitCode != test.code || result.Reason != test.reason || !errors.Is(p.Signal(0), os.ErrProcessDone) {
			t.Errorf("%s: %+v", name, result)
		}
		// The timeout does not reach a process that leaves the group, and says so.
		if told := slices.ContainsFunc(result.Gaps, func(g jail.Gap) bool { return g.Cause == "timeout-of-group" }); told != (e.Timeout > 0) {
			t.Errorf("%s: the gaps are %+v", name, result.Gaps)
		}
		await(t, mark, 0)
	}
	if err := bystander.Signal(0); err != nil {
		t.Errorf("another command ended too: %v", err)
	}
	b.Close()
	if result, _ := bystander.Wait(); result.Signal != syscall.SIGKILL {
		t.Errorf("after Close: %+v", result)
	}
}

func TestDenialsGoToTheirCommand(t *testing.T) {
	b := newBox(t)
	b.options.Policy.Syscalls.Deny = []string{"mkdir", "mkdirat"}
	key := b.Write("~/notes", "")
	b.open()
	other := b.background()
	b.sh("mkdir made").fails().tells("policy-denies")
	traced := jail.Exec{Args: []string{"cat", key}, Trace: true}
	if o := b.exec(traced).fails(); !slices.ContainsFunc(o.Denials, func(d jail.Denial) bool { return d.Remedy == jail.Remedy{Flag: "--read", Value: key} }) {
		t.Errorf("the trace has %+v", o.Denials)
	}
	b.sh("true").prints("").tells()
	if denials := other.Denials(); len(denials) > 0 {
		t.Errorf("another command has %+v", denials)
	}
}

func TestBadCommandsLeaveTheSandboxOpen(t *testing.T) {
	b := newBox(t).open()
	b.Write("data", "")
	for want, e := range map[string]jail.Exec{
		"125 a command is needed":                  {},
		"125 oops is no variable":                  {Args: []string{"true"}, Env: []string{"oops"}},
		"125 cannot start in":                      {Args: []string{"true"}, Dir: "missing"},
		"125 jail: a timeout is positive":          {Args: []string{"true"}, Timeout: -1},
		"126 cannot run ./data: permission denied": {Args: []string{"./data"}},
		"127 no-such-program: command not found":   {Args: []string{"no-such-program"}},
	} {
		if result, err := b.Sandbox.Run(t.Context(), e); !strings.HasPrefix(fmt.Sprint(result.ExitCode, " ", err), want) {
			t.Errorf("want %q, got %d %v", want, result.ExitCode, err)
		}
		b.sh("echo fine").prints("fine\n")
	}
}

func TestALimitThatKillsEndsTheSandbox(t *testing.T) {
	b := newBox(t)
	b.options.Policy.Limits.Memory = 32 << 20
	b.open()
	other := b.background()
	// Four of them take 80 MB at most.
	hog := b.sh(`for i in 1 2 3 4; do (x=$(head -c 20000000 /dev/zero | tr '\0' x); sleep 20; echo "${#x}") & done; wait`)
	result, _ := other.Wait()
	for _, r := range []*jail.Result{hog.Result, result, b.Close()} {
		if r.Reason != jail.ReasonMemory || r.ExitCode != 137 {
			t.Errorf("got %+v", r)
		}
	}
	if _, err := b.Sandbox.Run(t.Context(), shell("true")); !errors.Is(err, os.ErrClosed) || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("got %v", err)
	}
}

// Warn and Notify run with no lock held.
func TestACallbackMayAskAboutTheRun(t *testing.T) {
	b := newBox(t)
	cmd := jail.Command(b.options.Policy, "sh", "-c", "mkdir ~/beside")
	cmd.Dir, cmd.Env = b.Mkdir("~/project"), b.options.Env
	warned := 0
	cmd.Warn = func(string) {
		warned++
		cmd.Denials()
		_ = cmd.Signal(0)
	}
	if err := cmd.Run(); err != nil || warned != 1 {
		t.Errorf("warned %d times; %v", warned, err)
	}

	b.options.Policy.Files.Access = jail.AccessReview
	var once sync.Once
	b.options.Notify = func(jail.Event) { once.Do(func() { b.sh("touch from-notify") }) }
	b.open().sh("true").prints("")
	b.sh("ls").prints("from-notify\n")
}
