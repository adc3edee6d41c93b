// Package workspace finds the files in a workspace that git, editors, agents and jail
// act on unasked, and its secrets. After each command it moves out the new ones.
package workspace

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
)

// Look surveys the directories that a draft grants. gitDir is the workspace's, if that
// is granted apart from it.
func Look(d *plan.Draft, stateDir, gitDir string, userGit []git.Setting) (*Survey, plan.Findings) {
	draft := d.Spec()
	s := &Survey{
		store: Store{stateDir, draft.Project}, home: draft.Home, userGit: userGit, taken: now(), budget: gitEntries, Worktrees: map[string]string{},
		seen: map[string]bool{}, present: map[string]bool{}, complete: map[string]bool{}, wasEmpty: map[string]bool{},
	}
	if draft.Workspace != "" {
		s.known = s.store.Recall()
	}
	seeds, unsearchable := s.seeds(d)
	if draft.Workspace != "" {
		s.look(draft.Workspace, paths.Under(seeds, draft.Workspace))
	}
	for _, dir := range draft.Granted {
		if m := draft.Mounts[dir]; m.Dir && !m.Device && dir != gitDir && !paths.Within(dir, draft.Workspace) {
			s.look(dir, paths.Under(seeds, dir))
		}
	}
	for _, repo := range s.Repos {
		s.found.Folders = append(s.found.Folders, repo.Tree)
	}
	s.found.Hidden = s.untrackedEnvFiles(d)
	tracks := func(path string) bool { return len(s.RepoOf(path).Tracked(path)) > 0 }
	return s, plan.Findings{Settings: s.settings, Unsearchable: unsearchable, Secrets: s.found.Hidden, Worktrees: s.Worktrees, Tracks: tracks}
}

// seeds lists the directories to look into however deep they are, and the .git of
// those that cannot be entered.
func (s *Survey) seeds(d *plan.Draft) (seeds, unsearchable []string) {
	draft := d.Spec()
	wanted := slices.Concat(draft.Granted, s.known.Folders)
	for dir := draft.Dir; dir != draft.Workspace && draft.Workspace != ""; dir = filepath.Dir(dir) {
		wanted = append(wanted, dir)
	}
	for _, path := range s.known.Hidden {
		wanted = append(wanted, filepath.Dir(path))
	}
	for _, dir := range wanted {
		if pointer := d.Resolve(dir + "/.git"); errors.Is(pointer.Err, unix.EACCES) {
			unsearchable = append(unsearchable, pointer.Path)
		}
		if found := d.Resolve(dir); found.IsDir() && len(found.Links) == 0 {
			seeds = append(seeds, dir)
		}
	}
	slices.Sort(seeds)
	return seeds, unsearchable
}

func (s *Survey) untrackedEnvFiles(d *plan.Draft) (untracked []string) {
	draft := d.Spec()
	byRepo, names := map[git.Repo][]string{}, map[string]string{}
	for _, path := range slices.Concat(s.known.Hidden, s.envFiles) {
		// Where a link leads out of the grant, the grants decide about its target.
		switch found := d.Resolve(path); {
		case !paths.WithinAny(found.Path, draft.Granted), paths.WithinAny(path, draft.Unhidden), names[found.Path] != "":
		case errors.Is(found.Err, unix.EACCES):
			untracked = append(untracked, path)
		case found.Is(unix.S_IFREG):
			repo := s.RepoOf(found.Path)
			byRepo[repo], names[found.Path] = append(byRepo[repo], found.Path), path
		}
	}
	for repo, files := range byRepo {
		tracked := repo.Tracked(files...)
		for _, file := range files {
			if !s.trulyTracked(repo, names[file], tracked[file]) {
				untracked = append(untracked, names[file])
			}
		}
	}
	slices.Sort(untracked)
	return untracked
}

// trulyTracked allows for a command having added a hidden file to the index, where
// it then has the id of other content, most likely of none.
func (s *Survey) trulyTracked(repo git.Repo, path string, id []byte) bool {
	if id == nil {
		return false
	}
	if !slices.Contains(s.known.Hidden, path) && !slices.Equal(id, repo.BlobID(nil)) {
		return true
	}
	content, err := paths.ReadSmall(path)
	return err == nil && slices.Equal(id, repo.BlobID(content))
}

// Stale reports whether another survey might find something else.
func (s *Survey) Stale(planned *spec.Spec) bool {
	modified := func(path string) bool { return modifiedAfter(path, s.taken) }
	gitDirModified := func(dir string) bool { return modified(dir) || modified(dir+"/worktrees") || modified(dir+"/modules") }
	for path, m := range planned.Mounts {
		if m.Cover && !paths.Exists(path) {
			return true
		}
	}
	return slices.ContainsFunc(planned.Absent, paths.Exists) || slices.ContainsFunc(s.folders, modified) || slices.ContainsFunc(s.gitDirs, gitDirModified) ||
		slices.ContainsFunc(planned.Missing, paths.Exists) || slices.ContainsFunc(slices.Collect(maps.Keys(planned.Listed)), modified)
}

// remember adds to what the workspace's store knows. Without a place to store it,
// runs go on with what a survey alone finds.
func (s *Survey) remember(planned *spec.Spec, found Memory) {
	granted := func(dir string) bool { return slices.Contains(planned.Granted, dir) } // those are always looked into
	found.Folders, found.Made = slices.DeleteFunc(found.Folders, granted), slices.DeleteFunc(found.Made, granted)
	if planned.Workspace != "" {
		_ = s.store.Remember(&s.known, found)
	}
}
