package workspace

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/overlay"
)

func digest(path string, file history.File) string {
	return contentDigest(path, fmt.Append(nil, file))
}

// settleEditor deals with the changes to an editor's directory with tracked files, which
// commands see through an overlay. What git switched to a version of the user's reaches
// the host; all else is kept out.
func (w *sweep) settleEditor(dir string, upper fs.FS, keepOut func(path, name string)) {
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
		if !small {
			version += fmt.Sprint(entry.Size(), entry.ModTime())
		}
		if err != nil || entry.IsDir() || w.accepted[path] == version {
			return nil
		}
		w.accepted[path] = version
		switch old, err := paths.ReadSmall(path); {
		case entry.Whiteout:
			w.settleDeletion(repo, dir, path)
		case !small:
			keepOut(path, entry.Path)
		case err != nil || !bytes.Equal(content, old):
			written[path], modes[path] = append([]byte{}, content...), 0o666|mode&0o111
		}
		return nil
	})
	var usersOwn map[string]bool
	if repo != nil {
		files := map[string]history.File{}
		for path, content := range written {
			files[path] = history.File{ID: string(repo.BlobID(content))}
		}
		usersOwn = w.usersVersions(repo, files)
	}
	for _, path := range slices.Sorted(maps.Keys(written)) {
		if usersOwn[path] {
			w.switchTo(repo, path, written[path], modes[path])
		} else {
			keepOut(path, path[len(dir)+1:])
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
		w.View.known.set(repo.Tree, usersOwn, digest(path, history.File{ID: string(repo.BlobID(old))}), "")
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
