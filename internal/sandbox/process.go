package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/confine"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/foreground"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/workspace"
)

// A Command is what to run in a sandbox. jail.Exec and jail.Cmd document the fields.
type Command struct {
	// The end of Context kills it.
	Context context.Context

	Args, Env, CallerEnv []string
	Dir                  string
	Stdin                io.Reader
	Stdout, Stderr       io.Writer
	ExtraFiles           []*os.File
	Timeout              time.Duration

	// CallerDir, if set, is where an error spells paths from.
	CallerDir string

	Trace, EndGroup, Foreground, Typed bool
}

// A Process is a Command that was started. It is safe for concurrent use.
type Process struct {
	cmd     Command
	streams *streams
	begun   time.Time
	started filetime.Moment
	// home is realHome's.
	home string

	sandbox *Sandbox
	// number counts the sandbox's starts up to this one.
	number   int
	confined confine.Command
	child    *spawn.Process
	record   *record
	tracer   *explain.Tracer
	relay    *foreground.Relay
	// disarm ends the watch on the Context.
	disarm func() bool

	done   chan struct{}
	result *Result
	err    error
}

func newProcess(cmd Command) (p *Process, err error) {
	p = &Process{cmd: cmd, begun: time.Now(), started: filetime.Now(), done: make(chan struct{}), streams: new(streams), record: new(record)}
	holdsNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if len(cmd.Args) == 0 || slices.ContainsFunc(cmd.Args, holdsNUL) || holdsNUL(cmd.Dir) {
		return p, event.Refuse(event.NoCommand, "", nil)
	}
	for _, entry := range cmd.Env {
		if strings.IndexByte(entry, '=') < 1 || holdsNUL(entry) {
			return p, event.Refuse(event.BadVariable, entry, nil)
		}
	}
	return p, p.streams.open(cmd)
}

// Start starts a command in an open sandbox. Without a Process there is a Result.
func (s *Sandbox) Start(cmd Command) (*Process, *Result, error) {
	p, err := newProcess(cmd)
	if err == nil {
		err = s.admitCommand(p)
	}
	if err == nil {
		err = p.launch()
	}
	if err == nil {
		p.supervise()
		return p, nil, nil
	}
	if p.child != nil {
		p.kill()
		s.settleAfter(p, p.child.Wait())
	}
	return p.failed(s, err)
}

// admitCommand forks a command. While that installs its filter, it brings the sandbox up
// to date with the host.
func (s *Sandbox) admitCommand(p *Process) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return spawn.ErrEnded
	}
	if s.running == spawn.MaxCommands {
		return event.Refuse(event.TooManyCommands, strconv.Itoa(spawn.MaxCommands), nil)
	}
	if s.dirty.Load() && s.running == 0 && s.box.Idle() { // the background processes have ended
		s.log.add(nil, s.settle(true, workspace.Command{})...)
	}
	// What the host uncovered before now concerns the processes that ran then, and not this one.
	if s.dirty.Load() {
		if err := s.covers.check(); err != nil {
			return err
		}
		s.lookBeforeWaking()
	}
	if err := s.fork(p); err != nil {
		return err
	}
	if err := s.catchUp(filepath.Clean(p.hostDir())); err != nil {
		return err
	}
	if s.Spec().Filter.Divert && !p.confined.Filter.Divert { // its filter is out of date
		p.kill()
		p.child.Wait()
		p.confined.Filter.Divert = true
		child, err := s.box.Fork(s.Spec(), p.confined)
		if err != nil {
			return err
		}
		p.child = child
	}
	s.markDirty()
	return s.prepareJoiner(p)
}

// isWatched reports whether a person or an agent reads what jail says of the command.
func (p *Process) isWatched() bool { return p.cmd.Foreground || p.cmd.CallerEnv != nil }

// isTyped reports whether the command line is the user's own, and so says what they mean.
func (p *Process) isTyped() bool { return p.cmd.Foreground || p.cmd.Typed }

// hostDir is the host's name for the directory that the command starts in.
func (p *Process) hostDir() string { return explain.HostPath(p.sandbox.Spec(), p.confined.Dir) }

// Args returns the command's, with stand-ins for secrets.
func (p *Process) Args() []string { return p.confined.Args }

// fork has init start a command's process, which waits to be launched.
func (s *Sandbox) fork(p *Process) (err error) {
	planned, cmd := s.Spec(), p.cmd
	if cmd.Trace && !planned.Filter.Notify {
		return event.Refuse(event.CannotTrace, "", nil)
	}
	p.sandbox, p.record = s, new(record)
	p.confined = confine.Command{Args: cmd.Args, Dir: explain.AliasPath(planned, planned.Dir), Files: p.streams.fds, Reopen: p.streams.fds, Filter: planned.Filter, Listen: p.listen}
	if planned.Shared { // each costs a ruleset there
		p.confined.Reopen = p.streams.files()
	}
	p.confined.Filter.Trace = cmd.Trace
	if cmd.Trace && s.net.directory != nil { // to name the addresses that it tries
		p.confined.Filter.Connect = true
	}
	p.confined.TakeTerminal = cmd.Foreground && foreground.NeedsTerminal(cmd.Args, p.streams.fds)
	env := maps.Clone(planned.Env)
	if cmd.CallerEnv != nil {
		devenv.FollowCaller(planned, s.in.Caller.Environ, cmd.CallerEnv, env)
	}
	if cmd.Dir != "" {
		p.confined.Dir = paths.From(p.confined.Dir, cmd.Dir)
	}
	if cmd.Dir != "" || p.confined.Dir != planned.Dir {
		env["PWD"] = filepath.Clean(p.confined.Dir)
	}
	maps.Copy(env, spec.Environ(cmd.Env).Matching([]string{"*"}))
	p.confined.Env, p.confined.Paths = EnvironOf(env), candidates(cmd.Args[0], env["PATH"])
	// The caller's shell may have expanded a secret's variable.
	p.confined.Args, p.confined.Env = s.secretPlanner.Vault.Redactor().Strings(cmd.Args), s.secretPlanner.Vault.Redactor().Strings(p.confined.Env)
	if cmd.Trace {
		p.tracer = &explain.Tracer{Spec: planned, Caller: s.in.Caller, Denied: func(e event.Event, count int) { s.log.count(p.record, e, count) }}
		p.tracer.Meant = p.meantPaths()
	}
	if p.child, err = s.box.Fork(planned, p.confined); err != nil {
		return err
	}
	s.sleep.switches = nil
	s.starts++
	s.running++
	p.number = s.starts
	s.log.follow(p.record)
	if planned.Host.UserNamespaces && planned.Landlock.ABI < spec.LandlockTruncate && p.streams.exposesFile() {
		s.log.add(nil, event.Gap("write", event.InputWritable, ""))
	}
	return nil
}

// EnvironOf lists variables, sorted by name.
func EnvironOf(variables map[string]string) []string {
	environ := make([]string, 0, len(variables))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environ = append(environ, name+"="+variables[name])
	}
	return environ
}

// candidates lists where a command may be, in the order that a shell tries.
func candidates(name, path string) (found []string) {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	for dir := range strings.SplitSeq(path, ":") {
		found = append(found, filepath.Clean(dir)+"/"+name)
	}
	return found
}

// listen answers the command's seccomp listener, for as long as a process is under it.
func (p *Process) listen(file *os.File) {
	s, record := p.sandbox, p.record
	listener := &seccomp.Listener{FD: int(file.Fd()), Options: seccomp.Options(p.confined.Filter), Denied: func(d seccomp.Denial) {
		s.log.add(record, event.Event{Kind: event.DeniedSyscall, Target: d.Name, Reason: spec.Reason{Cause: d.Cause}, Fix: d.Fix, Routine: d.Routine})
	}}
	listener.Passed = func(call seccomp.Call) {
		switch {
		case call.Name == "connect":
			p.connecting(call)
		case listener.Options.Divert && s.divert(call):
		default:
			if listener.Options.Trace {
				p.tracer.Observe(call)
			}
			call.Answer(0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE)
		}
	}
	if listener.Options.Trace || listener.Options.Divert || listener.Options.Connect {
		// From Linux 6.6 this hands the processor straight to and fro. It is only faster.
		_ = unix.IoctlSetInt(listener.FD, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	}
	answer := func() (again bool) {
		listener.Answer()
		return true
	}
	// Should this fail, the listener is closed, and a refused call fails all the same.
	_ = s.box.Watch(listener.FD, unix.EPOLLIN, answer, func() { file.Close() })
}

func (p *Process) timeout() time.Duration { return cmp.Or(p.cmd.Timeout, p.sandbox.in.Policy.Timeout) }

// launch lets the command go on to its exec.
func (p *Process) launch() (err error) {
	s := p.sandbox
	if p.cmd.Foreground {
		if p.relay, err = foreground.Catch(s.box.Init); err != nil {
			return err
		}
	}
	// Another command can stop this one before its exec, so the watch starts here.
	p.disarm = context.AfterFunc(p.cmd.Context, p.kill)
	const longestGrace = 2 * time.Second
	grace := max(min(p.timeout()/10, longestGrace), time.Millisecond)
	err = p.child.Launch(spawn.Terms{Timeout: p.timeout(), Grace: grace, EndGroup: p.cmd.EndGroup, Last: !s.in.Shared})
	if err != nil {
		p.disarm()
	}
	return err
}

// failed concludes a command that never ran.
func (p *Process) failed(s *Sandbox, err error) (*Process, *Result, error) {
	p.streams.abandon()
	s.log.deliver()
	r := s.result(p.record, s.Spec(), p.begun)
	r.Ending = NotStarted
	r.ExitCode, err = s.explain(err, p)
	return nil, r, err
}

// explain returns the exit code for an error of the set-up, and its likely cause.
func (s *Sandbox) explain(err error, p *Process) (int, error) {
	step, failedStep := errors.AsType[*spawn.StepError](err)
	words := explain.Words{Spec: s.Spec()}
	if p != nil {
		words = words.From(p.cmd.CallerDir)
	}
	const neededFiles = 256 // init keeps its own just below
	var files unix.Rlimit
	ranOut := errors.Is(err, spawn.ErrEnded) || errors.Is(err, unix.EMFILE)
	switch {
	case ranOut && unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil && files.Max < neededFiles:
		err = &spec.Refusal{Reason: spec.Reason{Cause: event.FewDescriptors, Subject: strconv.Itoa(neededFiles), Other: strconv.FormatUint(files.Max, 10)}}
	case errors.Is(err, spawn.ErrEnded) && s.in.Shared:
		s.close()
		err = event.Refuse(map[Ending]spec.Cause{Exited: event.SandboxEnded, OverMemory: event.SandboxOverMemory, Stopped: event.SandboxStopped}[s.stoppedFor()], "", os.ErrClosed)
	case errors.Is(err, spawn.ErrEnded):
		err = event.Refuse(event.InitEnded, "", nil)
	case failedStep && step.Action == spawn.ActionExec && step.Errno == unix.ENOENT:
		return ExitNotFound, words.FailedExec(p.confined, step.Errno)
	case failedStep && step.Action == spawn.ActionExec:
		return ExitNotExecutable, words.FailedExec(p.confined, step.Errno)
	case failedStep:
		err = words.FailedStep(step)
	}
	return ExitSetup, explain.Error(err, s.in.Host)
}

// supervise follows a launched command to its end, in the background.
func (p *Process) supervise() {
	p.streams.start()
	if p.relay != nil {
		go p.relay.Run(p.child, p.sandbox.group)
	}
	if p.isWatched() {
		go p.watchServers()
	}
	go func() {
		defer close(p.done)
		exit := p.child.Wait()
		cancelled := !p.disarm()
		p.result = p.conclude(exit)
		p.result.Cancelled = cancelled
		p.err = p.streams.finish()
	}()
	p.sandbox.log.deliver()
}

func (p *Process) conclude(exit spawn.Exit) *Result {
	s := p.sandbox
	// A signal may be the end of the whole sandbox, whose cause shows only as it closes.
	withSandbox := !s.in.Shared
	if s.in.Shared && exit.Status.Signaled() {
		withSandbox = s.box.Sync() != nil
	}
	planned := *s.Spec()
	if p.cmd.Timeout != 0 {
		planned.Limits = limits.WithTimeout(planned.Limits, p.cmd.Timeout, planned.Host, planned.Shared)
	}
	if exit.Status.Exited() && exit.Status != 0 {
		s.log.add(p.record, p.failureEvidence()...)
	}
	if exit.Status.Exited() {
		s.log.add(p.record, p.unmetRequests(exit)...)
	}
	ending, total := Exited, limits.Usage{}
	if withSandbox {
		s.close()
		ending = s.stoppedFor()
	} else {
		s.settleAfter(p, exit)
	}
	if !s.in.Shared {
		exit.Usage, total = s.end.Usage, s.usage
	}
	if exit.TimedOut && ending == Exited {
		ending = TimedOut
		s.log.add(p.record, explain.HitLimit(&planned, "timeout", event.TimedOut))
		if total.Throttled > p.timeout()/4 {
			s.log.add(p.record, explain.HitLimit(&planned, "cpus", event.Throttled))
		}
	}
	if opened := s.opens.take(); exit.Status != 0 {
		s.log.add(p.record, opened.denials()...)
	} else {
		s.log.add(p.record, p.foundEmpty(opened)...)
	}
	s.log.add(p.record, p.missedVariables()...)
	s.log.add(p.record, p.blockedNetwork()...)
	if doubts := s.interceptor.Doubts(planned.Policy); exit.Status != 0 {
		s.log.add(p.record, doubts...)
	}
	if p.tracer != nil {
		p.tracer.Flush(exit.Status != 0)
	}
	p.relay.Close()
	s.log.deliver()
	r := s.result(p.record, &planned, p.begun)
	r.end(ending, exit.Status)
	r.Args = p.Args()
	r.markRoutine()
	r.count(exit.Usage, total)
	return r
}

// Wait returns once the command has ended and its output is copied. The error is from
// that copying.
func (p *Process) Wait() (*Result, error) {
	<-p.done
	return p.result, p.err
}

// Signal sends a signal to the command, or to its whole process group.
func (p *Process) Signal(signal unix.Signal, group bool) error {
	const lastSignal = 64
	if signal < 0 || signal > lastSignal {
		return os.NewSyscallError("kill", unix.EINVAL)
	}
	send := p.child.Signal
	if group {
		send = p.child.SignalGroup
	}
	if send(signal) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// kill kills what a timeout would.
func (p *Process) kill() {
	if p.sandbox.in.Shared {
		_ = p.child.SignalGroup(unix.SIGKILL) // it may have ended
	} else {
		p.sandbox.box.Kill()
	}
}

// Events returns what has happened to the command so far, and the Spec to word it by.
func (p *Process) Events() (*spec.Spec, []Tally) {
	events := p.sandbox.log.read(p.record)
	select {
	case <-p.done:
	default: // the record gets these only at the end
		for _, e := range p.sandbox.net.blockedLookups(p.begun) {
			events = append(events, Tally{e, 1})
		}
	}
	return p.sandbox.Spec(), events
}
