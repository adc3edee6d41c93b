package jail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/landlock"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/rmtree"
)

// doWithoutMounts fits the plan to a host without namespaces. A temporary folder
// of the host stands in for the private ones, with links to the toolchains in its
// home. It returns what Landlock should grant, and the folders that may be listed.
func (s *sandbox) doWithoutMounts() (granted []*mounts.Mount, listed []string, err error) {
	p := s.plan
	top, err := os.MkdirTemp("", "jail-")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a private folder; set TMPDIR to a writable one: %w", err)
	}
	s.atEnd(func(*Result) { _ = rmtree.Remove(top) })
	top = paths.Resolve(top).Path
	home := p.homes[0]
	if p.tree.At(home).ShowsHost() {
		home = ""
	}
	p.moveTo(top, home)
	for _, dir := range []string{"/home", "/tmp", scratchFolder, mounts.Own} {
		err = os.Mkdir(top+dir, 0o700)
	}

	hidden := p.Hidden()
	granted = []*mounts.Mount{{Path: top, Dir: true, Writable: true}}
	for _, m := range p.tree.Sorted() {
		if err != nil {
			return nil, nil, err
		}
		standIn := ""
		if paths.Within(m.Path, home) {
			standIn = top + "/home" + m.Path[len(home):]
		} else if paths.Within(m.Path, mounts.Own) {
			standIn = top + m.Path
		}
		if m.Kind == mounts.Generated && standIn != "" {
			err = create(standIn, func() error {
				return os.WriteFile(standIn, []byte(strings.ReplaceAll(m.Content, mounts.Own+"/", top+mounts.Own+"/")), 0o644)
			})
		}
		if m = p.withoutOverlay(m); m.Kind != mounts.Bind || m.Cover {
			continue
		}
		if standIn != "" && !p.tree.Around(m.Path).ShowsHost() {
			err = create(standIn, func() error { return os.Symlink(m.Path, standIn) })
		}
		if m.Writable || m.Source != "" {
			granted = append(granted, m)
			continue
		}
		parts := landlock.Without(m, hidden)
		if granted = append(granted, parts...); len(parts) > 1 {
			listed = append(listed, m.Path)
		}
	}
	return granted, listed, err
}

func create(path string, create func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return create()
}

// moveTo points the environment at the stand-ins in top. An empty home stays.
func (p *Plan) moveTo(top, home string) {
	for name, value := range p.env {
		p.env[name] = strings.ReplaceAll(value, mounts.Own+"/", top+mounts.Own+"/")
	}
	p.env["TMPDIR"] = top + "/tmp"
	if shared := p.tree.Get("/tmp"); shared.Shared {
		p.env["TMPDIR"] = shared.Source
	}
	if home != "" {
		p.env["HOME"] = top + "/home"
	}
	if p.dir == scratchFolder {
		p.dir = top + scratchFolder
		p.env["PWD"] = p.dir
	}
	for _, cache := range p.caches {
		if !cache.Readable {
			delete(p.env, cache.Variable)
		}
	}
}

// withoutOverlay returns the Bind that does for a cache that can be used
// read-only. Any other mount comes back as it is.
func (p *Plan) withoutOverlay(m *mounts.Mount) *mounts.Mount {
	if m.Kind == mounts.Overlay && slices.ContainsFunc(p.caches, func(c keptCache) bool { return c.path == m.Path && c.Readable }) && paths.Exists(m.Path) {
		return &mounts.Mount{Path: m.Path, Dir: true}
	}
	return m
}
