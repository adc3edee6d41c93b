package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
)

// A finder adds the caller's toolchains to a proposal.
type finder struct {
	*plan.Proposal
	draft *plan.Draft
	// home is as the caller spells it.
	home    string
	environ spec.Environ
	goEnv   map[string]string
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
		f.draft.Propose(root)
	}
	for _, part := range t.parts {
		f.draft.Propose(root + "/" + part)
	}
	for _, part := range t.scratch {
		f.Scratch = append(f.Scratch, root+"/"+part)
	}
}

// showPrograms shows a folder of programs that no row of the table covers, with
// what those programs need.
func (f *finder) showPrograms(dir string) {
	real, added := f.draft.Propose(dir)
	if !added {
		return
	}
	f.showPrefix(real)
	const limit = 256
	entries, _ := paths.List(real, limit)
	for _, entry := range entries {
		if entry.Type != unix.DT_LNK {
			continue
		}
		link := real + "/" + entry.Name
		if target := paths.Resolve(link); target.Is(unix.S_IFREG) && target.Mode&0o111 != 0 {
			// A Node package finds its dependencies in the folders above it.
			if before, _, isPackage := strings.Cut(target.Path, "/node_modules/"); isPackage {
				if real, _ := f.draft.Propose(link); real != "" {
					f.draft.Propose(before + "/node_modules")
				}
			} else if _, added := f.draft.Propose(link); added {
				f.showPrefix(filepath.Dir(target.Path))
			}
		}
	}
}

// showPrefix shows the installation around a bin folder.
func (f *finder) showPrefix(bin string) {
	prefix := filepath.Dir(bin)
	// These are no installation, and nor is a repository that has a bin folder.
	if filepath.Base(bin) != "bin" || filepath.Base(prefix) == ".local" || paths.Within(paths.Resolve(f.home).Path, prefix) || paths.Exists(prefix+"/.git") {
		return
	}
	if slices.ContainsFunc(wholePrefix, func(marker string) bool { return paths.Exists(prefix + "/" + marker) }) {
		f.draft.Propose(prefix)
		return
	}
	for _, part := range prefixParts {
		f.draft.Propose(prefix + "/" + part)
	}
}

// readSettings reads one of the user's own settings files, unless a command may have
// written it.
func (f *finder) readSettings(path string) string {
	s, found := f.draft.Spec(), f.draft.Resolve(path)
	if !found.Exists() || s.EscapesByLink(found) || paths.WithinAny(found.Path, s.Untrusted) {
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
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); slices.Contains(goSettings, name) {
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
		f.Caches = append(f.Caches, cache)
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

// HomeNames lists what tools make in a home folder by themselves.
func HomeNames() (names []string) {
	for _, c := range caches {
		name, _, _ := strings.Cut(c.home, "/")
		names = append(names, name)
	}
	return names
}
