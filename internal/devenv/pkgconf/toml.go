package pkgconf

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/text"
)

// A schema is what jail knows of a tool's TOML. Its patterns match keys joined by slashes.
type schema struct {
	// urls name registries, and certificates a file of those.
	urls, certificates []string
	// public values are no secrets, whatever they look like.
	public []string
	// named are the keys that the user chose, after a package or a command.
	named []string
	// variables are the keys that set a variable.
	variables []string
	// fetching is all that a sandbox gets without Whole.
	fetching []string
}

// A tomlFile is one that is being restated.
type tomlFile struct {
	*reader
	schema
	path string
}

func matchesKey(patterns, key []string) bool {
	var parts []string
	for _, part := range key {
		parts = append(parts, strings.ReplaceAll(part, "/", "-"))
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, strings.Join(parts, "/"))
		return matches
	})
}

// copyTOML restates a file for the sandbox, without its comments. It returns what is kept.
func (r *reader) copyTOML(from, to string, s schema) map[string]any {
	content := r.text(from)
	if content == "" {
		return nil
	}
	var settings map[string]any
	if err := toml.Unmarshal([]byte(content), &settings); err != nil {
		line := 0
		if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decoding.Position()
		}
		r.problem(from, fmt.Errorf("line %d is not valid", line))
		return nil
	}
	tomlFile{r, s, from}.table(nil, settings)
	kept, _ := toml.Marshal(settings)
	r.write(to, string(kept))
	return settings
}

// table deletes from a table what does not come along.
func (f tomlFile) table(at []string, table map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := append(slices.Clip(at), name)
		if f.leavesOut(f.path, f.judge(key, table[name]), key...) {
			delete(table, name)
		} else if table[name] = f.value(key, table[name]); table[name] == nil {
			delete(table, name)
		}
	}
}

// judge goes by a key's name, and for a variable by its value too.
func (f tomlFile) judge(key []string, value any) spec.Cause {
	name := key[len(key)-1]
	switch {
	case matchesKey(f.variables, key):
		if detailed, ok := value.(map[string]any); ok {
			value = detailed["value"]
		}
		if f.Harmless == nil || !f.Harmless(name, fmt.Sprint(value)) {
			return event.UnknownValue
		}
		return ""
	case matchesKey(f.named, key):
		return ""
	}
	return whyNotCarried(name, "")
}

// value returns what comes along of a value, or nil.
func (f tomlFile) value(key []string, value any) any {
	if table, ok := value.(map[string]any); ok {
		had, hadURL := len(table), table["url"] != nil
		f.table(key, table)
		emptied, lostURL := had > 0 && len(table) == 0, hadURL && table["url"] == nil
		if emptied || lostURL {
			return nil
		}
		return table
	}
	if !f.Whole && !matchesKey(f.fetching, key) {
		return nil
	}
	switch value := value.(type) {
	case string:
		return f.word(key, value)
	case []any:
		return f.list(key, value)
	}
	return value
}

// list keeps a list whole or not at all, as its items may be the words of one command.
func (f tomlFile) list(key []string, items []any) any {
	var words []string
	for i, item := range items {
		if items[i] = f.value(key, item); items[i] == nil {
			return nil
		}
		if word, ok := items[i].(string); ok && !matchesKey(f.urls, key) {
			words = append(words, word)
		}
	}
	if f.word(key, strings.Join(words, " ")) == nil {
		return nil
	}
	return items
}

func (f tomlFile) word(key []string, word string) any {
	switch {
	case matchesKey(f.urls, key):
		word = f.registry(word)
		if !f.offline || matchesKey(f.fetching, key) || !text.MayHoldCredential(word) {
			return word
		}
	case matchesKey(f.schema.certificates, key):
		return f.reader.certificates(word)
	case matchesKey(f.public, key), matchesKey(f.fetching, key), !text.MayHoldCredential(word):
		return word
	}
	f.leavesOut(f.path, event.SecretValue, key...)
	return nil
}
