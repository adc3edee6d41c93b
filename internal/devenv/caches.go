package devenv

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
)

// A cache is a folder of downloads or build results. Its patterns are relative to it.
type cache struct {
	name string
	// It is at sub in the folder that variable or the user's settings name, else in home.
	// If either can tell the tool so, a home below .cache or .local/share follows XDG_*_HOME.
	variable, home, sub string
	// readable says that the tool can work from it without writing.
	readable bool
	// java says that the tool takes the home folder from /etc/passwd, not $HOME.
	// A proposal that sets the variable homeOptions tells it to take $HOME after all.
	java        bool
	homeOptions string
	// fixed are the parts in which a name always means the same content. A start checks
	// each other kept file for a newer one of the host's.
	fixed []string
	// links says that links out of it are kept, as a virtualenv needs one to its Python.
	links bool
	// environments are the folders that are good only as a whole. What commands delete there
	// stays deleted, and all is dropped once the host's has other names that match contents.
	environments string
	contents     []string
	// programs says that the tool installs those at the top, beside its layout.
	programs bool
	// secrets are hidden.
	secrets []string
}

var virtualenvContents = []string{"pyvenv.cfg", "lib/*/site-packages/*-info"}

var caches = []cache{
	{name: "go-build", variable: "GOCACHE", home: ".cache/go-build", fixed: []string{"??"}},
	{name: "go-mod", variable: "GOMODCACHE", home: "go/pkg/mod", readable: true, fixed: []string{"*.*", "**/v*.*", "cache/download/sumdb"}},

	{name: "npm", variable: "npm_config_cache", home: ".npm", sub: "_cacache", fixed: []string{"content-v2"}},
	{name: "corepack", variable: "COREPACK_HOME", home: ".cache/node/corepack", readable: true, fixed: []string{"v1"}},
	{name: "node-gyp", home: ".cache/node-gyp", readable: true, fixed: []string{"*"}},
	{name: "pnpm", variable: "PNPM_HOME", home: ".local/share/pnpm", readable: true, programs: true, fixed: []string{"store/*/files", "store/*/index", "store/*/links", ".tools"}},
	{name: "pnpm-store", fixed: []string{"*/files", "*/index", "*/links"}},
	{name: "pnpm-metadata", home: ".cache/pnpm", fixed: []string{"dlx"}},
	{name: "yarn", home: ".yarn/berry/cache", readable: true, fixed: []string{"*.zip"}},
	{name: "yarn-classic", home: ".cache/yarn", fixed: []string{"v*/npm-*"}},
	{name: "bun", variable: "BUN_INSTALL", home: ".bun", sub: "install/cache", fixed: []string{"**/*@@*"}},
	{name: "deno-npm", variable: "DENO_DIR", home: ".cache/deno", sub: "npm", fixed: []string{"*/*/*.*.*", "*/@*/*/*.*.*"}},
	{name: "deno-remote", variable: "DENO_DIR", home: ".cache/deno", sub: "remote"},
	{name: "cypress", variable: "CYPRESS_CACHE_FOLDER", home: ".cache/Cypress", readable: true, fixed: []string{"*/Cypress"}},

	{name: "cargo-registry", variable: "CARGO_HOME", home: ".cargo", sub: "registry", readable: true, fixed: []string{"src", "cache"}},
	{name: "cargo-git", variable: "CARGO_HOME", home: ".cargo", sub: "git", readable: true, fixed: []string{"checkouts", "db/*/objects"}},

	{name: "pip", variable: "PIP_CACHE_DIR", home: ".cache/pip", fixed: []string{"wheels"}},
	{name: "uv", variable: "UV_CACHE_DIR", home: ".cache/uv", links: true, fixed: []string{"archive-v*", "environments-v*", "git-v*/checkouts", "sdists-v*/*/*/*/*/src"}},
	{name: "uv-python", variable: "UV_PYTHON_INSTALL_DIR", home: ".local/share/uv/python", readable: true, fixed: []string{"*-*"}},
	{name: "poetry", variable: "POETRY_CACHE_DIR", home: ".cache/pypoetry", links: true, fixed: []string{"artifacts"}, environments: "virtualenvs/*", contents: virtualenvContents},
	{name: "poetry-virtualenvs", variable: "POETRY_VIRTUALENVS_PATH", readable: true, links: true, environments: "*", contents: virtualenvContents},
	{name: "pipenv", variable: "WORKON_HOME", home: ".local/share/virtualenvs", readable: true, links: true, environments: "*", contents: virtualenvContents, secrets: []string{"*/bin/p*activate", "p*activate"}},
	// Its patches are the unstaged changes of other projects.
	{name: "pre-commit", variable: "PRE_COMMIT_HOME", home: ".cache/pre-commit", links: true, environments: "repo*", contents: []string{".git", "*/.install_state*"}, secrets: []string{"patch*"}},
	{name: "conda-pkgs", home: ".conda/pkgs", fixed: []string{"*-*-*"}, secrets: []string{"urls", "urls.txt"}},
	{name: "conda-envs", home: ".conda/envs", readable: true, links: true, environments: "*", contents: []string{"conda-meta/*.json"}},

	{name: "gems", home: ".local/share/gem/ruby", readable: true, fixed: []string{"*/*/*-*"}},
	{name: "gems-legacy", home: ".gem/ruby", readable: true, fixed: []string{"*/*/*-*"}},
	{name: "gem-home", variable: "GEM_HOME", readable: true, fixed: []string{"*/*-*"}},
	{name: "nuget", variable: "NUGET_PACKAGES", home: ".nuget/packages", readable: true, fixed: []string{"*/*"}},

	{name: "maven", home: ".m2/repository", readable: true, java: true, homeOptions: "MAVEN_OPTS", fixed: []string{"**/*.sha1"}},
	{name: "gradle", variable: "GRADLE_USER_HOME", home: ".gradle", sub: "caches", java: true, fixed: []string{"modules-*/files-*", "modules-*/*/descriptors", "jars-*/*_*", "**/????????????????????????????????*"}},
	{name: "gradle-wrapper", variable: "GRADLE_USER_HOME", home: ".gradle", sub: "wrapper", java: true, fixed: []string{"dists"}},
	{name: "gradle-jdks", variable: "GRADLE_USER_HOME", home: ".gradle", sub: "jdks", java: true, fixed: []string{"*"}},
	{name: "ccache", variable: "CCACHE_DIR", home: ".cache/ccache", fixed: []string{"?/?/*R"}},
}

func cacheNamed(name string) cache {
	if i := slices.IndexFunc(caches, func(c cache) bool { return c.name == name }); i >= 0 {
		return caches[i]
	}
	return cache{}
}

// isFixed reports whether a path, or a folder above it, is among the fixed parts. A
// pattern that starts with **/ is for a name at any depth.
func (c cache) isFixed(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		for _, pattern := range c.fixed {
			subject := name
			if rest, anywhere := strings.CutPrefix(pattern, "**/"); anywhere {
				pattern, subject = rest, path.Base(name)
			}
			if matches, _ := path.Match(pattern, subject); matches {
				return true
			}
		}
	}
	return false
}

// environment returns the environment that a path is, or lies in, or "". A name that
// starts with a dot, or a settings file, is none.
func (c cache) environment(name string) string {
	parts := strings.Split(name, "/")
	depth := strings.Count(c.environments, "/") + 1
	if c.environments == "" || len(parts) < depth || parts[depth-1][0] == '.' || path.Ext(parts[depth-1]) == ".toml" {
		return ""
	}
	top := path.Join(parts[:depth]...)
	if matches, _ := path.Match(c.environments, top); !matches {
		return ""
	}
	return top
}

// findCaches proposes the caller's caches. It comes once Env has all else.
func (f *finder) findCaches(keptIn []string) {
	for _, c := range f.locateCaches() {
		cache := spec.Cache{Name: c.name, Path: c.path, Readable: c.readable, Variable: c.variable}
		// A folder that a variable names may be in, or around, that of another row.
		isAround := func(other spec.Cache) bool { return paths.Within(cache.Path, other.Path) }
		if slices.ContainsFunc(f.Caches, isAround) {
			continue
		}
		if f.draft.Resolve(cache.Path).IsDir() {
			f.withholdInCache(c.cache, cache.Path)
		}
		f.Caches = slices.DeleteFunc(f.Caches, func(other spec.Cache) bool { return paths.Within(other.Path, cache.Path) })
		for _, tier := range keptIn {
			cache.Kept = append(cache.Kept, tier+"/"+c.name)
		}
		f.Caches = append(f.Caches, cache)
	}
}

// A locatedCache has its path as the tool spells it, and its real one.
type locatedCache struct {
	cache
	path, real string
}

// locateCaches returns the caches that may be shown, and hides what else is in them.
func (f *finder) locateCaches() []locatedCache {
	var all, refused []locatedCache
	for _, c := range caches {
		dir := f.cacheLocation(c)
		if path := filepath.Join(dir, c.sub); dir != "" && f.mayFollow(path) {
			all = append(all, locatedCache{c, path, f.draft.Resolve(path).Path})
		}
	}
	for _, c := range all {
		if f.holdsSharedFolder(c.path) || !f.hideForeignInCache(c, all) {
			refused = append(refused, c)
			f.Notices = append(f.Notices, spec.Reason{Cause: event.SettingLeftOut, Subject: c.path, Other: "the " + c.name + " cache", Because: event.SharedFolder})
		}
	}
	// A cache around a refused one would show that too.
	return slices.DeleteFunc(all, func(c locatedCache) bool {
		return slices.ContainsFunc(refused, func(other locatedCache) bool { return paths.Within(other.real, c.real) })
	})
}

// hideForeignInCache is hideForeign for a cache that was moved, or is a folder of
// environments. A variable, a setting or a link can name any folder.
func (f *finder) hideForeignInCache(c locatedCache, all []locatedCache) bool {
	if layouts[c.name] == "" || !f.draft.Resolve(c.path).IsDir() || f.shown(c.real) {
		return true
	}
	if c.home != "" && c.environments != "*" && f.isUsualPlace(c.path, filepath.Join(c.home, c.sub)) {
		return true
	}
	var others []string
	for _, other := range all {
		if f.draft.Resolve(other.path).IsDir() {
			others = append(others, other.real)
		}
	}
	return !isRepository(c.real) && f.hideForeign(c.real, others, func(entry string) bool {
		return slices.ContainsFunc(all, func(other locatedCache) bool { return other.real == c.real && other.made(entry) })
	})
}

// cacheLocation returns the folder that has a cache, or "". When that is not where the
// tool would look inside, Env tells it.
func (f *finder) cacheLocation(c cache) string {
	usual := ""
	if c.home != "" {
		usual = filepath.Join(f.home, c.home)
	}
	dir := cmp.Or(f.places[c.name], f.goPlace(c))
	switch value := f.environ.Get(c.variable); {
	case c.variable != "" && filepath.IsAbs(value):
		f.Env[c.variable] = value
		return filepath.Clean(value)
	case filepath.IsAbs(dir):
	case c.variable != "" && usual != "":
		dir = f.location("", c.home)
	default:
		dir = usual
	}
	if c.variable != "" && dir != usual {
		f.Env[c.variable] = dir
	}
	homes := f.draft.Spec().Homes
	usesPasswdHome := c.java && dir == usual && f.Env[c.variable] == "" && f.Env[c.homeOptions] == ""
	if usesPasswdHome && len(homes) > 1 && !f.draft.Resolve(dir).Exists() {
		return filepath.Join(homes[1], c.home)
	}
	return dir
}

func (f *finder) withholdInCache(c cache, dir string) {
	for _, secret := range expand(dir, c.secrets) {
		f.draft.Withhold(secret, spec.Credentials)
	}
	if c.environments != "" {
		for _, prefix := range expand(dir, []string{c.environments}) {
			f.withholdSecrets(prefix, listAll(prefix))
			f.withholdSettings(prefix)
		}
	}
}
