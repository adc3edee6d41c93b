package workspace

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// checkedOut reports whether new settings at path are git's doing, and may stay:
// they are tracked files of a repository that a run cloned, or editor files in
// a version that their repository held before the run.
func (w *Sweep) checkedOut(path string) bool {
	repo := w.Survey.RepoOf(path)
	cloned := false
	for _, tree := range w.Found.Made {
		if paths.Within(path, tree) && len(tree) >= len(repo.Tree) {
			repo, cloned = git.Open(tree), true
		}
	}
	if !cloned && !IsEditor(filepath.Base(path)) {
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
func (w *Sweep) committedBefore(repo git.Repo, content []byte) bool {
	return repo.Stores(repo.BlobID(content), w.Since.preceded)
}

// Switch settles the changes to an editor folder with tracked files, which the
// run saw through an overlay whose upper layer is given. What git switched to a
// version that it held before reaches the host; all else is kept out.
func (w *Sweep) Switch(dir string, upper fs.FS) {
	repo := w.Survey.RepoOf(dir)
	var tracked map[string][]byte
	_ = fs.WalkDir(upper, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if tracked == nil {
			tracked = repo.Tracked(dir)
		}
		path := filepath.Join(dir, name)
		old, err := paths.ReadSmall(path)
		// What git cannot bring back is saved first.
		save := !os.IsNotExist(err) && (err != nil || !repo.Stores(repo.BlobID(old), paths.Exists))
		info, statErr := entry.Info()
		switch {
		case entry.Type()&fs.ModeCharDevice != 0: // a deletion
			if tracked[path] == nil && !save {
				w.Keeper.switchTo(path, nil, 0, false)
				// git would have removed the folder with its last file.
				w.Keeper.removeIfEmpty(dir)
			}
		case statErr == nil && info.Mode().IsRegular() && info.Size() <= paths.MaxSmall:
			content, readErr := fs.ReadFile(upper, name)
			if readErr != nil || err == nil && bytes.Equal(content, old) {
				return nil
			}
			if w.committedBefore(repo, content) {
				w.Keeper.switchTo(path, append([]byte{}, content...), 0o666|info.Mode()&0o111, save)
			} else {
				w.Keeper.keepOut(path, content)
			}
		default:
			w.Keeper.Findings = append(w.Keeper.Findings, Finding{Path: path, Outcome: Dropped})
		}
		return nil
	})
}
