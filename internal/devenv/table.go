// Package devenv proposes to the planner what a developer's commands need: toolchains,
// their caches, and the user's settings for git and the package managers.
package devenv

// A toolchain is a folder that a version manager or installer owns.
type toolchain struct {
	// home is its usual place below the home folder. A PATH entry that passes
	// through a folder of that name finds it elsewhere too.
	home string
	// variable moves it.
	variable string
	// parts are what to show of it, where the rest holds credentials or history.
	parts []string
	// scratch are folders that it rewrites in everyday use.
	scratch []string
}

var table = []toolchain{
	{home: ".nvm", variable: "NVM_DIR"},
	{home: ".volta", variable: "VOLTA_HOME"},
	{home: ".local/share/fnm", variable: "FNM_DIR"},
	{home: ".nodenv", variable: "NODENV_ROOT"},
	{home: ".local/share/pnpm", variable: "PNPM_HOME"},
	{home: ".bun", variable: "BUN_INSTALL", parts: []string{"bin", "install/global"}},
	{home: ".cache/node/corepack", variable: "COREPACK_HOME"},
	{home: ".cache/node-gyp"},
	{home: ".cache/ms-playwright", variable: "PLAYWRIGHT_BROWSERS_PATH"},
	{home: ".cache/puppeteer", variable: "PUPPETEER_CACHE_DIR"},

	{home: ".pyenv", variable: "PYENV_ROOT", scratch: []string{"shims"}},
	{home: ".local/share/uv", parts: []string{"python", "tools"}},
	{home: ".local/share/pipx", variable: "PIPX_HOME", parts: []string{"venvs", "shared"}},
	{home: ".local/pipx", parts: []string{"venvs", "shared"}},
	{home: ".local/share/pypoetry", parts: []string{"venv"}},
	{home: ".local/lib"},

	{home: ".rustup", variable: "RUSTUP_HOME"},
	{home: ".cargo", variable: "CARGO_HOME", parts: []string{"bin", "env"}},

	{home: ".sdkman", variable: "SDKMAN_DIR", parts: []string{"candidates"}},
	{home: ".jenv", variable: "JENV_ROOT"},
	{home: ".rbenv", variable: "RBENV_ROOT"},
	{home: ".goenv", variable: "GOENV_ROOT"},
	{home: ".ghcup"},

	{home: ".asdf", variable: "ASDF_DATA_DIR"},
	{home: ".tool-versions"},
	{home: ".local/share/mise", variable: "MISE_DATA_DIR"},
	{home: ".local/state/mise", parts: []string{"trusted-configs"}},
	{home: ".nix-profile"},
}

// prefixVariables name the folder of an installation that has no usual place.
var prefixVariables = []string{"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "MAVEN_HOME", "GRADLE_HOME"}

// prefixParts are what programs in some prefix/bin look for beside it.
var prefixParts = []string{
	"bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", // any
	"conf", "boot", "jmods", "release", // Java, Maven
}

// wholePrefix lists files that mark a prefix as nothing but an installation.
var wholePrefix = []string{"pyvenv.cfg", "go.env", "conda-meta"}

// A cache is a folder of downloads or build results.
type cache struct {
	name string
	// It is at sub in the folder that variable names, else in home. A home that
	// starts with .cache follows XDG_CACHE_HOME.
	variable, home, sub string
	// readable says that the tool can work from it without writing.
	readable bool
	// java says that the tool takes the home folder from /etc/passwd, not $HOME.
	// A proposal that sets the variable homeOptions tells it to take $HOME after all.
	java        bool
	homeOptions string
}

var caches = []cache{
	{name: "go-build", variable: "GOCACHE", home: ".cache/go-build"},
	{name: "go-mod", variable: "GOMODCACHE", home: "go/pkg/mod", readable: true},
	{name: "npm", variable: "npm_config_cache", home: ".npm", sub: "_cacache"},
	{name: "yarn", home: ".yarn/berry/cache", readable: true},
	{name: "cargo-registry", variable: "CARGO_HOME", home: ".cargo", sub: "registry", readable: true},
	{name: "cargo-git", variable: "CARGO_HOME", home: ".cargo", sub: "git", readable: true},
	{name: "pip", variable: "PIP_CACHE_DIR", home: ".cache/pip"},
	{name: "uv", variable: "UV_CACHE_DIR", home: ".cache/uv"},
	{name: "maven", home: ".m2/repository", readable: true, java: true, homeOptions: "MAVEN_OPTS"},
	{name: "gradle", variable: "GRADLE_USER_HOME", home: ".gradle", sub: "caches", java: true},
	{name: "gradle-wrapper", variable: "GRADLE_USER_HOME", home: ".gradle", sub: "wrapper", java: true},
	{name: "ccache", variable: "CCACHE_DIR", home: ".cache/ccache"},
}

// toolchainVariables lists what selects a toolchain's version or shapes its builds. A
// build that saw other values than outside would miss the caches.
var toolchainVariables = []string{
	"GOPATH", "GOBIN", "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM64", "GOEXPERIMENT", "GOTOOLCHAIN", "GOWORK",
	"GODEBUG", "GOMAXPROCS", "GOGC", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GO111MODULE", "CGO_*",
	"CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
	"RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "CARGO_INCREMENTAL", "CARGO_TERM_COLOR",
	"PYENV_VERSION", "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8",
	"NODE_ENV", "NODE_PATH", "NODENV_VERSION", "NVM_BIN", "RBENV_VERSION", "ASDF_DIR",
	"NIX_CFLAGS_COMPILE", "NIX_LDFLAGS", "LOCALE_ARCHIVE",
}

// goSettings are those of the Go settings file that hold no address or secret.
var goSettings = []string{
	"GOPATH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM64", "GOEXPERIMENT",
	"GOTOOLCHAIN", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "CC", "CXX", "CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS",
}

// offlineVariables holds the variables that make tools use their caches, or fail at
// once, where they would otherwise wait for a network that is not there.
var offlineVariables = [][2]string{
	{"npm_config_offline", "true"},
	{"npm_config_update_notifier", "false"},
	{"COREPACK_ENABLE_NETWORK", "0"},
	{"CARGO_NET_OFFLINE", "true"},
	{"GOPROXY", "off"},
	{"PIP_RETRIES", "0"},
	{"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
	{"UV_OFFLINE", "1"},
	{"MAVEN_ARGS", "--offline"},
}
