package workspace

import (
	"os"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
)

// moves follows the roots of a search, which the host may rename while commands go on
// writing in them.
type moves []*root

type root struct {
	dir directory
	// planned is its path in the Spec, scanned the one in the index, and actual the one on the host.
	planned, scanned, actual string
}

func follow(roots []string) (m moves) {
	for _, path := range roots {
		if dir, err := openDir(path); err == nil {
			m = append(m, &root{dir, path, path, path})
		}
	}
	return m
}

func (m moves) close() {
	for _, r := range m {
		r.dir.close()
	}
}

// update finds where the roots are, and reports whether one has moved since last time.
func (m moves) update() (moved bool) {
	for _, r := range m {
		r.scanned = r.actual
		if path, err := os.Readlink(r.dir.path); err == nil && path != r.actual && paths.Exists(path) {
			r.actual, moved = path, true
		}
	}
	return moved
}

// now returns where a path of the Spec is on the host, and then does the reverse.
func (m moves) now(path string) string {
	return m.translate(path, func(r *root) (string, string) { return r.planned, r.actual })
}

func (m moves) then(path string) string {
	return m.translate(path, func(r *root) (string, string) { return r.actual, r.planned })
}

// scope returns an index's scope after the last update.
func (m moves) scope(s index.Scope) index.Scope {
	move := func(path string) string {
		return m.translate(path, func(r *root) (string, string) { return r.scanned, r.actual })
	}
	for _, list := range []*[]string{&s.Roots, &s.Omit, &s.Always, &s.GitDirs, &s.ReadOnly} {
		*list = slices.Clone(*list)
		for i, path := range *list {
			(*list)[i] = move(path)
		}
	}
	s.GitDir = move(s.GitDir)
	return s
}

func (m moves) translate(path string, ends func(*root) (from, to string)) string {
	for _, r := range m {
		if from, to := ends(r); from != to && paths.Within(path, from) {
			return to + path[len(from):]
		}
	}
	return path
}
