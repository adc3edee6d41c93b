package pkgconf

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// newUser makes a home with the given files and a workspace at ~/project. In
// env, ~ stands for the home. A content that starts with "->" makes a link.
func newUser(t *testing.T, files map[string]string, env ...string) (User, string) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		path := filepath.Join(home, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, ok := strings.CutPrefix(content, "->"); ok && err == nil {
			err = os.Symlink(filepath.Join(home, target), path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// The host's own /etc/pip.conf stays out, unless a test is about pip.
	u := User{Environ: []string{"HOME=" + home}, Untrusted: []string{home + "/project", "/etc"}, CopyTo: "/copies"}
	u.Passed = func(name string) bool { return name == "PASSED" }
	for _, entry := range env {
		u.Environ = append(u.Environ, strings.ReplaceAll(entry, "~", home))
	}
	return u, home
}

var samples = []struct {
	file, content string
	replaced      Default
	registries    string
	kept          []string
}{
	{".npmrc", `; registry=https://old.example.com
registry = https://me:se#cret@npm.example.com/a/ ; ours
@corp:registry="https://${HOST}/${TOKEN}/@corp"
//npm.example.com/:_authToken=secret
//npm.example.com/a/:_authToken=${PASSED}
//npm.example.com/b/:_authToken=${TOKEN}
_auth=secret
https-proxy=http://me:secret@proxy.example.com
`, Npm, "https://corp.example.com/${TOKEN}/@corp https://npm.example.com/a/",
		[]string{`registry="https://npm.example.com/a/"`, `/a/:_authToken="${PASSED}"`}},

	{".config/go/env", "GOPROXY=https://me:secret@go.example.com|b.example.com,direct\nGOPRIVATE=corp.example.com\nGOSUMDB=sum.example.com+key\nGOAUTH=secret\n",
		GoProxy, "https://b.example.com https://go.example.com https://sum.example.com",
		[]string{"GOPROXY:https://go.example.com|https://b.example.com,direct", "GOPRIVATE:corp.example.com"}},

	{".config/pip/pip.conf", `[install]
Index_URL: https://me:se/cret@py.example.com/simple
[global]
index-url = https://old.example.com
extra-index-url =
    https://a.example.com/simple?token=secret
    # https://old.example.com
    https://secret@b.example.com:8443
client-cert = /secret.pem
`, Pip, "https://a.example.com/simple https://b.example.com:8443 https://py.example.com/simple",
		[]string{"PIP_INDEX_URL:https://py.example.com/simple"}},

	{".cargo/config.toml", `[source.crates-io]
replace-with = "corp"
[registries.corp]
index = "sparse+https://me:secret@rs.example.com/"
token = "secret"
[env]
KEY = "secret"
`, Cargo, "sparse+https://rs.example.com/", []string{"replace-with = 'corp'", "index = 'sparse+https://rs.example.com/'"}},

	{".m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?>
<settings xmlns="http://example.com/SETTINGS/1.0.0">
  <!-- secret -->
  <servers>
    <server><id>a</id><username>me</username><password>secret</password></server>
    <server><id>b</id><username>me</username><password>${env.PASSED}</password><passphrase>secret</passphrase></server>
  </servers>
  <proxies><proxy><password>secret</password></proxy></proxies>
  <mirrors><mirror><id>a</id><mirrorOf>*, !b</mirrorOf><url>
    https://me:secret@mvn.example.com/m2
  </url></mirror></mirrors>
  <profiles><profile><id>p</id><properties><gpg.passphrase>secret</gpg.passphrase></properties>
    <repositories><repository><id>b</id><url>https://${env.HOST}/m2</url></repository></repositories>
  </profile></profiles>
</settings>
`, Maven, "https://corp.example.com/m2 https://mvn.example.com/m2",
		[]string{"<url>https://mvn.example.com/m2</url>", "<password>${env.PASSED}</password>", "<id>p</id>"}},
}

func asUTF16(s string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestSettingsWithoutCredentials(t *testing.T) {
	for _, c := range samples {
		for form, content := range map[string]string{
			"clean":          c.content,
			"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(c.content, "\n", "\r\n"),
			"UTF-16":         asUTF16(c.content),
			"no last break":  strings.TrimSpace(c.content),
			"trailing space": strings.ReplaceAll(c.content, "\n", " \t\n"),
		} {
			u, _ := newUser(t, map[string]string{c.file: content}, "HOST=corp.example.com", "TOKEN=secret")
			s := Online(u)
			all := fmt.Sprint(s.Env, slices.Collect(maps.Values(s.Files)))
			if got := strings.Join(slices.Sorted(slices.Values(s.Registries)), " "); got != c.registries || !s.Replaced[c.replaced] || s.Problems != nil {
				t.Errorf("%s, %s: got %s, %v, %q", c.file, form, got, s.Replaced, s.Problems)
			}
			if strings.Contains(all, "cret") || strings.Contains(all, "me:") || strings.Contains(all, "/b/:_authToken") {
				t.Errorf("%s, %s: a credential is left in %s", c.file, form, all)
			}
			for _, want := range c.kept {
				if !strings.Contains(all, want) {
					t.Errorf("%s, %s: want %s in %s", c.file, form, want, all)
				}
			}
		}
	}
}

func TestVariablesBeatFiles(t *testing.T) {
	u, _ := newUser(t, map[string]string{samples[1].file: samples[1].content, samples[2].file: samples[2].content},
		"GOPROXY=off", "PIP_INDEX_URL=http://me:secret@127.0.0.1:3141/", "NPM_CONFIG_REGISTRY=https://npm.example.com", "npm_config__auth=secret")
	env := Online(u).Env
	for name, want := range map[string]string{
		"GOPROXY": "off", "PIP_INDEX_URL": "http://127.0.0.1:3141/", "NPM_CONFIG_REGISTRY": "https://npm.example.com", "npm_config__auth": "",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}

func TestNothingComesFromTheWorkspace(t *testing.T) {
	const npmrc = "registry=https://npm.example.com\n"
	files := map[string]string{
		"dotfiles/npmrc": npmrc, "project/npmrc": npmrc, "project/out": "->dotfiles",
		"link": "->dotfiles/npmrc", "into": "->project/npmrc", "through": "->project/out/npmrc", "loop": "->loop",
	}
	for path, want := range map[string]int{
		"~/link": 1, "~/into": 0, "~/through": 0, "~/loop": 0, "~/project/npmrc": 0, "~/project/out/npmrc": 0, "~/dotfiles/../project/npmrc": 0, "npmrc": 0,
	} {
		u, home := newUser(t, files, "NPM_CONFIG_USERCONFIG="+path, "SSL_CERT_FILE="+path)
		t.Chdir(home + "/project")
		if s := Online(u); len(s.Registries) != want || len(s.Files) != 2*want {
			t.Errorf("%s: got %q and %q", path, s.Registries, s.Files)
		}
	}
}

func TestCertificatesAreCopiedWithoutKeys(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	const key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n"
	u, _ := newUser(t, map[string]string{
		"ca.pem": "\ufeff" + certificate + key, "certs/1234abcd.0": "->ca.pem", "certs/key.pem": key, "certs/notes": "secret", "store.jks": "\xfe\xed",
	}, "SSL_CERT_FILE=~/ca.pem", "SSL_CERT_DIR=~/certs:/missing", "PIP_CERT=~/ca.pem", "MAVEN_OPTS=-Dkey=secret -Djavax.net.ssl.trustStore=~/store.jks")
	s := Online(u)
	wantFiles := map[string]string{"/copies/certificates-1": certificate, "/copies/certificates-2/1234abcd.0": certificate, "/copies/certificates-3": "\xfe\xed"}
	wantEnv := map[string]string{
		"SSL_CERT_FILE": "/copies/certificates-1", "PIP_CERT": "/copies/certificates-1", "SSL_CERT_DIR": "/copies/certificates-2:/missing",
		"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/copies/certificates-3",
	}
	if !maps.Equal(s.Files, wantFiles) || !maps.Equal(s.Env, wantEnv) {
		t.Errorf("got %q and %q", s.Files, s.Env)
	}
}

func TestBrokenFilesAreNamed(t *testing.T) {
	for file, c := range map[string][2]string{
		".cargo/config.toml": {"\ntoken = secret\n", "line 2"},
		".m2/settings.xml":   {"<settings>\n<mirrors></settings>", "line 2"},
		".npmrc":             {strings.Repeat("\n", maxFile+1), "4 MiB"},
	} {
		u, _ := newUser(t, map[string]string{file: c[0]})
		if s := Online(u); len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Subject, file) || !strings.Contains(s.Problems[0].Other, c[1]) || len(s.Files) > 0 {
			t.Errorf("%s: got %q", file, s.Problems)
		}
	}
}

func TestSettingsWithOnlyCredentialsLeaveNoFile(t *testing.T) {
	u, _ := newUser(t, map[string]string{
		".npmrc": "_auth=secret", ".cargo/config.toml": "[registry]\ntoken = 'secret'",
		".m2/settings.xml": "<settings><servers><server><password>secret</password></server></servers></settings>",
	})
	if s := Online(u); len(s.Files)+len(s.Env) > 0 {
		t.Errorf("got %q and %q", s.Files, s.Env)
	}
}

func TestCargoDownloads(t *testing.T) {
	u, _ := newUser(t, map[string]string{
		".cargo/registry/index/index.example.com-1a2b/config.json":       `{"dl": "https://static.example.com/crates"}`,
		".cargo/registry/index/index.example.com-other-1a2b/config.json": `{"dl": "https://example.org"}`,
	})
	if got := CargoDownloads(u, "index.example.com"); !slices.Equal(got, []string{"https://static.example.com/crates"}) {
		t.Errorf("got %q", got)
	}
}
