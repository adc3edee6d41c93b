//go:build !guest

package containment

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/jailtest"
)

// without is the command line that runs a script with the best effort, on a host that
// seems to lack features.
func without(w *world, features, script string, flags ...string) []string {
	wrapper := jailtest.Program(w.T, "tests/hosts/without")
	return slices.Concat([]string{wrapper, features, "jail", "run", "--best-effort"}, flags, []string{"--", "sh", "-ec", script})
}

func TestWithoutNamespacesTheOtherLayersStandIn(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, unix.IPC_CREAT|0o666)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }()
		other := w.Start("sh", "-c", "echo ready; read x").Expect("ready")
		defer other.Finish()
		w.Write("~/.ssh/key", secret)
		w.Write("~/notes", "")
		for _, script := range []string{
			"cat ~/.ssh/key",
			"echo x >> ~/notes",
			"reach send tcp " + listen(t, "tcp", "127.0.0.1:0").address,
			"reach send unix " + listen(t, "unix", w.Path("~/socket")).address,
			fmt.Sprint("reach attach ", id),
			fmt.Sprint("reach limit ", other.Process.Pid),
		} {
			w.Bare(without(w, "namespaces", "cat ~/notes; echo ran; "+script, "--read", w.Home)...).Fails().Says("ran")
			w.Outside(script)
		}
		script := "reach send unix " + w.Path("~/socket")
		w.Bare(without(w, "namespaces,landlock", script)...).Fails()
	})
}

func TestWithoutNamespacesNothingOutlivesTheCommand(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		sleep, mark := nap(w)
		w.Bare(without(w, "namespaces", "(setsid "+sleep+" > /dev/null 2>&1 &); echo done")...).OK().Says("done")
		for _, pid := range jailtest.Processes(mark) {
			t.Errorf("process %d is left", pid)
		}
	})
}

func TestWhatAHostCannotKeepIsNotClaimed(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		report := w.Root + "/report.json"
		expect := func(name, state string, command ...string) {
			t.Helper()
			w.Bare(command...).OK()
			if got := w.Report(report).Guarantees[name]; got.State != state {
				t.Errorf("%s is %+v after %s", name, got, strings.Join(command, " "))
			}
		}
		bare := without(w, "namespaces", "true", "--report", report)
		expect("read", "held", bare...)
		w.Write(".env", secret)
		expect("read", "partial", bare...)

		noLandlock := without(w, "landlock", "true", "--report", report)
		expect("write", "held", noLandlock...)
		expect("write", "partial", append([]string{"sh", "-c", `"$@" < ` + w.Write("~/input", ""), "sh"}, noLandlock...)...)

		w.Bare(without(w, "namespaces", "touch ran", "--review")...).Exits(125).Says("review")
		w.Inside("jail run -- true").Exits(125).Omits("syscalls")
		w.Inside("jail run -- true", "--deny-syscall", "seccomp").Exits(125).Says("syscalls")
	})
}

func TestWithoutNamespacesRootsOwnFilesAreClosed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is about root callers")
	}
	w := jailtest.As(t, 0)
	script := rootsOwnFiles(w, "tmpfs", "/etc") + `test -s /etc/private; "$@"`
	command := slices.Concat(withOwnMounts(w, script), []string{"sh"}, without(w, "namespaces", "cat /etc/public /etc/private"))
	w.Bare(command...).Fails().Says("shown").Omits(secret)
}
