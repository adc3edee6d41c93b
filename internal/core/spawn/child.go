package spawn

// This file, init.go and table.go run in a clone of a Go process that has no Go runtime:
// its other threads are gone, with whatever locks they held. So:
//
//   - Every function is nosplit and norace, and calls only its like. Nothing
//     allocates, grows the stack, stores a pointer in the heap or panics.
//   - Every signal is blocked from before the clone, so no handler runs.
//   - Memory is reached through addresses that the kernel gave, or through the
//     one *state, which is init's private copy.
//   - A command shares init's memory until its exec, and writes only to its own
//     image. Init never waits for one, since another command could stop it.

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn/raw"
)

// A mailbox is the room to send or receive one message.
type mailbox struct {
	socket uintptr
	report report
	order  order
	iovec  [2]uintptr
	header struct {
		name, nameLen, iovec, iovecs, control, controlLen, flags uintptr
	}
	rights struct {
		unix.Cmsghdr
		fds [MaxFiles + 2]int32
	}
	args    [6]uintptr
	scratch [16]uint64
}

// A room is a command's memory until its exec.
type room struct {
	box   mailbox
	stack [stackSize]byte
}

// at turns an address into a pointer. The addresses here are outside Go's heap,
// or in a process whose collector never runs.
//
//go:nosplit
//go:norace
//go:nocheckptr
func at(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

//go:nosplit
//go:norace
func sys(nr, a0, a1, a2, a3 uintptr) int {
	return raw.Syscall(nr, a0, a1, a2, a3, 0, 0)
}

// transfer sends or receives the size bytes at body, with room for rights
// bytes of descriptors.
//
//go:nosplit
//go:norace
func (m *mailbox) transfer(nr, body, size, rights, flags uintptr) int {
	m.iovec[0], m.iovec[1] = body, size
	m.header.iovec, m.header.iovecs = uintptr(unsafe.Pointer(&m.iovec)), 1
	m.header.control, m.header.controlLen = uintptr(unsafe.Pointer(&m.rights)), rights
	return raw.Syscall(nr, m.socket, uintptr(unsafe.Pointer(&m.header)), flags, 0, 0, 0)
}

// tell sends the supervisor a report. A reportFile takes rights.fds[0] along.
//
//go:nosplit
//go:norace
func (m *mailbox) tell(kind, value, errno int32) int {
	m.report.kind, m.report.value, m.report.errno = kind, value, errno
	rights := uintptr(0)
	if kind == reportFile {
		rights = unix.SizeofCmsghdr + 4
		m.rights.Len, m.rights.Level, m.rights.Type = uint64(rights), unix.SOL_SOCKET, unix.SCM_RIGHTS
	}
	return m.transfer(unix.SYS_SENDMSG, uintptr(unsafe.Pointer(&m.report)), unsafe.Sizeof(m.report), rights, unix.MSG_NOSIGNAL)
}

//go:nosplit
//go:norace
func (p *image) pointerList() uintptr {
	return uintptr(unsafe.Pointer(p)) + unsafe.Sizeof(*p) + p.steps*unsafe.Sizeof(step{})
}

//go:nosplit
//go:norace
func (p *image) data() uintptr {
	return p.pointerList() + p.pointers*8
}

// link turns the offsets in the data into addresses.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *image) link() {
	for i := uintptr(0); i < p.pointers; i++ {
		*(*uintptr)(at(p.data() + *(*uintptr)(at(p.pointerList() + i*8)))) += p.data()
	}
}

// replay makes a program's system calls, and reports the first that fails.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (m *mailbox) replay(p *image) bool {
	data := p.data()
	for i := uintptr(0); i < p.steps; i++ {
		s := (*step)(at(uintptr(unsafe.Pointer(p)) + unsafe.Sizeof(*p) + i*unsafe.Sizeof(step{})))
		for n := range len(s.args) {
			m.args[n] = s.args[n]
			switch s.kinds[n] {
			case argAddress:
				m.args[n] += data
			case argLoad:
				m.args[n] = uintptr(*(*int32)(at(data + s.args[n])))
			case argFile:
				m.args[n] = uintptr(p.files[s.args[n]%MaxFiles])
			}
		}
		var result int
		switch s.nr {
		case stepHand:
			m.rights.fds[0] = int32(m.args[1])
			result = m.tell(reportFile, int32(m.args[0]), 0)
		case stepSkip:
			i += m.args[0]
		case stepPause:
			if sys(unix.SYS_READ, m.socket, uintptr(unsafe.Pointer(&m.scratch)), 1, 0) != 1 {
				return false
			}
		default:
			result = raw.Syscall(s.nr, m.args[0], m.args[1], m.args[2], m.args[3], m.args[4], m.args[5])
		}
		if s.result != 0 {
			*(*int32)(at(data + s.result)) = int32(result)
		}
		if errno := uint(-result); result < 0 {
			if s.tolerated[errno/64%2]>>(errno%64)&1 == 0 {
				m.tell(reportFailed, int32(i), int32(errno))
				return false
			}
			i += s.skip
		}
	}
	return true
}

// commandMain is the command's process up to its exec.
//
//go:nosplit
//go:norace
//go:nocheckptr
func commandMain(address uintptr) {
	p := (*image)(at(address))
	m := &(*room)(at(p.data() + p.room)).box
	m.socket = uintptr(p.files[p.socket%MaxFiles])
	sys(unix.SYS_CLOSE_RANGE, FirstFixedFD, lastFD, 0, 0)
	if !m.replay(p) {
		return
	}
	m.scratch[0] = 0
	sys(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&m.scratch)), 0, 8)
	m.tell(reportFailed, stepExec, int32(p.exec()))
}

// exec tries each path as execvp does, and returns why none ran. The argument
// list starts with one spare entry, /bin/sh, for a script without a #! line.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *image) exec() unix.Errno {
	argv, envp, failure := p.data()+p.argv, p.data()+p.envp, unix.ENOENT
	for next := p.data() + p.paths; *(*uintptr)(at(next)) != 0; next += 8 {
		path := *(*uintptr)(at(next))
		switch errno := unix.Errno(-sys(unix.SYS_EXECVE, path, argv+8, envp, 0)); errno {
		case unix.ENOENT, unix.ENOTDIR:
		case unix.EACCES:
			failure = errno
		case unix.ENOEXEC:
			if !isBinary(path) {
				*(*uintptr)(at(argv + 8)) = path
				sys(unix.SYS_EXECVE, *(*uintptr)(at(argv)), argv, envp, 0)
			}
			return errno
		default:
			return errno
		}
	}
	return failure
}

// isBinary reports whether a file starts with bytes that no script has.
//
//go:nosplit
//go:norace
func isBinary(path uintptr) bool {
	var start [32]byte
	fd := sys(unix.SYS_OPENAT, atCwd, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	size := sys(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&start)), uintptr(len(start)), 0)
	for i := range len(start) {
		if i < size && start[i] == 0 {
			return true
		}
	}
	return false
}

const (
	atCwd  = ^uintptr(-unix.AT_FDCWD - 1)
	lastFD = 1<<32 - 1
)
