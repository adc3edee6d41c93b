package evidence

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// mostWords bounds what is taken from a command line, which may hold a whole script.
const mostWords = 4096

// words splits a command line as a shell roughly would.
func words(args []string, home string) (found []string) {
	for word := range strings.FieldsFuncSeq(strings.Join(args, " "), func(r rune) bool { return strings.ContainsRune(" \t\n=<>;|&()`", r) }) {
		word = strings.ReplaceAll(strings.ReplaceAll(word, `"`, ""), "'", "")
		for _, spelling := range []string{"~/", "$HOME/", "${HOME}/"} {
			if rest, ok := strings.CutPrefix(word, spelling); ok {
				word = home + "/" + rest
			}
		}
		found = append(found, word)
		if len(found) == mostWords {
			break
		}
	}
	return found
}

// NamedPaths returns the absolute path that each word of a command line would be. A user means
// what they name, where a program may only probe.
func NamedPaths(args []string, dir, home string) (named []string) {
	for _, word := range words(args, home) {
		named = append(named, filepath.Clean(paths.From(dir, word)))
	}
	return named
}

// MeantPaths is NamedPaths, less the relative ones that may start from another directory. What
// follows a ! may be meant to fail.
func MeantPaths(args []string, dir, home string) (meant []string) {
	hasMoved := false
	for _, word := range words(args, home) {
		if word == "!" {
			break
		}
		hasMoved = hasMoved || slices.Contains([]string{"cd", "pushd", "-C"}, word)
		if filepath.IsAbs(word) || !hasMoved {
			meant = append(meant, filepath.Clean(paths.From(dir, word)))
		}
	}
	return meant
}

// Backgrounds reports whether a command line starts something in the background, and does not end it.
func Backgrounds(args []string) bool {
	others := strings.NewReplacer("&&", "", ">&", "", "<&", "", "&>", "", "|&", "")
	line, all := others.Replace(strings.Join(args, " ")+"\n"), words(args, "")
	starts := strings.Contains(line, "& ") || strings.Contains(line, "&\n") || slices.Contains(all, "setsid")
	return starts && !slices.ContainsFunc(all, func(word string) bool { return strings.Contains(word, "kill") })
}

// staleChecks are the words with which a tool looks for newer versions, and succeeds with only
// its cache. variable is how jail keeps it to that.
var staleChecks = []struct{ tool, word, variable string }{
	{"npm", "outdated", "npm_config_prefer_offline"},
	{"pnpm", "outdated", "npm_config_prefer_offline"},
	{"uv", "--outdated", "UV_OFFLINE"},
}

// StaleCheck returns the tool with which a command line makes such a check, or "".
func StaleCheck(args []string, env map[string]string) string {
	all := words(args, "")
	for _, check := range staleChecks {
		at := slices.IndexFunc(all, func(word string) bool { return filepath.Base(word) == check.tool })
		if at >= 0 && env[check.variable] != "" && slices.Contains(all[at:], check.word) {
			return check.tool
		}
	}
	return ""
}

// NamedVariables lists the variables that a command line expands, and does not set.
func NamedVariables(args []string) (names []string) {
	const inName = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
	line := strings.Join(args, " ")
	for _, rest := range strings.SplitN(line, "$", mostWords)[1:] {
		rest = strings.TrimPrefix(rest, "{")
		name := rest[:len(rest)-len(strings.TrimLeft(rest, inName))]
		if name != "" && !slices.Contains(names, name) && !strings.Contains(line, name+"=") {
			names = append(names, name)
		}
	}
	return names
}
