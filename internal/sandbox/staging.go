package sandbox

import (
	"maps"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/stage"
)

// openStage locks the workspace's staged set, the first time, and records what the plan protects.
func (s *Sandbox) openStage(draft *spec.Spec, hasCredentials bool) (layers []plan.Layer, err error) {
	if s.staged == nil {
		if s.staged, err = stage.Open(s.in.Caller.StateDir, draft.Workspace, draft.Staged); err != nil {
			return nil, err
		}
		if s.lasting {
			s.staged.AllowLooks()
		}
	}
	for _, l := range s.staged.Layers() {
		layers = append(layers, plan.Layer{Lower: l.Lower, Upper: paths.Resolve(l.Upper).Path, Work: paths.Resolve(l.Work).Path, Replaces: l.Replaces})
	}
	var unhidden []string
	for _, path := range draft.Unhidden {
		unhidden = append(unhidden, paths.Resolve(path).Path)
	}
	return layers, s.staged.Protect(protectedWhenStaged(draft), draft.Unprotected, unhidden, hasCredentials)
}

func protectedWhenStaged(planned *spec.Spec) []string {
	protected := slices.Concat(slices.Collect(maps.Keys(planned.Protected)), planned.StagedLinks)
	slices.Sort(protected)
	return protected
}

// CoveredNow returns what a reviewed run would now record as protected in a workspace, and what it would hide.
func CoveredNow(workspace string, r Restrictions, environ spec.Environ) (protected, hidden []string, err error) {
	planned, _, err := resolveDefault(workspace, spec.AccessReview, r, environ)
	if err != nil {
		return nil, nil, err
	}
	return protectedWhenStaged(planned), hiddenAsSecret(planned), nil
}

// hiddenAsSecret lists what a plan hides for its content, whether it exists or not.
func hiddenAsSecret(planned *spec.Spec) []string {
	return slices.DeleteFunc(slices.Concat(planned.Hidden, planned.Absent), func(path string) bool {
		cause := planned.Mounts[path].Cause
		return cause == spec.OtherWorktree || cause == spec.Unsearchable
	})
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
