//go:build slow

package hints

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestAToolThatLacksAPackageGetsRegistries(t *testing.T) {
	const sum = " h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n"
	for program, test := range map[string]struct {
		files map[string]string
		// lacks fails for want of a package, and other for another cause.
		lacks []string
		other string
	}{
		"npm": {
			map[string]string{"package.json": `{"scripts": {"postinstall": "false"}}`},
			[]string{"npm install x", "true; npx -y x"}, "npm install",
		},
		"go": {
			map[string]string{
				"go.mod": "module a\ngo 1.22\nrequire example.com/x v1.0.0\n", "go.sum": "example.com/x v1.0.0" + sum + "example.com/x v1.0.0/go.mod" + sum,
				"a.go": `package a; import _ "example.com/x"`, "broken/b.go": "package b; var",
			},
			[]string{"go get example.com/y", "true; go build"}, "go build ./broken",
		},
		"cargo": {
			map[string]string{
				"Cargo.toml": "[package]\nname = 'a'\nversion = '0.1.0'\n[dependencies]\nx = '1'\n[workspace]\nexclude = ['broken']", "src/lib.rs": "",
				"broken/Cargo.toml": "[package]\nname = 'b'\nversion = '0.1.0'\n", "broken/src/lib.rs": "fn",
			},
			[]string{"cargo build", "cargo fetch"}, "cargo build --manifest-path broken/Cargo.toml",
		},
		"python3": {
			nil,
			[]string{"true; /usr/bin/python3 -m pip download -i https://pip.example.com x"}, "/usr/bin/python3 -m pip download ./missing",
		},
	} {
		t.Run(program, func(t *testing.T) {
			w := jailtest.New(t)
			w.Need(program)
			for name, content := range test.files {
				w.Write(name, content)
			}
			for _, script := range test.lacks {
				w.Inside(script).Fails().Says("to allow it: --registries\n").Omits("--allow-host")
			}
			w.Inside(test.other).Fails().Omits("jail: blocked")
		})
	}
}
