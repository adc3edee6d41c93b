package profiles

import "testing"

func TestPathSpellings(t *testing.T) {
	for s, want := range map[string]string{
		".": ".", "./": ".", "/": "/", "//": "/", "~": "~/", "~/": "~/", "~/a/": "~/a", "./a//b/./": "a/b",
		"./~/a": "./~/a", "link/../a": "link/../a", "../a": "../a", "/a/": "/a", " a ": " a ",
	} {
		if got, err := cleanPath(s); got != want || err != nil {
			t.Errorf("%q is %q, %v; want %q", s, got, err, want)
		}
	}
}
