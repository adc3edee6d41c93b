package tools

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/worker"
	"github.com/jail/jail/jail"
)

// A sharedSandbox runs all tools while an interpreter lives under review, since only one
// sandbox at a time can mount a staged set.
type sharedSandbox struct {
	*jail.Sandbox
	// stopped says that a call was ended early, which closes the sandbox: that is the only
	// way to reach all that the call started.
	stopped atomic.Bool
}

func (s *sharedSandbox) launch(e jail.Exec) (*process, error) {
	// Another tool's process can stop this one before its exec.
	ctx, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(startTimeout, cancel).Stop()
	running, err := s.Start(ctx, e)
	if err != nil {
		return nil, err
	}
	kill := func() {
		s.stopped.Store(true)
		s.Close()
	}
	return &process{running: running, kill: kill, told: map[[2]string]int{}, result: func() jail.Result {
		result, _ := running.Wait() // the result says it all
		return withoutStagedCount(result)
	}}, nil
}

func (b *Box) staged() bool {
	return b.config.Policy.Files.Access == jail.AccessReview
}

// makeRoom lets go of a shared sandbox that has ended, or that no interpreter needs.
func (b *Box) makeRoom() {
	if b.shared == nil {
		return
	}
	if b.shared.stopped.Load() {
		b.retireAll("it shared a sandbox with a call that was stopped")
	}
	for _, s := range b.sessions {
		if s.channel.sound() {
			return
		}
	}
	b.retireAll("the last one ended between calls")
}

// makeRoomToStay sees to it that an interpreter can be started and kept.
func (b *Box) makeRoomToStay() error {
	b.makeRoom()
	if !b.staged() || b.shared != nil {
		return nil
	}
	needs := program{env: threadLimits(b.config.Policy.Limits.CPUs)}
	needs.read = slices.Concat(b.virtualenv(b.lookPath(languages()[0].programs)), worker.Needs(b.config.Policy.Files.Hide))
	opened, err := jail.Open(jail.Options{Policy: b.policyFor(needs), Dir: b.config.Dir, Env: b.config.Environ, Notify: b.warn})
	if err == nil {
		b.shared = &sharedSandbox{Sandbox: opened}
	}
	return err
}

// yieldToWaiters ends the interpreters when another program opens the staged
// set's lock, so that jail apply works while an agent's session is open.
func (b *Box) yieldToWaiters(s *session) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	_, _ = unix.InotifyAddWatch(fd, filepath.Join(stage.Dir(state.State(b.getenv), b.place.Workspace), "lock"), unix.IN_OPEN)
	go func() {
		<-s.ended
		events.Close()
	}()
	go func() {
		if _, err := events.Read(make([]byte, 4096)); err != nil {
			return
		}
		select {
		case b.turn <- struct{}{}:
			b.retireAll("the last one made way for the user's review of the staged changes")
			<-b.turn
		case <-s.ended:
		}
	}()
}

// unshare ends the shared sandbox, if there is one.
func (b *Box) unshare() {
	if b.shared != nil {
		b.shared.Close()
		b.shared = nil
	}
}
