package jail

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/devenv/pkgconf"
	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/mounts"
)

const (
	// firstProxyPort lies above the ports that the kernel hands out, and those
	// that servers usually take.
	firstProxyPort = 61080
	nodeProxyFile  = mounts.Own + "/node-proxy.cjs"
)

// networkPlan is the part of a Plan about the network.
type networkPlan struct {
	// rules start with the policy's allowlist, and end with its host ports.
	rules []egress.Rule
	// forwarded lists, by port, the host's loopback addresses that appear inside.
	forwarded map[uint16][]netip.Addr
	// proxyPort is zero when there is no proxy.
	proxyPort uint16
	upstream  egress.Upstream
	// openings are those of the run that made this plan, if one did.
	openings []*opening
}

// planNetwork runs after the toolchains are shown, and before the policy's own
// variables are set.
func (p *Plan) planNetwork() (err error) {
	policy := p.policy.Network
	p.showFetchSettings()
	if policy.Host {
		p.planHostNetwork()
		return nil
	}
	if err := p.planPorts(); err != nil || len(policy.Allow) == 0 {
		return err
	}
	n := &p.network
	if n.upstream, err = egress.NewUpstream(p.caller.get); err != nil {
		return err
	}
	n.proxyPort = firstProxyPort
	for n.forwarded[n.proxyPort] != nil || slices.ContainsFunc(policy.Publish, func(port Port) bool { return port.Inside == int(n.proxyPort) }) {
		n.proxyPort++
	}
	p.generate(nodeProxyFile, egress.NodeScript, "it leads Node to jail's proxy")
	return nil
}

func (p *Plan) planPorts() (err error) {
	policy, n := p.policy.Network, &p.network
	entries := slices.Clone(policy.Allow)
	for _, port := range policy.HostPorts {
		for _, addr := range egress.Localhost() {
			entries = append(entries, netip.AddrPortFrom(addr, uint16(port)).String())
		}
	}
	if n.rules, err = egress.ParseRules(entries); err != nil {
		return err
	}
	n.forwarded = map[uint16][]netip.Addr{}
	for _, rule := range n.rules {
		if to, ok := rule.Loopback(); ok && !slices.Contains(n.forwarded[to.Port()], to.Addr()) {
			n.forwarded[to.Port()] = append(n.forwarded[to.Port()], to.Addr())
		}
	}
	for i, port := range policy.Publish {
		switch value := fmt.Sprintf("%d:%d", port.Host, port.Inside); {
		case n.forwarded[uint16(port.Inside)] != nil:
			return &PolicyError{"network.publish", value, fmt.Errorf("inside, port %d already leads to the host; serve on another", port.Inside)}
		case slices.ContainsFunc(policy.Publish[:i], func(other Port) bool { return other.Host == port.Host && other != port }):
			return &PolicyError{"network.publish", value, errors.New("that port of the host is published twice; choose another")}
		}
	}
	return nil
}

// planHostNetwork lets the command find the host's own proxy, unless that would
// give it a password.
func (p *Plan) planHostNetwork() {
	for _, lower := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		for _, name := range []string{lower, strings.ToUpper(lower)} {
			if value := p.caller.get(name); value != "" && !strings.Contains(value, "@") {
				p.env[name] = value
			} else if value != "" && !p.policySets(name) {
				p.notes = append(p.notes, fmt.Sprintf("$%s holds a password, so the command does not get it; to pass it: --env %[1]s", name))
			}
		}
	}
	for _, port := range p.policy.Network.Publish {
		if port.Host != port.Inside {
			p.notes = append(p.notes, fmt.Sprintf("on the host's network, port %d is not moved to %d", port.Inside, port.Host))
		}
	}
}

// policySets reports whether the policy passes or sets a variable.
func (p *Plan) policySets(name string) bool {
	_, set := p.policy.Env.Set[name]
	return set || matchesName(p.policy.Env.Pass, name) && p.caller.get(name) != ""
}

// showFetchSettings gives the command the user's certificate authorities and
// registries, without their credentials.
func (p *Plan) showFetchSettings() {
	policy := p.policy.Network
	user := pkgconf.User{Environ: p.caller, Untrusted: p.untrusted, Passed: p.policySets, CopyTo: mounts.Own}
	read := pkgconf.Offline
	switch online := policy.Host || len(policy.Allow)+len(policy.HostPorts) > 0; {
	case online && p.policy.Files.Toolchains:
		user.Environ, read = p.withGitAuthority(), pkgconf.Online
	case online:
		user.Environ, read = p.withGitAuthority(), pkgconf.Authorities
	case !p.policy.Files.Toolchains:
		return
	}
	settings := read(user)
	maps.Copy(p.env, settings.Env)
	for path, content := range settings.Files {
		p.generate(path, content, "your settings for fetching, without credentials")
	}
	p.notes = append(p.notes, settings.Problems...)
}

// withGitAuthority returns the caller's environment, with git's setting for its
// certificates as the variable that means the same.
func (p *Plan) withGitAuthority() []string {
	setting := git.Last(p.readUserGit().settings, "http.sslcainfo")
	if setting.Value == "" || paths.WithinAny(p.resolver.Resolve(setting.File).Path, p.untrusted) {
		return p.caller
	}
	return append([]string{"GIT_SSL_CAINFO=" + setting.Value}, p.caller...)
}

// routeToProxy runs once the policy's own variables are set, since it adds to
// lists of options that the policy may give. A proxy variable passed from the
// host would lead nowhere, but one that the policy sets is meant.
func (p *Plan) routeToProxy() {
	n := p.network
	if n.proxyPort == 0 {
		return
	}
	for name, value := range egress.Environment(int(n.proxyPort), n.rules, nodeProxyFile, func(name string) string { return p.env[name] }) {
		if _, set := p.policy.Env.Set[name]; !set || strings.HasSuffix(name, "_OPTIONS") {
			p.env[name] = value
		}
	}
}

// CanConnect reports whether the command can reach target, which is a URL or a
// host with an optional port. Loopback means the host's. It sends no packet, so
// it cannot tell that a name resolves to an address that jail would refuse.
func (p *Plan) CanConnect(target string) Decision {
	policy := p.policy.Network
	if policy.Host {
		return Decision{Allowed: true, Key: "network.mode", Value: "host", Why: "the command shares the host's network"}
	}
	verdict, err := egress.Decide(p.network.rules, target)
	switch {
	case err != nil:
		return Decision{Why: err.Error()}
	case !verdict.Allowed:
		return Decision{Why: verdict.Why, Fix: verdict.Fix}
	case slices.Contains(policy.Allow, verdict.Rule.Text):
		return Decision{Allowed: true, Key: "network.allow", Value: verdict.Rule.Text, Why: verdict.Why}
	}
	to, _ := verdict.Rule.Loopback()
	port := strconv.Itoa(int(to.Port()))
	return Decision{Allowed: true, Key: "network.host_ports", Value: port, Why: "the host's port " + port + " appears on the command's loopback"}
}

func (p *Plan) describeNetwork() string {
	policy := p.policy.Network
	if policy.Host {
		return "the host's"
	}
	parts := []string{"its own loopback"}
	if len(policy.Allow) > 0 {
		parts = append(parts, fmt.Sprintf("through jail's proxy on port %d: %s", p.network.proxyPort, strings.Join(policy.Allow, ", ")))
	}
	for _, port := range policy.HostPorts {
		parts = append(parts, fmt.Sprintf("the host's port %d", port))
	}
	for _, port := range policy.Publish {
		parts = append(parts, fmt.Sprintf("port %d published as %d", port.Inside, port.Host))
	}
	return strings.Join(parts, "; ")
}
