package hook

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/text"
)

// A quirk is a way in which a tool can reach more than the path that its call names.
// Quirks combine as bits.
type quirk int

const (
	// guessesFile: if a relative path is missing, it takes any file whose path ends like it.
	guessesFile quirk = 1 << iota
	// followsEditor: with ide.enabled, a relative path starts at the repository or the
	// included folder of the file that is open in the editor.
	followsEditor
	// searchesAllRoots: without its first field, it searches every included folder.
	searchesAllRoots
	// patternIsOption: it hands its pattern to git grep without -e, so -O runs a program.
	patternIsOption
	// followsLinks: if grep rejects its pattern, it reads the files itself, through links.
	followsLinks
)

const geminiGrep = searchesAllRoots | patternIsOption | followsLinks

func (c *Call) has(q quirk) bool { return c.agent.quirks[c.tool.name]&q != 0 }

// pinned returns the call with arguments that leave the tool no choice, or c if it has none.
func (c *Call) pinned(workspace string) *Call {
	pinned := c
	set := func(field, value string) {
		changed := *pinned
		changed.input = pinned.input.with(field, value)
		pinned = &changed
	}
	setPath := func(field, path string) {
		set(field, path)
		pinned.field, pinned.subject = field, path
	}
	first := strings.Fields(c.tool.fields)[0]
	namesFolder := c.field == first && c.subject != ""
	if c.has(searchesAllRoots) && !namesFolder {
		setPath(first, cmp.Or(c.subject, "."))
	}
	if c.has(followsEditor) && !filepath.IsAbs(c.subject) && c.mayHaveEditor(workspace) {
		setPath(c.field, c.absolute(c.subject))
	}
	if pattern, ok := c.optionLikePattern(); ok && !c.isLiteralSearch() {
		set("pattern", "[-]"+pattern[1:])
	}
	return pinned
}

func (c *Call) mayHaveEditor(workspace string) bool {
	all, unreadable := c.agent.readLayers(cmp.Or(c.project, c.dir), workspace)
	return len(unreadable) > 0 || slices.ContainsFunc(all, func(l layer) bool {
		setting := l.root.get("ide", "enabled")
		return setting != nil && l.raw(setting) != "false"
	})
}

func (c *Call) optionLikePattern() (pattern string, ok bool) {
	pattern, _, _ = c.input.text("pattern")
	return pattern, c.has(patternIsOption) && strings.HasPrefix(pattern, "-")
}

func (c *Call) isLiteralSearch() bool { return string(c.input["fixed_strings"]) == "true" }

// quirkRefusal says why a pinned call could still reach something that has not been checked.
func (f *fence) quirkRefusal(c *Call, readings []string) string {
	if _, ok := c.optionLikePattern(); ok {
		return "the tool could take a pattern that starts with - for an option\n  instead: search without fixed_strings"
	}
	if old, _, _ := c.input.text("old_string"); c.has(guessesFile) && old != "" && !filepath.IsAbs(c.subject) {
		if path := filepath.Clean(c.absolute(c.subject)); !paths.Exists(path) || !paths.Exists(unescape(path)) {
			return text.Quote(path) + " does not exist, and the tool would look for another file of that name\n  instead: give the file's absolute path"
		}
	}
	if c.has(followsLinks) {
		include, _, _ := c.input.text("include_pattern")
		if link := f.refusedLink(readings, reachOf(include)); link != "" {
			return "the search could follow the link " + text.Quote(link) + " to something that the sandbox hides" +
				"\n  instead: search another folder, or run grep -r as a shell command"
		}
	}
	return ""
}
