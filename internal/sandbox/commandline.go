package sandbox

import (
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/evidence"
	"github.com/jail/jail/internal/explain"
)

// namedPaths lists what a command's own arguments may name. A nil Process names nothing.
func (p *Process) namedPaths() []string {
	if p == nil || p.sandbox == nil {
		return nil
	}
	return evidence.NamedPaths(p.cmd.Args, p.hostDir(), p.realHome())
}

func (p *Process) realHome() string {
	if p.home == "" {
		p.home = paths.Resolve(p.sandbox.Spec().Home).Path
	}
	return p.home
}

// meantPaths lists the paths on a command line that the user has typed, and not an agent.
func (p *Process) meantPaths() []string {
	if !p.isTyped() {
		return nil
	}
	return evidence.MeantPaths(p.cmd.Args, p.hostDir(), p.realHome())
}

// unmetRequests tells of what a command line asks for, and the command did not get. The
// sandbox must be open.
func (p *Process) unmetRequests(exit spawn.Exit) (events []event.Event) {
	s, planned := p.sandbox, p.sandbox.Spec()
	if tool := evidence.StaleCheck(p.cmd.Args, planned.Env); tool != "" && exit.Status == 0 {
		events = append(events, event.Note(event.CheckedCache, tool, ""))
	}
	if !p.isTyped() {
		return events
	}
	leftProcesses := exit.Status == 0 && !exit.Idle
	if s.only == p && leftProcesses && evidence.Backgrounds(p.cmd.Args) {
		events = append(events, event.Note(event.LeftRunning, "", ""))
	}
	if s.private == nil || p.cmd.Trace { // a trace sees more
		return events
	}
	const mostTold = 5
	for _, path := range slices.Compact(slices.Sorted(slices.Values(p.meantPaths()))) {
		m := planned.Mounts.At(path)
		isParent := m.Cause == spec.WorkspaceParent && m.Path == path
		isCredential := m.Cause == spec.Credentials && !m.Dir && paths.Within(path, planned.Workspace)
		if !isParent && !isCredential && !s.lacks(m, path) {
			continue
		}
		events = append(events, explain.Unshown(planned, s.in.Caller, path)...)
		if len(events) == mostTold {
			break
		}
	}
	return events
}

// lacks reports whether the sandbox has nothing at a path in the home or beside the workspace,
// which lies in m.
func (s *Sandbox) lacks(m spec.Mount, path string) bool {
	switch m.Cause {
	case spec.WorkspaceParent:
		return len(s.Spec().Mounts.Below(path)) == 0
	case spec.PrivateHome:
		_, err := s.private.Lstat(s.Spec().Mounts.Backing(path))
		return err != nil
	}
	return false
}

// foundEmpty tells a command that succeeded of the hidden files that it names and opened, as
// nothing else would.
func (p *Process) foundEmpty(opened openedFiles) []event.Event {
	events := opened.emptyCopies(p.started)
	if len(events) > 0 || len(opened) == 0 {
		return events
	}
	named := p.namedPaths()
	for _, e := range opened.denials() {
		if slices.Contains(named, e.Target) && e.Cause == event.OpenedHidden {
			events = append(events, event.Note(event.NamedHidden, e.Target, ""))
		}
	}
	return events
}

// missedVariables tells of those that the command line expands, and that only the caller has.
func (p *Process) missedVariables() (events []event.Event) {
	s := p.sandbox
	caller := spec.Environ(p.cmd.CallerEnv)
	if s.only != nil {
		caller = s.in.Caller.Environ
	}
	for _, name := range evidence.NamedVariables(p.cmd.Args) {
		if caller.Get(name) == "" || spec.Environ(p.confined.Env).Get(name) != "" {
			continue
		}
		switch d := devenv.DecideVariable(s.Spec(), caller, name); d.Cause {
		case event.SecretName:
			events = append(events, event.Note(event.NamedSecret, name, ""))
		case event.UnknownValue:
			events = append(events, event.Note(event.NamedVariable, name, ""))
		}
	}
	return events
}
