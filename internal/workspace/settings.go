package workspace

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// findSettings finds all that git, an editor, an agent or jail acts on unasked.
func (v *View) findSettings(s *spec.Spec, found *plan.Findings) {
	for _, tree := range v.known.list(v.workspace, made) {
		repo := v.found.Repos[tree]
		if repo != nil && !slices.Contains(s.Granted, tree) && len(git.Hazards(paths.Disk, repo.GitDir)) == 0 {
			v.loose[tree], v.loose[repo.GitDir] = true, true
		}
	}
	for _, dir := range v.found.GitDirs {
		v.protectGitDir(dir)
	}
	for _, tree := range v.found.Trees {
		v.protectPointer(tree)
	}
	for _, tree := range slices.Sorted(maps.Keys(v.found.Repos)) {
		if !v.loose[tree] {
			v.protectNamed(s, v.found.Repos[tree].Repo)
		}
	}
	// From a linked worktree, git has no reason to write the main one's.
	if dir := v.options.GitDir; dir != "" && v.RepoOf(v.workspace+"/.git").GitDir != dir {
		v.protect(dir + "/HEAD")
	}

	for _, path := range v.found.Settings {
		if repo := v.found.RepoOf(path); repo.HasSettings(path) && v.loose[repo.Tree] {
			v.unmounted[path] = signature(path)
			continue
		}
		v.protect(path)
		if paths.Type(path) == unix.DT_LNK {
			v.protectLinked(path)
		} else if names.OfPath(path) == names.Editor && v.found.RepoOf(path).HasSettings(path) {
			found.Editors = append(found.Editors, path)
		}
	}
	for _, link := range v.found.Links {
		if repo := v.found.RepoOf(link); repo == nil || !v.loose[repo.Tree] {
			v.protect(link)
		}
	}
	for _, link := range v.found.Detours {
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
	found.Settings = v.settings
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
	if v.loose[dir] {
		return
	}
	for _, name := range git.Controls {
		v.protect(dir + "/" + name)
	}
	v.protectLinked(dir + "/hooks")
}

// protectPointer keeps a .git that is no directory from being pointed elsewhere.
func (v *View) protectPointer(tree string) {
	pointer := tree + "/.git"
	if v.loose[tree] {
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

// protectNamed protects the files that a repository's settings, or the user's, name.
func (v *View) protectNamed(s *spec.Spec, repo git.Repo) {
	v.read.Add(repo.Common + "/config")
	loader := git.Loader{Home: s.Home, Always: true}
	own := loader.Load(repo.Common+"/config", repo.GitDir+"/config.worktree")
	v.settings = append(v.settings, loader.Files...)
	if _, inRoots := slices.BinarySearch(v.found.Trees, repo.Tree); inRoots {
		v.Signs = v.Signs || git.Last(own, "commit.gpgsign").Value != "" || git.Last(own, "tag.gpgsign").Value != ""
	}
	scripts, hookDirs := loader.Named(append(own, v.options.UserGit...), repo.Tree)
	for _, path := range slices.Concat(scripts, hookDirs) {
		v.protect(path)
	}
	for _, dir := range hookDirs {
		v.protectLinked(dir)
	}
}

// protectLinked protects what the links in a folder of hooks or settings lead to.
func (v *View) protectLinked(dir string) {
	entries, _ := paths.List(dir+"/.", maxEntries)
	for _, entry := range entries {
		if entry.Type == unix.DT_LNK {
			v.protect(dir + "/" + entry.Name)
		}
	}
}
