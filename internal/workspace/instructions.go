package workspace

import (
	"maps"
	"slices"

	"github.com/jail/jail/internal/event"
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
		changed = append(changed, unlikeIndex(repo, files)...)
	}
	slices.Sort(changed)
	for _, path := range changed[:min(len(changed), maxTold)] {
		w.tell(event.Note(event.InstructionsChanged, path, ""))
	}
	if len(changed) > maxTold {
		w.tell(event.Note(event.MoreInstructionsChanged, "", ""))
	}
}

// unlikeIndex returns those of some files that git's index does not have as they are.
func unlikeIndex(repo *index.Tracked, files []string) []string {
	var wanted []string
	for _, path := range files {
		wanted = slices.AppendSeq(wanted, maps.Keys(filesAt(repo, []string{path})))
	}
	ids := repo.Tracked(wanted...)
	return where(files, func(path string) bool {
		parts := filesAt(repo, []string{path})
		for part, file := range parts {
			if file.ID == "" || file.ID != string(ids[part]) {
				return true
			}
		}
		return len(parts) == 0
	})
}
