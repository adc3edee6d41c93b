package sandbox

import (
	"slices"
	"strings"

	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/evidence"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// failureEvidence returns what a failed command's files show. The sandbox must be open.
func (p *Process) failureEvidence() []event.Event {
	s := p.sandbox
	failure := evidence.Failure{
		Spec: s.Spec(), Caller: s.in.Caller, Args: p.cmd.Args, Dir: p.hostDir(), Started: p.started, Private: s.private,
	}
	npmLog := failure.NpmLog()
	return append(failure.Denials(npmLog), p.keepNpmLog(npmLog)...)
}

// keepNpmLog saves the log that npm has just named, where that is about to vanish. The copy
// lies in jail's state, which no later run sees.
func (p *Process) keepNpmLog(log []byte) []event.Event {
	s := p.sandbox
	if log == nil || s.only != p || !p.cmd.Foreground || s.in.Caller.StateDir == "" {
		return nil
	}
	var printable []byte
	for line := range strings.Lines(string(log)) {
		printable = append(printable, text.Printable(strings.TrimSuffix(line, "\n"))+"\n"...)
	}
	dir, err := state.MakeWorkspaceFolder(s.in.Caller.StateDir+"/log", s.Spec().Project)
	if err == nil {
		err = state.Writer{NoSync: true}.WriteFile(dir+"/npm.log", printable, 0o600)
	}
	if err != nil {
		return nil
	}
	return []event.Event{event.Note(event.NpmLogKept, dir+"/npm.log", "")}
}

// blockedNetwork returns what the command tried on its own network, and would have reached outside.
func (p *Process) blockedNetwork() []event.Event {
	s := p.sandbox
	told := s.log.read(p.record)
	ports := slices.DeleteFunc(s.net.refusedPorts(s.Spec().Network, p.begun), func(e event.Event) bool {
		// The proxy tries such a port inside before it refuses, and has then told of it.
		return slices.ContainsFunc(told, func(t Tally) bool { return t.Cause == event.OwnLoopback && t.Fix == e.Fix })
	})
	return slices.Concat(s.net.blockedLookups(p.begun), ports)
}

// markRoutine marks the connections that a successful command tried only to report on itself,
// and the allowed ones that it did without. A host that its arguments name is never routine.
func (r *Result) markRoutine() {
	for i, e := range r.Events {
		switch {
		case e.Kind != event.DeniedConnect:
		case egress.IsNamedIn(r.Args, e.Target):
			r.Events[i].Routine = false
		case r.ExitCode != 0:
		case egress.IsRoutine(e.Target), e.Cause == event.NotReached:
			r.Events[i].Routine = true
		}
	}
}
