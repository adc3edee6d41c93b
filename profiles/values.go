package profiles

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

// parse reads one value of the key, as a flag or a file spells it. It returns
// the value, unless that is only text, and its clean spelling.
func (k *key) parse(s string) (value any, spelling string, err error) {
	if strings.ContainsRune(s, 0) {
		return nil, "", fmt.Errorf("%s holds a NUL character", quote(s))
	}
	word := strings.TrimSpace(s)
	lower := strings.ToLower(word)
	switch k.kind {
	case kindBool:
		return nil, lower, oneOf(lower, []string{"true", "false"})
	case kindChoice:
		return nil, lower, oneOf(lower, k.choices)
	case kindDuration:
		value, err = text.ParseDuration(word)
	case kindSize:
		value, err = text.ParseSize(word)
	case kindCount:
		value, err = parseCount(word)
	case kindCores:
		value, err = parseCores(word)
	case kindPorts:
		value, err = parsePort(word)
	case kindPublish:
		value, err = parsePublish(word)
	case kindTools:
		value, err = parseTools(lower, k.choices)
	case kindPaths:
		word, err = cleanPath(s)
	case kindHosts:
		return nil, lower, notEmpty(word)
	case kindWords:
		err = notEmpty(word)
	case kindLocks:
		err = oneOf(word, append(keyNames(), "*"))
	case kindSecrets:
		value, err = parseSecret(word)
	case kindVariables:
		if name, _, ok := strings.Cut(s, "="); !ok || name == "" {
			err = fmt.Errorf("%s has no variable name; write NAME=VALUE", quote(s))
		}
		word = s
	}
	return value, word, err
}

// quote spells untrusted text of any length for a message.
func quote(s string) string {
	const longest = 120
	if len(s) > longest {
		return strconv.Quote(s[:longest]) + "..."
	}
	return strconv.Quote(s)
}

func notEmpty(s string) error {
	if s == "" {
		return errors.New("the value is empty")
	}
	return nil
}

func oneOf(s string, choices []string) error {
	if slices.Contains(choices, s) {
		return nil
	}
	all := ""
	if len(choices) < 10 {
		all = " The choices are " + strings.Join(choices, ", ")
	}
	if all != "" && text.Similar(s, choices) == "" {
		return fmt.Errorf("unknown value %s.%s", quote(s), all)
	}
	return fmt.Errorf("unknown value %s; did you mean %q?%s", quote(s), text.Nearest(s, choices), all)
}

func parseTools(s string, known []string) ([]string, error) {
	tools := []string{}
	for tool := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ',' || r == ' ' }) {
		if err := oneOf(tool, known); err != nil {
			return nil, err
		}
		if !slices.Contains(tools, tool) {
			tools = append(tools, tool)
		}
	}
	return tools, nil
}

// cleanPath drops what does not change a path's meaning. It keeps "..", whose
// meaning depends on symbolic links.
func cleanPath(s string) (string, error) {
	first, _, _ := strings.Cut(s, "/")
	switch {
	case s == "":
		return "", errors.New(`the path is empty; the workspace is "."`)
	case first != "~" && strings.HasPrefix(first, "~"):
		return "", fmt.Errorf("%s: only ~/ stands for a home folder; give the full path, or start with ./", quote(s))
	}
	parts := strings.Split(s, "/")
	rest := slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" || part == "." })
	switch {
	case len(rest) == 0 && first == "", len(rest) == 0 && first == "~":
		return first + "/", nil
	case len(rest) > 0 && first == "." && !strings.HasPrefix(rest[0], "~"):
		return strings.Join(rest, "/"), nil
	}
	return strings.Join(parts[:1+len(rest)], "/"), nil
}

func parseCount(s string) (int, error) {
	if text.Unlimited(s) {
		return 0, nil
	}
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number from 0 to %d", quote(s), math.MaxInt32)
	}
	return int(n), nil
}

func parseCores(s string) (float64, error) {
	if text.Unlimited(s) {
		return 0, nil
	}
	n, rest, ok := text.CutNumber(s)
	tooFew := n > 0 && n < 0.01
	if !ok || rest != "" || tooFew || n > 1<<16 {
		return 0, fmt.Errorf("%s is not a number of cores from 0.01 to 65536; write it like 2 or 0.5", quote(s))
	}
	return n, nil
}

func parsePort(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s is not a port from 1 to 65535", quote(s))
	}
	return int(n), nil
}

// parsePublish reads [HOST_PORT:]PORT.
func parsePublish(s string) (jail.Port, error) {
	outer, inner, both := strings.Cut(s, ":")
	if !both {
		inner = outer
	}
	host, hostErr := parsePort(outer)
	inside, insideErr := parsePort(inner)
	if hostErr != nil || insideErr != nil {
		return jail.Port{}, fmt.Errorf("%s is not PORT or HOST_PORT:PORT, each from 1 to 65535", quote(s))
	}
	return jail.Port{Host: host, Inside: inside}, nil
}
