package sandbox

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/held"
	"github.com/jail/jail/internal/untold"
)

// In a home, tools keep their own files under hidden names and in scratchInHome. There only
// the programs that they install count, a new tool's settings, what was moved in, and what
// the command line names.
// In the folders that tools unpack to, old times are no sign of that.
var scratchInHome = []string{"tmp"}

var toolFolders = sync.OnceValues(func() (own, programs []string) { return devenv.OwnFolders(), devenv.ProgramFolders() })

// scratchDepth is how far into a tool's own directory a moved file is looked for.
const scratchDepth = 3

// holdVanishing holds the work that landed in a private directory, which is about to go.
// authored is work that lies in an agent's folder. The sandbox must have no process.
func (s *Sandbox) holdVanishing(authored []string) (events []event.Event) {
	planned := s.Spec()
	if s.private == nil || planned.Workspace == "" {
		return nil
	}
	batch := held.Batch{Store: held.Store{State: s.in.Caller.StateDir, Workspace: planned.Project}}
	defer batch.Close()
	found := authored
	for _, home := range planned.Homes {
		if planned.Mounts[home].Cause != spec.PrivateHome {
			continue
		}
		found = append(found, s.workIn(home, home, append(s.only.namedPaths(), s.namedInHome...))...)
		if planned.Policy.KeepCaches {
			events = append(events, s.holdHomeSettings(home, &batch)...)
		}
		events = append(events, s.lostInstalls(home)...)
	}
	found = slices.DeleteFunc(found, func(path string) bool {
		return slices.ContainsFunc(events, func(e event.Event) bool { return e.Subject == path })
	})
	// Most of what lands in a temporary directory is meant to vanish.
	if parent := paths.Parent(planned.Workspace); !paths.WithinAny(parent, planned.Homes) {
		for _, entry := range s.privateEntries(parent) {
			path := filepath.Join(parent, entry.Name())
			if _, err := s.private.Lstat(planned.Mounts.Backing(path) + "/.git"); err == nil && len(planned.Mounts.Below(path)) == 0 {
				found = append(found, path)
			}
		}
	}

	found = append(found, s.movedToTemp()...)
	slices.Sort(found)
	found = slices.Compact(found)

	const mostTold = 5
	var shadowed []string
	for i, path := range found {
		note := event.Note(event.Vanished, path, "")
		if planned.Policy.KeepCaches && s.hasFiles(path) { // without caches, nothing of a run is meant to last
			note.Cause = event.HeldFromVanishing
			if _, err := batch.Copy(s.private, planned.Mounts.Backing(path), path, note.Cause); err != nil {
				events = append(events, event.Note(event.VanishedUnheld, path, explain.Innermost(err).Error()))
				continue
			}
		}
		if i < mostTold {
			events = append(events, note)
			shadowed = append(shadowed, s.shadowedBy(path)...)
		} else if i == mostTold && planned.Policy.KeepCaches {
			events = append(events, event.Note(event.MoreHeld, "", ""))
		}
	}
	for _, path := range slices.Compact(shadowed) {
		events = append(events, event.Note(event.InPlaceOfYours, path, ""))
	}
	return events
}

// rememberNamed keeps the paths in a home that a command line names, for holdVanishing.
// Beyond a bound the oldest go.
func (s *Sandbox) rememberNamed(p *Process) {
	const most = 4096
	planned := s.Spec()
	for _, path := range p.namedPaths() {
		inHome := paths.WithinAny(path, planned.Homes) && !paths.Within(path, planned.Workspace)
		if inHome && !slices.Contains(s.namedInHome, path) {
			s.namedInHome = append(s.namedInHome, path)
		}
	}
	s.namedInHome = s.namedInHome[max(0, len(s.namedInHome)-most):]
}

// lostInstalls names the directories of a private home in which a tool has installed packages.
// They are not held: a restore would mix them with the user's own, and they would run outside.
func (s *Sandbox) lostInstalls(home string) (notes []event.Event) {
	mounts := s.Spec().Mounts
	inHome, err := fs.Sub(s.private.FS(), mounts.Backing(home))
	if err != nil {
		return nil
	}
	for _, pattern := range devenv.UserInstalls() {
		found, _ := fs.Glob(inHome, pattern)
		found = slices.DeleteFunc(found, func(name string) bool { return mounts.At(home+"/"+name).Kind != spec.Private })
		if len(found) > 0 {
			notes = append(notes, event.Note(event.InstallVanished, paths.Parent(home+"/"+found[0]), ""))
		}
	}
	return notes
}

// shadowedBy returns the user's file or directory, if any, that a command would have found
// where it made path in its private home. Restoring would then end otherwise than outside:
// a log loses its earlier lines, and mv data ~/Backups/ has renamed data.
func (s *Sandbox) shadowedBy(path string) []string {
	planned := s.Spec()
	if !paths.Exists(path) {
		path = paths.Parent(path)
	}
	isMade := planned.Mounts.At(path).Cause == spec.PrivateHome && len(planned.Mounts.Below(path)) == 0
	_, programsInHome := toolFolders()
	holdsPrograms := slices.ContainsFunc(planned.Homes, func(home string) bool {
		return paths.WithinAny(strings.TrimPrefix(path, home+"/"), programsInHome)
	})
	if !isMade || holdsPrograms || !paths.Exists(path) || explain.ProposeGrant(planned, s.in.Caller, spec.FlagWrite, path, path).Value != path {
		return nil
	}
	return []string{path}
}

// privateEntries lists a private directory, less its mount points.
func (s *Sandbox) privateEntries(dir string) []fs.DirEntry {
	mounts := s.Spec().Mounts
	if mounts.At(dir).Kind != spec.Private {
		return nil
	}
	entries, _ := fs.ReadDir(s.private.FS(), mounts.Backing(dir))
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return mounts.Has(filepath.Join(dir, entry.Name())) })
}

// workIn lists the largest parts of a directory in a private home that the host lacks.
func (s *Sandbox) workIn(home, dir string, named []string) (found []string) {
	for _, entry := range s.privateEntries(dir) {
		unpackedInHome, programsInHome := toolFolders()
		path := dir + "/" + entry.Name()
		name := path[len(home)+1:]
		isHidden := strings.HasPrefix(name, ".") && !slices.Contains(named, path)
		isScratch := isHidden || paths.WithinAny(name, scratchInHome)
		isMixed := paths.AnyUnder(slices.Concat(unpackedInHome, programsInHome), name) || len(s.Spec().Mounts.Below(path)) > 0
		isMixed = isMixed || slices.ContainsFunc(named, func(other string) bool { return strings.HasPrefix(other, path+"/") })
		switch {
		case slices.Contains(unpackedInHome, name), slices.ContainsFunc(s.Spec().Caches, func(c spec.Cache) bool { return c.Path == path }):
		case entry.IsDir() && isMixed:
			found = append(found, s.workIn(home, path, named)...)
		case s.isNewToolSettings(home, path) && s.hasFiles(path):
			found = append(found, path)
		case isScratch && !paths.WithinAny(name, programsInHome) && !s.wasMoved(path):
			if entry.IsDir() && strings.Count(name, "/") < scratchDepth {
				found = append(found, s.workIn(home, path, named)...)
			}
		case entry.IsDir() && paths.Resolve(path).IsDir():
			found = append(found, s.workIn(home, path, named)...)
		case s.hasFiles(path), dir == paths.Parent(s.Spec().Workspace):
			found = append(found, path)
		}
	}
	return found
}

// wasMoved reports whether a file was most likely moved here: mv keeps its time, which is
// then older than the file. Before Linux 5.18 the sandbox's own age has to do for that.
func (s *Sandbox) wasMoved(path string) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, s.private.Name()+"/"+s.Spec().Mounts.Backing(path), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MTIME|unix.STATX_BTIME, &stat) != nil {
		return false
	}
	born := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	if stat.Mask&unix.STATX_BTIME == 0 {
		const tick = 20 * time.Millisecond // by which the clock for files may lag
		born = s.opened.Add(-tick)
	}
	return time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)).Before(born)
}

func (s *Sandbox) hasFiles(path string) bool {
	return nil != fs.WalkDir(s.private.FS(), s.Spec().Mounts.Backing(path), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) == 0 {
			return fs.ErrExist
		}
		return err
	})
}

// remind tells of what earlier runs left, if a person or an agent watches the command.
func (s *Sandbox) remind(p *Process) (notes []event.Event) {
	if p == nil || !p.isWatched() {
		return nil
	}
	unseen, missed := held.Store{State: s.in.Caller.StateDir, Workspace: s.Spec().Project}.Reminders()
	if len(unseen) > 0 {
		more := ""
		if len(unseen) > 1 {
			more = fmt.Sprintf(" and %d more", len(unseen)-1)
		}
		notes = event.NotesOn(event.HeldUnseen, more, unseen[:1])
	}
	notes = append(notes, untold.Store{State: s.in.Caller.StateDir, Workspace: s.Spec().Project}.Take()...)
	return append(notes, event.NotesOn(event.HeldAndTracked, "", missed)...)
}
