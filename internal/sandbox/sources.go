package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/agenthome"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/host"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/secrets"
	"github.com/jail/jail/internal/ssh"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/sysfiles"
	"github.com/jail/jail/internal/workspace"
)

// Resolve plans a sandbox for one command on a host. It changes nothing on disk.
func Resolve(config Config, host spec.Host) (*spec.Spec, error) {
	planned, _, err := resolve(config, host)
	return planned, err
}

func resolve(config Config, host spec.Host) (*spec.Spec, *sources, error) {
	secretPlanner := secrets.NewPlanner(config.Environ)
	in, err := config.input(host, secretPlanner)
	if err != nil {
		return nil, nil, err
	}
	in.StandIn = filepath.Join(state.RealPath(os.TempDir()), "jail-XXXXXX")
	draft, err := plan.Begin(in)
	if err != nil {
		return nil, nil, err
	}
	from := &sources{in: in, secretPlanner: secretPlanner, agents: config.Agents, user: config.User}
	planned, err := draft.Finish(from)
	return planned, from, err
}

// Restrictions are the entries of the user's present policy that hide and protect paths.
type Restrictions struct{ Hide, Protect []string }

// resolveDefault is Resolve for a policy that has nothing but an access to a workspace, and restrictions.
// It also returns what the search found there.
func resolveDefault(dir string, access spec.Access, r Restrictions, environ spec.Environ) (*spec.Spec, *workspace.View, error) {
	on := host.Assumed()
	policy := spec.Policy{Workspace: dir, Access: access, Hide: r.Hide, Protect: r.Protect}
	planned, from, err := resolve(Config{Policy: policy, Dir: dir, Environ: environ}, on)
	if err != nil && len(r.Hide)+len(r.Protect) > 0 { // a bad entry must not cost the built-in rules
		return resolveDefault(dir, access, Restrictions{}, environ)
	}
	if err != nil {
		return nil, nil, explain.Error(err, on)
	}
	return planned, from.view, nil
}

// FindWorkspace returns the workspace of a command whose policy names none.
func FindWorkspace(config Config) (string, error) {
	in, err := config.input(spec.Host{UID: os.Geteuid()}, secrets.NewPlanner(nil))
	if err != nil {
		return "", err
	}
	in.Policy = spec.Policy{Access: spec.AccessRead}
	draft, err := plan.Locate(in)
	if err != nil {
		return "", err
	}
	return draft.Spec().Workspace, nil
}

func (c Config) input(host spec.Host, secretPlanner *secrets.Planner) (plan.Input, error) {
	policy, err := secretPlanner.Settle(c.Policy)
	if err != nil {
		return plan.Input{}, err
	}
	dir, getenv := c.Dir, c.Environ.Get
	if !filepath.IsAbs(dir) {
		cwd, err := unix.Getwd()
		if err != nil {
			return plan.Input{}, event.Refuse(event.NoWorkingDir, "", err)
		}
		dir = paths.From(cwd, dir)
	}
	policy = c.Agents.HideLogins(policy, &spec.Spec{Home: state.Home(getenv), Project: dir})
	return withWritten(plan.Input{Policy: policy, Host: host, FS: paths.Disk, Harmless: names.HarmlessVariables, Caller: plan.Caller{
		Dir: dir, Environ: c.Environ, Home: state.Home(getenv), PasswdHome: state.PasswdHome(),
		ConfigDir: state.Config(getenv), StateDir: state.State(getenv), CacheDir: state.Cache(getenv),
	}})
}

// sources answers the planner from the host's files.
type sources struct {
	in plan.Input
	// sandbox is the one that the plan is for. Without one, nothing is locked or made.
	sandbox *Sandbox

	secretPlanner *secrets.Planner
	agents        agenthome.Request
	user          string

	repo     git.Repo
	gitDir   string
	userGit  devenv.UserGit
	view     *workspace.View
	upstream egress.Upstream
	ssh      *ssh.Setup
	sshErr   error
	outside
}

func (s *sources) GitDir(workspace string) string {
	s.written().AssumeAround(workspace)
	s.repo = git.Open(workspace)
	if s.repo.Vouched() {
		s.gitDir = s.repo.Common
	}
	return s.gitDir
}

func (s *sources) Survey(d *plan.Draft) (found plan.Findings) {
	// What holds only for other repositories must stay as it is too.
	anywhere := git.Loader{Home: d.Spec().Home, Always: true}
	userGit := anywhere.LoadUser(s.in.Caller.Environ.Get)
	options := workspace.Options{Caller: s.in.Caller, GitDir: s.gitDir, UserGit: userGit, Also: s.projects, ToolTops: s.toolTops, HardLinked: s.hardLinked}
	options.SharedWithAgent, options.UserGitFiles, options.UserGitUnread = s.agentHomes.Shared, anywhere.Files, anywhere.Unread
	if s.sandbox != nil {
		options.Earlier = s.sandbox.view
	}
	mounts := readMountTable()
	options.OtherPaths = mounts.OtherPaths
	s.view, found = workspace.Look(d, options)
	found.Settings = slices.Concat(found.Settings, anywhere.Files, s.userGit.Files, s.agentHomes.Folders)
	keepWays(d, &found)
	s.coverBindMounts(d, &found, mounts)
	for _, guarantee := range []string{"read", "protect"} {
		for _, gap := range s.homeGaps[guarantee] {
			found.Gaps[guarantee] = append(found.Gaps[guarantee], gap)
			if !slices.Contains(found.Notices, gap) {
				found.Notices = append(found.Notices, gap)
			}
		}
	}
	return found
}

// keepWays keeps protected and hidden paths from being led elsewhere, where the planner does not.
func keepWays(d *plan.Draft, found *plan.Findings) {
	s := d.Spec()
	protected := slices.Concat(found.Settings, s.Policy.Protect)
	for _, path := range slices.Concat(protected, found.Secrets, slices.Collect(maps.Keys(found.Redacted)), s.Policy.Hide) {
		protect.PinTurns(d, s.Absolute(path))
	}
	for _, value := range s.Policy.Hide {
		protect.KeepStagedWay(d, s.Absolute(value))
	}
	for _, value := range protected {
		path := s.Absolute(value)
		if real := d.Resolve(path); !s.IsUnprotected(real.Path) {
			found.Settings = append(found.Settings, protect.ForTurns(paths.Disk, path, real)...)
		}
	}
}

func (s *sources) Git(d *plan.Draft) plan.Proposal {
	s.sshErr = s.planSSH(d)
	s.userGit.Carry(s.ssh.ForGit().Settings, s.ssh.ForGit().Signs)
	if s.sandbox != nil {
		s.sandbox.signs = s.sandbox.signs || s.userGit.Signs(s.view)
	}
	proposal := devenv.ProposeGit(d, s.userGit, s.repo, s.view)
	s.view.ProposeDetours(d.Spec(), &proposal)
	return proposal
}

func (s *sources) Network(d *plan.Draft) (spec.Network, plan.Proposal, error) {
	network, proposal, err := egress.Plan(d.Spec(), s.sandbox != nil && s.sandbox.lasting)
	err = cmp.Or(err, checkLayout(d, s.in.Caller))
	if d.Spec().Policy.Root == "" {
		sysfiles.Propose(d, s.in.Caller, s.sandbox != nil, &proposal)
	} else if err == nil {
		sysfiles.ProposeForImage(d.Spec(), egress.HostNaming().Server, &proposal)
	}
	sysfiles.NameUser(d.Spec(), s.user, &proposal)
	s.ssh.AddTo(d, &proposal)
	if err == nil && network.ProxyPort != 0 {
		s.upstream, err = egress.NewUpstream(s.in.Caller.Environ.Get)
	}
	if err = cmp.Or(err, s.sshErr); err == nil {
		err = s.secretPlanner.Propose(d, s.written(), s.sandbox != nil, &proposal)
	}
	s.agentHomes.Copy(&proposal)
	return network, proposal, err
}

func (s *sources) Layers(d *plan.Draft) ([]plan.Layer, error) {
	if s.sandbox == nil || len(d.Spec().Staged) == 0 {
		return nil, nil
	}
	return s.sandbox.openStage(d.Spec(), len(s.credentials) > 0)
}

// Limits starts a sandbox's limits, since the host may turn down the best mechanism.
func (s *sources) Limits() (spec.Limits, error) {
	choose := func() limits.Choice { return limits.Choose(s.in.Policy, s.in.Host, s.in.Caller.Environ.Get) }
	if s.sandbox == nil {
		return choose().Limits(s.in.Policy, s.in.Host, false)
	}
	if s.sandbox.group == nil {
		s.sandbox.group = choose().Start()
	}
	return s.sandbox.group.Choice.Limits(s.in.Policy, s.in.Host, s.in.Shared)
}
