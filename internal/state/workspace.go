package state

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
)

// Key names a workspace's folder among those of other workspaces.
func Key(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return hex.EncodeToString(sum[:12])
}

// MakeWorkspaceFolder makes a workspace's folder in parent, with a file named
// workspace that says whose it is.
func MakeWorkspaceFolder(parent, workspace string) (string, error) {
	dir := filepath.Join(parent, Key(workspace))
	if info, err := os.Stat(dir + "/workspace"); err == nil && info.Size() > 0 {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+"/workspace", []byte(workspace), 0o600)
}
