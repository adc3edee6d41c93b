package git

import (
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// arrivals start the entries of a log that move HEAD to a commit which was already there.
var arrivals = []string{"clone", "checkout", "reset", "initial pull"}

// ClonedCommits returns the commits that a new clone checked out before it made any, if it keeps a log.
func ClonedCommits(gitDir string) (ids []string) {
	log, _ := paths.ReadSmall(gitDir + "/logs/HEAD")
	for line := range strings.Lines(string(log)) {
		entry, message, _ := strings.Cut(strings.TrimSpace(line), "\t")
		action, _, _ := strings.Cut(message, ":")
		words := strings.Fields(entry)
		if len(words) < 2 || !IsID(words[1]) || !slices.Contains(arrivals, action) {
			break
		}
		ids = append(ids, words[1])
	}
	return slices.Compact(ids)
}
