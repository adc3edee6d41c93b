package workspace

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// vetUnsearched tells of the secrets that have appeared in view, and that no scan finds: the home's
// credentials, and secret files beside a tool.
func (w *sweep) vetUnsearched() {
	for _, path := range w.spec.Absent {
		if w.isNewInView(path) && w.spec.IsCredential(paths.Resolve(path)) && !isEmptyDir(path) {
			w.tellUnsearched(path)
		}
	}
	for _, dir := range where(w.View.options.ToolTops, w.start.Changed) {
		dir = paths.Resolve(dir).Path
		entries, _ := paths.List(dir, maxEntries)
		for _, entry := range entries {
			path, kind := dir+"/"+entry.Name, names.Of(dir, entry.Name)
			if !kind.Confidential() || !w.isNewInView(path) {
				continue
			}
			isFolder := entry.Type == unix.DT_DIR && names.LeadsToSecrets(path)
			isFile := entry.Type == unix.DT_REG && w.View.secrecyOf(w.now, path, path).hidden
			if isFolder || isFile {
				w.tellUnsearched(path)
			}
		}
	}
}

func (w *sweep) isNewInView(path string) bool {
	_, told := w.seen[path]
	return !told && w.spec.Mounts.At(path).ShowsHost() && w.start.Changed(path) && !paths.WithinAny(path, w.spec.Unhidden)
}

func (w *sweep) tellUnsearched(path string) {
	if _, isScanned := slices.BinarySearch(w.now.Confidential, path); !isScanned {
		w.seen[path] = index.StampOf(path)
		w.tellExposed(path, event.AppearedUncovered)
	}
}
