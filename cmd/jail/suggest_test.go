package main

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

func TestSuggest(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	denials := []jail.Denial{{Target: "/srv/mixed/api.key"}, {Remedy: jail.Remedy{Flag: "--allow-syscall", Value: "keyctl"}, Routine: true}}
	for fix := range strings.Lines(`--read /srv/data/a
--read /srv/data/b
--read /srv/data/sub
--read /srv/data/sub/c
--read /srv/data-old
--read /srv/mixed/a --read /srv/mixed/b --read /srv/mixed/c
--read /home/me/a --read /home/me/b --read /home/me/c
--read /srv/out/log
--write /srv/out/x --write /srv/out
--allow-host api.example.com
--allow-host api.example.com
--host-port 5432
--memory 512M
--allow-syscall setns,bpf`) {
		for words := range slices.Chunk(strings.Fields(fix), 2) {
			denials = append(denials, jail.Denial{Remedy: jail.Remedy{Flag: words[0], Value: words[1]}})
		}
	}
	want := `to allow what was blocked, if you trust the command with it, add:
  --read /home/me/a --read /home/me/b --read /home/me/c --read /srv/data --read /srv/data-old` +
		` --read /srv/mixed/a --read /srv/mixed/b --read /srv/mixed/c --write /srv/out` +
		` --allow-host api.example.com --host-port 5432 --memory 512M --allow-syscall bpf --allow-syscall setns
or in a profile:
  [files]
  read = ["/home/me/a", "/home/me/b", "/home/me/c", "/srv/data", "/srv/data-old", "/srv/mixed/a", "/srv/mixed/b", "/srv/mixed/c"]
  write = ["/srv/out"]
  [network]
  allow = ["api.example.com"]
  host_ports = [5432]
  [limits]
  memory = "512M"
  [syscalls]
  allow = ["bpf", "setns"]
`
	if got := suggest(denials); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := suggest(denials[:2]); got != "" {
		t.Errorf("with no fix, got %q", got)
	}
}

func FuzzSuggestKeepsAPathAsText(f *testing.F) {
	for _, name := range []string{"a b", "it's", `"\`, "$'x'", "\x1b[2J\n\"'\\", "\xff", "é\u202e", "a --write /"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		path := "/srv/data/x" + name
		got := suggest([]jail.Denial{{Remedy: jail.Remedy{Flag: "--read", Value: path}}})
		lines := strings.Split(got, "\n")
		if joined := strings.Join(lines, ""); text.Printable(joined) != joined {
			t.Fatalf("not printable: %q", got)
		}
		if lines[1] != "  --read "+text.Quote(path) {
			t.Errorf("the flags are %q", lines[1])
		}
		var profile struct{ Files struct{ Read []string } }
		err := toml.Unmarshal([]byte(strings.Join(lines[3:], "\n")), &profile)
		if err != nil || utf8.ValidString(path) && !slices.Equal(profile.Files.Read, []string{path}) {
			t.Errorf("the TOML of %q gives %q, %v", got, profile.Files.Read, err)
		}
	})
}
