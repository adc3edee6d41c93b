package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jail/jail/internal/checkpoint"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/host"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
)

// maxLeftOutTold bounds the paths that are named as missing from a checkpoint.
const maxLeftOutTold = 3

// firstCheckpoint takes the one that a Config asks for.
func (s *Sandbox) firstCheckpoint(config Config, from *sources) (notes []event.Event) {
	var command []string
	if s.only != nil {
		command = s.secretPlanner.Vault.Redactor().Strings(s.only.cmd.Args)
	}
	if config.Checkpoint {
		notes, _ = from.checkpoint(s.Spec(), command, false)
	}
	return notes
}

// Checkpoint takes one without a sandbox, as one with the policy would. The caller must tell
// the user the notes.
func Checkpoint(policy spec.Policy, environ spec.Environ, command []string, isStep bool) (notes []string, ok bool) {
	on := host.Assumed()
	planned, from, err := resolve(Config{Policy: policy, Dir: policy.Workspace, Environ: environ}, on)
	if err != nil {
		return []string{explain.Error(err, on).Error()}, false
	}
	events, ok := from.checkpoint(planned, command, isStep)
	for _, e := range events {
		notes = append(notes, explain.Words{Spec: planned}.Reason(e.Reason))
	}
	return notes, ok
}

// checkpoint takes one of the workspace, unless commands cannot change that. command, which may
// be nil, is the one that is about to run. The notes say what it lacks, or that there is none.
func (s *sources) checkpoint(planned *spec.Spec, command []string, isStep bool) (notes []event.Event, ok bool) {
	changes := func(path string) bool {
		return planned.Mounts.At(path).WritesHost() || paths.WithinAny(path, planned.Staged)
	}
	if planned.Workspace == "" || !slices.ContainsFunc(append(paths.Under(planned.Granted, planned.Workspace), planned.Workspace), changes) {
		return nil, true
	}
	options := checkpointOptions(planned, s.in.Caller.Environ)
	options.Ignores, options.IsStep = s.userGit.Ignores, isStep
	if s.gitDir != "" && changes(s.gitDir) {
		options.GitDir = s.gitDir
	}
	store := checkpoint.Store{State: s.in.Caller.StateDir, Workspace: planned.Workspace}
	if undo := store.Unfinished(); undo.To != 0 {
		notes = append(notes, event.Note(event.UndoUnfinished, strconv.Itoa(undo.To), ""))
	}
	leftOut, err := store.Take(options, command)
	if errors.Is(err, checkpoint.ErrTooLarge) {
		return append(notes, event.Note(event.CheckpointTooLarge, fmt.Sprintf("%d files or %s", checkpoint.MaxFiles, text.Size(checkpoint.MaxSize)), "")), false
	} else if err != nil {
		return append(notes, event.Note(event.NoCheckpoint, "", explain.Innermost(err).Error())), false
	}
	for _, path := range leftOut[:min(len(leftOut), maxLeftOutTold)] {
		notes = append(notes, event.Note(event.NotInCheckpoint, path, text.Size(checkpoint.MaxFileSize)))
	}
	if more := len(leftOut) - maxLeftOutTold; more > 0 {
		notes = append(notes, event.Note(event.MoreNotInCheckpoint, strconv.Itoa(more), ""))
	}
	return notes, true
}

func checkpointOptions(planned *spec.Spec, environ spec.Environ) checkpoint.Options {
	o := checkpoint.Options{Home: planned.Home, Protected: slices.Clone(planned.Missing), Hidden: hiddenAsSecret(planned)}
	for path, origin := range planned.Protected {
		if origin.Cause != spec.OtherWorktree && origin.Cause != spec.OtherWorktreeRecord {
			o.Protected = append(o.Protected, path)
		}
	}
	for _, dir := range []string{state.State(environ.Get), state.Cache(environ.Get)} {
		o.Omit = append(o.Omit, paths.Resolve(dir).Path)
	}
	return o
}

// UndoRequest returns a request that knows what a sandbox would now protect and hide in a workspace.
func UndoRequest(workspace string, r Restrictions, environ spec.Environ) (checkpoint.Request, error) {
	planned, _, err := resolveDefault(workspace, spec.AccessWrite, r, environ)
	if err != nil {
		return checkpoint.Request{}, err
	}
	request := checkpoint.Request{Options: checkpointOptions(planned, environ), RunGit: GitRunner{Environ: environ}.Run, Look: Looker(workspace, environ)}
	if reviewed, _, err := resolveDefault(workspace, spec.AccessReview, r, environ); err == nil { // other plans pin those links
		request.Ways = reviewed.StagedLinks
	}
	return request, nil
}

// SweepWrites sweeps behind what agents' file tools have written in or around some directories.
func SweepWrites(environ spec.Environ, dirs ...string) []string {
	return workspace.SweepWrites(state.State(environ.Get), dirs, func(root string) workspace.Looker { return Looker(root, environ) })
}

// sweepWrites comes before a plan, which would take for the user's what those writes have led to.
func (s *Sandbox) sweepWrites(planned *spec.Spec) (notes []event.Event) {
	var dirs []string
	if planned.Workspace != "" {
		dirs = append(dirs, planned.Workspace)
	}
	for _, entry := range planned.Policy.Write {
		dirs = append(dirs, paths.Resolve(planned.Absolute(entry)).Path)
	}
	for _, line := range SweepWrites(s.in.Caller.Environ, dirs...) {
		notes = append(notes, event.Note(event.AfterFileTool, "", line))
	}
	return notes
}

// Looker searches a workspace as a default run would.
func Looker(dir string, environ spec.Environ) workspace.Looker {
	return func() (*workspace.View, error) {
		_, view, err := resolveDefault(dir, spec.AccessWrite, Restrictions{}, environ)
		return view, err
	}
}
