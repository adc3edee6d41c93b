package history

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/jail/jail/internal/state"
)

// A backlog tells a run what killed ones have left unread. It is stored, as that run may be killed too.
// The file has a line for each list, with spaces between the ids. Its version is in its name.
type backlog struct {
	// tips lists those that killed runs made. cuts lists where a shallow history ended before they ran.
	tips, cuts []string
}

func (b backlog) String() string {
	return strings.Join(b.tips, " ") + "\n" + strings.Join(b.cuts, " ")
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// changeBacklog needs the files locked.
func (w *Watch) changeBacklog(change func(stored backlog) backlog) {
	file := w.recordFile + ".unread-v1"
	content, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		err = nil
	}
	tips, cuts, _ := strings.Cut(string(content), "\n")
	stored := backlog{strings.Fields(tips), strings.Fields(cuts)}
	before := stored.String()
	if after := change(stored).String(); after != before && err == nil { // a new file would forget what was unreadable
		err = state.WriteRecord(file, []byte(after))
	}
	w.backlogFailure = cmp.Or(w.backlogFailure, err)
}

// takeOverBacklog sets what NewGitlinks compares with, as commands start. Unless others may
// have run since the last record, a history that has become deeper is the user's doing.
func (w *Watch) takeOverBacklog(othersRan bool) {
	asked := *w.last
	w.changeBacklog(func(stored backlog) backlog {
		w.inherited.tips = union(w.inherited.tips, stored.tips)
		if othersRan {
			w.inherited.cuts = union(w.inherited.cuts, stored.cuts)
		}
		asked.cuts = union(asked.cuts, w.inherited.cuts)
		return backlog{w.inherited.tips, asked.cuts}
	})
	w.asked = &asked
}

// clearBacklog takes out what NewGitlinks has just read.
func (w *Watch) clearBacklog() {
	deeper := w.asked != nil && w.last.deepens(w.asked)
	if len(w.inherited.tips) == 0 && !deeper {
		return
	}
	defer w.lockFiles()()
	w.changeBacklog(func(stored backlog) backlog {
		isRead := func(id string) bool {
			_, found := slices.BinarySearch(w.inherited.tips, id)
			return found
		}
		return backlog{slices.DeleteFunc(stored.tips, isRead), w.last.cuts}
	})
}
