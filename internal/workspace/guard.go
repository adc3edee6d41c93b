package workspace

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A Guard checks what the commands of one sandbox do to the granted directories. It is
// for one goroutine at a time.
type Guard struct {
	// View is the one that sweeps compare with.
	View *View

	store  Store
	runGit history.Runner
	// histories follows the user's repositories by work tree, and otherHistories all others by git directory.
	histories, otherHistories map[string]*history.Watch
	moves                     moves
	configs                   configCopies
	// writes says that commands can change the host's files, and afterKill that the run
	// before this one was killed.
	writes, afterKill bool
	unmark            func(recorded bool)
	markerFailure     error
	logRead           int64
	pace              pace
	// killed awaits VetKilledIndexes and ForgetKilledRuns.
	killed killedRuns
	// asleep is nil unless the sandbox can tell. usersSettings holds the settings that were made meanwhile.
	asleep history.Asleep
	// copiedOut is when jail last wrote a command's files to the host, which it may do during a sleep.
	copiedOut     filetime.Moment
	usersSettings []string
	// toldModes holds the modes in private views that were told of. A view's top keeps its own.
	toldModes map[string]os.FileMode

	// What follows starts anew with Begin.
	start  filetime.Moment
	lapses lapses
	// gone holds the covered paths that the host has removed, and made the new work trees.
	gone, made map[string]bool
	// madeWorktrees holds those of made that were linked worktrees before anything in them was covered.
	madeWorktrees map[string]bool
	// unguarded holds the paths that NoteUnguarded has told of.
	unguarded map[string]bool
	// heldBack holds the paths that were moved or kept out, and whether git was seen to miss each.
	heldBack map[string]bool
	// accepted holds the versions of the settings that were dealt with, and seen those of
	// the confidential and instruction files.
	accepted map[string]string
	seen     map[string]index.Stamp
	// judged holds the versions of the changes in private views that were dealt with.
	judged map[judgedChange]string
	// ownContents holds what commands were last known to have in the confidential files.
	ownContents map[string]string
	// toldConfigs holds the config files that no copy stands in for, as they were last told of.
	toldConfigs map[string]string
	// transient holds the content of the secret files that were there while a command ran, and
	// credentials the secret words in the git configs that no mount covered.
	transient, credentials map[string]string
	// noticed holds what a look has left for the next, which lookAgain asks for. stillEmpty
	// holds the new directories under protected names that have nothing in them yet.
	noticed, stillEmpty map[string]bool
	lookAgain           bool
	formers             map[identity]string
}

// NewGuard marks a run as under way, until Close. The events tell of what a run that
// was killed may have left.
func NewGuard(s *spec.Spec, view *View, runGit history.Runner) (g *Guard, events []event.Event) {
	g = &Guard{
		store: Store{view.options.Caller.StateDir, s.Project}, runGit: runGit, histories: map[string]*history.Watch{}, otherHistories: map[string]*history.Watch{},
		unmark: func(bool) {}, toldConfigs: map[string]string{}, judged: map[judgedChange]string{}, ownContents: map[string]string{},
		gone: map[string]bool{}, made: map[string]bool{}, unguarded: map[string]bool{}, accepted: map[string]string{}, seen: map[string]index.Stamp{},
		heldBack: map[string]bool{}, madeWorktrees: map[string]bool{}, toldModes: map[string]os.FileMode{},
		transient: map[string]string{}, credentials: map[string]string{},
		noticed: map[string]bool{}, stillEmpty: map[string]bool{}, moves: follow(view.index.Scope().Roots),
	}
	g.configs.jailsOwn = []string{view.options.Caller.StateDir, view.options.Caller.CacheDir}
	g.writes = slices.ContainsFunc(s.Granted, func(path string) bool { return s.Mounts.At(path).WritesHost() })
	if g.writes && g.store.State != "" {
		roots := writtenBy(s)
		g.killed = g.store.findKilledRuns(s, view, roots)
		g.afterKill = g.killed.inWorkspace
		for _, path := range g.killed.left {
			events = append(events, event.Note(event.LeftByKilledRun, path, ""))
			_, isProtected := s.Protector(path)
			if isProtected || !slices.Contains(view.found.Instructions, path) || slices.Contains(view.settings, path) {
				events = append(events, event.Gap("protect", event.LeftByKilledRun, path))
			}
		}
		g.unmark, g.markerFailure = g.store.markRun(roots, view.places(s))
		g.markerFailure = cmp.Or(g.markerFailure, g.killed.unread)
	}
	return g, events
}

// Begin makes whatever changes from now on count as a command's work. The sandbox must
// have no process, and must cover all that the view found.
func (g *Guard) Begin(s *spec.Spec, view *View) {
	for _, watch := range g.watches() {
		watch.Resume()
	}
	if view != g.View {
		if !g.writes { // it has not looked for a run that was killed
			clear(view.vouching)
		}
		view.remember(g.afterKill)
		if g.writes {
			view.recordIndexes(s)
		}
		g.View, g.afterKill, g.formers = view, false, nil
		writable := func(dir string) bool { return s.Mounts.At(dir).WritesHost() || paths.WithinAny(dir, s.Staged) }
		followed := map[string]bool{}
		for tree, repo := range view.found.Repos {
			if writable(repo.Common) && g.histories[tree] == nil && !view.disposable[tree] {
				g.histories[tree] = history.Begin(g.store.State, repo.Repo)
			}
			followed[repo.Common] = followed[repo.Common] || g.histories[tree] != nil
		}
		for _, dir := range view.found.GitDirs {
			if !followed[dir] && writable(dir) && g.otherHistories[dir] == nil && git.CommonDir(dir) == dir {
				g.otherHistories[dir] = history.Begin(g.store.State, git.Repo{GitDir: dir, Common: dir})
			}
		}
	}
	for _, set := range []map[string]bool{g.gone, g.made, g.madeWorktrees, g.unguarded, g.heldBack, g.noticed, g.stillEmpty} {
		clear(set)
	}
	clear(g.accepted)
	clear(g.seen)
	clear(g.judged)
	clear(g.ownContents)
	clear(g.toldConfigs)
	g.start = filetime.Now()
	g.lapses.begin(g.start)
}

func (g *Guard) watches() []*history.Watch {
	return slices.AppendSeq(slices.Collect(maps.Values(g.histories)), maps.Values(g.otherHistories))
}

// Rest says that no command follows at once, so that commits until the next Begin are the user's.
func (g *Guard) Rest() {
	for _, watch := range g.watches() {
		watch.Settle(true)
	}
}

// NoteRemovals looks for the covered files that the host has removed, before the
// sandbox forgets their covers.
func (g *Guard) NoteRemovals(s *spec.Spec) []event.Event {
	w := sweep{Guard: g, spec: s}
	w.vetCovers()
	return w.keeper.events
}

// NoteUnguarded tells what a newer plan protects that the running sandbox neither covers nor
// sweeps, such as the file that a new hook links to.
func (g *Guard) NoteUnguarded(running, newer *spec.Spec, view *View) (events []event.Event) {
	for _, path := range slices.Sorted(maps.Keys(newer.Protected)) {
		m := running.Mounts.At(path)
		if !m.WritesHost() || running.IsUnenforced(path) || g.unguarded[path] || !paths.Exists(path) {
			continue
		}
		repo := view.found.RepoOf(path)
		inNewRepo := repo != nil && !g.View.isMounted(repo.Tree)
		isGits := view.inGitDir(path) || filepath.Base(path) == ".git" || newer.Protected[path].Cause == spec.OtherWorktree
		hasSweptName := names.ProtectedPart(path[len(m.Path):]) != "" || slices.Contains(running.Missing, path)
		if !inNewRepo && !isGits && !hasSweptName {
			g.unguarded[path] = true
			events = append(events, event.Gap("protect", event.NotYetProtected, path), event.Note(event.NotYetProtected, path, ""))
		}
	}
	return events
}

func (g *Guard) formerPaths() map[identity]string {
	if g.formers == nil {
		g.formers = make(map[identity]string, len(g.View.covered))
		for path, id := range g.View.covered {
			g.formers[id] = path
		}
		delete(g.formers, identity{})
	}
	return g.formers
}

// Sweep deals with all that has changed since Begin. private is the sandbox's private tmpfs,
// or nil, idle says that it has no process, and last is the command that has just ended, if one has.
func (g *Guard) Sweep(s *spec.Spec, private *os.Root, idle bool, last Command) []event.Event {
	for _, watch := range g.watches() {
		watch.Settle(idle)
	}
	w := sweep{Guard: g, spec: s, idle: idle, keeper: newKeeper(g.store)}
	defer w.keeper.batch.Close()
	open, protected := w.newChanges(private)
	w.settleOpen(private, open)
	w.run(last)
	for _, watch := range g.otherHistories { // the sweep may have found more
		watch.Settle(idle)
	}
	w.settleProtected(private, protected)
	w.tellTracked()
	if w.now != g.View.found {
		w.vetIndexes()
	}
	g.View.known.save()
	if err := g.recordFailure(); err != nil && g.writes {
		w.tell(RecordGap(err))
	}
	g.configs.settle(s, private, &w.keeper, last.Args, idle, g.moves.now)
	return append(w.keeper.events, g.gitsFailures(s, private)...)
}

// recordFailure says why one of the records could not be read or written, or is nil.
func (g *Guard) recordFailure() error {
	err := cmp.Or(g.View.known.failure, g.View.known.unread, g.markerFailure)
	for _, watch := range g.watches() {
		err = cmp.Or(err, watch.Failure())
	}
	return err
}

// FollowHost brings what the host has changed in git's config files into the commands' copies.
func (g *Guard) FollowHost(s *spec.Spec, private *os.Root) { g.configs.followHost(s, private) }

// Close ends the run. A nil Guard has none.
func (g *Guard) Close() {
	if g == nil {
		return
	}
	for _, watch := range g.watches() {
		watch.Close()
	}
	g.View.index.Save()
	g.moves.close()
	g.unmark(g.View.known.failure == nil)
}
