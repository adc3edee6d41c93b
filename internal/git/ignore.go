package git

import (
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// Ignore holds the patterns of one .gitignore file.
type Ignore []pattern

type pattern struct {
	parts           []string
	negated, folder bool
}

// ParseIgnore reads a .gitignore file.
func ParseIgnore(data string) Ignore {
	var patterns Ignore
	for line := range strings.Lines(strings.TrimPrefix(data, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		line, _, _ = strings.Cut(line, "\x00")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.folder = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") { // it matches at any depth
			line = "**/" + line
		}
		p.parts = patternParts(strings.TrimPrefix(line, "/"))
		patterns = append(patterns, p)
	}
	return patterns
}

// Match tests a path relative to the file's folder, but not its parents. Decided
// is false if no pattern speaks of it.
func (ig Ignore) Match(path string, isFolder bool) (ignored, decided bool) {
	if len(ig) == 0 {
		return false, false
	}
	parts := strings.Split(path, "/")
	for i := len(ig) - 1; i >= 0; i-- {
		p := ig[i]
		if p.folder && !isFolder {
			continue
		}
		if matchParts(p.parts, parts) {
			return !p.negated, true
		}
	}
	return false, false
}

// IgnoreFiles remembers the files of patterns that it has read, by path.
type IgnoreFiles map[string]Ignore

// Includes reports whether a repository's own patterns say that a file is not to be
// ignored. They beat the user's, and jail's.
func (all IgnoreFiles) Includes(repo Repo, path string) bool {
	decide := func(file, dir string) (ignored, decided bool) {
		patterns, known := all[file]
		if !known {
			content, _ := paths.ReadSmall(file)
			patterns = ParseIgnore(string(content))
			all[file] = patterns
		}
		return patterns.Match(path[len(dir)+1:], false)
	}
	for dir := paths.Parent(path); paths.Within(dir, repo.Tree) && dir != "/"; dir = paths.Parent(dir) {
		if ignored, decided := decide(dir+"/.gitignore", dir); decided {
			return !ignored
		}
	}
	ignored, decided := decide(repo.Common+"/info/exclude", repo.Tree)
	return decided && !ignored
}
