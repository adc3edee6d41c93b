package spec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// A Decision says whether a Spec lets a command do something, and why.
type Decision struct {
	Allowed bool
	Reason
	// Key and Value name the entry of the policy that decides, if one does.
	Key, Value string
	// Fix would allow it. Whether that is wise is for package explain to say.
	Fix Fix
}

// Decide reports whether a command can read the host's file at path, or change it
// with a lasting effect. The path is absolute.
func (s *Spec) Decide(resolver *paths.Resolver, path string, write bool) Decision {
	found := resolver.Resolve(path)
	throughProc := slices.ContainsFunc(found.Links, func(link paths.Link) bool { return strings.HasPrefix(link.Path, "/proc/") })
	if throughProc && s.Host.FreshProc {
		return Decision{Reason: Reason{Cause: ThroughHostProc}}
	}
	d := s.DecideResolved(resolver, found, write)
	if !d.Allowed || !s.Host.UserNamespaces {
		return d
	}
	// The end of the path is shown. So must be each step on the way.
	routes := []string{path}
	for _, link := range found.Links {
		if s.Mounts[link.Path].Kind != Link && !s.Mounts.At(link.Path).ShowsHost() {
			return s.refuseStep(LinkNotShown, link.Path)
		}
		routes = append(routes, paths.From(paths.Parent(link.Path), link.Target))
	}
	for _, route := range routes {
		for end := range route {
			if !strings.HasPrefix(route[end:]+"/", "/../") {
				continue
			}
			if dir := resolver.Resolve(route[:end+1]).Path; !s.hasDirectory(dir) {
				return s.refuseStep(DirectoryNotShown, dir)
			}
		}
	}
	return d
}

func (s *Spec) hasDirectory(dir string) bool {
	return dir == "/" || s.Mounts.At(dir).ShowsHost() || s.Mounts.Has(dir) || len(s.Mounts.Below(dir)) > 0
}

func (s *Spec) refuseStep(cause Cause, step string) Decision {
	d := Decision{Reason: Reason{Cause: cause, Subject: step}}
	if m := s.Mounts.At(step); m.Cover {
		d.Key, d.Value = m.Key, m.Value
	}
	return d
}

// DecideResolved is Decide for the end of a path alone.
func (s *Spec) DecideResolved(resolver *paths.Resolver, found paths.Resolved, write bool) Decision {
	grant := Fix{FlagRead, found.Path}
	if write {
		grant.Flag = FlagWrite
	}
	if write && !found.Exists() { // a missing path would be made as a directory
		grant.Value = paths.Parent(found.Path)
	}
	d := Decision{Reason: Reason{Cause: NotGranted}, Fix: grant}
	switch m := s.Mounts.At(found.Path); {
	case !s.Host.UserNamespaces && s.Landlock.ABI == 0:
		return Decision{Allowed: true, Reason: Reason{Cause: NoFileLayer}}
	case s.isRootOnly(resolver, found.Path):
		return Decision{Reason: Reason{Cause: RootOnly}}
	case m.Kind == Proc || m.Kind == Ptys:
		return Decision{Reason: Reason{Cause: HasItsOwn, Subject: m.Path}}
	case m.Hides():
		d = refuseCovered(Hidden, m.Path, m.Origin, FlagUnhide)
	case m.ShowsHost():
		d = s.decideShown(m, found, write, grant)
	case m.Kind != Root && m.Kind != Skeleton:
		d.Subject, d.Because = m.Path, m.Cause
	}
	return d
}

// isRootOnly reports whether path is, or lies in, one of the RootOnlyFiles.
func (s *Spec) isRootOnly(resolver *paths.Resolver, path string) bool {
	outermost := ""
	for ; s.Host.OwnsSystem && paths.WithinAny(paths.Parent(path), RootOnlyDirs); path = paths.Parent(path) {
		if isClosed(resolver.Lstat(path)) {
			outermost = path
		}
	}
	return outermost != "" && s.KeepsClosed(outermost)
}

func refuseCovered(cause Cause, path string, origin Origin, flag string) Decision {
	d := Decision{Reason: Reason{Cause: cause, Subject: path}, Key: origin.Key, Value: origin.Value, Fix: Fix{flag, path}}
	if origin.Key == "" {
		d.Because = origin.Cause
	}
	return d
}

// decideShown decides about a path that the mount m shows.
func (s *Spec) decideShown(m Mount, found paths.Resolved, write bool, grant Fix) Decision {
	path, shows := found.Path, m
	if m.Cover { // it takes away only writing
		shows = s.Mounts.Around(m.Path)
	}
	d := Decision{Allowed: true, Reason: Reason{Cause: Shown, Subject: shows.Path, Because: shows.Cause}, Key: shows.Key, Value: shows.Value}
	switch {
	case found.IsDevice() && !m.Device:
		return Decision{Reason: Reason{Cause: IsDevice}, Fix: Fix{FlagDevice, path}}
	case paths.WithinAny(path, s.Unenforced):
		d.Also = NotCovered
		return d
	case found.IsDevice() || !write:
		return d
	case m.Kind == Overlay && paths.WithinAny(path, s.Staged):
		d.Cause = ShownStaged
		return d
	}
	origin, protected := s.Protector(path)
	if !protected && s.sweeps(m, path) {
		origin, protected = Origin{Cause: SweptName}, true
	}
	switch {
	case protected && m.Cover:
		return refuseCovered(Protected, m.Path, origin, FlagUnprotect)
	case protected:
		return refuseCovered(Protected, path, origin, FlagUnprotect)
	case m.Kind == Overlay:
		d.Allowed, d.Cause, d.Fix = false, ShownLayered, Fix{FlagWrite, m.Path}
	case !m.Writable:
		d.Allowed, d.Cause, d.Fix = false, ShownReadOnly, grant
	}
	return d
}

// Protector finds the nearest protected path around path, unless an exception is nearer.
func (s *Spec) Protector(path string) (origin Origin, ok bool) {
	for ; path != "/" && !ok && !slices.Contains(s.Unprotected, path); path = paths.Parent(path) {
		origin, ok = s.Protected[path]
	}
	return origin, ok
}

// sweeps reports whether what is made at path, in m, is moved out afterwards. The
// name of a granted directory itself does not count.
func (s *Spec) sweeps(m Mount, path string) bool {
	if !m.WritesHost() || path == m.Path || filepath.Base(path) == ".git" || paths.WithinAny(path, s.Unprotected) {
		return false
	}
	if relative, inProject := strings.CutPrefix(path, s.Project+"/"); inProject && !HasProtectedName(relative) {
		return false
	}
	return HasProtectedName(path[len(m.Path)+1:])
}
