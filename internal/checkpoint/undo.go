package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
)

// The errors of a Request that names no checkpoint.
var (
	ErrNone   = errors.New("there is no checkpoint")
	ErrMissed = errors.New("the last checkpoint could not be taken")
)

// A Request says what to undo.
type Request struct {
	// To is a checkpoint's ID. With 0 it is that of an unfinished undo, else the newest that
	// was taken for a sandbox.
	To int
	// Paths, unless empty, limits the undo. They are absolute.
	Paths []string
	// Options are as for the present workspace. Their GitDir and Ignores are the checkpoint's.
	Options
	// Ways lists the links by which hidden and protected paths are reached now.
	Ways []string
	// RunGit, unless nil, asks whether a protected file is in one of the user's commits.
	RunGit history.Runner
	// Look, unless nil, searches the workspace as a run would.
	Look workspace.Looker
}

// A Plan is what an undo would do.
type Plan struct {
	To      Info
	Changes []Change
	Left    []Left
	// Resumes says that it finishes an undo that was cut short.
	Resumes bool

	request Request
	steps   map[string]*step
}

// An Unfinished undo was going back To a checkpoint, and has Kept another from before it began.
type Unfinished struct {
	To   int `json:"to"`
	Kept int `json:"kept"`
}

// Unfinished returns the undo that was cut short, unless a sandbox has had a checkpoint since.
func (s Store) Unfinished() (u Unfinished) {
	content, err := os.ReadFile(s.dir() + "/unfinished")
	if err != nil || json.Unmarshal(content, &u) != nil {
		return Unfinished{}
	}
	if ids, _ := s.ids(); s.newest(ids) > u.Kept {
		return Unfinished{}
	}
	return u
}

// WasRepository reports whether the workspace had a .git in any checkpoint.
func (s Store) WasRepository() bool {
	ids, _ := s.ids()
	return slices.ContainsFunc(ids, func(id int) bool {
		loaded, err := s.load(id)
		return err == nil && loaded.folders[s.Workspace].isTree
	})
}

// Plan changes nothing in the workspace, and no checkpoint.
func (s Store) Plan(r Request) (*Plan, error) {
	if list, err := s.List(); len(list) == 0 {
		return nil, cmp.Or(err, ErrNone)
	}
	lock, err := s.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	unfinished := s.Unfinished()
	resumes := r.To == 0 && unfinished.To != 0
	if resumes && len(r.Paths) == 0 {
		kept, err := s.load(unfinished.Kept)
		if err != nil {
			return nil, fmt.Errorf("cannot read checkpoint %d: %w", unfinished.Kept, text.WithoutPath(err))
		}
		r.Paths = kept.only
	}
	if resumes {
		r.To = unfinished.To
	}
	if r.To == 0 && paths.Exists(s.dir()+"/missed") {
		return nil, ErrMissed
	}
	ids, _ := s.ids()
	r.To = cmp.Or(r.To, s.newest(ids))
	sc, err := s.scanFor(r, nil)
	if err == nil {
		_, err = s.readAll(sc, false)
	}
	if err != nil {
		return nil, err
	}
	p := &planner{store: s, then: sc.base, now: sc.now, runGit: r.RunGit, jailsOwn: r.Omit, ways: r.Ways}
	p.run()
	if err := p.checkPaths(r.Paths); err != nil {
		return nil, err
	}
	return &Plan{To: p.then.Info, Changes: p.changes(), Left: p.left, Resumes: resumes, request: r, steps: p.steps}, nil
}

// scanFor lists the workspace as the requested checkpoint would have.
func (s Store) scanFor(r Request, u *unlocker) (*scanner, error) {
	then, err := s.load(r.To)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no checkpoint %d", r.To)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read checkpoint %d: %w", r.To, text.WithoutPath(err))
	}
	roots := then.rootPaths()
	r.GitDir, r.Ignores, r.Protected = roots[len(roots)-1], then.ignores, slices.Concat(r.Protected, then.protected)
	sc := s.newScanner(r.Options, then)
	sc.forUndo, sc.unlocker, sc.now.Undone, sc.now.only = true, u, r.To, then.only
	if len(r.Paths) > 0 && !slices.Contains(r.Paths, s.Workspace) {
		sc.now.only = slices.Clone(r.Paths)
		if slices.Contains(r.Paths, s.Workspace+"/.git") {
			sc.now.only = append(sc.now.only, roots[1:]...)
		}
		if i := slices.IndexFunc(sc.now.only, func(path string) bool { return !paths.WithinAny(path, then.only) }); i >= 0 && len(then.only) > 0 {
			return nil, fmt.Errorf("checkpoint %d has only the paths that an undo was given, and not all of %s", r.To, text.Quote(sc.now.only[i]))
		}
	}
	return sc, sc.run(roots)
}

// checkPaths refuses a path that an undo can do nothing about.
func (p *planner) checkPaths(named []string) error {
	for _, path := range named {
		then, now := p.then.at(path), p.now.at(path)
		switch gitDir := p.gitDirOf(path); {
		case gitDir != "" && gitDir != p.store.Workspace:
			return fmt.Errorf("git's data is restored only as a whole; name %s", text.Quote(gitDir))
		case then.kind == tooLarge, then.kind == unreadable:
			return fmt.Errorf("checkpoint %d lacks %s, which was too large or could not be read", p.then.ID, text.Quote(path))
		case !then.kind.isStored() && !now.kind.isStored():
			return fmt.Errorf("checkpoint %d has nothing at %s; it has no file that git ignores", p.then.ID, text.Quote(path))
		}
	}
	return nil
}

// An Outcome is what an undo has done.
type Outcome struct {
	// Kept is the checkpoint of how things were before. With 0 the workspace is untouched.
	Kept int
	Left []Left
	// Instructions lists the instruction files that it changed.
	Instructions []string
	// Swept tells what it would have led tools to, and moved out. The texts are safe to print.
	Swept []string
}

// Undo keeps a checkpoint of the present state, and then carries out a Plan. After an error
// or a kill, another Plan and Undo finish the work.
func (s Store) Undo(plan *Plan) (out Outcome, err error) {
	lock, err := s.lock()
	if err != nil {
		return out, err
	}
	defer lock.Close()
	u := &unlocker{modes: map[string]uint32{}}
	defer func() { err = cmp.Or(err, u.relock()) }()
	journal := s.Unfinished()
	if len(plan.Changes) == 0 {
		return Outcome{Kept: journal.Kept, Left: plan.Left}, os.RemoveAll(s.dir() + "/unfinished")
	}
	sc, err := s.scanFor(plan.request, u)
	if err == nil {
		err = s.save(sc)
	}
	if err != nil {
		return out, err
	}
	// From here on the present content comes from the copy, which cannot change.
	sc.now.content = func(path string, limit int64) []byte { return s.readBlob(sc.now.at(path), limit) }
	p := &planner{store: s, then: sc.base, now: sc.now, runGit: plan.request.RunGit, jailsOwn: plan.request.Omit, ways: plan.request.Ways, unlocked: true}
	p.run()
	if !plan.Resumes || journal.To != p.then.ID {
		journal = Unfinished{p.then.ID, sc.now.ID}
	}
	err = cmp.Or(plan.covers(p.steps), p.checkRoom())
	if err == nil {
		var end func()
		end, err = p.distrust()
		defer end()
	}
	if err == nil {
		content, _ := json.Marshal(journal) // it has only numbers
		err = state.WriteFile(s.dir()+"/unfinished", content, 0o600)
	}
	if err != nil {
		_ = os.Remove(s.manifest(sc.now.ID))
		s.trim(p.then.ID)
		return out, err
	}
	out = Outcome{Kept: journal.Kept, Left: p.left, Instructions: p.instructions()}
	exposure := workspace.BeginExposure(plan.request.Look)
	defer func() { out.Swept = exposure.Sweep(p.isVetted) }()
	if err := cmp.Or(p.restore(u), u.relock()); err != nil {
		return out, err
	}
	if err := p.addToHeld(); err != nil {
		return out, err
	}
	return out, os.Remove(s.dir() + "/unfinished")
}

// covers fails if there is a step that the Plan did not show. It could not show what lies in
// a directory that it could not read.
func (plan *Plan) covers(steps map[string]*step) error {
	for _, s := range plan.steps {
		if s.have.kind == unreadable {
			return nil
		}
	}
	for path, s := range steps {
		// An editor's git status may refresh an index at any time.
		if plan.steps[path] == nil && s.want.name != "index" {
			return &os.PathError{Op: "restore", Path: path, Err: ErrChanged}
		}
	}
	return nil
}
