package workspace

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// A command can take away the reason for which a path was covered, or put it out of a later
// run's sight. So each run remembers its reasons, for later runs in any workspace:
//
//   - searched: a command can make a scan skip a package again, by untracking its files.
//   - usersGitDir: a scan knows a bare repository by its HEAD and stores, which a command can rename.
//   - linkedName, linkedSetting and namesBeside: a command can run git init around the file that
//     a link or a setting leads to, and a run there searches no folder beside it.

type resolver interface {
	Resolve(path string) paths.Resolved
}

// proofOf returns what must stay the same for a reason to hold. Else a command that has pointed
// a link elsewhere would get to hide a file in another workspace.
func proofOf(host resolver, kind, path string) (proof string) {
	switch kind {
	case linkedName, linkedSetting:
		real := host.Resolve(path)
		for _, link := range real.Links {
			proof += link.Path + "\n"
		}
		return proof + real.Path
	case usersGitDir:
		if id := identify(path); host.Resolve(path).Path == path {
			return fmt.Sprint(id.inode, id.born) // a device's number may change at a restart
		}
	}
	return ""
}

func (v *View) noteReason(host resolver, kind, path string) {
	v.known.set(everywhere, kind, path, proofOf(host, kind, path))
}

// recall lists the paths of one kind that matter to this run, and whose reason still holds.
func (v *View) recall(d *plan.Draft, kind string, matters func(path, proof string) bool) []string {
	return where(v.known.list(everywhere, kind), func(path string) bool {
		proof, _ := v.known.get(everywhere, kind, path)
		return matters(path, proof) && proof == proofOf(d, kind, path)
	})
}

// noteReasons is for a View that has found all it covers. They are stored when a command starts.
func (v *View) noteReasons(d *plan.Draft) {
	for path := range v.covered {
		dir := paths.Parent(path)
		for names.OfPath(dir) == names.Skipped { // its top is searched with the folder above
			dir = paths.Parent(dir)
		}
		if len(waysIn(dir)) > 0 && v.inSearch(dir) && !v.index.Skims(dir) { // every scan finds a repository
			v.noteReason(d, searched, dir)
		}
	}
	isCovered := func(path string) bool { return v.covered[path].exists() }
	for _, dir := range v.found.GitDirs {
		if filepath.Base(dir) != ".git" && slices.ContainsFunc(configsIn(dir), isCovered) && !v.isHalfMadeWithHazards(d, dir) {
			v.noteReason(d, usersGitDir, dir)
		}
	}
	v.noteLinkedNames(d, v.found)
	v.noteLinked(d, linkedSetting, where(v.settings, v.hasProtectedName))
}

func (v *View) noteLinkedNames(host resolver, found *index.Contents) {
	v.noteLinked(host, linkedName, slices.Concat(found.Confidential, found.SecretDirs, found.Instructions, found.InstructionDirs))
}

// noteLinked takes those of some paths that lead on within the search.
func (v *View) noteLinked(host resolver, kind string, all []string) {
	for _, path := range all {
		if real := host.Resolve(path); len(real.Links) > 0 && v.inSearch(path) && v.inSearch(real.Path) {
			v.noteReason(host, kind, path)
		}
	}
}

// hasProtectedName is false for what only a git setting names, since that setting may go.
func (v *View) hasProtectedName(path string) bool {
	return names.ProtectedPart(strings.TrimPrefix(path, v.workspace)) != "" || v.inGitDir(path)
}

// noteNamedBeside is for what a repository's settings name.
func (v *View) noteNamedBeside(d *plan.Draft, repo git.Repo, named []string) {
	isBeside := func(path string) bool {
		real := d.Resolve(path).Path
		return path != repo.Common+"/hooks" && v.inSearch(real) && !paths.WithinAny(real, []string{repo.Tree, repo.Common})
	}
	if v.isMounted(repo.Tree) && slices.ContainsFunc(named, isBeside) {
		v.noteReason(d, namesBeside, repo.Tree)
	}
}

// onceSearched lists the folders in a scope that are searched although they lie in a skipped one.
func (v *View) onceSearched(d *plan.Draft, scope index.Scope) []string {
	inScope := v.recall(d, searched, func(dir, _ string) bool {
		omitted := paths.WithinAny(dir, scope.Omit) && !paths.WithinAny(dir, scope.Always)
		return !omitted && paths.WithinAny(dir, scope.Roots)
	})
	return append(inScope, v.known.list(v.workspace, searched)...) // older records have them by workspace
}

// dismantledGitDirs lists the git directories in a scope that no longer look like one.
// No command can remove the config, so a folder without one is the user's doing.
func (v *View) dismantledGitDirs(d *plan.Draft, scope index.Scope) []string {
	isFile := func(path string) bool { return d.Resolve(path).Is(unix.S_IFREG) }
	return v.recall(d, usersGitDir, func(dir, _ string) bool {
		inScope := paths.WithinAny(dir, scope.Roots) && !paths.WithinAny(dir, scope.Omit)
		return inScope && !git.IsGitDir(dir) && slices.ContainsFunc(configsIn(dir), isFile)
	})
}

// linkedFromBeside lists the paths of one kind that lead into or through the search from outside it.
func (v *View) linkedFromBeside(d *plan.Draft, kind string) []string {
	return v.recall(d, kind, func(path, way string) bool {
		return !v.inSearch(path) && slices.ContainsFunc(strings.Split(way, "\n"), v.liesBelowRoot)
	})
}

// reposBeside lists the work trees outside the search whose settings named a path outside them.
func (v *View) reposBeside(d *plan.Draft) []string {
	return v.recall(d, namesBeside, func(tree, _ string) bool { return v.found.Repos[tree] == nil && paths.Exists(tree+"/.git") })
}
