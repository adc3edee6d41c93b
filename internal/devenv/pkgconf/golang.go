package pkgconf

import (
	"cmp"
	"strings"
)

// golang turns what `go env -w` saved into variables.
func (r *reader) golang() {
	saved := map[string]string{}
	for line := range strings.Lines(r.text(cmp.Or(r.env["GOENV"], r.configHome("go/env")))) {
		name, value, _ := strings.Cut(line, "=")
		saved[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	get := func(name string) string { return cmp.Or(r.env[name], saved[name]) }
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"} {
		r.set(name, get(name))
	}
	r.set("GOPROXY", r.goProxies(get("GOPROXY")))
	r.set("GOSUMDB", r.goSumDB(get("GOSUMDB")))
	r.Replaced[GoProxy], r.Replaced[GoSumDB] = get("GOPROXY") != "", get("GOSUMDB") != ""
}

// goProxies reads a list with commas or bars, where https:// is optional.
func (r *reader) goProxies(list string) (kept string) {
	for list != "" {
		end := strings.IndexAny(list+",", ",|")
		proxy := strings.TrimSpace(list[:end])
		if strings.ContainsAny(proxy, ".:/") && !strings.Contains(proxy, ":/") && !strings.HasPrefix(proxy, "/") {
			proxy = "https://" + proxy
		}
		next := min(end+1, len(list))
		kept, list = kept+r.registry(proxy)+list[end:next], list[next:]
	}
	return kept
}

// goSumDB reads "off", or name[+key] with an optional URL.
func (r *reader) goSumDB(value string) string {
	if name, _, _ := strings.Cut(value, "+"); len(strings.Fields(value)) == 1 && name != "off" {
		r.registry("https://" + name)
	}
	return r.registries(value)
}
