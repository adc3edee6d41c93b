package history

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// ErrNoGit is a Runner's error on a host without git.
var ErrNoGit = errors.New("git is not installed")

// NewGitlinks returns the paths at which commits have added or changed a gitlink, from Begin,
// Resume or the last call until the last Settle. Those of a killed run count too. It runs git
// only if there are new tips. With an error come the paths found so far.
//
// While a command runs, git may be half way through. So a failure then waits for the next call.
func (w *Watch) NewGitlinks(run Runner, idle bool) (names []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		return nil, nil
	}
	if w.last.isLike(w.asked) && len(w.inherited) == 0 {
		return nil, nil
	}
	now, old := w.last.tips(), map[string]bool{}
	if w.asked != nil && !w.last.deepens(w.asked) {
		old = w.asked.tips()
	}
	for _, id := range w.inherited {
		delete(old, id)
	}
	maps.DeleteFunc(now, func(id string, _ bool) bool { return old[id] })
	names, err = gitlinksBetween(&graph{run: run, repo: w.repo}, old, now)
	if err == nil && !w.last.complete {
		err = errors.New("a ref is a link, or cannot be read")
	}
	if err == nil || idle {
		w.asked, w.inherited = w.last, nil
	}
	if !idle || errors.Is(err, ErrNoGit) {
		return names, nil
	}
	return names, err
}

func (s *snapshot) isLike(other *snapshot) bool {
	return other != nil && s.digest == other.digest && s.complete == other.complete && !s.deepens(other)
}

// deepens reports whether a shallow history has lost a cut, so that old tips lead to new commits.
func (s *snapshot) deepens(before *snapshot) bool {
	return slices.ContainsFunc(before.cuts, func(id string) bool {
		_, kept := slices.BinarySearch(s.cuts, id)
		return !kept
	})
}

// gitlinksBetween reads the commits that only the added tips lead to. Of a merge it needs
// only what no parent has.
func gitlinksBetween(g *graph, old, added map[string]bool) (names []string, err error) {
	if len(added) == 0 {
		return nil, nil
	}
	revisions := slices.Collect(maps.Keys(added))
	for id := range old {
		revisions = append(revisions, "^"+id)
	}
	args := []string{"log", "--format=", "--raw", "-c", "--root", "--no-renames", "--no-abbrev", "--ignore-submodules=none", "-z"}
	out, err := g.ask(revisions, append(args, "--stdin")...)
	// An old tip may be missing. A new one may not, as a later command could bring its commit.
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
	for id := range ids {
		peeled = append(peeled, id+"^{}")
	}
	out, err := g.ask(peeled, "cat-file", "--batch-check=%(objectname)")
	return err == nil && !strings.Contains(string(out), "missing")
}
