package jail

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/workspace"
)

// covers is the part of a Plan that takes rights away inside granted folders.
type covers struct {
	repo git.Repo
	// strayGitDir is where the workspace's .git leads, if that does not point back.
	strayGitDir string
	survey      workspace.Survey

	// unprotected and unhidden hold the policy's exceptions, as real paths.
	unprotected, unhidden []string
	// protected maps every protected path to the reason, and missing lists those
	// that do not exist but could be made.
	protected map[string]mounts.Origin
	missing   []string
	// closed holds the protected folders that stay writable for an exception in them.
	closed map[string][]paths.Entry
	// editors lists the settings folders that git may switch between commits.
	editors []string
	// hidden lists the paths that are covered.
	hidden []string
	// known is what the workspace's store knew, and found what to add to it.
	known, found workspace.Memory
}

// planCovers protects and hides what lies in the granted folders.
func (p *Plan) planCovers() {
	files := p.policy.Files
	p.protected, p.closed = map[string]mounts.Origin{}, map[string][]paths.Entry{}
	p.unprotected, p.unhidden = p.realPaths(files.Unprotect), p.realPaths(files.Unhide)
	git := p.readUserGit()
	p.surveyGrants(git)

	for _, value := range p.outerFirst(files.Protect) {
		p.protect(p.absolute(value), mounts.Origin{Key: "files.protect", Value: value, Why: "protected"})
	}
	settings := mounts.Origin{Why: "git, an editor, an agent or jail acts on it unasked"}
	for _, path := range slices.Concat(p.survey.Protected, git.files, p.namedSettings()) {
		p.protect(path, settings)
	}
	for gitDir, tree := range p.survey.Worktrees {
		// The worktrees of a bare repository often lie in it.
		if p.repo.Vouched() && paths.Within(tree, p.repo.Common) && !overlaps(tree, []string{p.workspace}) {
			p.hide(tree, mounts.Origin{Why: "it is another worktree"}, slices.Concat(p.unhidden, namedWithin(p.named, tree)))
		}
		if !p.tree.At(tree).ShowsHost() { // it looks deleted, so git would prune it
			p.protect(gitDir, mounts.Origin{Why: "it belongs to another worktree"})
		}
	}
	p.coverHome(settings)
	p.coverOwnFolders(settings)
	p.hideEnvFiles()
	for _, value := range p.outerFirst(files.Hide) {
		path := p.absolute(value)
		p.hide(path, mounts.Origin{Key: "files.hide", Value: value, Why: "hidden"}, namedWithin(p.unhidden, p.resolver.Resolve(path).Path))
	}
	p.showGit(git)
}

// namedSettings lists the grants in the workspace that have a protected name.
func (p *Plan) namedSettings() []string {
	return slices.DeleteFunc(namedWithin(p.named, p.Workspace()), func(path string) bool {
		return !workspace.Builtin(path[len(p.workspace):]) || filepath.Base(path) == ".git"
	})
}

// outerFirst orders the policy's paths so that an entry inside an exception to
// another still counts: the nearest one decides.
func (p *Plan) outerFirst(values []string) []string {
	return slices.SortedStableFunc(slices.Values(values), func(a, b string) int {
		return strings.Compare(p.resolver.Resolve(p.absolute(a)).Path, p.resolver.Resolve(p.absolute(b)).Path)
	})
}

// realPaths resolves the policy's exceptions. An exception names a link itself
// and, unless a command could have made that link, what it leads to.
func (p *Plan) realPaths(values []string) (real []string) {
	for _, value := range values {
		path := p.absolute(value)
		if found := p.resolver.Resolve(path); !p.throughUntrusted(found) {
			real = append(real, found.Path)
		}
		if dir := p.resolver.Resolve(filepath.Dir(path)); !p.throughUntrusted(dir) {
			real = append(real, filepath.Join(dir.Path, filepath.Base(path)))
		}
	}
	return real
}

// surveyGrants looks for settings and secrets in the folders that the policy grants.
func (p *Plan) surveyGrants(git userGit) {
	if p.showsWorkspace() {
		p.known = p.store().Recall()
	}
	p.survey.Home, p.survey.UserGit, p.survey.Made = p.home, git.settings, p.known.Made
	seeds := slices.Concat(p.named, p.known.Folders)
	for dir := p.dir; dir != p.workspace && p.showsWorkspace(); dir = filepath.Dir(dir) {
		seeds = append(seeds, dir)
	}
	for _, path := range p.known.Hidden {
		seeds = append(seeds, filepath.Dir(path))
	}
	seeds = slices.DeleteFunc(seeds, func(seed string) bool {
		dir := p.resolver.Resolve(seed + "/.git")
		if errors.Is(dir.Err, unix.EACCES) {
			p.protect(dir.Path, mounts.Origin{Why: "jail cannot look inside it"})
		}
		dir = p.resolver.Resolve(seed)
		return !dir.IsDir() || len(dir.Links) > 0
	})
	slices.Sort(seeds)
	if p.showsWorkspace() {
		p.survey.Look(p.workspace, namedWithin(seeds, p.workspace))
	}
	for _, dir := range p.named {
		if m := p.tree.Get(dir); m != nil && m.Dir && !m.Device && dir != p.repo.Common && !paths.Within(dir, p.Workspace()) {
			p.survey.Look(dir, namedWithin(seeds, dir))
		}
	}
	for _, repo := range p.survey.Repos {
		if !slices.Contains(p.named, repo.Tree) {
			p.found.Folders = append(p.found.Folders, repo.Tree)
		}
	}
}

func namedWithin(named []string, dir string) []string {
	return slices.DeleteFunc(slices.Clone(named), func(path string) bool { return !paths.Within(path, dir) })
}
