package workspace

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A sweep scans again, and deals with all that the Guard's View lacks. A mount cannot
// cover a path that does not exist.
type sweep struct {
	*Guard
	spec   *spec.Spec
	now    *index.Contents
	keeper keeper
	// live says that a command still runs, and idle that the sandbox has no process.
	live, idle bool
	last       Command
	restores   []func()
	// vetted holds the protected names that were dealt with.
	vetted map[string]bool
	doubts map[string][]doubt
	// lapsed holds the covers that are no longer put back.
	lapsed map[string]string
	// exposed and switched count the notes of those kinds.
	exposed, switched int
	// askedGit is the time that went into running git, which the next sweep will not need.
	askedGit time.Duration
}

func (w *sweep) run(last Command) {
	w.last, w.vetted = last, map[string]bool{}
	w.scan()
	w.noteLapses()
	w.vetUncoveredConfigs(last) // before a trim takes the token out
	if !w.live {
		w.vetOldRemotes()
		w.vetAlternates()
	}
	changed := w.now != w.View.found || len(w.lapsed) > 0
	if changed {
		w.vetCovers()
	}
	if changed || len(w.View.disposable) > 0 {
		w.apply(placeRules)
		w.settleDoubts()
	}
	for _, path := range w.spec.Missing {
		if changed || !w.View.index.Watches(paths.Parent(path)) {
			w.moveOutIfMade(w.moves.now(path))
		}
	}
	for dir, before := range w.spec.Listed {
		w.moveOutAdded(w.moves.now(dir), before)
	}
	if !w.live {
		w.vetAccepted()
		w.tellUncopiedAddresses()
	}
	if changed && !w.live {
		w.suspectAdded()
		w.View.noteLinkedNames(&paths.Resolver{}, w.now)
		w.tellGaps()
		w.tellUnswept()
	}
	w.apply(contentRules)
	w.vetShown(last)
	w.vetSharedLinks()
	w.settleDoubts()
	for _, restore := range slices.Backward(w.restores) {
		restore()
	}
	w.View.known.save()
}

func (w *sweep) search() search {
	return search{view: w.View, found: w.now, isCovered: w.isCovered, isMounted: func(tree string) bool {
		then := w.moves.then(tree)
		return w.View.isMounted(then) && !w.gone[then+"/.git"]
	}}
}

func (w *sweep) apply(rules []rule) {
	for _, rule := range rules {
		for _, path := range rule.find(w.search()) {
			rule.vet(w, path)
		}
	}
}

func (w *sweep) scan() {
	x, unlock := w.View.index, w.makeSearchable
	if w.live {
		unlock = nil // the command may be testing what a locked folder does
	}
	w.now = x.Scan(unlock)
	if w.now != w.View.found && w.moves.update() {
		x.SetScope(w.moves.scope(x.Scope()))
		w.now = x.Scan(unlock)
	}
}

func (w *sweep) tell(events ...event.Event) { w.keeper.events = append(w.keeper.events, events...) }

func (w *sweep) tellGaps() {
	for guarantee, gaps := range gapsOf(w.now) {
		for _, gap := range gaps {
			w.tell(event.Gap(guarantee, gap.Cause, gap.Subject))
		}
	}
	if w.now.Crowded != "" && w.View.found.Crowded == "" {
		w.tell(event.Note(event.SearchBound, w.now.Crowded, ""))
	}
}

// commandCouldWrite reports whether a path was writable, and is not one that the
// policy unprotects or that this host cannot protect.
func (w *sweep) commandCouldWrite(path string) bool {
	path = w.moves.then(filepath.Clean(path))
	m := w.spec.Mounts.At(path)
	if m.Cover && m.Path == path && w.gone[path] {
		m = w.spec.Mounts.Around(path)
	}
	for w.lapsed[m.Path] != "" {
		m = w.spec.Mounts.Around(m.Path)
	}
	letThrough := m.Kind == spec.Overlay && m.Cover && paths.WithinAny(m.Path, w.spec.Layered) && w.isInOpenDir(w.moves.now(path))
	reachesHost := m.WritesHost() || letThrough
	if !reachesHost || w.spec.IsUnenforced(path) {
		return false
	}
	_, protected := w.spec.Protector(path)
	return protected || !w.spec.IsUnprotected(path)
}

// writablePart returns a path if a command could write it, or else the first link or file
// behind it that one could, or "".
func (w *sweep) writablePart(path string) string {
	if w.commandCouldWrite(path) {
		return path
	}
	real := paths.Resolve(path)
	for _, link := range real.Links {
		if w.commandCouldWrite(link.Path) {
			return link.Path
		}
	}
	if w.commandCouldWrite(real.Path) {
		return real.Path
	}
	return ""
}

// vetCovers looks at what the host has done to the covered files. The kernel drops a
// cover with its file, so what is there now may as well be a command's work.
func (w *sweep) vetCovers() {
	for path, m := range w.spec.Mounts {
		if remadeAround(w.spec, m, w.start) != "" && identify(path) != w.View.covered[path] {
			w.Lapse(w.spec, m)
		}
	}
	w.noteLapses()
	for path, was := range w.View.covered {
		m := w.spec.Mounts[path]
		if !m.Cover || w.gone[path] {
			continue
		}
		switch is := identify(w.moves.now(path)); {
		case is == was:
		case !is.exists():
			w.gone[path] = w.actOrPostpone("gone " + path) // an editor may be about to put it back
		default:
			w.tell(Uncovered(w.spec, m)...)
		}
	}
}

// Uncovered returns the gaps that a cover leaves while it is off.
func Uncovered(s *spec.Spec, m spec.Mount) (gaps []event.Event) {
	if m.Hides() {
		gaps = append(gaps, event.Gap("read", event.BrieflyUncovered, m.Path))
	}
	if _, protected := s.Protector(m.Path); protected || !m.Hides() {
		gaps = append(gaps, event.Gap("protect", event.BrieflyUncovered, m.Path))
	}
	return gaps
}

// isUsers reports whether a path was there before the command, perhaps under another
// name. Only the host can rename what is covered.
func (w *sweep) isUsers(path string) bool {
	then := w.moves.then(path)
	if _, was := w.View.covered[then]; was && !w.gone[then] {
		return true
	}
	if w.View.found.Crowded != "" && !w.start.Changed(path) {
		return true
	}
	former, renamed := w.formerPaths()[identify(path)]
	if !renamed {
		return false
	}
	_, protected := w.spec.Protector(former)
	isPinned := filepath.Base(former) == ".git" && !w.spec.IsUnprotected(former)
	onlyHostCould := protected || isPinned
	return onlyHostCould && filepath.Base(former) == filepath.Base(path)
}

// actOrPostpone reports whether to act on a finding now, and otherwise notes it for the next
// look. A command that still runs gets until then to finish what it is writing, or to delete it.
func (w *sweep) actOrPostpone(finding string) bool {
	if !w.live || w.noticed[finding] {
		return true
	}
	w.noticed[finding], w.lookAgain = true, true
	return false
}

func (w *sweep) vetIfNew(path string) {
	if w.isNew(path) {
		w.vetSettings(path)
	}
}

func (w *sweep) vetProtectedName(path string) {
	outer := paths.Parent(path)
	for outer != "/" && !w.vetted[outer] {
		outer = paths.Parent(outer)
	}
	// What lies in another protected name goes with that, or stays with it.
	if outer != "/" || !w.isNew(path) {
		return
	}
	if isReserved(path) && w.madeDuringSleep(path) {
		w.usersSettings = append(w.usersSettings, path)
	}
	for _, part := range besideOpenDirs(path) {
		w.vetted[part] = true
		w.vetSettings(part)
	}
}

// besideOpenDirs returns a protected path, or its other entries if it holds ordinary work or is reserved.
func besideOpenDirs(path string) (parts []string) {
	open := slices.DeleteFunc(names.OpenIn(path), func(dir string) bool { return paths.Type(dir) != unix.DT_DIR })
	if isReserved(path) {
		open = append(open, path+"/.gitignore")
	}
	entries, complete := paths.List(path, maxEntries)
	if len(open) == 0 || !complete {
		return []string{path}
	}
	for _, entry := range entries {
		if part := path + "/" + entry.Name; !slices.Contains(open, part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// isNew reports whether a command could have put something at path that no mount covered.
func (w *sweep) isNew(path string) bool {
	return paths.Exists(path) && w.commandCouldWrite(path) && !w.isUsers(path)
}

// vetSettings deals with a protected name that no mount covered.
func (w *sweep) vetSettings(path string) {
	if w.live && isEmptyDir(path) && !w.madeDuringSleep(path) {
		w.stillEmpty[path] = true
		return
	}
	w.makeSearchable(path)
	version := signature(path)
	if version == w.View.unmounted[path] || version == w.accepted[path] {
		return
	}
	repo := w.now.RepoOf(path)
	inClone := repo != nil && w.isClone(repo)
	if !inClone && w.madeDuringSleep(path) {
		w.accepted[path], w.usersSettings = version, append(w.usersSettings, path)
		return
	}
	if !w.actOrPostpone(path) {
		return
	}
	if inClone && w.live { // git may still be at work, and no tool has it open yet
		return
	}
	// In the user's own repository, or under a name that the user's git runs, it may not stay.
	isAnothers := inClone && repo.Common == repo.GitDir && names.OfPath(path) != names.Plain
	w.doubt(func(from origin) {
		switch {
		case from == checkedOut && w.gone[w.moves.then(path)]: // most likely the user's git brought it back
			w.tell(event.Gap("protect", event.BrieflyUncovered, path))
		case from == checkedOut && !inClone:
			w.tell(event.Note(event.Switched, path, ""))
		case from == checkedOut:
		case from == tracked && isAnothers:
			how := event.ChangedInClone
			if w.made[repo.Tree] && w.accepted[path] == "" {
				how = event.CameWithClone
			}
			w.tell(event.Gap("protect", how, path), event.Note(how, path, ""))
		default:
			w.moveOut(path)
			return
		}
		w.accepted[path] = version
		if inClone {
			w.View.known.set(w.moves.now(w.View.workspace), cloned, path, version)
		}
	}, path)
}

// vetAccepted tells of the settings that git brought in and still tracks, but that are gone.
// No mount covered them.
func (w *sweep) vetAccepted() {
	for _, path := range slices.Sorted(maps.Keys(w.accepted)) {
		if paths.Exists(path) || names.OfPath(path).Confidential() {
			continue
		}
		delete(w.accepted, path)
		repo := w.now.RepoOf(path)
		if repo == nil || w.isClone(repo) {
			continue
		}
		if repo.HasSettings(path) || repo.ID(path) != "" {
			w.tell(event.Gap("protect", event.GoneAgain, path), event.Note(event.GoneAgain, path, ""))
		}
	}
}

func isEmptyDir(path string) bool {
	entries, complete := paths.List(path, 1)
	return complete && len(entries) == 0
}

// moveOutAdded moves out the new entries of a protected directory that had to stay writable.
func (w *sweep) moveOutAdded(dir string, before []paths.Entry) {
	if !w.start.Changed(dir) {
		return
	}
	w.makeSearchable(dir)
	had := map[paths.Entry]bool{}
	for _, entry := range before {
		had[entry] = true
	}
	for _, entry := range w.list(dir) {
		if !had[entry] {
			w.moveOut(dir + "/" + entry.Name)
		}
	}
}

func (w *sweep) moveOut(path string) {
	if !w.commandCouldWrite(path) || w.holdsOnlyRestored(path) || !w.actOrPostpone(path) {
		return
	}
	w.makeSearchable(filepath.Dir(path))
	w.makeSearchable(path)
	if !paths.AnyUnder(w.spec.Unprotected, w.moves.then(path)) || paths.Type(path) != unix.DT_DIR {
		delete(w.noticed, path)
		delete(w.accepted, path)
		w.keeper.moveOut(path, event.MovedOut)
		return
	}
	for _, entry := range w.list(path) {
		w.moveOut(path + "/" + entry.Name)
	}
}

// list reads a directory, and tells if that has too many entries.
func (w *sweep) list(dir string) []paths.Entry {
	entries, _ := paths.List(dir, maxEntries)
	if len(entries) == maxEntries && !w.live {
		w.tell(event.Gap("protect", event.NotSearched, dir), event.Note(event.NotSearched, dir, ""))
	}
	return entries
}

// moveOutIfMade moves out a path that was missing, or the link that now leads in its place.
func (w *sweep) moveOutIfMade(path string) {
	_, inGitDir := slices.BinarySearch(w.now.GitDirs, filepath.Dir(path))
	if inGitDir && slices.Contains(git.Controls, filepath.Base(path)) && gitMayRead(filepath.Dir(path)) {
		return // vetGitDir has judged it
	}
	if tree, isPointer := strings.CutSuffix(path, "/.git"); isPointer && w.containsCoveredPath(tree) {
		if _, isVetted := slices.BinarySearch(w.now.Trees, tree); isVetted || !paths.Exists(path) {
			return
		}
	}
	found := paths.Resolve(path)
	if os.IsPermission(found.Err) && !w.live {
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
		w.moveOut(path)
	}
}
