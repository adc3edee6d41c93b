package sandbox

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/mounttable"
	"github.com/jail/jail/internal/workspace"
)

// The kernel drops a cover when the host replaces the file under it, as git config and
// most editors do, and says so at once. It says nothing when the file is renamed away
// or made anew, so the covers are also checked now and then.
const (
	coverCheck        = time.Second
	missingCoverCheck = 2 * time.Millisecond // doubles up to coverCheck
)

// A coverWatch puts back the covers that the host takes off. It does nothing in a
// sandbox without mounts.
type coverWatch struct {
	sandbox *Sandbox

	mu              sync.Mutex
	timer           *time.Timer
	pause           time.Duration
	stopped, failed bool
	// ids holds the mount ids of the plan's covers, by which they are found after a rename.
	ids map[uint64]bool
	// switched lists the files over which one of git's lies.
	switched []string
}

func (w *coverWatch) start(s *Sandbox) {
	w.sandbox, w.ids = s, map[uint64]bool{}
	if s.box.MountTable == nil {
		w.stopped = true
		return
	}
	w.mu.Lock()
	w.timer = time.AfterFunc(coverCheck, func() { w.wake(false) })
	w.mu.Unlock()
	changed := func() (again bool) {
		go w.wake(true)
		return true
	}
	_ = s.box.Watch(int(s.box.MountTable.Fd()), unix.EPOLLPRI, changed, func() {}) // else the timer has to do
	w.wake(true)
}

func (w *coverWatch) wake(mountsChanged bool) {
	w.mu.Lock()
	if mountsChanged {
		w.pause = missingCoverCheck
	}
	_ = w.restore() // the log has it
	w.mu.Unlock()
	w.sandbox.log.deliver()
}

// check puts covers back now, before a command starts.
func (w *coverWatch) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.restore()
}

// restore covers what is uncovered, and sets the timer. That leaves a gap in a
// guarantee, unless the sandbox has no process. If it fails, it ends the sandbox.
func (w *coverWatch) restore() error {
	if w.stopped {
		return nil
	}
	s, next := w.sandbox, coverCheck
	planned, covers := s.Spec(), slices.Clone(s.box.RootOnly)
	for _, m := range planned.Mounts {
		if m.Cover {
			covers = append(covers, m)
		}
	}
	for _, m := range covers {
		stat, err := w.stat(m.Path)
		if err != nil { // it may be about to come back
			next = w.pause
			continue
		}
		if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			w.ids[stat.Mnt_id] = m.Cause != spec.RootOnly
			continue
		}
		if s.dirty.Load() && s.guard.Lapse(planned, m) {
			continue
		}
		// Its pins are gone too, if the host replaced a directory above it.
		switch err := s.box.Amend(planned, nil, append([]spec.Mount{m}, withPins(planned)...)...); {
		case errors.Is(err, spawn.ErrEnded):
			return nil
		case errors.Is(err, unix.ENOENT): // it was replaced once more
			next = missingCoverCheck
		case err != nil:
			return w.fail(err)
		}
		if s.dirty.Load() {
			s.log.add(nil, append(workspace.Uncovered(planned, m), event.Note(event.CoveredAgain, m.Path, ""))...)
		}
	}
	w.pause = min(2*next, coverCheck)
	w.timer.Reset(next)
	return nil
}

// stat looks at a path of the sandbox.
func (w *coverWatch) stat(path string) (stat unix.Statx_t, err error) {
	err = unix.Statx(int(w.sandbox.box.Root.Fd()), path[1:], unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	return stat, err
}

// isCovered reports whether a mount lies on a path of the sandbox.
func (w *coverWatch) isCovered(path string) bool {
	stat, err := w.stat(path)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// amend gives the sandbox the covers of a newer plan. An idle one loses all others.
func (w *coverWatch) amend(newer *spec.Spec, idle bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.sandbox
	amended, mounts := plan.Amend(*s.Spec(), newer, paths.Disk, idle)
	var lift []string
	if idle && !w.stopped {
		lift = w.unwanted(amended, mounts)
	}
	var err error
	if len(lift) > 0 {
		err = cmp.Or(s.box.Amend(amended, lift), s.refresh(slices.Concat(amended.Staged, amended.Layered)))
	}
	if len(mounts) > 0 && !w.stopped {
		err = cmp.Or(err, s.box.Amend(amended, nil, mounts...))
	}
	if err != nil {
		return w.fail(err)
	}
	s.spec.Store(amended)
	return nil
}

// unwanted lists where covers now lie that a Spec lacks, or lays anew.
func (w *coverWatch) unwanted(s *spec.Spec, anew []spec.Mount) (found []string) {
	table, _ := io.ReadAll(io.NewSectionReader(w.sandbox.box.MountTable, 0, math.MaxInt64))
	for line := range strings.Lines(string(table)) {
		const mountPointAt = 4
		fields := strings.Split(line, " ")
		id, _ := strconv.ParseUint(fields[0], 10, 64)
		if !w.ids[id] || len(fields) <= mountPointAt {
			continue
		}
		path := mounttable.Unescape(fields[mountPointAt])
		wanted := s.Mounts[path].Cover && !slices.ContainsFunc(anew, func(m spec.Mount) bool { return m.Path == path })
		// The kernel gives the id of a cover that is gone to another mount.
		if stat, err := w.stat(path); !wanted && err == nil && stat.Mnt_id == id && s.Mounts.Around(path).ShowsHost() {
			found = append(found, path)
		}
	}
	return found
}

func withPins(s *spec.Spec) []spec.Mount {
	return slices.DeleteFunc(slices.Collect(s.Mounts.Sorted), func(m spec.Mount) bool { return len(m.Pins) == 0 })
}

func (w *coverWatch) fail(err error) error {
	if !errors.Is(err, spawn.ErrEnded) {
		w.failed = true
		w.sandbox.log.add(nil, event.Note(event.CannotCover, "", err.Error()))
		w.sandbox.box.Kill()
	}
	return err
}

func (w *coverWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
