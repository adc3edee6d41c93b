// Package workspace decides what to protect and hide of all that the index finds in the
// granted directories. While commands run, and after each, it moves out what they may not leave.
package workspace

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// Options say what Look needs beside the plan.
type Options struct {
	Caller plan.Caller
	// GitDir is the workspace's, if that is granted apart from it.
	GitDir string
	// UserGit holds the user's own settings, and the system's. The lists are their Loader's Files and Unread.
	UserGit                     []git.Setting
	UserGitFiles, UserGitUnread []string
	// Also lists directories that are shown without a grant, and may hold secrets.
	Also []string
	// ToolTops lists the tools' directories, which are checked for secret files only at their top.
	ToolTops []string
	// HardLinked lists the user's credentials and settings that have a second name somewhere.
	HardLinked []string
	// SharedWithAgent lists the granted directories that an agent outside reads unasked.
	SharedWithAgent []string
	// OtherPaths returns the paths that the host's bind mounts give to a real path.
	OtherPaths func(real string) []string
	// Earlier, if set, is a View for the same sandbox, whose index this one goes on with.
	Earlier *View
}

// A View is what the granted directories held before a command.
type View struct {
	// Worktrees maps the git directories of linked worktrees to their work trees.
	Worktrees map[string]string
	// Signs says that a repository's own settings ask for signed commits.
	Signs bool
	// Unignored says that a repository's patterns ask git to add a file that is hidden.
	Unignored bool
	// Borrowed lists the other repositories' object directories that the workspace's reads.
	Borrowed []string

	options   Options
	workspace string
	home      string
	roots     []string
	index     *index.Index
	found     *index.Contents
	known     *known
	// read holds the files whose content went into the findings.
	read index.Stamps

	// settings lists the paths to keep as they are, whether they exist or not.
	settings []string
	// covered holds those that exist, and the secrets.
	covered map[string]identity
	// outOfReach lists the settings that a command can write only by a hard link.
	outOfReach []string
	// disposable holds the work trees and git directories that are swept and not mounted.
	// unmounted holds the signatures of the settings that they track, and of their own hooks,
	// risky settings and old-style remotes.
	disposable map[string]bool
	unmounted  map[string]string
	// shown holds the instruction files, and the confidential ones that are not hidden.
	// contents holds those of each .env among them, of the commands' own files, and of the
	// repositories' config files.
	shown    map[string]index.Stamp
	contents map[string]string
	// included lists the files that repositories' settings include, and gitConfigs all of
	// git's settings that were checked for credentials.
	included, gitConfigs []string
	// unread lists the repositories' settings that were not read to their end.
	unread []string
	// vouching holds the tracked confidential files that are as git has them, with their tokens.
	vouching map[string]string
	// named lists, by work tree, what is protected there other than by name, and
	// namedInIndex holds the ids that git's index has for that.
	named        map[string][]string
	namedInIndex map[string][]byte
	// alternates holds what each git directory borrows from.
	alternates map[string][]string
	// detours lists the directories that the paths to borrowed objects leave by "..".
	detours []string
	// sharedLinks holds the targets of the links in Options.SharedWithAgent.
	sharedLinks map[string]string
}

// Look searches the directories that a draft grants.
func Look(d *plan.Draft, o Options) (*View, plan.Findings) {
	v := &View{
		options: o, workspace: d.Spec().Workspace, home: d.Spec().Home, index: index.New(o.Caller.StateDir), known: newKnown(o.Caller.StateDir), read: index.Stamps{},
		Worktrees: map[string]string{}, covered: map[string]identity{}, disposable: map[string]bool{}, unmounted: map[string]string{},
		vouching: map[string]string{}, shown: map[string]index.Stamp{}, contents: map[string]string{}, alternates: map[string][]string{},
		named: map[string][]string{}, namedInIndex: map[string][]byte{},
	}
	if o.Earlier != nil {
		v.index, v.options.Earlier = o.Earlier.index, nil
	}
	v.setScope(d)
	v.found, v.sharedLinks = v.index.Scan(nil), allLinks(o.SharedWithAgent, false)

	found := plan.Findings{Worktrees: v.Worktrees, Entered: v.found.Entered, Gaps: gapsOf(v.found)}
	found.Redacted, found.Copies, found.Private = map[string]string{}, map[string]string{}, map[string]bool{}
	ignores := git.IgnoreFiles{}
	found.Stages = func(path string) bool {
		repo := v.found.RepoOf(path)
		unignored := repo != nil && ignores.Includes(repo.Repo, path)
		v.Unignored = v.Unignored || unignored
		return unignored || repo.HasSettings(path) || repo.ID(path) != ""
	}
	v.findSettings(d, &found)
	v.findSecrets(d, &found)
	v.findPolicysHardLinks(d, &found)
	v.findHardLinksToOutside(d, &found)
	v.tellUnread(&found)
	v.showAlternates(d, &found)
	for _, path := range v.found.Instructions {
		v.show(path)
	}
	v.hideLocked(d.Spec(), &found)
	v.noteReasons(d)
	if crowded := v.found.Crowded; crowded != "" {
		found.Notices = append(found.Notices, spec.Reason{Cause: event.SearchBound, Subject: crowded})
	}
	return v, found
}

// gapsOf returns, by guarantee, what a scan could not rule out.
func gapsOf(found *index.Contents) map[string][]spec.Reason {
	gaps := map[string][]spec.Reason{}
	if found.Crowded != "" {
		bound := []spec.Reason{{Cause: event.SearchBound, Subject: found.Crowded}}
		gaps["read"], gaps["protect"] = bound, slices.Clone(bound)
	}
	for _, tree := range slices.Sorted(maps.Keys(found.Repos)) {
		if repo := found.Repos[tree]; !repo.Whole {
			gaps["protect"] = append(gaps["protect"], spec.Reason{Cause: event.IndexUnreadable, Subject: repo.GitDir + "/index"})
		}
	}
	return gaps
}

// addGap also tells of the first few.
func addGap(found *plan.Findings, guarantee string, gap spec.Reason) {
	found.Gaps[guarantee] = append(found.Gaps[guarantee], gap)
	if len(found.Gaps[guarantee]) <= maxTold {
		found.Notices = append(found.Notices, gap)
	}
}

func (v *View) show(path string) {
	v.read.Add(path)
	v.shown[path] = index.StampOf(path)
}

func (v *View) setScope(d *plan.Draft) {
	s, caller := d.Spec(), v.options.Caller
	scope := index.Scope{GitDir: v.options.GitDir}
	shown := slices.Concat(s.Granted, v.options.Also)
	if slices.Contains(s.Granted, "/") { // it is shown part by part
		for path, m := range s.Mounts {
			if m.Cause == spec.Granted {
				shown = append(shown, path)
			}
		}
	}
	slices.Sort(shown)
	for _, dir := range shown {
		ofKernel := paths.WithinAny(dir, []string{"/dev", "/sys"}) && !paths.Within(dir, "/dev/shm")
		if dir != "/" && !ofKernel && d.Resolve(dir).IsDir() && !paths.WithinAny(dir, scope.Roots) {
			scope.Roots = append(scope.Roots, dir)
			scope.Outer = append(scope.Outer, enclosingRepos(dir)...)
		}
	}
	v.roots = scope.Roots
	// The workspace's packages are searched under every profile, so that all hide the same.
	mayHaveNew := append(where(s.Granted, func(path string) bool { return s.Mounts.At(path).Writable }), s.Workspace)
	scope.ReadOnly = where(scope.Roots, func(root string) bool { return !s.Mounts.At(root).Writable && !paths.AnyUnder(mayHaveNew, root) })
	scope.Files = where(s.Granted, func(path string) bool { return s.Mounts.At(path).WritesHost() && !v.inSearch(path) })
	scope.Links = v.linkedFromBeside(d, linkedName)
	if dir := v.options.GitDir; filepath.Base(dir) == ".git" { // a linked worktree shares it with the main one
		scope.Outer = append(scope.Outer, git.Repo{Tree: paths.Parent(dir), GitDir: dir, Common: dir})
	} else if dir != "" {
		if main := git.TreeOf(dir); main != "" && git.Open(main).GitDir == dir { // a submodule's
			scope.Outer = append(scope.Outer, git.Open(main))
		}
	}

	omit := func(path string, exceptions []string) {
		if real := d.Resolve(path).Path; path != "" && !slices.Contains(exceptions, real) {
			scope.Omit = append(scope.Omit, real)
			scope.Always = append(scope.Always, paths.Under(exceptions, real)...)
		}
	}
	for _, value := range s.Policy.Hide {
		omit(s.Absolute(value), s.Unhidden)
	}
	omit(caller.StateDir, s.Granted)
	omit(caller.CacheDir, s.Granted)
	for _, dir := range slices.Concat(shown, []string{s.Dir}, v.onceSearched(d, scope)) {
		scope.Always = append(scope.Always, waysIn(dir)...)
	}
	scope.GitDirs = v.dismantledGitDirs(d, scope)
	v.index.SetScope(scope)
}

// waysIn lists the folders to search so that a scan reaches dir, and those above it.
func waysIn(dir string) (found []string) {
	if index.InGitStore(dir) {
		found = append(found, dir)
	}
	for at := dir; len(at) > 1; at = paths.Parent(at) {
		skippedItself := at == dir && names.OfPath(at) == names.Skipped
		if skippedItself || names.OfPath(paths.Parent(at)) == names.Skipped {
			found = append(found, at)
		}
	}
	return found
}

// enclosingRepos lists the repositories around a directory. Their settings and indexes
// can lead git into it.
func enclosingRepos(dir string) (found []git.Repo) {
	for dir = paths.Parent(dir); dir != "/"; dir = paths.Parent(dir) {
		if !paths.Exists(dir + "/.git") {
			continue
		}
		if repo := git.Open(dir); repo.GitDir != "" {
			found = append(found, repo)
		}
	}
	return found
}

// RepoOf returns the innermost repository that holds path, or the zero Repo.
func (v *View) RepoOf(path string) git.Repo {
	if repo := v.found.RepoOf(path); repo != nil {
		return repo.Repo
	}
	return git.Repo{}
}

// HasRepos reports whether the directories hold a repository.
func (v *View) HasRepos() bool { return len(v.found.Trees) > 0 }

// Stale reports whether another Look might find something else.
func (v *View) Stale(planned *spec.Spec) bool {
	if v.index.Scan(nil) != v.found || v.read.Stale() || !maps.Equal(v.sharedLinks, allLinks(v.options.SharedWithAgent, false)) {
		return true
	}
	for path, version := range v.unmounted {
		if signature(path) != version {
			return true
		}
	}
	unwatched := func(path string) bool { return !v.index.Watches(paths.Parent(path)) }
	for path, m := range planned.Mounts {
		if m.Cover && unwatched(path) && !paths.Exists(path) {
			return true
		}
	}
	appeared := func(path string) bool { return unwatched(path) && paths.Exists(path) }
	return slices.ContainsFunc(planned.Absent, appeared) || slices.ContainsFunc(planned.Missing, appeared)
}
