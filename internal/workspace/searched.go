package workspace

import (
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A command can make a scan skip a package again, by untracking its files or removing a link.
// So jail remembers where it has covered something, for every later run that is granted that place.

func (v *View) rememberSearched() {
	for path := range v.covered {
		dir := paths.Parent(path)
		for names.OfPath(dir) == names.Skipped { // its top is searched with the folder above
			dir = paths.Parent(dir)
		}
		if len(waysIn(dir)) > 0 && paths.WithinAny(dir, v.index.Scope().Roots) {
			v.known.set(everywhere, searched, dir, "")
		}
	}
}

// onceSearched lists the remembered folders in a scope. Older records have them by workspace.
func (v *View) onceSearched(scope index.Scope) []string {
	inScope := slices.DeleteFunc(v.known.list(everywhere, searched), func(dir string) bool {
		omitted := paths.WithinAny(dir, scope.Omit) && !paths.WithinAny(dir, scope.Always)
		return omitted || !paths.WithinAny(dir, scope.Roots)
	})
	return append(inScope, v.known.list(v.workspace, searched)...)
}
