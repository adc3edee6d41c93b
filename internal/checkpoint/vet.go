package checkpoint

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/workspace"
)

// vet judges the steps on protected paths. A checkpoint is no proof that a file is the
// user's: it may have been taken between a command's work and the sweep, or after a run
// that was killed. So it gets through only what a command would.
func (p *planner) vet() {
	p.links = &protect.Links{StateDir: p.store.State, Workspace: p.store.Workspace}
	p.judged, p.wereHidden = map[string]bool{}, map[string]bool{}
	hazards := map[string][]git.Hazard{}
	for dir := range p.gitDirs {
		hazards[dir] = git.Hazards(p.then, dir)
		p.vetParts(dir)
	}
	var doubted, emptyDirs []string
	for _, path := range deepestFirst(p.steps) {
		s, gitDir := p.steps[path], p.gitDirOf(path)
		control := controlOf(gitDir, path)
		part := control
		if part == "" {
			part = p.protectedPart(path, s)
		}
		p.judged[path] = part != ""
		switch {
		case part == "":
			p.vetDotenv(path, s)
		case s.removes():
			p.vetRemoval(path, part, s)
		case s.want.kind == directory && s.have.kind == directory:
		case s.want.kind == directory && s.have.kind != missing:
			p.leave(path, NewProtected)
		case s.want.kind == directory && control == "":
			emptyDirs = append(emptyDirs, path)
		case s.want.kind == directory:
		case control != "":
			p.vetControl(gitDir, path, s, hazards[gitDir])
		case filepath.Base(path) == ".git" && p.isSoundPointer(path, s):
		default:
			doubted = append(doubted, path)
		}
	}
	p.holdUnvouched(doubted)
	p.holdHidden()
	for _, dir := range emptyDirs {
		if len(p.below(dir)) == 0 {
			delete(p.steps, dir)
		}
	}
}

func (p *planner) hold(path string) {
	p.holds[path] = p.then.at(path)
	delete(p.steps, path)
}

// isVetted reports whether a path is protected and has passed vet, or was the user's all along.
func (p *planner) isVetted(path string) bool {
	isWritten := p.judged[path] && p.steps[path] != nil
	return isWritten || p.isListed(path)
}

// isListed reports whether a sandbox protected a path then, or would now.
func (p *planner) isListed(path string) bool {
	_, found := slices.BinarySearch(p.now.protected, path)
	// A .git is listed where a run may make none. One that the user made goes and comes whole.
	isRepo := filepath.Base(path) == ".git" && cmp.Or(p.then.folders[path], p.now.folders[path]) != nil
	return found && !isRepo
}

// controlOf returns the file or directory that holds a path and can lead git elsewhere, or "".
func controlOf(gitDir, path string) string {
	if gitDir == "" {
		return ""
	}
	name := path[len(gitDir)+1:]
	top, _, _ := strings.Cut(name, "/")
	switch lower := strings.ToLower(top); {
	case slices.Contains(git.Controls, lower), slices.Contains(git.OldRemotes, lower):
		return gitDir + "/" + top
	case strings.EqualFold(path, git.AlternatesFile(gitDir+"/objects")):
		return path
	}
	return ""
}

// protectedPart returns the protected path that holds a path or is it, or "".
func (p *planner) protectedPart(path string, s *step) string {
	top, name := p.store.Workspace, filepath.Base(path)
	if !paths.Within(path, top) {
		top = p.now.roots[1].name
	}
	if path != top {
		if part := names.ProtectedPart(path[len(top)+1:]); part != "" {
			return top + "/" + part
		}
	}
	isFile := func(e entry) bool { return e.kind == regular || e.kind == symlink }
	if strings.EqualFold(name, ".git") && slices.ContainsFunc([]entry{s.want, s.have}, isFile) {
		return path
	}
	if s.want.kind == symlink && p.leadsToSettings(path) {
		return path
	}
	if s.have.kind == symlink && len(p.hiddenBy(path)) > 0 {
		return path
	}
	if name == "HEAD" && p.gitDirs[paths.Parent(path)] { // it is protected only from other worktrees
		return ""
	}
	for ; path != "/"; path = paths.Parent(path) {
		if p.isListed(path) && !names.OfPath(path).Protected() { // the names know their exceptions
			return path
		}
	}
	return ""
}

// leadsToSettings reports whether a link at a path would decide what a tool loads.
func (p *planner) leadsToSettings(path string) bool {
	inObjects := strings.HasSuffix(path, "/objects") || strings.HasSuffix(path, "/objects/info")
	hidesAlternates := inObjects && p.gitDirOf(path) != ""
	target := (&paths.Resolver{FS: p.then}).Resolve(path).Path
	rel, inside := strings.CutPrefix(target, p.store.Workspace+"/")
	isUnsearched := inside && protect.MayBeUnsearched(rel) && !protect.MayBeUnsearched(strings.TrimPrefix(path, p.store.Workspace))
	if isUnsearched && paths.Resolve(target).IsDir() && protect.MayHoldSettings(paths.Disk, target) {
		return true
	}
	return names.OfPath(path) == names.Above || names.IsDotenv(path) || p.links.RedirectsSecret(path) || hidesAlternates || paths.AnyUnder(p.now.protected, path)
}

// vetRemoval lets a protected path go only with the folder that it is in. Otherwise it is
// the user's, or a sweep would have moved it, and it may be what confines an agent.
func (p *planner) vetRemoval(path, part string, s *step) {
	around := p.then.folders[paths.Parent(part)]
	stays := func(file string) bool { // a directory may hold what git ignores
		return p.steps[file] == nil || !p.steps[file].removes() || p.steps[file].have.kind == directory
	}
	switch {
	case slices.ContainsFunc(p.hiddenBy(path), stays):
		p.leave(path, NewProtected)
	case around == nil || len(around.entries) == 0:
	case s.have.kind == directory, strings.HasSuffix(path, ".sample"):
		delete(p.steps, path)
	default:
		p.leave(path, NewProtected)
	}
}

// vetDotenv counts the file that a .env links to. Undo restores no such link unasked.
func (p *planner) vetDotenv(path string, s *step) {
	if s.want.kind != regular || !p.links.IsDotenv(path) {
		return
	}
	content, err := p.then.ReadSmall(path)
	if err != nil {
		p.hold(path)
	} else if trimmed, changed := names.WithoutSteering(string(content), p.now.text(path)); changed {
		p.hold(path)
		p.write(path, []byte(trimmed))
	}
}

// isSoundPointer reports whether a missing .git file leads to a git directory that is vetted too.
func (p *planner) isSoundPointer(path string, s *step) bool {
	gitDir := git.OpenIn(p.then, paths.Parent(path)).GitDir
	isThere := inScope(gitDir, p.now.only) || paths.Resolve(gitDir).Path == gitDir
	return s.want.kind == regular && s.have.kind == missing && p.gitDirs[gitDir] && git.IsGitDirIn(p.then, gitDir) && isThere
}

// vetParts keeps a directory from becoming a repository while it has hooks or settings that
// no sweep has seen. Sweeps look at every .git, but at another directory only if it has a HEAD.
func (p *planner) vetParts(dir string) {
	if filepath.Base(dir) == ".git" || p.now.folders[dir] == nil || git.IsGitDirIn(p.now, dir) {
		return
	}
	_, wasCovered := slices.BinarySearch(p.then.protected, dir+"/config")
	isUsers := func(h git.Hazard) bool { return wasCovered && p.now.at(h.Path).sameAs(p.then.at(h.Path)) }
	for _, hazard := range git.Hazards(paths.Disk, dir) { // a snapshot lacks what git ignores
		if isUsers(hazard) {
			continue
		}
		for _, part := range git.Parts {
			if s := p.steps[dir+"/"+part]; s != nil && !s.removes() && s.have.kind != s.want.kind {
				p.leave(dir+"/"+part, WouldArm)
			}
		}
	}
}

func (p *planner) vetControl(gitDir, path string, s *step, hazards []git.Hazard) {
	i := slices.IndexFunc(hazards, func(h git.Hazard) bool { return paths.Within(path, h.Path) })
	isNewFile := s.want.kind == regular && s.have.kind == missing
	switch name := path[len(gitDir)+1:]; {
	case s.want.kind != regular:
		p.hold(path)
	case name == "config", name == "config.worktree":
		var hazard *git.Hazard
		if i >= 0 {
			hazard = &hazards[i]
		}
		p.vetConfig(gitDir, path, s, hazard)
	case i >= 0:
		p.hold(path)
	case strings.HasPrefix(name, "hooks/"): // a sample
	case name == "commondir" && isNewFile:
	case name == "gitdir" && isNewFile && p.pointsBack(gitDir):
	default:
		p.hold(path)
	}
}

// pointsBack reports whether the work tree that a git directory named has it as its own.
func (p *planner) pointsBack(gitDir string) bool {
	tree := git.TreeOfIn(p.then, gitDir)
	if paths.Within(tree, p.store.Workspace) && git.OpenIn(p.then, tree).GitDir == gitDir {
		return true
	}
	pointer := strings.TrimPrefix(strings.TrimSpace(string(readFile(tree+"/.git", paths.MaxSmall))), "gitdir: ")
	return filepath.Clean(paths.From(tree, pointer)) == gitDir
}

// vetConfig brings back the harmless settings, and holds the file if it had more.
func (p *planner) vetConfig(gitDir, path string, s *step, hazard *git.Hazard) {
	if s.have.kind == missing {
		if hazard != nil {
			p.hold(path)
			p.write(path, hazard.Inert)
		}
		return
	}
	delete(p.steps, path)
	now, nowErr := p.now.ReadSmall(path)
	then, thenErr := p.then.ReadSmall(path)
	changes, ok := git.Changes(string(now), string(then))
	if nowErr != nil || thenErr != nil || !ok {
		p.hold(path)
		return
	}
	repo := git.Repo{Tree: cmp.Or(git.TreeOfIn(p.then, gitDir), paths.Parent(gitDir)), GitDir: gitDir, Common: gitDir}
	changes = slices.DeleteFunc(changes, func(c git.Change) bool {
		ours, isShared := p.ownBranches[gitDir]
		isOurs := c.Section == "branch" && ours["refs/heads/"+c.Subsection]
		harmless := c.Harmless(repo, func(path string) bool { return workspace.IsVetted(path, p.jailsOwn) })
		if isShared && len(c.Was) > 0 && !isOurs { // another worktree may have set it
			left := Left{gitDir, Shared, c.Key(), ""} // a command line or a subsection may hold a credential
			if harmless {
				left.Ref, left.Was = c.FullKey(), shownValue(c)
			}
			p.left = append(p.left, left)
			return true
		}
		if !harmless && len(c.Values) > 0 {
			p.hold(path)
		}
		return !harmless
	})
	edited, ok := git.Edit(string(now), changes)
	if !ok || len(changes) == 0 {
		return
	}
	p.write(path, []byte(edited))
	for _, c := range changes {
		value := ""
		if len(c.Values) > 0 {
			value = cmp.Or(shownValue(c), "as before")
		}
		p.tell(gitDir, c.FullKey(), value)
	}
}

// shownValue returns the value that a change would leave, or "" if that may hold a credential.
func shownValue(c git.Change) string {
	if len(c.Values) > 0 {
		c.Value = c.Values[len(c.Values)-1]
	}
	if c.MayHoldCredential() {
		return ""
	}
	return c.Value
}

// holdUnvouched lets through the files that one of the user's own commits has, as a sweep does.
func (p *planner) holdUnvouched(doubted []string) {
	asked := map[string]map[string]history.File{}
	for _, path := range doubted {
		s, tree := p.steps[path], paths.Parent(path)
		for paths.Within(tree, p.store.Workspace) && !p.isTree(tree) {
			tree = paths.Parent(tree)
		}
		content := p.then.content(path, paths.MaxSmall)
		isPlain := s.have.kind == missing || s.have.kind == regular
		if content == nil || !isPlain || !paths.Within(tree, p.store.Workspace) || workspace.BindsJail(path) {
			p.hold(path)
			continue
		}
		if asked[tree] == nil {
			asked[tree] = map[string]history.File{}
		}
		file := history.File{ID: string(git.Open(tree).BlobID(content)), Mode: 0o644}
		if s.want.mode&0o100 != 0 {
			file.Mode = 0o755
		}
		asked[tree][path[len(tree)+1:]] = file
	}
	for tree, files := range asked {
		var vouched map[string]bool
		if repo := git.Open(tree); p.runGit != nil && paths.WithinAny(repo.Common, p.now.rootPaths()) {
			watch := history.Begin(p.store.State, repo)
			vouched = watch.Vouches(p.runGit, files)
			watch.Close()
		}
		for name := range files {
			if !vouched[name] {
				p.hold(tree + "/" + name)
			}
		}
	}
}

func (p *planner) isTree(dir string) bool {
	f := p.now.folders[dir]
	return f != nil && f.isTree
}
