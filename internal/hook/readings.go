package hook

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
)

// otherEndings gives the name that Claude Code tries if a screenshot is missing.
var otherEndings = map[string]string{
	" AM.png": "\u202fAM.png", "\u202fAM.png": " AM.png",
	" PM.png": "\u202fPM.png", "\u202fPM.png": " PM.png",
}

// resolve makes a path from the model absolute, in the most usual way.
func (c *Call) resolve(path string) string {
	return c.absolute(state.ExpandHome(path))
}

func (c *Call) absolute(path string) string { return paths.From(c.dir, cmp.Or(path, c.dir)) }

// readings returns each file that some agent takes a path for, the usual one first. Agents
// differ in whether they expand a ~, and read it as a mention or a URL.
func (c *Call) readings(path string) (all []string) {
	add := func(reading string) {
		if !slices.Contains(all, reading) {
			all = append(all, reading)
		}
	}
	mention, isMention := strings.CutPrefix(path, "@")
	add(c.resolve(path))
	plain, isURL := strings.CutPrefix(mention, "file://")
	// Decoded, every path in a project such as My%20App would lie outside it.
	isLiteral := c.agent.keepsPercent && !isURL && strings.Contains(c.dir, "%")
	if !isLiteral {
		plain = unescape(plain)
	}
	add(c.resolve(plain))
	if !strings.HasPrefix(path, "~/") || paths.Exists(c.dir+"/~") {
		add(c.absolute(path))
	}
	for ending, other := range otherEndings {
		if start, ok := strings.CutSuffix(all[0], ending); ok && !paths.Exists(all[0]) {
			add(start + other)
		}
	}
	if isMention {
		add(c.absolute(strings.TrimLeft(mention, `/\`)))
	}
	if isLiteral {
		return all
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

// spellingRefusal refuses a path that agents tidy, each in its own way: they trim
// different kinds of space, and Codex drops tabs and line breaks from the middle.
func spellingRefusal(path string) string {
	isInvisible := func(r rune) bool { return unicode.IsControl(r) || string(r) == byteOrderMark }
	isPadded := func(path string) bool { return path != strings.TrimSpace(path) }
	if !strings.ContainsFunc(path, isInvisible) && !isPadded(path) && !isPadded(filepath.Clean(path)) {
		return ""
	}
	return "cannot tell which file " + strconv.Quote(path) + " means: it has a control character, or a space at one end" +
		"\n  instead: give the plain path, or use a shell command"
}
