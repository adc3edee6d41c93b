package plan

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
)

// coverHomes guards a home where a grant reaches into it.
func (d *Draft) coverHomes() {
	s := &d.s
	grantsMore := slices.ContainsFunc(s.Granted, func(path string) bool { return path != s.Workspace })
	for _, home := range s.Homes {
		if !grantsMore && !paths.Within(home, s.Workspace) {
			continue
		}
		for _, name := range spec.StartupPaths {
			if path := home + "/" + name; !slices.Contains(s.Granted, path) {
				d.protect(path, runsUnasked)
			}
		}
		for _, name := range spec.CredentialPaths {
			if path := home + "/" + name; s.Mounts.At(path).ShowsHost() {
				d.hide(path, spec.Origin{Cause: spec.Credentials}, slices.Concat(s.Unhidden, paths.Under(s.Granted, path)))
			}
		}
	}
}

// coverOwnDirs keeps a wide grant from reaching jail's settings, trust records and
// kept caches. One that is missing is made, or the command could make it.
func (d *Draft) coverOwnDirs() {
	s, caller := &d.s, d.in.Caller
	for _, dir := range []string{caller.ConfigDir, caller.StateDir, caller.CacheDir} {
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
			d.protect(dir, runsUnasked)
		} else {
			d.hide(dir, spec.Origin{Cause: spec.JailsOwn}, paths.Under(s.Granted, found.Path))
		}
	}
}
