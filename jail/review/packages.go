package review

import (
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
)

// packageSettings guards the settings that packages ship, or that lie among git's data, where a link leads tools to them.
// It returns the item's path if it is such a link, or else the settings that hold it.
func (g guards) packageSettings(it *item) string {
	if it.Staged.IsLink() && names.SkippedPart(it.To) == "" {
		for _, fs := range []paths.FS{paths.Disk, g.staged} {
			if g.leadsIntoPackage(it, fs) {
				return it.abs
			}
		}
	}
	if it.Staged.Exists() && names.ProtectedPart(it.To) != "" {
		return g.links.InEntered(it.abs)
	}
	return ""
}

func (g guards) leadsIntoPackage(link *item, fs paths.FS) bool {
	target := paths.From(paths.Parent(link.abs), g.staged.Lstat(link.abs).Target)
	found := (&paths.Resolver{FS: fs}).Resolve(target)
	rel, inside := strings.CutPrefix(found.Path, g.Workspace+"/")
	switch {
	case !inside || !protect.MayBeUnsearched(rel):
		return false
	case !found.Exists(): // a later apply could bring anything there
		return fs != paths.Disk
	}
	return found.IsDir() && protect.MayHoldSettings(fs, found.Path)
}
