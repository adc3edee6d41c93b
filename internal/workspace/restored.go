package workspace

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
)

// NoteRestored is for a held file or directory that the user is about to put back. The sandboxes
// that are open now leave it there, for as long as it has that content.
func NoteRestored(stateDir, workspace, path, kept string) {
	if content := treeDigest(kept); content != "" {
		k := newKnown(stateDir)
		k.set(workspace, restored, path, fmt.Sprint(time.Now().UnixNano(), " ", content))
		k.save()
	}
}

// DisownRepos is for a command's file or directory that the user has put back. The commits and
// indexes of the repositories in it stay the command's work.
func DisownRepos(stateDir, path string) (failure error) {
	top := paths.Resolve(paths.Parent(path)).Path + "/" + filepath.Base(path)
	_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !git.IsGitDir(dir) {
			return nil //nolint:nilerr // git cannot read it either
		}
		repo := git.Repo{Tree: cmp.Or(git.TreeOf(dir), paths.Parent(dir)), GitDir: dir, Common: git.CommonDir(dir)}
		if repo.Common == dir {
			history.Disown(stateDir, repo).Close()
		}
		var entries []git.Entry
		repo.ScanIndex(func(e git.Entry) bool {
			entries = append(entries, git.Entry{Name: slices.Clone(e.Name)})
			return true
		})
		failure = cmp.Or(failure, DistrustIndex(stateDir, repo.Tree, entries))
		return nil
	})
	return failure
}

// isRestored reports whether a path is, or lies in, what the user has put back since Begin.
func (w *sweep) isRestored(path string) bool {
	for ; len(path) > 1; path = paths.Parent(path) {
		fact, _ := w.View.known.get(w.store.Workspace, restored, path)
		when, content, _ := strings.Cut(fact, " ")
		if at, err := strconv.ParseInt(when, 10, 64); err == nil && w.start.Reached(at) && content == treeDigest(path) {
			return true
		}
	}
	return false
}

// holdsOnlyRestored is isRestored for a directory whose entries may have come back one by one.
func (w *sweep) holdsOnlyRestored(path string) bool {
	if !w.View.known.has(w.store.Workspace, restored) {
		return false
	}
	if w.isRestored(path) {
		return true
	}
	entries, complete := paths.List(path, maxEntries)
	isOther := func(entry paths.Entry) bool { return !w.holdsOnlyRestored(path + "/" + entry.Name) }
	return complete && len(entries) > 0 && !slices.ContainsFunc(entries, isOther)
}

// treeDigest sums up the names, modes and content at and below a path. It is empty if a file
// cannot be read, or has a second name.
func treeDigest(top string) string {
	sum := sha256.New()
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		content, readable := hostContent(path)
		if entry.IsDir() {
			content = nil
		} else if !readable || HasHardLinks(path) {
			return fs.ErrInvalid
		}
		fmt.Fprintf(sum, "%q %v %o %q\n", path[len(top):], entry.Type(), paths.Disk.Lstat(path).Mode&0o100, content)
		return nil
	})
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
