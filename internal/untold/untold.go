// Package untold keeps the notes that jail must tell, and that nobody was there to hear,
// until the workspace's next run. Each is a file beside the workspace's log.
package untold

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
)

// promised lists the causes of the notes that are kept. Held files have a reminder of their own.
var promised = []spec.Cause{
	event.NewAddress, event.PushChanged, event.RemoteRemoved, event.MoreAddresses,
	event.InstructionsChanged, event.MoreInstructionsChanged, event.OnlyInIndex, event.BecameRepository, event.Untold,
}

const (
	folder   = "/untold-v1" // with its format's version
	most     = 64
	overflow = "more happened; see jail log"
)

// A Store has one workspace's notes. State is jail's state directory.
type Store struct{ State, Workspace string }

func (s Store) dir() string { return s.State + "/log/" + state.Key(s.Workspace) + folder }

// Keep saves a note, if it is one that must be told.
func (s Store) Keep(cause spec.Cause, text string) {
	if s.State == "" || !slices.Contains(promised, cause) {
		return
	}
	if _, err := state.MakeWorkspaceFolder(s.State+"/log", s.Workspace); err != nil {
		return
	}
	_ = os.Mkdir(s.dir(), 0o700)
	if kept, _ := os.ReadDir(s.dir()); len(kept) >= most {
		text = overflow
	}
	_ = state.WriteFile(filepath.Join(s.dir(), state.Key(text)), []byte(text), 0o600) // there is nobody to tell
}

// Drop forgets a note that has been told after all.
func (s Store) Drop(text string) {
	if s.State != "" {
		_ = os.Remove(filepath.Join(s.dir(), state.Key(text)))
	}
}

// Take returns the notes, and forgets them.
func (s Store) Take() (notes []event.Event) {
	if s.State == "" {
		return nil
	}
	entries, _ := os.ReadDir(s.dir())
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(s.dir(), entry.Name()))
		if text := string(content); state.Key(text) == entry.Name() { // any other is still being written
			notes = append(notes, event.Note(event.Untold, text, ""))
			s.Drop(text)
		}
	}
	return notes
}
