package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
)

// A marker has a line with its format's version, and a root. From version 2, a zero byte and a
// View's places follow.
const markerHeader, firstMarkerHeader = "jail run marker 2\n", "jail run marker 1\n"

// writtenBy lists a run's project, and the other outermost paths that it can write.
func writtenBy(s *spec.Spec) []string {
	roots := []string{s.Project}
	for _, path := range slices.Sorted(slices.Values(s.Granted)) {
		if s.Mounts.At(path).WritesHost() && !paths.WithinAny(path, roots) {
			roots = append(roots, path)
		}
	}
	return roots
}

// markRun notes that a run is under way in some roots, until unmark is called. A marker that is
// found unlocked tells of a run that was killed before its sweep, or could not record what that found.
func (s Store) markRun(roots []string, places []byte) (unmark func(recorded bool), failure error) {
	markers := map[string]int{}
	for _, root := range roots {
		name, fd, err := s.newMarker(root, places)
		if err == nil {
			markers[name] = fd
		}
		failure = cmp.Or(failure, err)
	}
	return func(recorded bool) {
		for name, fd := range markers {
			if recorded {
				_ = unix.Unlink(name)
			}
			unix.Close(fd)
		}
	}, failure
}

// newMarker returns a marker that is open and locked.
func (s Store) newMarker(root string, places []byte) (name string, fd int, err error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	name = fmt.Sprintf("%s/runs/%d-%x-%s", s.State, os.Getpid(), time.Now().UnixNano(), state.Key(root))
	fd, err = unix.Open(name, flags, 0o600)
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(filepath.Dir(name), 0o700) == nil {
		fd, err = unix.Open(name, flags, 0o600)
	}
	if err == nil {
		_ = unix.Flock(fd, unix.LOCK_EX)
		if _, err = unix.Write(fd, append([]byte(markerHeader+root+"\x00"), places...)); err != nil {
			_ = unix.Unlink(name)
			unix.Close(fd)
		}
	}
	return name, fd, err
}

// passOn leaves a killed run's marker for a part of its directory that this run does not search.
func (s Store) passOn(run markedRun, part string) {
	places := strings.Join(slices.Collect(maps.Keys(run.places)), "")
	if run.mayHaveBrought(part) {
		places += topMoved
	}
	if name, fd, err := s.newMarker(part, []byte(places)); err == nil {
		_ = os.Chtimes(name, time.Time{}, time.Unix(0, int64(run.since)))
		unix.Close(fd)
	}
}

// killedRuns is what a run has to tell of those that were killed.
type killedRuns struct {
	// left lists what they may have left, and trees the work trees whose index they may have written.
	left, trees []string
	// inWorkspace says that one of them could write in the workspace.
	inWorkspace bool
	// forget holds the steps that keep later runs from telling the same.
	forget []func()
	// unread says why a marker could not be read.
	unread error
}

// findKilledRuns reads the markers that are news in some roots.
func (s Store) findKilledRuns(planned *spec.Spec, v *View, roots []string) (k killedRuns) {
	markers, _ := paths.List(s.State+"/runs", maxEntries)
	hidden := v.hiddenByPolicy()
	k.unread = readDenied(s.State + "/runs")
	for _, marker := range markers {
		k.unread = cmp.Or(k.unread, readDenied(s.State+"/runs/"+marker.Name))
		run, forget := claim(s.State+"/runs/"+marker.Name, roots, hidden, v.known)
		if forget == nil {
			continue
		}
		k.forget = append(k.forget, func() {
			for _, part := range paths.Under(hidden, run.dir) {
				if hidToo := run.places[placeOf(part, asHidden)]; !hidToo {
					s.passOn(run, part)
				}
			}
		}, forget)
		inReach := func(path string) bool { return paths.Within(s.Workspace, run.dir) || run.reached(path) }
		k.left = append(k.left, where(v.leftovers(planned, run), inReach)...)
		for tree, repo := range v.found.Repos {
			if run.changedIndex(repo.Repo) && inReach(repo.GitDir+"/index") {
				k.trees = append(k.trees, tree)
			}
		}
		k.inWorkspace = k.inWorkspace || paths.Within(run.dir, s.Workspace) || paths.Within(s.Workspace, run.dir)
	}
	slices.Sort(k.left)
	slices.Sort(k.trees)
	k.left, k.trees = slices.Compact(k.left), slices.Compact(k.trees)
	return k
}

// readDenied returns nil for a path that is readable or missing.
func readDenied(path string) error {
	if err := unix.Access(path, unix.R_OK); errors.Is(err, unix.EACCES) {
		return err
	}
	return nil
}

// readMarker returns a marker's run, and whether that is over. Its dir is "" unless the marker
// has been written, in a known version.
func readMarker(marker string) (run markedRun, isOver bool) {
	fd, err := unix.Open(marker, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return run, false
	}
	defer unix.Close(fd)
	isOver = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) == nil
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return run, false
	}
	run.since, run.isEmpty = filetime.Moment(stat.Mtim.Nano()), stat.Size == 0
	content, _ := paths.ReadSmall(marker)
	if dir, ok := strings.CutPrefix(string(content), firstMarkerHeader); ok {
		run.dir = dir
	} else if body, ok := strings.CutPrefix(string(content), markerHeader); ok {
		dir, places, _ := strings.Cut(body, "\x00")
		run.dir, run.places = dir, map[string]bool{}
		for place := range slices.Chunk([]byte(places), placeSize) {
			run.places[string(place)] = true
		}
	}
	return run, isOver
}

// indexAwaitsSweep reports whether another run may have written a repository's index, and has
// yet to record that: it is under way, or was killed and no run here has taken over.
func (v *View) indexAwaitsSweep(repo git.Repo) bool {
	dir, file := v.options.Caller.StateDir+"/runs/", repo.GitDir+"/index"
	markers, _ := paths.List(dir, maxEntries)
	return slices.ContainsFunc(markers, func(marker paths.Entry) bool {
		run, isOver := readMarker(dir + marker.Name)
		isOwn := !isOver && strings.HasPrefix(marker.Name, fmt.Sprint(os.Getpid(), "-"))
		_, isTold := v.known.get(v.workspace, toldKilled, dir+marker.Name)
		if run.dir == "" || isOwn || isTold {
			return false
		}
		inReach := paths.Within(repo.Tree, run.dir) || paths.Within(file, run.dir)
		return inReach && run.changedIndex(repo)
	})
}

// claim returns a run that is over. If that is news in one of the roots, it also returns what makes
// it old: that removes the marker, unless a run elsewhere, or one that hides less, has yet to read it.
func claim(marker string, roots, hidden []string, k *known) (run markedRun, forget func()) {
	run, isOver := readMarker(marker)
	remove := func() { _ = unix.Unlink(marker) }
	switch {
	case !isOver:
	case run.dir == "":
		if run.isEmpty && time.Since(time.Unix(0, int64(run.since))) > time.Minute {
			remove()
		}
	case paths.WithinAny(run.dir, roots) && !paths.WithinAny(run.dir, hidden):
		return run, remove
	case !paths.Exists(run.dir):
		remove()
	default:
		untold := where(paths.Under(roots, run.dir), func(root string) bool {
			_, isTold := k.get(root, toldKilled, marker)
			return !isTold
		})
		if len(untold) > 0 {
			return run, func() {
				for _, root := range untold {
					k.set(root, toldKilled, marker, "")
				}
				k.save()
			}
		}
	}
	return run, nil
}
