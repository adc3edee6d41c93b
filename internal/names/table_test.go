package names

import (
	"strings"
	"testing"
)

func TestKindsOfPaths(t *testing.T) {
	for want, files := range map[Kind]string{
		Editor: ".vscode app/.idea .devcontainer",
		Settings: `.jail.toml a/b/.claude .Claude team.code-workspace .helix .github/hooks a/.github/mcp.json .clinerules/hooks
			.kiro/settings .crush/crush.json .hg/hgrc .sl/config .jj/repo/config.toml mise.toml .config/mise.toml
			.mise.local.toml .config/mise/conf.d .config/mise/config.dev.toml .mise/config.dev.local.toml`,
		Above:        ".github .hg .jj .jj/repo .kiro .clinerules",
		Instructions: "AGENTS.md pkg/CLAUDE.md .clinerules/style.md .kiro/steering/product.md .github/instructions/go.instructions.md",
		Secret:       ".env .env.local prod.env .dev.vars terraform.tfvars config/master.key config/credentials/production.key id_rsa .aws/credentials",
		Template:     ".env.example .dev.vars.example prod.example.env example.tfvars service-account.example.json .env.d.ts",
		Key:          "server.key certs/ca.pem",
		Tokens:       ".npmrc .bundle/config",
		Skipped:      "node_modules a/.venv .hg/store",
		Plain: `hooks config config.toml repo mcp.json x.github/hooks .github/workflows .github/workflows/ci.yml .kiro/specs
			package.json Makefile .pre-commit-config.yaml .gitmodules .tool-versions promise.toml .mise/tasks .nvim.lua .dir-locals.el
			.flaskenv .next
			env environment.ts id_rsa.pub credentials secrets.py .secrets.baseline`,
	} {
		for file := range strings.FieldsSeq(files) {
			if got := OfPath(file); got != want {
				t.Errorf("%s is of kind %d, want %d", file, got, want)
			}
		}
	}
}

func TestNoPatternIsShadowed(t *testing.T) {
	for _, row := range table {
		for pattern := range strings.FieldsSeq(row.patterns) {
			pattern = strings.Replace(pattern, "/**", "/deep/*", 1)
			if _, after, _ := strings.Cut(pattern, "*"); strings.ContainsAny(after, "*/") {
				t.Errorf("%s may have one *, in its last name", pattern)
			}
			got := OfPath("dir/" + strings.Replace(pattern, "*", "x", 1))
			if isAlsoFile := got == Above && row.kind == Instructions; got != row.kind && !isAlsoFile {
				t.Errorf("%s is of kind %d, but its row says %d", pattern, got, row.kind)
			}
		}
	}
}

func TestProtectedPart(t *testing.T) {
	for path, want := range map[string]string{
		"a/.claude/skills/x": "a/.claude", "/.husky/x": "/.husky", ".github/hooks/a.json": ".github/hooks", ".github/workflows/ci.yml": "", "AGENTS.md": "",
	} {
		if got := ProtectedPart(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
