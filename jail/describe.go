package jail

import (
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/sandbox"
)

// describeResult gives a result its exported form, with words beside the types. They
// spell paths from callerDir, if that is set.
func describeResult(from *sandbox.Result, callerDir string) *Result {
	words := explain.Words{Spec: from.Spec}.From(callerDir)
	r := &Result{
		ExitCode: from.ExitCode, Signal: from.Signal, Reason: Reason(from.Ending),
		Args: from.Args, Wall: from.Wall, CPU: from.CPU, PeakMemory: from.PeakMemory, Denials: describeDenials(words, from.Events),
	}
	if from.Spec == nil {
		return r
	}
	r.Guarantees, r.Gaps = describeGuarantees(words, from.Guarantees)
	r.Openings = describeOpenings(from.Spec)
	r.Limits = map[string]Limit{}
	for name, limit := range from.Spec.Limits.ByName {
		r.Limits[name] = Limit{limit.Value, State(limit.State), string(limit.By)}
	}
	for _, e := range from.Events {
		if e.Kind == event.Reached {
			r.Reached = append(r.Reached, e.Target)
		}
		if e.Kind == event.Noted {
			note := describeReason(words, e.Reason)
			r.Events, r.Notes = append(r.Events, note), append(r.Notes, note.Text)
		}
	}
	return r
}

func describeReason(words explain.Words, r spec.Reason) Event {
	e := Event{Cause: Cause(r.Cause), Subject: r.Subject, Text: words.Reason(r), reason: r}
	if words.Spec != nil {
		e.workspace = words.Spec.Workspace
	}
	return e
}

// From returns the event with its Text as for a caller in dir. See Sandbox.From. One that was
// read from JSON stays as it is.
func (e Event) From(dir string) Event {
	if e.workspace != "" && dir != "" {
		e.Text = explain.Words{Spec: &spec.Spec{Project: e.workspace, Workspace: e.workspace}}.From(dir).Reason(e.reason)
	}
	return e
}

func describeDenials(words explain.Words, events []sandbox.Tally) (denials []Denial) {
	for _, e := range events {
		if e.Kind != event.Noted && e.Kind != event.Reached {
			denials = append(denials, Denial{string(e.Kind), e.Target, e.Count, words.Fix(e.Fix), words.Detail(e.Event), e.Routine, Cause(e.Cause), Remedy(e.Fix)})
		}
	}
	return denials
}

func describeGuarantees(words explain.Words, all spec.Guarantees) (guarantees map[string]Guarantee, gaps []Gap) {
	guarantees = map[string]Guarantee{}
	openings := explain.Openings(words.Spec)
	for _, name := range event.GuaranteeNames {
		by, reason, fix := words.Guarantee(all[name])
		guarantees[name] = Guarantee{State(all[name].State()), by, reason, fix, explain.Opened(openings, name)}
		for _, gap := range all[name].Gaps {
			gaps = append(gaps, Gap{name, describeReason(words, gap.Reason)})
		}
	}
	return guarantees, gaps
}

func describeOpenings(planned *spec.Spec) (openings []Opening) {
	for _, opening := range explain.Openings(planned) {
		openings = append(openings, Opening(opening))
	}
	return openings
}
