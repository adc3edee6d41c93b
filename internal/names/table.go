package names

// table lists names, which count in any directory. A pattern may have directories before
// its name, and one * in the name. An exact name beats a *, and an earlier row a later one.
var table = []struct {
	kind     Kind
	patterns string
}{
	{Settings, ".jail.toml"},
	{Editor, ".vscode .idea"},
	{Settings, ".zed"},
	{Settings, ".mcp.json .claude .codex .cursor .gemini .agents .opencode opencode.json opencode.jsonc .windsurf .github/hooks"},
	{Settings, ".husky .hg/hgrc .jj/repo/config.toml"},

	{Instructions, "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .cursorrules .github/copilot-instructions.md"},

	{Plain, "*.example *.sample *.template *.dist example.env sample.env template.env"},
	{Secret, ".env .env.* *.env .envrc .envrc.* .dev.vars .dev.vars.* .flaskenv .secrets .secret"},
	{Secret, "*.tfvars *.tfvars.json *.tfstate *.tfstate.backup .vault_pass .vault-pass .vault-token kubeconfig *.kubeconfig"},
	{Secret, "master.key credentials/*.key secrets.yml secrets.yaml secrets.json secrets.toml .secrets.toml local.settings.json"},
	{Secret, "credentials.json client_secret*.json service-account*.json service_account*.json serviceAccountKey.json"},
	{Secret, ".netrc .pgpass .pypirc .git-credentials .sentryclirc .aws/credentials .docker/config.json"},
	{Secret, "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk"},
	{Key, "*.pem *.key *.p8"},
	{Tokens, ".npmrc .yarnrc .yarnrc.yml bunfig.toml pip.conf uv.toml gradle.properties .bundle/config nuget.config"},

	{Skipped, "node_modules .venv venv site-packages __pycache__ .tox .mypy_cache .pytest_cache .gradle .next .cache"},
	{Skipped, ".hg/store .jj/repo/store .jj/repo/op_store .svn/pristine"},
}
