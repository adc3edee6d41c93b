package names

import (
	"strings"
	"testing"
)

func TestWithoutTokens(t *testing.T) {
	for line, want := range map[string]string{
		"//npm.example.com/:_authToken=abc\n":                     "",
		"_auth = \"abc\"\r\n":                                     "",
		"    npmAuthToken: abc\n":                                 "",
		"gpr.key=abc\nossrhPass = abc\n":                          "",
		"  npmAuthToken: >-\n    abc\n  other: 1\n":               "  other: 1\n",
		"signingKey=a\\\nb\\\nc\nother=1\n":                       "other=1\n",
		"<add key=\"Password\"\n value=\"abc\" />\n<b/>\n":        "<b/>\n",
		"npmAuthToken:\n  abc\nother: 1\n":                        "other: 1\n",
		"token = \"\"\"\nabc\n\"\"\"\nother = 1\n":                "other = 1\n",
		"MAPS_TOKEN_V2=abc\npassword2=abc\nokta.jwt=abc\n":        "",
		`a = { url = "https://token.test/", token = "abc" }`:      "",
		"registry=https://${USER}:abc@example.com/":               "registry=https://example.com/",
		"ossrhPass: abc\ngpr.key : abc\ncacheKey: 8\n":            "cacheKey: 8\n",
		"a = https://me:a'b@example.com/":                         "a = https://example.com/",
		"#gpr.key=abc\n# BUNDLE_A__B: me:abc\n":                   "",
		"gpr.key:abc==\ngpr.key abc\nrepoPw=abc\n":                "",
		`a = { url = "x", "pass" = "abc" }`:                       "",
		`a=https\://me\:abc@example.com/`:                         `a=https\://example.com/`,
		"proxy = me:abc@example.com:3128\n":                       "",
		"a=socks5://me:abc@example.com\n":                         "",
		"npmAuthToken: # work\n  abc\n\nother: 1\n":               "\nother: 1\n",
		"npmAuthToken: >-\n\n  abc\n":                             "",
		"<apikeys>\n<add key=\"a\" value=\"abc\"/>\n</apikeys>\n": "",
		`<a><apikeys><add key="a" value="abc"/></apikeys></a>`:    "",
		"<apikeys><!-- a -->\n<add value=\"abc\"/>\n</apikeys>\n": "",
		"password=1.2\npassword=^1234\n":                          "",
		"signing.password=abc":                                    "",
		`<add key="ClearTextPassword" value="abc" />`:             "",
		"BUNDLE_GEMS__EXAMPLE__COM: \"me:abc\"\n":                 "",
		"index-url = https://me:abc@pypi.example.com/simple\n":    "index-url = https://pypi.example.com/simple\n",
	} {
		if got, changed := WithoutTokens(line); got != want || !changed {
			t.Errorf("%q became %q", line, got)
		}
	}
	for _, line := range []string{
		"//npm.example.com/:_authToken=${NPM_TOKEN}\n", "always-auth=true\n", `<add key="a" value="b" />`, "keyAlias=a\n", "@secret:registry=https://npm.example.com/\n",
		"a=https://me:${T}@example.com/", "a=https://${T}:x-oauth-basic@example.com/", "a=https://${T:-}:@example.com/",
		"a = ['https://example.com','me@example.com']", "# key=value\n# first pass: x\n", "proxy=http://${U}:${P}@example.com\n", "a: b\n  c\n", "cp a.key b\n",
		"  minipass: ^3.0.0\n", "  express-jwt: \"*\"\n", "  jsonwebtoken: ~9.0\n",
		"args=-a \\\n  -b\n", "<add key=\"a\"\n value=\"b\" />\n", "secrets:\n  url: x\n",
		"BUNDLE_BUILD__PG: \"--with-pg\"\n", "repo = ssh://git@example.com/a\n", "url = https://example.com/@scope/a\n",
	} {
		if got, changed := WithoutTokens(line); changed {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestIsPrivateKeyFile(t *testing.T) {
	for content, want := range map[string]bool{
		"-----BEGIN EC PRIVATE KEY-----\n":                       true,
		strings.Repeat("a", 43) + "=\n":                          true,
		strings.Repeat("0f", 32):                                 true,
		strings.Repeat(strings.Repeat("a", 64)+"\r\n", 9):        true,
		`{"keys": [{"kty": "EC", "d" : "a"}]}`:                   true,
		strings.Repeat(strings.Repeat("a", 64)+" \n", 2):         true,
		strings.Repeat("\t"+strings.Repeat("a", 64)+"\n", 2):     true,
		strings.Repeat("word"+strings.Repeat(" ", 20)+"\n", 2):   false,
		`{"kty":"oct","k":"a"}`:                                  true,
		"untrusted comment: minisign encrypted secret key\n":     true,
		`{"kty":"EC","x":"d","y":"k"}`:                           false,
		"-----BEGIN PUBLIC KEY-----\n" + strings.Repeat("a", 64): false,
		"ssh-ed25519 " + strings.Repeat("a", 68):                 false,
		strings.Repeat("word\n", 20):                             false,
		"":                                                       false,
	} {
		if IsPrivateKeyFile("a.key", content) != want {
			t.Errorf("%q: want %v", content, want)
		}
	}
	for path, want := range map[string]bool{
		"public.key": false, "wg0.pub.key": false, "a_public_key.pem": false, "PublicKey.pem": false,
		"public/a.key": true, "public-api.key": true, "pubsub.key": true, "epub.key": true, "key.key": true,
	} {
		if IsPrivateKeyFile(path, strings.Repeat("0f", 32)) != want || !IsPrivateKeyFile(path, "-----BEGIN PRIVATE KEY-----") {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestWithoutSteering(t *testing.T) {
	for _, line := range []string{
		"BASH_ENV=x", "export XDG_CONFIG_HOME = x", "\ufeffLD_PRELOAD: x", "A=1\rGIT_CONFIG_GLOBAL=x", "npm_config_script_shell=x",
		"NODE_OPTIONS=--require ./x", "ENV=./x", "PATH", `NODE_OPTIONS="--no-warnings=`, `ENV='a`, "NODE_OPTIONS=--max-old-space-size=9${X}",
		`NODE_OPTIONS="--no-warnings=\t--require\tx"`, "NODE_OPTIONS=--no-warnings\r --require x",
		`A="x" BASH_ENV=x`, `A='x'PATH=x`, `A="x #" B="y" export LD_PRELOAD : x`, `#" npm_config_script_shell=x`, `A="" NODE_OPTIONS="-r x"`,
	} {
		if got, changed := WithoutSteering("PORT=1\n"+line+"\nB=2\n", ""); got != "PORT=1\nB=2\n" || !changed {
			t.Errorf("with %q, %q stays", line, got)
		}
		if _, changed := WithoutSteering(line+"\nB=2\n", line); changed {
			t.Errorf("%q was the user's", line)
		}
	}
	const harmless = "ENV=\"test\" # it's local\nNODE_OPTIONS=--max-old-space-size=4096\n# PATH=x\nUPLOAD_PATH=x\nBROWSER=none\n" +
		`COOKIE="path=/"` + "\n" + `JSON='{"PATH": "x"}'` + "\n" + `HINT="HOME is unset"`
	if got, changed := WithoutSteering(harmless, ""); changed {
		t.Errorf("only %q stays", got)
	}
}

func TestASteeringLineOfTheUsersKeepsItsValue(t *testing.T) {
	for before, after := range map[string]string{
		"NODE_OPTIONS=\"--a\n --b\"\n":   "NODE_OPTIONS=\"--a\n --require x\"\n",
		"C=1\nNODE_OPTIONS=$D\n":         "C='1' D=--require=x\nNODE_OPTIONS=$D\n",
		"A=1\nB=$A\nNODE_OPTIONS=${B}\n": "A=--require=x\nB=$A\nNODE_OPTIONS=${B}\n",
	} {
		if _, changed := WithoutSteering(after, before); !changed {
			t.Errorf("%q stays", after)
		}
		if got, changed := WithoutSteering(before+"PORT=1\n", before); changed {
			t.Errorf("only %q stays", got)
		}
	}
}

func FuzzContent(f *testing.F) {
	f.Add("A=1\nBASH_ENV=x\n_authToken=https://a:b@example.com/")
	f.Fuzz(func(t *testing.T, content string) {
		kept, _ := WithoutSteering(content, "")
		if _, again := WithoutSteering(kept, ""); again {
			t.Errorf("%q still steers", kept)
		}
		const token = "\n_authToken=made-up-7c1f\n"
		if kept, _ = WithoutTokens(content + token); strings.Contains(kept, token) {
			t.Errorf("%q still has the token", kept)
		}
	})
}
