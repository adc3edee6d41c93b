package egress

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

// nodeScript makes the versions of Node that ignore the proxy variables heed
// them.
//
//go:embed node-proxy.cjs
var nodeScript string

// environment returns the variables that lead programs to a proxy on the given
// port of 127.0.0.1, while the sandbox's own loopback stays direct. inside
// has the values so far, which lists of options are added to.
func environment(port int, rules []Rule, inside map[string]string) map[string]string {
	direct := directHosts(rules)
	env := map[string]string{
		"NODE_USE_ENV_PROXY": "1",
		"NODE_OPTIONS":       strings.TrimSpace(fmt.Sprintf("--require %q %s", nodeProxyFile, inside["NODE_OPTIONS"])),
		"JAVA_TOOL_OPTIONS":  strings.TrimSpace(inside["JAVA_TOOL_OPTIONS"] + " " + javaOptions(port, direct)),
	}
	set := func(name, value string) { env[name], env[strings.ToUpper(name)] = value, value }
	// all_proxy is not a socks5h URL, because Python's httpx and requests fail
	// on one unless an optional package is installed.
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		set(name, fmt.Sprintf("http://127.0.0.1:%d", port))
	}
	set("no_proxy", strings.Join(direct, ","))
	env["YARN_HTTP_PROXY"], env["YARN_HTTPS_PROXY"] = env["http_proxy"], env["http_proxy"]
	return env
}

// directHosts lists what clients should not send to the proxy. A loopback
// address that is allowed on every port cannot be forwarded port by port, so it
// has to go there.
func directHosts(rules []Rule) []string {
	hosts := []string{"localhost"}
	for _, addr := range Localhost() {
		if !slices.ContainsFunc(rules, func(r Rule) bool { return r.port == 0 && r.matchesHost(target{addr: addr}) }) {
			hosts = append(hosts, addr.String())
		}
	}
	return hosts
}

func javaOptions(port int, direct []string) string {
	skip := strings.ReplaceAll(strings.Join(direct, "|"), "::1", "[::1]")
	var options []string
	for _, prefix := range []string{"http.proxy", "https.proxy", "socksProxy"} {
		options = append(options, fmt.Sprintf("-D%sHost=127.0.0.1 -D%[1]sPort=%d", prefix, port))
	}
	return strings.Join(append(options,
		"-Dhttp.nonProxyHosts="+skip,
		"-Daether.connector.http.useSystemProperties=true", // Maven 3.9
	), " ")
}
