package plan

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
)

// Findings are what the granted directories hold. They can only take rights away.
type Findings struct {
	// Settings lists what git, an editor, an agent or jail acts on unasked, even if missing. Open is as in a Spec.
	Settings, Open []string
	// Private holds those that commands may work on without changing the host's, and
	// Copies the content of git's settings among them.
	Private map[string]bool
	Copies  map[string]string
	// Secrets lists the files to hide, and Unsearchable the directories that could not be
	// looked into. Redacted holds the files to show with other content.
	Secrets, Unsearchable []string
	Redacted              map[string]string
	Entered, OwnDirMounts []string
	// Gaps says, by guarantee, what the search could not rule out.
	Gaps    map[string][]spec.Reason
	Notices []spec.Reason
	// Worktrees maps the git directories of linked worktrees to their work trees.
	Worktrees map[string]string
	// Stages reports whether git would stage a file, although it is told to ignore it.
	Stages func(path string) bool
}

// addCovers protects and hides what lies in the granted directories.
func (d *Draft) addCovers(found Findings) {
	s := &d.s
	s.Protected, s.Listed, d.found = map[string]spec.Origin{}, map[string][]paths.Entry{}, found
	s.Entered, s.Open, s.Unchecked, s.Notices = found.Entered, found.Open, found.Gaps, append(s.Notices, found.Notices...)
	for _, value := range d.outerFirst(s.Policy.Protect) {
		d.protect(s.Absolute(value), spec.Origin{Cause: spec.PolicyProtects, Key: "files.protect", Value: value})
	}
	for _, path := range found.Settings {
		d.protect(path, spec.Origin{Cause: spec.RunsUnasked})
	}
	for _, gitDir := range slices.Sorted(maps.Keys(found.Worktrees)) {
		d.coverWorktree(gitDir, found.Worktrees[gitDir])
	}
	d.coverOwnDirs() // first, as it makes the missing ones
	d.coverHomes()
	for _, path := range found.Secrets {
		d.hide(path, spec.Origin{Cause: spec.Untracked}, s.Unhidden)
	}
	for _, path := range slices.Sorted(maps.Keys(found.Redacted)) {
		d.hide(path, spec.Origin{Cause: spec.HoldsToken}, s.Unhidden)
	}
	for _, dir := range found.Unsearchable {
		d.hide(dir, spec.Origin{Cause: spec.Unsearchable}, s.Unhidden)
	}
	for _, value := range d.outerFirst(s.Policy.Hide) {
		path := s.Absolute(value)
		d.hide(path, spec.Origin{Cause: spec.PolicyHides, Key: "files.hide", Value: value}, paths.Under(s.Unhidden, d.Resolve(path).Path))
	}
}

// outerFirst orders the policy's paths so that the nearest decides, even inside an exception to another.
func (d *Draft) outerFirst(values []string) []string {
	return slices.SortedStableFunc(slices.Values(values), func(a, b string) int {
		return strings.Compare(d.Resolve(d.s.Absolute(a)).Path, d.Resolve(d.s.Absolute(b)).Path)
	})
}

// exceptions resolves entries of Unprotect or Unhide. Each names a link itself and,
// unless a command could have made that link, what it leads to.
func (d *Draft) exceptions(values []string) (real []string) {
	for _, value := range values {
		path := d.s.Absolute(value)
		if found := d.Resolve(path); !d.passesUntrustedLink(found) {
			real = append(real, found.Path)
		}
		if dir := d.Resolve(filepath.Dir(path)); !d.passesUntrustedLink(dir) {
			real = append(real, filepath.Join(dir.Path, filepath.Base(path)))
		}
	}
	return real
}

func (d *Draft) coverWorktree(gitDir, tree string) {
	s := &d.s
	// The worktrees of a bare repository often lie in it.
	if paths.Within(tree, d.gitDir) && !paths.Within(tree, s.Workspace) && !paths.Within(s.Workspace, tree) {
		d.hide(tree, spec.Origin{Cause: spec.OtherWorktree}, slices.Concat(s.Unhidden, paths.Under(s.Granted, tree)))
	}
	if !s.Mounts.At(tree).ShowsHost() { // it looks deleted, so git would prune it
		d.protect(gitDir, spec.Origin{Cause: spec.OtherWorktreeRecord})
	}
}

// reach resolves a path, even "missing/../file". It stops at a locked directory, which a command could open up.
func (d *Draft) reach(path string) (found paths.Resolved, locked bool) {
	var links []paths.Link
	for found = d.Resolve(path); found.Err != nil && found.Path != path && len(links) < 40; found = d.Resolve(path) { // links may loop
		path, links = found.Path, append(links, found.Links...)
	}
	for ; errors.Is(found.Err, unix.EACCES); locked = true {
		found = d.Resolve(paths.Parent(found.Path))
	}
	found.Links = append(links, found.Links...)
	return found, locked
}

// protect keeps what path leads to as it is.
func (d *Draft) protect(path string, origin spec.Origin) {
	s := &d.s
	found, _ := d.reach(path)
	byPolicy := origin.Key != ""
	excepted := s.IsUnprotected(filepath.Clean(path)) || s.IsUnprotected(found.Path)
	if byPolicy { // a wider exception does not undo the policy's own entry
		excepted = slices.Contains(s.Unprotected, found.Path)
	}
	if excepted {
		return
	}
	d.pinLinks(found)
	for _, link := range found.Links {
		if paths.WithinAny(link.Path, s.Staged) {
			s.StagedLinks = append(s.StagedLinks, link.Path)
		}
	}
	if _, done := s.Protected[found.Path]; done {
		return
	}
	if byPolicy || paths.Within(found.Path, s.Workspace) {
		for _, inner := range paths.Under(s.Granted, found.Path) {
			if inner != found.Path && s.Mounts[inner].WritesHost() {
				d.protect(inner, origin)
			}
		}
	}
	if around := s.Mounts.At(found.Path); around.ShowsHost() && around.Writable {
		s.Protected[found.Path] = origin
		d.coverProtected(found, around, origin)
	}
}

func (d *Draft) coverProtected(found paths.Resolved, around spec.Mount, origin spec.Origin) {
	s, path := &d.s, found.Path
	private := d.found.Private[path] && origin.Key == "" && s.Host.UserNamespaces
	content, isCopied := d.found.Copies[path]
	cover := spec.Mount{Kind: spec.Bind, Path: path, Dir: found.IsDir(), Optional: true, Origin: origin}
	switch {
	case around.Kind == spec.Overlay: // under review, it is applied only when named
		return
	case !found.Exists():
		s.Missing = append(s.Missing, path)
		return
	case found.IsDir() && paths.AnyUnder(s.Unprotected, path):
		d.PinAbove(path + "/.")
		s.Listed[path], _ = d.in.FS.List(path, 1<<16)
		for _, entry := range s.Listed[path] {
			if _, covered := s.Protector(path + "/" + entry.Name); covered {
				d.protect(path+"/"+entry.Name, origin)
			}
		}
		return
	case private && found.IsDir():
		cover, s.Layered = privateOverlay(path, []string{path}, origin), append(s.Layered, path)
	case private && !isCopied:
		s.Switchable = append(s.Switchable, path)
	case private && s.Mounts.Backing("/run") != "":
		cover.Kind, cover.Source, cover.Content = spec.Copy, "/run/.jail-"+cover.Backing(), content
	}
	cover.Cover = around.Path != path
	d.PinAbove(path)
	for _, open := range paths.Under(s.Open, path) {
		if shown := d.Resolve(open); shown.IsDir() && shown.Path == open && origin.Key == "" {
			d.put(spec.Mount{Kind: spec.Bind, Path: open, Dir: true, Writable: true, Optional: true, Origin: around.Origin})
		}
	}
	d.put(cover)
}

// hide makes what path leads to look empty, but for the exceptions.
func (d *Draft) hide(path string, origin spec.Origin, exceptions []string) {
	s := &d.s
	found, locked := d.reach(path)
	if paths.WithinAny(found.Path, exceptions) {
		return
	}
	if !found.Exists() {
		s.Absent = append(s.Absent, found.Path)
		return
	}
	if found.IsDir() {
		for _, inner := range s.Mounts.Below(found.Path) {
			ofHost := inner.ShowsHost() || inner.Cover
			if ofHost && !paths.WithinAny(inner.Path, exceptions) {
				delete(s.Mounts, inner.Path)
			}
		}
	}
	s.Hidden = append(s.Hidden, found.Path)
	around := s.Mounts.At(found.Path)
	if !around.ShowsHost() {
		return
	}
	d.pinLinks(found)
	d.PinAbove(found.Path)
	for _, exception := range paths.Under(exceptions, found.Path) {
		if shown := d.Resolve(exception); shown.Exists() && shown.Path == exception && !s.Mounts.Has(exception) {
			_, protected := s.Protector(exception)
			d.put(spec.Mount{Kind: spec.Bind, Path: exception, Dir: shown.IsDir(), Writable: around.WritesHost() && !protected, Origin: around.Origin})
		}
	}
	cover := spec.Mount{Kind: spec.Empty, Path: found.Path, Dir: found.IsDir(), Cover: true, Origin: origin}
	switch {
	case cover.Dir && len(s.Mounts.Below(found.Path)) > 0:
		cover.Kind = spec.Skeleton
	case origin.Cause == spec.HoldsToken && around.Kind == spec.Copy:
		cover.Kind, cover.Source, cover.Content = spec.Copy, around.Source, d.found.Redacted[path]
	case origin.Cause == spec.HoldsToken:
		cover.Kind, cover.Content = spec.Generated, d.found.Redacted[path]
	case locked, origin.Cause == spec.Unsearchable, !cover.Dir && d.found.Stages(found.Path): // git would commit an empty one
		cover.Kind = spec.Unreadable
	}
	d.put(cover)
}

// PinAbove keeps the directories above path from being renamed, which would take a
// cover along and leave room for a copy.
func (d *Draft) PinAbove(path string) {
	for dir := paths.Parent(path); dir != "/"; dir = paths.Parent(dir) {
		d.pin(dir, true)
	}
}

// pinLinks keeps the links on a path from being replaced.
func (d *Draft) pinLinks(found paths.Resolved) {
	for _, link := range found.Links {
		d.pin(link.Path, false)
		d.PinAbove(link.Path)
	}
}

func (d *Draft) pin(path string, isDir bool) {
	m := d.s.Mounts.At(path)
	if !m.WritesHost() || m.Path == path {
		return
	}
	if m.Pins == nil {
		m.Pins = map[string]bool{}
		d.put(m)
	}
	m.Pins[path] = isDir
}
