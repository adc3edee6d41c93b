package history

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// ErrNoGit is a Runner's error on a host without git.
var ErrNoGit = errors.New("git is not installed")

// Cached returns a Runner that asks each question once, as the work trees of a repository all
// have the same. It keeps only the answers about the last repository.
func (run Runner) Cached() Runner {
	type answer struct {
		out []byte
		err error
	}
	var common string
	var answers map[string]answer
	return func(repo git.Repo, stdin []byte, args ...string) ([]byte, error) {
		if answers == nil || repo.Common != common {
			common, answers = repo.Common, map[string]answer{}
		}
		question := strings.Join(args, " ") + "\n" + string(stdin)
		a, known := answers[question]
		if !known {
			a.out, a.err = run(repo, stdin, args...)
			answers[question] = a
		}
		return a.out, a.err
	}
}

// NewGitlinks returns the paths at which commits have added or changed a gitlink, from Begin,
// Resume or the last call until the last Settle. Those of a killed run count too. It runs git
// only if there are new tips. With an error come the paths found so far.
//
// While a command runs, git may be half way through. So a failure then waits until the tips
// change again, or the sandbox is idle.
func (w *Watch) NewGitlinks(run Runner, idle bool) (names []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		return nil, nil
	}
	if w.last.isLike(w.asked) && len(w.inherited.tips) == 0 {
		return nil, nil
	}
	if !idle && w.last.isLike(w.failed) {
		return nil, nil
	}
	// A tip that git may prune need not exist, so it does not count as read once a ref names it.
	var seen, old map[string]bool
	if w.asked != nil {
		seen, old = w.asked.tips(), w.asked.keptTips()
	}
	for _, id := range w.inherited.tips {
		delete(seen, id)
		delete(old, id)
	}
	from, added := w.last.tips(), w.last.keptTips()
	maps.DeleteFunc(added, func(id string, _ bool) bool { return old[id] })
	maps.DeleteFunc(from, func(id string, _ bool) bool { return seen[id] && !added[id] })
	if w.asked != nil && w.last.deepens(w.asked) {
		from, old = w.last.tips(), nil
	}
	if !looseWithoutGitlinks(w.repo.Common+"/objects", from, old) {
		names, err = gitlinksBetween(&graph{run: run, repo: w.repo}, from, old, added)
	}
	if err == nil && !w.last.complete {
		err = errors.New("a ref is a link, or cannot be read")
	}
	w.failed = w.last
	if err == nil || idle {
		w.clearBacklog()
		w.asked, w.failed, w.inherited = w.last, nil, backlog{}
	}
	if !idle || errors.Is(err, ErrNoGit) {
		return names, nil
	}
	return names, err
}

func (s *snapshot) isLike(other *snapshot) bool {
	if other == nil || !slices.EqualFunc(s.kept, other.kept, bytes.Equal) { // the digest does not tell which file has an id
		return false
	}
	return s.digest == other.digest && s.complete == other.complete && !s.deepens(other)
}

// deepens reports whether a shallow history has lost a cut, so that old tips lead to new commits.
func (s *snapshot) deepens(before *snapshot) bool {
	return slices.ContainsFunc(before.cuts, func(id string) bool {
		_, kept := slices.BinarySearch(s.cuts, id)
		return !kept
	})
}

// looseWithoutGitlinks reports whether it is certain, without git, that no commit between the
// tips has a gitlink. That spares a sandbox for each small repository that a test suite makes.
func looseWithoutGitlinks(objectDir string, from, old map[string]bool) bool {
	const maxObjects = 64
	packs, listed := paths.List(objectDir+"/pack", 1)
	if !listed || len(packs) > 0 || paths.Exists(git.AlternatesFile(objectDir)) { // git prefers a packed object
		return false
	}
	objects := git.Objects{}
	for queue := slices.Collect(maps.Keys(from)); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if objects[id].Type != "" {
			continue
		}
		if len(objects) == maxObjects || !git.IsID(id) {
			return false
		}
		o := readLoose(objectDir, id)
		objects[id] = o
		switch o.Type {
		case "tag":
			queue = append(queue, o.Parents()...)
		case "commit":
			queue = append(queue, slices.DeleteFunc(o.Parents(), func(parent string) bool { return old[parent] })...)
			queue = append(queue, o.Tree())
		default:
			subtrees, plain := subtreesOf(objects, id)
			if !plain {
				return false
			}
			queue = append(queue, subtrees...)
		}
	}
	return true
}

// subtreesOf also reports whether id is a tree that has only files and links besides. Git takes
// any other mode for a gitlink.
func subtreesOf(objects git.Objects, id string) (subtrees []string, plain bool) {
	entries, plain := objects.Entries(id)
	for _, entry := range entries {
		switch entry.Mode & unix.S_IFMT {
		case unix.S_IFREG, unix.S_IFLNK:
		case unix.S_IFDIR:
			subtrees = append(subtrees, entry.ID)
		default:
			return nil, false
		}
	}
	return subtrees, plain
}

// gitlinksBetween reads the commits that the tips in from lead to, and the old ones do not.
// Of a merge it needs only what no parent has.
func gitlinksBetween(g *graph, from, old, added map[string]bool) (names []string, err error) {
	if len(from) == 0 {
		return nil, nil
	}
	revisions := slices.Sorted(maps.Keys(from)) // sorted for Runner.Cached
	for _, id := range slices.Sorted(maps.Keys(old)) {
		revisions = append(revisions, "^"+id)
	}
	args := []string{"log", "--format=", "--raw", "-c", "--root", "--no-renames", "--no-abbrev", "--ignore-submodules=none", "-z"}
	out, err := g.ask(revisions, append(args, "--stdin")...)
	// An old or prunable tip may be missing. An added one may not, as a later command could bring its commit.
	if err != nil && len(out) == 0 && hasAll(g, added) {
		out, err = g.ask(revisions, append(args, "--ignore-missing", "--stdin")...)
	}
	// A change is a colon and a mode for each parent, then the new mode, and more. Its path follows.
	var change string
	for field := range strings.SplitSeq(string(out), "\x00") {
		if change == "" {
			change = strings.TrimSpace(field)
			continue
		}
		if words, parents := strings.Fields(change), strings.Count(change, ":"); parents < len(words) && words[parents] == "160000" {
			names = append(names, field)
		}
		change = ""
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func hasAll(g *graph, ids map[string]bool) bool {
	var peeled []string
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		peeled = append(peeled, id+"^{}")
	}
	out, err := g.ask(peeled, "cat-file", "--batch-check=%(objectname)")
	return err == nil && !strings.Contains(string(out), "missing")
}
