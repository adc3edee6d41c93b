package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// mostFiles bounds the entries that are read in and below a protected directory.
const mostFiles = 20_000

// findSettings finds all that git, an editor, an agent or jail acts on unasked.
func (v *View) findSettings(d *plan.Draft, found *plan.Findings) {
	s := d.Spec()
	v.findDisposable(s)
	for _, dir := range v.found.GitDirs {
		v.protectGitDir(dir)
		if v.isHalfMadeWithHazards(d, dir) && !paths.AnyUnder(s.Granted, dir) {
			v.protect(dir)
		}
	}
	for _, tree := range v.found.Trees {
		v.protectPointer(tree)
	}
	for _, tree := range slices.Sorted(maps.Keys(v.found.Repos)) {
		v.protectNamed(d, v.found.Repos[tree].Repo)
	}
	for _, repo := range v.reposOutOfView() {
		v.protectNamed(d, repo)
	}
	// From a linked worktree, git has no reason to write the main one's.
	if dir := v.options.GitDir; dir != "" && v.RepoOf(v.workspace+"/.git").GitDir != dir {
		v.protect(dir + "/HEAD")
	}

	for _, path := range v.found.Settings {
		if v.cameWithClone(path) {
			continue
		}
		v.protect(path)
		found.Open = append(found.Open, names.OpenIn(path)...)
	}
	unmounted := slices.Collect(maps.Keys(v.unmounted))
	for _, link := range v.found.Links {
		if !paths.WithinAny(link, unmounted) {
			v.protect(link)
		}
	}
	for _, link := range v.found.Detours {
		if v.cameWithClone(link) {
			continue
		}
		v.covered[link] = identify(link)
		for _, below := range names.Below(link) {
			v.protect(link + "/" + below)
		}
	}
	// A grant of such a path makes it no less a setting.
	for _, path := range paths.Under(s.Granted, v.workspace) {
		if names.ProtectedPart(path[len(v.workspace):]) != "" {
			v.protect(path)
		}
	}
	v.protectFromAround(d, found)
	v.protectFromBeside(d)
	v.protectLinked(d, found)
	v.forbidReposAroundCovered(d)
	slices.Sort(v.settings) // what lies in a layered directory needs no cover of its own
	v.settings = slices.Compact(v.settings)
	for _, path := range v.settings {
		if _, exists := v.covered[path]; !exists {
			continue
		}
		if !s.Mounts.At(path).WritesHost() {
			v.outOfReach = append(v.outOfReach, path)
			continue
		}
		real := d.Resolve(path)
		if gap := v.hardLinkGap(path, real); gap.Cause != "" {
			addGap(found, "protect", gap)
		}
		if v.needsPrivateView(real) {
			found.Private[real.Path] = true
		}
	}
	found.Settings = v.settings
}

// recordIndexes notes what git's indexes have for the paths that a plan protects other than
// by name, even missing ones, and for the links that it keeps from being replaced.
func (v *View) recordIndexes(s *spec.Spec) {
	guarded := slices.Collect(maps.Keys(s.Protected))
	for _, m := range s.Mounts {
		for path, isDir := range m.Pins {
			if !isDir {
				guarded = append(guarded, path)
			}
		}
	}
	clear(v.named)
	clear(v.namedInIndex)
	for _, path := range guarded {
		if filepath.Base(path) == ".git" || v.inGitDir(path) {
			continue
		}
		// An outer repository's index can have entries in an inner one's work tree.
		for repo := v.found.RepoOf(path); repo != nil; repo = v.found.RepoOf(repo.Tree) {
			if names.ProtectedPart(path[len(repo.Tree):]) == "" {
				v.named[repo.Tree] = append(v.named[repo.Tree], path)
			}
		}
	}
	for tree, named := range v.named {
		maps.Copy(v.namedInIndex, v.found.Repos[tree].Affecting(named...))
	}
}

// isHalfMadeWithHazards reports whether a git directory would run code once a command completed it.
// No sweep may have seen it as one: git submodule update points a .git at any folder in .git/modules.
func (v *View) isHalfMadeWithHazards(d *plan.Draft, dir string) bool {
	if strings.HasSuffix(dir, "/.git") || git.IsGitDir(dir) {
		return false
	}
	proof, _ := v.known.get(everywhere, usersGitDir, dir)
	wasUsers := proof != "" && proof == proofOf(d, usersGitDir, dir)
	return !wasUsers && len(git.Hazards(paths.Disk, dir)) > 0
}

// needsPrivateView reports whether everyday tools write to a protected path, and stop half
// way if they cannot: git to what a commit may hold, and installers to the workspace's hooks.
func (v *View) needsPrivateView(real paths.Resolved) bool {
	path, repo := real.Path, v.found.RepoOf(real.Path)
	switch {
	case v.inGitDir(path):
		return real.IsDir() && path == v.RepoOf(v.workspace+"/.git").Common+"/hooks"
	case repo == nil:
		return false
	case real.IsDir():
		return true
	case names.OfPath(path).Protected():
		return repo.HasSettings(path)
	case path == repo.Tree+"/.git":
		return repo.Tree != v.workspace && v.Worktrees[repo.GitDir] == repo.Tree
	}
	return names.ProtectedPart(path[len(repo.Tree):]) == "" && repo.ID(path) != ""
}

// inGitDir reports whether a path is among git's own files. The work trees of a bare
// repository, which often lie in it, are not.
func (v *View) inGitDir(path string) bool {
	for dir := paths.Parent(path); dir != "/" && v.found.Repos[dir] == nil; dir = paths.Parent(dir) {
		if _, is := slices.BinarySearch(v.found.GitDirs, dir); is {
			return true
		}
	}
	return false
}

func (v *View) protect(path string) {
	v.settings = append(v.settings, path)
	if id := identify(path); id.exists() {
		v.covered[path] = id
	}
}

func (v *View) protectGitDir(dir string) {
	if paths.Exists(dir+"/gitdir") && filepath.Base(paths.Parent(dir)) == "worktrees" {
		v.Worktrees[dir] = git.TreeOf(dir)
	}
	if v.disposable[dir] {
		return
	}
	for _, name := range git.Controls {
		v.protect(dir + "/" + name)
	}
}

// protectPointer keeps a .git that is no directory from being pointed elsewhere.
func (v *View) protectPointer(tree string) {
	pointer := tree + "/.git"
	if v.disposable[tree] {
		return
	}
	v.covered[pointer] = identify(pointer)
	switch {
	case paths.Type(pointer) == unix.DT_DIR:
	case paths.Resolve(pointer).IsDir(): // the link is pinned along with what it leads to
		v.protect(pointer + "/config")
	default:
		v.protect(pointer)
	}
}

// namedBy lists the files that a repository's settings, or the user's, name.
func (v *View) namedBy(repo git.Repo) (named []string, own []git.Setting, loader git.Loader) {
	loader = git.Loader{Home: v.home, Always: true}
	own = loader.Load(repo.Common+"/config", repo.GitDir+"/config.worktree")
	scripts, hookDirs := loader.NamedIn(slices.Concat(own, v.options.UserGit), repo)
	named = slices.Concat(scripts, hookDirs)
	for _, dir := range hookDirs {
		named = append(named, linksIn(dir)...)
	}
	return named, own, loader
}

func (v *View) protectNamed(d *plan.Draft, repo git.Repo) {
	v.read.Add(repo.Common + "/config")
	named, own, loader := v.namedBy(repo)
	v.unread = append(v.unread, loader.Unread...)
	v.noteNamedBeside(d, repo, named)
	if v.disposable[repo.Tree] || v.disposable[repo.GitDir] { // what is missing there is swept
		named = slices.DeleteFunc(named, func(path string) bool {
			return !paths.Exists(path) || path == repo.Common+"/hooks" || v.cameWithClone(path)
		})
	} else {
		v.settings = append(v.settings, loader.Files...)
		for _, file := range loader.Files {
			if file != repo.Common+"/config" && file != repo.GitDir+"/config.worktree" {
				v.included = append(v.included, file)
			}
		}
	}
	for _, path := range named {
		v.protect(path)
	}
	if _, inRoots := slices.BinarySearch(v.found.Trees, repo.Tree); inRoots {
		v.Signs = v.Signs || git.Last(own, "commit.gpgsign").Value != "" || git.Last(own, "tag.gpgsign").Value != ""
	}
}

// tellUnread tells of git's settings that may name more than jail could read, unless a gap does already.
func (v *View) tellUnread(found *plan.Findings) {
	unread := slices.Sorted(slices.Values(slices.Concat(v.options.UserGitUnread, v.unread)))
	for _, file := range slices.Compact(unread) {
		if !slices.Contains(found.Gaps["protect"], spec.Reason{Cause: event.ConfigUnreadable, Subject: file}) {
			addGap(found, "protect", spec.Reason{Cause: event.SettingsUnread, Subject: paths.Resolve(file).Path})
		}
	}
}

// reposOutOfView lists the git directories that no work tree in the search leads to: those of
// bare repositories, of other worktrees, and of submodules that are not checked out.
func (v *View) reposOutOfView() (repos []git.Repo) {
	inView := map[string]bool{}
	for _, repo := range v.found.Repos {
		inView[repo.GitDir] = true
	}
	for _, dir := range v.found.GitDirs {
		tree, isWorktree := v.Worktrees[dir]
		_, hasOwn := v.covered[dir+"/config.worktree"]
		if addsNothing := isWorktree && !hasOwn; !inView[dir] && !addsNothing {
			repos = append(repos, git.Repo{Tree: cmp.Or(tree, git.RunsIn(dir)), GitDir: dir, Common: git.CommonDir(dir)})
		}
	}
	return repos
}

// treeOf returns the work tree of a git directory, or that directory if it has none.
func treeOf(gitDir string) string {
	return cmp.Or(git.TreeOf(gitDir), strings.TrimSuffix(gitDir, "/.git"))
}

func configsIn(gitDir string) []string {
	return []string{gitDir + "/config", gitDir + "/config.worktree"}
}

// protectLinked protects what the links in protected directories lead to, and so on from
// there. The index has those only for a directory with a protected name. Of a directory
// outside the search it takes the top.
func (v *View) protectLinked(d *plan.Draft, found *plan.Findings) {
	seen, count := map[string]bool{}, 0
	for waiting := slices.Clone(v.settings); len(waiting) > 0; waiting = waiting[1:] {
		path := waiting[0]
		real := d.Resolve(path)
		if !real.IsDir() || seen[real.Path] {
			continue
		}
		seen[real.Path] = true
		if v.index.Watches(real.Path) && paths.WithinAny(real.Path, v.found.Settings) {
			continue
		}
		entries, _ := paths.List(real.Path, mostFiles)
		count += len(entries)
		if count >= mostFiles {
			addGap(found, "protect", spec.Reason{Cause: event.TooManyEntries, Subject: path})
			return
		}
		isSearched := v.inSearch(real.Path)
		for _, entry := range entries {
			if entry.Type != unix.DT_LNK && entry.Type != unix.DT_DIR {
				continue
			}
			switch kind := names.Of(path, entry.Name); {
			case kind == names.Open:
			case entry.Type == unix.DT_LNK:
				v.protect(real.Path + "/" + entry.Name)
				fallthrough
			case isSearched && kind != names.Skipped:
				waiting = append(waiting, real.Path+"/"+entry.Name)
			}
		}
	}
}

// forbidReposAroundCovered protects the missing .git of each folder around a path that the
// policy hides or protects. From inside, a repository there would be the workspace, without
// the outer one's rules.
func (v *View) forbidReposAroundCovered(d *plan.Draft) {
	s := d.Spec()
	for _, value := range slices.Concat(s.Policy.Hide, s.Policy.Protect) {
		real := d.Resolve(s.Absolute(value))
		dir := real.Path
		if real.Exists() {
			dir = paths.Parent(dir)
		}
		for ; s.Project != "" && dir != s.Project && paths.Within(dir, s.Project); dir = paths.Parent(dir) {
			if errors.Is(d.Resolve(dir+"/.git").Err, fs.ErrNotExist) {
				v.settings = append(v.settings, dir+"/.git")
			}
		}
	}
}

func linksIn(dir string) (links []string) {
	entries, _ := paths.List(dir+"/.", maxEntries)
	for _, entry := range entries {
		if entry.Type == unix.DT_LNK {
			links = append(links, dir+"/"+entry.Name)
		}
	}
	return links
}
