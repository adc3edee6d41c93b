package spec

import (
	"path/filepath"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// CredentialPaths lists, below a home, what a wide grant such as the home itself still hides.
var CredentialPaths = []string{
	".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".pki", ".netrc", ".git-credentials", ".config/git/credentials",
	".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/containers/auth.json", ".terraform.d", ".vault-token",
	".config/gh", ".config/glab-cli", ".config/op", ".config/rclone", ".config/sops", ".pgpass", ".my.cnf",
	".npmrc", ".yarnrc.yml", ".pypirc", ".config/pip", ".pip", ".cargo/credentials", ".cargo/credentials.toml",
	".m2/settings.xml", ".m2/settings-security.xml", ".gradle/gradle.properties", ".gem/credentials", ".cache/huggingface/token",
	".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".gemini/oauth_creds.json",
	".mozilla", ".config/google-chrome", ".config/chromium",
	".bash_history", ".zsh_history", ".local/share/fish/fish_history",
}

// StartupPaths lists, below a home, what a shell or the desktop runs unasked.
var StartupPaths = []string{
	".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
	".zshrc", ".zshenv", ".zprofile", ".zlogin", ".config/fish",
	".config/autostart", ".config/systemd", ".config/environment.d",
}

// IsCredential reports whether a path is, or lies in, a known store of credentials.
func (s *Spec) IsCredential(found paths.Resolved) bool {
	for _, home := range s.Homes {
		below, inHome := strings.CutPrefix(found.Path, home+"/")
		if inHome && paths.WithinAny(below, CredentialPaths) {
			return true
		}
	}
	return IsEnvFile(filepath.Base(found.Path)) && !found.IsDir()
}
