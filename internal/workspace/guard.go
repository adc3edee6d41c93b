package workspace

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/overlay"
)

// GitLog is where git notes its errors inside. Some of its commands exit 0 when they
// could not save a setting, so nothing else would tell.
const GitLog = "/run/.jail-git.log"

// A Guard checks what the commands of one sandbox do to the granted directories. It is
// for one goroutine at a time.
type Guard struct {
	// View is the one that sweeps compare with.
	View *View

	store     Store
	runGit    history.Runner
	histories map[string]*history.Watch
	moves     moves
	// writes says that commands can change the host's files, and afterKill that the run
	// before this one was killed.
	writes, afterKill bool
	unmark            func()
	logRead           int64
	pace              pace

	// What follows starts anew with Begin.
	start index.Moment
	// gone holds the covered paths that the host has removed, and made the new work trees.
	gone, made map[string]bool
	// accepted holds the versions of the settings that were dealt with, and seen those of
	// the confidential and instruction files.
	accepted map[string]string
	seen     map[string]index.Stamp
	// glimpsed holds the content of the secret files that were there while a command ran.
	glimpsed map[string]string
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
		store: Store{view.options.Caller.StateDir, s.Project}, runGit: runGit, histories: map[string]*history.Watch{}, unmark: func() {},
		gone: map[string]bool{}, made: map[string]bool{}, accepted: map[string]string{}, seen: map[string]index.Stamp{},
		glimpsed: map[string]string{}, noticed: map[string]bool{}, stillEmpty: map[string]bool{}, moves: follow(view.index.Scope().Roots),
	}
	g.writes = slices.ContainsFunc(s.Granted, func(path string) bool { return s.Mounts.At(path).WritesHost() })
	if g.writes && g.store.State != "" {
		var left []string
		left, g.afterKill = g.store.Unswept(view.leftovers)
		for _, path := range left {
			events = append(events, event.Note(event.LeftByKilledRun, path, ""), event.Gap("protect", event.LeftByKilledRun, path))
		}
		g.unmark = g.store.Mark()
	}
	return g, events
}

// Begin makes whatever changes from now on count as a command's work. The sandbox must
// have no process, and must cover all that the view found.
func (g *Guard) Begin(s *spec.Spec, view *View) {
	for _, watch := range g.histories {
		watch.Resume()
	}
	if view != g.View {
		if !g.writes { // it has not looked for a run that was killed
			clear(view.vouching)
		}
		view.remember(g.afterKill)
		g.View, g.afterKill, g.formers = view, false, nil
		for tree, repo := range view.found.Repos {
			writable := s.Mounts.At(repo.Common).WritesHost() || paths.WithinAny(repo.Common, s.Staged)
			if writable && g.histories[tree] == nil && !view.loose[tree] {
				g.histories[tree] = history.Begin(g.store.State, repo.Repo)
			}
		}
	}
	for _, set := range []map[string]bool{g.gone, g.made, g.noticed, g.stillEmpty} {
		clear(set)
	}
	clear(g.accepted)
	clear(g.seen)
	g.start = index.Now()
}

// NoteRemovals looks for the covered files that the host has removed, before the
// sandbox forgets their covers.
func (g *Guard) NoteRemovals(s *spec.Spec) []event.Event {
	w := sweep{Guard: g, spec: s}
	w.vetCovers()
	return w.keeper.events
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

// Sweep deals with all that has changed since Begin, and tells of settings that git could
// not save. private is the sandbox's private tmpfs, or nil, idle says that it has no
// process, and last is the command that has just ended, if one has.
func (g *Guard) Sweep(s *spec.Spec, private *os.Root, idle bool, last Command) []event.Event {
	for _, watch := range g.histories {
		watch.Settle(idle)
	}
	w := sweep{Guard: g, spec: s, idle: idle, keeper: newKeeper(g.store)}
	w.run(last)
	for _, dir := range s.Editors {
		upper := overlay.Upper(s, private, dir)
		if upper == nil {
			continue
		}
		w.settleEditor(g.moves.now(dir), upper, func(path, name string) {
			w.keeper.keepOut(path, private, s.Mounts.Backing(dir)+"/"+name)
		})
		g.View.known.save()
		if idle { // the next command gets to see what the host now has
			overlay.Reset(s, private, dir)
		}
	}
	return append(w.keeper.events, g.unsavedSettings(s, private)...)
}

// Close ends the run. A nil Guard has none.
func (g *Guard) Close() {
	if g == nil {
		return
	}
	for _, watch := range g.histories {
		watch.Close()
	}
	g.View.index.Save()
	g.moves.close()
	g.unmark()
}

// unsavedSettings reads on in git's log.
func (g *Guard) unsavedSettings(s *spec.Spec, private *os.Root) (events []event.Event) {
	backing := s.Mounts.Backing(GitLog)
	if private == nil || backing == "" {
		return nil
	}
	// A process that is still running could swap in a named pipe at any time.
	log, err := private.OpenFile(backing, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer log.Close()
	const limit = 64 << 20
	for lines := bufio.NewReader(io.NewSectionReader(log, g.logRead, limit)); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		g.logRead += int64(len(line))
		if config := g.configNamedIn(s, line); config != "" {
			events = append(events, Protected(config, event.GitConfigUnsaved, ""))
		}
	}
	return events
}

// configNamedIn returns the protected config that a line of git's log has an error about.
func (g *Guard) configNamedIn(s *spec.Spec, line string) string {
	if !strings.HasPrefix(line, "error ") {
		return ""
	}
	here := g.View.found.RepoOf(s.Dir + "/.git")
	for _, repo := range g.View.found.Repos {
		config := repo.Common + "/config"
		byRelativeName := repo == here && strings.Contains(line, " .git/config")
		named := byRelativeName || strings.Contains(line, config)
		if _, protected := s.Protector(config); named && protected {
			return config
		}
	}
	return ""
}
