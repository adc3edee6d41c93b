package pkgconf

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// pip turns what its files say about pip install into variables.
func (r *reader) pip() {
	saved := map[string]string{}
	for _, path := range r.pipFiles() {
		readPipFile(r.text(path), saved)
	}
	get := func(name string) string {
		key := strings.ToLower(strings.TrimPrefix(name, "PIP_"))
		return cmp.Or(r.env[name], saved["install."+key], saved["global."+key])
	}
	for _, name := range []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_TRUSTED_HOST", "PIP_NO_INDEX"} {
		r.set(name, r.registries(get(name)))
	}
	r.set("PIP_CERT", r.certificates(get("PIP_CERT")))
	r.Replaced[Pip] = get("PIP_INDEX_URL") != ""
	for _, name := range []string{"UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"} {
		r.set(name, r.registries(r.env[name]))
	}
}

// pipFiles lists pip's files of settings, weakest first.
func (r *reader) pipFiles() (paths []string) {
	named := r.env["PIP_CONFIG_FILE"]
	if named == os.DevNull {
		return nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(r.env["XDG_CONFIG_DIRS"], "/etc/xdg")) {
		paths = append(paths, filepath.Join(dir, "pip/pip.conf"))
	}
	paths = append(paths, "/etc/pip.conf")
	if _, ok := r.Trusted(named); ok {
		return append(paths, named)
	}
	return append(paths, r.home(".pip/pip.conf"), r.configHome("pip/pip.conf"))
}

// readPipFile adds the values of a file in the format of Python's configparser,
// under section.key_name. A value goes on over the lines indented below it.
func readPipFile(content string, values map[string]string) {
	section, key, keyIndent := "", "", 0
	for raw := range strings.Lines(content) {
		line := strings.TrimSpace(raw)
		indent := strings.Index(raw, line)
		separator := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			values[key] = strings.TrimSpace(values[key] + " " + line)
		case line[0] == '[':
			section, _, _ = strings.Cut(line[1:], "]")
			key = ""
		case separator > 0:
			name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(line[:separator])), "--")
			key, keyIndent = section+"."+strings.ReplaceAll(name, "-", "_"), indent
			values[key] = strings.TrimSpace(line[separator+1:])
		}
	}
}
