package workspace

import (
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// maxTold bounds the notes of one kind after a command.
const maxTold = 10

// vetShown deals with the instruction files and confidential files that have changed.
func (w *sweep) vetShown(last Command) {
	for _, path := range w.now.Confidential {
		then := w.moves.then(path)
		if _, covered := w.View.covered[then]; covered && !w.gone[then] {
			continue
		}
		version := index.StampOf(path)
		was, existed := w.lastSeen(path)
		if version == was {
			continue
		}
		if isDotenv(path) {
			w.vetDotenv(path)
		}
		if !w.live {
			w.vetConfidential(path, last.wrote(path, version, existed))
			w.seen[then] = index.StampOf(path)
		}
	}
	if w.live {
		return
	}
	told := 0
	for _, path := range slices.Concat(w.now.Instructions, w.View.found.Instructions) {
		path = w.moves.now(path)
		version := index.StampOf(path)
		if was, _ := w.lastSeen(path); version == was || !w.commandCouldWrite(path) {
			continue
		}
		w.seen[w.moves.then(path)] = version
		if told++; told <= maxTold {
			w.tell(event.Note(event.InstructionsChanged, path, ""))
		} else if told == maxTold+1 {
			w.tell(event.Note(event.MoreInstructionsChanged, "", ""))
		}
	}
}

// lastSeen returns the version of a file that needs no further look.
func (w *sweep) lastSeen(path string) (version index.Stamp, existed bool) {
	path = w.moves.then(path)
	if version, existed = w.seen[path]; !existed {
		version, existed = w.View.shown[path]
	}
	return version, existed
}

// vetDotenv keeps a .env from steering the next agent or editor that loads it.
func (w *sweep) vetDotenv(path string) {
	if !w.commandCouldWrite(path) {
		return
	}
	real := paths.Resolve(path)
	if _, known := w.View.covered[real.Path]; known || !real.Exists() || real.IsDir() {
		return
	}
	content, err := paths.ReadSmall(path)
	without, steers := names.WithoutSteering(string(content), w.View.envs[w.moves.then(path)])
	repo := w.now.RepoOf(path)
	switch {
	case err == nil && !steers, w.accepted[path] == signature(path), !w.isRipe(path):
	case w.isCheckedOut(repo, path):
		w.accepted[path] = signature(path)
	case err != nil || len(real.Links) > 0:
		w.moveOut(path)
	default:
		w.makeSearchable(filepath.Dir(path))
		w.keeper.replace(path, []byte(without), event.SteeringTrimmed)
	}
}

// vetConfidential decides whether later commands may read a new version of a file.
func (w *sweep) vetConfidential(path string, commandWroteIt bool) {
	real, then := paths.Resolve(path), w.moves.then(path)
	if !w.View.couldShow(w.spec, then, real) || !w.spec.Mounts.Around(then).ShowsHost() {
		return
	}
	if _, renamed := w.formerPaths()[identify(real.Path)]; renamed || !w.View.secrecyOf(w.now, path, real.Path).hidden {
		return
	}
	owner := w.View.ownerOf(w.now, real.Path)
	if commandWroteIt && w.commandCouldWrite(real.Path) {
		if _, told := w.View.known.get(owner, commandsOwn, real.Path); !told {
			w.tell(event.Note(event.TakenForCommands, path, ""))
		}
		w.View.known.set(owner, commandsOwn, real.Path, spell(index.StampOf(real.Path)))
		return
	}
	w.tell(event.Gap("read", event.AppearedUncovered, path))
	if !w.spec.Shared { // else the next command tells
		w.tell(event.Note(event.NowHidden, path, ""))
	}
}
