package vault

import (
	"bytes"
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// escapeMarks are the bytes that can start another spelling of a character, or a line break.
	escapeMarks = "%\\&\r\n"
	// longestEscape bounds the bytes that one character of an echo takes on average.
	longestEscape = 8
	// fullLine is the length from which a line may be wrapped base64. Ruby's are the shortest.
	fullLine = 60
)

// unescaped appends a text less its escapes and line breaks. A space counts as a plus, as in a URL's query.
func unescaped(to, text []byte) []byte {
	for len(text) > 0 {
		size := 0
		for size < len(text) && !isRespelled[text[size]] {
			size++
		}
		if size > 0 {
			to = append(to, text[:size]...)
		} else {
			to, size = appendNext(to, text)
		}
		text = text[size:]
	}
	return to
}

// isRespelled marks the bytes that unescaped may not copy as they are.
var isRespelled = [256]bool{'%': true, '\\': true, '&': true, '\r': true, '\n': true, ' ': true}

// appendNext appends what the start of a text stands for, which for a line break and its
// indentation is nothing. It returns how many bytes it read.
func appendNext(to, text []byte) (_ []byte, size int) {
	c, size, isByte := readCharacter(text)
	if utf16.IsSurrogate(c) && size < len(text) { // JSON spells a character above U+FFFF as two
		low, length, _ := readCharacter(text[size:])
		if pair := utf16.DecodeRune(c, low); pair != utf8.RuneError {
			c, size = pair, size+length
		}
	}
	switch {
	case c == '\r', c == '\n':
		return to, len(text) - len(bytes.TrimLeft(text[size:], " \t"))
	case c == ' ':
		return append(to, '+'), size
	case isByte:
		return append(to, byte(c)), size
	}
	return utf8.AppendRune(to, c), size
}

// readCharacter reads a text's first byte, or the escape that starts there.
func readCharacter(text []byte) (c rune, size int, isByte bool) {
	c, size, isByte = rune(text[0]), 1, true
	// An escape's own mark may be escaped, as in %252F.
	for range longestEscape {
		next, length, nextIsByte := readEscape(c, text[size:])
		if length == 0 {
			break
		}
		c, size, isByte = next, size+length, nextIsByte
	}
	return c, size, isByte
}

// readEscape reads what follows the mark of an escape in URLs, JSON, C or HTML. Its size is 0 if that is none.
func readEscape(mark rune, rest []byte) (c rune, size int, isByte bool) {
	if len(rest) == 0 {
		return 0, 0, false
	}
	switch mark {
	case '%':
		c, size = readHex(rest, 0, 2)
		return c, size, true
	case '\\':
		return readBackslashed(rest)
	case '&':
		const longestName = len("#x10FFFF;")
		size = bytes.IndexByte(rest[:min(len(rest), longestName)], ';') + 1
		if size == 0 {
			return 0, 0, false
		}
		if meant := html.UnescapeString("&" + string(rest[:size])); utf8.RuneCountInString(meant) == 1 {
			c, _ = utf8.DecodeRuneInString(meant)
			return c, size, false
		}
	}
	return 0, 0, false
}

func readBackslashed(rest []byte) (c rune, size int, isByte bool) {
	switch first := rest[0]; {
	case first == 'u':
		c, size = readHex(rest, 1, 5)
		return c, size, false
	case first == 'x':
		c, size = readHex(rest, 1, 3)
		return c, size, true
	case first == 'n', first == 'r':
		return '\n', 1, true
	case strings.IndexByte(digits+lower+upper, first) < 0:
		return rune(first), 1, true
	}
	return 0, 0, false
}

func readHex(text []byte, start, end int) (c rune, size int) {
	if len(text) < end {
		return 0, 0
	}
	n, err := strconv.ParseUint(string(text[start:end]), 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(n), end
}

// overwriteEscaped puts a needle's stand-in wherever a text spells it with escapes or line
// breaks, which stay. plain is the text unescaped.
func (n needle) overwriteEscaped(text, plain []byte) {
	var piece []byte
	for at := 0; ; { // the place in plain at which text now starts
		start := bytes.Index(plain[at:], n.plain)
		if start < 0 {
			return
		}
		start += at
		for standIn := n.standIn; at < start+len(n.plain); {
			var size int
			piece, size = appendNext(piece[:0], text)
			if at >= start && len(piece) > 0 {
				used := copy(text[:size], standIn)
				copy(text[used:size], strings.Repeat("x", size))
				standIn = standIn[used:]
			}
			text, at = text[size:], at+len(piece)
		}
	}
}

// wrapped returns how many bytes at the end of b could be base64 that goes on in the next line:
// the last word, and the full lines before it.
func (s *Redactor) wrapped(b []byte) int {
	rest := b[:len(b)-s.word(b)]
	for len(b)-len(rest) < s.reach() {
		unindented := bytes.TrimRight(rest, " \t")
		line := bytes.TrimRight(unindented, "\r\n")
		word := s.word(line)
		if len(line) == len(unindented) || word < min(fullLine, s.reach()) {
			break
		}
		rest = line[:len(line)-word]
	}
	return min(len(b)-len(rest), s.reach())
}
