package containment

import (
	"fmt"
	"math/rand"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/jailtest"
)

// nap is a command line that no other test has.
func nap(w *world) (script, mark string) {
	mark = "120." + strings.TrimLeft(w.Root[len(w.Root)-7:], "-")
	return "sleep " + mark, mark
}

func TestProcessesOutsideAreOutOfReach(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		other := w.Start("sh", "-c", "echo ready; read x; : "+secret).Expect("ready")
		defer other.Finish()
		unseen(w, "cat /proc/[0-9]*/cmdline 2>&1 | grep -a 'read [x];' || true")
		refused(w, fmt.Sprint("kill -CONT ", other.Process.Pid))
		w.Inside(fmt.Sprint("reach trace ", other.Process.Pid)).Fails()
		w.Inside("reach trace-child").OK()
	})
}

func TestTheCallersProcessGroupIsOutOfReach(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		script := `trap 'echo hit' USR1; %s sh -c 'trap "" USR1; kill -USR1 0; echo sent'; sleep 0.1`
		w.Bare("sh", "-c", fmt.Sprintf(script, "")).Says("sent", "hit")
		w.Bare("sh", "-c", fmt.Sprintf(script, "jail run --")).Says("sent").Omits("hit\n")
	})
}

func TestTheHostsSharedMemoryIsOutOfReach(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, unix.IPC_CREAT|0o666)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }()
		refused(w, fmt.Sprint("reach attach ", id))
	})
}

func TestNothingOutlivesTheCommand(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		sleep, mark := nap(w)
		// The children hold the output pipe, so Inside would wait for them.
		w.Inside("trap '' TERM HUP; " + sleep + " & setsid " + sleep + " & echo done").OK().Says("done")
		if left := jailtest.Processes(mark); len(left) > 0 {
			t.Errorf("processes %v are left", left)
		}
	})
}

func TestKillingJailAtAnyMomentLeavesNothingRunning(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		sleep, mark := nap(w)
		script := "setsid " + sleep + " & echo ready; " + sleep
		begun := time.Now()
		run := w.Start("jail", "run", "--", "sh", "-c", script).Expect("ready")
		span := time.Since(begun)
		if len(jailtest.Processes(mark)) < 2 {
			t.Fatal("the control sees no sandbox")
		}
		// Stopped before its exec, the rescuer would hold the output pipe. The next test has that case.
		jailtest.Eventually(t, "the rescuer runs", func() bool {
			return slices.ContainsFunc(jailtest.Processes("jail-rescuer"), func(pid int) bool {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				return strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", run.Process.Pid))
			})
		})
		_ = syscall.Kill(-run.Process.Pid, syscall.SIGSTOP) // a stopped init must notice too
		random := rand.New(rand.NewSource(1))
		for range 40 {
			_ = run.Process.Kill()
			run.Finish() // returns once no process holds the output pipe
			run = w.Start("jail", "run", "--", "sh", "-c", script)
			time.Sleep(time.Duration(random.Int63n(int64(span))))
		}
		_ = run.Process.Kill()
		run.Finish()
		jailtest.Eventually(t, "all processes are gone", func() bool { return len(jailtest.Processes(mark))+len(initsIn(w)) == 0 })
	})
}

// A child that jail, or a program with the library, has forked holds them too.
func TestKillingJailEndsTheSandboxThoughAnotherProcessHoldsItsSockets(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		sleep, mark := nap(w)
		run := w.Start("jail", "run", "--", "sh", "-c", "echo ready; "+sleep).Expect("ready")
		jail, err := unix.PidfdOpen(run.Process.Pid, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(jail)
		held := 0
		for fd := range 256 {
			if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", run.Process.Pid, fd)); !strings.HasPrefix(target, "socket:") {
				continue
			}
			if socket, err := unix.PidfdGetfd(jail, fd, 0); err == nil {
				held++
				defer unix.Close(socket)
			}
		}
		_ = run.Process.Kill()
		if held == 0 {
			jailtest.Skip(t, "this host lets no process take its child's descriptors")
		}
		jailtest.Eventually(t, "all processes are gone", func() bool { return len(jailtest.Processes(mark))+len(initsIn(w)) == 0 })
		run.Finish()
	})
}

// initsIn returns the live inits whose sandbox holds the world's workspace, or
// that have not yet left it.
func initsIn(w *world) (pids []int) {
	for _, pid := range jailtest.Processes("sandbox-init") {
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", pid))
		if cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); cwd == w.Workspace || strings.Contains(string(mounts), w.Workspace) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestTimeout(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		sleep, mark := nap(w)
		for _, script := range []string{sleep, "trap '' TERM; setsid " + sleep + " & " + sleep, "kill -STOP $$"} {
			w.Inside(script, "--timeout", "300ms", "--report", "report.json").Exits(124).Says("timeout", "300ms", "--timeout")
			if report := w.Report("report.json"); report.Reason != "timeout" || len(jailtest.Processes(mark)) > 0 {
				t.Errorf("%s: %+v", script, report)
			}
		}
		w.Inside("true", "--timeout", "1m").OK()
	})
}

func TestThereAreNoPrivileges(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const none = ":\t0000000000000000"
		w.Inside("cat /proc/self/status").Says("CapPrm"+none, "CapEff"+none, "CapBnd"+none, "CapAmb"+none, "NoNewPrivs:\t1", "Seccomp:\t2")
		for _, name := range []string{"user", "mnt", "pid", "net", "ipc", "uts"} {
			script := "readlink /proc/self/ns/" + name
			if w.Inside(script).OK().Stdout == w.Outside(script).Stdout {
				t.Errorf("the %s namespace is shared", name)
			}
		}
	})
}
