package pkgconf

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// yarnClassic restates the file of Yarn 1, whose lines are a key and a value.
func (r *reader) yarnClassic() {
	path, kept := r.home(".yarnrc"), ""
	for line := range strings.Lines(r.text(path)) {
		line = strings.TrimSpace(line)
		key, value, quoted := cutQuoted(line)
		if !quoted {
			key, value, _ = strings.Cut(line, " ")
		}
		if key == "" || key[0] == '#' || key == "lastUpdateCheck" {
			continue
		}
		value = npmValue(strings.TrimPrefix(value, ":"))
		value = r.npmSetting(path, strings.TrimSuffix(key, ":"), value)
		if value == "true" || value == "false" {
			kept += strconv.Quote(key) + " " + value + "\n"
		} else if value != "" {
			kept += strconv.Quote(key) + " " + strconv.Quote(value) + "\n"
		}
	}
	r.write(path, kept)
}

var berrySchema = schema{
	urls:         []string{"npmRegistryServer", "npmPublishRegistry", "npmScopes/*/npmRegistryServer", "npmScopes/*/npmPublishRegistry"},
	certificates: []string{"httpsCaFilePath", "caFilePath", "networkSettings/*/httpsCaFilePath", "networkSettings/*/caFilePath"},
	named:        []string{"npmScopes/*", "npmRegistries/*", "networkSettings/*", "packageExtensions/*", "packageExtensions/*/*/*"},
	outside:      []string{"yarnPath", "plugins", "*Folder", "httpsCertFilePath", "networkSettings/*/httpsCertFilePath", "injectEnvironmentFiles"},
	expands:      true,
	logins: &loginKeys{
		tables: []string{"", "npmScopes/*", "npmRegistries/*"},
		url:    "npmRegistryServer", token: "npmAuthToken", joined: "npmAuthIdent", always: "npmAlwaysAuth",
	},
}

func (r *reader) yarnBerry() {
	path := r.home(".yarnrc.yml")
	settings := r.copyYAML(path, path, berrySchema)
	r.Replaced[Berry] = settings["npmRegistryServer"] != nil || r.env["YARN_NPM_REGISTRY_SERVER"] != ""
}

var bunSchema = schema{
	urls:         []string{"install/registry", "install/registry/url", "install/scopes/*", "install/scopes/*/url"},
	certificates: []string{"install/cafile"},
	public:       []string{"install/ca"},
	named:        []string{"install/scopes/*"},
	variables:    []string{"define/*"},
	outside:      []string{"preload", "test/preload"},
	logins: &loginKeys{
		tables: []string{"install/registry", "install/scopes/*"},
		url:    "url", token: "token", user: "username", password: "password", bare: true,
	},
}

func (r *reader) bun() {
	to := r.home(".bunfig.toml")
	from := to
	if r.env["XDG_CONFIG_HOME"] != "" && r.exists(r.configHome(".bunfig.toml")) {
		from = r.configHome(".bunfig.toml")
	}
	install, _ := r.copyTOML(from, to, bunSchema)["install"].(map[string]any)
	r.Replaced[Bun] = r.Replaced[Bun] || install["registry"] != nil
}

var pnpmSchema = schema{
	urls:         []string{"registry", "registries/*", "@*:registry"},
	certificates: []string{"cafile"},
	named:        []string{"registries/*", "allowBuilds/*", "overrides/*"},
	outside:      []string{"globalPnpmfile"},
	expands:      true,
}

// pnpm restates pnpm's files: rc up to version 10, and the other two since. It also names
// the store. Left to itself pnpm would put one in the workspace, since no hard link leads
// from there to the home, and would then reinstall at each change between inside and outside.
func (r *reader) pnpm() {
	dir, to := r.configHome("pnpm"), r.home(".config/pnpm")
	home := cmp.Or(r.env["PNPM_HOME"], r.xdg("XDG_DATA_HOME", ".local/share", "pnpm"))
	hasSettings := r.exists(dir)
	hasLock := func(workspace string) bool { return r.exists(workspace + "/pnpm-lock.yaml") }
	if !hasSettings && !r.exists(home) && !slices.ContainsFunc(r.Untrusted, hasLock) && r.program("pnpm") == "" {
		return
	}
	rc, settings := "", map[string]any{}
	if hasSettings && r.Whole {
		rc = r.npmrc(dir+"/rc", r.text(dir+"/rc"))
		r.write(to+"/auth.ini", r.npmrc(dir+"/auth.ini", r.text(dir+"/auth.ini")))
		settings = r.readYAML(dir + "/config.yaml")
		r.place("pnpm-store", settings["storeDir"])
		settingsFile{r, pnpmSchema, dir + "/config.yaml"}.table(nil, settings)
	}
	store := cmp.Or(r.Places["pnpm-store"], home+"/store")
	if below, inHome := strings.CutPrefix(store, r.home("")+"/"); inHome && r.home("") != "" {
		store = "~/" + below // without namespaces, the home is another
	}
	settings["storeDir"], rc = store, rc+"store-dir="+strconv.Quote(store)+"\n"
	if r.offline { // since version 11 it ignores npm's variables
		r.set("pnpm_config_prefer_offline", "true")
		r.set("pnpm_config_fetch_retries", "0")
		r.set("pnpm_config_update_notifier", "false")
	}
	r.write(to+"/rc", rc)
	r.write(to+"/config.yaml", formatYAML(settings))
}

// program returns the real path of the first trusted program of a name on PATH, or "".
func (r *reader) program(name string) string {
	for _, dir := range filepath.SplitList(r.env["PATH"]) {
		if real, ok := r.Trusted(dir + "/" + name); ok {
			return real
		}
	}
	return ""
}
