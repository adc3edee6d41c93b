package spawn

// The invariants at the top of child.go hold here too.

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn/raw"
)

// maxDroppedRanges is how many ranges of memory init can drop.
const maxDroppedRanges, stackSize = 256, 4 << 10

// The linker refuses a chain of nosplit calls over 800 bytes, as builds for a debugger or for
// fuzzing have. A call through a variable starts a new chain, and the stack holds three.
var obey, load, direct = (*state).obey, (*state).load, (*state).direct

// state is all of init's memory. The supervisor fills in the first group.
type state struct {
	control    uintptr
	namespaces uintptr // those that init makes itself, while the supervisor goes on
	ownPids    bool    // init is process 1 of a new pid namespace
	inherited  InheritedMemory
	name       [16]byte
	children   [32]byte // the path of the list of init's children

	broken bool // the set-up failed, so no program may run
	over   bool
	polls  [4]unix.PollFd
	box    mailbox
	text   [512]byte
	stack  [stackSize]byte
	// used is how far the table has ever been filled.
	used     int
	commands [MaxCommands]command
}

// top is the start of a stack, with room above it for spilled arguments.
//
//go:nosplit
//go:norace
func top(stack *[stackSize]byte) uintptr {
	return (uintptr(unsafe.Pointer(stack)) + stackSize - 128) &^ 15
}

// initMain is init. It serves the supervisor until the last command ends, the
// supervisor hangs up or anything unexpected happens, and always leaves through finish.
//
//go:nosplit
//go:norace
//go:nocheckptr
func initMain(address uintptr) {
	s := (*state)(at(address))
	if !s.isolate() {
		return
	}
	s.polls[0].Fd, s.polls[1].Fd, s.polls[2].Fd, s.polls[3].Fd = controlFD, signalsFD, timerFD, WatchedFD
	s.polls[0].Events, s.polls[1].Events, s.polls[2].Events, s.polls[3].Events = unix.POLLIN, unix.POLLIN, unix.POLLIN, unix.POLLIN
	for !s.over {
		if ready := sys(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&s.polls)), 4, 0, 0); ready < 0 || s.polls[3].Revents != 0 {
			s.over = ready != -int(unix.EINTR)
			continue
		}
		if s.polls[1].Revents != 0 {
			sys(unix.SYS_READ, signalsFD, uintptr(unsafe.Pointer(&s.text)), uintptr(len(s.text)), 0)
			s.reap()
		}
		if s.polls[2].Revents != 0 {
			s.keepDeadlines()
		}
		if s.polls[0].Revents != 0 && !s.over {
			obey(s)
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
	s.box.socket = controlFD
	if s.control != controlFD && sys(unix.SYS_DUP3, s.control, controlFD, unix.O_CLOEXEC, 0) < 0 {
		return false
	}
	if sys(unix.SYS_CLOSE_RANGE, 0, controlFD-1, 0, 0) < 0 || sys(unix.SYS_CLOSE_RANGE, controlFD+1, lastFD, 0, 0) < 0 {
		s.box.tell(reportFailed, stepLoad, int32(unix.ENOSYS))
		return false
	}
	// Init notices the supervisor's death, but not while stopped.
	sys(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0)
	sys(unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0)
	sys(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&s.name)), 0, 0)
	for i := 0; i < maxDroppedRanges && s.inherited.Ranges[i][1] != 0; i++ {
		sys(unix.SYS_MADVISE, s.inherited.Ranges[i][0], s.inherited.Ranges[i][1], unix.MADV_DONTNEED, 0)
	}
	for i := uintptr(0); i < uintptr(len(s.name)) && i+1 < s.inherited.TitleSize; i++ {
		*(*byte)(at(s.inherited.Title + i)) = s.name[i]
	}
	// Handlers go back to the default; what the caller ignores stays ignored.
	scratch := uintptr(unsafe.Pointer(&s.box.scratch))
	for signal := uintptr(1); signal <= 64; signal++ {
		known := sys(unix.SYS_RT_SIGACTION, signal, 0, scratch, 8) == 0
		staysIgnored := s.box.scratch[0] == Ignored && signal != uintptr(unix.SIGCHLD)
		if known && s.box.scratch[0] != 0 && !staysIgnored {
			sys(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&s.text)), 0, 8)
		}
	}
	s.box.scratch[0] = 1 << (unix.SIGCHLD - 1)
	made := renumber(sys(unix.SYS_SIGNALFD4, ^uintptr(0), scratch, 8, unix.SFD_NONBLOCK), signalsFD) &&
		renumber(sys(unix.SYS_TIMERFD_CREATE, unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK, 0, 0), timerFD) &&
		renumber(sys(unix.SYS_EVENTFD2, 0, 0, 0, 0), WatchedFD)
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

// obey carries out one order, and answers it.
//
//go:nosplit
//go:norace
func (s *state) obey() {
	m := &s.box
	if m.transfer(unix.SYS_RECVMSG, uintptr(unsafe.Pointer(&m.order)), unsafe.Sizeof(m.order), unsafe.Sizeof(m.rights), unix.MSG_CMSG_CLOEXEC) <= 0 {
		s.over = true
		return
	}
	answer := int32(0)
	switch m.order.kind {
	case orderSetUp, orderRun, orderFork:
		if !load(s) && m.order.kind == orderSetUp {
			s.broken = true
		}
	case orderAskIdle:
		s.reap()
		if s.idle() {
			answer = 1
		}
	default:
		answer = direct(s, s.find(m.order.command))
	}
	sys(unix.SYS_CLOSE_RANGE, 0, FirstFixedFD-1, 0, 0) // all that the order brought or opened
	if m.tell(reportDone, answer, 0) <= 0 {
		s.over = true
	}
}

// load maps the program that came with the order and runs it. The last descriptor
// holds the image, and the others are its files.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (s *state) load() bool {
	m, size := &s.box, uintptr(s.box.order.arg)
	if s.broken {
		return false
	}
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
	if m.order.kind == orderFork && s.fork(p, size) {
		return true // the image is the command's until it ends
	}
	ok := m.order.kind != orderFork && m.replay(p)
	if m.order.kind != orderSetUp { // those are too few to be worth the time
		sys(unix.SYS_MUNMAP, uintptr(address), size, 0, 0)
	}
	return ok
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
	for i := uint(0); fd < 0 && i < uint(s.used) && i < MaxCommands; i++ { // the kernel keeps no such list
		any = s.commands[i].signal(signal) || any
	}
	for pid, size := uintptr(0), 1; size > 0; {
		size = sys(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&s.text)), uintptr(len(s.text)), 0)
		for i := uint(0); int(i) < size && i < uint(len(s.text)); i++ {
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
	killed := int32(0)
	for s.signalAll(unix.SIGKILL) && s.wait(0) {
		for killed++; s.wait(unix.WNOHANG); {
			killed++
		}
	}
	const children = ^uintptr(0) // RUSAGE_CHILDREN
	sys(unix.SYS_GETRUSAGE, children, uintptr(unsafe.Pointer(&s.box.report.usage)), 0, 0)
	s.box.tell(reportEnded, killed, 0)
}
