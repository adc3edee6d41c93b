package sandbox

import (
	"cmp"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/overlay"
	"github.com/jail/jail/internal/state"
)

// createOnHost makes the directories that are granted and missing, and without
// namespaces the files in the stand-in. A staged directory is made inside.
func createOnHost(s *spec.Spec) error {
	for _, dir := range s.Create {
		if paths.WithinAny(dir, s.Staged) {
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return event.Refuse(event.CannotCreate, dir, err)
		}
	}
	for _, m := range s.Mounts.Below(s.StandIn) {
		err := os.MkdirAll(paths.Parent(m.Path), 0o755)
		if m.Kind == spec.Link {
			err = cmp.Or(err, os.Symlink(m.Source, m.Path))
		} else {
			err = cmp.Or(err, os.WriteFile(m.Path, []byte(m.Content), 0o644))
		}
		if err != nil {
			return event.Refuse(event.CannotMakeStandIn, "", err)
		}
	}
	return nil
}

// privateUsage is how many blocks and inodes the private tmpfs holds.
func (s *Sandbox) privateUsage() [2]uint64 {
	var fs unix.Statfs_t
	_ = unix.Fstatfs(int(s.box.Private.Fd()), &fs)
	return [2]uint64{fs.Blocks - fs.Bfree, fs.Files - fs.Ffree}
}

// lockKeptCaches keeps jail clean from freeing the kept caches while they are layers.
func lockKeptCaches(s *spec.Spec) *os.File {
	for _, cache := range s.Caches {
		if lower := s.Mounts[cache.Path].Lower; len(lower) == 0 || lower[0] == cache.Path {
			continue
		}
		lock, err := paths.Open(filepath.Join(cache.Kept[0], "../../workspace"))
		if err == nil {
			_ = unix.Flock(int(lock.Fd()), unix.LOCK_SH)
		}
		return lock
	}
	return nil
}

// keepCaches saves what commands added to the caches.
func (s *Sandbox) keepCaches() (events []event.Event) {
	planned := s.Spec()
	for _, cache := range planned.Caches {
		if len(cache.Kept) == 0 {
			continue
		}
		written, keeper := overlay.Upper(planned, s.private, cache.Path), s.keepers[cache.Path]
		if keeper != nil {
			keeper.DropDeleted(written)
		}
		if written == nil {
			continue
		}
		if keeper == nil {
			keeper = &devenv.Keeper{To: cache.Kept[0]}
			s.keepers[cache.Path] = keeper
		}
		_, err := state.MakeWorkspaceFolder(s.in.Caller.CacheDir, planned.Workspace)
		if err == nil {
			err = keeper.Keep(written)
		}
		// Where there is no home to keep it in, every run would say so.
		if err != nil && paths.Exists(filepath.Dir(cache.Kept[0])) {
			events = append(events, event.Note(event.CacheNotKept, cache.Name, explain.Innermost(err).Error()))
		}
	}
	return events
}
