package checkpoint

import (
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/text"
)

// holdHidden holds the files that were hidden by something that does not come back with them,
// such as a link or an entry of the policy. Later runs would show them.
func (p *planner) holdHidden() {
	hidden := slices.Concat(p.then.hidden, p.behindHeldLinks())
	for path, s := range p.steps {
		isControl := controlOf(p.gitDirOf(path), path) != ""
		if s.want.kind != regular || s.action() == Mode || isControl || !paths.WithinAny(path, hidden) {
			continue
		}
		if !p.willBeHidden(path) {
			p.hold(path)
			p.wereHidden[path] = true
		}
	}
}

// behindHeldLinks returns where the confidential names lead that pass through a held link.
// It also serves for a checkpoint that has no list of what was hidden.
func (p *planner) behindHeldLinks() (targets []string) {
	then := &paths.Resolver{FS: p.then}
	isHeld := func(link paths.Link) bool { return p.holds[link.Path].kind == symlink }
	for path, e := range p.then.each {
		if e.kind != symlink {
			continue
		}
		hides := names.Secrecy(path).Confidential() || names.LeadsToSecrets(path)
		// A command's link to a folder around it must not hold up the whole undo.
		if found := then.Resolve(path); hides && slices.ContainsFunc(found.Links, isHeld) && !paths.Within(path, found.Path) {
			targets = append(targets, found.Path)
		}
	}
	return targets
}

// willBeHidden reports whether runs would hide the checkpoint's version of a file after the undo.
func (p *planner) willBeHidden(path string) bool {
	if p.nameHides(path, path) {
		return true
	}
	for _, link := range p.links.SecretLinks() {
		found := paths.Resolve(link)
		changes := slices.ContainsFunc(found.Links, func(l paths.Link) bool { return p.steps[l.Path] != nil })
		if paths.Within(path, found.Path) && !changes && p.nameHides(link+path[len(found.Path):], path) {
			return true
		}
	}
	return paths.WithinAny(path, p.now.hidden)
}

// nameHides reports whether a name would hide the checkpoint's version of a file, or its tokens.
func (p *planner) nameHides(name, file string) bool {
	kind := names.Secrecy(name)
	if kind != names.Key && kind != names.Tokens {
		return kind == names.Secret
	}
	content, _ := text.DecodeSettings(p.then.content(file, paths.MaxSmall))
	if kind == names.Key {
		return names.IsPrivateKeyFile(name, content)
	}
	_, hasTokens := names.WithoutTokens(content)
	return hasTokens
}

// hiddenBy returns the paths that later runs would show without the link at a path.
func (p *planner) hiddenBy(link string) []string {
	if !slices.Contains(p.ways, link) {
		return p.links.HiddenBy(link)
	}
	target := paths.Resolve(link).Path
	elsewhere := func(path string) bool { return !paths.Within(path, target) }
	return slices.Concat(p.links.HiddenBy(link), slices.DeleteFunc(slices.Clone(p.now.hidden), elsewhere))
}
