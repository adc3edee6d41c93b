package sandbox

// These tests are about what one command can do to the others.

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestAStreamIsItsCommandsAlone(t *testing.T) {
	for _, b := range []*box{newBox(t), newBox(t).withoutNamespaces()} {
		log := b.Home + "/log"
		out, err := os.Create(log)
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		first := shell("cat /etc/passwd >${TMPDIR:-/tmp}/x; touch work; echo good >/dev/stdout")
		first.Stdout = out
		if _, err := b.open().Sandbox.Run(t.Context(), first); err != nil {
			t.Fatal(err)
		}
		in, err := os.Open(log)
		if err != nil {
			t.Fatal(err)
		}
		defer in.Close()
		reader := shell("echo over >/proc/self/fd/0")
		reader.Stdin = in
		b.exec(reader).fails()
		b.sh("cat " + log).fails()
		if got := b.Read(log); got != "good\n" {
			t.Errorf("the log is %q", got)
		}
	}
}

func TestASweepIsToldToAllThatRun(t *testing.T) {
	b := newBox(t).open()
	other, err := b.Sandbox.Start(t.Context(), shell("mkdir .claude; exec sleep 600"))
	if err != nil {
		t.Fatal(err)
	}
	jailtest.Eventually(t, "it is planted", func() bool { return b.Exists(".claude") })
	b.sh("true").tells("moved-out")
	if denials := other.Denials(); len(denials) != 1 {
		t.Errorf("its maker heard of %+v", denials)
	}
}

func TestACommandCannotSetTheLimitsOfLaterOnes(t *testing.T) {
	jailtest.Need(t, "prlimit")
	b := newBox(t).open()
	b.sh("prlimit --pid 1 --fsize=3:3").fails().tells("inits-limits")
	b.sh("prlimit --pid $$ --fsize=3:3").prints("")
	b.sh("echo longer >work").prints("")
}

func TestCommandsCountAsTasks(t *testing.T) {
	const most = 8
	b := newBox(t)
	b.options.Policy.Limits = jail.Limits{Pids: most}
	crowd := b.open().sh("for i in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait")
	if crowd.Limits["pids"].By == "watchdog" { // that ends the sandbox instead
		if crowd.Reason != jail.ReasonPolicy {
			t.Errorf("got %+v", crowd.Result)
		}
		return
	}
	crowd.fails().tells("no-more-tasks")
	started := 0
	for range most {
		if _, err := b.Sandbox.Start(t.Context(), jail.Exec{Args: []string{"sleep", "600"}}); err == nil {
			started++
		}
	}
	if started > 1 {
		t.Errorf("%d started where one had room", started)
	}
}

func TestAContextEndsACommandThatAnotherHasStopped(t *testing.T) {
	b := newBox(t).open()
	b.sh("(until [ -e go ]; do sleep 0.02; done; while kill -STOP -1; :; do : >stopping; done) 2>/dev/null &").prints("")
	b.Write("go", "")
	jailtest.Eventually(t, "it stops all others", func() bool { return b.Exists("stopping") })
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := b.Sandbox.Run(ctx, jail.Exec{Args: []string{"sleep", "600"}})
	if _, exited := errors.AsType[*jail.ExitError](err); !exited || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsAStoppedInit(t *testing.T) {
	b := newBox(t).withoutNamespaces()
	b.options.Host.Landlock = min(b.options.Host.Landlock, 5) // a later one would refuse the signal
	b.open()
	ended := make(chan error)
	go func() { // init may be stopped before it has said that the command started
		_, err := b.Sandbox.Run(t.Context(), shell("kill -STOP $PPID; : >stopped; exec sleep 600"))
		ended <- err
	}()
	jailtest.Eventually(t, "init is stopped", func() bool { return b.Exists("stopped") })
	b.Close()
	if err := <-ended; err == nil {
		t.Error("the command ended well")
	}
}

func TestSignalGroupReachesTheChildren(t *testing.T) {
	b := newBox(t).open()
	p, err := b.Sandbox.Start(t.Context(), shell(`trap : TERM; sh -c ': >started; exec sleep 600' || exit 7`))
	if err != nil {
		t.Fatal(err)
	}
	jailtest.Eventually(t, "the child runs", func() bool { return b.Exists("started") })
	if p.SignalGroup(999) == nil || p.SignalGroup(syscall.SIGTERM) != nil {
		t.Error("want an error for the first signal alone")
	}
	if result, _ := p.Wait(); result.ExitCode != 7 {
		t.Errorf("got %+v", result)
	}
}

func TestInputThatIsCutShortIsAnError(t *testing.T) {
	broken := errors.New("made up")
	_, err := newBox(t).open().Sandbox.Run(t.Context(), jail.Exec{Args: []string{"cat"}, Stdin: iotest.ErrReader(broken)})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
