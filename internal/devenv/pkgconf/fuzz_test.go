package pkgconf

import (
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// The planted credential is the fuzzer's text with a mark at each end, so that
// keeping either end of it shows.
func FuzzCredentialsStayOut(f *testing.F) {
	for _, seed := range []string{"", "a@b", "a/b", "a#b;c", "a?b", "a:b", "%zz", "${HOME}", "</x> \"'\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const mark = "PLANTED"
		secret := mark + text + mark
		login := "me:" + url.QueryEscape(secret)
		// People do not escape what their file's syntax lets through.
		if !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,|"'`, r) }) {
			login = "me:" + secret
		}
		const host = "mirror.example.com"
		registry := "https://" + login + "@" + host + "/a"
		quoted := strconv.Quote(secret)
		for file, content := range map[string]string{
			".npmrc":               "registry=" + registry + "\n@corp:registry=\"" + registry + "\"\n//" + host + "/:_authToken=" + quoted,
			".config/pip/pip.conf": "[global]\nindex-url = " + registry + "\nextra-index-url =\n  https://" + host + "/?token=" + url.QueryEscape(secret),
			".cargo/config.toml":   "[registries.corp]\nindex = 'sparse+" + registry + "'\ntoken = " + quoted,
			".config/uv/uv.toml":   "[[index]]\nurl = '" + registry + "'\npassword = " + quoted,
			".config/go/env":       "GOPROXY=" + registry + "," + login + "@" + host + "|direct",
			".m2/settings.xml": "<settings><mirrors><mirror><url>" + html.EscapeString(registry) + "</url></mirror></mirrors>" +
				"<servers><server><password>" + html.EscapeString(secret) + "</password></server></servers></settings>",
		} {
			u, _ := newUser(t, map[string]string{file: content})
			u.Whole = true
			s := Online(u)
			if all := fmt.Sprint(s); strings.Contains(all, mark) {
				t.Errorf("%s: the credential is left in %s", file, all)
			} else if len(s.Registries)+len(s.Problems) == 0 {
				t.Errorf("%s was not read", file)
			}
		}
	})
}
