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

// A settlement brings the staged side of each conflict in beside the host's.
type settlement struct {
	*session
	out *Outcome
	// inUse holds the names of the host's refs and the staged ones, by git folder.
	inUse map[string]git.RefNames
	// renamed holds the new names of the refs that were set aside, by absolute path.
	renamed map[string]string
}

func (it *item) inConflict() bool { return it.Conflict != "" }

// settleConflicts returns the changes to make: those of the items, and for the ones in
// conflict, others that go around the host's work.
func (s *session) settleConflicts(items []*item, out *Outcome) ([]*stage.Change, error) {
	conflicts := filter(items, (*item).inConflict)
	if len(conflicts) == 0 {
		return changesOf(items), nil
	}
	blocked := setOf(conflicts)
	for _, it := range conflicts {
		if it.Lost != "" {
			folder := text.Quote(s.name(it.within(it.Lost)))
			return nil, fmt.Errorf("the command deleted or replaced %s, which the host has changed since, so only one can stay; to keep the host's: jail discard %s", folder, folder)
		}
		for _, parent := range s.parents(it) {
			blocked[parent] = blocked[parent] || parent.removesFolder()
		}
	}
	t := settlement{s, out, map[string]git.RefNames{}, map[string]string{}}
	var changes []*stage.Change
	moved := map[string]string{} // where folders that were set aside go
	for _, it := range items {
		made := []*stage.Change{it.Change}
		if to, ok := moved[path.Dir(it.abs)]; ok {
			made = t.redirect(it, path.Join(to, path.Base(it.Path)))
		} else if blocked[it] {
			var note string
			made, note = t.setAside(it)
			if it.inConflict() || len(made) > 0 {
				out.Notes = append(out.Notes, note)
			}
		}
		if len(made) == 1 && made[0].To != it.Path && made[0].Ref == nil {
			moved[it.abs] = made[0].To
		}
		changes = append(changes, made...)
	}
	return t.followBranches(changes), nil
}

// setAside returns the changes, if any, that bring the staged version in beside
// the host's.
func (t settlement) setAside(it *item) ([]*stage.Change, string) {
	kept := "kept the host's " + text.Quote(it.name)
	inGit := ""
	if it.Git != "" {
		inGit = it.GitName()
	}
	switch {
	case it.Ref != nil:
		return t.refAside(it, inGit, it.Ref.Staged)
	case inGit == "HEAD":
		return t.refAside(it, "refs/heads/HEAD", strings.TrimSpace(string(it.Root.ReadStaged(it.Path))))
	case inGit == "index":
		return nil, kept + "; git reset brings it in line with the last commit"
	case !it.Staged.Exists(), it.Host.IsDir() && it.Staged.IsDir() && !it.Unreadable():
		return nil, kept
	case it.broken:
		return nil, "left out " + text.Quote(it.name) + ": it " + it.Conflict
	case inGit == tableList && it.Staged.IsFile():
		if made, note := it.tablesAside(); note != "" {
			return made, note
		}
	case inGit == "shallow" && it.Staged.IsFile(): // each side's commits need their own cuts
		cuts := without(git.LineIDs(slices.Concat(it.Root.ReadHost(it.Path), it.Root.ReadStaged(it.Path))), nil)
		return []*stage.Change{it.Writing(it.Path, []byte(strings.Join(cuts, "\n")+"\n"))}, "joined both versions of " + text.Quote(it.name)
	}
	// A name has at most 255 bytes.
	dir, name := path.Split(it.Path)
	to := stage.FreeName(dir+name[:min(len(name), 240)]+".staged", it.Root.Taken)
	if !it.Host.Exists() {
		kept = text.Quote(it.name) + " stays deleted"
	}
	made := t.redirect(it, to)
	return made, kept + "; the staged one is " + text.Quote(t.name(it.within(made[0].To)))
}

// refAside makes a ref with a name like the given one, and gives it the staged reflog.
func (t settlement) refAside(it *item, name, value string) ([]*stage.Change, string) {
	kept := "kept the host's " + text.Quote(it.name)
	if !it.Host.Exists() {
		kept = "did not make " + text.Quote(it.name)
	}
	if !git.IsID(value) {
		return nil, kept
	}
	var log []byte
	if !it.brokenLog {
		log = it.StagedLog()
	}
	c := it.RefBeside(name, value, log, t.refsInUse(it))
	t.renamed[it.abs] = c.GitName()
	if name == stage.StashRef {
		return []*stage.Change{c}, kept + "; to list the staged stashes: git reflog " + path.Base(c.To)
	}
	return []*stage.Change{c}, kept + "; the staged commits are on " + shortRef(c.GitName())
}

func shortRef(name string) string { return text.Quote(strings.TrimPrefix(name, "refs/heads/")) }

func (t settlement) refsInUse(it *item) git.RefNames {
	gitDir := it.within(it.Git)
	if t.inUse[gitDir] == nil {
		t.inUse[gitDir] = git.RefNames{}
		for name := range it.Root.HostRefs(it.Git) {
			t.inUse[gitDir].Add(name)
		}
		for _, other := range t.items {
			if other.Ref != nil && !other.inConflict() && other.within(other.Git) == gitDir {
				t.inUse[gitDir].Add(other.GitName())
			}
		}
	}
	return t.inUse[gitDir]
}

// followBranches keeps a HEAD that the command switched on the command's branch, under
// that branch's new name. The staged files and index belong to it.
func (t settlement) followBranches(changes []*stage.Change) []*stage.Change {
	for i, c := range changes {
		if to := t.renamed[branchOf(c)]; to != "" && c.Host.IsFile() {
			changes[i] = c.Pointing(to)
			t.out.Notes = append(t.out.Notes, text.Quote(t.name(c.Abs()))+" is on "+shortRef(to))
		}
	}
	return changes
}

// branchOf returns the absolute path of the ref that a staged HEAD names, or "".
func branchOf(c *stage.Change) string {
	if name := c.Branch(); name != "" {
		return path.Join(commonDir(c), name)
	}
	return ""
}

// redirect returns the item's change with a destination where the host has nothing. A
// secret file that may hold a credential keeps a name that hides it.
func (t settlement) redirect(it *item, to string) []*stage.Change {
	if !it.Staged.Exists() {
		return nil
	}
	if t.losesSecrecy(it, to) && it.Staged.IsFile() && t.set.MayHoldCredentials() {
		dir, name := path.Split(strings.TrimSuffix(to, ".staged"))
		const suffix = ".staged.env"
		to = stage.FreeName(dir+name[:min(len(name), 240)], func(stem string) bool { return it.Root.Taken(stem + suffix) }) + suffix
	}
	c := *it.Change
	c.To, c.Host, c.Conflict = to, stage.State{}, ""
	return []*stage.Change{&c}
}

// losesSecrecy reports whether a name, a link or the policy hides an item, and nothing would at to.
func (t settlement) losesSecrecy(it *item, to string) bool {
	isSecret := names.Secrecy(it.Path).Confidential() || paths.WithinAny(it.abs, slices.Concat(t.guards.hidden, t.set.Unhidden()))
	return isSecret && names.Secrecy(to) != names.Secret && !paths.WithinAny(it.within(to), t.guards.hidden)
}
