package explain

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/trace"
)

// This file has the grants that are too wide to propose on a command's word alone. They need
// the user's too, which is a path on the command line that they typed, and come with a warning.

// proposeMeant widens the fix of a blocked write, where no narrower one would work.
func (t *Tracer) proposeMeant(e *event.Event, a trace.Access, call seccomp.Call) {
	dir, m := paths.Parent(a.Path), t.Spec.Mounts.At(a.Path)
	if e.Kind != event.DeniedWrite {
		return
	}
	isMeant := slices.Contains(t.Meant, a.Path)
	switch {
	case m.Cause == spec.WorkspaceParent && m.Path == dir && !tooWideFor(t.Spec, dir):
		canBeMadeFirst := a.Op == trace.MakeFolder && !needsFreeName(trace.Arguments(call))
		if isMeant && !canBeMadeFirst && !paths.Exists(a.Path) {
			e.Also, e.Fix = event.OnlyWithNeighbours, spec.Fix{Flag: spec.FlagWrite, Value: dir}
		}
	case m.Cause == spec.Toolchain && e.Fix.Flag == "" && t.holdsUsersPrograms(dir):
		prefix, needed := paths.Parent(dir), dir
		if a.Op < trace.Remove && paths.Type(a.Path) == unix.DT_REG {
			needed = a.Path
		}
		isPrefixMeant := slices.Contains(t.Meant, prefix) && !slices.Contains(t.Spec.Homes, prefix)
		if isMeant || isPrefixMeant || slices.Contains(t.Meant, dir) {
			e.Also, e.Fix = event.HoldsYourPrograms, spec.Fix{Flag: spec.FlagWrite, Value: needed}
		}
	}
}

// needsFreeName reports whether a program that makes a directory ends otherwise if that is
// there already, as it would be with --write.
func needsFreeName(args []string) bool {
	switch filepath.Base(args[0]) {
	case "cp", "mv":
		return true
	case "mkdir":
		return !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.Contains(arg, "p") })
	}
	return false
}

func (t *Tracer) holdsUsersPrograms(dir string) bool {
	onPath := slices.Contains(filepath.SplitList(t.Caller.Environ.Get("PATH")), dir)
	return onPath && paths.WithinAny(paths.Parent(dir), t.Spec.Homes)
}

// Unshown returns the note for a path that the user meant, if the host has it and the
// sandbox lacks or hides it.
func Unshown(s *spec.Spec, caller plan.Caller, path string) []event.Event {
	if s.Mounts[path].Cause == spec.WorkspaceParent {
		if neighbours, _ := paths.List(path, 2); len(neighbours) > 1 {
			return []event.Event{event.Note(event.NamedParent, path, "")}
		}
		return nil
	}
	if s.Mounts[path].Cause == spec.Credentials {
		return []event.Event{event.Note(event.NamedCredential, path, "")}
	}
	if !paths.Exists(path) || ProposeGrant(s, caller, spec.FlagRead, path, paths.Resolve(path).Path).Value != path {
		return nil
	}
	return []event.Event{event.Note(event.NamedUnshown, path, "")}
}
