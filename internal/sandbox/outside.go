package sandbox

import (
	"maps"
	"slices"

	"github.com/jail/jail/internal/agenthome"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/workspace"
)

// withWritten adds what earlier runs could write. It refuses a workspace or a temporary
// directory that a link of theirs leads elsewhere; the planner does so for the grants.
func withWritten(in plan.Input) (plan.Input, error) {
	written := state.ReadWritten(in.Caller.Environ.Get)
	in.Caller.Written = written
	for _, named := range [][2]string{{"workspace", in.Policy.Workspace}, {"files.temp_dir", in.Policy.TempDir}} {
		place := spec.Spec{Home: in.Caller.Home, Project: in.Caller.Dir}
		if found := paths.Resolve(place.Absolute(named[1])); named[1] != "" && written.Escapes(found) {
			return in, &spec.Refusal{Reason: spec.Reason{Cause: spec.GrantThroughLink, Subject: found.Path}, Key: named[0], Value: named[1]}
		}
	}
	return in, nil
}

// outside is what planning finds beyond the grants.
type outside struct {
	// projects lists the directories that are shown for a tool's sake and may be projects.
	projects []string
	// toolTops lists those that are checked for secret files only at their top.
	toolTops []string
	// homeSettings lists the user's settings, and movedSettings those that a variable leads to.
	homeSettings, movedSettings []string
	// hardLinked lists the user's credentials and settings that have a second name.
	hardLinked []string
	// credentials names those that the policy may hand the command.
	credentials []string
	// homeGaps holds, by guarantee, what the search of the home could not rule out.
	homeGaps   map[string][]spec.Reason
	agentHomes *agenthome.Homes
}

func (s *sources) written() *state.Written { return s.in.Caller.Written.(*state.Written) }

func (s *sources) Tools(d *plan.Draft) (p plan.Proposal) {
	caller := s.in.Caller
	s.homeSettings, s.movedSettings, s.hardLinked, s.homeGaps = devenv.FindHome(d, caller)
	s.userGit = devenv.ReadUserGit(d, caller.Environ, s.written(), s.repo)
	s.credentials = append(devenv.CredentialsGiven(d, caller.Environ), workspace.ConfigsShownWithTokens(d, caller.StateDir, s.userGit.Files)...)
	p, s.projects, s.toolTops = devenv.ProposeTools(d, caller, s.written(), &s.userGit, s.secretPlanner.Vault, s.credentials)
	if s.in.Host.UID == 0 { // tar takes uid 0 to mean that it can give files away
		env := map[string]string{"TAR_OPTIONS": "--no-same-owner"}
		maps.Copy(env, p.Env)
		p.Env = env
	}
	s.agents.StandIn = s.in.StandIn
	if s.sandbox != nil && s.sandbox.only != nil {
		s.agents.Args = s.sandbox.only.cmd.Args
	}
	s.agentHomes = s.agents.Show(d, caller.Environ, s.written(), &p)
	s.projects = append(s.projects, s.agentHomes.Shown...)
	s.secretPlanner.AddAuthority(d.Spec().Policy, &p)
	for _, variable := range state.IgnoredVariables(caller.Environ.Get) {
		p.Notices = append(p.Notices, spec.Reason{Cause: event.ForgeableFolder, Subject: variable})
	}
	return p
}

// recordWritable remembers what a sandbox's commands can write, before any of them runs.
// Without a record, later runs go by the rules that need none.
func (s *sources) recordWritable(planned *spec.Spec) error {
	var covered []string
	caller := s.in.Caller
	// Such as ssh's files in a repository of dotfiles.
	credentials := slices.DeleteFunc(slices.Clone(planned.Credentials), func(path string) bool { return !planned.Mounts[path].Hides() })
	for _, path := range slices.Concat([]string{caller.ConfigDir, caller.StateDir, caller.CacheDir}, s.movedSettings, s.userGit.Files, credentials) {
		if found := paths.Resolve(path); isCovered(planned, found.Path) {
			covered = append(covered, found.Path)
			for _, link := range found.Links { // they are pinned
				covered = append(covered, link.Path)
			}
		}
	}
	var entries []state.Writable
	for _, m := range planned.Mounts {
		path := m.HostPath()
		writesHost := m.Kind == spec.Bind && m.Writable
		if !writesHost && !slices.Contains(planned.Staged, path) {
			continue
		}
		if paths.Within(path, paths.Resolve(caller.CacheDir).Path) { // a session's, which jail never reads
			continue
		}
		entry := state.Writable{Path: path, Spared: paths.Under(covered, path)}
		if path != planned.Workspace || paths.AnyUnder(planned.Homes, path) {
			entry.Since = filetime.Now()
		}
		entries = append(entries, entry)
	}
	return s.written().Record(entries)
}

// isCovered reports whether a real path stays as it is, or is out of reach.
func isCovered(s *spec.Spec, path string) bool {
	_, protected := s.Protector(path)
	covered := protected || !s.Mounts.At(path).Writable
	return covered && !s.IsUnenforced(path) && !paths.AnyUnder(s.Unprotected, path) && !paths.AnyUnder(s.Unhidden, path)
}
