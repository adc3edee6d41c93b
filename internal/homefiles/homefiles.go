// Package homefiles lists the files in a home directory that hold credentials, and those
// that programs act on unasked.
package homefiles

import (
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// Credentials lists, below a home, what stays hidden unless a grant names it.
var Credentials = strings.Fields(`
	.ssh .gnupg .password-store .local/share/keyrings .local/share/kwalletd .gnome2/keyrings .pki .local/share/pki .cert .minisign
	.config/op .op .config/1Password .config/Bitwarden .config/keybase .config/sops .config/age .local/share/mkcert .vault-token
	.netrc .authinfo .msmtprc .fetchmailrc .smbcredentials .davfs2/secrets .pgpass .my.cnf .mylogin.cnf .config/rclone
	.git-credentials .git-credential-cache .config/git/credentials .config/gh .config/hub .config/glab-cli .config/github-copilot
	.aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/hcloud .fly/config.yml .config/.wrangler .databrickscfg
	.kube .docker .config/containers/auth.json .config/helm .terraform.d .terraformrc .pulumi/credentials.json .sentryclirc
	.npmrc .yarnrc .yarnrc.yml .config/pnpm .bunfig.toml .pypirc .config/pip .pip .config/pypoetry/auth.toml .condarc
	.local/share/uv/credentials .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials
	.m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .bundle/config .nuget/NuGet/NuGet.Config
	.gradle/init.gradle .gradle/init.gradle.kts .gradle/init.d
	.gemrc .mambarc .conda/.condarc .conda/condarc .config/conda .mamba/auth .config/binstar .continuum .config/.bunfig.toml .config/NuGet
	.composer/auth.json .config/composer/auth.json .cache/huggingface/token .cache/huggingface/stored_tokens .kaggle
	.claude/.credentials.json .claude/.claude.json .claude.json .claude.json.backup .claude/backups
	.codex/auth.json .gemini/oauth_creds.json .gemini/.env .local/share/opencode/auth.json
	.bash_history .zsh_history .config/zsh/.zsh_history .local/share/fish/fish_history .python_history .psql_history .mysql_history .node_repl_history` + applicationData)

// SometimesCredentials lists, below a home, the files that count as Credentials if they
// hold one. Most do not, and their tools need them.
var SometimesCredentials = strings.Fields(`
	.cargo/config .cargo/config.toml .config/uv/uv.toml .config/pypoetry/config.toml .config/go/env .m2/toolchains.xml
	.config/mise/config.toml .config/mise/config.local.toml .config/mise/mise.toml`)

// applicationData is large, and nobody links files into it by hand.
const applicationData = `
	.mozilla .config/mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge
	.config/vivaldi .config/Slack .config/Signal .config/discord .var/app snap/firefox snap/chromium`

// IsApplicationData reports whether one of Credentials, in any home, is a browser's or the like.
func IsApplicationData(path string) bool {
	for name := range strings.FieldsSeq(applicationData) {
		if strings.HasSuffix(path, "/"+name) {
			return true
		}
	}
	return false
}

// Settings lists, below a home, what a shell, the desktop, an editor, an agent, git,
// a package manager or jail acts on unasked.
var Settings = strings.Fields(`
	.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .config/fish .config/nushell .config/zsh
	.bashrc.local .zshrc.local .zshrc.d .aliases .functions .exports .claude/statusline.sh .claude/statusline-command.sh
	.zshrc .zshenv .zprofile .zlogin .zlogout .tmux.conf .config/tmux .direnvrc .config/direnv .config/mise
	.config/autostart .config/systemd .config/environment.d .xprofile .xinitrc .xsession .ssh/config .ssh/rc .ssh/authorized_keys
	.vimrc .vim .config/nvim .emacs .emacs.d .config/emacs .config/helix .config/zed
	.config/Code/User/settings.json .config/Code/User/tasks.json .config/Code/User/mcp.json .config/Cursor/User/settings.json
	.claude/settings.json .claude/hooks .claude/commands .claude/agents .claude/skills .claude/plugins .codex/config.toml .codex/hooks.json
	.codex/rules .gemini/settings.json .cursor/mcp.json .cursor/hooks.json .config/opencode .agents
	.claude.json .claude/output-styles .claude/workflows .codex/.env .codex/agents .codex/hooks .codex/plugins .codex/prompts .codex/skills
	.gemini/agents .gemini/commands .gemini/extensions .gemini/hooks .gemini/policies .gemini/skills
	.cursor/hooks .cursor/skills .qwen/extensions
	.cshrc .tcshrc .kshrc .mkshrc .xonshrc .bash_completion .p10k.zsh .oh-my-zsh/custom
	.config/powershell/profile.ps1 .config/powershell/Microsoft.PowerShell_profile.ps1
	.gvimrc .ideavimrc .spacemacs .doom.d .config/doom .config/lvim .config/kak .config/micro/init.lua .config/sublime-text/Packages/User
	.config/Cursor/User/tasks.json .config/VSCodium/User/settings.json .config/VSCodium/User/tasks.json .config/VSCodium/User/mcp.json
	.qwen/settings.json .factory/settings.json .continue/config.yaml .copilot/mcp-config.json .kiro/settings .aider.conf.yml
	.codeium/windsurf/mcp_config.json .config/amp/settings.json .config/crush/crush.json .config/goose/config.yaml
	.gitconfig .config/git .hgrc .config/jj .config/jail
	.npmrc .config/pip .pip .config/go/env .cargo/config .cargo/config.toml .m2/settings.xml
	.yarnrc .yarnrc.yml .bunfig.toml .config/pnpm .config/pypoetry/config.toml .condarc .mambarc .bundle/config .gemrc
	.gradle/gradle.properties .gradle/init.gradle .gradle/init.gradle.kts .gradle/init.d .nuget/NuGet/NuGet.Config`)

// ShellStartup lists those of Settings that are plain lists of commands, to which installers add.
var ShellStartup = []string{".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".zshrc", ".zshenv", ".zprofile", ".zlogin"}

// IsCredential reports whether a real path is, or lies in, the usual place of a known credential.
func IsCredential(homes []string, path string) bool {
	for _, home := range homes {
		below, inHome := strings.CutPrefix(path, home+"/")
		if inHome && paths.WithinAny(below, Credentials) {
			return true
		}
	}
	return false
}
