package workspace

import (
	"errors"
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

// RecordGap tells of a failure to store what later runs must know.
func RecordGap(err error) event.Event {
	if errors.Is(err, state.ErrDamaged) {
		return event.Gap("protect", event.RecordDamaged, "")
	}
	return event.Gap("protect", event.NotRecorded, explain.Innermost(err).Error())
}
