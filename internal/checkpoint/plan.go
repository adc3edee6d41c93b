package checkpoint

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/protect"
)

// A step turns what is at a path into what the checkpoint has there.
type step struct {
	have, want entry
	// content, unless nil, takes the place of the checkpoint's.
	content []byte
}

func (s *step) removes() bool { return s.want.kind == missing }

// changesKind reports whether something has to go before the step can put anything there.
func (s *step) changesKind() bool {
	return s.have.kind != missing && !s.removes() && (s.have.kind == directory) != (s.want.kind == directory)
}

// A Why is the reason for which an undo leaves a path as it is.
type Why int

// The reasons. The first five are by design, and the rest are failures.
const (
	NewProtected   Why = iota // it has a protected name, and the checkpoint lacks it
	Shared                    // another worktree may have changed it
	OtherWorktree             // it is one, in which someone else may be at work
	WouldArm                  // it would complete a git directory that can run a program
	IgnoredAndGone            // the checkpoint knows only its name
	InTheWay                  // a directory or a ref that stays is in its place
	CannotKeep                // what is there now is too large, or cannot be read
	Lost                      // the checkpoint's copy is damaged
)

// A Left is a path that an undo leaves as it is.
type Left struct {
	Path string
	Why  Why
	// Ref, if set, is a ref or a setting in the git directory at Path, and Was its value in the checkpoint.
	Ref, Was string
}

// A planner works out the steps from now to then.
type planner struct {
	store     Store
	then, now *snapshot
	runGit    history.Runner
	jailsOwn  []string
	links     *protect.Links
	// ways is as in a Request.
	ways []string
	// unlocked says that what now has as unreadable could not be opened up.
	unlocked bool
	// gitDirs holds those of both snapshots, and the directories that a mix of the two would make one.
	gitDirs map[string]bool

	// spared holds the git directories of the other worktrees that lie in the workspace.
	spared map[string]bool
	// ownBranches holds those of the workspace, by the git directories that other worktrees share.
	ownBranches map[string]map[string]bool

	steps map[string]*step
	// judged says which of them are on protected paths.
	judged map[string]bool
	// holds has the versions that go to the held files instead.
	holds map[string]entry
	// wereHidden says which of those are held because runs would show them.
	wereHidden map[string]bool
	left       []Left
	// details holds, by git directory, what changes there in git's own terms.
	details map[string][]string
}

func (p *planner) run() {
	p.steps, p.holds, p.details = map[string]*step{}, map[string]entry{}, map[string][]string{}
	p.ownBranches = map[string]map[string]bool{}
	p.compare()
	p.findGitDirs()
	p.spareNested()
	for _, dir := range slices.Sorted(maps.Keys(p.gitDirs)) {
		p.planRepo(dir)
	}
	p.vet()
	p.narrowHolds()
	for path, s := range p.steps {
		if s.want.kind == regular && s.content == nil && !p.store.isSound(s.want) {
			p.leave(path, Lost)
		}
	}
	p.dropImpossible()
	p.dropRefresh()
	slices.SortFunc(p.left, func(a, b Left) int { return strings.Compare(a.Path+"\x00"+a.Ref, b.Path+"\x00"+b.Ref) })
}

func (p *planner) compare() {
	only := p.now.only
	isNamed := func(path string) bool { return len(only) == 0 || paths.WithinAny(path, only) }
	compare := func(path string, want entry) {
		have := p.now.at(path)
		onTheWay := !isNamed(path) && have.kind == directory
		if want.kind.isStored() && inScope(path, only) && !onTheWay && !want.sameAs(have) {
			p.steps[path] = &step{have: have, want: want}
		}
	}
	for _, root := range p.now.roots {
		compare(root.name, p.then.at(root.name))
	}
	const mostGone = 10
	for path, want := range p.then.each {
		compare(path, want)
		if want.kind == ignored && len(p.left) < mostGone && isNamed(path) && p.gitDirOf(path) == "" && !paths.Exists(path) {
			p.leave(path, IgnoredAndGone)
		}
	}
	for path, have := range p.now.each {
		if have.kind == missing || !isNamed(path) || p.then.at(path).kind != missing {
			continue
		}
		if have.kind != ignored && have.kind != special {
			p.steps[path] = &step{have: have}
		}
	}
}

func (p *planner) leave(path string, why Why) {
	delete(p.steps, path)
	p.left = append(p.left, Left{Path: path, Why: why})
}

// below returns the paths of the steps below a directory, sorted.
func (p *planner) below(dir string) (found []string) {
	for path := range p.steps {
		if path != dir && paths.Within(path, dir) {
			found = append(found, path)
		}
	}
	slices.Sort(found)
	return found
}

func deepestFirst[V any](byPath map[string]V) []string {
	sorted := slices.Sorted(maps.Keys(byPath))
	slices.Reverse(sorted)
	return sorted
}

// dropImpossible drops the steps that would destroy what cannot be kept, and those that depend on them.
func (p *planner) dropImpossible() {
	order := deepestFirst(p.steps)
	for _, path := range order {
		switch s := p.steps[path]; {
		case s.have.kind == ignored, s.have.kind == tooLarge:
			p.leave(path, CannotKeep)
		case s.have.kind == unreadable && p.unlocked:
			p.leave(path, CannotKeep)
		case s.have.kind != directory, s.want.kind == directory, p.emptied(path):
		case s.removes():
			delete(p.steps, path)
		default:
			p.leave(path, InTheWay)
		}
	}
	for _, path := range slices.Backward(order) {
		if s := p.steps[path]; s != nil && !s.removes() && !p.canWriteIn(paths.Parent(path)) && p.now.folders[path] == nil {
			delete(p.steps, path)
		}
	}
}

// emptied reports whether the steps remove all that is in a directory.
func (p *planner) emptied(dir string) bool {
	return !slices.ContainsFunc(p.now.folders[dir].entries, func(e entry) bool {
		return e.kind != missing && p.steps[dir+"/"+e.name] == nil
	})
}

func (p *planner) canWriteIn(dir string) bool {
	if s := p.steps[dir]; s != nil {
		return s.want.kind == directory && s.have.kind != unreadable
	}
	return p.now.folders[dir] != nil
}

// write adds a step for a file that the checkpoint lacks in that form, and for the directories above it.
func (p *planner) write(path string, content []byte) {
	have, want := p.now.at(path), p.then.at(path)
	dir := paths.Parent(path)
	for p.then.folders[dir] == nil {
		dir = paths.Parent(dir)
	}
	like := p.then.at(dir)
	if want.kind != regular {
		want = entry{kind: regular, mode: like.mode & 0o666, uid: like.uid, gid: like.gid}
	}
	want.data, want.stamp.Size = sumOfContent(content), int64(len(content))
	p.steps[path] = &step{have, want, append([]byte{}, content...)}
	if want.sameAs(have) {
		delete(p.steps, path)
	}
	for parent := paths.Parent(path); parent != dir; parent = paths.Parent(parent) {
		p.steps[parent] = &step{have: p.now.at(parent), want: like}
		if p.now.folders[parent] != nil {
			delete(p.steps, parent)
		}
	}
}

func (p *planner) findGitDirs() {
	p.gitDirs = map[string]bool{}
	for _, s := range []*snapshot{p.then, p.now} {
		for dir := range s.folders {
			has := func(name string) bool {
				return p.then.folders[dir].find(name).kind != missing || p.now.folders[dir].find(name).kind != missing
			}
			hasStore := has("objects") && has("refs")
			hasParts := hasStore || has("commondir")
			wasCovered := p.isListed(dir+"/config") && p.isListed(dir+"/commondir")
			isWhole := hasParts && has("HEAD")
			if strings.EqualFold(filepath.Base(dir), ".git") || wasCovered || isWhole {
				p.gitDirs[dir] = true
			}
		}
	}
}

// gitDirOf returns the innermost git directory that holds a path, or "".
func (p *planner) gitDirOf(path string) string {
	for dir := paths.Parent(path); dir != "/"; dir = paths.Parent(dir) {
		if p.gitDirs[dir] {
			return dir
		}
	}
	return ""
}
