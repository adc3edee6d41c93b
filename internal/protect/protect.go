// Package protect says which paths stay as they are because of their names and their
// place, for those who must answer before a change is made: jail why, an agent's file
// tools and jail apply.
package protect

import (
	"path"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// ByName returns the shortest start of a relative path that has a protected name, or "".
// Packages ship their authors' editor settings, so inside a package none counts.
func ByName(relative string) string {
	part := names.ProtectedPart(relative)
	if part == "" || InPackage(part) {
		return ""
	}
	return part
}

// InIndex reports whether an entry of git's index has a protected name, or is a link on the
// way to one. Packages count, as git leads into those that it tracks.
func InIndex(name string, isLink bool) bool {
	isDetour := isLink && names.OfPath(name) == names.Above
	return isDetour || names.ProtectedPart(name) != ""
}

// Affects reports whether a file lies in one of the protected paths, or is a link above one.
func Affects(abs string, isLink bool, protected []string) bool {
	isLinkAbove := isLink && paths.AnyUnder(protected, abs)
	return isLinkAbove || paths.WithinAny(abs, protected)
}

// InPackage reports whether a relative path lies more than one level below a directory
// such as node_modules, where a run looks only for repositories. What lies in a .hg or
// its like is a repository's, not the package's.
func InPackage(relative string) bool {
	parent := path.Dir(relative)
	for dir := parent; dir != "." && dir != "/"; dir = path.Dir(dir) {
		if names.IsRepository(path.Base(dir)) {
			return false
		}
		if dir != parent && names.OfPath(dir) == names.Skipped {
			return true
		}
	}
	return false
}

// MayBeUnsearched reports whether a run may have left settings at or below a relative path
// unseen: in a package, or among git's objects and refs.
func MayBeUnsearched(relative string) bool {
	return names.SkippedPart(relative) != "" || strings.Contains("/"+relative+"/", "/.git/")
}
