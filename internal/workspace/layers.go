package workspace

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// Commands work on a private view of most protected paths in a repository, and the host's
// files stay as they are meanwhile. This file decides which of the differences reach them.

func digest(path string, file history.File) string {
	return contentDigest(path, fmt.Append(nil, file.ID, file.IsLink))
}

type judgedChange struct {
	path    string
	deletes bool
}

// newChanges returns those that no earlier sweep has dealt with: first the ones in the
// Spec's Open directories, and then the protected ones.
func (w *sweep) newChanges(private *os.Root) (open, protected []change) {
	if private == nil {
		return nil, nil
	}
	changes, modes := privateChanges(w.spec, private, w.moves.now)
	w.tellModes(modes)
	for _, c := range changes {
		// A view outlasts a command, and the host may have moved on since.
		key, version := judgedChange{c.path, c.deletes}, fmt.Sprint(c.stat().Ino, c.stat().Size, c.stat().Ctim)
		if c.deletes {
			version = "deleted"
		}
		if w.judged[key] == version {
			continue
		}
		w.judged[key] = version
		c.outdated = w.hostChangedLater(c)
		if w.isInOpenDir(c.path) {
			open = append(open, c)
		} else if c.deletes || !c.info.IsDir() {
			protected = append(protected, c)
		}
	}
	return open, protected
}

func (w *sweep) isInOpenDir(path string) bool {
	then := w.moves.then(path)
	_, protected := w.spec.Protector(then)
	return !protected && paths.WithinAny(paths.Parent(then), w.spec.Open)
}

// hostChangedLater reports whether the user wrote a file after the command did, or may have
// deleted it since.
func (w *sweep) hostChangedLater(c change) bool {
	path := c.path
	if paths.Type(path) == unix.DT_DIR {
		return false
	}
	for !paths.Exists(path) {
		path = paths.Parent(path)
	}
	if path != c.path && slices.Contains(w.spec.Switchable, w.moves.then(c.path)) {
		return true
	}
	var host unix.Stat_t
	return unix.Lstat(path, &host) == nil && host.Ctim.Nano() > c.stat().Ctim.Nano()
}

// settleOpen lets ordinary work through, before the sweep looks at it.
func (w *sweep) settleOpen(private *os.Root, changes []change) {
	var keptOut []change
	for _, c := range changes {
		usersIsNewer := c.outdated && paths.Exists(c.path)
		if usersIsNewer || w.keeper.put(private, c, false) != nil {
			keptOut = append(keptOut, c)
		}
		w.copiedOut = filetime.Moment(time.Now().UnixNano())
	}
	w.keeper.keepOut(private, keptOut)
}

// settleProtected lets through what git switched to a version of the user's, and keeps all else out.
func (w *sweep) settleProtected(private *os.Root, changes []change) {
	versions := map[*index.Tracked]map[string]history.File{}
	needs := make([]map[string]history.File, len(changes))
	for i, c := range changes {
		repo := w.now.RepoOf(c.path)
		if repo == nil || c.path == repo.Tree+"/.git" || w.View.inGitDir(w.moves.then(c.path)) {
			continue
		}
		if versions[repo] == nil {
			versions[repo] = map[string]history.File{}
		}
		needs[i] = w.versionsIn(repo, private, &changes[i])
		maps.Copy(versions[repo], needs[i])
	}
	usersOwn := map[string]bool{}
	for repo, files := range versions {
		maps.Copy(usersOwn, w.usersVersions(repo, files))
	}

	var passing, keptOut []change
	var replaced []string
	for i, c := range changes {
		mayPass := allIn(needs[i], usersOwn)
		if repo := w.now.RepoOf(c.path); c.deletes && needs[i] != nil {
			mayPass = mayPass || w.isStashedEditorFile(repo, c.path)
			mayPass = mayPass && repo.ID(c.path) == ""
		}
		if mayPass && !c.outdated && !BindsJail(c.path) {
			passing, replaced = append(passing, c), append(replaced, c.path)
		} else {
			keptOut = append(keptOut, c)
		}
	}
	uncommitted := w.uncommitted(replaced)
	for _, c := range passing {
		if !w.switchTo(private, c, uncommitted[c.path] && paths.Exists(c.path)) {
			keptOut = append(keptOut, c)
		}
	}
	w.keeper.keepOut(private, keptOut)
	for _, dir := range w.spec.Layered {
		w.adviseOnWhole(w.moves.now(dir), changes)
		// As git would have, with its last file. That takes the layer off, in other runs too,
		// so it is not for a directory that an agent may be watching.
		emptied := slices.ContainsFunc(changes, func(c change) bool { return c.deletes && paths.Within(c.path, w.moves.now(dir)) })
		if emptied && w.idle && names.GoesWhenEmpty(dir) {
			w.keeper.removeIfEmpty(w.moves.now(dir))
		}
	}
}

// adviseOnWhole names, in the flag for a file that was not deleted, the outermost directory up
// to top that the command emptied. A flag for each file would leave that a mount point, which
// rm -r and mv cannot remove.
func (w *sweep) adviseOnWhole(top string, changes []change) {
	isEmptied := func(dir string) bool {
		var all differ
		all.delete(change{path: dir})
		deleted := 0
		for _, c := range changes {
			if paths.Within(c.path, dir) && !c.deletes {
				return false
			} else if paths.Within(c.path, dir) && paths.Exists(c.path) {
				deleted++
			}
		}
		return deleted == len(all.changes)
	}
	for i, e := range w.keeper.events {
		if e.Cause != event.NotDeleted {
			continue
		}
		for dir := paths.Parent(e.Target); paths.Within(dir, top) && isEmptied(dir); dir = paths.Parent(dir) {
			w.keeper.events[i].Fix.Value = dir
		}
	}
}

// versionsIn returns what must be the user's for a change to pass, or nil if it cannot. A
// link also brings in what it leads to, which no mount may have covered.
func (w *sweep) versionsIn(repo *index.Tracked, private *os.Root, c *change) map[string]history.File {
	if c.deletes {
		return map[string]history.File{c.path: history.Absent}
	}
	content, ok := c.content(private)
	if !ok {
		return nil
	}
	c.checked = append([]byte{}, content...)
	file, files := history.File{ID: string(repo.BlobID(content)), IsLink: c.info.Mode().Type() == fs.ModeSymlink}, map[string]history.File{}
	if !file.IsLink {
		file.Mode = 0o644 | 0o111*int(c.info.Mode()>>6&1)
	} else {
		target := paths.Resolve(paths.From(paths.Parent(c.path), string(content)))
		var reached []string
		for _, link := range target.Links {
			reached = append(reached, link.Path)
		}
		if target.Exists() {
			reached = append(reached, target.Path)
		}
		files = filesAt(repo, slices.DeleteFunc(reached, func(path string) bool { return !w.commandCouldWrite(path) }))
		if files == nil {
			return nil
		}
	}
	files[c.path] = file
	return files
}

// BindsJail reports whether a file of the host's says how later commands are confined. An
// older version of it, although the user's, may confine them less.
func BindsJail(path string) bool {
	content, _ := paths.ReadSmall(path)
	unquoted := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(string(content))
	return filepath.Base(path) == ".jail.toml" || strings.Contains(unquoted, "jail hook ")
}

// switchTo lets the version that it replaces come back later, as after git stash.
func (w *sweep) switchTo(private *os.Root, c change, save bool) (done bool) {
	repo := w.now.RepoOf(c.path)
	note := event.Note(event.Switched, c.path, "")
	if c.deletes {
		note.Cause = event.SwitchedAway
	}
	w.View.known.set(repo.Tree, usersOwn, digest(c.path, versionOnHost(repo.Repo, c.path)), "")
	if save {
		kept, err := w.keeper.save(c.path, event.SwitchedAndSaved)
		if err != nil {
			return false
		}
		note = event.Note(event.SwitchedAndSaved, c.path, kept)
	}
	if w.keeper.put(private, c, slices.Contains(w.spec.Switchable, w.moves.then(c.path))) != nil {
		return false
	}
	w.switched++
	if w.switched <= maxTold || note.Cause == event.SwitchedAndSaved {
		w.tell(note)
	} else if w.switched == maxTold+1 {
		w.tell(event.Note(event.MoreSwitched, "", ""))
	}
	return true
}

// NoteVersions is for a path that the user is about to replace with a held file or directory.
// Git may later switch back to what is there now, or is missing.
func NoteVersions(stateDir, path, kept string) {
	tree := git.TreeAround(path)
	repo, k := git.Open(tree), newKnown(stateDir)
	if repo.GitDir == "" {
		return
	}
	_ = filepath.WalkDir(kept, func(file string, entry fs.DirEntry, err error) error {
		file = path + file[len(kept):]
		if err == nil && !entry.IsDir() {
			k.set(tree, usersOwn, digest(file, versionOnHost(repo, file)), "")
		}
		return nil
	})
	k.save()
}

// versionOnHost returns the zero File for one that cannot be read.
func versionOnHost(repo git.Repo, path string) history.File {
	if content, ok := hostContent(path); ok {
		return history.File{ID: string(repo.BlobID(content)), IsLink: paths.Type(path) == unix.DT_LNK}
	}
	if !paths.Exists(path) {
		return history.Absent
	}
	return history.File{}
}

// isStashedEditorFile reports whether git seems to have taken an editor's file away, as
// git stash -u does.
func (w *sweep) isStashedEditorFile(repo *index.Tracked, path string) bool {
	isWritten := func(name string) bool { return paths.Exists(repo.Common+name) && w.start.Changed(repo.Common+name) }
	hasStashed := slices.ContainsFunc([]string{"/logs/refs/stash", "/reftable"}, isWritten)
	content, ok := hostContent(path)
	return ok && hasStashed && names.OfPath(names.ProtectedPart(path)) == names.Editor && repo.Stores(repo.BlobID(content))
}

// uncommitted returns those of the host's files whose content is in none of the user's
// commits. That git stores it proves nothing, since commands write git's objects.
func (w *sweep) uncommitted(files []string) map[string]bool {
	found, versions := map[string]bool{}, map[*index.Tracked]map[string]history.File{}
	for _, path := range files {
		fileType, repo := paths.Type(path), w.now.RepoOf(path)
		found[path] = fileType != unix.DT_UNKNOWN && fileType != unix.DT_DIR
		if found[path] && repo != nil {
			if versions[repo] == nil {
				versions[repo] = map[string]history.File{}
			}
			versions[repo][path] = versionOnHost(repo.Repo, path)
		}
	}
	for repo, some := range versions {
		for path := range w.committedVersions(repo, some) {
			delete(found, path)
		}
	}
	return found
}

// Rescue is for a sandbox whose supervisor was killed. It holds all that the commands wrote
// in their private views, and lets through git's harmless settings unless they change an address.
func Rescue(s *spec.Spec, private *os.Root, stateDir, cacheDir string) {
	k := newKeeper(Store{stateDir, s.Project})
	isEmptyDir := func(c change) bool { return !c.deletes && c.info.IsDir() }
	changes, _ := privateChanges(s, private, moves{}.now)
	k.keepOut(private, slices.DeleteFunc(changes, isEmptyDir))
	configs := configCopies{jailsOwn: []string{stateDir, cacheDir}, unheard: true, merges: newKnown(stateDir)}
	configs.settle(s, private, &k, nil, true, moves{}.now)
	k.batch.Close()
}
