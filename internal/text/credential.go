package text

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/jail/jail/internal/names"
)

// credentialMarks, in lower case, come before a credential or begin a well-known kind.
// They are those that no setting's name gives away.
var credentialMarks = []string{
	" pass:", "enc_pass=", "authorization:", "bearer ", "<password>", "<passphrase>", "private key-----",
	"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "sk-ant-", "/t/tk-",
}

// HoldsCredential reports whether a value, or a file of settings, seems to hold a credential.
func HoldsCredential(s string) bool {
	if isListOfPaths(s) {
		return false
	}
	_, hasToken := names.WithoutTokens(s)
	lower := strings.ToLower(s)
	return hasToken || slices.ContainsFunc(credentialMarks, func(mark string) bool { return strings.Contains(lower, mark) })
}

// isListOfPaths tells /src/tokenizer:/lib from a setting named token.
func isListOfPaths(s string) bool { return filepath.IsAbs(s) && !strings.ContainsAny(s, "=@ \n") }

// MayHoldCredential is HoldsCredential for a value whose meaning jail does not know. It also
// counts a long random word, a login, and an option or a field that is named like a secret.
func MayHoldCredential(s string) bool {
	if HoldsCredential(s) || hasPasswordOption(s) {
		return true
	}
	endsWord := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	if !isListOfPaths(s) && slices.ContainsFunc(strings.FieldsFunc(s, endsWord), looksRandom) {
		return true
	}
	words := strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'?&;,`, r) })
	for i, word := range words {
		name, _, assigns := strings.Cut(strings.Replace(word+" ", ": ", "=", 1), "=")
		isOption := word[0] == '-' && !strings.Contains(word, ":")
		takesValue := assigns || isOption || word == "sshpass"
		if takesValue && names.SuggestsSecret(strings.TrimSpace(name)) {
			return true
		}
		isUser := strings.HasPrefix(word, "-u") || slices.Contains([]string{"-u", "--user"}, words[max(i-1, 0)])
		if isUser && strings.Contains(word, ":") {
			return true
		}
	}
	return false
}

// looksRandom reports whether a word is a UUID, has a long run of letters and digits, or
// changes case more often than names do.
func looksRandom(word string) bool {
	const shortestKey, uuidLength = 16, 36
	if len(word) == uuidLength && strings.Trim(strings.ToLower(word), "0123456789abcdef-") == "" {
		return true
	}
	changes := 0
	for i := 1; i < len(word); i++ {
		if unicode.IsLower(rune(word[i-1])) && unicode.IsUpper(rune(word[i])) {
			changes++
		}
	}
	if len(word) >= shortestKey && changes*5 > len(word) {
		return true
	}
	return slices.ContainsFunc(strings.FieldsFunc(word, func(r rune) bool { return r == '-' || r == '_' }), func(run string) bool {
		return len(run) >= shortestKey && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
	})
}

// IsSwitch reports whether a value only says yes or no.
func IsSwitch(value string) bool {
	return slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "1", "0"}, strings.ToLower(value))
}
