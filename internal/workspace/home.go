package workspace

// Credentials lists, below a home folder, what a wide grant such as the home
// itself still hides.
var Credentials = []string{
	".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".pki", ".netrc", ".git-credentials", ".config/git/credentials",
	".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/containers/auth.json", ".terraform.d", ".vault-token",
	".config/gh", ".config/glab-cli", ".config/op", ".config/rclone", ".config/sops", ".pgpass", ".my.cnf",
	".npmrc", ".yarnrc.yml", ".pypirc", ".config/pip", ".pip", ".cargo/credentials", ".cargo/credentials.toml",
	".m2/settings.xml", ".m2/settings-security.xml", ".gradle/gradle.properties", ".gem/credentials", ".cache/huggingface/token",
	".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".gemini/oauth_creds.json",
	".mozilla", ".config/google-chrome", ".config/chromium",
	".bash_history", ".zsh_history", ".local/share/fish/fish_history",
}

// Startup lists, below a home folder, what a shell or the desktop runs unasked.
var Startup = []string{
	".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
	".zshrc", ".zshenv", ".zprofile", ".zlogin", ".config/fish",
	".config/autostart", ".config/systemd", ".config/environment.d",
}
