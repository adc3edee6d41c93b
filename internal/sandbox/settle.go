package sandbox

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/workspace"
)

// settleAfter does what follows each command of an open sandbox.
func (s *Sandbox) settleAfter(p *Process, exit spawn.Exit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if s.closed || !s.dirty.Load() { // it never got to run
		return
	}
	stillIdle := exit.Idle && p.number == s.starts
	idle := false
	if s.running == 0 {
		idle = stillIdle || s.box.Idle()
	}
	s.log.add(p.record, s.settle(idle)...)
	s.log.add(p.record, s.limitsHit(limits.Usage{Crowded: s.group.Crowded()})...)
}

// settle sweeps. Caches and staged files may be half written while any process runs, so
// they wait until the sandbox is idle.
func (s *Sandbox) settle(idle bool) []event.Event {
	events := s.guard.Sweep(s.Spec(), s.private)
	if !idle {
		return events
	}
	s.dirty.Store(false)
	// Most commands write nothing to the private tmpfs, and the last keeping misses nothing.
	if usage := s.privateUsage(); usage != s.keptUsage {
		s.keptUsage = usage
		events = append(events, s.keepCaches()...)
	}
	if s.staged != nil {
		events = append(events, stagedNote(s.staged.Checkpoint()))
	}
	return events
}

// catchUp covers what has appeared on the host since the last plan, before a command
// starts. With no process inside, the command gets what a new sandbox would give it.
// Otherwise a new setting may be a command's work, which the sweep must still see as
// new, and only secrets are covered.
func (s *Sandbox) catchUp() error {
	running, idle := s.Spec(), !s.dirty.Load()
	sweepsByOlder := idle && s.survey != s.guard.Survey
	if sweepsByOlder || s.survey.Stale(running) {
		newer, survey, err := s.planAgain(running)
		if err != nil {
			return err
		}
		if !idle {
			newer = onlySecrets(*newer, running)
		}
		if err := s.covers.amend(newer); err != nil {
			return err
		}
		s.survey = survey
	}
	if idle {
		s.guard.Begin(s.Spec(), s.survey)
	}
	return s.covers.check()
}

// planAgain plans for the same workspace, whatever commands have done in it.
func (s *Sandbox) planAgain(running *spec.Spec) (*spec.Spec, *workspace.Survey, error) {
	in := s.in
	in.Caller.Dir = running.Project
	if running.Workspace != "" {
		in.Policy.Workspace = running.Workspace
	}
	if running.Workspace != "" && paths.Type(running.Dir) == unix.DT_DIR {
		in.Caller.Dir = running.Dir
	}
	draft, err := plan.Begin(in)
	if err != nil {
		return nil, nil, err
	}
	if moved := draft.Spec().Workspace; moved != running.Workspace {
		return nil, nil, event.Refuse(event.WorkspaceMoved, moved, nil)
	}
	sources := &sources{in: in, sandbox: s}
	newer, err := draft.Finish(sources)
	return newer, sources.survey, err
}

// onlySecrets returns a newer plan less all that it protects beyond the running one.
func onlySecrets(newer spec.Spec, running *spec.Spec) *spec.Spec {
	hidden := newer.Hidden
	newer.Covers, newer.Mounts = running.Covers, maps.Clone(newer.Mounts)
	newer.Hidden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(running.Hidden, hidden))))
	maps.DeleteFunc(newer.Mounts, func(_ string, m spec.Mount) bool { return !m.Hides() && m.Kind != spec.Generated })
	return &newer
}

// openStage locks the workspace's staged set, the first time, and records what the plan protects.
func (s *Sandbox) openStage(draft *spec.Spec) (layers []plan.Layer, err error) {
	if s.staged == nil {
		if s.staged, err = stage.Open(s.in.Caller.StateDir, draft.Workspace, draft.Staged); err != nil {
			return nil, err
		}
	}
	for _, l := range s.staged.Layers() {
		layers = append(layers, plan.Layer{Lower: l.Lower, Upper: paths.Resolve(l.Upper).Path, Work: paths.Resolve(l.Work).Path, Replaces: l.Replaces})
	}
	protected := slices.Concat(slices.Collect(maps.Keys(draft.Protected)), draft.StagedLinks)
	slices.Sort(protected)
	return layers, s.staged.Protect(protected, draft.Unprotected)
}

func stagedNote(changes []*stage.Change, err error) event.Event {
	switch {
	case err != nil:
		return event.Note(event.StagedUncounted, "", err.Error())
	case len(changes) == 0:
		return event.Note(event.NothingStaged, "", "")
	}
	return event.Note(event.StagedCount, stage.Count(changes), "")
}

// limitsHit tells which limits were reached.
func (s *Sandbox) limitsHit(usage limits.Usage) (events []event.Event) {
	planned := s.Spec()
	if planned == nil {
		return nil
	}
	if usage.Stopped != "" {
		events = append(events, explain.HitLimit(planned, string(usage.Stopped), event.AllKilled))
	}
	if usage.Crowded {
		events = append(events, explain.HitLimit(planned, "pids", event.NoMoreTasks))
	}
	var fs unix.Statfs_t
	if planned.Policy.TmpSize == 0 || unix.Fstatfs(int(s.box.Private.Fd()), &fs) != nil {
		return events
	}
	// This allows for the little that a command may delete on its way out.
	if fs.Bavail <= fs.Blocks/100 || fs.Ffree == 0 {
		events = append(events, explain.HitLimit(planned, "tmp_size", event.TempFull))
	}
	return events
}
