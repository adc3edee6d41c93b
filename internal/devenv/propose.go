package devenv

import (
	"maps"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv/pkgconf"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/vault"
)

// proxyVariables pass on the host's network, unless they hold a password.
var proxyVariables = []string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"}

// ProposeTools proposes the caller's toolchains, caches and settings, and notes in user
// which of git's come along. It also returns the directories outside the grants that are
// shown and may be projects, whose secret files are yet to be found, and those whose top it has
// checked for such files. credentials names those that the command may get.
func ProposeTools(d *plan.Draft, caller plan.Caller, written *state.Written, user *UserGit, tokens *vault.Vault, credentials []string) (p plan.Proposal, projects, tops []string) {
	s := d.Spec()
	p.Env = map[string]string{}
	f := finder{Proposal: &p, draft: d, home: s.Home, environ: caller.Environ, written: written}
	if s.Policy.Toolchains {
		p.Env = caller.Environ.Matching(toolchainVariables)
		maps.DeleteFunc(p.Env, func(_, value string) bool { return text.HoldsCredential(value) })
		f.findToolchains()
	}
	if getsSetup(s.Policy) && s.Workspace != "" {
		user.carried = f.carryGit(user)
	}
	for _, place := range projectPlaces {
		f.withholdProjects(f.draft.Resolve(place.dir).Path, place.depth)
	}
	f.proposeFetchSettings(user, tokens)
	if s.Policy.Toolchains && !online(s.Policy) {
		for _, variable := range offlineVariables {
			p.Env[variable[0]] = variable[1]
		}
	}
	if s.Policy.Toolchains {
		f.findCaches(cacheTiers(d, caller, credentials))
		p.Env["UV_LINK_MODE"] = "copy" // no hard link leads from a cache to the workspace, and uv would warn
	}
	if getsSetup(s.Policy) {
		f.proposeVariables()
	}
	if s.Policy.HostNetwork {
		proposeHostProxy(&p, s.Policy, caller.Environ)
	}
	return p, f.projects, f.tops
}

// proposeFetchSettings gives the command the user's certificate authorities and
// package managers' settings, without their credentials. It lends those that it may.
func (f *finder) proposeFetchSettings(user *UserGit, tokens *vault.Vault) {
	p, environ := f.Proposal, f.environ
	s, read := f.draft.Spec(), pkgconf.Online
	switch {
	case !online(s.Policy) && !s.Policy.Toolchains:
		return
	case !online(s.Policy):
		read = pkgconf.Offline
	case !s.Policy.Toolchains:
		read = pkgconf.Authorities
	}
	passed := func(name string) bool {
		return policySets(s.Policy, environ, name) || slices.ContainsFunc(s.Policy.Secrets, func(secret spec.Secret) bool { return secret.Name == name })
	}
	from := pkgconf.User{Environ: environ, Untrusted: s.Untrusted, Written: f.written, Passed: passed, CopyTo: spec.OwnDir}
	from.Whole, from.Harmless, from.MayExist = getsSetup(s.Policy), isHarmless, f.mayExist
	from.Lender = tokenLender(s, environ, tokens)
	// git's setting for its certificates counts as the variable that means the same.
	ca := git.Last(user.Settings, "http.sslcainfo")
	if ca.Value != "" && f.isUsersOwn(ca.File) {
		from.Environ = append([]string{"GIT_SSL_CAINFO=" + ca.Value}, environ...)
	}
	settings := read(from)
	maps.Copy(p.Env, settings.Env)
	f.places = settings.Places
	for path, content := range settings.Files {
		p.AddFile(path, content, event.FetchSettings)
	}
	p.Notices = slices.Concat(p.Notices, settings.Problems, settings.LeftOut)
}

func proposeHostProxy(p *plan.Proposal, policy spec.Policy, environ spec.Environ) {
	for _, name := range proxyVariables {
		switch value := environ.Get(name); {
		case value == "":
		case !strings.Contains(value, "@"):
			p.Env[name] = value
		case !policySets(policy, environ, name):
			p.Notices = append(p.Notices, spec.Reason{Cause: event.ProxyPassword, Subject: name})
		}
	}
}

// policySets reports whether the policy passes or sets a variable.
func policySets(policy spec.Policy, environ spec.Environ, name string) bool {
	_, set := policy.SetEnv[name]
	return set || environ.Matching(policy.PassEnv)[name] != ""
}

// getsSetup reports whether the user's set-up comes along whole. A policy that keeps no
// caches is one for code that should learn as little of the user as it can.
func getsSetup(p spec.Policy) bool { return p.Toolchains && p.KeepCaches }

// online reports whether a policy lets a command reach anything on the network.
func online(p spec.Policy) bool { return p.HostNetwork || len(p.AllowHosts)+len(p.HostPorts) > 0 }
