// Package devenv proposes to the planner what a developer's commands need: toolchains,
// their caches, and the user's settings for git and the package managers.
package devenv

import (
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
)

// A toolchain is a folder that a version manager or installer owns.
type toolchain struct {
	// home is its usual place, below the home folder unless it is absolute. A PATH entry that passes
	// through a folder of that name finds it elsewhere too.
	home string
	// variable moves it.
	variable string
	// parts are what to show of it, where the rest holds credentials or history.
	parts []string
	// scratch are folders that it rewrites in everyday use.
	scratch []string
	// installs are the prefixes in it, which may have prefixSettings, and secrets what it
	// never shows. These, and parts, are patterns.
	installs, secrets []string
}

var table = []toolchain{
	{home: ".nvm", variable: "NVM_DIR", installs: []string{"versions/node/*"}},
	{home: ".volta", variable: "VOLTA_HOME", installs: []string{"tools/image/node/*"}},
	{home: ".local/share/fnm", variable: "FNM_DIR", installs: []string{"node-versions/*/installation"}},
	{home: ".nodenv", variable: "NODENV_ROOT", installs: []string{"versions/*"}, secrets: []string{"vars"}},
	{home: ".local/share/pnpm", variable: "PNPM_HOME", installs: []string{"nodejs/*", "global/*"}},
	{home: ".bun", variable: "BUN_INSTALL", parts: []string{"bin", "install/global"}, installs: []string{"install/global"}},
	{home: ".cache/node/corepack", variable: "COREPACK_HOME"},
	{home: ".deno", variable: "DENO_INSTALL", parts: []string{"bin"}},
	// Browsers, without the profiles that are kept beside them.
	{home: ".cache/ms-playwright", variable: "PLAYWRIGHT_BROWSERS_PATH", parts: []string{"chromium*", "firefox*", "webkit*", "ffmpeg*"}},
	{home: ".cache/puppeteer", variable: "PUPPETEER_CACHE_DIR", parts: []string{"chrome", "chrome-headless-shell", "chromedriver", "chromium", "firefox"}},

	{home: ".pyenv", variable: "PYENV_ROOT", scratch: []string{"shims"}, installs: []string{"versions/*", "versions/*/envs/*"}},
	{home: ".local/share/uv", parts: []string{"python", "tools"}, installs: []string{"python/*", "tools/*"}},
	{home: ".local/share/pipx", variable: "PIPX_HOME", parts: []string{"venvs", "shared"}, installs: []string{"venvs/*"}},
	{home: ".local/pipx", parts: []string{"venvs", "shared"}, installs: []string{"venvs/*"}},
	{home: ".local/share/pypoetry", parts: []string{"venv"}, installs: []string{"venv"}},
	{home: ".local/lib"},
	conda("miniconda3", ""), conda("miniforge3", ""), conda("anaconda3", ""),
	conda("micromamba", "MAMBA_ROOT_PREFIX"), conda(".local/share/mamba", ""),

	{home: ".rustup", variable: "RUSTUP_HOME"},
	{home: ".cargo", variable: "CARGO_HOME", parts: []string{"bin", "env"}},

	{home: ".sdkman", variable: "SDKMAN_DIR", parts: []string{"candidates"}, installs: []string{"candidates/*/*"}},
	{home: ".jenv", variable: "JENV_ROOT"},
	{home: ".rbenv", variable: "RBENV_ROOT", installs: []string{"versions/*"}, secrets: []string{"vars"}},
	{home: ".rvm", parts: []string{"bin", "gems", "rubies", "wrappers", "environments"}, installs: []string{"rubies/*"}},
	{home: ".rubies", installs: []string{"*"}},
	{home: "/var/lib/gems"},
	{home: ".jdks"},
	{home: ".dotnet", variable: "DOTNET_ROOT", scratch: []string{"."}, secrets: []string{"corefx"}},
	{home: ".goenv", variable: "GOENV_ROOT"},
	{home: ".ghcup"},

	{home: ".asdf", variable: "ASDF_DATA_DIR", installs: []string{"installs/*/*"}},
	{home: ".tool-versions"},
	{home: ".local/share/mise", variable: "MISE_DATA_DIR", installs: []string{"installs/*/*"}},
	{home: ".local/state/mise", parts: []string{"trusted-configs"}},
	{home: ".nix-profile"},
	// Homebrew, without the databases in var and the services' settings in etc.
	{home: ".linuxbrew", variable: "HOMEBREW_PREFIX", parts: []string{
		"bin", "sbin", "lib", "lib64", "libexec", "include", "share", "opt", "Cellar", "Caskroom", "Homebrew/bin", "Homebrew/Library/Homebrew",
		"etc/ca-certificates", "etc/openssl*/cert.pem", "etc/openssl*/openssl.cnf", "etc/fonts", "etc/ld.so.cache",
	}},

	{home: ".fonts"},
	{home: ".local/share/fonts"},
	{home: ".config/fontconfig"},
}

// conda is a row for one of its distributions. The lists of URLs may have a channel's token.
func conda(home, variable string) toolchain {
	return toolchain{home: home, variable: variable, installs: []string{".", "envs/*"}, secrets: []string{"pkgs/urls", "pkgs/urls.txt"}}
}

// ownFolders are those, below a home, in which tools unpack what they download. The caches
// lie in them, or are added to them.
var ownFolders = []string{
	"go/pkg", "snap", ".cache", ".local/share", ".local/lib", ".npm", ".yarn", ".bun", ".deno", ".pnpm-store", ".rustup", ".gradle", ".m2",
	".ivy2", ".sbt", ".nuget", ".dotnet", ".gem", ".bundle", ".pub-cache", ".hex", ".mix", ".cabal", ".stack", ".conda", ".node-gyp", ".terraform.d",
}

// OwnFolders lists the folders below a home that tools fill for themselves. Nothing in them
// is the user's work, whatever its time.
func OwnFolders() []string {
	folders := slices.Clone(ownFolders)
	for _, c := range caches {
		if dir := filepath.Join(c.home, c.sub); c.home != "" && !paths.WithinAny(dir, folders) {
			folders = append(folders, dir)
		}
	}
	return folders
}

// ProgramFolders lists the folders below a home in which tools install programs for the user.
func ProgramFolders() []string { return []string{".local/bin", ".cargo/bin", "go/bin"} }

// UserInstalls lists patterns, below a home, for the packages that tools install for the user.
func UserInstalls() []string {
	return []string{
		".local/lib/python*/site-packages/*-info", ".local/share/uv/tools/*/pyvenv.cfg",
		".local/share/pipx/venvs/*/pyvenv.cfg", ".local/pipx/venvs/*/pyvenv.cfg",
		".config/yarn/global/node_modules/[^.]*", ".config/yarn/link/*", ".local/lib/node_modules/*",
		".bun/install/global/node_modules/*", ".deno/bin/*", ".dotnet/tools/*", ".config/composer/vendor/*/*",
	}
}

// prefixVariables name the folder of an installation that has no usual place.
var prefixVariables = []string{"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "MAVEN_HOME", "GRADLE_HOME"}

// prefixParts are what programs in some prefix/bin look for beside it, if the prefix has
// the marker. They also get the parts of share that are named after them.
var prefixParts = []struct{ marker, parts string }{
	{"bin", "lib lib64 libexec include pyvenv.cfg"},
	{"share", "share/man share/locale share/terminfo share/zoneinfo share/pkgconfig share/cmake share/aclocal share/java"},
	{"share/postgres.bki", "share"},
	{"go.env", "go.env VERSION api doc misc pkg src test"},
	{"release", "release jmods jre conf/security conf/*.properties"},
	{"bin/mvn", "boot conf/logging conf/settings.xml conf/toolchains.xml"},
	{"bin/groovy", "conf/groovy-starter.conf"},
	{"bin/sbt", "conf/sbtopts"},
	{"conda-meta", "."},
}

// prefixSettings are the files in an installation where a tool may keep a credential.
var prefixSettings = []string{
	"etc/npmrc", "etc/gemrc", ".npmrc", "pip.conf", "uv-receipt.toml", "pipx_metadata.json",
	".condarc", "condarc", "conda-meta/state", "conf/settings.xml", "gradle.properties",
	"bin/activate", "etc/conda/activate.d/env_vars.sh",
}

// projectMarkers are the names at the top of a project.
var projectMarkers = []string{
	".git", ".hg", ".env", "package.json", "pyproject.toml", "requirements.txt", "go.mod", "Cargo.toml", "Gemfile",
	"composer.json", "pom.xml", "compose.yaml", "docker-compose.yml",
}

// movers are the variables that move a part of the home. Paths of the known
// credentials and settings that start with from are then below the variable's value.
var movers = []struct{ variable, from string }{
	{"XDG_CONFIG_HOME", ".config"}, {"XDG_DATA_HOME", ".local/share"}, {"XDG_CACHE_HOME", ".cache"},
	{"POETRY_CONFIG_DIR", ".config/pypoetry"}, {"BUNDLE_USER_HOME", ".bundle"}, {"BUNDLE_USER_CONFIG", ".bundle/config"},
	{"CARGO_HOME", ".cargo"}, {"GRADLE_USER_HOME", ".gradle"}, {"HF_HOME", ".cache/huggingface"},
	{"CLAUDE_CONFIG_DIR", ".claude"}, {"CODEX_HOME", ".codex"}, {"GOENV", ".config/go/env"}, {"ZDOTDIR", ".config/zsh"},
	{"npm_config_userconfig", ".npmrc"}, {"NPM_CONFIG_USERCONFIG", ".npmrc"}, {"PIP_CONFIG_FILE", ".config/pip"},
	{"GNUPGHOME", ".gnupg"}, {"PASSWORD_STORE_DIR", ".password-store"}, {"NETRC", ".netrc"}, {"PGPASSFILE", ".pgpass"},
	{"GH_CONFIG_DIR", ".config/gh"}, {"DOCKER_CONFIG", ".docker"}, {"KUBECONFIG", ".kube"}, {"SOPS_AGE_KEY_FILE", ".config/sops"},
	{"AWS_SHARED_CREDENTIALS_FILE", ".aws"}, {"AZURE_CONFIG_DIR", ".azure"}, {"CLOUDSDK_CONFIG", ".config/gcloud"},
	{"GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud"}, {"CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", ".config/gcloud"},
	{"AWS_CONFIG_FILE", ".aws"}, {"AWS_WEB_IDENTITY_TOKEN_FILE", ".aws"}, {"BOTO_CONFIG", ".boto"}, {"S3CMD_CONFIG", ".s3cfg"},
	{"OCI_CLI_CONFIG_FILE", ".oci"}, {"HCLOUD_CONFIG", ".config/hcloud"}, {"FLY_CONFIG_DIR", ".fly"}, {"DATABRICKS_CONFIG_FILE", ".databrickscfg"},
	{"REGISTRY_AUTH_FILE", ".config/containers/auth.json"}, {"HELM_CONFIG_HOME", ".config/helm"}, {"HELM_REGISTRY_CONFIG", ".config/helm"},
	{"HELM_REPOSITORY_CONFIG", ".config/helm"}, {"TF_CLI_CONFIG_FILE", ".terraformrc"}, {"PULUMI_HOME", ".pulumi"}, {"RCLONE_CONFIG", ".config/rclone"},
	{"GLAB_CONFIG_DIR", ".config/glab-cli"}, {"HUB_CONFIG", ".config/hub"}, {"OP_CONFIG_DIR", ".config/op"}, {"CAROOT", ".local/share/mkcert"},
	{"MINISIGN_CONFIG_DIR", ".minisign"}, {"MYSQL_TEST_LOGIN_FILE", ".mylogin.cnf"}, {"KAGGLE_CONFIG_DIR", ".kaggle"},
	{"HF_TOKEN_PATH", ".cache/huggingface/token"}, {"COMPOSER_HOME", ".composer"}, {"UV_CREDENTIALS_DIR", ".local/share/uv/credentials"},
	{"CONDARC", ".condarc"}, {"MAMBARC", ".mambarc"}, {"GEMRC", ".gemrc"}, {"UV_CONFIG_FILE", ".config/uv/uv.toml"},
	{"MISE_CONFIG_DIR", ".config/mise"}, {"MISE_GLOBAL_CONFIG_FILE", ".config/mise/config.toml"},
	{"HISTFILE", ".bash_history"}, {"PYTHON_HISTORY", ".python_history"}, {"PSQL_HISTORY", ".psql_history"},
	{"MYSQL_HISTFILE", ".mysql_history"}, {"NODE_REPL_HISTORY", ".node_repl_history"},
}

// toolchainVariables lists what selects a toolchain's version or shapes its builds. A
// build that saw other values than outside would miss the caches.
var toolchainVariables = []string{
	"GOPATH", "GOBIN", "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM64", "GOEXPERIMENT", "GOTOOLCHAIN", "GOWORK",
	"GODEBUG", "GOMAXPROCS", "GOGC", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GO111MODULE", "CGO_*",
	"CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
	"RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "CARGO_INCREMENTAL", "CARGO_TERM_COLOR",
	"PYENV_VERSION", "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8",
	"NODE_ENV", "NODE_PATH", "NODENV_VERSION", "NVM_BIN", "RBENV_VERSION", "GEM_PATH", "RUBYLIB", "BUNDLE_GEMFILE", "BUNDLE_PATH", "BUNDLE_WITHOUT",
	"CONDA_DEFAULT_ENV", "CONDA_EXE", "HOMEBREW_CELLAR", "HOMEBREW_REPOSITORY", "ASDF_DIR",
	"NIX_CFLAGS_COMPILE", "NIX_LDFLAGS", "LOCALE_ARCHIVE",
}

// goSettings are those of the Go settings file that hold no address or secret.
var goSettings = []string{
	"GOPATH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM64", "GOEXPERIMENT",
	"GOTOOLCHAIN", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "CC", "CXX", "CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS",
}

// UnreachableGoProxy fails at once, as nothing can listen on port 0. A real proxy's name would be
// looked up, and told as blocked, in most warm builds: Go asks it for dates that it can do without.
const UnreachableGoProxy = "http://127.0.0.1:0/no-network-in-jail"

// offlineVariables holds the variables that make tools use their caches, or fail at
// once, where they would otherwise wait for a network that is not there.
//
// npm's offline setting and GOPROXY=off are left out on purpose. With them, npm audit and
// go list -u skip their check and succeed.
var offlineVariables = [][2]string{
	{"npm_config_prefer_offline", "true"},
	{"npm_config_fetch_retries", "0"},
	{"npm_config_audit", "false"}, // this is the one after an install, which never fails it
	{"npm_config_update_notifier", "false"},
	{"COREPACK_ENABLE_NETWORK", "0"},
	{"CARGO_NET_OFFLINE", "true"},
	{"GOPROXY", UnreachableGoProxy},
	{"PIP_RETRIES", "0"},
	{"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
	{"UV_OFFLINE", "1"},
	{"MAVEN_ARGS", "--offline"},
}
