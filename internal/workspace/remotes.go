package workspace

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// vetOldRemotes moves out the remotes that a command has defined beside the config.
func (w *sweep) vetOldRemotes() {
	for _, gitDir := range w.now.GitDirs {
		// A project's folder that has come to look like a bare repository may have such names.
		if _, was := slices.BinarySearch(w.View.found.GitDirs, w.moves.then(gitDir)); !was && filepath.Base(gitDir) != ".git" {
			continue
		}
		for _, name := range git.OldRemotes {
			dir := gitDir + "/" + name
			if !w.start.ChangedBelow(dir) {
				continue
			}
			if entries, _ := paths.List(dir, 1); len(entries) > 0 || paths.Type(dir) != unix.DT_DIR {
				w.moveOut(dir)
			}
		}
	}
}

// tellUncopiedAddresses is tellAddresses for the repositories that runs made, whose
// settings commands write directly.
func (w *sweep) tellUncopiedAddresses() {
	for _, dir := range w.now.GitDirs {
		then := w.moves.then(dir)
		_, existed := slices.BinarySearch(w.View.found.GitDirs, then)
		if existed && !w.View.disposable[then] {
			continue
		}
		if common := git.CommonDir(dir); w.isUsers(common + "/config") {
			continue
		}
		for _, config := range configsIn(dir) {
			isAsBefore := existed && !w.start.Changed(config) // a move changes no file's times
			if isAsBefore || !w.isNew(config) {
				continue
			}
			before, told := w.toldConfigs[config]
			if !told {
				before = w.View.contents[w.moves.then(config)]
			}
			content, _ := paths.ReadSmall(config)
			changes, _ := git.Changes(before, string(content))
			if !existed && !told && git.HasFetched(paths.Disk, dir) && !w.holdsOlderFiles(treeOf(dir)) {
				changes = git.WithoutOrigin(changes)
			}
			if !existed {
				changes = w.withoutCopied(changes)
			}
			w.toldConfigs[config] = string(content)
			w.keeper.tellAddresses(config, changes, w.last.Args)
		}
	}
}

// withoutCopied leaves out the settings that the workspace's own repository had, as a copy of it has.
func (w *sweep) withoutCopied(changes []git.Change) []git.Change {
	own, _ := git.Changes("", w.spec.Mounts[w.View.RepoOf(w.View.workspace+"/.git").Common+"/config"].Content)
	return slices.DeleteFunc(changes, func(c git.Change) bool {
		return slices.ContainsFunc(own, func(other git.Change) bool { return other.Setting == c.Setting && slices.Equal(other.Values, c.Values) })
	})
}
