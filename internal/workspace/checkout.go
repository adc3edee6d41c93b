package workspace

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/overlay"
)

// checkedOut reports whether new settings at path are git's doing, and may stay:
// they are tracked files of a repository that a run cloned, or else, if any
// version will do, in one that their repository held before the run.
func (w *sweep) checkedOut(path string, anyVersion bool) bool {
	repo := w.survey.RepoOf(path)
	cloned := false
	for _, tree := range w.found.Made {
		if paths.Within(path, tree) && len(tree) >= len(repo.Tree) {
			repo, cloned = git.Open(tree), true
		}
	}
	if !cloned && !anyVersion {
		return false
	}
	tracked := repo.Tracked(path)
	return len(tracked) > 0 && nil == filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if cloned && tracked[file] != nil {
			return nil
		}
		content, err := paths.ReadSmall(file)
		if err != nil || !entry.Type().IsRegular() || !w.committedBefore(repo, content) {
			return fs.ErrInvalid
		}
		return nil
	})
}

// committedBefore reports whether the repository held content before the run, in
// a commit or a stash.
func (w *sweep) committedBefore(repo git.Repo, content []byte) bool {
	return repo.Stores(repo.BlobID(content), w.unchangedSinceStart)
}

// unchangedSinceStart reports whether a regular file is as it was before the command.
func (w *sweep) unchangedSinceStart(file string) bool {
	return paths.Type(file) == unix.DT_REG && !w.modifiedSinceStart(file)
}

// settleEditor deals with the changes to an editor's directory with tracked files,
// which commands see through an overlay. What git switched to a version that it held
// before reaches the host; all else is kept out.
func (w *sweep) settleEditor(dir string, upper fs.FS, settled map[string]string) {
	repo := w.survey.RepoOf(dir)
	tracked := sync.OnceValue(func() map[string][]byte { return repo.Tracked(dir) })
	_ = overlay.Walk(upper, ".", func(entry overlay.Entry) (err error) {
		path, mode := filepath.Join(dir, entry.Path), entry.Mode()
		small := mode.IsRegular() && entry.Size() <= paths.MaxSmall
		var content []byte
		if small {
			content, err = fs.ReadFile(upper, entry.Path)
		}
		if err != nil || entry.IsDir() {
			return nil
		}
		// The layer outlasts a command, and the host may have moved on since.
		version := mode.String() + string(content)
		if settled[path] == version {
			return nil
		}
		settled[path] = version
		old, err := paths.ReadSmall(path)
		inGit := err == nil && repo.Stores(repo.BlobID(old), paths.Exists)
		mustSave := !inGit && !os.IsNotExist(err) // git could not bring it back
		switch {
		case entry.Whiteout:
			if tracked()[path] == nil && !mustSave {
				w.keeper.switchTo(path, nil, 0, false)
			}
			// As git would have, with its last file. That takes the overlay off, so no process may be left.
			if w.idle && len(tracked()) == 0 {
				w.keeper.removeIfEmpty(dir)
			}
		case !small:
			w.keeper.report(path, event.Dropped, "")
		case err == nil && bytes.Equal(content, old):
		case w.committedBefore(repo, content):
			w.keeper.switchTo(path, append([]byte{}, content...), 0o666|mode&0o111, mustSave)
		default:
			w.keeper.keepOut(path, content)
		}
		return nil
	})
}
