package hook

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// resolve makes a path from the model absolute, in the most usual way.
func (c *Call) resolve(path string) string {
	return c.absolute(state.ExpandHome(strings.TrimSpace(path)))
}

func (c *Call) absolute(path string) string { return paths.From(c.dir, cmp.Or(path, c.dir)) }

// readings returns each file that some agent takes a path for, the usual one first. Agents
// differ in whether they trim it, expand a ~, and read it as a mention or a URL.
func (c *Call) readings(path string) (all []string) {
	add := func(reading string) {
		if !slices.Contains(all, reading) {
			all = append(all, reading)
		}
	}
	mention, isMention := strings.CutPrefix(path, "@")
	add(c.resolve(path))
	add(c.resolve(unescape(strings.TrimPrefix(mention, "file://"))))
	if !strings.HasPrefix(path, "~/") || paths.Exists(c.dir+"/~") {
		add(c.absolute(path))
	}
	if isMention {
		add(c.absolute(strings.TrimLeft(mention, `/\`)))
	}
	// Gemini CLI decodes a path, follows its links, and may do both again.
	for _, reading := range slices.Clone(all) {
		for _, first := range []string{unescape(reading), unescape(filepath.Clean(reading))} {
			if first != reading && first != filepath.Clean(reading) {
				add(first)
			}
			real := paths.Resolve(filepath.Clean(first)).Path
			if second := unescape(real); second != real {
				add(second)
			}
		}
	}
	return all
}

func unescape(path string) string {
	if decoded, err := url.PathUnescape(path); err == nil && !strings.ContainsRune(decoded, 0) {
		return decoded
	}
	return path
}

// guessRefusal keeps a tool from choosing a file that jail has not checked. If a relative
// path is missing, Gemini CLI's replace edits a file in any folder whose path ends like it.
func (c *Call) guessRefusal() string {
	old, _, _ := c.input.text("old_string")
	if c.tool.name != "replace" || old == "" || filepath.IsAbs(c.subject) {
		return ""
	}
	path := filepath.Clean(c.absolute(c.subject))
	if paths.Exists(path) && paths.Exists(unescape(path)) {
		return ""
	}
	return text.Quote(path) + " does not exist, and the tool would look for another file of that name\n  instead: give the file's absolute path"
}
