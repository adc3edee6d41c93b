package profiles

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/jail/jail/internal/text"
)

// setting reads the value of an ordinary key.
func (r *reader) setting(b *block, k *key, node *unstable.Node) error {
	if k.kind < kindTools {
		return r.entry(b, k, node)
	}
	if node.Kind != unstable.Array {
		return k.wrongType(node)
	}
	var tools []string
	for items := node.Children(); items.Next(); {
		item := items.Node()
		r.moveTo(int(item.Raw.Offset))
		if k.addsUp() {
			if err := r.entry(b, k, item); err != nil {
				return err
			}
		} else if item.Kind != unstable.String {
			return k.wrongType(item)
		} else {
			tools = append(tools, string(item.Data))
		}
	}
	if k.addsUp() {
		return nil
	}
	return r.add(b, k, strings.Join(tools, ","))
}

// entry reads a single value, or one item of a list.
func (r *reader) entry(b *block, k *key, node *unstable.Node) error {
	value := scalar(node)
	namesVariable := strings.HasPrefix(value, "$") || strings.Contains(value, "${")
	switch {
	case !k.takes(node.Kind, value):
		return k.wrongType(node)
	case k.name == "files.unprotect" && !strings.Contains(filepath.Dir(value), "*") && !strings.Contains(value, "$"):
	case k.kind == kindPaths && strings.Contains(value, "*"):
		return fmt.Errorf("%s: %s: patterns are not supported; name each file or folder", k.name, quote(value))
	case k.kind == kindPaths && namesVariable:
		return fmt.Errorf("%s: %s: variables are not expanded; for the home folder write ~/", k.name, quote(value))
	}
	return r.add(b, k, value)
}

func (r *reader) add(b *block, k *key, value string) error {
	parsed, spelling, err := k.parse(value)
	s := Setting{Key: k.name, Value: spelling, Origin: r.origin()}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", k.name, err)
	case k.name == "version" && parsed.(int) > formatVersion:
		return fmt.Errorf("this file has version %s of the format, and this jail reads version %d; upgrade jail", value, formatVersion)
	case k.name == "version":
	case k.name == "extends":
		b.extends = s
		return notEmpty(spelling)
	default:
		b.settings = append(b.settings, s)
		return r.count()
	}
	return nil
}

// count adds an entry to the file's total.
func (r *reader) count() error {
	r.entries++
	if r.entries > maxEntries {
		return fmt.Errorf("a file can hold at most %d entries; name folders in place of their files", maxEntries)
	}
	return nil
}

// variable reads one entry of env.set.
func (r *reader) variable(b *block, name string, node *unstable.Node) error {
	switch {
	case name == "" || strings.Contains(name, "="):
		return fmt.Errorf("env.set: %s cannot name a variable", quote(name))
	case node.Kind == unstable.Array || node.Kind == unstable.InlineTable:
		return fmt.Errorf("env.set: %s must be text, not %s", quote(name), describe(node))
	}
	return r.add(b, lookup("env.set"), name+"="+scalar(node))
}

// scalar returns a single value as text, with numbers in plain decimal.
func scalar(node *unstable.Node) string {
	value := string(node.Data)
	switch node.Kind {
	case unstable.Integer:
		if n, err := strconv.ParseInt(value, 0, 64); err == nil {
			return strconv.FormatInt(n, 10)
		}
	case unstable.Float:
		return strings.TrimPrefix(strings.ReplaceAll(value, "_", ""), "+")
	}
	return value
}

// takes reports whether a TOML type can hold a value, or an item, of the key.
func (k *key) takes(t unstable.Kind, value string) bool {
	saysUnlimited := t == unstable.String && value != "0" && text.Unlimited(value)
	switch k.kind {
	case kindBool:
		return t == unstable.Bool
	case kindCount:
		return t == unstable.Integer || saysUnlimited
	case kindCores:
		return t == unstable.Integer || t == unstable.Float || saysUnlimited
	case kindDuration:
		return t == unstable.Integer || t == unstable.Float || t == unstable.String
	case kindSize, kindPorts, kindPublish:
		return t == unstable.Integer || t == unstable.String
	}
	return t == unstable.String
}

func (k *key) wrongType(node *unstable.Node) error {
	return fmt.Errorf("%s has the wrong type: found %s, expected a value like %s", k.name, describe(node), k.example())
}

func (k *key) example() string {
	switch k.kind {
	case kindBool:
		return "true"
	case kindChoice:
		return strconv.Quote(k.choices[0])
	case kindDuration:
		return `"10m"`
	case kindSize:
		return `"256M"`
	case kindCount, kindCores:
		return "1"
	case kindText:
		return `"dev"`
	case kindPorts, kindPublish:
		return "[3000, 8080]"
	case kindSecrets:
		return `[{ name = "API_TOKEN", hosts = ["api.example.com"] }]`
	case kindRules:
		return `[{ match = "terraform destroy", action = "deny" }]`
	}
	return `["one", "two"]`
}

func describe(node *unstable.Node) string {
	switch node.Kind {
	case unstable.String:
		return "the text " + quote(string(node.Data))
	case unstable.Bool:
		return string(node.Data)
	case unstable.Integer, unstable.Float:
		return "a number"
	case unstable.Array:
		return "a list"
	case unstable.InlineTable:
		return "a table"
	}
	return "a date or time"
}
