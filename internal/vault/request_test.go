package vault

import (
	"bufio"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
)

func allowed(t testing.TB, rule, line string, header ...string) bool {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: a\r\n" + strings.Join(header, "") + "\r\n")))
	if err != nil {
		return false
	}
	v := new(Vault)
	if _, err := v.Lend(Grant{Allow: []string{rule}}, token); err != nil {
		t.Fatal(err)
	}
	return v.Loans()[0].Allows(r)
}

func TestRequestsAreJudgedAsAnyServerReadsThem(t *testing.T) {
	for rule, cases := range map[string][2][]string{
		"GET /repos/*": {
			{"GET /repos/", "GET /repos/a/b?x=../..", "HEAD /repos/a", "GET /repos/@scope%2fname", "GET /%72epos/a", "GET /repos/a..b", "GET /repos/100%25", "GET /repos/caf%C3%A9", "GET /repos/a;v=1"},
			{
				"POST /repos/a", "get /repos/a", "GET /repos", "GET /reposx/a", "GET /Repos/a", "GET //repos/a", "GET /admin?/repos/a", "GET /repos%2fa",
				"GET /repos/../admin", "GET /repos/%2e%2e/admin", "GET /repos/.%2E/admin", "GET /repos/..%2fadmin", "GET /repos/%252e%252e/admin",
				"GET /repos/%25252e%25252e/admin", "GET /repos/..;/admin", `GET /repos/..\admin`, "GET /repos/..%5cadmin", "GET /repos/..%20/admin",
				"GET /repos/%c0%ae%c0%ae/admin", "GET /repos/%ef%bc%8e%ef%bc%8e/admin", "GET /repos/%25u002e%25u002e/admin", "GET /repos/a%00", "GET /repos/..",
				"GET /repos/a?_method=DELETE", "GET /repos/a?x=1;%5Fmethod=DELETE", "GET /repos/" + strings.Repeat("a", maxPath),
				"GET /repos/a?.method=DELETE", "GET /repos/a?+_method=DELETE", "GET /repos/a?%20%2Emethod=DELETE", "GET /repos/a?_method%00x=DELETE",
				"GET /repos/a?_method[]=DELETE",
			},
		},
		"post /repos/*/issues": {
			{"POST /repos/a/issues"},
			{"POST /repos/a/b/issues", "POST /repos/a%2fb/issues", "POST /repos//issues", "POST /repos/a%3f/issues", "POST /repos/a;/issues", "POST /repos/a/issues/1"},
		},
		"GET /projects/a%2Fb/*": {{"GET /projects/a%2fb/x"}, {"GET /projects/a/b/x", "GET /projects/a%2fc/x"}},
		"* /a/*.tgz":            {{"PUT /a/x.tgz"}, {"PUT /a/x.zip", "PUT /a/b/x.tgz", "TRACE /a/x.tgz"}},
		"GET /":                 {{"GET /", "GET /?a", "GET /?method=a&payment_method=b&a.method=c&a[_method]=d"}, {"GET /a"}},
	} {
		for i, want := range []bool{true, false} {
			for _, line := range cases[i] {
				if allowed(t, rule, line) != want {
					t.Errorf("%q allows %.60q: %v", rule, line, !want)
				}
			}
		}
	}
	for _, header := range []string{"X-HTTP-Method-Override: DELETE\r\n", "x_original_url: /admin\r\n", "X.HTTP.Method.Override: DELETE\r\n", "X~Original~Url: /admin\r\n"} {
		if allowed(t, "GET /repos/*", "GET /repos/a", header) {
			t.Errorf("a request with %q is allowed", header)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, rule := range []string{"", "GET", "/a", "GET a", "GET https://example.com/a", "GOT /a", "GET /a b", "GET /a?b", "GET /a/../b", "GET /%zz", "GET /a/**", "GET /" + strings.Repeat("a", maxRule)} {
		if _, err := ParseRequest(rule); err == nil {
			t.Errorf("%.40q is taken", rule)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{"/repos/a", "/repos/%2e%2e/x", "/repos/a%252f..", `/repos/.\..`} {
		f.Add("GET /repos/*", seed)
	}
	f.Fuzz(func(t *testing.T, rule, escaped string) {
		if r, err := ParseRequest(rule); err == nil {
			r.allows("GET", escaped)
		}
		if r, _ := ParseRequest("GET /repos/*"); !r.allows("GET", escaped) {
			return
		}
		for read, err := escaped, error(nil); err == nil; {
			if cleaned := path.Clean(strings.ReplaceAll(read, `\`, "/")) + "/"; strings.HasPrefix(read, "/repos/") && !strings.HasPrefix(cleaned, "/repos/") {
				t.Fatalf("%q is allowed, and leads to %q", escaped, cleaned)
			}
			before := read
			if read, err = url.PathUnescape(read); read == before {
				break
			}
		}
	})
}
