package review

import (
	"fmt"
	"path"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/workspace"
)

// applyAsJailed applies changes so that later runs do not take the commits among them
// for the user's own, nor the entries of git's index.
func (s *session) applyAsJailed(changes []*stage.Change, out *Outcome) error {
	watches := map[string]*history.Watch{}
	var indexes []indexChange
	defer func() {
		for _, watch := range watches {
			watch.Close()
		}
	}()
	for _, c := range changes {
		if dir := commonDir(c); dir != "" && watches[dir] == nil {
			watches[dir] = history.Begin(state.State(s.getenv), git.Repo{Common: dir})
		}
		isSecretFile := c.Git == "" && c.Staged.IsFile() && names.Secrecy(c.To).Confidential()
		if isSecretFile && !s.set.MayHoldCredentials() {
			workspace.NoteContent(state.State(s.getenv), c.Root.Path(), path.Join(c.Root.Path(), c.To), c.Root.ReadStaged(c.Path))
		}
		if c.Git != "" && c.GitName() == "index" && c.Staged.IsFile() {
			entries, _ := stagedIndex(c)
			gitDir := path.Join(c.Root.Path(), c.Git)
			repo := git.Repo{Tree: treeOf(paths.Disk, gitDir, c.Root.Path()), GitDir: gitDir, Common: commonDir(c)}
			if err := workspace.DistrustIndex(state.State(s.getenv), repo.Tree, entries); err != nil {
				return fmt.Errorf("%w; no file was changed", err)
			}
			indexes = append(indexes, s.guards.indexChange(repo, entries))
		}
	}
	addresses, instructions := s.newAddresses(changes), s.changedInstructions(changes)
	if err := s.set.Apply(changes); err != nil {
		return err
	}
	s.noteMade(changes)
	out.Notes = slices.Concat(out.Notes, s.onlyInIndex(indexes), addresses, instructions)
	return nil
}

// noteMade records the repositories that have arrived as a command's, as a run does, so
// that later runs may delete them. One around a protected path of the user's is none.
func (s *session) noteMade(changes []*stage.Change) {
	protected, _ := s.set.Protection()
	var repos, settings []string
	isNew := map[string]bool{}
	for _, c := range changes {
		isNew[path.Join(c.Root.Path(), c.To)] = !c.Host.Exists()
	}
	for _, c := range changes {
		abs := path.Join(c.Root.Path(), c.To)
		dir := path.Dir(abs)
		if c.Host.Exists() || c.Root.Path() != s.Workspace || dir == s.Workspace {
			continue
		}
		isBare := c.Git == "" && path.Base(abs) == "HEAD" && git.IsGitDir(dir)
		isTree := path.Base(abs) == ".git" && isNew[git.Open(dir).GitDir+"/HEAD"]
		isRepo := isBare || isTree
		if isRepo && !paths.AnyUnder(protected, dir) {
			repos = append(repos, dir)
		}
		if protect.ByName(c.To) == c.To {
			settings = append(settings, abs)
		}
	}
	workspace.NoteMade(state.State(s.getenv), s.Workspace, repos, settings)
}

// commonDir returns the absolute path of the git folder that has the objects for a
// change to git's data, or "" for any other change.
func commonDir(c *stage.Change) string {
	if c.Git == "" {
		return ""
	}
	return path.Join(c.Root.Path(), relativeCommonDir(c))
}

// relativeCommonDir is commonDir from the change's root.
func relativeCommonDir(c *stage.Change) string {
	parent := path.Dir(c.Git)
	if path.Base(parent) != "worktrees" {
		return c.Git
	}
	// A project's folder or a submodule can have that name too.
	if pointer := path.Join(c.Git, "commondir"); len(c.Root.ReadStaged(pointer))+len(c.Root.ReadHost(pointer)) == 0 {
		return c.Git
	}
	return path.Dir(parent)
}
