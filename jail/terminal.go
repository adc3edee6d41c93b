package jail

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
)

// relayed are the signals that a Foreground caller survives and passes on. The
// stops for terminal access are not among them: those come to the whole group.
var relayed = []syscall.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
	unix.SIGALRM, unix.SIGABRT, unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH,
}

// catchSignals makes a Foreground caller stand in for the command. The command
// stays in the caller's process group, so the terminal reaches it directly. Call
// the result once the command has started.
func (s *sandbox) catchSignals() (relay func(), err error) {
	if !s.cmd.Foreground {
		return func() {}, nil
	}
	caught, done := make(chan syscall.Signal, 64), make(chan struct{})
	release, err := s.init.Catch(relayed, func(sig syscall.Signal) {
		select {
		case caught <- sig:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	hadTerminal := err == nil
	s.atEnd(func(*Result) {
		close(done)
		release()
		if hadTerminal {
			reclaimTerminal(terminal)
			unix.Close(terminal)
		}
	})
	return func() { go s.relaySignals(caught, done, hadTerminal) }, nil
}

func (s *sandbox) relaySignals(caught <-chan syscall.Signal, done <-chan struct{}, jobControl bool) {
	for {
		select {
		case sig := <-caught:
			jobControl = jobControl || sig == unix.SIGTSTP
			_ = s.init.Relay(sig) // it fails only at the end
		case <-s.init.Stops():
			// Without a shell to notice, stopping would only put the watchers to sleep.
			if sig := s.init.StoppedBy(); jobControl && sig != 0 && (sig != unix.SIGSTOP || !s.group.Pauses()) {
				resume := s.group.Suspend()
				spawn.StopSelf(sig)
				resume()
			}
		case <-done:
			return
		}
	}
}

// strictShells end by giving the terminal back to the process group that they
// started in, and fail if that lies outside the pid namespace.
var strictShells = []string{"sh", "dash", "ash", "ksh", "mksh"}

// giveTerminalToShell starts such a shell, when it is interactive, in the foreground
// group that it would make for itself a moment later.
func (s *sandbox) giveTerminalToShell(p *spawn.Program) {
	args, stdio := s.cmd.Args, s.cmd.stdio.fds
	runsScript := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	if !s.cmd.Foreground || !slices.Contains(strictShells, filepath.Base(args[0])) || slices.ContainsFunc(args[1:], runsScript) {
		return
	}
	for _, fd := range []int{stdio[0], stdio[2]} {
		if group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP); err != nil || int(group) != unix.Getpgrp() {
			return
		}
	}
	p.For("give the shell the terminal", "")
	p.Call(unix.SYS_SETPGID, spawn.N(0), spawn.N(0))
	group := spawn.Value(p, int32(0))
	p.CallInto(group, 0, unix.SYS_GETPID)
	p.Call(unix.SYS_IOCTL, spawn.N(0), spawn.N(unix.TIOCSPGRP), group)
}

// reclaimTerminal takes the terminal back from a process group of the sandbox,
// such as an interactive shell's, that no longer exists.
func reclaimTerminal(terminal int) {
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	if group = int(int32(group)); err != nil || group <= 0 || !errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, former unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	if unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &former) == nil {
		_ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, unix.Getpgrp())
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &former, nil)
	}
}
