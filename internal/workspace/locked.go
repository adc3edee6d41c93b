package workspace

import (
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
)

// A command can take the owner's rights from a folder. No later scan could then tell what the
// settings and links in there lead to.

// hideLocked deals with the folders that a scan could not list.
func (v *View) hideLocked(s *spec.Spec, found *plan.Findings) {
	for _, dir := range where(v.found.Locked, commandCouldEnter) {
		found.Unsearchable = append(found.Unsearchable, dir)
		if isOwn(dir) && s.Mounts.At(dir).Writable {
			addGap(found, "protect", spec.Reason{Cause: event.LockedFolder, Subject: dir})
		}
	}
}

// tellLocked is for a folder that the sweep could not open up.
func (w *sweep) tellLocked(dir string) {
	if !w.live && w.now != w.View.found && w.commandCouldWrite(dir) {
		w.tell(event.Gap("protect", event.NotSearched, dir), event.Note(event.NotSearched, dir, ""))
	}
}

// makeSearchable opens up a directory that a command locked to keep the sweep out, until the
// sweep ends. One that has protected paths below it stays searchable.
func (w *sweep) makeSearchable(path string) {
	if w.spec.Host.UID == 0 || !lacksOwnersRights(path) || !w.commandCouldWrite(path) {
		return
	}
	then, kept := w.moves.then(path), uint32(0)
	isNewlyLocked := unix.Access(path, unix.R_OK|unix.X_OK) != nil && !slices.Contains(w.View.found.Locked, then)
	if isNewlyLocked && isOwn(path) && w.hasProtectedBelow(then) {
		kept = 0o500
		w.tell(event.Note(event.KeptSearchable, path, ""))
	}
	w.restores = append(w.restores, openUp(path, kept))
}

func (w *sweep) hasProtectedBelow(dir string) bool {
	return paths.AnyUnder(w.View.settings, dir) || paths.AnyUnder(slices.Collect(maps.Keys(w.spec.Protected)), dir)
}

func lacksOwnersRights(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && isLocked(info)
}

// openUp gives a directory's owner all rights, until restore takes back all but the kept ones.
func openUp(path string, kept uint32) (restore func()) {
	var stat unix.Stat_t
	dir, err := openDir(path)
	if err != nil {
		return func() {}
	}
	if unix.Fstat(dir.fd, &stat) != nil {
		return dir.close
	}
	_ = unix.Chmod(dir.path, stat.Mode&0o7777|0o700)
	return func() {
		_ = unix.Chmod(dir.path, stat.Mode&0o7777|kept)
		dir.close()
	}
}

// commandCouldEnter reports whether a command could get into a folder that jail cannot list.
func commandCouldEnter(dir string) bool { return isOwn(dir) || unix.Access(dir, unix.X_OK) == nil }

func isOwn(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && int(stat.Uid) == os.Geteuid()
}
