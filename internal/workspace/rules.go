package workspace

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
)

// A rule names one kind of thing that may not be left in the granted directories. A run's sweep
// and an Exposure find the same paths, as does the run after a kill. They differ in how they tell
// what is the user's.
type rule struct {
	find func(search) []string
	// vet deals with such a path in a run's sweep, and remedies says what an Exposure does about it.
	vet      func(w *sweep, path string)
	remedies func(s search, path string) []remedy
}

// These rules go by names and places, so a sweep passes over them while no folder changes.
var placeRules = []rule{
	{search.trees, (*sweep).vetPointer, search.pointerRemedies},
	{search.gitDirs, (*sweep).vetGitDir, search.gitDirRemedies},
	{search.detours, (*sweep).vetIfNew, search.moveOut},
	{search.settings, (*sweep).vetProtectedName, search.moveOut},
	{search.namedByGit, (*sweep).vetIfNew, search.moveOut},
	{search.locked, (*sweep).tellLocked, search.lockedRemedies},
}

// These go by what a file holds or a link leads to.
var contentRules = []rule{
	{search.secretLinks, (*sweep).vetSecretLink, search.moveOut},
	{search.dotenvs, (*sweep).vetDotenv, search.dotenvRemedies},
}

// A search is what one scan of a View's directories found.
type search struct {
	view  *View
	found *index.Contents
	// isMounted reports whether mounts cover all the settings of a work tree, and isCovered a file.
	isMounted, isCovered func(path string) bool
	// knownGitDirs, which is sorted, lists those whose settings and hooks need no remedy.
	knownGitDirs []string
}

// A remedy says how to disarm a path: by moving it out, or unless inert is nil by replacing it.
type remedy struct {
	path  string
	inert []byte
	why   spec.Cause
}

func where(all []string, keep func(path string) bool) (kept []string) {
	for _, path := range all {
		if keep(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

func (search) moveOut(path string) []remedy { return []remedy{{path, nil, event.MovedOut}} }

func (s search) trees() []string    { return s.found.Trees }
func (s search) settings() []string { return s.found.Settings }
func (s search) locked() []string   { return where(s.found.Locked, commandCouldEnter) }

func (s search) gitDirs() []string { return where(s.found.GitDirs, gitMayRead) }

// gitMayRead is false for one of a scan's git directories that may as well be an ordinary folder.
func gitMayRead(dir string) bool { return filepath.Base(dir) == ".git" || paths.Exists(dir+"/HEAD") }

// detours lists the links such as .github that have a protected name behind them, or may get one unseen.
func (s search) detours() []string {
	return where(s.found.Detours, func(link string) bool {
		exists := func(below string) bool { return paths.Exists(link + "/" + below) }
		return slices.ContainsFunc(names.Below(link), exists) || s.leadsOutOfSearch(link)
	})
}

// leadsOutOfSearch reports whether a link leads to a folder, or the place for one, that a run
// could fill without knowing of the link.
func (s search) leadsOutOfSearch(link string) bool {
	real := paths.Resolve(link)
	isFile := real.Exists() && !real.IsDir()
	return !isFile && !paths.WithinAny(real.Path, s.view.index.Scope().Roots)
}

// namedByGit lists what git's settings name in each repository, but for the protected names that
// the scan found. In a package it finds none.
func (s search) namedByGit() (found []string) {
	add := func(repo git.Repo) {
		named, _, _ := s.view.namedBy(repo)
		found = append(found, where(named, func(path string) bool {
			if paths.Within(path, repo.GitDir) { // its own hooks have their rule
				return path != repo.GitDir && path != repo.Common+"/hooks"
			}
			if path == repo.Tree || !paths.Within(path, repo.Tree) {
				return false
			}
			return names.ProtectedPart(path[len(repo.Tree):]) == "" || !paths.WithinAny(path, s.found.Settings)
		})...)
	}
	hasTree := map[string]bool{}
	for _, tree := range slices.Sorted(maps.Keys(s.found.Repos)) {
		repo := s.found.Repos[tree].Repo
		hasTree[repo.GitDir] = true
		if !s.isMounted(tree) {
			add(repo)
		}
	}
	for _, dir := range s.gitDirs() {
		if !hasTree[dir] && git.CommonDir(dir) == dir {
			add(git.Repo{Tree: git.RunsIn(dir), GitDir: dir, Common: dir})
		}
	}
	return found
}

// secretLinks lists the confidential names, and their folders, that are links out of the search.
// What the user later saves under such a name could land where other runs can read it.
func (s search) secretLinks() []string {
	files := slices.DeleteFunc(slices.Clone(s.found.Confidential), s.isCovered)
	return where(slices.Concat(files, where(s.found.SecretDirs, s.leadsOutOfSearch)), func(path string) bool {
		real := paths.Resolve(path)
		return len(real.Links) > 0 && !real.IsDevice() && !paths.WithinAny(real.Path, s.view.index.Scope().Roots)
	})
}

func (s search) dotenvs() []string { return where(s.found.Confidential, names.IsDotenv) }

// isStrayPointer reports whether a work tree's .git is a file or a link that leads to no
// repository in the search.
func (s search) isStrayPointer(tree string) bool {
	gitDir := git.Open(tree).GitDir
	_, isVetted := slices.BinarySearch(s.found.GitDirs, gitDir)
	leadsToRepo := isVetted && git.IsGitDir(gitDir)
	return paths.Type(tree+"/.git") != unix.DT_DIR && !leadsToRepo
}

func (s search) pointerRemedies(tree string) []remedy {
	if !s.isStrayPointer(tree) || s.hasMarker(tree) {
		return nil
	}
	return s.moveOut(tree + "/.git")
}

func (s search) gitDirRemedies(dir string) (found []remedy) {
	if _, isKnown := slices.BinarySearch(s.knownGitDirs, dir); isKnown {
		return nil
	}
	for _, hazard := range git.Hazards(paths.Disk, dir) {
		switch {
		case !strings.Contains(dir+"/", "/.git/"): // a project may have its own config and hooks
			return s.moveOut(dir + "/HEAD")
		case hazard.Inert != nil:
			found = append(found, remedy{hazard.Path, hazard.Inert, event.Trimmed})
		default:
			found = append(found, s.moveOut(hazard.Path)...)
		}
	}
	return found
}

func (s search) lockedRemedies(dir string) []remedy {
	if !protect.MayBeUnsearched(strings.TrimPrefix(dir, s.view.workspace)) {
		return nil
	}
	return s.moveOut(dir)
}

func (search) dotenvRemedies(path string) []remedy { return dotenvRemedies(path, "") }

// dotenvRemedies returns the remedy, if one is needed, that keeps a .env from steering the next
// agent or editor that loads it. The lines in allowed may stay.
func dotenvRemedies(path, allowed string) []remedy {
	real := paths.Resolve(path)
	if !real.Exists() || real.IsDir() {
		return nil
	}
	content, err := paths.ReadSmall(path)
	without, steers := names.WithoutSteering(string(content), allowed)
	switch {
	case err == nil && !steers:
		return nil
	case err != nil || len(real.Links) > 0:
		return []remedy{{path, nil, event.MovedOut}}
	}
	return []remedy{{path, append([]byte{}, without...), event.SteeringTrimmed}}
}
