package evidence

import (
	"cmp"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/event"
)

// An offlineTool works from its cache where the network is off, and so looks up no name.
type offlineTool struct {
	name string
	// variable, as NAME=VALUE, is how jail tells it to.
	variable string
	// lacksPackage, if set, finds out that it needed one that the cache does not have.
	lacksPackage func(Failure) bool
	// fetches, if set, matches the commands that do little but fetch.
	fetches string
}

var offlineTools = []offlineTool{
	{"corepack", "COREPACK_ENABLE_NETWORK=0", Failure.corepackLacksTheManager, ""},
	{"go", "GOPROXY=" + devenv.UnreachableGoProxy, Failure.goBeganADownload, `^go (get|list (.* )?-u|mod (download|tidy|vendor)|install \S+@\S+) `},
	{"cargo", "CARGO_NET_OFFLINE=true", Failure.cargoLacksACrate, `^cargo (add|fetch|update|search|vendor|generate-lockfile|install [^-]\S*) `},
	{"uv", "UV_OFFLINE=1", nil, `^uv (add|sync|lock|pip (install|sync|compile)|tool install) `},
}

// missingPackages names the first tool that failed for want of its registry.
func (f Failure) missingPackages() []event.Event {
	line := strings.Join(f.words(), " ") + " "
	for _, tool := range offlineTools {
		variable, value, _ := strings.Cut(tool.variable, "=")
		_, usersChoice := f.Spec.Policy.SetEnv[variable]
		if f.Spec.Env[variable] != value || usersChoice || strings.Contains(line, " --offline ") {
			continue
		}
		e := event.Event{Kind: event.DeniedConnect, Target: "a package registry", Fix: spec.Fix{Flag: event.FlagRegistries}}
		switch {
		case tool.lacksPackage != nil && tool.lacksPackage(f):
			e.Cause = event.NotCached
		case tool.fetches != "" && strings.HasPrefix(line, tool.name) && regexp.MustCompile(tool.fetches).MatchString(line):
			e.Cause = event.FetchedOffline
		default:
			continue
		}
		e.Subject = tool.name
		return []event.Event{e}
	}
	return nil
}

// written lists in order the files that the command made below a private directory or in a
// cache, by their names in f.Private.
func (f Failure) written(dir string) (names []string) {
	top := f.Spec.Mounts.Backing(dir)
	if f.Private == nil || top == "" {
		return nil
	}
	left := mostEntries
	_ = fs.WalkDir(f.Private.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		left--
		if err != nil || left < 0 {
			return fs.SkipAll
		}
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && f.Started.Reached(info.Sys().(*syscall.Stat_t).Ctim.Nano()) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (f Failure) cache(name string) (cache spec.Cache, layers []string) {
	if i := slices.IndexFunc(f.Spec.Caches, func(c spec.Cache) bool { return c.Name == name }); i >= 0 {
		cache = f.Spec.Caches[i]
	}
	return cache, append([]string{cache.Path}, cache.Kept...)
}

// goBeganADownload looks for the lock that Go takes to download a module, without the module.
func (f Failure) goBeganADownload() bool {
	cache, layers := f.cache("go-mod")
	return cache.Path != "" && slices.ContainsFunc(f.written(cache.Path+"/cache/download"), func(name string) bool {
		version, isLock := strings.CutSuffix(name, ".lock")
		if _, err := f.Private.Lstat(version + ".zip"); !isLock || err == nil {
			return false
		}
		zip := strings.TrimPrefix(version, f.Spec.Mounts.Backing(cache.Path)) + ".zip"
		return !slices.ContainsFunc(layers, func(layer string) bool { return paths.Exists(layer + zip) })
	})
}

// cargoLacksACrate compares the crates that every build of the package needs with the cache.
func (f Failure) cargoLacksACrate() bool {
	words, dirs := append(f.words(), ""), f.upwards()
	cache, layers := f.cache("cargo-registry")
	builds := words[0] == "cargo" && slices.Contains(strings.Fields("build check clippy test run doc bench"), words[1])
	another := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "--manifest-path") })
	vendored := slices.ContainsFunc(dirs, func(dir string) bool { return paths.Exists(dir + "/vendor") })
	nearest := slices.IndexFunc(dirs, func(dir string) bool { return paths.Exists(dir + "/Cargo.toml") })
	if !builds || another || vendored || nearest < 0 || cache.Path == "" {
		return false
	}
	var manifest struct{ Dependencies, Patch map[string]any }
	content, _ := paths.ReadSmall(dirs[nearest] + "/Cargo.toml")
	if toml.Unmarshal(content, &manifest) != nil || manifest.Patch != nil || len(manifest.Dependencies) > mostEntries {
		return false
	}
	for name, dependency := range manifest.Dependencies {
		details, _ := dependency.(map[string]any)
		elsewhere := details["path"] != nil || details["git"] != nil || details["workspace"] != nil
		renamed, _ := details["package"].(string)
		isCached := func(layer string) bool { return len(glob(layer, "cache/*/"+cmp.Or(renamed, name)+"-[0-9]*.crate")) > 0 }
		if !elsewhere && details["optional"] != true && !slices.ContainsFunc(layers, isCached) {
			return true
		}
	}
	return false
}
