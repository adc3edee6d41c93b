package spec

import "testing"

func TestHasProtectedName(t *testing.T) {
	for path, want := range map[string]bool{
		".jail.toml": true, "a/.claude/settings.json": true, ".git": true, "a/.git/hooks/x": true, ".git/config": true,
		".git/modules/a/b/config": true, ".git/worktrees/w/commondir": true, ".git/modules/config/HEAD": false,
		".git/index": false, ".git/refs/heads/config": false, ".git/modules/a/refs/heads/hooks/x": false,
		"config": false, ".github/x": false, "node_modules/p/.vscode/x": false,
	} {
		if got := HasProtectedName(path); got != want {
			t.Errorf("HasProtectedName(%q) = %v", path, got)
		}
	}
}

func TestIsEnvFile(t *testing.T) {
	for name, want := range map[string]bool{".env": true, ".env.prod.local": true, ".envrc": true, ".env.example": false, ".environment": false, "env": false} {
		if got := IsEnvFile(name); got != want {
			t.Errorf("IsEnvFile(%q) = %v", name, got)
		}
	}
}
