package spawn

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Process is one command of an Init. It is safe for concurrent use.
type Process struct {
	init *Init
	id   int32
	fork *call
	// socket leads to the process until its exec, which closes started.
	socket          *os.File
	failure         error
	started, exited chan struct{}
	stops           chan struct{}
	exit            Exit
}

// Terms say how a command ends.
type Terms struct {
	// After Timeout, unless that is zero, its process group gets SIGTERM, and after
	// Grace SIGKILL.
	Timeout, Grace time.Duration
	// EndGroup kills its process group when it exits.
	EndGroup bool
	// Last ends the sandbox with it, and makes every process count as of its group.
	Last bool
}

// Exit is how a command ended.
type Exit struct {
	Status   unix.WaitStatus
	TimedOut bool
	// Idle says that it left no process in the sandbox.
	Idle bool
	// Usage covers the command, and the descendants that it waited for.
	Usage unix.Rusage
}

// Fork has init start a process that runs p, and does not wait. The program must
// Pause, and end in Exec.
func (i *Init) Fork(program *Program) (*Process, error) {
	pair, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	program.exec.socket = program.File(pair[1]).value
	p := &Process{
		init: i, socket: os.NewFile(uintptr(pair[0]), "command"), exit: Exit{Status: unix.WaitStatus(unix.SIGKILL)},
		started: make(chan struct{}), exited: make(chan struct{}), stops: make(chan struct{}, 1),
	}
	listen := func() (again bool) {
		for {
			r, file, state := receive(pair[0])
			if state != received {
				return state == empty
			}
			p.failure = cmp.Or(p.failure, program.handle(r, file))
		}
	}
	err = i.Watch(pair[0], unix.EPOLLIN, listen, func() {
		p.socket.Close()
		close(p.started)
	})
	if err != nil {
		return nil, err
	}
	i.mu.Lock()
	i.lastID++
	p.id, i.processes[i.lastID] = i.lastID, p
	i.mu.Unlock()
	if p.fork, err = i.send(order{kind: orderFork, command: p.id}, program); err != nil {
		return nil, err
	}
	return p, nil
}

// Launch lets the command go on from its Pause, once all that was queued has
// succeeded. It returns when the command has called exec.
func (p *Process) Launch(terms Terms) error {
	launch, err := order{kind: orderLaunch, command: p.id, Terms: terms}, error(nil)
	socket, _ := p.socket.SyscallConn()
	if socket.Control(func(fd uintptr) { _, err = p.init.ask(launch, nil, int(fd)) }) != nil {
		_, err = p.init.ask(launch, nil) // it has failed already, and said why
	}
	if err = cmp.Or(err, p.fork.err); err != nil {
		return err
	}
	p.init.await(p.started)
	return p.failure
}

// Wait returns once the command has ended.
func (p *Process) Wait() Exit {
	p.init.await(p.exited)
	return p.exit
}

// Signal sends the command a signal.
func (p *Process) Signal(signal unix.Signal) error { return p.tell(orderSignal, signal) }

// Relay passes on a signal that the supervisor got, unless it went to their common
// process group and the command has it already.
func (p *Process) Relay(signal unix.Signal) error { return p.tell(orderRelay, signal) }

// SignalGroup signals all that its timeout would.
func (p *Process) SignalGroup(signal unix.Signal) error { return p.tell(orderSignalGroup, signal) }

func (p *Process) tell(kind int32, signal unix.Signal) error {
	answer, err := p.init.ask(order{kind: kind, command: p.id, arg: int32(signal)}, nil)
	if answer < 0 {
		return ErrEnded
	}
	return err
}

// Stops yields a value after the command has stopped. StoppedBy asks for the next.
func (p *Process) Stops() <-chan struct{} { return p.stops }

// StoppedBy returns the signal that holds the command stopped now, unless that
// stops the supervisor as well. Otherwise it returns zero.
func (p *Process) StoppedBy() unix.Signal {
	signal, _ := p.init.ask(order{kind: orderAskStop, command: p.id}, nil)
	return unix.Signal(max(signal, 0))
}
