package git

import "strings"

// splitCommands splits a shell line into its simple commands, and those into words without
// their quotes. A word spells `x` as $(x) and ${x} as $x. Files that take output are left out.
func splitCommands(line string) [][]string {
	var s splitter
	for line != "" {
		line = s.next(line)
	}
	s.endCommand()
	return s.commands
}

// withDefaults spells each ${x:-y} and ${x:=y} in a line as y, with or without the colon.
func withDefaults(line string) string {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	var out []byte
	var closers []string // what to put for the "}" of each open expansion
	for line != "" {
		piece, rest := line[:1], line[1:]
		if inner, opens := strings.CutPrefix(line, "${"); opens {
			operator := strings.TrimPrefix(strings.TrimLeft(inner, nameCharacters), ":")
			if strings.IndexAny(operator, "-=") == 0 {
				piece, rest, closers = "", operator[1:], append(closers, "")
			} else {
				closers = append(closers, "}")
			}
		} else if last := len(closers) - 1; piece == "}" && last >= 0 {
			piece, closers = closers[last], closers[:last]
		}
		out, line = append(out, piece...), rest
	}
	return string(out)
}

type splitter struct {
	commands [][]string
	words    []string
	word     []byte
	// quoted holds between double quotes, and redirected from > to the end of the next word.
	quoted, redirected bool
}

// next takes a character or a quoted piece off the line, and returns the rest.
func (s *splitter) next(line string) (rest string) {
	piece, rest := line[:1], line[1:]
	switch {
	case piece == `\` && rest != "":
		piece, rest = strings.Trim(rest[:1], "\n"), rest[1:]
	case piece == `"`:
		piece, s.quoted = "", !s.quoted
	case piece == "`":
		piece, rest, _ = strings.Cut(rest, "`")
		piece = s.substitution(piece)
	case strings.HasPrefix(line, "$("):
		piece, rest, _ = strings.Cut(line[2:], ")")
		piece = s.substitution(piece)
	case strings.HasPrefix(line, "${"):
		piece, rest, _ = strings.Cut(line[2:], "}")
		piece = "$" + piece
	case s.quoted:
	case piece == "'":
		piece, rest, _ = strings.Cut(rest, "'")
	case piece == ">":
		s.endWord()
		piece, rest, s.redirected = "", strings.TrimPrefix(rest, "&"), true
	case strings.Contains(" \t<", piece):
		s.endWord()
		piece = ""
	case strings.Contains(";&|()\n", piece):
		s.endCommand()
		piece = ""
	}
	s.word = append(s.word, piece...)
	return rest
}

// substitution notes the commands of a command substitution, and returns its spelling.
func (s *splitter) substitution(inner string) string {
	// The cut ended at the first ")", so one that is nested only starts another command.
	s.commands = append(s.commands, splitCommands(strings.ReplaceAll(inner, "$(", ";"))...)
	inner, _, _ = strings.Cut(inner, "2>")
	return "$(" + strings.Join(strings.Fields(inner), " ") + ")"
}

func (s *splitter) endWord() {
	if len(s.word) == 0 {
		return
	}
	if !s.redirected {
		s.words = append(s.words, string(s.word))
	}
	s.word, s.redirected = nil, false
}

func (s *splitter) endCommand() {
	s.endWord()
	s.commands, s.words = append(s.commands, s.words), nil
}
