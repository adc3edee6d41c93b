package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// A sweep looks only into folders that changed, so its bounds can be wider than
// a survey's. The manual states them.
const (
	sweepEntries = 50_000
	sweepPerDir  = 4096
)

// A Sweep finds what a run left under protected names, and moves it out. No
// process of the run may be left.
type Sweep struct {
	Survey *Survey
	// Since is when the run started.
	Since Moment
	// Guards reports whether a path was writable to the run and is not exempt.
	Guards func(path string) bool
	// Spares reports whether a folder holds an exempt path.
	Spares func(dir string) bool
	// Shadows reports whether a folder holds a path that the run's policy covers.
	Shadows func(dir string) bool
	// Missing lists real paths that are protected and did not exist.
	Missing []string
	// Closed maps protected folders that had to stay writable, for the sake of an
	// exempt path, to the entries that they had.
	Closed map[string][]paths.Entry
	Keeper *Keeper

	// Found collects what later surveys should know.
	Found Memory
	// Gaps collects what the sweep could not vouch for.
	Gaps []string

	budget  int
	visited map[string]bool
	// arrived holds the folders that are in a place where the survey saw none.
	arrived  map[string]bool
	restores []func()
}

// Run sweeps. The Keeper has the findings.
func (w *Sweep) Run() {
	w.budget, w.visited, w.arrived = sweepEntries, map[string]bool{}, map[string]bool{}
	for _, tree := range w.Survey.loose {
		if w.changed(tree); paths.Exists(tree + "/.git") {
			w.vetRepo(tree, true)
		}
	}
	var queue []string
	for _, dir := range w.Survey.folders {
		switch {
		case !w.Guards(dir + "/"):
		case w.changed(dir):
			queue = append(queue, w.inspect(dir, sweepPerDir)...)
		case slices.Contains(w.Survey.roots, dir):
			w.inspect(dir, 0) // by name alone, in case a file server's clock lags
		}
	}
	for _, dir := range w.Survey.gitDirs {
		w.vetGitDir(dir, true)
	}
	for _, path := range w.Missing {
		w.moveOutIfMade(path)
	}
	for dir, before := range w.Closed {
		if w.changed(dir) {
			after, _ := paths.List(dir, sweepEntries)
			for _, entry := range after {
				if !slices.Contains(before, entry) {
					w.moveOut(dir + "/" + entry.Name)
				}
			}
		}
	}
	for _, repo := range w.Survey.Repos {
		w.vetGitlinks(repo)
	}
	for ; len(queue) > 0 && w.budget > 0; queue = queue[1:] {
		queue = append(queue, w.inspect(queue[0], sweepPerDir)...)
	}
	if len(queue) > 0 {
		w.Gaps = append(w.Gaps, "the command changed more folders than jail looks through")
	}
	for _, restore := range slices.Backward(w.restores) {
		restore()
	}
}

// changed reports whether the run may have changed what is at path. It first
// opens up a folder that the run locked to keep the sweep out.
func (w *Sweep) changed(path string) bool {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || !w.Since.reached(stat.Ctim) {
		return false
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mode&0o700 != 0o700 && os.Geteuid() != 0 && w.Guards(path+"/") {
		if dir, err := openFolder(path); err == nil {
			_ = unix.Chmod(dir.path, stat.Mode&0o7777|0o700)
			w.restores = append(w.restores, func() {
				_ = unix.Chmod(dir.path, stat.Mode&0o7777)
				dir.close()
			})
		}
	}
	return true
}

// inspect deals with a folder's entries, and returns the subfolders to go on with.
func (w *Sweep) inspect(dir string, limit int) (next []string) {
	surveyed, arrived := w.Survey.seen[dir], w.arrived[dir]
	entries, _ := list(dir, min(limit, max(w.budget, 0)))
	w.budget -= len(entries) + 1
	if isGitDir(dir, entries) {
		w.vetGitDir(dir, surveyed || arrived || w.Since.bore(dir))
	}
	if pointer := dir + "/.git"; !w.Survey.seen[pointer] && has(entries, ".git") {
		w.vetRepo(dir, surveyed || arrived || w.Since.bore(pointer))
	}
	for _, entry := range entries {
		switch path := dir + "/" + entry.Name; {
		case w.Survey.seen[path], entry.Name == ".git":
		case slices.Contains(settings, entry.Name):
			w.vetSettings(path, surveyed, arrived)
		case entry.Type != unix.DT_DIR, isGenerated(entry.Name), entry.Name == "objects" && w.visited[dir]:
		case arrived || w.Survey.complete[dir] && !w.Survey.present[path]:
			w.arrived[path] = true
			w.changed(path)
			next = append(next, path)
		case w.changed(path):
			next = append(next, path)
		}
	}
	return next
}

// vetSettings deals with a protected name that no mount covered. In a folder that
// the survey did not reach, an old one is the user's own and stays.
func (w *Sweep) vetSettings(path string, surveyed, arrived bool) {
	switch changed := w.changed(path); {
	case !changed && !surveyed && !arrived, !w.Guards(path), w.checkedOut(path):
	case surveyed || w.Since.bore(path):
		w.moveOut(path)
	default:
		w.Found.Folders = append(w.Found.Folders, filepath.Dir(path))
		w.Keeper.Findings = append(w.Keeper.Findings, Finding{Path: path, Outcome: Exposed})
	}
}

func (w *Sweep) moveOut(path string) {
	switch {
	case !w.Guards(path):
	case w.Spares(path) && paths.Type(path) == unix.DT_DIR:
		entries, _ := paths.List(path, sweepEntries)
		for _, entry := range entries {
			w.moveOut(path + "/" + entry.Name)
		}
	default:
		w.Keeper.moveOut(path)
	}
}

// moveOutIfMade moves out a path that was missing, or the link that now leads
// in its place.
func (w *Sweep) moveOutIfMade(path string) {
	if w.visited[filepath.Dir(path)] && slices.Contains(gitControls, filepath.Base(path)) {
		return // vetGitDir has judged it
	}
	found := paths.Resolve(path)
	if os.IsPermission(found.Err) {
		for end := range path {
			if path[end] == '/' {
				w.changed(path[:end])
			}
		}
		found = paths.Resolve(path)
	}
	if len(found.Links) > 0 {
		w.moveOut(found.Links[0].Path)
	} else if found.Exists() {
		w.changed(filepath.Dir(path))
		w.changed(path)
		w.moveOut(path)
	}
}
