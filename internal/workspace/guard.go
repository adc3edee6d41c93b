package workspace

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/overlay"
)

// GitLog is where git notes its errors inside. Some of its commands exit 0 when they
// could not save a setting, so nothing else would tell.
const GitLog = "/run/.jail-git.log"

// A Guard checks what the commands of one sandbox do to the granted directories. It is
// for one goroutine at a time.
type Guard struct {
	// Survey is the one that sweeps compare with.
	Survey *Survey

	writes bool
	start  moment
	unmark func()
	// settled holds, by path, the editors' files that were dealt with.
	settled map[string]string
	logRead int64
}

// NewGuard marks a run as under way, until Close. The events tell of what a run that
// was killed may have left.
func NewGuard(s *spec.Spec, survey *Survey) (g *Guard, events []event.Event) {
	g = &Guard{unmark: func() {}, settled: map[string]string{}}
	g.writes = slices.ContainsFunc(s.Granted, func(path string) bool { return s.Mounts.At(path).WritesHost() })
	if g.writes && survey.store.State != "" {
		for _, path := range survey.store.Unswept(survey.settings) {
			events = append(events, event.Note(event.LeftByKilledRun, path, ""))
		}
		g.unmark = survey.store.Mark()
	}
	return g, events
}

// Begin makes whatever changes from now on count as a command's work. The sandbox must
// have no process, and must cover all that the survey found.
func (g *Guard) Begin(s *spec.Spec, survey *Survey) {
	if survey != g.Survey {
		survey.remember(s, survey.found)
	}
	g.Survey, g.start = survey, now()
}

// RememberSecrets keeps hidden, in later runs too, what a survey found while processes ran.
func (g *Guard) RememberSecrets(s *spec.Spec, newer *Survey) {
	g.Survey.remember(s, Memory{Hidden: newer.found.Hidden})
}

// Sweep moves out what has appeared under a protected name since Begin, and tells of
// settings that git could not save. private is the sandbox's private tmpfs, or nil,
// and idle says that it has no process.
func (g *Guard) Sweep(s *spec.Spec, private *os.Root, idle bool) []event.Event {
	w := sweep{idle: idle, spec: s, survey: g.Survey, start: g.start, keeper: keeper{store: g.Survey.store}}
	if g.writes {
		w.run()
		for _, dir := range s.Editors {
			if upper := overlay.Upper(s, private, dir); upper != nil {
				w.settleEditor(dir, upper, g.settled)
			}
		}
		if idle { // the next command gets to see what the host now has
			clear(g.settled)
			for _, dir := range s.Editors {
				overlay.Reset(s, private, dir)
			}
		}
		g.Survey.remember(s, w.found)
	}
	return append(w.keeper.events, g.unsavedSettings(s, private)...)
}

// Close ends the run. A nil Guard has none.
func (g *Guard) Close() {
	if g != nil {
		g.unmark()
	}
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
	here := g.Survey.RepoOf(s.Dir)
	for _, repo := range g.Survey.Repos {
		config := repo.Common + "/config"
		byRelativeName := repo == here && strings.Contains(line, " .git/config")
		named := byRelativeName || strings.Contains(line, config)
		if _, protected := s.Protector(config); named && protected {
			return config
		}
	}
	return ""
}
