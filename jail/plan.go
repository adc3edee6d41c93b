package jail

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
)

// scratchFolder is where a command without a workspace starts.
const scratchFolder = "/scratch"

// A Plan is a Policy resolved against this host's files. Runs, dry runs and
// questions about a path all go through one, so they cannot disagree. It is safe
// for concurrent use.
type Plan struct {
	policy Policy
	caller environment

	// These are real paths, but for home, which is as the caller spells it.
	dir, workspace string
	home           string
	homes          []string

	tree mounts.Tree
	env  map[string]string
	// secrets returns the covers for what only root may read of the system.
	secrets func() []*mounts.Mount
	// notes are for the user to hear before the command starts.
	notes []string

	// untrusted lists the folders whose content a command may have shaped.
	untrusted []string
	// named lists the paths that the policy grants by name.
	named []string
	// create lists the folders to make before a run.
	create []string
	// staged lists the folders whose changes wait for review.
	staged []string

	covers
	caches  []keptCache
	network networkPlan

	resolver paths.Resolver

	// calledOutside says that the caller is not in the workspace, so that a flag
	// relative to dir would name something else.
	calledOutside bool
}

// Resolve makes the plan for a command that starts in dir, called with the
// environment environ. An empty dir is the working folder, and a nil environ is
// os.Environ(). It changes nothing on disk.
func Resolve(policy Policy, dir string, environ []string) (*Plan, error) {
	return resolve(policy, dir, environ, func(*mounts.Tree) error { return nil })
}

// resolve calls withSystem as soon as the system's part of the tree is known.
func resolve(policy Policy, dir string, environ []string, withSystem func(*mounts.Tree) error) (*Plan, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	p := &Plan{policy: policy, caller: callerEnv(environ), env: map[string]string{}}
	p.tree.TempSize, p.tree.NoExec = policy.Limits.TmpSize, policy.Files.NoExecTemp
	if err := p.locate(dir); err != nil {
		return nil, err
	}
	p.showSystem()
	if err := withSystem(&p.tree); err != nil {
		return nil, err
	}
	if err := p.showGrants(); err != nil {
		return nil, err
	}
	p.passEnvironment()
	p.showToolchains()
	if err := p.planNetwork(); err != nil {
		return nil, err
	}
	p.planCovers()
	p.sealParent()
	p.setEnvironment()
	p.routeToProxy()
	p.secrets = sync.OnceValue(p.findSecrets)
	return p, nil
}

// locate finds the home folder, the workspace and the folder to start in.
func (p *Plan) locate(dir string) (err error) {
	files := p.policy.Files
	if p.dir, err = workingFolder(&p.resolver, dir); err != nil {
		return err
	}
	p.home, p.homes = state.Home(p.caller.get), homes(&p.resolver, p.caller)
	if p.home == "" || p.resolver.Resolve(p.home).Path == "/" {
		p.home = "/home/jail"
		p.homes = append([]string{p.home}, p.homes...)
	}
	switch {
	case files.Workspace != "":
		p.workspace = p.dir // for a relative name
		found := p.resolver.Resolve(p.absolute(files.Workspace))
		if p.workspace, err = workingFolder(&p.resolver, found.Path); err != nil {
			return &PolicyError{"workspace", files.Workspace, fmt.Errorf("it is not a folder (%w); name one that exists", cause(err))}
		}
		p.addLinks(found)
	case p.showsWorkspace():
		if p.workspace, err = findWorkspace(p.dir, p.homes); err != nil {
			return err
		}
	default:
		if p.workspace, err = findWorkspace(p.dir, p.homes); err != nil {
			p.workspace = p.dir // only relative paths start from it
			p.dir = scratchFolder
			return nil
		}
	}
	p.untrusted = append(p.untrusted, p.workspace)
	switch {
	case !p.showsWorkspace():
		p.dir = scratchFolder
	case !paths.Within(p.dir, p.workspace):
		p.dir, p.calledOutside = p.workspace, true
	}
	return nil
}

func (p *Plan) showsWorkspace() bool {
	return p.policy.Files.Access != "" && p.policy.Files.Access != AccessNone
}

// absolute spells out a path of the policy.
func (p *Plan) absolute(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return p.home + path[1:]
	}
	return paths.From(p.workspace, path)
}

// short spells a path for a message or a flag: from the folder that the command
// starts in where it lies in the workspace, and quoted for a shell.
func (p *Plan) short(path string) string {
	if relative, err := filepath.Rel(p.dir, path); err == nil && paths.Within(path, p.workspace) && paths.Within(p.dir, p.workspace) && !p.calledOutside {
		if path = relative; strings.HasPrefix(path, "-") || strings.HasPrefix(path, "~") {
			path = "./" + path
		}
	}
	return text.Quote(path)
}

func (p *Plan) store() workspace.Store {
	return workspace.Store{State: state.State(p.caller.get), Workspace: p.workspace}
}

// Workspace returns the workspace's real path, or "" when the policy shows none.
func (p *Plan) Workspace() string {
	if !p.showsWorkspace() {
		return ""
	}
	return p.workspace
}

// Dir returns the folder that the command starts in.
func (p *Plan) Dir() string { return p.dir }

// Hidden returns the real paths that are covered inside a folder that is shown.
func (p *Plan) Hidden() []string {
	hidden := slices.Clone(p.hidden)
	for _, secret := range p.secrets() {
		hidden = append(hidden, secret.Path)
	}
	slices.Sort(hidden)
	return hidden
}

// Environ returns the command's environment, sorted by name.
func (p *Plan) Environ() []string {
	environ := make([]string, 0, len(p.env))
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		environ = append(environ, name+"="+p.env[name])
	}
	return environ
}

// overlaps reports whether path lies in one of others, or one of them in it.
func overlaps(path string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return paths.Within(path, other) || paths.Within(other, path) })
}

// cause returns the innermost error, which is the one without a path.
func cause(err error) error {
	for {
		inner, ok := err.(interface{ Unwrap() error })
		if !ok || inner.Unwrap() == nil {
			return err
		}
		err = inner.Unwrap()
	}
}
