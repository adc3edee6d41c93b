package review

import (
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/stage"
)

// A stagedRepo is a repository in which a staged ref, HEAD or stash names an id that
// none of the host's does.
type stagedRepo struct {
	root *stage.Root
	// dir is its common git folder, relative to the root.
	dir string
	// onHost is false for a repository that a command made.
	onHost   bool
	hostTips map[string]bool
	tips     []stagedTip
}

// A stagedTip is an id, and the ref or file that names it.
type stagedTip struct{ name, id string }

func (s *session) stagedRepos(items []*item) (repos []*stagedRepo) {
	inRepo := func(it *item) string { return commonDir(it.Change) }
	for _, group := range groupBy(items, inRepo) {
		first := group[0]
		r := &stagedRepo{root: first.Root, dir: relativeCommonDir(first.Change), hostTips: map[string]bool{}}
		if r.onHost = r.root.ReadHost(path.Join(r.dir, "HEAD")) != nil; r.onHost {
			r.hostTips = history.Tips(git.Repo{Common: inRepo(first)})
		}
		// ORIG_HEAD and its like come last, so that a commit goes by its branch's name.
		isRef := func(it *item) bool { return strings.HasPrefix(it.GitName(), "refs/") }
		for _, it := range slices.Concat(filter(group, isRef), filter(group, func(it *item) bool { return !isRef(it) })) {
			for _, id := range it.namedIDs() {
				if !r.hostTips[id] {
					r.tips = append(r.tips, stagedTip{strings.TrimPrefix(it.Path, r.dir+"/"), id})
				}
			}
		}
		if len(r.tips) > 0 {
			repos = append(repos, r)
		}
	}
	return repos
}

// namedIDs returns the ids that a staged ref, HEAD or list of them names.
func (it *item) namedIDs() (ids []string) {
	name := it.GitName()
	switch {
	case it.Ref != nil:
		ids = git.LineIDs([]byte(it.Ref.Staged))
	case !it.Staged.IsFile():
	case strings.HasPrefix(name, "reftable/"):
		ids, _ = git.ReftableIDs(it.Root.ReadStaged(it.Path))
	case name == "packed-refs", name == stage.StashLog, strings.HasPrefix(name, "refs/"), strings.HasSuffix(name, "HEAD") && path.Dir(name) == ".":
		ids = git.LineIDs(it.Root.ReadStaged(it.Path))
	}
	return ids
}
