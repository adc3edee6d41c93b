package spawn

import "golang.org/x/sys/unix"

// The supervisor and init talk over one SOCK_SEQPACKET pair, and share the
// layout of these types.

// MaxFiles is the most descriptors that one Program can carry.
const MaxFiles = 128

// Init keeps its own descriptors above those that programs bring, so that those
// arrive numbered from zero.
const (
	// FirstFixedFD and the 63 after it are free for programs to dup3 onto.
	FirstFixedFD = 160

	// SpareFD is for a descriptor that init should hold until it ends.
	SpareFD = 239

	controlFD = 240 // to the supervisor
	signalsFD = 241 // a signalfd for SIGCHLD
	timerFD   = 242 // the command's deadline
	gateFD    = 243 // init's end of a socket that holds the command back, and closes at exec
	pausedFD  = 244 // the command's end of it
)

// An order goes from the supervisor to init.
type order struct {
	kind, arg int32
	deadline  unix.ItimerSpec
}

const (
	orderRun     = iota + 1 // run the program that comes with it, then report done
	orderPrepare            // the same, in a new process that becomes the command
	orderLaunch             // start the deadline, let the command go on, and report done
	orderSignal             // send the command signal arg
	orderRelay              // the same, unless it has had it along with the supervisor
	orderAskStop            // report done, with the signal that has stopped the command alone
	orderFinish             // kill every process, and report the exit
)

// A report goes from init, or from the command before its exec, to the supervisor.
type report struct {
	kind, value, errno int32
	program, leftover  int32
	usage              unix.Rusage
}

const (
	reportDone    = iota + 1 // an order is carried out
	reportFailed             // step value of a program failed with errno
	reportFile               // a program hands over its file number value
	reportStopped            // the command stopped
	reportExited             // all processes are gone: value is the wait status, errno is 1 after a timeout
)

// Failures outside any program's steps.
const (
	stepNamespaces = -1 - iota
	stepLoad
	stepExec
)

// An image is a Program as init maps it: this header, the steps, the offsets of
// the pointers in the data, and the data.
type image struct {
	id                int32
	steps, pointers   uintptr
	files             [MaxFiles]int32 // filled in by init
	paths, argv, envp uintptr         // for exec: data offsets of NULL-ended lists
}

// A step is one system call. An argument is a number, the address of data, or
// the int32 at such an address.
type step struct {
	nr        uintptr
	args      [6]uintptr
	kinds     [6]argKind
	result    uintptr   // the data offset for its result, unless zero
	tolerated [2]uint64 // a set of errnos
	skip      uintptr   // how many steps a tolerated failure passes over
}

type argKind uint8

const (
	argNumber argKind = iota
	argAddress
	argLoad
	argFile
)

// Steps that are not system calls.
const (
	stepHand  = ^uintptr(0) - iota // send descriptor args[1] as file number args[0]
	stepPause                      // wait for the launch
	stepSkip                       // pass over the next args[0] steps
)
