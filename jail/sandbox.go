package jail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jail/jail/internal/agenthome"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/state"
)

// Options say which sandbox to Open. Policy, Dir, Env, Host and Notify are as in a Cmd,
// but that the policy's timeout is for each command, and its other limits for all together.
type Options struct {
	Policy Policy
	Dir    string
	Env    []string
	Host   *Host
	Notify func(Event)
	// Lasting is for a sandbox that a person works beside. Allow can then open hosts in it, and
	// package review can show its staged changes while it is open.
	Lasting bool
	// Held, if set, hears at once of each path that is moved out before a command has ended,
	// or while none runs. A Result tells of it too.
	Held func(path string)
}

func (o Options) config() (sandbox.Config, error) {
	config := sandbox.Config{Policy: o.Policy.forPlanner(), Dir: o.Dir, Environ: callersEnviron(o.Env), Most: o.Host.features(), Lasting: o.Lasting}
	config.Checkpoint, config.User = o.Policy.Files.Checkpoint, o.Policy.User
	config.Agents = agenthome.Request{Names: slices.Clone(o.Policy.Agents.Names), Rules: o.Policy.Agents.Rules}
	config.Agents.Vet(&config.Policy, state.Home(config.Environ.Get))
	config.Notify = func(planned *spec.Spec, e event.Event) {
		if e.Kind == event.Noted && o.Notify != nil {
			o.Notify(describeReason(explain.Words{Spec: planned}, e.Reason))
		} else if e.Kind == event.DeniedProtect && o.Held != nil {
			o.Held(e.Target)
		}
	}
	return config, o.Policy.Validate()
}

// A Sandbox runs any number of commands, one after another or at once. They share its
// files, loopback, limits and background processes. It is safe for concurrent use.
//
// Before each command jail covers the secrets and settings that have appeared since the
// last, and after each it does what it does at the end of a Cmd. A sandbox ends with
// Close, with the calling program, or when it goes over a limit that kills.
type Sandbox struct {
	inner  *sandbox.Sandbox
	caller spec.Environ
	// callerDir is From's, or empty.
	callerDir string
	// closeInner is shared with every Sandbox that From returns.
	closeInner func() *sandbox.Result
	close      func() *Result
}

// Open makes a sandbox. If it returns no error, the caller must call Close.
func Open(options Options) (*Sandbox, error) {
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	inner, err := sandbox.Open(config)
	if err != nil {
		return nil, blamePolicy(err)
	}
	opened := Sandbox{inner: inner, caller: config.Environ, closeInner: sync.OnceValue(inner.Close)}
	return opened.From(""), nil
}

// From returns the same sandbox for a caller in another folder, which is a real path. Its Results,
// Denials and errors spell the workspace's paths from there, or in full if that is outside the
// workspace. An empty dir stands for the Options'. Exec.Dir still says where a command starts.
func (s *Sandbox) From(dir string) *Sandbox {
	moved := *s
	moved.callerDir = dir
	moved.close = sync.OnceValue(func() *Result { return describeResult(s.closeInner(), dir) })
	return &moved
}

// Plan returns the plan that the sandbox now follows.
func (s *Sandbox) Plan() *Plan { return &Plan{explain.Words{Spec: s.inner.Spec()}, s.caller} }

// Allow adds an entry to a Lasting sandbox's Network.Allow. localhost:PORT is a port of the host's.
func (s *Sandbox) Allow(host string) error { return s.inner.Allow(host) }

// Redact returns text with the stand-in for any of the policy's secrets in it.
func (s *Sandbox) Redact(text string) string { return s.inner.Redact(text) }

// Idle reports whether the sandbox holds no process, not even one in the background.
func (s *Sandbox) Idle() bool { return s.inner.Idle() }

// Done is closed once the sandbox has ended, for whatever reason.
func (s *Sandbox) Done() <-chan struct{} { return s.inner.Done() }

// Close kills every process in the sandbox, and returns when all is cleaned up. The
// Result has the sandbox's totals, and whatever no command's Result has told.
func (s *Sandbox) Close() *Result { return s.close() }

// An Exec is a command to run in a Sandbox. It gets a session and a process group of its
// own, and no controlling terminal.
type Exec struct {
	// Args holds the command and its arguments. A name without a slash is looked up on
	// PATH inside the sandbox.
	Args []string
	// Dir is the folder to start in. It may be relative to the Plan's Dir, or empty.
	Dir string
	// Env holds NAME=VALUE entries to set beyond the Plan's Environ.
	Env []string
	// CallerEnv, if set, is the environment of whoever asks for this command. Where it differs
	// from the Options', the command gets what the policy lets pass. It also gets a Cmd's hints.
	CallerEnv []string
	// Typed says that the user wrote Args, and no agent. jail then tells of the paths in them that
	// the sandbox lacks or hides, as it does for a Cmd in the Foreground.
	Typed bool

	// These are as in a Cmd. What a process writes to a copied stream after its command has
	// ended is dropped.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	ExtraFiles     []*os.File
	Trace          bool

	// Timeout, unless zero, replaces the policy's. It ends the command's process group.
	Timeout time.Duration
	// EndGroup kills that group when the command exits. Otherwise background processes
	// go on until Close.
	EndGroup bool
}

// Start starts a command. The end of ctx kills its process group. Once the sandbox has
// ended, the error wraps os.ErrClosed. Every error has a method ExitCode, for the status that
// jail run would give.
func (s *Sandbox) Start(ctx context.Context, e Exec) (*Process, error) {
	p, failed, err := s.start(ctx, e)
	if err != nil {
		return nil, startError{err, failed.ExitCode}
	}
	return p, nil
}

type startError struct {
	error
	code int
}

func (e startError) Unwrap() error { return e.error }
func (e startError) ExitCode() int { return e.code }

// Run starts a command and waits for it. There is a Result even if it never started.
func (s *Sandbox) Run(ctx context.Context, e Exec) (*Result, error) {
	p, failed, err := s.start(ctx, e)
	if err != nil {
		return failed, err
	}
	return p.Wait()
}

func (s *Sandbox) start(ctx context.Context, e Exec) (*Process, *Result, error) {
	if e.Timeout < 0 {
		return nil, notStarted(), errors.New("jail: a timeout is positive, or zero for the policy's")
	}
	return start(ctx, s.inner.Start, sandbox.Command{
		Args: e.Args, Dir: e.Dir, Env: e.Env, CallerEnv: e.CallerEnv, Stdin: e.Stdin, Stdout: e.Stdout, Stderr: e.Stderr, ExtraFiles: e.ExtraFiles,
		Typed: e.Typed, Trace: e.Trace, Timeout: e.Timeout, EndGroup: e.EndGroup, CallerDir: s.callerDir,
	})
}

func notStarted() *Result { return &Result{ExitCode: ExitSetup, Reason: ReasonSetup} }

// A Process is a command that was started. It is safe for concurrent use.
type Process struct {
	inner     *sandbox.Process
	callerDir string
	wait      func() (*Result, error)
}

func start(ctx context.Context, in func(sandbox.Command) (*sandbox.Process, *sandbox.Result, error), cmd sandbox.Command) (*Process, *Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, notStarted(), err
	}
	cmd.Context = ctx
	inner, failed, err := in(cmd)
	if err != nil {
		return nil, describeResult(failed, cmd.CallerDir), blamePolicy(err)
	}
	return &Process{inner, cmd.CallerDir, sync.OnceValues(func() (*Result, error) {
		ended, err := inner.Wait()
		result := describeResult(ended, cmd.CallerDir)
		switch {
		case result.ExitCode == 0:
			return result, err
		case ended.Cancelled && ended.Spec.Shared:
			return result, fmt.Errorf("%w: %w", context.Cause(ctx), &ExitError{result})
		}
		return result, &ExitError{result}
	})}, nil, nil
}

// Wait waits until the command has ended. It returns an *ExitError beside the Result
// unless the exit code is zero. If the context ended it, the error wraps both that and
// the context's.
//
// A Result has the command's own denials. It also has all that concerns the whole
// sandbox, such as blocked connections and files moved out, from the time that it ran or no command did.
func (p *Process) Wait() (*Result, error) { return p.wait() }

// Signal sends a signal to the command. Once it has ended, the error is os.ErrProcessDone.
func (p *Process) Signal(signal syscall.Signal) error { return p.inner.Signal(signal, false) }

// SignalGroup is Signal for the command's whole process group, as a terminal sends Ctrl-C.
func (p *Process) SignalGroup(signal syscall.Signal) error { return p.inner.Signal(signal, true) }

// Args returns the command and its arguments, with the stand-in for any secret among them.
func (p *Process) Args() []string { return slices.Clone(p.inner.Args()) }

// Denials returns what jail has blocked so far.
func (p *Process) Denials() []Denial {
	planned, events := p.inner.Events()
	return describeDenials(explain.Words{Spec: planned}.From(p.callerDir), events)
}
