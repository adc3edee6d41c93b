package workspace

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
)

// An origin says where new files come from.
type origin uint8

const (
	unknown origin = iota
	// tracked files are in git's index, which commands write.
	tracked
	// checkedOut files have content that the user had at their paths.
	checkedOut
)

// A doubt is about paths whose fate depends on their origin.
type doubt struct {
	paths  []string
	settle func(origin)
}

// doubt puts off a decision, so that git is asked once for each repository.
func (w *sweep) doubt(settle func(origin), paths ...string) {
	repo := w.now.RepoOf(paths[0])
	if repo == nil {
		settle(unknown)
		return
	}
	if w.doubts == nil {
		w.doubts = map[string][]doubt{}
	}
	w.doubts[repo.Tree] = append(w.doubts[repo.Tree], doubt{paths, settle})
}

func (w *sweep) settleDoubts() {
	for _, tree := range slices.Sorted(maps.Keys(w.doubts)) {
		repo, doubts := w.now.Repos[tree], w.doubts[tree]
		files, inIndex := make([]map[string]history.File, len(doubts)), map[string]bool{}
		for i, d := range doubts {
			files[i] = filesAt(repo, d.paths)
			for path := range files[i] {
				inIndex[path] = false
			}
		}
		// A checkout writes the index last.
		midCheckout := paths.Exists(repo.GitDir + "/index.lock")
		repo.ScanIndex(func(e git.Entry) bool {
			if _, wanted := inIndex[tree+"/"+string(e.Name)]; wanted {
				inIndex[tree+"/"+string(e.Name)] = true
			}
			return true
		})
		asked := map[string]history.File{}
		for _, some := range files {
			if midCheckout || allIn(some, inIndex) {
				maps.Copy(asked, some)
			}
		}
		usersOwn := w.usersVersions(repo, asked)
		for i, d := range doubts {
			switch {
			case allIn(files[i], usersOwn):
				d.settle(checkedOut)
			case allIn(files[i], inIndex):
				d.settle(tracked)
			default:
				d.settle(unknown)
			}
		}
	}
	w.doubts = nil
}

func allIn(files map[string]history.File, set map[string]bool) bool {
	for path := range files {
		if !set[path] {
			return false
		}
	}
	return len(files) > 0
}

// filesAt returns the files at and below some paths, and those that their links lead to in
// the work tree. It returns nil if there are very many, or one cannot be listed.
func filesAt(repo *index.Tracked, queue []string) map[string]history.File {
	const most = 4096
	files := map[string]history.File{}
	visit := func(path string, entry fs.DirEntry, err error) error {
		if _, done := files[path]; err != nil || entry.IsDir() || done {
			return err
		}
		if len(files) == most {
			return fs.ErrInvalid
		}
		files[path] = history.File{}
		if target, err := os.Readlink(path); err == nil {
			files[path] = history.File{ID: string(repo.BlobID([]byte(target))), IsLink: true}
			found := paths.Resolve(path)
			for _, link := range found.Links {
				queue = append(queue, link.Path)
			}
			if found.Exists() {
				queue = append(queue, found.Path)
			}
		} else if content, err := paths.ReadSmall(path); err == nil && !HasHardLinks(path) {
			files[path] = history.File{ID: string(repo.BlobID(content))}
		}
		return nil
	}
	for walked := map[string]bool{}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !walked[next] {
			walked[next] = true
			if !paths.Within(next, repo.Tree) || filepath.WalkDir(next, visit) != nil {
				return nil
			}
		}
	}
	return files
}

// isCheckoutOf reports whether one of filesAt has a blob's content, even if git has converted its line ends.
func isCheckoutOf(repo *index.Tracked, id []byte, path string, file history.File) bool {
	if file.ID == string(id) {
		return true
	}
	if file.ID == "" || file.IsLink {
		return false
	}
	content, err := paths.ReadSmall(path)
	return err == nil && bytes.Equal(id, repo.BlobID(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// usersVersions returns those of a repository's files whose content the user had at that
// path, on the disk or in a commit.
func (w *sweep) usersVersions(repo *index.Tracked, files map[string]history.File) map[string]bool {
	hadOnDisk, others := map[string]bool{}, map[string]history.File{}
	for path, file := range files {
		if _, had := w.View.known.get(repo.Tree, usersOwn, digest(path, file)); had && file.ID != "" {
			hadOnDisk[path] = true
		} else {
			others[path] = file
		}
	}
	found := w.committedVersions(repo, others)
	maps.Copy(found, hadOnDisk)
	return found
}

// committedVersions returns those that are in a commit that no jailed command made. For a
// clone that a run made, the commits are those of the repository around it.
func (w *sweep) committedVersions(repo *index.Tracked, files map[string]history.File) map[string]bool {
	var watch *history.Watch
	for tree, other := range w.View.found.Repos {
		if other.Common == w.moves.then(repo.Common) && w.histories[tree] != nil {
			watch = w.histories[tree]
		}
	}
	for outer := repo; outer != nil && watch == nil; outer = w.now.RepoOf(outer.Tree) {
		watch = w.histories[w.moves.then(outer.Tree)]
	}
	found, asked := map[string]bool{}, map[string]history.File{}
	for path, file := range files {
		if file.ID != "" {
			asked[path[len(repo.Tree)+1:]] = file
		}
	}
	if watch != nil {
		begun := time.Now()
		for name := range watch.Vouches(w.runGit, asked) {
			found[repo.Tree+"/"+name] = true
		}
		w.askedGit += time.Since(begun)
	}
	return found
}
