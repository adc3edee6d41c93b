package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
)

// A grant is a path that the policy shows, with the rights that it gets.
type grant struct {
	found paths.Resolved
	mount mounts.Mount
}

// showGrants shows the workspace and all that the policy names.
func (p *Plan) showGrants() error {
	files := p.policy.Files
	grants := p.workspaceGrants()
	for _, list := range []struct {
		key    string
		values []string
		rights mounts.Mount
	}{
		{"files.write", files.Write, mounts.Mount{Writable: true}},
		{"files.read", files.Read, mounts.Mount{}},
		{"files.sockets", files.Sockets, mounts.Mount{Socket: true}},
		{"files.devices", files.Devices, mounts.Mount{Device: true}},
	} {
		for _, value := range list.values {
			g := grant{p.resolver.Resolve(p.absolute(value)), list.rights}
			g.mount.Origin = mounts.Origin{Key: list.key, Value: value, Why: "granted"}
			if g.mount.Writable {
				p.untrusted = append(p.untrusted, g.found.Path)
			}
			grants = append(grants, g)
		}
	}
	// Outer folders first, so that a grant which adds nothing makes no mount.
	slices.SortStableFunc(grants, func(a, b grant) int { return strings.Compare(a.found.Path, b.found.Path) })
	for _, g := range grants {
		if err := p.showGrant(g); err != nil {
			return &PolicyError{g.mount.Key, g.mount.Value, err}
		}
	}
	if len(files.Devices) > 0 { // drivers look their devices up there
		p.show(p.resolver.Resolve("/sys"), mounts.Mount{Origin: mounts.Origin{Key: "files.devices", Value: files.Devices[0], Why: "needed to use a device"}})
	}
	if pwd := p.caller.get("PWD"); filepath.IsAbs(pwd) {
		if found := p.resolver.Resolve(pwd); found.Path == p.dir {
			p.addLinks(found)
			p.env["PWD"] = pwd
		}
	}
	return p.showTempDir()
}

// workspaceGrants returns the workspace, and its git folder if that lies outside
// and vouches for it.
func (p *Plan) workspaceGrants() (grants []grant) {
	if !p.showsWorkspace() {
		return nil
	}
	access := p.policy.Files.Access
	add := func(dir, why string) {
		m := mounts.Mount{Writable: access != AccessRead, Origin: mounts.Origin{Key: "files.workspace", Value: string(access), Why: why}}
		if access == AccessReview {
			m.Kind, m.Lower = mounts.Overlay, []string{dir}
			p.staged = append(p.staged, dir)
		}
		grants = append(grants, grant{p.resolver.Resolve(dir), m})
	}
	add(p.workspace, "the workspace")
	switch p.repo = git.Open(p.workspace); {
	case p.repo.Vouched():
		add(p.repo.Common, "the workspace's git folder")
		p.untrusted = append(p.untrusted, p.repo.Common)
	case p.repo.GitDir != "" && !paths.Within(p.repo.Common, p.workspace):
		p.strayGitDir = p.repo.Common
	}
	return grants
}

func (p *Plan) showGrant(g grant) error {
	found, m := g.found, g.mount
	if p.steered(found) || p.throughUntrusted(found) && p.adds(found.Path, m) {
		return fmt.Errorf("a link that a command could have made leads it to %s; name that path if you mean it", text.Quote(found.Path))
	}
	if m.Writable && errors.Is(found.Err, unix.ENOENT) {
		found.Err, found.Mode = nil, unix.S_IFDIR
		if p.create = append(p.create, found.Path); !paths.WithinAny(found.Path, p.staged) {
			p.resolver.Assume(found.Path)
		}
	}
	if err := checkGrant(found, m); err != nil {
		return err
	}
	if m.Key == "files.workspace" && m.Writable {
		if err := checkOwner(found.Path); err != nil {
			return err
		}
	}
	p.named = append(p.named, found.Path)
	for _, home := range p.homes {
		if private := p.tree.Get(home); private != nil && private.Kind == mounts.Private && paths.Within(home, found.Path) {
			p.tree.Remove(private)
		}
	}
	if found.Path != "/" {
		p.show(found, m)
		return nil
	}
	if m.Kind == mounts.Overlay {
		return errors.New("changes to the whole file system cannot be staged; name a folder")
	}
	entries, _ := paths.List("/", 1024)
	for _, entry := range entries {
		if path := "/" + entry.Name; !slices.Contains([]string{"/proc", "/sys", "/dev", "/tmp", "/run", mounts.Own}, path) {
			p.show(p.resolver.Resolve(path), m)
		}
	}
	return nil
}

func checkGrant(found paths.Resolved, m mounts.Mount) error {
	device := found.Is(unix.S_IFCHR) || found.Is(unix.S_IFBLK)
	switch {
	case errors.Is(found.Err, unix.ENOENT):
		return errors.New("it does not exist; check the path, or leave it out")
	case found.Err != nil:
		return found.Err
	case paths.Within(found.Path, "/proc"):
		return errors.New("the sandbox has a /proc of its own")
	case found.Path == "/dev" || paths.Within(found.Path, "/dev/pts"):
		return errors.New("the sandbox has its own; grant single devices with --device")
	case m.Writable && paths.Within(found.Path, "/sys"):
		return errors.New("writing there would change the host's kernel; grant it with --read")
	case m.Socket && !found.Is(unix.S_IFSOCK) && !found.IsDir():
		return errors.New("it is neither a socket nor a folder; grant it with --read")
	case m.Device && !device && !found.IsDir():
		return errors.New("it is neither a device nor a folder; grant it with --read")
	case device && !m.Device && !slices.Contains(systemDevices, found.Path):
		return errors.New("it is a device; grant it with --device")
	}
	return nil
}

// checkOwner explains what root would otherwise meet as a string of failures: the
// command has no capabilities, so another user's files are closed to it.
func checkOwner(dir string) error {
	var stat unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(dir, &stat) != nil || stat.Uid == 0 || stat.Mode&0o002 != 0 {
		return nil
	}
	return fmt.Errorf("%s belongs to uid %d, and root has no privileges in the sandbox to write there\n"+
		"  run jail as its owner (sudo -u '#%[2]d' jail run ...), or only read it: -p read-only", text.Quote(dir), stat.Uid)
}

func (p *Plan) showTempDir() error {
	dir := p.policy.Files.TempDir
	if dir == "" {
		return nil
	}
	found := p.resolver.Resolve(p.absolute(dir))
	if !found.IsDir() || p.steered(found) {
		return &PolicyError{"files.temp_dir", dir, errors.New("it is not a folder; make it first")}
	}
	p.tree.Put(mounts.Mount{
		Path: "/tmp", Source: found.Path, Dir: true, Writable: true, Shared: true,
		Origin: mounts.Origin{Key: "files.temp_dir", Value: dir, Why: "shared between runs"},
	})
	return nil
}

// steered reports whether a path leaves an untrusted folder by a link in it.
// Whoever wrote the folder would then choose what is granted.
func (p *Plan) steered(found paths.Resolved) bool {
	for _, link := range found.Links {
		for _, dir := range p.untrusted {
			if paths.Within(link.Path, dir) && !paths.Within(found.Path, dir) {
				return true
			}
		}
	}
	return false
}

// throughUntrusted reports whether a path passes a link that a command could have made.
func (p *Plan) throughUntrusted(found paths.Resolved) bool {
	return slices.ContainsFunc(found.Links, func(link paths.Link) bool { return paths.WithinAny(link.Path, p.untrusted) })
}

// adds reports whether the rights in m are more than a path has.
func (p *Plan) adds(path string, m mounts.Mount) bool {
	around := p.tree.At(path)
	return !around.ShowsHost() || m.Kind != mounts.Bind || m.Writable && !around.Writable || m.Socket && !around.Socket || m.Device && !around.Device
}

// show mounts a path with the rights in m, and reports whether that adds any.
func (p *Plan) show(found paths.Resolved, m mounts.Mount) (added bool) {
	if !found.Exists() {
		return false
	}
	p.addLinks(found)
	m.Path, m.Dir = found.Path, found.IsDir()
	if !p.adds(m.Path, m) {
		return false
	}
	m.Writable = m.Writable || m.Dir && p.tree.At(m.Path).WritesHost()
	p.tree.Put(m)
	return true
}

// addLinks repeats inside the links that lead to a path, so that it is found
// under the same name.
func (p *Plan) addLinks(found paths.Resolved) {
	for _, link := range found.Links {
		if p.tree.Get(link.Path) == nil {
			p.tree.Put(mounts.Mount{Kind: mounts.Link, Path: link.Path, Source: link.Target})
		}
	}
}

// showIfHarmless shows, read-only, a path that the caller's settings lead to and
// the policy does not name. It returns the real path and whether it was added.
func (p *Plan) showIfHarmless(path string, origin mounts.Origin) (real string, added bool) {
	found := p.resolver.Resolve(path)
	if !found.IsDir() && !found.Is(unix.S_IFREG) || !p.harmless(found) {
		return "", false
	}
	return found.Path, p.show(found, mounts.Mount{Origin: origin})
}

// harmless reports whether a path is neither chosen by a command nor so wide that
// it would bring in a home, a workspace or the host's temporary files.
func (p *Plan) harmless(found paths.Resolved) bool {
	holds := func(path string) bool { return paths.Within(path, found.Path) }
	return !p.steered(found) && !paths.WithinAny(found.Path, p.untrusted) &&
		!slices.ContainsFunc(p.homes, holds) && !slices.ContainsFunc(privateFolders, holds) && !holds(p.workspace) &&
		!paths.Within(found.Path, "/proc")
}

// generate puts a file into the sandbox, unless the host's own is shown there.
func (p *Plan) generate(path, content, why string) bool {
	if rest, ok := strings.CutPrefix(path, p.home+"/"); ok {
		path = filepath.Join(p.homes[0], rest)
	}
	if around := p.tree.At(path); around != nil && around.Kind != mounts.Private {
		return false
	}
	p.tree.Put(mounts.Mount{Kind: mounts.Generated, Path: path, Content: content, Origin: mounts.Origin{Why: why}})
	return true
}

// sealParent makes the folder around the workspace read-only where it would be
// private, so that what is written beside the workspace fails and does not
// vanish. A folder that tools write to, such as the home, stays as it is.
func (p *Plan) sealParent() {
	parent := filepath.Dir(p.workspace)
	around := p.tree.At(parent)
	if !p.showsWorkspace() || around == nil || around.Kind != mounts.Private || around.Path == parent || strings.Contains(parent[len(around.Path):], "/.") {
		return
	}
	if !slices.ContainsFunc(p.caches, func(c keptCache) bool { return paths.Within(c.path, parent) }) {
		p.tree.Put(mounts.Mount{Kind: mounts.Skeleton, Path: parent, Dir: true, Origin: mounts.Origin{Why: "the folder around the workspace"}})
	}
}
