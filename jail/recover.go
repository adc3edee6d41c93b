package jail

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/mounts"
)

// The kernel drops a cover when the host replaces the file under it, as git config
// and most editors do, and says so at once. It says nothing when the file is
// renamed away or made anew, so the covers are also checked now and then.
const (
	coverCheck        = time.Second
	missingCoverCheck = 2 * time.Millisecond // doubles up to coverCheck
)

// watchCovers puts covers back that the host takes off while the command runs.
func (s *sandbox) watchCovers() {
	covers := slices.DeleteFunc(append(s.plan.tree.Sorted(), s.plan.secrets()...), func(m *mounts.Mount) bool { return !m.Cover })
	// The open mount table keeps the namespace alive. Closing it early leaves the
	// wait for its teardown to init, beside the work that follows a run.
	s.whenQuiet(func(*Result) { s.mountTable.Close() })
	if len(covers) == 0 || s.root == nil || s.mountTable == nil {
		return
	}
	var once sync.Once
	finish := func(*Result) {}
	start := func() { once.Do(func() { finish = s.startCoverWatch(covers) }) }
	timer := time.AfterFunc(coverCheck, start)
	s.init.Watch(int(s.mountTable.Fd()), unix.POLLPRI, func() (again bool) {
		start()
		return false
	})
	s.whenQuiet(func(r *Result) {
		timer.Stop()
		once.Do(func() {})
		finish(r)
	})
}

func (s *sandbox) startCoverWatch(covers []*mounts.Mount) (finish func(*Result)) {
	failure := make(chan error, 1)
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	go func() {
		if err == nil {
			err = s.keepCovered(covers, stop)
		}
		if err != nil {
			s.init.Kill()
		}
		failure <- err
	}()
	return func(r *Result) {
		_, _ = unix.Write(stop, []byte{0: 1, 7: 0})
		if err := <-failure; err != nil {
			r.stop(ReasonPolicy)
			s.note(fmt.Sprintf("stopped the command, as its files could not be kept covered: %v", err))
		}
		unix.Close(stop)
	}
}

func (s *sandbox) keepCovered(covers []*mounts.Mount, stop int) error {
	polls := []unix.PollFd{{Fd: int32(stop), Events: unix.POLLIN}, {Fd: int32(s.mountTable.Fd()), Events: unix.POLLPRI}}
	covered := map[string]bool{}
	for pause, first := coverCheck, true; ; pause, first = min(2*pause, coverCheck), false {
		timeout := int(pause.Milliseconds())
		if first { // whatever started the watch has yet to be looked at
			timeout = 0
		}
		if _, err := unix.Poll(polls, timeout); err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("cannot watch the mounts: %w", err)
		}
		if polls[0].Revents != 0 {
			return nil
		}
		for _, m := range covers {
			uncovered, missing := mounts.Uncovered(s.root, m.Path)
			if missing && (first || polls[1].Revents != 0) {
				pause = missingCoverCheck / 2
			}
			if !uncovered {
				continue
			}
			p := new(spawn.Program)
			mounts.AddCover(p, m)
			if err := s.init.Run(p); errors.Is(err, spawn.ErrEnded) {
				return nil
			} else if errors.Is(err, unix.ENOENT) {
				pause = missingCoverCheck / 2 // it was replaced once more
			} else if err != nil {
				return err
			}
			if !covered[m.Path] {
				covered[m.Path] = true
				s.reportRecovered(m)
			}
		}
	}
}

func (s *sandbox) reportRecovered(m *mounts.Mount) {
	name := "read"
	if m.ShowsHost() {
		name = "protect"
	}
	what := "the host replaced " + s.plan.short(m.Path) + " during the run"
	s.weaken(name, what+", which uncovered it for a moment")
	s.note(what + "; jail covered it again")
}
