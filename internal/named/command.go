package named

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/runlog"
	"github.com/jail/jail/internal/terminal"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

const (
	// denialsEvery is how often a running command's denials are passed on.
	denialsEvery = 500 * time.Millisecond
	// monitorGrace is for a monitor to kill its command, once their client has gone.
	monitorGrace = 250 * time.Millisecond
)

// A command is one that a client has asked for.
type command struct {
	// text is set once it runs.
	text  string
	notes chan jail.Event
	// dir is where its messages spell paths from.
	dir string
}

// tell never waits for a client, which may be stopped. The Result has what that misses.
func (cmd *command) tell(note jail.Event) {
	select {
	case cmd.notes <- note.From(cmd.dir):
	default:
	}
}

func (s *supervisor) run(c *conn, r request) {
	files := c.takeFiles()
	defer closeAll(files)
	e, err := s.prepare(r, files)
	if err != nil {
		_ = c.send(failure(err))
		return
	}
	cmd := &command{notes: make(chan jail.Event, 256), dir: string(r.Dir)}
	if r.IsScript { // an agent's cd can last inside, while its client stays where it was
		cmd.dir = anywhere
	}
	if !s.enter(cmd) {
		s.sendAgain(c)
		return
	}
	defer s.leave(cmd)
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	process, err := s.box.From(cmd.dir).Start(ctx, e)
	closeAll(files)
	if errors.Is(err, os.ErrClosed) {
		s.sendAgain(c)
		return
	}
	if err != nil {
		var failed interface{ ExitCode() int }
		answer := failure(err)
		answer.Result = (&jail.Result{ExitCode: jail.ExitSetup, Reason: jail.ReasonSetup})
		if errors.As(err, &failed) {
			answer.Result.ExitCode = failed.ExitCode()
		}
		s.finish(c, runlog.Spell(toTexts(r.Args[:1]), false), r, answer) // the rest may hold a secret
		return
	}
	args := process.Args()
	shown := runlog.Spell(args[len(args)-len(r.Args):], r.IsScript) // less a monitor's
	s.mu.Lock()
	cmd.text = shown
	s.mu.Unlock()
	_ = c.send(reply{})

	clientGone := make(chan struct{})
	go func() {
		defer close(clientGone)
		deliverSignals(c, process, r.Terminal != "", kill)
	}()
	result := follow(c, cmd, process)
	s.leave(cmd)
	s.finish(c, shown, r, reply{Result: result, Wall: result.Wall, CPU: result.CPU})
	<-clientGone
}

// sendAgain has a client ask anew, once this sandbox is gone.
func (s *supervisor) sendAgain(c *conn) {
	<-s.ended
	_ = c.send(reply{Again: true})
}

func (s *supervisor) prepare(r request, files []*os.File) (e jail.Exec, err error) {
	if err := s.compare(r.Settings); err != nil {
		return e, err
	}
	if len(files) != len(r.Descriptors) || len(r.Args) == 0 {
		return e, errors.New("the command's descriptors did not arrive; jail's supervisor may have too many open")
	}
	e = jail.Exec{Args: toTexts(r.Args), CallerEnv: toTexts(r.Environ), Typed: !r.IsScript, Trace: r.Trace}
	if workspace := s.box.Plan().Workspace(); workspace != "" && paths.Within(string(r.Dir), workspace) {
		e.Dir = string(r.Dir)
	}
	for i, fd := range r.Descriptors {
		switch fd {
		case 0:
			e.Stdin = files[i]
		case 1:
			e.Stdout = files[i]
		case 2:
			e.Stderr = files[i]
		default: // they come in order
			e.ExtraFiles = append(append(e.ExtraFiles, make([]*os.File, fd-3-len(e.ExtraFiles))...), files[i])
		}
	}
	if r.Terminal != "" {
		e.Args, e.ExtraFiles, err = terminal.Monitored(e.Args, e.ExtraFiles, r.Terminal, s.Policy.Syscalls.Subprocesses)
	}
	return e, err
}

// compare names what a joining command's flags would change.
func (s *supervisor) compare(asked []Setting) error {
	if asked == nil {
		return nil
	}
	var lines []string
	list := func(words string, these, others []Setting) {
		for _, setting := range these {
			if slices.Contains(others, setting) {
				continue
			}
			if name, _, _ := strings.Cut(setting.Value, "="); setting.Key == "env.set" {
				setting.Value = name
			}
			lines = append(lines, fmt.Sprintf("  %s %s %s", words, setting.Key, text.Quote(setting.Value)))
		}
	}
	list("only yours have", asked, s.Settings)
	list("only it has", s.Settings, asked)
	const most = 12
	if len(lines) == 0 {
		return nil
	} else if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("  and %d more", len(lines)-most))
	}
	return fmt.Errorf("the sandbox %s runs with other settings than these flags give, so nothing was run\n%s\n"+
		"  leave the flags out to join it as it is, or end it first: jail stop %[1]s", s.place.Name, strings.Join(lines, "\n"))
}

// enter fails if the sandbox is ending.
func (s *supervisor) enter(cmd *command) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isEnding() {
		return false
	}
	for _, note := range s.unheard {
		cmd.tell(note)
	}
	s.place.dropUntold(s.unheard)
	s.running, s.unheard = append(s.running, cmd), nil
	return true
}

func (s *supervisor) leave(cmd *command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.used = slices.DeleteFunc(s.running, func(other *command) bool { return other == cmd }), time.Now()
}

// finish logs first, so that the client's next command finds the entry.
func (s *supervisor) finish(c *conn, shown string, r request, answer reply) {
	entry := runlog.Describe(answer.Result, s.place.Name).Of(shown, string(r.Dir), answer.Result)
	if err := runlog.Append(s.place.Workspace, entry); err != nil {
		_ = c.send(reply{Note: &jail.Event{Cause: "not-logged", Text: text.Printable(err.Error())}})
	}
	if c.send(answer) != nil { // the client was killed
		s.place.keepUntold(answer.Result.Events...)
	}
}

// follow passes on notes and denials until the command ends.
func follow(c *conn, cmd *command, process *jail.Process) *jail.Result {
	ended := make(chan *jail.Result, 1)
	go func() {
		result, _ := process.Wait() // it says it all
		ended <- result
	}()
	ticker := time.NewTicker(denialsEvery)
	defer ticker.Stop()
	told := map[[2]string]bool{}
	for {
		select {
		case result := <-ended:
			return result
		case note := <-cmd.notes:
			_ = c.send(reply{Note: &note})
		case <-ticker.C:
			for _, denial := range process.Denials() {
				if id := [2]string{denial.Kind, denial.Target}; !told[id] {
					told[id] = true
					_ = c.send(reply{Denial: &denial})
				}
			}
		}
	}
}

// deliverSignals sends the signals that a client asks for, and kills the command if the client goes first.
func deliverSignals(c *conn, process *jail.Process, isMonitored bool, kill func()) {
	for {
		var o order
		if c.receive(&o) != nil {
			break
		}
		if o.Group {
			_ = process.SignalGroup(o.Signal) // it may have ended
		} else if o.Signal != 0 {
			_ = process.Signal(o.Signal)
		}
	}
	// What the command left running must neither block on its terminal nor die of it.
	for _, master := range c.takeFiles() {
		go func() {
			defer master.Close()
			_, _ = io.Copy(io.Discard, master)
		}()
	}
	if isMonitored && process.Signal(0) == nil {
		time.Sleep(monitorGrace)
	}
	kill()
}
