package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/state"
)

// A Store is what jail's state folder holds about one workspace.
type Store struct {
	State, Workspace string
}

func (s Store) folder(kind string) (string, error) {
	if s.State == "" {
		return "", errors.New("there is no home folder to keep it in")
	}
	return state.MakeWorkspaceFolder(filepath.Join(s.State, kind), s.Workspace)
}

// UnreadRecord tells of a record that could not be read. A link that an earlier run
// left may then show a secret, even to a run that writes nothing.
func UnreadRecord(err error) []event.Event {
	var failure *fs.PathError
	if !errors.As(err, &failure) {
		return nil
	}
	return []event.Event{event.Note(event.RecordUnread, failure.Path, ""), event.Gap("read", event.RecordUnread, failure.Path)}
}

// RecordGap tells of a failure to store what later runs must know.
func RecordGap(err error) event.Event {
	if errors.Is(err, state.ErrDamaged) {
		return event.Gap("protect", event.RecordDamaged, "")
	}
	return event.Gap("protect", event.NotRecorded, explain.Innermost(err).Error())
}
