package review

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/text"
)

// An indexChange is what a staged index and the host's have for the protected paths.
type indexChange struct {
	repo         git.Repo
	isProtected  func(name string, isLink bool) bool
	host, staged map[string][]byte
	// hostTrees and stagedTrees hold the folders that a sparse index lists as a whole.
	hostTrees, stagedTrees map[string]string
}

func (g guards) indexChange(repo git.Repo, staged []git.Entry) indexChange {
	named := slices.Concat(g.protected, g.scripts.Around(repo.Tree+"/.git"))
	c := indexChange{repo: repo, host: map[string][]byte{}, staged: map[string][]byte{}, hostTrees: map[string]string{}, stagedTrees: map[string]string{}}
	c.isProtected = func(name string, isLink bool) bool {
		abs := path.Join(repo.Tree, name)
		isProtected := protect.InIndex(name, isLink) || protect.Affects(abs, isLink, named)
		return isProtected && !paths.WithinAny(abs, g.unprotected)
	}
	into := func(files map[string][]byte, trees map[string]string) func(git.Entry) bool {
		return func(e git.Entry) bool {
			if name := string(e.Name); e.IsSparse() {
				trees[name] = string(e.ID)
			} else if !e.Gitlink && c.isProtected(name, e.IsLink()) {
				files[name] = bytes.Clone(e.ID)
			}
			return true
		}
	}
	slices.Values(staged)(into(c.staged, c.stagedTrees))
	if len(c.staged)+len(c.stagedTrees) > 0 {
		repo.ScanIndex(into(c.host, c.hostTrees))
	}
	return c
}

// onlyInIndex tells of the entries whose content is not on disk. No patch shows them, and
// the user's next commit would make them pass for theirs.
func (s *session) onlyInIndex(indexes []indexChange) (notes []string) {
	entries := map[string][]byte{}
	for _, c := range indexes {
		add := func(name string, id []byte) { // an entry in a sparse folder may be a link
			if c.isProtected(name, true) && !bytes.Equal(id, c.host[name]) {
				entries[path.Join(c.repo.Tree, name)] = id
			}
		}
		for name, id := range c.staged {
			add(name, id)
		}
		if !c.repo.SparseChanges(c.hostTrees, c.stagedTrees, sandbox.GitRunner{Environ: s.environ()}.Run, add) {
			notes = append(notes, "git's sparse index now lists folders that jail cannot look into; check git diff --cached before you commit")
		}
	}
	repo := git.Open(s.Workspace)
	for _, abs := range slices.Sorted(maps.Keys(entries)) {
		content := []byte(paths.Disk.Lstat(abs).Target)
		if len(content) == 0 {
			content, _ = paths.ReadSmall(abs)
		}
		if !paths.Exists(abs) || !bytes.Equal(entries[abs], repo.BlobID(content)) {
			notes = append(notes, fmt.Sprintf("git's index now has a version of the protected %s that is not the one on disk; look before you commit or check it out", text.Quote(s.name(abs))))
		}
	}
	return abridge(notes, "and so for ", "more protected file")
}
