package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/jail/jail/internal/text"
)

// NotListed is the Why of the plainest refusal.
const NotListed = "it is not on the allowlist"

// A Verdict is what the rules say about a destination.
type Verdict struct {
	Allowed bool
	// Rule is the entry that allows it.
	Rule Rule
	// Why is a clause that is safe to print.
	Why string
	// Fix is the flag that would allow it, where that is advisable.
	Fix string
}

// Decide judges a destination as a person types it: host, host:port or a URL.
// The port is 443 unless given or implied. Decide sends no packet, so the proxy
// may still refuse a name for the address that it resolves to.
func Decide(rules []Rule, destination string) (Verdict, error) {
	t, err := parseTyped(destination)
	if err != nil {
		return Verdict{}, err
	}
	v := decide(rules, t)
	switch {
	case !v.Allowed || v.Rule.prefix.IsValid() || t.addr.IsValid():
	case v.Rule.wildcard:
		v.Why += "; the name must resolve to a public address"
	default:
		v.Why += "; the name must resolve to a public or private address"
	}
	return v, nil
}

func parseTyped(s string) (target, error) {
	s = strings.TrimSpace(s)
	if len(s) > 8*maxEntry {
		return target{}, errTooLong
	}
	scheme, _, _ := strings.Cut(strings.ToLower(s), "://")
	s = hostOfURL(s)
	if name, _, err := splitPort(s); err == nil {
		s = strings.Replace(s, name, punycode(name), 1)
	}
	return parseTarget(s, defaultPort(scheme))
}

func defaultPort(scheme string) uint16 {
	switch scheme {
	case "http", "ws":
		return 80
	case "ssh":
		return 22
	case "git":
		return 9418
	}
	return 443
}

func decide(rules []Rule, t target) Verdict {
	if t.isLocalhost() {
		// The name means the sandbox, but for the ports that are forwarded to the host.
		forwarded := slices.DeleteFunc(slices.Clone(rules), func(rule Rule) bool {
			_, ok := rule.Loopback()
			return !ok
		})
		for _, addr := range Localhost() {
			if v := decide(forwarded, t.at(addr)); v.Allowed {
				return v
			}
		}
		return Verdict{Why: "the command has its own loopback, and that port of the host's is not open to it", Fix: fixFor(t)}
	}
	v := Verdict{Why: NotListed, Fix: fixFor(t)}
	for _, rule := range rules {
		switch {
		case rule.matches(t) && (!v.Allowed || v.Rule.wildcard && !rule.wildcard):
			v = Verdict{Allowed: true, Rule: rule, Why: "the allowlist has " + rule.String()}
		case rule.matchesHost(t) && !v.Allowed:
			v.Why = "the allowlist has that host, but not that port"
			if v.Fix == "--allow-host "+t.host() {
				v.Fix = allowHost(t.String())
			}
		}
	}
	return v
}

// admit judges an address that an allowed name resolved to. The address may be
// on the allowlist in its own right.
func admit(rules []Rule, named Verdict, t target, addr netip.Addr, s scope) Verdict {
	if s == public || s == private && !named.Rule.wildcard {
		return named
	}
	if v := decide(rules, t.at(addr)); v.Allowed && !v.Rule.wildcard {
		return v
	}
	why := fmt.Sprintf("it resolves to the %s address %s, which ", s, addr)
	if s == private {
		return Verdict{Why: why + "a wildcard never reaches", Fix: fixFor(t)}
	}
	v := Verdict{Why: why + "a name never reaches"}
	if addr.IsLoopback() {
		v.Fix = allowHost(t.at(addr).String())
	}
	return v
}

// fixFor returns the narrowest flag in common use that allows t. It suggests
// none for link-local addresses, where clouds hand out credentials.
func fixFor(t target) string {
	switch {
	case t.isLocalhost() || t.addr == Localhost()[0] || t.addr == Localhost()[1]:
		return fmt.Sprintf("--host-port %d", t.port)
	case t.addr.IsValid() && !t.addr.IsLoopback() && scopeOf(t.addr) >= linkLocal:
		return ""
	case t.name != "" && (t.port == 80 || t.port == 443):
		return allowHost(t.name)
	}
	return allowHost(t.String())
}

func allowHost(entry string) string {
	return "--allow-host " + text.Quote(entry)
}

// Localhost returns the two addresses that the name localhost stands for.
func Localhost() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}
