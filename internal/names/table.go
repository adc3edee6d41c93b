package names

// otherRepositories are what .git is to Mercurial, Sapling and Jujutsu.
var otherRepositories = []string{".hg", ".sl", ".jj"}

// table lists names, which count in any directory. A pattern may have directories before
// its name, and one * in the name. An exact name beats a *, and an earlier row a later one.
// A last name of ** matches at any depth. Only a Template row keeps a file from being confidential too.
var table = []struct {
	kind     Kind
	patterns string
}{
	{Settings, ".jail.toml"},

	// Editors.
	{Editor, ".vscode .idea .devcontainer"},
	{Settings, "*.code-workspace .devcontainer.json .zed .helix *.sublime-project .vim/coc-settings.json"},

	// Agents.
	{Settings, ".mcp.json .agents .claude .codex .cursor .gemini .qwen .windsurf .devin .amp .continue .augment .factory"},
	{Settings, ".github/hooks .github/copilot .github/extensions .github/mcp.json .github/lsp.json"},
	{Settings, ".opencode opencode.json opencode.jsonc .kilo .kilocode kilo.json kilo.jsonc"},
	{Settings, ".cline .clinerules/hooks .roo .kiro/hooks .kiro/agents .kiro/settings .junie/mcp .junie/config.json"},
	{Settings, ".aider.conf.yml crush.json .crush.json crushrc .crushrc"},
	{Open, ".claude/worktrees"},

	// Version control, beside git's own files.
	{Settings, ".husky .hg/hgrc .hg/hgrc-not-shared .hg/sharedpath .sl/config .sl/sharedpath"},
	{Settings, ".jj/repo/config.toml .jj/workspace-config.toml"},

	// mise trusts a file by its path, and runs its hooks at the shell's next prompt.
	{Settings, "mise.toml mise.*.toml .mise.toml .mise.*.toml"},
	{Settings, "mise/config.toml mise/config.*.toml mise/conf.d .mise/config.toml .mise/config.*.toml .mise/conf.d"},

	{Instructions, "AGENTS.md AGENTS.override.md AGENT.md CLAUDE.md CLAUDE.local.md GEMINI.md QWEN.md QWEN.local.md CRUSH.md CRUSH.local.md"},
	{Instructions, ".cursorrules .windsurfrules .roorules .roomodes .goosehints .rules .clinerules .clinerules/** .kiro/steering/** .junie/guidelines.md"},
	{Instructions, ".github/copilot-instructions.md *.instructions.md .github/agents/*.md"},

	{Template, "*.example *.sample *.template *.tmpl *.tpl *.dist *.example.env *.example.json *.example.tfvars"},
	{Template, "example.env sample.env template.env example.tfvars .env.schema .env.d.ts"},
	{Secret, ".env .env.* *.env .envrc .envrc.* .dev.vars .dev.vars.* .secrets .secret .secrets/** .secret/**"},
	{Secret, "*.tfvars *.tfvars.json *.tfstate *.tfstate.backup .terraformrc credentials.tfrc.json"},
	{Secret, ".vault_pass .vault-pass .vault_password .vault_pass.txt .vault-token kubeconfig kubeconfig.yaml *.kubeconfig .kube/config"},
	{Secret, "master.key credentials/*.key secrets.yml secrets.yaml secrets.json secrets.toml .secrets.toml .secrets.yaml local.settings.json"},
	{Secret, "credentials.json client_secret*.json service-account*.json service_account*.json serviceAccountKey.json"},
	{Secret, ".netrc .pgpass .my.cnf .pypirc .git-credentials .sentryclirc .s3cfg .aws/credentials .docker/config.json .cargo/credentials.toml"},
	{Secret, "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.ppk"},
	{Key, "*.pem *.key *.p8"},
	{Tokens, ".npmrc .yarnrc .yarnrc.yml bunfig.toml pip.conf uv.toml gradle.properties .bundle/config nuget.config"},

	{Skipped, "node_modules .venv venv site-packages __pycache__ .tox .mypy_cache .pytest_cache .gradle .next/cache .cache"},
	{Skipped, ".hg/store .jj/repo/store .jj/repo/op_store .svn/pristine"},
}
