package profiles

import (
	"embed"
	"slices"
	"strings"
)

//go:embed *.toml
var builtins embed.FS

// baseProfile is the default, and what a profile extends unless it says otherwise.
const baseProfile = "dev"

func builtinNames() []string {
	entries, _ := builtins.ReadDir(".")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".toml")
	}
	return names
}

// builtinName returns the proper spelling of a built-in profile's name, or "".
func builtinName(name string) string {
	names := builtinNames()
	if i := slices.IndexFunc(names, func(known string) bool { return sameName(known, name) }); i >= 0 {
		return names[i]
	}
	return ""
}

// builtinSettings returns a built-in profile after those that it extends. No
// file of the user's comes between them: [profiles.dev] is not part of untrusted.
func builtinSettings(name string) ([]Setting, error) {
	data, err := builtins.ReadFile(name + ".toml")
	if err != nil {
		return nil, err
	}
	doc, err := parse("built-in profile "+name, data, true)
	if err != nil {
		return nil, err
	}
	if doc.top.extends.Value == "" {
		return doc.top.settings, nil
	}
	base, err := builtinSettings(doc.top.extends.Value)
	return append(base, doc.top.settings...), err
}

// sameName ignores case, - and _. So execute_code is execute-code, and a
// workspace cannot define a "readonly" of its own to catch a slip.
func sameName(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, "-_"), strings.TrimLeft(b, "-_")
		if a == "" || b == "" || !strings.EqualFold(a[:1], b[:1]) {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func validName(name string) bool {
	return len(name) <= 64 && strings.Trim(name, alphanumerics+"-_") == "" && strings.ContainsAny(name, alphanumerics)
}

// isFile reports whether a profile is named by its file.
func isFile(name string) bool {
	return strings.Contains(name, "/") || strings.HasSuffix(strings.ToLower(name), ".toml")
}
