package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// vetOldRemotes moves out the remotes that a command has defined beside the config.
func (w *sweep) vetOldRemotes() {
	for _, gitDir := range w.now.GitDirs {
		then := w.moves.then(gitDir)
		_, existed := slices.BinarySearch(w.View.found.GitDirs, then)
		isNew := !existed && !w.isUsers(gitDir+"/config")
		mayBeMovedIn := isNew || w.View.disposable[then] // which changes no file's times
		isNewAndBare := isNew && !strings.Contains(gitDir+"/", "/.git/")
		for _, name := range git.OldRemotes {
			dir := gitDir + "/" + name
			switch {
			case !mayBeMovedIn && !w.start.ChangedBelow(dir), !paths.Exists(dir):
			case paths.Type(dir) == unix.DT_DIR && isEmptyDir(dir):
			case isNewAndBare && !createdAfter(dir, w.start): // a project's own folder may have such a name
				w.moveOut(gitDir + "/HEAD")
			default:
				w.doubt(func(from origin) {
					if from != checkedOut { // projects track such as fixtures
						w.moveOut(dir)
					}
				}, dir)
			}
		}
	}
	w.settleDoubts()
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
			if !w.isNew(config) { // its times say nothing, as it may have been moved here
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
