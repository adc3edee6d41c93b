package git

import "strings"

// match is git's wildmatch for paths, in which ** spans directories.
func match(pattern, path string) bool {
	return matchParts(patternParts(pattern), strings.Split(path, "/"))
}

// patternParts splits a pattern at its slashes.
func patternParts(pattern string) []string {
	parts := strings.Split(pattern, "/")
	if last := len(parts) - 1; parts[last] == "**" { // all inside, but not the directory
		parts = append(parts[:last], "*", "**")
	}
	return parts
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
	negated := strings.HasPrefix(pattern[p:], "!") || strings.HasPrefix(pattern[p:], "^")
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
		if low <= c && c <= high {
			found = true
		}
	}
	return -1
}
