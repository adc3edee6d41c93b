package jail

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/workspace"
)

// reachable resolves a path, or else the folder on the way that cannot be entered,
// which the command could open up.
func (p *Plan) reachable(path string) (found paths.Resolved, locked bool) {
	for found = p.resolver.Resolve(path); errors.Is(found.Err, unix.EACCES); locked = true {
		found = p.resolver.Resolve(filepath.Dir(found.Path))
	}
	return found, locked
}

// protect keeps what path leads to as it is.
func (p *Plan) protect(path string, origin mounts.Origin) {
	found, _ := p.reachable(path)
	exceptions := p.unprotected
	if origin.Key != "" { // a wider exception does not undo the policy's own entry
		exceptions = namedWithin(exceptions, found.Path)
	}
	if paths.WithinAny(filepath.Clean(path), exceptions) || paths.WithinAny(found.Path, exceptions) {
		return
	}
	p.pinLinks(found)
	if _, done := p.protected[found.Path]; done {
		return
	}
	around := p.tree.At(found.Path)
	if found.IsDir() && (origin.Key != "" || paths.Within(found.Path, p.Workspace())) {
		for _, inner := range namedWithin(p.named, found.Path) {
			if inner != found.Path && p.tree.Get(inner).WritesHost() {
				p.protect(inner, origin)
			}
		}
	}
	if !around.ShowsHost() || !around.Writable {
		return
	}
	p.protected[found.Path] = origin
	switch {
	case around.Kind == mounts.Overlay: // under review, it is applied only when named
	case !found.Exists():
		p.missing = append(p.missing, found.Path)
	case found.IsDir() && len(namedWithin(p.unprotected, found.Path)) > 0:
		p.pinAbove(found.Path + "/.")
		p.closed[found.Path], _ = paths.List(found.Path, 4096)
		for _, entry := range p.closed[found.Path] {
			p.protect(found.Path+"/"+entry.Name, origin)
		}
	case origin.Key == "" && found.IsDir() && workspace.IsEditor(filepath.Base(found.Path)) && len(p.survey.RepoOf(found.Path).Tracked(found.Path)) > 0:
		p.pinAbove(found.Path)
		p.overlay(found.Path, []string{found.Path}, origin)
		p.tree.Get(found.Path).Cover = true
		p.editors = append(p.editors, found.Path)
	default:
		p.pinAbove(found.Path)
		p.tree.Put(mounts.Mount{Path: found.Path, Dir: found.IsDir(), Optional: true, Cover: around.Path != found.Path, Origin: origin})
	}
}

// hide makes what path leads to look empty, but for the exceptions.
func (p *Plan) hide(path string, origin mounts.Origin, exceptions []string) {
	found, locked := p.reachable(path)
	if !found.Exists() || paths.WithinAny(found.Path, exceptions) {
		return
	}
	around := p.tree.At(found.Path)
	if found.IsDir() {
		for _, inner := range p.tree.Below(found.Path) {
			if (inner.ShowsHost() || inner.Cover) && !paths.WithinAny(inner.Path, exceptions) {
				p.tree.Remove(inner)
			}
		}
	}
	p.hidden = append(p.hidden, found.Path)
	if !around.ShowsHost() {
		return
	}
	p.pinLinks(found)
	p.pinAbove(found.Path)
	cover := mounts.Mount{Kind: mounts.Empty, Path: found.Path, Dir: found.IsDir(), Cover: true, Origin: origin}
	if locked {
		cover.Kind = mounts.Unreadable
	} else if !cover.Dir && len(p.survey.RepoOf(found.Path).Tracked(found.Path)) > 0 {
		cover.Kind = mounts.Unreadable // git would commit it as empty
	}
	for _, exception := range namedWithin(exceptions, found.Path) {
		if shown := p.resolver.Resolve(exception); shown.Exists() && shown.Path == exception && p.tree.Get(exception) == nil {
			p.tree.Put(mounts.Mount{Path: exception, Dir: shown.IsDir(), Writable: around.WritesHost() && !p.isProtected(exception), Origin: around.Origin})
		}
	}
	if cover.Dir && len(p.tree.Below(found.Path)) > 0 {
		cover.Kind = mounts.Skeleton
	}
	p.tree.Put(cover)
}

// isProtected reports whether path lies in one that is protected.
func (p *Plan) isProtected(path string) bool {
	_, ok := p.protector(path)
	return ok
}

// protector finds the nearest protected path around path, unless an exception is nearer.
func (p *Plan) protector(path string) (origin mounts.Origin, ok bool) {
	for ; path != "/" && !ok && !slices.Contains(p.unprotected, path); path = filepath.Dir(path) {
		origin, ok = p.protected[path]
	}
	return origin, ok
}

// pinAbove keeps the folders above path from being renamed, which would take a cover
// along and leave room for a copy.
func (p *Plan) pinAbove(path string) {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		p.tree.Pin(dir, true)
	}
}

// pinLinks keeps the links on a path from being replaced.
func (p *Plan) pinLinks(found paths.Resolved) {
	for _, link := range found.Links {
		p.tree.Pin(link.Path, false)
		p.pinAbove(link.Path)
	}
}
