package checkpoint

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// errNoRoom means that a checkpoint would take more than half of the disk's free space.
var errNoRoom = errors.New("it would take more than half of the free disk space")

// Options say what belongs to a workspace. Their paths are real.
type Options struct {
	// GitDir is the workspace's common git directory, if commands can write that outside it.
	GitDir string
	// Ignores are the user's patterns for every repository.
	Ignores string
	// Protected lists what a sandbox protects, and Hidden what it hides, whether it exists or not.
	Protected, Hidden []string
	// Omit lists jail's own folders.
	Omit []string
	Home string
	// IsStep is as in Info.
	IsStep bool
}

// Take makes a checkpoint before a command, unless the newest one has the same content. It
// returns the files and folders that are too large or cannot be read.
func (s Store) Take(o Options, command []string) (leftOut []string, err error) {
	lock, err := s.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	leftOut, err = s.take(o, command)
	switch {
	case o.IsStep:
	case err != nil:
		_ = os.WriteFile(s.dir()+"/missed", nil, 0o600)
	default:
		_ = unix.Unlink(s.dir() + "/missed")
	}
	now := time.Now()
	_ = os.Chtimes(s.dir(), now, now)
	return leftOut, err
}

// startsAfterStep reports whether a checkpoint is needed even if nothing has changed.
func (sc *scanner) startsAfterStep() bool { return sc.base.IsStep && !sc.now.IsStep }

func (s Store) take(o Options, command []string) ([]string, error) {
	ids, err := s.ids()
	if err != nil {
		return nil, err
	}
	base, err := s.load(s.last(ids, func(i Info) bool { return i.Undone == 0 }))
	if err != nil {
		base = new(snapshot)
	}
	roots := []string{s.Workspace}
	if o.GitDir != "" {
		roots = append(roots, o.GitDir)
	}
	sc := s.newScanner(o, base)
	sc.now.Command, sc.now.IsStep = startOf(command), o.IsStep
	if err := sc.run(roots); err != nil {
		return nil, err
	}
	sameSettings := slices.Equal(sc.now.roots, base.roots) && slices.Equal(sc.now.protected, base.protected) && slices.Equal(sc.now.hidden, base.hidden)
	const fewRelisted = 256 // listing those again costs less than writing a manifest
	if sc.changed || !sameSettings || sc.startsAfterStep() || sc.relisted > fewRelisted+sc.count.Load()/16 {
		if free, known := freeSpace(s.dir()); known && sc.unreadSize() > free/2 {
			return nil, errNoRoom
		}
		if err := s.save(sc); err != nil {
			return nil, err
		}
		s.dropIdle()
	}
	slices.Sort(sc.leftOut)
	return sc.leftOut, nil
}

func (s Store) newScanner(o Options, base *snapshot) *scanner {
	roots := []string{s.Workspace, cmp.Or(o.GitDir, s.Workspace)}
	inRoots := func(all []string) []string {
		sorted := slices.Compact(slices.Sorted(slices.Values(all)))
		return slices.DeleteFunc(sorted, func(path string) bool { return !paths.WithinAny(path, roots) })
	}
	now := &snapshot{ignores: o.Ignores, protected: inRoots(o.Protected), hidden: inRoots(o.Hidden)}
	return &scanner{now: now, base: base, omit: o.Omit, home: o.Home, limits: s.limits()}
}

func startOf(command []string) string {
	const most = 60
	words := []rune(strings.Join(command, " "))
	if len(words) > most {
		return string(words[:most]) + "..."
	}
	return string(words)
}

// freeSpace returns the bytes that this user may still write. Some file systems do not say.
func freeSpace(path string) (bytes int64, known bool) {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || fs.Blocks == 0 {
		return 0, false
	}
	return int64(fs.Bavail) * fs.Bsize, true
}
