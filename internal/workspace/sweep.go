package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
)

// A sweep looks only into folders that changed, so its bounds can be wider than
// a survey's. The manual states them.
const (
	sweepEntries = 50_000
	sweepPerDir  = 4096
)

// A sweep finds what commands left under protected names, and moves it out. A mount
// cannot cover a path that does not exist.
type sweep struct {
	spec   *spec.Spec
	survey *Survey
	start  moment
	keeper keeper
	// idle says that the sandbox has no process.
	idle bool
	// found collects what later surveys should know.
	found Memory

	budget  int
	visited map[string]bool
	// arrived holds the directories that are where the survey saw none.
	arrived  map[string]bool
	restores []func()
}

func (w *sweep) run() {
	w.budget, w.visited, w.arrived = sweepEntries, map[string]bool{}, map[string]bool{}
	for _, tree := range w.survey.loose {
		w.makeSearchable(tree)
		if paths.Exists(tree + "/.git") {
			w.vetRepo(tree, true)
		}
	}
	var queue []string
	for _, dir := range w.survey.folders {
		switch {
		case !w.commandCouldWrite(dir):
		case w.modifiedSinceStart(dir):
			queue = append(queue, w.inspect(dir, sweepPerDir)...)
		case slices.Contains(w.survey.roots, dir):
			w.inspect(dir, surveyPerDir) // in case a file server's clock lags
		}
	}
	for _, dir := range w.survey.gitDirs {
		w.vetGitDir(dir, true)
	}
	for _, path := range w.spec.Missing {
		w.moveOutIfMade(path)
	}
	for _, path := range w.spec.Dropped {
		if w.checkedOut(path, true) { // most likely the user's git brought it back
			w.keeper.events = append(w.keeper.events, event.Gap("protect", event.BrieflyUncovered, path))
		} else {
			w.moveOutIfMade(path)
		}
	}
	for dir, before := range w.spec.Listed {
		w.moveOutAdded(dir, before)
	}
	for _, repo := range w.survey.Repos {
		w.vetGitlinks(repo)
	}
	for ; len(queue) > 0 && w.budget > 0; queue = queue[1:] {
		queue = append(queue, w.inspect(queue[0], sweepPerDir)...)
	}
	if len(queue) > 0 {
		w.keeper.events = append(w.keeper.events, event.Gap("protect", event.SweepBound, ""))
	}
	for _, restore := range slices.Backward(w.restores) {
		restore()
	}
}

// commandCouldWrite reports whether a path was writable, and is not one that the
// policy unprotects or that this host cannot protect.
func (w *sweep) commandCouldWrite(path string) bool {
	path = filepath.Clean(path)
	if !w.spec.Mounts.At(path).WritesHost() || w.spec.IsUnenforced(path) {
		return false
	}
	_, protected := w.spec.Protector(path)
	return protected || !w.spec.IsUnprotected(path)
}

// containsCoveredPath reports whether a directory in the workspace holds a path that
// is hidden, or that the policy protects.
func (w *sweep) containsCoveredPath(dir string) bool {
	s := w.spec
	if dir == s.Project || !paths.Within(dir, s.Project) {
		return false
	}
	inDir := func(path string) bool { return paths.Within(filepath.Clean(s.Absolute(path)), dir) }
	return paths.AnyUnder(s.Hidden, dir) || slices.ContainsFunc(s.Policy.Protect, inDir)
}

func (w *sweep) modifiedSinceStart(path string) bool { return modifiedAfter(path, w.start) }

// makeSearchable opens up a directory that a command locked to keep the sweep out,
// until the sweep ends.
func (w *sweep) makeSearchable(path string) {
	var stat unix.Stat_t
	if w.spec.Host.UID == 0 || unix.Lstat(path, &stat) != nil {
		return
	}
	locked := stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mode&0o700 != 0o700
	if !locked || !w.start.reached(stat.Ctim) || !w.commandCouldWrite(path) {
		return
	}
	if dir, err := openDir(path); err == nil {
		_ = unix.Chmod(dir.path, stat.Mode&0o7777|0o700)
		w.restores = append(w.restores, func() {
			_ = unix.Chmod(dir.path, stat.Mode&0o7777)
			dir.close()
		})
	}
}

// inspect deals with a folder's entries, and returns the subfolders to go on with.
func (w *sweep) inspect(dir string, limit int) (next []string) {
	surveyed, arrived := w.survey.seen[dir], w.arrived[dir]
	w.makeSearchable(dir)
	entries, _ := list(dir, min(limit, max(w.budget, 0)))
	w.budget -= len(entries) + 1
	if isGitDir(dir, entries) {
		w.vetGitDir(dir, surveyed || arrived || createdAfter(dir, w.start))
	}
	if pointer := dir + "/.git"; !w.survey.seen[pointer] && has(entries, ".git") {
		w.vetRepo(dir, surveyed || arrived || createdAfter(pointer, w.start))
	}
	for _, entry := range entries {
		switch path := dir + "/" + entry.Name; {
		case w.survey.seen[path], entry.Name == ".git":
		case slices.Contains(spec.SettingsNames, entry.Name):
			w.vetSettings(path, surveyed, arrived)
		case entry.Type != unix.DT_DIR, spec.IsToolOutput(entry.Name), entry.Name == "objects" && w.visited[dir]:
		case arrived, w.survey.complete[dir] && !w.survey.present[path]:
			w.arrived[path] = true
			next = append(next, path)
		case w.modifiedSinceStart(path):
			next = append(next, path)
		}
	}
	return next
}

// vetSettings deals with a protected name that no mount covered.
func (w *sweep) vetSettings(path string, surveyed, arrived bool) {
	// Where the survey did not reach, an old one is the user's own.
	usersOwn := !surveyed && !arrived && !w.modifiedSinceStart(path)
	if usersOwn || !w.commandCouldWrite(path) {
		return
	}
	w.makeSearchable(path)
	if w.checkedOut(path, slices.Contains(spec.EditorNames, filepath.Base(path))) {
		return
	}
	if surveyed || createdAfter(path, w.start) {
		w.moveOut(path)
		return
	}
	w.found.Folders = append(w.found.Folders, filepath.Dir(path))
	w.keeper.events = append(w.keeper.events, event.Gap("protect", event.BeyondSearch, path), event.Note(event.NowProtected, path, ""))
}

// moveOutAdded moves out the new entries of a protected directory that had to stay writable.
func (w *sweep) moveOutAdded(dir string, before []paths.Entry) {
	if !w.modifiedSinceStart(dir) {
		return
	}
	w.makeSearchable(dir)
	after, _ := paths.List(dir, sweepEntries)
	for _, entry := range after {
		if !slices.Contains(before, entry) {
			w.moveOut(dir + "/" + entry.Name)
		}
	}
}

func (w *sweep) moveOut(path string) {
	switch {
	case !w.commandCouldWrite(path):
	case paths.AnyUnder(w.spec.Unprotected, path) && paths.Type(path) == unix.DT_DIR:
		entries, _ := paths.List(path, sweepEntries)
		for _, entry := range entries {
			w.moveOut(path + "/" + entry.Name)
		}
	default:
		w.keeper.moveOut(path)
	}
}

// moveOutIfMade moves out a path that was missing, or the link that now leads
// in its place.
func (w *sweep) moveOutIfMade(path string) {
	if w.visited[filepath.Dir(path)] && slices.Contains(spec.GitControls, filepath.Base(path)) {
		return // vetGitDir has judged it
	}
	found := paths.Resolve(path)
	if os.IsPermission(found.Err) {
		for end := range path {
			if path[end] == '/' {
				w.makeSearchable(path[:end])
			}
		}
		found = paths.Resolve(path)
	}
	if len(found.Links) > 0 {
		w.moveOut(found.Links[0].Path)
	} else if found.Exists() {
		w.makeSearchable(filepath.Dir(path))
		w.makeSearchable(path)
		w.moveOut(path)
	}
}
