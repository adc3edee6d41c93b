package workspace

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// hardLinkGap looks for a hard link to a protected file, or to one in a protected directory. A
// command may have made it before the path was protected.
func (v *View) hardLinkGap(path string, real paths.Resolved) (gap spec.Reason) {
	if real.IsDir() {
		path = real.Path
	}
	count := 0
	for waiting := []string{path}; len(waiting) > 0; waiting = waiting[1:] {
		if HasHardLinks(waiting[0]) {
			return spec.Reason{Cause: event.HardLinked, Subject: waiting[0]}
		}
		// No link crosses the mounts of a sandbox, and a grant's own directory is one.
		if !v.inSearch(paths.Parent(path)) {
			break
		}
		entries, _ := paths.List(waiting[0], mostFiles)
		for _, entry := range entries {
			kind := names.Of(waiting[0], entry.Name)
			if entry.Type != unix.DT_LNK && kind != names.Skipped && kind != names.Open {
				waiting = append(waiting, waiting[0]+"/"+entry.Name)
			}
		}
		count += len(entries)
		if count >= mostFiles {
			return spec.Reason{Cause: event.TooManyEntries, Subject: path}
		}
	}
	return gap
}

// findPolicysHardLinks tells of the hard links to what the policy protects or hides.
func (v *View) findPolicysHardLinks(d *plan.Draft, found *plan.Findings) {
	s := d.Spec()
	tell := func(guarantee string, gap spec.Reason) {
		if gap.Cause != "" && !slices.Contains(found.Gaps[guarantee], gap) {
			addGap(found, guarantee, gap)
		}
	}
	for _, value := range s.Policy.Protect {
		if real := d.Resolve(s.Absolute(value)); s.Mounts.At(real.Path).WritesHost() {
			tell("protect", v.hardLinkGap(real.Path, real))
		} else {
			v.outOfReach = append(v.outOfReach, real.Path)
		}
	}
	for _, value := range s.Policy.Hide {
		for _, file := range index.HardLinkedAt(d.Resolve(s.Absolute(value)).Path, s.Host.UID) {
			if v.inSearch(file) && !paths.WithinAny(file, s.Unhidden) {
				tell("read", spec.Reason{Cause: event.HardLinked, Subject: file})
			}
		}
	}
}

// OutOfReach lists the protected paths that lie outside the writable directories.
func (v *View) OutOfReach() []string { return v.outOfReach }

// findHardLinksToOutside tells of the files that are credentials or settings by a name that is out of reach.
func (v *View) findHardLinksToOutside(d *plan.Draft, found *plan.Findings) {
	s, files := d.Spec(), slices.Clone(v.options.HardLinked)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.outOfReach, v.options.UserGitFiles)))) {
		if !s.IsUnprotected(path) {
			files = append(files, index.HardLinkedAt(d.Resolve(path).Path, s.Host.UID)...)
		}
	}
	links := v.index.HardLinks(files)
	for _, path := range slices.Sorted(maps.Keys(links)) {
		gap := spec.Reason{Cause: event.HardLinked, Subject: path}
		switch _, covered := v.covered[path]; {
		case covered, slices.Contains(files, path):
		case s.IsCredential(paths.Resolve(links[path])) && !paths.WithinAny(path, s.Unhidden):
			addGap(found, "read", gap)
		case s.Mounts.At(path).Writable && !s.IsUnprotected(path):
			addGap(found, "protect", gap)
		}
	}
}
