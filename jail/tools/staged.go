package tools

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/worker"
	"github.com/jail/jail/jail"
)

// Only one sandbox at a time can mount a staged set. So while an interpreter
// lives under review, all tools run in one shared sandbox, whose command starts
// them. A policy without subprocesses rules that out, and there each tool ends
// the interpreter to make room.

// A sharedSandbox is one whose command is a spawner.
type sharedSandbox struct {
	*sandbox
	control *os.File
}

func (b *Box) staged() bool {
	return b.config.Policy.Files.Access == jail.AccessReview
}

// makeRoom sees to it that another program can be started.
func (b *Box) makeRoom() {
	switch {
	case !b.staged():
	case b.shared == nil:
		b.retireAll("staged files and no subprocesses leave room for one tool at a time")
	case len(b.sessions) == 0 || !b.shared.alive():
		b.retireAll("it shared a sandbox with a call that was stopped")
	}
}

// makeRoomToStay sees to it that an interpreter can be started and kept.
func (b *Box) makeRoomToStay() error {
	b.makeRoom()
	if !b.staged() || b.shared != nil || !b.config.Policy.Syscalls.Subprocesses {
		return nil
	}
	needs := program{read: b.virtualenv(b.lookPath(languages()[0].programs)), env: threadLimits(b.config.Policy.Limits.CPUs)}
	ours, theirs, err := worker.SocketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	s := b.command(needs, []*os.File{b.null, b.null, b.null, theirs})
	if err := s.start(worker.Spawner); err != nil {
		ours.Close()
		return err
	}
	b.shared = &sharedSandbox{sandbox: s, control: ours}
	return nil
}

// yieldToWaiters ends the interpreters when another program opens the staged
// set's lock, so that jail apply works while an agent's session is open.
func (b *Box) yieldToWaiters(s *session) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	_, _ = unix.InotifyAddWatch(fd, filepath.Join(stage.Dir(state.State(b.getenv), b.place.Workspace), "lock"), unix.IN_OPEN)
	go func() {
		<-s.ended
		events.Close()
	}()
	go func() {
		if _, err := events.Read(make([]byte, 4096)); err != nil {
			return
		}
		select {
		case b.turn <- struct{}{}:
			b.retireAll("the last one made way for the user's review of the staged changes")
			<-b.turn
		case <-s.ended:
		}
	}()
}

// alive reports whether the spawner still has its end of the socket.
func (s *sharedSandbox) alive() bool {
	polls := []unix.PollFd{{Fd: int32(s.control.Fd()), Events: unix.POLLIN}}
	_, _ = unix.Poll(polls, 0)
	return polls[0].Revents == 0
}

func (s *sharedSandbox) spawn(p program, files []*os.File) (process, error) {
	if p.args == nil {
		p.args = worker.Args("/proc/self/exe", worker.Files)
	}
	wait, err := worker.Spawn(s.control, p.args, files)
	if err != nil {
		return process{}, err
	}
	return process{s.sandbox, sync.OnceValue(func() jail.Result {
		status, err := wait()
		if err != nil {
			s.kill()
			return s.wait()
		}
		return resultOf(status, s.cmd.Denials())
	})}, nil
}

func resultOf(status syscall.WaitStatus, denials []jail.Denial) jail.Result {
	if status.Signaled() {
		return jail.Result{ExitCode: 128 + int(status.Signal()), Signal: status.Signal(), Reason: jail.ReasonSignaled, Denials: denials}
	}
	return jail.Result{ExitCode: status.ExitStatus(), Reason: jail.ReasonExited, Denials: denials}
}

// unshare ends the shared sandbox, if there is one.
func (b *Box) unshare() {
	if s := b.shared; s != nil {
		s.kill()
		s.wait()
		s.control.Close()
		b.shared = nil
	}
}
