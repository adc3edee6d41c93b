package named

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/foreground"
	"github.com/jail/jail/internal/terminal"
	"github.com/jail/jail/jail"
)

// A Command is what to run in a named sandbox, on this process's standard streams.
type Command struct {
	Args       []string
	ExtraFiles []*os.File
	Trace      bool
	// IsScript says that the last argument is what the log should show.
	IsScript bool
	// Setup is asked for if the sandbox has to be started. With MustMatch it is asked for in any
	// case, and a sandbox with other settings is refused. An agent's ends instead, for a new one.
	Setup     func() (Setup, error)
	MustMatch bool
	// Started, if set, is called when this command has started the sandbox.
	Started func()
	// Noted and Denied hear of each as it happens, and can write to the user.
	Noted  func(io.Writer, jail.Event)
	Denied func(io.Writer, jail.Denial)
}

// Run runs a command in the place's sandbox, which it starts if need be. It stands in for the
// command towards the shell. With an error there may be no Result.
func (p Place) Run(cmd Command) (*jail.Result, error) {
	dir, err := unix.Getwd()
	if err != nil {
		return nil, errors.New("the working folder no longer exists; change to one that does")
	}
	r := request{Kind: askRun, Args: toBytes(cmd.Args), Environ: toBytes(os.Environ()), Dir: []byte(dir), Trace: cmd.Trace, IsScript: cmd.IsScript}
	if cmd.MustMatch {
		setup, err := cmd.Setup()
		if err != nil {
			return nil, err
		}
		r.Settings, r.IsAgents = append([]Setting{}, setup.Settings...), setup.Owner != 0
	}
	relay, err := terminal.Open()
	if err != nil {
		return nil, err
	}
	fds, err := r.attach(cmd.ExtraFiles, relay)
	if err != nil {
		return nil, err
	}
	// A supervisor that is ending hangs up before it runs anything.
	for range 8 {
		c, err := p.dial()
		if errors.Is(err, ErrNone) {
			if err = p.startFor(cmd); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		if err := c.open(r, fds...); err != nil {
			c.close()
			if errors.Is(err, errGone) {
				continue
			}
			return nil, err
		}
		if result, err := cmd.awaitResult(c, relay); !errors.Is(err, errTryAgain) {
			return result, err
		}
	}
	return nil, errGone
}

func (p Place) startFor(cmd Command) error {
	setup, err := cmd.Setup()
	if err != nil {
		return err
	}
	return p.start(setup, cmd.Started)
}

// attach returns the descriptors to send. The user's terminal is never among them.
func (r *request) attach(extra []*os.File, relay *terminal.Relay) (fds []int, err error) {
	if relay != nil {
		r.Terminal, extra = relay.Streams, append(extra, relay.Theirs)
	}
	if len(extra) > spawn.MaxFiles-5 {
		return nil, errors.New("the command names too high a descriptor for a named sandbox; use a file or a named pipe")
	}
	for fd := range 3 {
		if !strings.Contains(r.Terminal, strconv.Itoa(fd)) {
			r.Descriptors, fds = append(r.Descriptors, fd), append(fds, fd)
		}
	}
	for i, file := range extra {
		if file != nil {
			r.Descriptors, fds = append(r.Descriptors, 3+i), append(fds, int(file.Fd()))
		}
	}
	return fds, nil
}

var errTryAgain = errors.New("the sandbox was ending")

// awaitResult follows a command from its request to its end.
func (cmd Command) awaitResult(c *conn, relay *terminal.Relay) (*jail.Result, error) {
	defer c.close()
	caught := catchSignals()
	defer signal.Stop(caught)
	for started := false; ; {
		var r reply
		err := c.receive(&r)
		switch {
		case err != nil:
			relay.Close()
			return nil, errors.New("the sandbox's supervisor was killed, and with it the command")
		case r.Again:
			return nil, errTryAgain
		case r.Note != nil:
			cmd.Noted(relay, *r.Note)
		case r.Denial != nil:
			cmd.Denied(relay, *r.Denial)
		case r.Result != nil:
			r.Result.Wall, r.Result.CPU = r.Wall, r.CPU
			if interrupted := relay.Close(); interrupted && r.Result.Signal == unix.SIGINT {
				foreground.SignalOthers(unix.SIGINT)
			}
			return r.Result, r.err()
		case r.Error != "":
			return nil, r.err()
		case !started:
			started = true
			if relay != nil {
				if master := relay.Start(); master >= 0 {
					_ = c.send(order{}, master)
				}
			}
			go passSignals(c, caught, relay)
		}
	}
}

// goesToGroup are the signals that a terminal or a shell sends to a whole job.
var goesToGroup = map[unix.Signal]bool{
	unix.SIGHUP: true, unix.SIGINT: true, unix.SIGQUIT: true, unix.SIGTERM: true, unix.SIGWINCH: true, unix.SIGTSTP: true,
	unix.SIGUSR1: false, unix.SIGUSR2: false, unix.SIGALRM: false, unix.SIGABRT: false,
}

func catchSignals() chan os.Signal {
	caught := make(chan os.Signal, 64)
	var wanted []os.Signal
	for sig := range goesToGroup {
		if !signal.Ignored(sig) {
			wanted = append(wanted, sig)
		}
	}
	signal.Notify(caught, wanted...)
	return caught
}

func passSignals(c *conn, caught <-chan os.Signal, relay *terminal.Relay) {
	for one := range caught {
		switch sig := one.(unix.Signal); {
		case sig == unix.SIGWINCH && relay != nil:
			relay.Resize()
		case sig == unix.SIGTSTP && relay == nil: // without a monitor, that one would stop nothing
			_ = c.send(order{unix.SIGSTOP, true})
			foreground.Raise(sig)
			_ = c.send(order{unix.SIGCONT, true})
		default:
			_ = c.send(order{sig, goesToGroup[sig]})
		}
	}
}

// Stop ends the place's sandbox, and returns what no command's Result has told.
func (p Place) Stop() (*jail.Result, error) {
	dir, _ := unix.Getwd() // without one, paths are spelled in full
	answer, err := p.ask(request{Kind: askStop, Dir: []byte(dir)})
	return answer.Result, err
}

// Allow opens a host in the place's sandbox.
func (p Place) Allow(host string) error {
	_, err := p.ask(request{Kind: askAllow, Host: host})
	return err
}

func (p Place) ask(r request) (reply, error) {
	c, err := p.dial()
	if err != nil {
		return reply{}, err
	}
	defer c.close()
	return c.ask(r)
}
