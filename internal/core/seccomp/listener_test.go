package seccomp

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spec"
)

// confined runs work on a thread of its own under the filter. The thread stays
// locked, so it ends with work, and the filter with it.
func confined(tb testing.TB, o Options, work func(listener *os.File)) {
	program := Program(o)
	flags := uintptr(0)
	if o.Notify {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			tb.Error(err)
		}
		filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
		switch {
		case errno != 0:
			tb.Errorf("installing the filter: %v", errno)
		case o.Notify:
			work(os.NewFile(fd, "listener"))
		default:
			work(nil)
		}
	}()
	<-done
}

// The main thread never ends, so it must not be the one that gets a filter.
func init() { runtime.LockOSThread() }

// The calls to report are ones that a container allows, since its refusal would outrank a notification.
func TestKernelAndSupervisor(t *testing.T) {
	o := Options{Notify: true, Trace: true, Deny: []string{"mkdirat"}}
	dir := t.TempDir()
	var denials []Denial
	var traced []string
	confined(t, o, func(listener *os.File) {
		l := Listener{FD: int(listener.Fd()), Options: o, Denied: func(d Denial) { denials = append(denials, d) }, Passed: func(c Call) {
			defer c.Answer(0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE)
			if ioctl(c.Listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.ID)) == 0 {
				traced = append(traced, c.Name)
			}
		}}
		var stopped atomic.Bool
		var serving sync.WaitGroup
		serving.Go(func() {
			for polls := []unix.PollFd{{Fd: int32(l.FD), Events: unix.POLLIN}}; !stopped.Load(); {
				if n, _ := unix.Poll(polls, 5); n > 0 && polls[0].Revents&unix.POLLIN != 0 {
					l.Answer()
				}
			}
		})
		expect := func(what string, got, want error) {
			if !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", what, got, want)
			}
		}
		bare := func(number uintptr) error { _, _, errno := unix.Syscall(number, 0, 0, 0); return errno }
		netlink := func() error { // unix.Socket would keep the goroutine that answers off a single core
			_, _, errno := unix.Syscall(unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_GENERIC)
			return errno
		}
		expect("netlink", netlink(), unix.EPROTONOSUPPORT)
		expect("clone3", bare(unix.SYS_CLONE3), unix.ENOSYS)
		expect("an unknown call", bare(999), unix.ENOSYS)
		expect("TIOCSTI", unix.IoctlSetInt(-1, unix.TIOCSTI, 0), unix.EPERM)
		expect("a call both traced and denied", unix.Mkdir(dir+"/new", 0o755), unix.EPERM)
		expect("a traced call", unix.Chmod(dir, 0o700), nil)
		expect("a traced call that fails", unix.Chmod(dir+"/new", 0o700), unix.ENOENT)
		stopped.Store(true)
		serving.Wait()
		listener.Close()
		expect("netlink with no listener", netlink(), unix.ENOSYS)
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
		expect("taking the listener's place", errno, unix.EBUSY)
	})
	want := []Denial{
		{Name: "socket", Cause: spec.SocketFamily, Routine: true, Fix: spec.Fix{Flag: "--allow-syscall", Value: "socket"}},
		{Name: "ioctl", Cause: spec.TakesTerminal},
		{Name: "mkdirat", Cause: spec.PolicyDeniesCall},
	}
	if !slices.Equal(denials, want) {
		t.Errorf("denied %v, want %v", denials, want)
	}
	if !slices.Equal(traced, []string{"fchmodat", "fchmodat"}) {
		t.Errorf("traced %v", traced)
	}
}

func TestGivesUp(t *testing.T) {
	o := Options{Subprocesses: true, Deny: []string{"mount"}}
	for name, want := range map[string]string{
		"bpf": "syscalls", "clone3": "syscalls", "socket": "syscalls", "ioctl": "processes", "ptrace": "", "kill": "", "mount": "",
	} {
		o.Allow = []string{name}
		if got := strings.Join(o.GivesUp(name), " "); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func BenchmarkProgram(b *testing.B) {
	for b.Loop() {
		Program(Options{Subprocesses: true, Notify: true})
	}
}

// BenchmarkInstall includes starting and ending a thread.
func BenchmarkInstall(b *testing.B) {
	o := Options{Subprocesses: true, Notify: true}
	for b.Loop() {
		confined(b, o, func(listener *os.File) { listener.Close() })
	}
	b.ReportMetric(float64(len(native().assemble(o))), "instructions")
}
