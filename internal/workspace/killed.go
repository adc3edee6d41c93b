package workspace

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A markedRun is what the marker says of a run that has not had its last sweep.
type markedRun struct {
	since filetime.Moment
	// dir is where it could write.
	dir string
	// places holds the placeOf each watched path at its start, or is nil if the marker has none.
	places map[string]bool
	// isEmpty says that the run never wrote the marker.
	isEmpty bool
}

const placeSize = 8

// placeOf stands for one file under one name. Renaming a folder gives the files in it new
// places, though none of their times changes.
func placeOf(path string) string {
	id := identify(path)
	id.device = 0 // a restart may change it
	sum := sha256.Sum256(fmt.Append(nil, path, id))
	return string(sum[:placeSize])
}

// places returns what a marker holds for markedRun.places.
func (v *View) places() (all []byte) {
	watched := slices.Concat(v.hiddenByPolicy(), v.guardedPaths(), v.strayLinks(), v.found.Instructions, where(v.found.Confidential, names.IsDotenv))
	for _, path := range watched[:min(len(watched), maxEntries)] {
		all = append(all, placeOf(path)...)
	}
	return all
}

// hiddenByPolicy lists what the search leaves out, but for jail's own directories.
func (v *View) hiddenByPolicy() []string {
	own := []string{paths.Resolve(v.options.Caller.StateDir).Path, paths.Resolve(v.options.Caller.CacheDir).Path}
	return where(v.index.Scope().Omit, func(path string) bool { return !slices.Contains(own, path) && paths.Exists(path) })
}

// reached reports whether the run could write a path, a link on the way, or what that leads to.
func (r markedRun) reached(path string) bool {
	real := paths.Resolve(path)
	isInside := func(link paths.Link) bool { return paths.Within(link.Path, r.dir) }
	return paths.Within(path, r.dir) || paths.Within(real.Path, r.dir) || slices.ContainsFunc(real.Links, isInside)
}

// guardedPaths lists the settings, with those that no mount covers.
func (v *View) guardedPaths() []string {
	return slices.AppendSeq(slices.Clone(v.settings), maps.Keys(v.unmounted))
}

// strayLinks lists the links that a sweep moves out if they are new.
func (v *View) strayLinks() []string {
	s := search{view: v, found: v.found, isCovered: func(string) bool { return false }}
	return append(s.detours(), s.secretLinks()...)
}

// changed reports whether the run may have written a path or a link on the way, or moved it there.
func (r markedRun) changed(path string) bool {
	real := paths.Resolve(path)
	for _, link := range real.Links {
		if r.since.Changed(link.Path) {
			return true
		}
	}
	return r.since.Changed(path) || r.moved(path)
}

// moved reports whether a path came to its place, or into the search, since the run started.
func (r markedRun) moved(path string) bool {
	if r.places == nil || !paths.Within(path, r.dir) || !paths.Exists(path) || r.places[placeOf(path)] {
		return false
	}
	if len(waysIn(path[len(r.dir):])) > 0 { // a link or an index can lead the search there, which changes no folder on the way
		return true
	}
	for dir := paths.Parent(path); dir != r.dir && paths.Within(dir, r.dir); dir = paths.Parent(dir) {
		if r.since.Changed(dir) { // else the run's policy merely left the path out
			return true
		}
	}
	return false
}

// leftovers lists what a run that was killed may have left.
func (v *View) leftovers(r markedRun) (found []string) {
	found = where(v.guardedPaths(), func(path string) bool { return r.since.ChangedBelow(path) || r.moved(path) })
	found = append(found, where(v.strayLinks(), r.changed)...)
	rewritten := func(path string) bool { return r.changed(path) || r.since.Changed(paths.Resolve(path).Path) }
	for _, path := range where(where(v.found.Confidential, names.IsDotenv), rewritten) {
		content, _ := paths.ReadSmall(path)
		if _, steers := names.WithoutSteering(string(content), ""); steers {
			found = append(found, path)
		}
	}
	for path := range v.sharedLinks {
		if r.since.Changed(path) {
			found = append(found, path)
		}
	}
	for _, dir := range v.found.GitDirs { // those of a run's clones are not among the settings
		found = append(found, where(append(configsIn(dir), git.AlternatesFile(dir+"/objects")), r.since.Changed)...)
		found = append(found, where(oldRemotesIn(dir), r.since.ChangedBelow)...)
	}
	return append(found, where(v.found.Instructions, rewritten)...)
}

// VetKilledIndexes looks at the indexes that a killed run may have written, as its last sweep
// would have. It comes after the first Begin.
func (g *Guard) VetKilledIndexes(s *spec.Spec) []event.Event {
	w := sweep{Guard: g, spec: s, now: g.View.found}
	for _, tree := range g.killedIndexes {
		repo := w.now.Repos[tree]
		w.vetIndex(tree, repo, &index.Tracked{Repo: repo.Repo}, nil)
	}
	g.killedIndexes = nil
	return w.keeper.events
}
