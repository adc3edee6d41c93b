package work

import (
	"slices"
	"strings"
	"testing"
)

func TestVariablesThatSteerTestsComeAlong(t *testing.T) {
	kept := []string{
		"CI=true", "DEBUG=app:*,-app:auth", "RAILS_ENV=feature", "PYTEST_ADDOPTS=-x -m 'not slow'", "NODE_OPTIONS=--max-old-space-size=4096",
		"GITHUB_ACTIONS=true", "GITHUB_SHA=" + strings.Repeat("a1", 20), "GITHUB_REF=refs/heads/fix-token", "WORKERS=4", "OUR_MODE=Test",
	}
	secret := []string{
		"GITHUB_TOKEN=made-up", "GITHUB_PAT=made-up", "GITHUB_APP=made-up", "DB_PASSWORD=test", "CARD_PIN=1234", "MYSQL_PWD=1", "ACCOUNT=12345678",
		"OURS=hunter", "SPEC_OPTS=--db-pass made-up", "TESTOPTS=--db=postgres://me:made-up@db.example.com", "RUBYOPT=-x0123456789abcdef0123",
	}
	misleading := []string{"GIT_CONFIG_COUNT=1", "NODE_CHANNEL_FD=3", "GITHUB_OUTPUT=/tmp/output", "JAIL=0"}
	each(t, func(t *testing.T, w *world) {
		w.Env = slices.Concat(w.Env, kept, secret, misleading)
		w.Bare("env").Says(slices.Concat(kept, secret, misleading)...)
		w.Jail("run", "--", "env").OK().Says(kept...).Omits(secret...).Omits(misleading...).Says("--env SPEC_OPTS").Omits("--env OURS")
		w.Jail("run", "--allow-host", "example.com", "--", "env").OK().Says("--max-old-space-size=4096")
		for _, profile := range []string{"untrusted", "execute-code"} {
			w.Jail("run", "-p", profile, "--", "env").OK().Omits(kept...)
		}
		_, leftOut, _ := strings.Cut(w.Jail("run", "--dry-run").OK().Omits("made-up").Stdout, "\nleft out\n")
		if !strings.Contains(leftOut, " GITHUB_TOKEN ") || strings.Contains(leftOut, "RAILS_ENV") {
			t.Errorf("left out:\n%s", leftOut)
		}
	})
}

func TestWhyEnv(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "CI=true", "WORKERS=4", "API_TOKEN=made-up", "OURS=made-up", "GOPROXY=https://go.example.com")
		for _, c := range []struct {
			args string
			code int
			says string
		}{
			{"CI", 0, "steers tests"}, {"WORKERS", 0, "small number"}, {"LANG", 0, "harmless"}, {"GOPROXY", 0, "of its own"},
			{"API_TOKEN", 1, "named like a secret"}, {"OURS", 1, "to allow it: --env OURS"}, {"MISSING", 1, "not set"},
			{"OURS --env OU*", 0, "env.pass"}, {"OURS --env OURS=x", 0, "env.set"}, {"CI -p untrusted", 1, "files.keep_caches"},
			{"CI=1", 125, "without a value"},
		} {
			w.Jail(strings.Fields("why env " + c.args)...).Exits(c.code).Says(c.says).Omits("made-up")
		}
	})
}

func TestOptionsThatNameAHiddenFileAreLeftOutAndTold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		file := w.Write("~/editor/attach.js", "")
		w.Env = append(w.Env, `NODE_OPTIONS=--require "`+file+`"`)
		w.Inside(`test -z "$NODE_OPTIONS"`).OK().Says("$NODE_OPTIONS names", "--read "+file)
		w.Jail("why", "env", "NODE_OPTIONS").Exits(1).Says("--read " + file)
		silent(t, w.Inside(`test -n "$NODE_OPTIONS"`, "--read", file))
	})
}

func TestVariablesThatComeAlongAreNoCredentialsForTheCaches(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "CI=true", "WORKERS=4", "RAILS_ENV=feature", "OURS=made-up")
		w.Inside("mkdir -p ~/.cache/pip; echo kept > ~/.cache/pip/entry", "--env", "WORKERS", "--env", "RAILS_ENV").OK()
		w.Inside("cat ~/.cache/pip/entry").OK().Says("kept")
		w.Inside("cat ~/.cache/pip/entry", "--env", "OURS").Fails()
	})
}
