package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/names"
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
	// atHome has the names at the top of the home, once mayExist has listed them, and "/" if
	// there may be more.
	atHome map[string]bool
	// places holds, by name, the caches that the user's settings move.
	places map[string]string
	// shared lists the real paths of the homes and the shared folders, once one was asked for.
	shared []string
	// projects lists the directories that are shown for their programs, and may hold more.
	projects []string
	// tops lists the directories whose own entries were checked for secret files.
	tops []string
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
			if f.mayExist(root) && !slices.Contains(roots, root) && f.draft.Resolve(root).Exists() {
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

// mayExist rules out most tools' files with one listing of the home, as most users lack
// most tools.
func (f *finder) mayExist(path string) bool {
	below, inHome := strings.CutPrefix(path, f.home+"/")
	if f.atHome == nil {
		entries, complete := paths.List(f.home+"/.", maxEntries)
		f.atHome = map[string]bool{"": true, ".": true, "..": true, "/": !complete}
		for _, entry := range entries {
			f.atHome[entry.Name] = true
		}
	}
	top, _, _ := strings.Cut(below, "/")
	return !inHome || f.atHome[top] || f.atHome["/"]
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
	return paths.From(f.home, home)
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
	if t.parts == nil && f.hideForeignInToolchain(t, root) {
		if real, added := f.show(root); added {
			entries := listAll(real)
			f.withholdSecrets(real, entries)
			f.withholdInPlugins(real, entries)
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

// hideForeignInToolchain is hideForeign for a toolchain that was moved. Unless it is a cache
// too, jail does not know its layout, and hides only projects.
func (f *finder) hideForeignInToolchain(t toolchain, root string) bool {
	if f.isUsualPlace(root, t.home) || !f.draft.Resolve(root).IsDir() {
		return true
	}
	isOwn := func(entry string) bool { return !isProject(entry) }
	if i := slices.IndexFunc(caches, func(c cache) bool { return c.home == t.home }); i >= 0 {
		isOwn = caches[i].made
	}
	return f.mayFollow(root) && !f.holdsSharedFolder(root) && f.hideForeign(f.draft.Resolve(root).Path, nil, isOwn)
}

// readSettings reads one of the user's own settings files, unless a command may have
// written it.
func (f *finder) readSettings(path string) string {
	found := f.draft.Resolve(path)
	if !filepath.IsAbs(path) || !found.Exists() || !f.isUsersOwn(path) {
		return ""
	}
	content, _ := paths.ReadSmall(found.Path)
	return string(content)
}

// readGoSettings carries over what go env -w wrote, less addresses and secrets.
func (f *finder) readGoSettings() {
	file := f.environ.Get("GOENV")
	if config := f.environ.Get("XDG_CONFIG_HOME"); file == "" && filepath.IsAbs(config) {
		file = config + "/go/env"
	} else if file == "" {
		file = f.home + "/.config/go/env"
	}
	kept, whole := "", getsSetup(f.draft.Spec().Policy)
	f.goEnv = map[string]string{}
	for line := range strings.Lines(f.readSettings(file)) {
		name, value, assigns := strings.Cut(strings.TrimSpace(line), "=")
		if !assigns || name == "GOPROXY" || strings.HasPrefix(name, "#") { // with the network on, that is a variable
			continue
		}
		if why := judgeGoSetting(name, value, whole); why == "" {
			f.goEnv[name] = value
			kept += name + "=" + value + "\n"
		} else if whole {
			f.Notices = append(f.Notices, spec.Reason{Cause: event.SettingLeftOut, Subject: file, Other: name, Because: why})
		}
	}
	if kept != "" {
		f.AddFile(f.home+"/.config/go/env", kept, event.ToolSettings)
	}
	// In a home that is always new, every go command would start a reporter.
	f.AddFile(f.home+"/.config/go/telemetry/mode", "off", event.ToolSettings)
}

// judgeGoSetting says why a setting does not come along, or returns "".
func judgeGoSetting(name, value string, whole bool) spec.Cause {
	switch {
	case text.HoldsCredential(value):
		return event.SecretValue
	case slices.Contains(goSettings, name):
		return ""
	case !whole, slices.Contains([]string{"GOTMPDIR", "GOCACHEPROG", "GOBIN"}, name):
		return event.OnlyOutside
	case names.SuggestsSecret(name):
		return event.SecretName
	case text.MayHoldCredential(value):
		return event.SecretValue
	}
	return ""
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
