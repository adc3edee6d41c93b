package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// A finder adds the caller's toolchains to a proposal.
type finder struct {
	*plan.Proposal
	draft *plan.Draft
	// home is as the caller spells it.
	home    string
	environ spec.Environ
	written *state.Written
	goEnv   map[string]string
	// projects lists the directories that are shown for their programs, and may hold more.
	projects []string
	// prefixes lists the installations whose settings were checked.
	prefixes []string
}

// findToolchains proposes the toolchains, and the variables that say where they are.
func (f *finder) findToolchains() {
	f.readGoSettings()
	var roots []string
	entries := slices.DeleteFunc(filepath.SplitList(f.environ.Get("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, t := range table {
		for _, root := range f.locations(t, entries) {
			if !slices.Contains(roots, root) && paths.Exists(root) {
				roots = append(roots, root)
				f.showToolchain(t, root)
			}
		}
	}
	for _, variable := range prefixVariables {
		if prefix := f.environ.Get(variable); filepath.IsAbs(prefix) {
			f.Env[variable] = prefix
			f.showPrograms(prefix + "/bin")
		}
	}
	for _, dir := range entries {
		f.showPrograms(filepath.Clean(dir))
	}
}

// location is where a tool keeps a folder: where its variable says, else its usual
// place. When that is not where the tool would look inside, Env tells it.
func (f *finder) location(variable, home string) string {
	if value := f.environ.Get(variable); variable != "" && filepath.IsAbs(value) {
		f.Env[variable] = value
		return filepath.Clean(value)
	}
	for _, base := range [][2]string{{".cache/", "XDG_CACHE_HOME"}, {".local/share/", "XDG_DATA_HOME"}} {
		if rest, ok := strings.CutPrefix(home, base[0]); ok && filepath.IsAbs(f.environ.Get(base[1])) {
			return filepath.Join(f.environ.Get(base[1]), rest)
		}
	}
	return filepath.Join(f.home, home)
}

func (f *finder) locations(t toolchain, pathEntries []string) []string {
	places := []string{f.location(t.variable, t.home)}
	for _, dir := range pathEntries {
		if before, _, ok := strings.Cut(dir+"/", "/"+t.home+"/"); ok {
			places = append(places, before+"/"+t.home)
		}
	}
	return places
}

func (f *finder) showToolchain(t toolchain, root string) {
	if t.parts == nil {
		if real, added := f.show(root); added {
			entries, _ := paths.List(real, maxEntries)
			f.withholdSecrets(real, entries)
		}
	}
	for _, part := range expand(root, t.parts) {
		f.show(part)
	}
	for _, part := range expand(root, t.scratch) {
		if f.mayFollow(part) {
			f.Scratch = append(f.Scratch, part)
		}
	}
	for _, secret := range expand(root, t.secrets) {
		f.draft.Withhold(secret, spec.Credentials)
	}
	for _, prefix := range expand(root, t.installs) {
		f.withholdSettings(prefix)
	}
}

// readSettings reads one of the user's own settings files, unless a command may have
// written it.
func (f *finder) readSettings(path string) string {
	found := f.draft.Resolve(path)
	if !found.Exists() || !f.isUsersOwn(path) {
		return ""
	}
	content, _ := paths.ReadSmall(found.Path)
	return string(content)
}

// readGoSettings carries over what go env -w wrote, less addresses and secrets.
func (f *finder) readGoSettings() {
	config := f.environ.Get("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = f.home + "/.config"
	}
	kept := ""
	f.goEnv = map[string]string{}
	for line := range strings.Lines(f.readSettings(config + "/go/env")) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); slices.Contains(goSettings, name) && !text.HoldsCredential(value) {
			f.goEnv[name] = value
			kept += name + "=" + value + "\n"
		}
	}
	if kept != "" {
		f.AddFile(f.home+"/.config/go/env", kept, spec.ToolSettings)
	}
	// In a home that is always new, every go command would start a reporter.
	f.AddFile(f.home+"/.config/go/telemetry/mode", "off", spec.ToolSettings)
}

// findCaches proposes the caller's caches. It comes once Env has all else.
func (f *finder) findCaches(keptIn []string) {
	homes := f.draft.Spec().Homes
	for _, c := range caches {
		dir := f.location(c.variable, c.home)
		if f.Env[c.variable] == "" {
			if moved := f.goPlace(c); filepath.IsAbs(moved) {
				dir = moved
			}
			if c.variable != "" && dir != filepath.Join(f.home, c.home) {
				f.Env[c.variable] = dir
			}
		}
		usesPasswdHome := c.java && f.Env[c.variable] == "" && f.Env[c.homeOptions] == ""
		if usesPasswdHome && len(homes) > 1 && !paths.Exists(dir) {
			dir = filepath.Join(homes[1], c.home)
		}
		cache := spec.Cache{Name: c.name, Path: filepath.Join(dir, c.sub), Readable: c.readable, Variable: c.variable}
		for _, tier := range keptIn {
			cache.Kept = append(cache.Kept, tier+"/"+c.name)
		}
		if f.mayFollow(cache.Path) {
			f.Caches = append(f.Caches, cache)
		}
	}
}

// goPlace is where Go's own settings put a cache, if they move it.
func (f *finder) goPlace(c cache) string {
	if dir := f.goEnv[c.variable]; dir != "" || c.variable != "GOMODCACHE" {
		return dir
	}
	gopath := f.environ.Get("GOPATH")
	if gopath == "" {
		gopath = f.goEnv["GOPATH"]
	}
	if first, _, _ := strings.Cut(gopath, ":"); first != "" {
		return filepath.Join(first, "pkg/mod")
	}
	return ""
}

// LeadsToCode reports whether a variable says where a tool finds programs or modules.
func LeadsToCode(variable string) bool {
	movesToolchain := slices.ContainsFunc(table, func(t toolchain) bool { return t.variable == variable })
	return movesToolchain || strings.HasSuffix(variable, "PATH") || slices.Contains(prefixVariables, variable)
}

// InProject reports whether a path lies in a project, or passes a link in one. A version
// manager is none, though it may be a repository.
func InProject(path, home string) bool {
	found, home := paths.Resolve(path), paths.Resolve(home).Path
	return slices.ContainsFunc(append(found.Links, paths.Link{Path: found.Path}), func(step paths.Link) bool {
		tree := state.Repository(step.Path, home)
		isManager := slices.ContainsFunc(table, func(t toolchain) bool { return sameName(t.home, tree) })
		inRepository := tree != "" && !isManager
		return inRepository || strings.Contains(step.Path, "/.venv/") || strings.Contains(step.Path, "/node_modules/.bin")
	})
}
