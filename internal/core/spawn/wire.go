package spawn

import "golang.org/x/sys/unix"

// The supervisor and init talk over one SOCK_SEQPACKET pair, and share the layout of
// these types. Until its exec, each command has such a pair of its own.

const (
	// MaxFiles is the most descriptors that one Program can carry.
	MaxFiles = 128
	// MaxCommands is the most commands that run at once in one sandbox.
	MaxCommands = 256
)

// Init keeps its own descriptors above those that programs bring, so that those
// arrive numbered from zero.
const (
	// FirstFixedFD and the 63 after it are free for programs to dup3 onto.
	FirstFixedFD = 160
	// SpareFD is for a descriptor that init should hold until it ends, and WatchedFD for one that ends it by becoming readable.
	SpareFD, WatchedFD = 239, 243

	controlFD = 240 // to the supervisor
	signalsFD = 241 // a signalfd for SIGCHLD
	timerFD   = 242 // the nearest deadline
)

// An order goes from the supervisor to init, which answers each with reportDone.
type order struct {
	kind, command, arg int32
	Terms
}

const (
	orderSetUp       = iota + 1 // run the program of size arg that comes with it; if that fails, run no other
	orderRun                    // the same, but a failure does not last
	orderFork                   // run it in a new process, which becomes the command
	orderLaunch                 // put the command under the Terms, and end its Pause through the socket that comes with it
	orderSignal                 // send the command signal arg
	orderRelay                  // the same, unless it has had it along with the supervisor
	orderSignalGroup            // kill what a timeout would
	orderAskStop                // answer with the signal that has stopped the command alone
	orderAskIdle                // answer 1 if no process is left
)

// A report goes from init, or from a command before its exec, to the supervisor.
type report struct {
	kind, command, value, errno int32
	timedOut, idle              bool
	usage                       unix.Rusage
}

const (
	reportDone    = iota + 1 // an order is carried out
	reportFailed             // step value of a program failed with errno
	reportFile               // a program hands over its file number value
	reportStopped            // the command stopped
	reportExited             // the command ended with the wait status value
	reportEnded              // all processes are gone, of which init had to kill value
)

// Failures outside any program's steps.
const (
	stepNamespaces = -1 - iota
	stepLoad
	stepFork
	stepExec
)

// An image is a Program as init maps it: this header, the steps, the offsets of
// the pointers in the data, and the data.
type image struct {
	steps, pointers uintptr
	files           [MaxFiles]int32 // filled in by init
	// For a command: the data offsets of exec's NULL-ended lists and of its room, and
	// which of the files is its socket.
	paths, argv, envp, room, socket uintptr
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
