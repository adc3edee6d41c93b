package workspace

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// Builds delete their clones again, and installs their packages. A mount would stop them, so
// such repositories are swept instead.

// findDisposable finds the repositories that a run made and that have nothing of the user's,
// and those in packages that a sweep can keep harmless.
func (v *View) findDisposable(s *spec.Spec) {
	candidates := map[string]sweptRepo{}
	for _, path := range slices.Concat(v.known.list(v.workspace, made), v.found.Packaged) {
		if repo, ok := v.asSwept(path); ok && !slices.Contains(s.Granted, path) {
			candidates[path] = repo
		}
	}
	// Work trees can share a git directory, which is covered if one of them needs that.
	needsCover := map[string]bool{}
	for tree, repo := range v.found.Repos {
		if _, isCandidate := candidates[tree]; !isCandidate {
			needsCover[repo.GitDir] = true
		}
	}
	for path, repo := range candidates {
		if needsCover[repo.gitDir] || slices.Contains(s.Granted, repo.gitDir) {
			continue
		}
		v.disposable[path], v.disposable[repo.gitDir] = true, true
		maps.Copy(v.contents, repo.contents)
		maps.Copy(v.unmounted, repo.signatures)
	}
	v.findDeadPointers()
}

// A sweptRepo is what a sweep compares a disposable repository with.
type sweptRepo struct {
	gitDir               string
	contents, signatures map[string]string
}

// asSwept reads a work tree or a bare repository, and reports whether it can do without mounts.
func (v *View) asSwept(path string) (_ sweptRepo, ok bool) {
	repo := sweptRepo{path, map[string]string{}, map[string]string{}}
	if tree := v.found.Repos[path]; tree != nil {
		repo.gitDir = tree.GitDir
	} else if _, isBare := slices.BinarySearch(v.found.GitDirs, path); !isBare {
		return repo, false
	}
	if !v.ownsGitDir(path, repo.gitDir) {
		return repo, false
	}
	for _, config := range configsIn(repo.gitDir) {
		if v.read.Add(config) == (index.Stamp{}) {
			continue
		}
		content, _ := paths.ReadSmall(config)
		if _, hasToken := withoutCredentials(string(content)); hasToken {
			return repo, false
		}
		repo.contents[config] = string(content)
	}
	hazards := git.Hazards(paths.Disk, repo.gitDir)
	if !v.canSweep(path, repo.gitDir, hazards) {
		return repo, false
	}
	for _, dir := range oldRemotesIn(repo.gitDir) {
		repo.signatures[dir] = signature(dir)
	}
	for _, hazard := range hazards {
		repo.signatures[hazard.Path] = signature(hazard.Path)
	}
	return repo, true
}

// findDeadPointers finds the .git files in packages that lead to no folder. They too need no mount.
func (v *View) findDeadPointers() {
	for _, tree := range v.found.Packaged {
		pointer := tree + "/.git"
		if v.found.Repos[tree] == nil && paths.Type(pointer) == unix.DT_REG {
			v.disposable[tree], v.unmounted[pointer] = true, signature(pointer)
		}
	}
}

// isHarmlessPointer reports whether a package's .git leads to no folder, and is as it was or empty.
func (w *sweep) isHarmlessPointer(tree string) bool {
	if !w.now.IsPackaged(tree) || git.Open(tree).GitDir != "" {
		return false
	}
	return w.search().hasMarker(tree) || w.View.isAsFound(tree+"/.git")
}

// hasMarker reports whether a package's .git is an empty file, such as uv keeps in its cache.
func (s search) hasMarker(tree string) bool {
	pointer := tree + "/.git"
	return s.found.IsPackaged(tree) && paths.Type(pointer) == unix.DT_REG && index.StampOf(pointer).Size == 0
}

// canSweep reports whether a repository's hooks and settings may go without a mount. Those in a
// package may, unless they lead on to other files.
func (v *View) canSweep(repo, gitDir string, hazards []git.Hazard) bool {
	if len(hazards) == 0 {
		return true
	}
	leadsOn := func(h git.Hazard) bool { return paths.Type(h.Path) != unix.DT_REG || h.Path == gitDir+"/commondir" }
	if !v.found.IsPackaged(repo) || slices.ContainsFunc(hazards, leadsOn) {
		return false
	}
	loader := git.Loader{Home: v.home, Always: true}
	scripts, hookDirs := loader.NamedIn(loader.Load(configsIn(gitDir)...), git.Repo{Tree: repo, GitDir: gitDir, Common: gitDir})
	own := append(configsIn(gitDir), gitDir+"/hooks")
	isOther := func(path string) bool { return !slices.Contains(own, path) }
	return !slices.ContainsFunc(slices.Concat(scripts, hookDirs, loader.Files, loader.Unread), isOther)
}

// isAsFound reports whether a file that no mount covers is as it was before the command.
func (v *View) isAsFound(path string) bool {
	version, isUnmounted := v.unmounted[path]
	return isUnmounted && version == signature(path)
}

// ownsGitDir reports whether a git directory came with a repository. A command can point a .git at the user's.
func (v *View) ownsGitDir(repo, gitDir string) bool {
	cameWith, _ := v.known.get(v.workspace, made, repo)
	outer, _, _ := strings.Cut(gitDir, "/.git/")
	return v.found.IsPackaged(outer) || slices.Contains([]string{repo, repo + "/.git", cameWith}, gitDir)
}

// cameWithClone reports whether settings in a disposable work tree are as the sweep left them,
// and notes them as unmounted if so.
func (v *View) cameWithClone(path string) bool {
	repo := v.found.RepoOf(path)
	if repo == nil || !v.disposable[repo.Tree] {
		return false
	}
	if version, _ := v.known.get(v.workspace, cloned, path); version == signature(path) {
		v.unmounted[path] = version
	}
	return v.unmounted[path] != ""
}

// isMounted reports whether the View has a work tree whose settings are all covered.
func (v *View) isMounted(tree string) bool {
	repo := v.found.Repos[tree]
	return repo != nil && !v.disposable[tree] && !v.disposable[repo.GitDir]
}
