package workspace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
)

// oldRemotesIn lists the places beside a git directory's config that may define a remote.
func oldRemotesIn(gitDir string) (found []string) {
	for _, name := range git.OldRemotes {
		dir := gitDir + "/" + name
		isEmpty := paths.Type(dir) == unix.DT_DIR && isEmptyDir(dir)
		if !isEmpty && paths.Exists(dir) {
			found = append(found, dir)
		}
	}
	return found
}

// vetOldRemotes moves out the remotes that a command has defined beside the config.
func (w *sweep) vetOldRemotes() {
	for _, gitDir := range w.now.GitDirs {
		then := w.moves.then(gitDir)
		isNew := !w.wasGitDir(gitDir) && !w.isUsers(gitDir+"/config")
		mayBeMovedIn := isNew || w.View.disposable[then] // which changes no file's times
		isNewAndBare := isNew && !strings.Contains(gitDir+"/", "/.git/")
		for _, dir := range oldRemotesIn(gitDir) {
			switch {
			case !mayBeMovedIn && !w.start.ChangedBelow(dir):
			case isNewAndBare && !createdAfter(dir, w.start): // a project's own folder may have such a name
				w.moveOut(gitDir + "/HEAD")
			default:
				w.vetOldRemote(dir, isNewAndBare)
			}
		}
	}
	w.settleDoubts()
}

// vetOldRemote leaves one that was there before the command, or that a project tracks as a fixture.
func (w *sweep) vetOldRemote(dir string, isNewAndBare bool) {
	version, repo := signature(dir), w.now.RepoOf(dir)
	if version == w.View.unmounted[dir] || version == w.accepted[dir] {
		return
	}
	inNewRepo := repo != nil && repo.Common == repo.GitDir && w.View.found.Repos[w.moves.then(repo.Tree)] == nil
	mayBeCloned := isNewAndBare && inNewRepo && git.HasFetched(paths.Disk, repo.GitDir)
	w.doubt(func(from origin) {
		switch {
		case from == checkedOut:
		case from == tracked && mayBeCloned:
			w.accepted[dir] = version
			w.tell(event.Gap("protect", event.CameWithClone, dir), event.Note(event.CameWithClone, dir, ""))
		default:
			w.moveOut(dir)
		}
	}, dir)
}

// tellUncopiedAddresses is tellAddresses for the settings that commands write directly: those
// of the repositories that runs made, and those that nothing protects.
func (w *sweep) tellUncopiedAddresses() {
	for _, dir := range w.now.GitDirs {
		then := w.moves.then(dir)
		existed := w.wasGitDir(dir)
		isMounted := existed && !w.View.disposable[then]
		isRunsOwn := !isMounted && !w.isUsers(git.CommonDir(dir)+"/config")
		for _, config := range configsIn(dir) {
			isNew := isRunsOwn && w.isNew(config) // its times say nothing, as it may have been moved here
			if !isNew && !w.isLeftOpen(config) {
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

// isLeftOpen reports whether commands can write a file because the policy unprotects it, or this host cannot protect it.
func (w *sweep) isLeftOpen(path string) bool {
	then := w.moves.then(path)
	isOpen := w.spec.IsUnprotected(then) || w.spec.IsUnenforced(then)
	return isOpen && w.spec.Mounts.At(then).WritesHost() && paths.Exists(path)
}

// withoutCopied leaves out the settings that the workspace's own repository had, as a copy of it has.
func (w *sweep) withoutCopied(changes []git.Change) []git.Change {
	own, _ := git.Changes("", w.spec.Mounts[w.View.RepoOf(w.View.workspace+"/.git").Common+"/config"].Content)
	return slices.DeleteFunc(changes, func(c git.Change) bool {
		return slices.ContainsFunc(own, func(other git.Change) bool { return other.Setting == c.Setting && slices.Equal(other.Values, c.Values) })
	})
}
