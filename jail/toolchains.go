package jail

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/state"
)

// A workspace's kept caches come in two tiers. Runs that are given credentials
// write the second and read only that; other runs write the first and read both.
const (
	openTier    = "v1-open"
	guardedTier = "v1-guarded"
)

// A keptCache is a cache of the host as the sandbox has it.
type keptCache struct {
	devenv.Cache
	// path is its real path, and kept where its new files go, if anywhere.
	path, kept string
}

// showToolchains shows the caller's toolchains and their caches.
func (p *Plan) showToolchains() {
	if !p.policy.Files.Toolchains {
		return
	}
	origin := mounts.Origin{Key: "files.toolchains", Value: "true", Why: "a toolchain"}
	finder := devenv.Finder{
		Home: p.home, Getenv: p.caller.get, Read: p.readSettings,
		Show: func(path string) (string, bool) { return p.showIfHarmless(path, origin) },
	}
	if len(p.homes) > 1 {
		finder.PasswdHome = p.homes[1]
	}
	finder.Find()
	for _, dir := range finder.Scratch {
		if found := p.resolver.Resolve(dir); found.IsDir() && p.tree.At(found.Path).ShowsHost() && p.harmless(found) {
			p.overlay(found.Path, []string{found.Path}, origin)
		}
	}
	for path, content := range finder.Files {
		p.generate(path, content, "a toolchain's settings")
	}
	for _, cache := range finder.Caches() {
		p.showCache(cache)
	}
	maps.Copy(p.env, finder.Env)
	if network := p.policy.Network; !network.Host && len(network.Allow)+len(network.HostPorts) == 0 {
		for _, variable := range devenv.Offline {
			p.env[variable[0]] = variable[1]
		}
	}
}

// readSettings reads one of the user's own settings files, unless a command may
// have written it.
func (p *Plan) readSettings(path string) string {
	found := p.resolver.Resolve(path)
	if !found.Exists() || p.steered(found) || paths.WithinAny(found.Path, p.untrusted) {
		return ""
	}
	content, _ := paths.ReadSmall(found.Path)
	return string(content)
}

func (p *Plan) overlay(path string, lower []string, origin mounts.Origin) {
	p.tree.Put(mounts.Mount{Kind: mounts.Overlay, Path: path, Dir: true, Writable: true, Optional: true, Lower: lower, Origin: origin})
}

// showCache lays a private layer over what earlier runs kept, over the host's cache.
func (p *Plan) showCache(cache devenv.Cache) {
	found := p.resolver.Resolve(cache.Path)
	around := p.tree.At(found.Path)
	if !p.harmless(found) || around.ShowsHost() && (around.Writable || !found.IsDir()) {
		return
	}
	c := keptCache{Cache: cache, path: found.Path}
	var lower []string
	if root := state.Cache(p.caller.get); root != "" && p.policy.Files.KeepCaches && p.showsWorkspace() {
		root = filepath.Join(p.resolver.Resolve(root).Path, state.Key(p.workspace))
		tiers := []string{openTier, guardedTier}
		if p.givenCredentials() {
			tiers = tiers[1:]
		}
		c.kept = filepath.Join(root, tiers[0], cache.Name)
		for _, tier := range tiers {
			if kept := p.resolver.Resolve(filepath.Join(root, tier, cache.Name)); kept.IsDir() {
				lower = append(lower, kept.Path)
			}
		}
	}
	if found.IsDir() {
		lower = append(lower, found.Path)
	}
	p.addLinks(found)
	origin := mounts.Origin{Key: "files.toolchains", Value: "true", Why: "a cache; the host's copy is never written"}
	if len(lower) > 0 {
		p.overlay(c.path, lower, origin)
	} else if around == nil {
		p.tree.Put(mounts.Mount{Kind: mounts.Private, Path: c.path, Dir: true, Origin: origin})
	}
	p.caches = append(p.caches, c)
}

// holdCaches keeps jail clean from freeing the kept caches while they are in use.
func (s *sandbox) holdCaches() {
	for _, cache := range s.plan.caches {
		if m := s.plan.tree.Get(cache.path); cache.kept != "" && m != nil && len(m.Lower) > 0 && m.Lower[0] != cache.path {
			if fd, err := unix.Open(filepath.Join(cache.kept, "../../workspace"), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
				_ = unix.Flock(fd, unix.LOCK_SH)
				s.atEnd(func(*Result) { unix.Close(fd) })
			}
			return
		}
	}
}

// keepCaches saves what the command added to the caches.
func (s *sandbox) keepCaches() {
	for _, cache := range s.plan.caches {
		written := s.written(cache.path)
		if cache.kept == "" || written == nil {
			continue
		}
		_, err := state.MakeWorkspaceFolder(state.Cache(s.plan.caller.get), s.plan.workspace)
		if err == nil {
			err = devenv.Keep(written, cache.kept)
		}
		// Where there is no home to keep it in, every run would say so.
		if err != nil && paths.Exists(filepath.Dir(cache.kept)) {
			s.note(fmt.Sprintf("could not keep the %s cache: %v; jail clean frees space", cache.Name, cause(err)))
		}
	}
}

// written returns what the command wrote below a folder that is private or under a
// private layer, or nil when that is nothing.
func (s *sandbox) written(dir string) fs.FS {
	backing := s.plan.tree.Backing(dir)
	if s.private == nil || backing == "" {
		return nil
	}
	if entries, _ := fs.ReadDir(s.private.FS(), backing); len(entries) == 0 {
		return nil
	}
	written, _ := fs.Sub(s.private.FS(), backing)
	return written
}
