package devenv

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv/pkgconf"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
)

// proxyVariables pass on the host's network, unless they hold a password.
var proxyVariables = []string{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"}

// plainVariables are known to hold no credential, when a policy passes them.
var plainVariables = []string{"CI", "DEBUG", "VERBOSE", "PORT", "RUST_LOG", "NODE_OPTIONS", "MAKEFLAGS"}

// secretWords mark the name of a variable that holds a credential.
var secretWords = []string{"TOKEN", "SECRET", "KEY", "PASS", "AUTH", "CRED", "COOKIE", "SESSION", "PRIVATE"}

// ProposeTools proposes the caller's toolchains, caches and settings for fetching.
func ProposeTools(d *plan.Draft, caller plan.Caller, user UserGit) plan.Proposal {
	s, p := d.Spec(), plan.Proposal{Env: map[string]string{}}
	f := finder{Proposal: &p, draft: d, home: s.Home, environ: caller.Environ}
	if s.Policy.Toolchains {
		p.Env = caller.Environ.Matching(toolchainVariables)
		f.findToolchains()
	}
	if s.Policy.Toolchains && !online(s.Policy) {
		for _, variable := range offlineVariables {
			p.Env[variable[0]] = variable[1]
		}
	}
	proposeFetchSettings(&p, d, caller.Environ, user)
	if s.Policy.Toolchains {
		f.findCaches(cacheTiers(d, caller))
	}
	if s.Policy.HostNetwork {
		proposeHostProxy(&p, s.Policy, caller.Environ)
	}
	return p
}

// proposeFetchSettings gives the command the user's certificate authorities and
// registries, without their credentials.
func proposeFetchSettings(p *plan.Proposal, d *plan.Draft, environ spec.Environ, user UserGit) {
	s, read := d.Spec(), pkgconf.Online
	switch {
	case !online(s.Policy) && !s.Policy.Toolchains:
		return
	case !online(s.Policy):
		read = pkgconf.Offline
	case !s.Policy.Toolchains:
		read = pkgconf.Authorities
	}
	passed := func(name string) bool { return policySets(s.Policy, environ, name) }
	from := pkgconf.User{Environ: environ, Untrusted: s.Untrusted, Passed: passed, CopyTo: spec.OwnDir}
	// git's setting for its certificates counts as the variable that means the same.
	if ca := git.Last(user.Settings, "http.sslcainfo"); ca.Value != "" && !paths.WithinAny(d.Resolve(ca.File).Path, s.Untrusted) {
		from.Environ = append([]string{"GIT_SSL_CAINFO=" + ca.Value}, environ...)
	}
	settings := read(from)
	maps.Copy(p.Env, settings.Env)
	for path, content := range settings.Files {
		p.AddFile(path, content, spec.FetchSettings)
	}
	p.Notices = append(p.Notices, settings.Problems...)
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

// cacheTiers lists the directories of kept caches that a run reads. It writes the
// first. So nothing that a run without credentials left reaches one that has them.
func cacheTiers(d *plan.Draft, caller plan.Caller) []string {
	s := d.Spec()
	if caller.CacheDir == "" || !s.Policy.KeepCaches || s.Workspace == "" {
		return nil
	}
	root := filepath.Join(d.Resolve(caller.CacheDir).Path, state.Key(s.Workspace))
	if mayGetCredentials(d, caller.Environ) {
		return []string{root + "/v1-guarded"}
	}
	return []string{root + "/v1-open", root + "/v1-guarded"}
}

// mayGetCredentials reports whether the policy hands the command something that may
// be a credential. In doubt, it does.
func mayGetCredentials(d *plan.Draft, environ spec.Environ) bool {
	s := d.Spec()
	if passed := environ.Matching(s.Policy.PassEnv); len(passed) > 0 {
		plain := environ.Matching(slices.Concat(plainVariables, plan.HarmlessVariables, toolchainVariables))
		for name := range passed {
			if _, known := plain[name]; !known {
				return true
			}
		}
	}
	for name, value := range s.Policy.SetEnv {
		secretName := slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(strings.ToUpper(name), word) })
		urlWithUser := strings.Contains(value, "://") && strings.Contains(value, "@")
		if secretName || urlWithUser {
			return true
		}
	}
	grantsCredential := slices.ContainsFunc(s.Granted, func(path string) bool { return s.IsCredential(d.Resolve(path)) })
	return grantsCredential || len(s.Policy.Unhide)+len(s.Policy.Sockets) > 0
}

// online reports whether a policy lets a command reach anything on the network.
func online(p spec.Policy) bool { return p.HostNetwork || len(p.AllowHosts)+len(p.HostPorts) > 0 }
