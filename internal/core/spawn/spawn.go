// Package spawn starts and supervises a sandbox's processes without starting Go
// a second time.
//
// One clone makes init, which replays lists of system calls that the supervisor
// computes, forks the command, and ends every process when the command ends or
// the supervisor dies. The supervisor's planning, init's work and the command's
// own set-up all overlap.
package spawn

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The Actions of the failures that belong to no step of a Program.
const (
	ActionNamespaces = "make namespaces"
	ActionExec       = "run the command"
	actionSetUp      = "set up the sandbox"
)

// ErrEnded is the answer of an Init that has ended.
var ErrEnded = errors.New("the sandbox has ended")

// An Init is the supervisor's hold on a sandbox. Queue, Prepare and Launch are
// for the one goroutine that sets it up; once Launch has succeeded, the other
// methods are safe to call from any, while one of them waits in Wait.
type Init struct {
	// Pid is init's process id outside.
	Pid int

	ordering sync.Mutex // held from an order until its answer
	answers  chan answer
	ended    chan struct{}
	stops    chan struct{}
	queued   int

	mu       sync.Mutex
	control  int // -1 once closed
	programs map[int]*Program
	lastID   int

	watches []watch
	waiting bool
	failure error
	exit    *Exit
}

type answer struct {
	value int32
	err   error
}

// Exit is how a sandbox ended.
type Exit struct {
	Status   unix.WaitStatus
	TimedOut bool
	// Leftover is how many processes were still there when init ended them all.
	Leftover int
	// Usage sums up every process that ran inside.
	Usage unix.Rusage
}

// New starts an idle init in the given CLONE_NEW namespaces. Call Close when
// done with it.
func New(namespaces uintptr) (*Init, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	pid, err := start(namespaces, pair[1])
	unix.Close(pair[1])
	if err != nil {
		unix.Close(pair[0])
		return nil, err
	}
	return &Init{
		Pid: pid, control: pair[0], programs: map[int]*Program{},
		answers: make(chan answer, 1), ended: make(chan struct{}), stops: make(chan struct{}, 1),
	}, nil
}

// Queue has init run a program after those queued before. Sync or Launch reports
// its failure, after which no later program runs.
func (i *Init) Queue(p *Program) error {
	return i.queue(orderRun, p)
}

// Prepare queues the program that the command's own process runs. It must Pause,
// and end in Exec.
func (i *Init) Prepare(p *Program) error {
	return i.queue(orderPrepare, p)
}

func (i *Init) queue(kind int32, p *Program) error {
	i.queued++
	if _, err := i.sendProgram(kind, p); !errors.Is(err, ErrEnded) {
		return err
	}
	return i.Sync()
}

// Sync waits until init has run all that is queued.
func (i *Init) Sync() error {
	for ; i.queued > 0; i.queued-- {
		if _, done := i.receiveUntilDone(); !done {
			return errors.Join(i.failure, i.died())
		}
	}
	return i.failure
}

func (i *Init) died() error {
	if i.failure != nil {
		return nil
	}
	return errors.New("the sandbox's first process ended during set-up")
}

// Launch lets the command start, and returns once it has. After timeout, unless
// that is zero, every process gets SIGTERM, and after grace SIGKILL.
func (i *Init) Launch(timeout, grace time.Duration) error {
	deadline := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(timeout)), Interval: unix.NsecToTimespec(int64(grace))}
	i.queued++
	if err := i.send(order{kind: orderLaunch, deadline: deadline}); err != nil && !errors.Is(err, ErrEnded) {
		return err
	}
	return i.Sync()
}

// Wait returns once every process inside is gone.
func (i *Init) Wait() Exit {
	i.waiting = true
	for {
		value, done := i.receiveUntilDone()
		if !done {
			break
		}
		i.answers <- answer{value, i.failure}
		i.failure = nil
	}
	close(i.ended)
	if i.exit == nil {
		// Init was killed, and a pid namespace dies with it.
		i.Close()
		return Exit{Status: unix.WaitStatus(unix.SIGKILL)}
	}
	return *i.exit
}

// Close ends the sandbox if it still runs, and waits until init is gone. It must
// not run at the same time as Wait.
func (i *Init) Close() {
	i.mu.Lock()
	control := i.control
	i.control = -1
	i.mu.Unlock()
	if control >= 0 {
		_ = unix.Shutdown(control, unix.SHUT_RDWR)
		unix.Close(control)
		_ = unix.Kill(i.Pid, unix.SIGCONT)
		reap(i.Pid)
	}
}

// Kill has init end every process. Wait then returns.
func (i *Init) Kill() {
	_ = i.send(order{kind: orderFinish})
}

// Run has init run a program now, and waits for it.
func (i *Init) Run(p *Program) error {
	i.ordering.Lock()
	defer i.ordering.Unlock()
	id, err := i.sendProgram(orderRun, p)
	if err == nil {
		_, err = i.await()
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.programs, id)
	return err
}

// Signal sends the command a signal.
func (i *Init) Signal(signal unix.Signal) error {
	_, err := i.ask(orderSignal, signal)
	return err
}

// Relay passes on a signal that the supervisor got, unless it went to their
// common process group and the command has it already.
func (i *Init) Relay(signal unix.Signal) error {
	_, err := i.ask(orderRelay, signal)
	return err
}

// Stops yields a value after the command has stopped.
func (i *Init) Stops() <-chan struct{} { return i.stops }

// StoppedBy returns the signal that holds the command stopped now, unless that
// stops the supervisor as well. Otherwise it returns zero.
func (i *Init) StoppedBy() unix.Signal {
	signal, _ := i.ask(orderAskStop, 0)
	return unix.Signal(signal)
}

func (i *Init) ask(kind int32, signal unix.Signal) (int32, error) {
	i.ordering.Lock()
	defer i.ordering.Unlock()
	if err := i.send(order{kind: kind, arg: int32(signal)}); err != nil {
		return 0, err
	}
	return i.await()
}

func (i *Init) await() (int32, error) {
	select {
	case a := <-i.answers:
		return a.value, a.err
	case <-i.ended:
		return 0, ErrEnded
	}
}
