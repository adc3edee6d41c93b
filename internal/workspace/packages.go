package workspace

import (
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/names"
)

// tellUnswept tells of the packages that tools are newly led into, and that this run cannot write
// or does not search. An earlier command may have written them, and the next run takes them for the user's.
func (w *sweep) tellUnswept() {
	if !w.writes {
		return
	}
	added := func(now, before []string) []string {
		return where(now, func(path string) bool {
			_, was := slices.BinarySearch(before, w.moves.then(path))
			return !was
		})
	}
	now, before := w.now, w.View.found
	var dirs []string
	for _, path := range added(now.Settings, before.Settings) {
		dirs = append(dirs, paths.Parent(path))
	}
	dirs = where(dirs, func(dir string) bool {
		return w.View.inPackage(w.moves.then(dir)) && !w.spec.Mounts.At(w.moves.then(dir)).WritesHost()
	})
	dirs = append(dirs, added(now.Unreached, before.Unreached)...)
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	for _, dir := range dirs[:min(len(dirs), maxTold)] {
		w.tell(event.Gap("protect", event.PackageUnswept, dir), event.Note(event.PackageUnswept, dir, ""))
	}
}

// inPackage reports whether a path is or lies in a skipped folder below a root.
func (v *View) inPackage(path string) bool {
	return slices.ContainsFunc(v.roots, func(root string) bool {
		return paths.Within(path, root) && names.SkippedPart(path[len(root):]) != ""
	})
}
