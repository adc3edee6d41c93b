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
	for _, path := range slices.Concat(v.known.list(v.workspace, made), v.found.Packaged) {
		gitDir := path
		if repo := v.found.Repos[path]; repo != nil {
			gitDir = repo.GitDir
		} else if _, isBare := slices.BinarySearch(v.found.GitDirs, path); !isBare {
			continue
		}
		if !v.ownsGitDir(path, gitDir) {
			continue
		}
		contents, hasToken := map[string]string{}, false
		for _, config := range configsIn(gitDir) {
			if v.read.Add(config) != (index.Stamp{}) {
				content, _ := paths.ReadSmall(config)
				_, redacts := withoutCredentials(string(content))
				contents[config], hasToken = string(content), hasToken || redacts
			}
		}
		hazards := git.Hazards(paths.Disk, gitDir)
		if hasToken || slices.Contains(s.Granted, path) || !v.canSweep(path, gitDir, hazards) {
			continue
		}
		v.disposable[path], v.disposable[gitDir] = true, true
		maps.Copy(v.contents, contents)
		for _, dir := range oldRemotesIn(gitDir) {
			v.unmounted[dir] = signature(dir)
		}
		for _, hazard := range hazards {
			v.unmounted[hazard.Path] = signature(hazard.Path)
		}
	}
}

func (v *View) isPackaged(repo string) bool {
	_, is := slices.BinarySearch(v.found.Packaged, repo)
	return is
}

// canSweep reports whether a repository's hooks and settings may go without a mount. Those in a
// package may, unless they lead on to other files.
func (v *View) canSweep(repo, gitDir string, hazards []git.Hazard) bool {
	if len(hazards) == 0 {
		return true
	}
	leadsOn := func(h git.Hazard) bool { return paths.Type(h.Path) != unix.DT_REG || h.Path == gitDir+"/commondir" }
	if !v.isPackaged(repo) || slices.ContainsFunc(hazards, leadsOn) {
		return false
	}
	loader := git.Loader{Home: v.home, Always: true}
	scripts, hookDirs := loader.NamedIn(loader.Load(configsIn(gitDir)...), git.Repo{Tree: repo, GitDir: gitDir, Common: gitDir})
	own := append(configsIn(gitDir), gitDir+"/hooks")
	isOther := func(path string) bool { return !slices.Contains(own, path) }
	return !slices.ContainsFunc(slices.Concat(scripts, hookDirs, loader.Files, loader.Unread), isOther)
}

// isAsFound reports whether a path that no mount covers is as it was before the command.
func (v *View) isAsFound(path string) bool {
	version, isUnmounted := v.unmounted[path]
	return isUnmounted && version == signature(path)
}

// ownsGitDir reports whether a git directory came with a repository. A command can point a .git at the user's.
func (v *View) ownsGitDir(repo, gitDir string) bool {
	cameWith, _ := v.known.get(v.workspace, made, repo)
	outer, _, _ := strings.Cut(gitDir, "/.git/")
	return v.isPackaged(outer) || slices.Contains([]string{repo, repo + "/.git", cameWith}, gitDir)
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
