package workspace

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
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

// topMoved stands among a marker's places if its directory itself may have come to its place.
const topMoved = "topmoved"

// A place is that of a path which a run watched, or of one which it hid.
const asWatched, asHidden = "", "hidden"

// placeOf stands for one file under one name. Renaming a folder gives the files in it new
// places, though none of their times changes.
func placeOf(path, as string) string { return identify(path).at(path, as) }

func (id identity) at(path, as string) string {
	id.device = 0 // a restart may change it
	sum := sha256.Sum256(fmt.Append(nil, as+path, id))
	return string(sum[:placeSize])
}

// watchRules returns the rules that find what a killed run may have left: the sweep's own, and
// those for the steps that it takes beside them. Only the paths of their remedies count.
func (v *View) watchRules(s *spec.Spec) (search, []rule) {
	guarded := func(search) []string {
		all := slices.Concat(v.settings, v.found.Instructions)
		for _, set := range []map[string]string{v.unmounted, v.sharedLinks} {
			all = slices.AppendSeq(all, maps.Keys(set))
		}
		return append(all, where(slices.Collect(maps.Keys(s.Protected)), v.inSearch)...)
	}
	gitDirs := func(search) []string { return v.found.GitDirs }
	// What a work tree's settings name is among the guarded paths.
	all := search{view: v, found: v.found, isMounted: func(string) bool { return true }, isCovered: func(string) bool { return false }}
	return all, slices.Concat(placeRules, contentRules, []rule{{find: guarded, remedies: search.moveOut}, {find: gitDirs, remedies: search.addressFiles}})
}

// addressFiles lists the files of a git directory that lead git to other repositories.
func (s search) addressFiles(dir string) (found []remedy) {
	for _, path := range append(append(configsIn(dir), oldRemotesIn(dir)...), git.AlternatesFile(dir+"/objects")) {
		found = append(found, s.moveOut(path)...)
	}
	return found
}

// places returns what a marker holds for markedRun.places.
func (v *View) places(s *spec.Spec) (all []byte) {
	for _, path := range v.hiddenByPolicy() {
		all = append(all, placeOf(path, asHidden)...)
	}
	search, rules := v.watchRules(s)
	done := map[string]bool{}
	for _, rule := range rules {
		for _, path := range rule.find(search) {
			if done[path] || len(done) == maxEntries {
				continue
			}
			id, isKnown := v.covered[path]
			if !isKnown {
				id = identify(path)
			}
			done[path], all = true, append(all, id.at(path, asWatched)...)
		}
	}
	return all
}

// hiddenByPolicy lists the folders that the search leaves out, but for jail's own directories.
func (v *View) hiddenByPolicy() []string {
	own := []string{paths.Resolve(v.options.Caller.StateDir).Path, paths.Resolve(v.options.Caller.CacheDir).Path}
	return where(v.index.Scope().Omit, func(path string) bool { return !slices.Contains(own, path) && paths.Type(path) == unix.DT_DIR })
}

// reached reports whether the run could write a path, a link on the way, or what that leads to.
func (r markedRun) reached(path string) bool {
	real := paths.Resolve(path)
	isInside := func(link paths.Link) bool { return paths.Within(link.Path, r.dir) }
	return paths.Within(path, r.dir) || paths.Within(real.Path, r.dir) || slices.ContainsFunc(real.Links, isInside)
}

// changed reports whether the run may have written a path, a link on the way, or what that leads to.
func (r markedRun) changed(path string) bool {
	real := paths.Resolve(path)
	if slices.ContainsFunc(real.Links, func(link paths.Link) bool { return r.since.Changed(link.Path) }) {
		return true
	}
	if real.IsDir() {
		return paths.Within(real.Path, r.dir) && r.since.ChangedBelow(real.Path)
	}
	return r.since.Changed(real.Path)
}

// changedIndex reports whether the run may have written a repository's index, or moved it there.
func (r markedRun) changedIndex(repo git.Repo) bool {
	file := repo.GitDir + "/index"
	return r.changed(file) || r.moved(file)
}

// moved reports whether a watched path came to its place, or into the search, since the run started.
func (r markedRun) moved(path string) bool {
	if r.places == nil || !paths.Within(path, r.dir) || !paths.Exists(path) || r.places[placeOf(path, asWatched)] {
		return false
	}
	return r.mayHaveBrought(path) // else the run's policy merely left the path out
}

// mayHaveBrought reports whether the way from the run's directory to a path may be new.
func (r markedRun) mayHaveBrought(path string) bool {
	// A link or an index can lead the search into a skipped folder, which changes none on the way.
	if r.places[topMoved] || len(waysIn(path[len(r.dir):])) > 0 {
		return true
	}
	for dir := path; dir != r.dir && paths.Within(dir, r.dir); dir = paths.Parent(dir) {
		if r.since.Changed(dir) {
			return true
		}
	}
	return false
}

// leftovers lists what a run that was killed may have left.
func (v *View) leftovers(s *spec.Spec, r markedRun) (found []string) {
	search, rules := v.watchRules(s)
	for _, rule := range rules {
		for _, path := range rule.find(search) {
			moved := r.moved(path)
			for _, remedy := range rule.remedies(search, path) {
				written := r.changed(remedy.path) && !v.onlyRescuerChanged(remedy.path, r)
				if written || moved {
					found = append(found, remedy.path)
				}
			}
		}
	}
	return where(found, paths.Exists)
}

// mergedVersion stands for a config file as it is, if it has this content.
func mergedVersion(config string, content []byte) string {
	return formatStamp(index.StampOf(config)) + contentDigest(config, content) + " "
}

// onlyRescuerChanged reports whether a config file is as a rescuer's merge left it, and was
// unchanged from the run's start until that merge.
func (v *View) onlyRescuerChanged(config string, r markedRun) bool {
	fact, ok := v.known.get(everywhere, rescuerMerged, config)
	if !ok || len(paths.Resolve(config).Links) > 0 {
		return false
	}
	content, _ := paths.ReadSmall(config)
	before, isSame := strings.CutPrefix(fact, mergedVersion(config, content))
	changed, err := strconv.ParseInt(before, 10, 64)
	return isSame && err == nil && !r.since.Reached(changed)
}

// VetKilledIndexes looks at the indexes that a killed run may have written, as its last sweep
// would have. It comes after the first Begin.
func (g *Guard) VetKilledIndexes(s *spec.Spec) []event.Event {
	w := sweep{Guard: g, spec: s, now: g.View.found}
	for _, tree := range g.killed.trees {
		repo := w.now.Repos[tree]
		w.vetIndex(tree, repo, &index.Tracked{Repo: repo.Repo}, nil)
	}
	return w.keeper.events
}

// ForgetKilledRuns is for when the user has been told of them. Until then, a kill of this run
// leaves the warnings to the next.
func (g *Guard) ForgetKilledRuns() {
	for _, forget := range g.killed.forget {
		forget()
	}
	g.killed = killedRuns{}
}
