package hook

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// unsearched lists the folders that a tool with followsLinks never enters.
var unsearched = []string{"node_modules", ".git", "bower_components", ".svn", ".hg"}

// A reach takes in all that a search's pattern for file names can match, and may take in more.
type reach struct {
	// top is the pattern for the entries of the searched folder, and file that for a file's name.
	top, file string
	// descends says that it enters folders, and throughLinks that it enters links to them too.
	descends, throughLinks bool
}

func reachOf(pattern string) reach {
	pattern = cmp.Or(pattern, "**/*")
	dir, file := filepath.Split(pattern)
	isOdd := strings.ContainsAny(dir, `{}[]()\`) || strings.Contains(dir, "..")
	if isOdd || filepath.IsAbs(pattern) || filepath.Clean(pattern) != pattern {
		return reach{top: "*", file: "*", descends: true, throughLinks: true}
	}
	top, _, _ := strings.Cut(pattern, "/")
	descends := dir != "" || strings.Count(file, "*") > 1 // braces can spell a **
	throughLinks := dir != "" && dir != "**/"             // a ** at the start follows no link
	return reach{top, file, descends, throughLinks}
}

// mayMatchName leaves all but * and plain ASCII to the agent, whose rules differ from Go's.
func mayMatchName(pattern, name string) bool {
	isSpecial := func(r rune) bool { return r > '~' || strings.ContainsRune(`{}[]()\?`, r) }
	matches, _ := filepath.Match(pattern, name)
	return matches || strings.ContainsFunc(pattern+name, isSpecial)
}

// refusedLink returns a link within reach below dirs that leads to something that may not be searched.
func (f *fence) refusedLink(dirs []string, r reach) string {
	w := linkWalk{fence: f, reach: r, seen: map[string]bool{}}
	for _, dir := range dirs {
		if link := w.walk(paths.Resolve(filepath.Clean(dir)).Path, r.top); link != "" {
			return link
		}
	}
	return ""
}

type linkWalk struct {
	*fence
	reach
	seen map[string]bool
}

// walk looks at the entries of a real directory that may match a pattern.
func (w linkWalk) walk(dir, pattern string) (refused string) {
	entries, _ := paths.List(dir, math.MaxInt) // the tool cannot read what this cannot
	for _, entry := range entries {
		if !mayMatchName(pattern, entry.Name) {
			continue
		}
		switch path := filepath.Join(dir, entry.Name); {
		case entry.Type == unix.DT_LNK:
			refused = w.follow(path)
		case entry.Type == unix.DT_DIR && w.descends && !slices.Contains(unsearched, entry.Name):
			refused = w.enter(path)
		}
		if refused != "" {
			break
		}
	}
	return refused
}

func (w linkWalk) enter(dir string) (refused string) {
	if w.seen[dir] {
		return ""
	}
	w.seen[dir] = true
	return w.walk(dir, "*")
}

func (w linkWalk) follow(link string) (refused string) {
	target, err := os.Stat(link)
	if err != nil {
		return ""
	}
	isReached := w.throughLinks
	if !target.IsDir() {
		isReached = mayMatchName(w.file, filepath.Base(link))
	}
	if !isReached {
		return ""
	}
	switch real := paths.Resolve(link).Path; {
	case real == os.DevNull:
	case w.refusal(searches, link) != "":
		return link
	case target.IsDir():
		return w.enter(real)
	}
	return ""
}
