package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/text"
)

// oldRemote returns the folder that holds the item, if git looks there for a remote that its
// config lacks.
func (g guards) oldRemote(it *item) string {
	if !isData(it.Staged) {
		return ""
	}
	for at := it.abs; len(at) > len(it.Root.Path()); at = path.Dir(at) {
		if !slices.Contains(git.OldRemotes, strings.ToLower(path.Base(at))) {
			continue
		}
		if dir := path.Dir(at); path.Base(dir) == ".git" || git.IsGitDir(dir) || git.IsGitDirIn(g.staged, dir) {
			return at
		}
	}
	return ""
}

// newAddresses tells of the remotes in the config files that are about to arrive,
// but for a new clone's origin.
func (s *session) newAddresses(changes []*stage.Change) (notes []string) {
	for _, c := range changes {
		isConfig := c.Git != "" && slices.Contains([]string{"config", "config.worktree"}, c.GitName())
		if !isConfig || !c.Staged.IsFile() {
			continue
		}
		gitDir := path.Dir(c.Abs())
		settings, _ := git.Changes(string(c.Root.ReadHost(c.Path)), string(c.Root.ReadStaged(c.Path)))
		var remotes []string
		for _, setting := range settings {
			if setting.Key() == "remote.*.url" {
				remotes = append(remotes, setting.Subsection)
			}
		}
		remotes = append(remotes, git.Remotes(commonDir(c))...)
		older, _ := paths.List(treeOf(s.guards.staged, gitDir, s.Workspace), 1)
		if !c.Host.Exists() && len(older) == 0 && git.HasFetched(s.guards.staged, gitDir) {
			settings = git.WithoutOrigin(settings)
		}
		for _, setting := range settings {
			for _, address := range setting.NewAddresses(remotes) {
				shown, _ := names.WithoutUserinfo(address)
				notes = append(notes, fmt.Sprintf("%s sets git's %s to %s", text.Quote(s.name(c.Abs())), text.Quote(setting.FullKey()), text.Quote(shown)))
			}
		}
	}
	return abridge(notes, "and ", "more such setting")
}
