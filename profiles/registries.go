package profiles

import (
	"cmp"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/devenv/pkgconf"
	"github.com/jail/jail/internal/host"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/jail"
)

// A question makes a tool tell, without using the network, which registry it
// takes when the user has named none.
type question struct {
	about pkgconf.Default
	// marker, if set, is a file that the workspace must have for a slow tool to
	// be worth asking.
	marker  string
	command []string
	// answer matches the output. Its group is a URL or a host name.
	answer string
}

var questions = []question{
	{pkgconf.Npm, "", []string{"npm", "config", "get", "registry"}, `(?m)^(https?://\S+)`},
	{pkgconf.GoProxy, "", []string{"env", "-u", "GOPROXY", "go", "env", "GOPROXY"}, `(?m)(?:^|[,|])(https?://[^\s,|]+)`},
	{pkgconf.GoSumDB, "", []string{"env", "-u", "GOSUMDB", "go", "env", "GOSUMDB"}, `(?m)^([\w-]+\.[\w.-]+)$`},
	{pkgconf.Pip, "", []string{"python3", "-c", "from pip._internal.models.index import PyPI as p; print(p.netloc, p.file_storage_domain, sep='\\n')"},
		`(?m)^([\w-]+\.[\w.-]+)$`},
	{pkgconf.Cargo, "", []string{"env", "CARGO_LOG=cargo::sources=debug", "cargo", "info", "--offline", "jail-no-such-crate"},
		`/registry/index/([\w.-]+)-[0-9a-f]{16}/`},
	{pkgconf.Maven, "pom.xml", []string{"mvn", "--batch-mode", "--offline", "--quiet", "jail:no-such-plugin:1:goal"},
		`Cannot access \S+ \((https?://[^)]+)\)`},
}

// allowRegistries adds the user's registries to a profile that asks for them.
func (p *Profile) allowRegistries(workspace string, environ []string) error {
	if !p.registries || p.Policy.Network.Host {
		return nil
	}
	var settings []Setting
	for _, entry := range registries(workspace, environ, p.Policy) {
		settings = append(settings, Setting{Key: "network.allow", Value: entry, Origin: "your package managers' settings"})
	}
	return p.applyAll(settings)
}

// registries returns the allowlist entries for the registries of the user's
// package managers. Nothing in the workspace has a say in them.
func registries(workspace string, environ []string, policy jail.Policy) []string {
	user := pkgconf.User{Environ: environ, Written: state.ReadWritten(spec.Environ(environ).Get)}
	user.Whole = policy.Files.Toolchains && policy.Files.KeepCaches
	if real, err := filepath.EvalSymlinks(workspace); err == nil && workspace != "" {
		user.Untrusted = []string{real}
		user.Written.AssumeAround(real)
	}
	settings := pkgconf.Online(user)
	told := make([][]string, len(questions))
	var asking sync.WaitGroup
	place := sync.OnceValue(func() cleanRoom { return newCleanRoom(user, policy.BestEffort) })
	for i, q := range questions {
		worthAsking := q.marker == "" || paths.Exists(filepath.Join(workspace, q.marker))
		if worthAsking && !settings.Replaced[q.about] {
			asking.Go(func() { told[i] = q.ask(user, place()) })
		}
	}
	asking.Wait()

	var entries []string
	for _, registry := range slices.Concat(append(told, settings.Registries)...) {
		entries = append(entries, registryEntries(registry)...)
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// ask runs the tool in a sandbox with no workspace and no network. A tool that
// is missing or fails names no registry.
func (q question) ask(user pkgconf.User, in cleanRoom) (urls []string) {
	cmd := jail.Command(in.policy, q.command[0], q.command[1:]...)
	var output strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", in.environ, &output, &output
	_ = cmd.Run() // some tell only by failing
	for _, match := range regexp.MustCompile(q.answer).FindAllStringSubmatch(output.String(), -1) {
		if strings.Contains(match[1], "://") {
			urls = append(urls, match[1])
		} else {
			urls = append(urls, "https://"+match[1])
		}
		if q.about == pkgconf.Cargo {
			urls = append(urls, pkgconf.CargoDownloads(user, match[1])...)
		}
	}
	return urls
}

// A cleanRoom is a sandbox for the questions, in which nothing that a command could have
// written has a say.
type cleanRoom struct {
	environ []string
	policy  jail.Policy
}

func newCleanRoom(user pkgconf.User, bestEffort bool) cleanRoom {
	home := state.Home(spec.Environ(user.Environ).Get)
	doubtful := func(path string) bool {
		_, trusted := user.Trusted(path)
		return !trusted || devenv.InProject(path, home) || user.Written.Touched(path)
	}
	w := cleanRoom{policy: jail.Policy{
		Files:      jail.Files{Toolchains: true},
		Limits:     jail.Limits{Timeout: 30 * time.Second},
		Syscalls:   jail.Syscalls{Subprocesses: true},
		BestEffort: bestEffort,
	}}
	for _, entry := range user.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if devenv.LeadsToCode(name) {
			value = strings.Join(slices.DeleteFunc(filepath.SplitList(value), doubtful), ":")
		}
		w.environ = append(w.environ, name+"="+value)
	}
	config := sandbox.Config{Policy: spec.Policy{Access: spec.AccessNone, Toolchains: true}, Dir: "/", Environ: w.environ}
	if planned, err := sandbox.Resolve(config, host.Assumed()); err == nil {
		for path, m := range planned.Mounts {
			if m.Key == "files.toolchains" && m.ShowsHost() && doubtful(path) {
				w.policy.Files.Hide = append(w.policy.Files.Hide, path)
			}
		}
	}
	return w
}

// registryEntries returns what must be allowed to reach a registry's URL.
func registryEntries(registry string) []string {
	u, err := url.Parse(strings.TrimPrefix(registry, "sparse+"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(u.Host, "*") {
		return nil
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	entries := []string{net.JoinHostPort(strings.ToLower(u.Hostname()), port)}
	if strings.HasSuffix("."+strings.ToLower(u.Hostname()), ".localhost") {
		// A name never reaches loopback, and this one means nothing else.
		entries = []string{"127.0.0.1:" + port, "[::1]:" + port}
	}
	if (jail.Policy{Network: jail.Network{Allow: entries}}).Validate() != nil {
		return nil
	}
	return entries
}
