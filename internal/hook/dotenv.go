package hook

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/text"
)

// dotenvRefusal says why a change may not be made to path, if that is a .env. outcomes
// gives what the file may hold afterwards, or nothing if that is not known.
//
// It reads the file, so the caller must first have refused a hidden one.
func (f *fence) dotenvRefusal(path string, outcomes func(before string) []string) string {
	host := new(paths.Resolver)
	for _, reading := range slices.Compact([]string{path, filepath.Clean(path)}) {
		real := host.Resolve(reading).Path
		if !f.links.IsDotenv(filepath.Clean(reading)) && !f.links.IsDotenv(real) {
			continue
		}
		before, err := paths.ReadSmall(real)
		afters := outcomes(string(before))
		unreadable := err != nil && !errors.Is(err, fs.ErrNotExist)
		if unreadable || len(afters) == 0 {
			return "cannot tell which variables " + text.Quote(path) + " would set, and some make the tools that load a .env run code" +
				"\n  instead: write the whole file, or use a shell command"
		}
		for _, after := range afters {
			if line, found := firstSteering(after, string(before)); found {
				return "cannot add " + text.Quote(line) + " to " + text.Quote(path) + ": that variable can make the tools that load a .env run code" +
					"\n  instead: set it for the one command that needs it, or ask the user to add it"
			}
		}
	}
	return ""
}

// firstSteering returns the start of the first new line that steers tools, less its value.
func firstSteering(content, before string) (_ string, found bool) {
	const longest = 80
	kept, found := names.WithoutSteering(content, before)
	if !found {
		return "", false
	}
	for line := range strings.Lines(content) {
		if kept, found = strings.CutPrefix(kept, line); !found {
			name, _, _ := strings.Cut(strings.TrimSpace(line), "=")
			name = cmp.Or(names.SteeringAfterQuote(line, nil), name)
			return name[:min(len(name), longest)], true
		}
	}
	return "", true
}
