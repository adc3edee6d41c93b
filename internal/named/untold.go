package named

import (
	"os"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/untold"
	"github.com/jail/jail/jail"
)

func (p Place) untold() untold.Store {
	return untold.Store{State: state.State(os.Getenv), Workspace: p.Workspace}
}

// anywhere is outside every workspace, so words for a caller there are right in any folder.
const anywhere = "/"

// keepUntold leaves notes that nobody hears for the workspace's next run.
func (p Place) keepUntold(notes ...jail.Event) {
	for _, note := range notes {
		p.untold().Keep(spec.Cause(note.Cause), note.From(anywhere).Text)
	}
}

func (p Place) dropUntold(notes []jail.Event) {
	for _, note := range notes {
		p.untold().Drop(note.From(anywhere).Text)
	}
}
