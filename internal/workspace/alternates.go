package workspace

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/index"
)

// A clone made with --shared or --reference names other repositories' objects in a file
// that commands can write, and that an archive can bring along. So jail shows them only if
// it saw the name before any command could write it, and the clone bears it out.

// showAlternates proposes the objects that the workspace's repository borrows.
func (v *View) showAlternates(d *plan.Draft, found *plan.Findings) {
	for _, gitDir := range v.found.GitDirs {
		v.alternates[gitDir] = git.Alternates(gitDir + "/objects")
	}
	repo := v.RepoOf(v.workspace + "/.git")
	if len(v.alternates[repo.Common]) == 0 {
		return
	}
	const maxAlternates = 16
	for queue, i := []string{repo.Common + "/objects"}, 0; i < min(len(queue), maxAlternates); i++ {
		for _, named := range git.Alternates(queue[i]) {
			objects := d.Resolve(named)
			if !objects.IsDir() || slices.Contains(queue, objects.Path) {
				continue
			}
			if v.isUsersAlternate(paths.Parent(queue[i]), objects) {
				d.Propose(filepath.Clean(named))
			}
			if d.Spec().Mounts.At(objects.Path).ShowsHost() {
				queue, v.Borrowed = append(queue, objects.Path), append(v.Borrowed, objects.Path)
				v.detours = append(v.detours, detoursIn(named)...)
			} else {
				found.Notices = append(found.Notices, spec.Reason{Cause: event.AlternateNotShown, Subject: objects.Path})
			}
		}
	}
}

// detoursIn returns the real paths of the directories that a path leaves by "..".
// git clone --shared ../other records such a path, through the directory that it ran in.
func detoursIn(path string) (dirs []string) {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if part == ".." {
			dirs = append(dirs, paths.Resolve(strings.Join(parts[:i], "/")).Path)
		}
	}
	return dirs
}

func existsInside(mounts spec.Tree, dir string) bool {
	return mounts.At(dir).ShowsHost() || mounts.Has(dir) || len(mounts.Below(dir)) > 0
}

// ProposeDetours makes the directories exist through which git walks to borrowed objects.
// Each gets a placeholder file, and none of the host's content.
func (v *View) ProposeDetours(planned *spec.Spec, p *plan.Proposal) {
	for _, dir := range v.detours {
		if planned.Host.UserNamespaces && !existsInside(planned.Mounts, dir) {
			p.AddFile(dir+"/.jail-placeholder", "", event.AlternateDetour)
		}
	}
}

func (v *View) isUsersAlternate(borrower string, objects paths.Resolved) bool {
	id := fmt.Sprint(identify(borrower))
	if known, _ := v.known.get(borrower, lendsObjects, objects.Path); known == id {
		return true
	}
	file, written := git.AlternatesFile(borrower+"/objects"), v.options.Caller.Written
	couldBeForged := func(link paths.Link) bool { return written.Holds(link.Path) }
	if written == nil || written.Holds(file) || slices.ContainsFunc(objects.Links, couldBeForged) || paths.Resolve(file).Path != file {
		return false
	}
	// Unpacking gives a file the time that it had elsewhere.
	unpacked := time.Duration(identify(file).born-index.StampOf(file).Modified).Abs() > time.Second
	if unpacked || !sharesHistory(borrower, objects.Path) {
		return false
	}
	v.known.set(borrower, lendsObjects, objects.Path, id)
	return true
}

// sharesHistory reports whether a lender has a commit that a repository's refs name, or borrows it in turn.
func sharesHistory(gitDir, objects string) bool {
	lenders := append([]string{objects}, git.Alternates(objects)...)
	for tip := range history.Tips(git.Repo{GitDir: gitDir, Common: gitDir}) {
		id, _ := hex.DecodeString(tip)
		for _, lender := range lenders {
			lender = filepath.Clean(lender)
			if filepath.Base(lender) == "objects" && (git.Repo{Common: paths.Parent(lender)}).StoresCommit(id) {
				return true
			}
		}
	}
	return false
}

// vetAlternates takes out the names that a command has added of objects that it could not
// see. A local clone copies the file, and there it would pass for the user's.
func (w *sweep) vetAlternates() {
	for _, gitDir := range w.now.GitDirs {
		named := git.Alternates(gitDir + "/objects")
		allowed := slices.DeleteFunc(slices.Clone(named), func(dir string) bool {
			isShown := w.spec.Mounts.At(w.moves.then(paths.Resolve(dir).Path)).ShowsHost()
			for _, detour := range detoursIn(dir) {
				isShown = isShown && existsInside(w.spec.Mounts, w.moves.then(detour))
			}
			return !isShown && !slices.Contains(w.View.alternates[w.moves.then(gitDir)], w.moves.then(dir))
		})
		if len(allowed) == len(named) {
			continue
		}
		if file := paths.Resolve(git.AlternatesFile(gitDir + "/objects")).Path; w.commandCouldWrite(file) {
			w.makeSearchable(paths.Parent(file))
			w.keeper.replace(file, []byte(strings.Join(append(allowed, ""), "\n")), event.AlternatesTrimmed)
		}
	}
}
