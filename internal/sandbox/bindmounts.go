package sandbox

import (
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/homefiles"
	"github.com/jail/jail/internal/mounttable"
)

// coverBindMounts covers the other paths that the host's bind mounts give to hidden and protected files.
func (s *sources) coverBindMounts(d *plan.Draft, found *plan.Findings, table mounttable.Table) {
	b := bindMounts{d, found, table}
	planned, caller := d.Spec(), s.in.Caller

	b.hide(slices.Concat(b.resolve(planned.Credentials), inHomes(planned, homefiles.Credentials)), spec.Credentials)
	home := planned.Home
	b.hide(b.resolve([]string{caller.StateDir, caller.CacheDir, home + "/.local/state/jail", home + "/.cache/jail", home + "/.local/share/jail"}), spec.JailsOwn)
	b.hide(b.resolve(slices.Concat(found.Secrets, slices.Sorted(maps.Keys(found.Redacted)), planned.Policy.Hide)), spec.Untracked)
	settings := b.resolve(slices.Concat(found.Settings, planned.Policy.Protect, s.homeSettings, s.view.OutOfReach()))
	b.protect(slices.Concat(settings, inHomes(planned, homefiles.Settings)))
}

func readMountTable() mounttable.Table {
	mountinfo, _ := os.ReadFile("/proc/self/mountinfo")
	return mounttable.Parse(string(mountinfo))
}

// inHomes includes the missing paths, which a command could make through a mount.
func inHomes(s *spec.Spec, names []string) (found []string) {
	for _, home := range s.Homes {
		for _, name := range names {
			found = append(found, home+"/"+name)
		}
	}
	return found
}

type bindMounts struct {
	draft *plan.Draft
	found *plan.Findings
	table mounttable.Table
}

func (b bindMounts) resolve(values []string) (real []string) {
	for _, value := range values {
		real = append(real, b.draft.Resolve(b.draft.Spec().Absolute(value)).Path)
	}
	return real
}

func (b bindMounts) hide(hidden []string, cause spec.Cause) {
	s := b.draft.Spec()
	for _, real := range hidden {
		for _, other := range b.otherPaths(real, hidden) {
			// As with a link, a system file stays shown if the home only borrows it.
			isSystemFile := s.Mounts.At(other).Cause == spec.System && !paths.Within(other, b.draft.Resolve("/opt").Path)
			switch {
			case isSystemFile, paths.WithinAny(real, s.Unhidden):
			case paths.Within(s.Workspace, other):
				b.tell("read", spec.Reason{Cause: event.WorkspaceIsCredentials, Subject: real})
			case cause == spec.JailsOwn: // the planner makes a missing one, or the command could
				b.found.OwnDirMounts = append(b.found.OwnDirMounts, other)
			default:
				b.draft.Withhold(other, cause)
			}
		}
	}
}

func (b bindMounts) protect(protected []string) {
	s := b.draft.Spec()
	for _, real := range protected {
		for _, other := range b.otherPaths(real, protected) {
			switch {
			case s.Policy.Access == spec.AccessWrite && paths.Within(s.Workspace, other):
				b.tell("protect", spec.Reason{Cause: event.WorkspaceIsSettings, Subject: real})
			case paths.Within(s.Workspace, other), s.IsUnprotected(real):
			default:
				b.draft.Guard(other)
			}
		}
	}
}

// otherPaths returns those that the sandbox shows or that hold the workspace, and that lie in
// none of covered. It leaves out devices, as /dev/null is often mounted to mask a file.
func (b bindMounts) otherPaths(real string, covered []string) []string {
	s := b.draft.Spec()
	return slices.DeleteFunc(b.table.OtherPaths(real), func(other string) bool {
		inReach := s.Mounts.At(other).ShowsHost() || paths.Within(s.Workspace, other)
		if !inReach || paths.WithinAny(other, covered) {
			return true
		}
		file := b.draft.Resolve(other)
		return file.Exists() && !file.IsDir() && !file.Is(unix.S_IFREG)
	})
}

func (b bindMounts) tell(guarantee string, gap spec.Reason) {
	if !slices.Contains(b.found.Gaps[guarantee], gap) {
		b.found.Gaps[guarantee], b.found.Notices = append(b.found.Gaps[guarantee], gap), append(b.found.Notices, gap)
	}
}
