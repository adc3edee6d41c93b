package workspace

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// tellInstructions tells of the instruction files that have changed, but for those that a
// checkout of this command brought: no agent has read them before.
func (w *sweep) tellInstructions() {
	var changed []string
	inClones := map[*index.Tracked][]string{}
	for _, path := range slices.Concat(w.now.Instructions, w.View.found.Instructions) {
		path = w.moves.now(path)
		version := index.StampOf(path)
		if version == w.lastSeen(path) || w.writablePart(path) == "" {
			continue
		}
		isNew := w.lastSeen(path) == index.Stamp{}
		w.seen[w.moves.then(path)] = version
		repo := w.now.RepoOf(path)
		switch {
		case !isNew, repo == nil, !w.made[repo.Tree], !w.isClone(repo), w.holdsOlderFiles(repo.Tree):
			changed = append(changed, path)
		case repo.Common == repo.GitDir:
			inClones[repo] = append(inClones[repo], path)
		default: // a new worktree has the user's own
			w.doubt(func(from origin) {
				if from != checkedOut {
					changed = append(changed, path)
				}
			}, path)
		}
	}
	w.settleDoubts()
	for repo, files := range inClones {
		changed = append(changed, w.unlikeClone(repo, files)...)
	}
	slices.Sort(changed)
	for _, path := range changed[:min(len(changed), maxTold)] {
		w.tell(event.Note(event.InstructionsChanged, path, ""))
	}
	if len(changed) > maxTold {
		w.tell(event.Note(event.MoreInstructionsChanged, "", ""))
	}
}

// unlikeClone returns those of some files that a new clone did not bring as they are.
func (w *sweep) unlikeClone(repo *index.Tracked, files []string) []string {
	var wanted []string
	for _, path := range files {
		wanted = slices.AppendSeq(wanted, maps.Keys(filesAt(repo, []string{path})))
	}
	ids, cloned := repo.Tracked(wanted...), w.clonedBlobs(repo, wanted)
	return where(files, func(path string) bool {
		parts := filesAt(repo, []string{path})
		for part, file := range parts {
			if file.ID == "" || !isCheckoutOf(repo, ids[part], part, file) || !cloned(string(ids[part])) {
				return true
			}
		}
		return len(parts) == 0
	})
}

// clonedBlobs returns a test for the contents that some files had in the commits that came with a clone.
// Without a log of those, every content passes.
func (w *sweep) clonedBlobs(repo *index.Tracked, files []string) func(id string) bool {
	var asked []byte
	for _, commit := range git.ClonedCommits(repo.GitDir) {
		for _, path := range files {
			asked = fmt.Appendf(asked, "%s:%s\n", commit, path[len(repo.Tree)+1:])
		}
	}
	if asked == nil {
		return func(string) bool { return true }
	}
	out, _ := w.runGit(repo.Repo, asked, "cat-file", "--batch-check=%(objectname)") // what is missing is told
	blobs := strings.Split(string(out), "\n")
	return func(id string) bool { return slices.Contains(blobs, hex.EncodeToString([]byte(id))) }
}
