package spawn

// The invariants at the top of child.go hold here too.

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn/raw"
)

const stackSize = 8 << 10

// state is all of init's memory. The supervisor fills in the first group.
type state struct {
	control    uintptr
	namespaces uintptr // those that init makes itself, while the supervisor goes on
	ownPids    bool    // init is process 1 of a new pid namespace
	title      uintptr // the supervisor's command line, which /proc would show
	titleSize  uintptr
	name       [16]byte
	children   [32]byte // the path of the list of init's children

	broken       bool // a program failed, so the command must not start
	launched     bool
	timedOut     bool
	command      int32
	ended        bool
	status       int32
	stoppedBy    int32
	hadStop      bool // a SIGTSTP went to the group, and is yet to be relayed
	commandImage uintptr
	polls        [3]unix.PollFd
	box          mailbox
	commandBox   mailbox
	text         [512]byte

	stack, commandStack [stackSize]byte
}

// top is the start of a stack, with room above it for spilled arguments.
//
//go:nosplit
//go:norace
func top(stack *[stackSize]byte) uintptr {
	return (uintptr(unsafe.Pointer(stack)) + stackSize - 128) &^ 15
}

// initMain is init. It serves the supervisor until the command ends, the
// supervisor goes away or anything unexpected happens, and always leaves through
// finish.
//
//go:nosplit
//go:norace
//go:nocheckptr
func initMain(address uintptr) {
	s := (*state)(at(address))
	if !s.isolate() {
		return
	}
	s.polls[0].Fd, s.polls[1].Fd, s.polls[2].Fd = controlFD, signalsFD, timerFD
	s.polls[0].Events, s.polls[1].Events, s.polls[2].Events = unix.POLLIN, unix.POLLIN, unix.POLLIN
	for going := true; going && (!s.ended || !s.launched); {
		switch ready := sys(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&s.polls)), 3, 0, 0); {
		case ready < 0:
			going = ready == -int(unix.EINTR)
		case s.polls[1].Revents != 0:
			sys(unix.SYS_READ, signalsFD, uintptr(unsafe.Pointer(&s.text)), uintptr(len(s.text)), 0)
			s.reap()
		case s.polls[2].Revents != 0:
			going = !s.timedOut // the second expiry ends the grace period
			s.timedOut = true
			sys(unix.SYS_READ, timerFD, uintptr(unsafe.Pointer(&s.text)), 8, 0)
			s.signalAll(unix.SIGTERM)
			s.signalAll(unix.SIGCONT)
		default:
			going = s.obey()
		}
	}
	s.finish()
}

// isolate sheds what init inherited from the supervisor.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (s *state) isolate() bool {
	if s.control != controlFD && sys(unix.SYS_DUP3, s.control, controlFD, unix.O_CLOEXEC, 0) < 0 {
		return false
	}
	if sys(unix.SYS_CLOSE_RANGE, 0, controlFD-1, 0, 0) < 0 || sys(unix.SYS_CLOSE_RANGE, controlFD+1, 1<<32-1, 0, 0) < 0 {
		s.box.tell(reportFailed, stepLoad, int32(unix.ENOSYS))
		return false
	}
	// Init notices the supervisor's death by its socket, but not while stopped.
	sys(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0)
	sys(unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0)
	sys(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&s.name)), 0, 0)
	for i := uintptr(0); i < s.titleSize; i++ {
		*(*byte)(at(s.title + i)) = 0
		if i < uintptr(len(s.name)) && i+1 < s.titleSize {
			*(*byte)(at(s.title + i)) = s.name[i]
		}
	}
	// Handlers go back to the default; what the caller ignores stays ignored.
	scratch := uintptr(unsafe.Pointer(&s.box.scratch))
	for signal := uintptr(1); signal <= 64; signal++ {
		if sys(unix.SYS_RT_SIGACTION, signal, 0, scratch, 8) == 0 && s.box.scratch[0] != 0 &&
			(s.box.scratch[0] != ignored || signal == uintptr(unix.SIGCHLD)) {
			sys(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&s.text)), 0, 8)
		}
	}
	s.box.scratch[0] = 1 << (unix.SIGCHLD - 1)
	made := renumber(sys(unix.SYS_SIGNALFD4, ^uintptr(0), scratch, 8, unix.SFD_NONBLOCK), signalsFD) &&
		renumber(sys(unix.SYS_TIMERFD_CREATE, unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK, 0, 0), timerFD) &&
		sys(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_STREAM, 0, scratch) == 0 &&
		renumber(0, gateFD) && renumber(1, pausedFD)
	if s.namespaces != 0 {
		if result := sys(unix.SYS_UNSHARE, s.namespaces, 0, 0, 0); result < 0 {
			s.broken = true
			s.box.tell(reportFailed, stepNamespaces, int32(-result))
		}
	}
	return made
}

//go:nosplit
//go:norace
func renumber(fd int, to uintptr) bool {
	return sys(unix.SYS_DUP3, uintptr(fd), to, unix.O_CLOEXEC, 0) >= 0 && sys(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0) == 0
}

// obey carries out one order, and reports whether to go on.
//
//go:nosplit
//go:norace
func (s *state) obey() bool {
	m := &s.box
	if m.transfer(unix.SYS_RECVMSG, uintptr(unsafe.Pointer(&m.order)), unsafe.Sizeof(m.order), unsafe.Sizeof(m.rights), unix.MSG_CMSG_CLOEXEC) <= 0 {
		return false
	}
	signal, value := unix.Signal(m.order.arg), int32(0)
	switch m.order.kind {
	case orderRun, orderPrepare:
		if !s.load() && !s.launched {
			s.broken = true
		}
	case orderLaunch:
		s.launch()
	case orderAskStop:
		value = s.stopToMirror()
	case orderSignal:
		s.signalCommand(s.command, signal)
	case orderRelay:
		s.relay(signal)
	default:
		return false
	}
	return m.tell(reportDone, value, 0) > 0
}

// load maps the program that came with the order and runs it. The last
// descriptor holds the image, and the others are its files.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (s *state) load() bool {
	m, size := &s.box, uintptr(s.box.order.arg)
	if m.header.controlLen == 0 || m.header.flags&unix.MSG_CTRUNC != 0 {
		m.tell(reportFailed, stepLoad, int32(unix.EMFILE))
		return false
	}
	files := (uintptr(m.rights.Len)-unix.SizeofCmsghdr)/4 - 1
	holder := uintptr(m.rights.fds[files%(MaxFiles+1)])
	address := raw.Syscall(unix.SYS_MMAP, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE, holder, 0)
	sys(unix.SYS_CLOSE, holder, 0, 0, 0)
	if address < 0 {
		m.tell(reportFailed, stepLoad, int32(-address))
		return false
	}
	p := (*image)(at(uintptr(address)))
	for i := range files {
		p.files[i%MaxFiles] = m.rights.fds[i%MaxFiles]
	}
	p.link()
	ok := !s.broken && (m.order.kind == orderRun && m.replay(p) || m.order.kind == orderPrepare && s.fork(uintptr(address)))
	for i := range files {
		sys(unix.SYS_CLOSE, uintptr(p.files[i%MaxFiles]), 0, 0, 0)
	}
	if s.launched { // the few before are not worth the time
		sys(unix.SYS_MUNMAP, uintptr(address), size, 0, 0)
	}
	return ok
}

// fork starts the command's process, which sets itself up while init builds
// the file tree. Sharing init's memory spares a copy that exec would drop.
//
//go:nosplit
//go:norace
func (s *state) fork(image uintptr) bool {
	s.commandImage = image
	pid := raw.CloneOnto(unix.CLONE_VM|uintptr(unix.SIGCHLD), top(&s.commandStack), commandMain, uintptr(unsafe.Pointer(s)))
	sys(unix.SYS_CLOSE, pausedFD, 0, 0, 0)
	if pid < 0 {
		s.box.tell(reportFailed, stepLoad, int32(-pid))
		return false
	}
	s.command = int32(pid)
	return true
}

// launch lets the command go on, and waits until it has left init's memory.
//
//go:nosplit
//go:norace
func (s *state) launch() {
	if s.broken || s.command == 0 {
		return
	}
	s.launched = true
	sys(unix.SYS_TIMERFD_SETTIME, timerFD, 0, uintptr(unsafe.Pointer(&s.box.order.deadline)), 0)
	sys(unix.SYS_WRITE, gateFD, uintptr(unsafe.Pointer(&s.text)), 1, 0)
	sys(unix.SYS_READ, gateFD, uintptr(unsafe.Pointer(&s.text)), 1, 0)
}

// wait collects one child's change of state, and reports whether there was one.
//
//go:nosplit
//go:norace
func (s *state) wait(flags uintptr) bool {
	var status int32
	pid := sys(unix.SYS_WAIT4, ^uintptr(0), uintptr(unsafe.Pointer(&status)), flags|unix.WALL, 0)
	if pid > 0 && int32(pid) == s.command && !s.ended {
		switch s.stoppedBy = 0; {
		case status == 0xffff: // continued
		case status&0xff == 0x7f:
			s.stoppedBy = status >> 8 & 0xff
			s.box.tell(reportStopped, 0, 0)
		default:
			s.ended, s.status = true, status
		}
	}
	return pid > 0
}

//go:nosplit
//go:norace
func (s *state) reap() {
	for s.wait(unix.WNOHANG | unix.WUNTRACED | unix.WCONTINUED) {
	}
}

//go:nosplit
//go:norace
func (s *state) signalCommand(target int32, signal unix.Signal) {
	if s.command != 0 && !s.ended {
		sys(unix.SYS_KILL, uintptr(target), uintptr(signal), 0, 0)
	}
}

// relay passes on a signal that the supervisor got. Init is in the supervisor's
// process group, so if the signal is pending here too it went to the whole
// group, as a terminal's do, and the command has had it unless it left.
//
//go:nosplit
//go:norace
func (s *state) relay(signal unix.Signal) {
	if signal == unix.SIGTSTP && s.hadStop {
		s.hadStop = false
		return
	}
	pending := s.takePending(signal)
	switch group := sys(unix.SYS_GETPGID, uintptr(s.command), 0, 0, 0); {
	case !pending:
		s.signalCommand(s.command, signal)
	case group == int(s.command):
		s.signalCommand(-s.command, signal)
	case group != sys(unix.SYS_GETPGID, 0, 0, 0, 0):
		s.signalCommand(s.command, signal)
	}
}

// stopToMirror returns the signal with which the supervisor should stop itself.
//
//go:nosplit
//go:norace
func (s *state) stopToMirror() int32 {
	s.reap()
	switch signal := unix.Signal(s.stoppedBy); {
	case signal == 0:
	case (signal == unix.SIGTTIN || signal == unix.SIGTTOU) && sys(unix.SYS_GETPGID, uintptr(s.command), 0, 0, 0) == sys(unix.SYS_GETPGID, 0, 0, 0, 0):
		return 0 // the terminal has stopped the whole group
	case s.takePending(unix.SIGTSTP):
		// The supervisor may stop before it relays this one, and SIGCONT would wipe
		// out the sign that the command has had it.
		s.hadStop = true
	}
	return s.stoppedBy
}

// takePending reports whether a signal from outside was pending, and clears it.
//
//go:nosplit
//go:norace
func (s *state) takePending(signal unix.Signal) bool {
	const senderAt = 4 // si_pid, in int32s
	var info [32]int32
	s.box.scratch[0], s.box.scratch[1], s.box.scratch[2] = 1<<(uint(signal-1)%64), 0, 0
	scratch := uintptr(unsafe.Pointer(&s.box.scratch))
	return sys(unix.SYS_RT_SIGTIMEDWAIT, scratch, uintptr(unsafe.Pointer(&info)), scratch+8, 8) > 0 && (!s.ownPids || info[senderAt] == 0)
}

// signalAll signals every process of the sandbox, and reports whether it knew
// of any. Without a pid namespace it reaches init's children, which in time
// all descendants become.
//
//go:nosplit
//go:norace
func (s *state) signalAll(signal unix.Signal) (any bool) {
	if s.ownPids && sys(unix.SYS_GETPID, 0, 0, 0, 0) == 1 {
		return sys(unix.SYS_KILL, ^uintptr(0), uintptr(signal), 0, 0) == 0
	}
	fd := sys(unix.SYS_OPENAT, atCwd, uintptr(unsafe.Pointer(&s.children)), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if fd < 0 {
		s.signalCommand(s.command, signal)
		return s.command != 0 && !s.ended
	}
	for pid, size := uintptr(0), 1; size > 0; {
		size = sys(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&s.text)), uintptr(len(s.text)), 0)
		for i := 0; i < size && i < len(s.text); i++ {
			if digit := s.text[i] - '0'; digit <= 9 {
				pid = pid*10 + uintptr(digit)
			} else if pid != 0 {
				any = sys(unix.SYS_KILL, pid, uintptr(signal), 0, 0) == 0 || any
				pid = 0
			}
		}
	}
	sys(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0)
	return any
}

// finish ends every process, and reports only once the last is gone.
//
//go:nosplit
//go:norace
func (s *state) finish() {
	for s.signalAll(unix.SIGKILL) && s.wait(0) {
		for s.box.report.leftover++; s.wait(unix.WNOHANG); {
			s.box.report.leftover++
		}
	}
	const children = ^uintptr(0) // RUSAGE_CHILDREN
	sys(unix.SYS_GETRUSAGE, children, uintptr(unsafe.Pointer(&s.box.report.usage)), 0, 0)
	timedOut := int32(0)
	if s.timedOut {
		timedOut = 1
	}
	s.box.tell(reportExited, s.status, timedOut)
}
