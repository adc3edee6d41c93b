package plan

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
)

type withheld struct {
	path, real string
	cause      spec.Cause
}

// Withhold hides what a path leads to wherever the sandbox would show it, unless a grant
// names it. A Source calls it, and Guard, before the covers are laid.
func (d *Draft) Withhold(path string, cause spec.Cause) {
	real := d.Resolve(path).Path
	d.withheld = append(d.withheld, withheld{path, real, cause})
	if cause == spec.Credentials {
		d.s.Credentials = append(d.s.Credentials, real)
	}
}

// Guard is Withhold for what only has to stay as it is.
func (d *Draft) Guard(path string) { d.guarded = append(d.guarded, path) }

// coverHomes covers the user's credentials and settings, wherever they really are.
func (d *Draft) coverHomes() {
	s := &d.s
	for _, w := range d.withheld {
		if s.Mounts.At(w.real).ShowsHost() {
			d.hide(w.path, spec.Origin{Cause: w.cause}, slices.Concat(s.Unhidden, paths.Under(s.Granted, w.real)))
		}
	}
	for _, path := range d.guarded {
		if !slices.Contains(s.Granted, d.Resolve(path).Path) {
			d.protect(path, spec.Origin{Cause: spec.RunsUnasked})
		}
	}
}

// coverOwnDirs keeps a wide grant from reaching jail's settings, trust records, kept caches
// and agents' kept folders, in their usual places too. One that is missing is made, or the
// command could make it.
func (d *Draft) coverOwnDirs() {
	s, caller := &d.s, d.in.Caller
	for _, dir := range append([]string{caller.ConfigDir, caller.StateDir, caller.CacheDir, s.Home + "/.local/state/jail", s.Home + "/.cache/jail", s.Home + "/.local/share/jail"}, d.found.OwnDirMounts...) {
		found := d.Resolve(dir)
		around := s.Mounts.At(found.Path)
		if !around.ShowsHost() {
			d.pinLinks(found)
			continue
		}
		if errors.Is(found.Err, unix.ENOENT) && around.WritesHost() {
			s.Create = append(s.Create, found.Path)
			d.resolver.Assume(found.Path)
		}
		if dir == caller.ConfigDir {
			d.protect(dir, spec.Origin{Cause: spec.RunsUnasked})
		} else {
			d.hide(dir, spec.Origin{Cause: spec.JailsOwn}, paths.Under(s.Granted, found.Path))
		}
	}
}
