package git

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

var configs = []string{
	"[user]\n\tname = A  B \n\temail=\"a@example.com\" # why\n",
	"\ufeff[Core]\r\n\tHooksPath = x\r\n\tbare\r\n",
	"[core] fsmonitor = on the same line\n[remote \"Or\\\"ig.in\"]url = a;b\n",
	"[a.B]\nk = \"  kept ; \" dropped ; gone\nj = one \\\n  two\\n\\t\\\\\n",
	"; only\n# comments\n[empty]\n[x]\ny =\nz = last",
}

func listing(settings []Setting) (lines []string) {
	for _, s := range settings {
		lines = append(lines, strings.Replace(s.Key(), "*", s.Subsection, 1)+"\n"+s.Value)
	}
	return lines
}

func TestParseAgreesWithGit(t *testing.T) {
	git, file := jailtest.Need(t, "git"), t.TempDir()+"/config"
	for _, config := range append(configs, "[x]\ny = \"open\n", "[x\n", "[x]\ny = \\q\n", "[x]\n=y\n") {
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command(git, "config", "-f", file, "-lz").Output()
		want := strings.Split(strings.TrimSuffix(strings.ReplaceAll(string(out), "bare\x00", "bare\ntrue\x00"), "\x00"), "\x00")
		if got, ok := Parse(config); ok != (err == nil) || ok && !slices.Equal(listing(got), want) {
			t.Errorf("%q: got %q (%v), git has %q (%v)", config, listing(got), ok, want, err)
		}
	}
}

func FuzzFormatKeepsWhatParseRead(f *testing.F) {
	for _, config := range configs {
		f.Add(config)
	}
	f.Fuzz(func(t *testing.T, config string) {
		first, _ := Parse(config)
		if again, ok := Parse(Format(first)); !ok || !slices.Equal(first, again) {
			t.Errorf("%+v became %+v", first, again)
		}
	})
}

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		want          bool
	}{
		{"/a/**", "/a/b/.git", true}, {"/a/**", "/ab/.git", false}, {"**/w/**", "/a/w/x/.git", true},
		{"/a/*/.git", "/a/b/c/.git", false}, {"https://example.com/**", "https://example.com/o/r", true},
	} {
		if got := match(test.pattern, test.name); got != test.want {
			t.Errorf("match(%q, %q) = %v", test.pattern, test.name, got)
		}
	}
}
