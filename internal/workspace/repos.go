package workspace

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/state"
)

// vetPointer deals with a .git that a command may have made or changed.
func (w *sweep) vetPointer(tree string) {
	pointer := tree + "/.git"
	if !w.commandCouldWrite(pointer) || w.isUsers(pointer) {
		return
	}
	repo, isStray := git.Open(tree), w.search().isStrayPointer(tree)
	then := w.moves.then(tree)
	isNew := !w.View.disposable[then] || w.View.found.Repos[then] == nil
	w.breakHardLink(pointer)
	switch {
	case w.isHarmlessPointer(tree):
		return
	case isStray && w.live && !git.IsGitDir(repo.GitDir): // git writes it first, and so far it leads to no settings
	case isStray:
		w.moveOut(pointer)
	case isNew && w.containsCoveredPath(tree), w.posesAsWorktree(tree, repo):
		if w.actOrPostpone(pointer) {
			w.makeSearchable(tree)
			w.makeSearchable(pointer)
			w.keeper.moveOut(pointer, event.RepoAroundCovered)
		}
	case isNew && !w.hadUsersSettings(tree):
		w.made[tree], w.madeWorktrees[tree] = true, isLinkedWorktree(repo)
		if !w.isUsersGitDir(repo.GitDir) {
			w.View.known.set(w.moves.now(w.View.workspace), made, tree, repo.GitDir)
		}
	}
	if isNew && !w.live && paths.Exists(pointer) && w.widensLaterRuns(tree) {
		w.tell(event.Note(event.BecameRepository, tree, ""))
	}
}

func isLinkedWorktree(repo git.Repo) bool {
	return filepath.Base(filepath.Dir(repo.GitDir)) == "worktrees"
}

// posesAsWorktree reports whether a folder with a covered file has become a linked worktree.
// Git adds one only in an empty folder, and removes it with all that is in it.
func (w *sweep) posesAsWorktree(tree string, repo git.Repo) bool {
	then := w.moves.then(tree)
	if !isLinkedWorktree(repo) || w.madeWorktrees[tree] || w.gone[then+"/.git"] {
		return false
	}
	if w.View.disposable[then] && isLinkedWorktree(w.View.RepoOf(then+"/.git")) {
		return false
	}
	return len(w.spec.Mounts.Below(then)) > 0
}

// widensLaterRuns reports whether a new work tree may take in folders that were workspaces of
// their own. A folder that is granted may get those later.
func (w *sweep) widensLaterRuns(tree string) bool {
	wasInRepo := state.Repository(paths.Parent(tree), paths.Resolve(w.spec.Home).Path) != ""
	if wasInRepo || !w.start.Changed(tree+"/.git") {
		return false
	}
	entries, _ := paths.List(tree, maxEntries)
	isOtherGrant := tree != w.spec.Workspace && slices.Contains(w.spec.Granted, tree)
	return isOtherGrant || slices.ContainsFunc(entries, func(entry paths.Entry) bool {
		return entry.Type == unix.DT_DIR && entry.Name != ".git" && !createdAfter(tree+"/"+entry.Name, w.start)
	})
}

// containsCoveredPath reports whether a directory in the workspace holds a path that the
// policy hides or protects. From inside, a new repository there would be the
// workspace, without the outer one's rules.
func (w *sweep) containsCoveredPath(dir string) bool {
	s, dir := w.spec, w.moves.then(dir)
	if dir == s.Project || !paths.Within(dir, s.Project) {
		return false
	}
	inDir := func(path string) bool {
		return paths.Within(filepath.Clean(s.Absolute(path)), dir) || paths.Within(paths.Resolve(s.Absolute(path)).Path, dir)
	}
	return slices.ContainsFunc(s.Policy.Hide, inDir) || slices.ContainsFunc(s.Policy.Protect, inDir)
}

// hadUsersSettings reports whether a folder had settings of the user's. It is then no clone,
// whatever git init says.
func (w *sweep) hadUsersSettings(dir string) bool {
	dir = w.moves.then(dir)
	return paths.AnyUnder(w.View.settings, dir) || slices.Contains(w.spec.Granted, dir)
}

// isClone reports whether a run made a work tree, from some other repository.
func (w *sweep) isClone(repo *index.Tracked) bool {
	if !w.made[repo.Tree] && !w.View.disposable[w.moves.then(repo.Tree)] {
		return false
	}
	config, _ := paths.ReadSmall(repo.Common + "/config")
	settings, _ := git.Parse(string(config))
	fetched := git.Last(settings, "remote.*.url").Value != "" || paths.Exists(repo.GitDir+"/FETCH_HEAD")
	return fetched || repo.Common != repo.GitDir
}

// holdsOlderFiles reports whether a new work tree has something at its top from before the
// command, which a clone has not.
func (w *sweep) holdsOlderFiles(tree string) bool {
	entries, _ := paths.List(tree, maxEntries)
	return slices.ContainsFunc(entries, func(entry paths.Entry) bool { return !createdAfter(tree+"/"+entry.Name, w.start) })
}

// wasGitDir reports whether a folder was a git directory at the start, wherever it lay then.
func (w *sweep) wasGitDir(dir string) bool {
	_, was := slices.BinarySearch(w.View.found.GitDirs, w.moves.then(dir))
	return was
}

// isUsersGitDir reports whether mounts have covered a git directory's settings since the start.
func (w *sweep) isUsersGitDir(dir string) bool {
	return w.wasGitDir(dir) && !w.View.disposable[w.moves.then(dir)] && !w.gone[w.moves.then(dir)+"/commondir"]
}

func (w *sweep) vetGitDir(dir string) {
	if !w.commandCouldWrite(dir) {
		return
	}
	if !w.live {
		w.makeSearchable(dir + "/hooks")
	}
	wasGitDir := w.wasGitDir(dir)
	if !wasGitDir && w.otherHistories[dir] == nil && git.CommonDir(dir) == dir && !w.isUsers(dir+"/config") {
		w.otherHistories[dir] = history.Disown(w.store.State, git.Repo{GitDir: dir, Common: dir})
	}
	isBare := !wasGitDir && !strings.Contains(dir+"/", "/.git/")
	if isBare && createdAfter(dir, w.start) {
		w.View.known.set(w.moves.now(w.View.workspace), made, dir, "")
	}
	for _, name := range git.Controls {
		w.breakHardLink(dir + "/" + name)
	}
	w.fillCopiedLink(dir + "/config")
	config, common := dir+"/config.worktree", w.moves.then(git.CommonDir(dir))
	if _, isUsers := w.View.covered[common+"/config"]; isUsers && !w.live && w.start.Changed(config) && w.isNew(config) {
		w.configs.trimNew(config, &w.keeper, w.last.Args)
	}
	for _, hazard := range git.Hazards(paths.Disk, dir) {
		control := hazard.Path
		if paths.Parent(control) != dir {
			control = paths.Parent(control)
		}
		switch {
		case w.isUsers(control), w.View.isAsFound(hazard.Path), !w.commandCouldWrite(hazard.Path):
		case w.live && !hazard.Runs:
		case isBare && !w.start.Changed(hazard.Path): // such as a project's own config and hooks
			w.moveOut(dir + "/HEAD")
			return
		case isBare: // projects track such as fixtures
			w.doubt(func(from origin) {
				if from != checkedOut {
					w.disarm(hazard)
				}
			}, hazard.Path, dir+"/HEAD")
		default:
			w.disarm(hazard)
		}
	}
}

// fillCopiedLink is for a repository that a command copied, along with the link that covers
// its config. It gets the settings that the link led to.
func (w *sweep) fillCopiedLink(config string) {
	target, err := os.Readlink(config)
	if err != nil || !w.isNew(config) || !w.actOrPostpone("link "+config) {
		return
	}
	for _, m := range w.spec.Mounts {
		if m.Kind == spec.Copy && m.Source == target {
			w.keeper.change(config, func(dir *os.Root, name string) (string, error) {
				return "", cmp.Or(dir.Remove(name), create(dir, name, []byte(w.configs.base(m)), 0o644))
			})
		}
	}
}

// breakHardLink gives a new file of git's a copy of its own, if a later run could write it by
// another name.
func (w *sweep) breakHardLink(path string) {
	if !w.live && paths.Type(path) == unix.DT_REG && HasHardLinks(path) && w.isNew(path) && !w.View.isAsFound(path) {
		w.makeSearchable(paths.Parent(path))
		w.keeper.copyOntoItself(path)
	}
}

// disarm leaves what lets a repository that git init or git clone made go on working.
func (w *sweep) disarm(hazard git.Hazard) {
	if hazard.Inert == nil {
		w.moveOut(hazard.Path)
	} else if !w.isRestored(hazard.Path) && w.actOrPostpone(hazard.Path) {
		w.makeSearchable(paths.Parent(hazard.Path))
		w.keeper.replace(hazard.Path, hazard.Inert, event.Trimmed)
	}
}

// vetIndexes tells of a version of a protected file that only git's index has. The user's
// next commit would make it pass for theirs.
func (w *sweep) vetIndexes() {
	for tree, repo := range w.now.Repos {
		before := w.View.found.Repos[w.moves.then(tree)]
		if before == repo {
			continue
		}
		if before == nil {
			before = &index.Tracked{}
		}
		w.vetIndex(tree, repo, before, w.View.namedInIndex)
	}
}

// vetIndex passes over the entries that are as in before, or for the files that settings name as in namedBefore.
func (w *sweep) vetIndex(tree string, repo, before *index.Tracked, namedBefore map[string][]byte) {
	onlyThere := map[string]history.File{}
	check := func(path string, id []byte) {
		if onDisk := filesAt(repo, []string{path})[path]; !isCheckoutOf(repo, id, path, onDisk) && !w.spec.IsUnprotected(path) {
			onlyThere[path] = history.File{ID: string(id), IsLink: onDisk.IsLink}
		}
	}
	var named []string
	for _, path := range w.View.named[before.Tree] {
		named = append(named, w.moves.now(path))
	}
	if !w.View.isMounted(w.moves.then(tree)) {
		bySettings, _, _ := w.View.namedBy(repo.Repo)
		named = append(named, bySettings...)
	}
	if before.SettingsSum != repo.SettingsSum && w.accepted[repo.GitDir] != repo.SettingsSum {
		w.accepted[repo.GitDir] = repo.SettingsSum
		repo.ScanIndex(func(e git.Entry) bool {
			if !e.Gitlink && !e.IsSparse() && protect.InIndex(string(e.Name), e.IsLink()) {
				check(tree+"/"+string(e.Name), e.ID)
			}
			return true
		})
		// An entry in a sparse folder comes without its mode, so it may be a link.
		whole := repo.SparseChanges(before.Sparse, repo.Sparse, w.runGit, func(name string, id []byte) {
			if path := tree + "/" + name; protect.InIndex(name, true) || protect.Affects(path, true, named) {
				check(path, id)
			}
		})
		if file := repo.GitDir + "/index"; !whole {
			w.tell(event.Note(event.IndexUnreadable, file, ""), event.Gap("protect", event.IndexUnreadable, file))
		}
	}
	for path, id := range repo.Affecting(named...) {
		if !strings.HasSuffix(path, "/") && !bytes.Equal(id, namedBefore[w.moves.then(path)]) {
			check(path, id)
		}
	}
	usersOwn := w.usersVersions(repo, onlyThere)
	maps.DeleteFunc(onlyThere, func(path string, _ history.File) bool { return usersOwn[path] })
	for _, path := range slices.Sorted(maps.Keys(onlyThere))[:min(len(onlyThere), maxTold)] {
		w.tell(event.Note(event.OnlyInIndex, path, ""), event.Gap("protect", event.OnlyInIndex, path))
	}
}

// suspectAdded remembers the confidential names that have come into an index, or changed there
// while hidden. Such an entry must not make a file of the user's pass for tracked, now or later.
func (w *sweep) suspectAdded() {
	for tree, repo := range w.now.Repos {
		before := w.View.found.Repos[w.moves.then(tree)]
		if before == repo {
			continue
		}
		for name, id := range repo.Confidential {
			path := tree + "/" + name
			switch {
			case before == nil || before.Confidential[name] == "":
				w.View.known.suspect(tree, path)
				w.tellIfStagedEmpty(repo, path)
			case before.Confidential[name] != id && w.View.known.hid(path):
				w.View.known.suspect(tree, path)
			}
		}
	}
}

// tellIfStagedEmpty is for git add --force. A later checkout would empty the real file.
func (w *sweep) tellIfStagedEmpty(repo *index.Tracked, path string) {
	isHidden := w.spec.Mounts[w.moves.then(path)].Kind == spec.Empty
	if isHidden && repo.ID(path) == string(repo.BlobID(nil)) && index.StampOf(path).Size > 0 {
		w.tell(event.Note(event.StagedEmpty, path, ""))
	}
}
