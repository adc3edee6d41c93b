package gitfile

import "strings"

// Ignore holds the patterns of one .gitignore file.
type Ignore []pattern

type pattern struct {
	parts                     []string
	negated, folder, anchored bool
}

// ParseIgnore reads a .gitignore file.
func ParseIgnore(data string) Ignore {
	var patterns Ignore
	for line := range strings.Lines(strings.TrimPrefix(data, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.folder = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.parts = strings.Split(strings.TrimPrefix(line, "/"), "/")
		if last := len(p.parts) - 1; p.anchored && p.parts[last] == "**" { // all inside, but not the folder
			p.parts = append(p.parts[:last], "*", "**")
		}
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
		if p.anchored && matchParts(p.parts, parts) || !p.anchored && matchName(p.parts[0], parts[len(parts)-1]) {
			return !p.negated, true
		}
	}
	return false, false
}

// wild matches a pattern against n items, going back only to the last star, so
// that no pattern takes long. Step matches one item, and returns the next
// position in the pattern or -1.
func wild(length, n int, star func(p int) bool, step func(p, i int) int) bool {
	p, i, backP, backI := 0, 0, -1, 0
	for i < n {
		if p < length && star(p) {
			p++
			backP, backI = p, i
			continue
		}
		next := -1
		if p < length {
			next = step(p, i)
		}
		switch {
		case next >= 0:
			p, i = next, i+1
		case backP < 0:
			return false
		default:
			backI++
			p, i = backP, backI
		}
	}
	for p < length && star(p) {
		p++
	}
	return p == length
}

func matchParts(pattern, parts []string) bool {
	return wild(len(pattern), len(parts), func(p int) bool { return pattern[p] == "**" }, func(p, i int) int {
		if matchName(pattern[p], parts[i]) {
			return p + 1
		}
		return -1
	})
}

func matchName(pattern, name string) bool {
	return wild(len(pattern), len(name), func(p int) bool { return pattern[p] == '*' }, func(p, i int) int {
		switch pattern[p] {
		case '?':
			return p + 1
		case '[':
			return matchClass(pattern, p+1, name[i])
		case '\\':
			p++
		}
		if p < len(pattern) && pattern[p] == name[i] {
			return p + 1
		}
		return -1
	})
}

// matchClass matches c against the [class] whose inside starts at p.
func matchClass(pattern string, p int, c byte) int {
	negated := p < len(pattern) && (pattern[p] == '!' || pattern[p] == '^')
	if negated {
		p++
	}
	found := false
	for first := p; p < len(pattern); p++ {
		if pattern[p] == ']' && p > first {
			if found == negated {
				return -1
			}
			return p + 1
		}
		if pattern[p] == '\\' && p+1 < len(pattern) {
			p++
		}
		low, high := pattern[p], pattern[p]
		if p+2 < len(pattern) && pattern[p+1] == '-' && pattern[p+2] != ']' {
			high, p = pattern[p+2], p+2
		}
		found = found || low <= c && c <= high
	}
	return -1
}
