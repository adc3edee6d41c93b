package seccomp

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/seccomp/calls"
)

// A Denial is a call that the filter refused. Its texts are jail's own, from a
// fixed set.
type Denial struct {
	// Name is the call's name, or "32-bit" for any call of a foreign ABI.
	Name string
	// Detail says why it is refused.
	Detail string
	// Fix holds the flags that allow it. It is empty where there are none, or they
	// would let the command at the user's terminal.
	Fix string
	// Routine says that runtimes try this call and carry on without it, so that it
	// is unlikely to be why a command failed.
	Routine bool
}

// A Call is a traced call. Its thread waits until the callback returns.
type Call struct {
	Name string
	// Thread is the caller's id in jail's own pid namespace.
	Thread int
	Args   [6]uint64

	listener int
	id       uint64
}

// Waiting reports whether the call is still waiting. If so, what was read from
// Thread until now came from the caller, and not from a later owner of its id.
func (c Call) Waiting() bool {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == 0
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id           uint64
		pid, _       uint32
		number, arch uint32
		_            uint64
		args         [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// Supervise answers the notifications of the filter that Program made from o, and
// takes over its listener. It calls denied and traced, either of which may be nil,
// from one goroutine and before the command's call returns. stop waits for that
// goroutine and closes the listener; a notified call then fails with ENOSYS.
func Supervise(listener *os.File, o Options, denied func(Denial), traced func(Call)) (stop func()) {
	s := &supervisor{listener: int(listener.Fd()), options: o, denied: denied, traced: traced}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	timeout := -1
	if err != nil {
		wake, timeout = -1, 20 // out of descriptors: look at stopped now and then
	}
	var serving sync.WaitGroup
	serving.Go(func() { s.serve(wake, timeout) })
	return sync.OnceFunc(func() {
		s.stopped.Store(true)
		if wake >= 0 {
			_, _ = unix.Write(wake, []byte{1, 7: 0}) // cannot fail on a fresh eventfd
			defer unix.Close(wake)
		}
		serving.Wait()
		listener.Close()
	})
}

type supervisor struct {
	listener int
	options  Options
	denied   func(Denial)
	traced   func(Call)
	stopped  atomic.Bool
	judge    *judge // made on first use, which most runs never come to
}

func (s *supervisor) serve(wake, timeout int) {
	if s.options.Trace {
		// From Linux 6.6 this hands the processor straight to and fro. It is only faster.
		_ = unix.IoctlSetInt(s.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	}
	fds := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}, {Fd: int32(wake), Events: unix.POLLIN}}
	for !s.stopped.Load() {
		if _, err := unix.Poll(fds, timeout); err != nil {
			continue
		}
		// POLLERR only means that a signal interrupted the kernel's wait for its lock.
		if events := fds[0].Revents; events&unix.POLLIN != 0 {
			s.answer()
		} else if events&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return // no process is left under the filter
		}
	}
}

// answer serves one notification. Either ioctl fails when a signal has taken the
// caller out of its call, which then needs no answer.
func (s *supervisor) answer() {
	var n notification
	if ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != 0 {
		return
	}
	if s.judge == nil {
		s.judge = newJudge(native(), s.options)
	}
	denial, errno := s.judge.decide(n)
	r := response{id: n.id, errno: -int32(errno)}
	if errno == 0 {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		if s.traced != nil {
			s.traced(Call{denial.Name, int(n.pid), n.args, s.listener, n.id})
		}
	} else if s.denied != nil {
		s.denied(denial)
	}
	for ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) == unix.EINTR {
		continue
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg))
	return errno
}

// A judge works out why the filter sent a notification, which the kernel does not
// say. It decides by registers alone, so the caller cannot change its mind for it.
type judge struct {
	arch   *arch
	rules  []rule
	traced []string
}

func newJudge(a *arch, o Options) *judge {
	j := &judge{arch: a, rules: o.rules()}
	if o.Trace {
		j.traced = strings.Fields(calls.Traced)
	}
	return j
}

// decide returns the error that the call gets, or zero for one that is only traced.
func (j *judge) decide(n notification) (Denial, unix.Errno) {
	if n.arch != j.arch.audit || n.number >= uint32(len(j.arch.names)) {
		return Denial{Name: "32-bit", Detail: "only 64-bit programs can run in the sandbox"}, unix.ENOSYS
	}
	name := j.arch.names[n.number]
	for _, r := range j.rules {
		if r.matches(name, n.args) {
			denial := Denial{Name: name, Detail: r.why, Routine: r.routine}
			if r.keeps != "" && name != "ioctl" {
				denial.Fix = allowFlags(name)
			}
			return denial, r.errno
		}
	}
	if slices.Contains(j.traced, name) {
		return Denial{Name: name}, 0
	}
	group, _ := refusal(name)
	denial := Denial{Name: name, Detail: group.Why, Fix: allowFlags(name), Routine: group.Routine}
	if group.Together {
		denial.Fix = allowFlags(strings.Fields(group.Names)...)
	}
	return denial, unix.EPERM
}

func allowFlags(names ...string) string {
	return "--allow-syscall " + strings.Join(names, " --allow-syscall ")
}
