package jail

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/workspace"
)

// coverHome guards the home folder where a grant reaches into it.
func (p *Plan) coverHome(settings mounts.Origin) {
	for _, home := range p.homes {
		if !slices.ContainsFunc(p.named, func(path string) bool { return path != p.workspace || paths.Within(home, path) }) {
			continue
		}
		for _, name := range workspace.Startup {
			if path := home + "/" + name; !slices.Contains(p.named, path) {
				p.protect(path, settings)
			}
		}
		for _, name := range workspace.Credentials {
			if path := home + "/" + name; p.tree.At(path).ShowsHost() {
				p.hide(path, mounts.Origin{Why: whyCredential}, slices.Concat(p.unhidden, namedWithin(p.named, path)))
			}
		}
	}
}

const whyCredential = "it holds credentials"

// isCredential reports whether path is, or lies in, a known store of credentials.
func (p *Plan) isCredential(path string) bool {
	for _, home := range p.homes {
		if paths.Within(path, home) && slices.ContainsFunc(workspace.Credentials, func(name string) bool { return paths.Within(path, home+"/"+name) }) {
			return true
		}
	}
	return workspace.IsEnvFile(filepath.Base(path)) && paths.Type(path) != unix.DT_DIR
}

// coverOwnFolders keeps a wide grant from reaching jail's trust records, kept
// caches and settings. One that is missing is made, or the command could.
func (p *Plan) coverOwnFolders(settings mounts.Origin) {
	for i, dir := range []string{state.Config(p.caller.get), state.State(p.caller.get), state.Cache(p.caller.get)} {
		found := p.resolver.Resolve(dir)
		if dir == "" || !p.tree.At(found.Path).ShowsHost() {
			p.pinLinks(found)
			continue
		}
		if errors.Is(found.Err, unix.ENOENT) && p.tree.At(found.Path).WritesHost() {
			p.create = append(p.create, found.Path)
			p.resolver.Assume(found.Path)
		}
		if i == 0 {
			p.protect(dir, settings)
		} else {
			p.hide(dir, mounts.Origin{Why: "it is jail's own"}, namedWithin(p.named, found.Path))
		}
	}
}

// hideEnvFiles hides the .env files that git does not track.
func (p *Plan) hideEnvFiles() {
	origin := mounts.Origin{Why: "git does not track it, so it may hold secrets"}
	byRepo, names := map[git.Repo][]string{}, map[string]string{}
	for _, path := range slices.Concat(p.known.Hidden, p.survey.EnvFiles) {
		// Where a link leads out of the grant, the grants decide about its target.
		switch found := p.resolver.Resolve(path); {
		case !paths.WithinAny(found.Path, p.named), paths.WithinAny(path, p.unhidden), names[found.Path] != "":
		case errors.Is(found.Err, unix.EACCES):
			p.hide(path, origin, p.unhidden)
		case found.Is(unix.S_IFREG):
			repo := p.survey.RepoOf(found.Path)
			byRepo[repo], names[found.Path] = append(byRepo[repo], found.Path), path
		}
	}
	for repo, files := range byRepo {
		tracked := repo.Tracked(files...)
		for _, file := range files {
			if path := names[file]; !p.trulyTracked(repo, path, tracked[file]) {
				p.hide(path, origin, p.unhidden)
				p.found.Hidden = append(p.found.Hidden, path)
			}
		}
	}
}

// trulyTracked allows for a command having added a hidden file to the index, where
// it then has the id of other content, most likely of none.
func (p *Plan) trulyTracked(repo git.Repo, path string, id []byte) bool {
	if id == nil {
		return false
	}
	if !slices.Contains(p.known.Hidden, path) && !slices.Equal(id, repo.BlobID(nil)) {
		return true
	}
	content, err := paths.ReadSmall(path)
	return err == nil && slices.Equal(id, repo.BlobID(content))
}
