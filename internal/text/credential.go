package text

import (
	"path/filepath"
	"slices"
	"strings"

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
	return hasToken || hasURLWithPassword(s) || slices.ContainsFunc(credentialMarks, func(mark string) bool { return strings.Contains(lower, mark) })
}

// isListOfPaths tells /src/tokenizer:/lib from a setting named token.
func isListOfPaths(s string) bool { return filepath.IsAbs(s) && !strings.ContainsAny(s, "=@ \n") }

// hasURLWithPassword knows every scheme, such as that of a database.
func hasURLWithPassword(s string) bool {
	for _, rest := range strings.Split(s, "://")[1:] {
		user, _, hasUser := strings.Cut(rest[:strings.IndexAny(rest+"/", "/ \t\n")], "@")
		if _, password, _ := strings.Cut(user, ":"); hasUser && password != "" && !strings.HasPrefix(password, "${") {
			return true
		}
	}
	return false
}
