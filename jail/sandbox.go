package jail

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/landlock"
	"github.com/jail/jail/internal/layers"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/text"
)

// A sandbox is one attempt to run a Cmd on a host.
type sandbox struct {
	cmd  *Cmd
	host Host
	plan *Plan
	init *spawn.Init

	begun    time.Time
	launched bool
	ruleset  *landlock.Ruleset
	// private is the top of the file system behind the private folders.
	private     *os.Root
	privateFile *os.File
	// root and mountTable are the sandbox's own.
	root, mountTable *os.File

	group   *limits.Group
	limits  map[string]Limit
	watched limits.Tree
	// leftover is how many processes outlasted the command.
	leftover int

	// quiet runs once no process is left; ends runs after that.
	quiet, ends []func(*Result)

	record
}

// startSandbox starts the command. It counts on a host that has everything, and
// probes only when that fails.
func startSandbox(c *Cmd) (*sandbox, *Result, error) {
	host, begun := assumedHost().less(layers.From(c.ctx)), time.Now()
	for attempt := 0; ; attempt++ {
		s := &sandbox{cmd: c, host: host, begun: begun}
		s.warn = c.Warn
		err := s.start()
		if err == nil {
			return s, nil, nil
		}
		result := &Result{ExitCode: ExitSetup, Reason: ReasonSetup}
		s.finish(result)
		var step *spawn.StepError
		if !errors.As(err, &step) {
			return nil, result, err
		}
		if attempt == 0 && step.Action != spawn.ActionExec {
			if host = Probe().less(layers.From(c.ctx)); !host.UserNamespaces || !host.FreshProc || !host.SeccompListener {
				continue
			}
		}
		result.ExitCode, err = s.explain(step)
		return nil, result, err
	}
}

// start builds the sandbox. Init makes the namespaces and mounts the system while
// this plans, and completes the file tree while the command installs its filter.
func (s *sandbox) start() (err error) {
	c := s.cmd
	if len(c.Args) == 0 || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return errors.New("a command is needed, and no argument can hold a NUL byte")
	}
	namespaces := uintptr(0)
	if s.host.UserNamespaces {
		namespaces = namespacesFor(c.Policy)
	}
	if s.init, err = spawn.New(namespaces); err != nil {
		return err
	}
	if s.plan, err = resolve(c.Policy, c.Dir, c.Env, s.buildSystem); err != nil {
		return err
	}
	s.guarantees = judge(c.Policy, s.host, s.plan.hidesInWritable())
	defer func() {
		if s.ruleset != nil {
			s.ruleset.Close()
		}
	}()
	for _, step := range []func() error{
		s.startStaging, s.startLimits, s.judgeRun, s.admit, s.makeFolders,
		s.adaptFiles, s.prepareCommand, s.buildFiles, s.startNetwork, s.launch,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// judgeRun adds to the guarantees what depends on this run and not on its policy.
func (s *sandbox) judgeRun() error {
	s.guarantees["limits"] = limitsGuarantee(s.limits)
	if s.host.UserNamespaces && s.host.Landlock < landlock.Truncate && s.cmd.stdio.exposesFile() {
		s.weaken("write", "below Landlock ABI 3, a file given as input can be changed")
	}
	return nil
}

func (s *sandbox) makeFolders() error {
	for _, dir := range s.plan.create {
		if paths.WithinAny(dir, s.plan.staged) {
			continue // it is made inside, and so staged
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return fmt.Errorf("cannot create %s to let the command write there: %w", text.Quote(dir), cause(err))
		}
	}
	return nil
}

func (s *sandbox) launch() error {
	s.startGuard()
	relay, err := s.catchSignals()
	if err != nil {
		return err
	}
	// A host that lacks something shows it here, and must not be warned about twice.
	if len(s.plan.notes) > 0 {
		if err := s.init.Sync(); err != nil {
			return err
		}
	}
	for _, note := range s.plan.notes {
		s.note(note)
	}
	timeout := s.plan.policy.Limits.Timeout
	const longestGrace = 2 * time.Second
	if err := s.init.Launch(timeout, max(min(timeout/10, longestGrace), time.Millisecond)); err != nil {
		return err
	}
	s.launched = true
	s.serveNetwork()
	s.watchLimits()
	s.watchCovers()
	relay()
	return nil
}

// wait returns once the command has ended and all is cleaned up.
func (s *sandbox) wait() *Result {
	exit := s.init.Wait()
	s.leftover = exit.Leftover
	r := &Result{
		ExitCode: exit.Status.ExitStatus(), Reason: ReasonExited,
		CPU:        time.Duration(exit.Usage.Utime.Nano() + exit.Usage.Stime.Nano()),
		PeakMemory: exit.Usage.Maxrss << 10,
	}
	if exit.Status.Signaled() {
		r.Signal, r.Reason = exit.Status.Signal(), ReasonSignaled
		r.ExitCode = 128 + int(r.Signal)
	}
	if exit.TimedOut {
		r.ExitCode, r.Reason = ExitTimeout, ReasonTimeout
	}
	s.finish(r)
	return r
}

// stop records that jail killed the command.
func (r *Result) stop(reason Reason) {
	r.ExitCode, r.Signal, r.Reason = 128+int(syscall.SIGKILL), syscall.SIGKILL, reason
}

// whenQuiet runs do once no process of the command is left, while the kernel still
// takes the sandbox apart. Later calls run first.
func (s *sandbox) whenQuiet(do func(*Result)) {
	s.quiet = append(s.quiet, do)
}

// atEnd runs do after all of those, once init and the mounts are gone. Later calls
// run first. Like whenQuiet, it also does so when the start fails.
func (s *sandbox) atEnd(do func(*Result)) {
	s.ends = append(s.ends, do)
}

func (s *sandbox) finish(r *Result) {
	if s.init != nil && !s.launched {
		s.init.Close()
	}
	for _, do := range slices.Backward(s.quiet) {
		do(r)
	}
	if s.init != nil {
		s.init.Close()
	}
	for _, do := range slices.Backward(s.ends) {
		do(r)
	}
	if s.private != nil {
		s.private.Close()
		s.privateFile.Close()
	}
	r.Wall, r.Guarantees, r.Limits, r.Denials, r.Notes = time.Since(s.begun), s.guarantees, s.limits, s.denials(), s.notes
}
