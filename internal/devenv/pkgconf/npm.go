package pkgconf

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// npm keeps the file a file and the variables variables, so that a project's
// own .npmrc still ranks between them. pnpm and Yarn 1 read the same settings.
func (r *reader) npm() {
	path := r.home(".npmrc")
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_")
		if !ok || r.env[name] == "" {
			continue
		}
		if key == "userconfig" {
			path = r.env[name]
		}
		r.set(name, r.npmSetting(strings.ReplaceAll(key, "_", "-"), r.env[name]))
	}
	var kept strings.Builder
	for line := range strings.Lines(r.text(r.npmGlobalFile()) + "\n" + r.text(path)) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if value = r.npmSetting(key, npmValue(value)); value != "" {
			kept.WriteString(key + `="` + value + "\"\n")
		}
	}
	r.write(r.home(".npmrc"), kept.String())
	for _, name := range []string{"YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"} {
		r.set(name, r.registry(r.env[name]))
	}
}

// npmGlobalFile is that of the first node on PATH. The sandbox hides it if it holds a token.
func (r *reader) npmGlobalFile() string {
	for _, dir := range filepath.SplitList(r.env["PATH"]) {
		if node, ok := r.Trusted(dir + "/node"); ok {
			return filepath.Join(node, "../../etc/npmrc")
		}
	}
	return ""
}

// npmSetting returns the value that the sandbox gets for a key, or "" for none.
func (r *reader) npmSetting(key, value string) string {
	switch {
	case value == "":
		return ""
	case key == "registry":
		r.Replaced[Npm] = true
		return r.registry(r.expandHost(value, ""))
	case strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry"):
		return r.registry(r.expandHost(value, ""))
	case key == "cafile":
		return r.certificates(r.expand(value, ""))
	case slices.Contains([]string{"ca", "ca[]", "strict-ssl", "replace-registry-host", "omit-lockfile-registry-resolved", "ignore-scripts"}, key):
		return value
	case strings.HasPrefix(key, "//") && r.isPassedReference(value, ""):
		return value
	}
	return ""
}

// npmValue drops a value's quotes, or else the comment that follows it.
func npmValue(value string) string {
	value = strings.TrimSpace(value)
	if quote := value[:min(1, len(value))]; quote == `"` || quote == `'` {
		value, _, _ = strings.Cut(value[1:], quote)
	} else if words := strings.Fields(value); len(words) > 0 {
		// A password may hold either mark, and cutting there would keep its start.
		value = words[0]
		if comment := strings.IndexAny(value, ";#"); comment > strings.LastIndexByte(value, '@') {
			value = value[:comment]
		}
	}
	return value
}
