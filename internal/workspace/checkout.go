package workspace

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/overlay"
)

// isCheckedOut reports whether new settings at path are git's doing, and may stay: each
// file has content that it has in one of the user's own commits.
func (w *sweep) isCheckedOut(repo *index.Tracked, path string) bool {
	if repo == nil {
		return false
	}
	// A checkout writes the index last.
	if !isAllTracked(repo, path) && !paths.Exists(repo.GitDir+"/index.lock") {
		return false
	}
	const most = 256
	files := map[string][]byte{}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() || len(files) == most {
			return fs.ErrInvalid
		}
		files[file], err = paths.ReadSmall(file)
		return err
	})
	return err == nil && len(files) > 0 && len(w.usersVersions(repo, files)) == len(files)
}

func isAllTracked(repo *index.Tracked, path string) bool {
	if !repo.HasSettings(path) && repo.ID(path) == "" {
		return false
	}
	tracked := repo.Repo.Tracked(path)
	return nil == filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && tracked[file] == nil {
			return fs.ErrInvalid
		}
		return err
	})
}

// usersVersions returns those of a repository's files whose content the user had at that
// path, on the disk or in a commit that no jailed command made. For a work tree that a run
// made, the commits are those of the repository around it.
func (w *sweep) usersVersions(repo *index.Tracked, files map[string][]byte) map[string]bool {
	found, asked := map[string]bool{}, map[string][]byte{}
	for path, content := range files {
		if _, ok := w.View.known.get(repo.Tree, usersOwn, digest(path, content)); ok {
			found[path] = true
		} else {
			asked[path[len(repo.Tree)+1:]] = content
		}
	}
	for outer := repo; outer != nil && len(asked) > 0; outer = w.now.RepoOf(outer.Tree) {
		if watch := w.histories[w.moves.then(outer.Tree)]; watch != nil {
			defer func(begun time.Time) { w.askedGit += time.Since(begun) }(time.Now())
			for name, vouched := range watch.Vouches(w.runGit, asked) {
				if vouched {
					found[repo.Tree+"/"+name] = true
				}
			}
			break
		}
	}
	return found
}

func digest(path string, content []byte) string {
	return fmt.Sprintf("/%x", sha256.Sum256(append([]byte(path+"\x00"), content...)))
}

// settleEditor deals with the changes to an editor's directory with tracked files, which
// commands see through an overlay. What git switched to a version of the user's reaches
// the host; all else is kept out.
func (w *sweep) settleEditor(dir string, upper fs.FS) {
	repo := w.now.RepoOf(dir)
	written, modes := map[string][]byte{}, map[string]fs.FileMode{}
	_ = overlay.Walk(upper, ".", func(entry overlay.Entry) (err error) {
		path, mode := filepath.Join(dir, entry.Path), entry.Mode()
		small := mode.IsRegular() && entry.Size() <= paths.MaxSmall
		var content []byte
		if small {
			content, err = fs.ReadFile(upper, entry.Path)
		}
		// The layer outlasts a command, and the host may have moved on since.
		version := mode.String() + string(content)
		if err != nil || entry.IsDir() || w.accepted[path] == version {
			return nil
		}
		w.accepted[path] = version
		switch old, err := paths.ReadSmall(path); {
		case entry.Whiteout:
			w.settleDeletion(repo, dir, path)
		case !small:
			w.keeper.report(path, event.Dropped, "")
		case err != nil || !bytes.Equal(content, old):
			written[path], modes[path] = append([]byte{}, content...), 0o666|mode&0o111
		}
		return nil
	})
	var usersOwn map[string]bool
	if repo != nil {
		usersOwn = w.usersVersions(repo, written)
	}
	for _, path := range slices.Sorted(maps.Keys(written)) {
		if usersOwn[path] {
			w.switchTo(repo, path, written[path], modes[path])
		} else {
			w.keeper.keepOut(path, written[path])
		}
	}
}

func (w *sweep) settleDeletion(repo *index.Tracked, dir, path string) {
	if repo == nil {
		return
	}
	if repo.ID(path) == "" && !mustSave(repo, path) {
		w.switchTo(repo, path, nil, 0)
	}
	// As git would have, with its last file. That takes the overlay off, so no process may be left.
	if w.idle && !repo.HasSettings(dir) {
		w.keeper.removeIfEmpty(dir)
	}
}

// switchTo lets the version that it replaces come back later, as after git stash.
func (w *sweep) switchTo(repo *index.Tracked, path string, content []byte, mode fs.FileMode) {
	if old, err := paths.ReadSmall(path); err == nil {
		w.View.known.set(repo.Tree, usersOwn, digest(path, old), "")
	}
	w.keeper.switchTo(path, content, mode, mustSave(repo, path))
}

// mustSave reports whether there is a file that git could not bring back.
func mustSave(repo *index.Tracked, path string) bool {
	content, err := paths.ReadSmall(path)
	if err != nil {
		return !os.IsNotExist(err)
	}
	return !repo.Stores(repo.BlobID(content))
}
