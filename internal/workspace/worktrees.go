package workspace

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
)

// RemoveWorktree deletes a linked worktree and its record for a command's git, and returns
// what is gone. It first holds the covered files that git could not bring back. It leaves
// alone one that holds what others rely on, or in which a program outside is at work, such
// as an agent that would load the settings that a command puts there next.
func (g *Guard) RemoveWorktree(s *spec.Spec, tree string) (removed []string, events []event.Event) {
	repo := g.View.found.Repos[tree]
	if repo == nil || repo.GitDir == repo.Common || g.moves.now(tree) != tree || git.Open(tree) != repo.Repo {
		return nil, nil
	}
	parts := []string{tree, repo.GitDir}
	for _, dir := range parts {
		if !s.Mounts.At(dir).WritesHost() || s.Mounts.Has(dir) {
			return nil, nil
		}
	}
	if !g.View.coversOnlyItsOwn(s, parts) || isInUse(tree) {
		return nil, nil
	}

	w := sweep{Guard: g, spec: s, now: g.View.found, keeper: newKeeper(g.store)}
	var covered, files []string
	for path := range g.View.covered {
		if paths.WithinAny(path, parts) {
			covered = append(covered, path)
		}
	}
	pointers := []string{tree + "/.git", repo.GitDir + "/gitdir", repo.GitDir + "/commondir"}
	for _, top := range covered {
		_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			if !slices.Contains(pointers, path) {
				files = append(files, path)
			}
			return nil
		})
	}
	uncommitted := w.uncommitted(files)
	for _, path := range slices.Sorted(maps.Keys(uncommitted)) {
		if !uncommitted[path] {
			continue
		}
		if _, err := w.keeper.save(path, event.WorktreeRemoved); err != nil {
			return nil, nil
		}
		events = append(events, event.Note(event.WorktreeRemoved, path, ""))
	}
	for _, path := range covered {
		g.gone[path] = true
	}
	for _, dir := range parts {
		_ = inParent(dir, (*os.Root).RemoveAll) // git meets what is left, and says why
	}
	return parts, events[:min(len(events), maxTold)]
}

// coversOnlyItsOwn reports whether all that is covered in a worktree and its record is so for
// that worktree's sake: not for the policy's, the home's or another repository's.
func (v *View) coversOnlyItsOwn(s *spec.Spec, parts []string) bool {
	inside := func(path string) bool { return paths.WithinAny(path, parts) }
	own := map[string]bool{}
	for _, path := range slices.Concat(v.settings, slices.Collect(maps.Keys(v.covered))) {
		found := paths.Resolve(path)
		leadsIn := inside(found.Path) || slices.ContainsFunc(found.Links, func(link paths.Link) bool { return inside(link.Path) })
		if leadsIn && !inside(path) {
			return false
		}
		own[found.Path] = true
	}
	for tree, repo := range v.found.Repos {
		if named, _, loader := v.namedBy(repo.Repo); !inside(tree) && slices.ContainsFunc(slices.Concat(named, loader.Files), inside) {
			return false
		}
	}
	for path, origin := range s.Protected {
		isOthers := !own[path] || origin.Key != ""
		if isOthers && inside(path) {
			return false
		}
	}
	for path, m := range s.Mounts {
		isOthers := !own[path] || m.Key != "" || m.Cause == spec.Credentials
		if isOthers && inside(path) {
			return false
		}
	}
	return true
}

// isInUse reports whether a directory holds the working directory of a process in jail's
// own mount namespace.
func isInUse(dir string) bool {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	processes, _ := paths.List("/proc", maxEntries)
	return slices.ContainsFunc(processes, func(p paths.Entry) bool {
		if cwd, _ := os.Readlink("/proc/" + p.Name + "/cwd"); !paths.Within(cwd, dir) {
			return false
		}
		namespace, _ := os.Readlink("/proc/" + p.Name + "/ns/mnt")
		return namespace == own
	})
}
