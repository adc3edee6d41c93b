package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/text"
)

// An Action is what an undo does at a path.
type Action string

// The actions.
const (
	Restore  Action = "restore"
	Recreate Action = "recreate"
	Remove   Action = "remove"
	Mode     Action = "mode"
	Git      Action = "git"
	// Hold leaves a protected path as it is, and adds the checkpoint's version to the held files.
	Hold Action = "hold"
)

// A Change is a line of a Plan.
type Change struct {
	Action Action
	Path   string
	IsDir  bool
	// Detail says what changes in a git directory, or how much a directory holds.
	Detail string
	// WasHidden says that a file is held because runs would no longer hide it.
	WasHidden bool
}

func (s *step) action() Action {
	switch {
	case s.removes():
		return Remove
	case s.have.kind == missing:
		return Recreate
	case s.have.kind == s.want.kind && s.have.data == s.want.data:
		return Mode
	}
	return Restore
}

// changes sums up the steps: a directory that comes or goes is one line, and git's data is told in its terms.
func (p *planner) changes() (changes []Change) {
	files, inGit := map[string]int{}, map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(p.steps)) {
		s, top := p.steps[path], path
		for above := p.steps[paths.Parent(top)]; above != nil && above.action() != Mode; above = p.steps[paths.Parent(top)] {
			top = paths.Parent(top)
		}
		isDir := s.want.kind == directory
		if s.removes() {
			isDir = s.have.kind == directory
		}
		gitDir := p.gitDirOf(top)
		switch {
		case gitDir != "" && gitDir != p.store.Workspace:
			inGit[gitDir] = append(inGit[gitDir], path[len(gitDir)+1:])
		case top == path:
			changes = append(changes, Change{Action: s.action(), Path: path, IsDir: isDir})
		case s.want.kind != directory && s.have.kind != directory:
			files[top]++
		}
	}
	for i, c := range changes {
		if files[c.Path] > 0 {
			changes[i].Detail = text.Count(files[c.Path], "file")
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(inGit)) {
		if slices.Contains(inGit[dir], "HEAD") {
			p.tell(dir, "HEAD", strings.TrimSpace(p.then.text(dir+"/HEAD")))
		}
		details := p.details[dir]
		if slices.Contains(inGit[dir], "index") {
			details = append(details, "the index")
		}
		for _, detail := range append(details, text.Count(len(inGit[dir]), "file")+" in all") {
			changes = append(changes, Change{Action: Git, Path: dir, IsDir: true, Detail: detail})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.holds)) {
		changes = append(changes, Change{Action: Hold, Path: path, WasHidden: p.wereHidden[path]})
	}
	return changes
}

// instructions returns the instruction files that the steps will change.
func (p *planner) instructions() []string {
	isData := func(e entry) bool { return e.kind == regular || e.kind == symlink }
	var files []string
	for path, s := range p.steps {
		if slices.ContainsFunc([]entry{s.have, s.want}, isData) && s.action() != Mode && p.gitDirOf(path) == "" {
			files = append(files, path)
		}
	}
	return p.links.Instructions(files...)
}
