package workspace

import (
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
)

// A command could link .env to a tracked file. What the user then saves in .env would pass for
// an edit of that file. So an edit stays readable by way of a link only if the user tracks the
// link too, and it leads where it first did.

// linkedTo starts what is recorded for such a link, before its target.
const linkedTo = "link to "

// vouchForLink records where a tracked link with a confidential name leads, the first time.
func (v *View) vouchForLink(path string, real paths.Resolved) {
	if path == real.Path || len(real.Links) != 1 {
		return
	}
	repo := v.found.RepoOf(path)
	_, isRecorded := v.known.get(v.ownerOf(v.found, path), vouched, path)
	if id := repo.ID(path); id != "" && !isRecorded && id == string(repo.BlobID([]byte(real.Links[0].Target))) {
		v.vouching[path] = linkedTo + real.Path
	}
}

// vouchesForWay reports whether a confidential name leads where the user made it lead.
func (v *View) vouchesForWay(found *index.Contents, path, real string) bool {
	record, _ := v.known.get(v.ownerOf(found, path), vouched, path)
	if path == real {
		return !strings.HasPrefix(record, linkedTo)
	}
	return record == linkedTo+real
}
