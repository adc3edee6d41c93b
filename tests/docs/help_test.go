package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/text"
)

// foreignFlags are the other programs' flags that the manual names on their own.
var foreignFlags = []string{
	"--add-dir", "--force", "--force-with-lease", "--ignore-scripts", "--include-directories", "--max-old-space-size", "--mirror", "--no-sandbox", "--no-sandbox-cleanup",
	"--reference", "--security-opt", "--shared", "--unshare-all",
}

var (
	flagInHelp   = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)`)
	flagInManual = regexp.MustCompile(`(?:^|[ \[|])(--[a-z][a-z-]*|-[a-z]\b)`)
)

// A usage is what --help says of one command.
type usage struct {
	// flags maps each long flag to its short form, if any.
	flags       map[string]string
	subcommands []string
	// takesOperands says that a word after it need not be a subcommand.
	takesOperands bool
}

func (u usage) has(flag string) bool {
	for long, short := range u.flags {
		if flag == long || flag == short {
			return true
		}
	}
	return false
}

// readHelp adds a command, such as "jail hook", and all below it to usages.
func readHelp(w *jailtest.World, command string, usages map[string]usage) {
	help := w.Bare(append(strings.Fields(command), "--help")...).OK().Stdout
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	u := usage{flags: map[string]string{}, subcommands: text.Subcommands(help)}
	u.takesOperands = len(u.subcommands) == 0 || command == "jail hook"
	for _, match := range flagInHelp.FindAllStringSubmatch(flags, -1) {
		u.flags[match[2]] = match[1]
	}
	for _, name := range u.subcommands {
		readHelp(w, command+" "+name, usages)
	}
	usages[command] = u
}

// code returns the page's code spans, its commands, and the flags in its messages.
func (p page) code() (pieces []string) {
	for _, span := range spanPattern.FindAllStringSubmatch(p.prose, -1) {
		pieces = append(pieces, strings.Join(strings.Fields(strings.ReplaceAll(span[1], `\|`, "|")), " "))
	}
	for _, b := range p.blocks {
		for line := range strings.Lines(b.text) {
			if command, prompted := strings.CutPrefix(line, "$ "); prompted || b.language == "sh" {
				command, _, _ = strings.Cut(command, " #")
				pieces = append(pieces, strings.TrimSpace(command))
			} else if _, flags, ok := strings.Cut(line, ": --"); ok && strings.HasPrefix(line, "jail: ") {
				pieces = append(pieces, "--"+strings.TrimSpace(flags))
			}
		}
	}
	return pieces
}

// ownFlags returns the flags in a piece of code that are meant for jail.
func ownFlags(piece string) (flags []string) {
	if !strings.HasPrefix(piece, "jail ") && !strings.HasPrefix(piece, "-") {
		return nil
	}
	for _, end := range []string{" -- ", " | ", " '", ` "`} {
		piece, _, _ = strings.Cut(piece, end)
	}
	for _, match := range flagInManual.FindAllStringSubmatch(piece, -1) {
		flags = append(flags, match[1])
	}
	return flags
}

func TestHelpAndManualAgree(t *testing.T) {
	usages := map[string]usage{}
	readHelp(jailtest.New(t), "jail", usages)
	if !usages["jail run"].has("--allow-host") || !usages["jail hook install"].has("-p") {
		t.Fatalf("--help was misread: %v", usages)
	}
	named := map[string]bool{"jail help": true, "--help": true}
	for _, p := range manual(t) {
		for _, piece := range p.code() {
			command := commandIn(t, p, piece, usages, named)
			for _, flag := range ownFlags(piece) {
				named[flag] = true
				if command != "" && !usages[command].has(flag) {
					t.Errorf("%s: `%s`: %s has no flag %s", p.name, piece, command, flag)
				} else if command == "" && !isFlagOfAny(usages, flag) {
					t.Errorf("%s: `%s`: jail has no flag %s; if it is another program's, add it to foreignFlags", p.name, piece, flag)
				}
			}
		}
	}
	for command, u := range usages {
		if strings.HasPrefix(command, "jail completion ") { // one for each shell
			continue
		}
		if !named[command] {
			t.Errorf("the manual does not name %s", command)
		}
		for long, short := range u.flags {
			if !named[long] && !named[short] {
				t.Errorf("the manual does not name %s of %s", long, command)
			}
		}
	}
}

// commandIn returns the command of jail's that a piece of code starts with, if
// any, and records it as named.
func commandIn(t *testing.T, p page, piece string, usages map[string]usage, named map[string]bool) string {
	words := strings.Fields(piece)
	if len(words) == 0 || words[0] != "jail" {
		return ""
	}
	command := "jail"
	for _, word := range words[1:] {
		named[command] = true
		if u := usages[command]; !slices.Contains(u.subcommands, word) {
			if !u.takesOperands && !strings.HasPrefix(word, "-") {
				t.Errorf("%s: `%s`: %s has no subcommand %s", p.name, piece, command, word)
			}
			break
		}
		command += " " + word
	}
	named[command] = true
	return command
}

func isFlagOfAny(usages map[string]usage, flag string) bool {
	for _, u := range usages {
		if u.has(flag) {
			return true
		}
	}
	return !strings.HasPrefix(flag, "--") || slices.Contains(foreignFlags, flag)
}
