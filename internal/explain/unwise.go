package explain

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file says which paths jail does not propose to open. It is stricter than the
// sandbox, as a proposal gets pasted unread and the command that led to it may be hostile.

// sharedFolders, in a home, hold the files of many unrelated programs.
const sharedFolders = ".config .cache .local .local/share .local/state .var .var/app snap"

// TooWide reports whether a clean, absolute path stands for far more than one
// command's needs: a top-level folder, the home or one above it, or a folder that
// many programs share.
func TooWide(path, home string) bool {
	if filepath.Dir(path) == "/" || strings.HasPrefix(home+"/", path+"/") {
		return true
	}
	if inHome, ok := strings.CutPrefix(path, home+"/"); ok && home != "" {
		return slices.Contains(strings.Fields(sharedFolders), inHome)
	}
	return slices.Contains([]string{"/home", "/run/user"}, filepath.Dir(path)) ||
		slices.Contains(strings.Fields("/var/lib /var/tmp /var/log /var/cache /var/spool /run/user /dev/shm"), path)
}

// secretNames are patterns for an element of a path, in lower case.
const secretNames = `.ssh .gnupg .aws .azure .kube .docker .pki .mozilla gcloud keyrings .password-store
	.netrc .pgpass .npmrc .pypirc .my.cnf .env .env.* *.env .envrc auth.json shadow gshadow *_history
	id_rsa* id_dsa* id_ecdsa* id_ed25519* *_key *.key *.pem *.p12 *.pfx *.jks *.keystore *.kdbx *.tfstate
	*credential* *secret* *password* cookies* token tokens token.* tokens.* *-token *_token *.token *-token.* *_token.*`

// looksSecret reports whether a path looks like credentials. Elements that it shares
// with the workspace's path say nothing about the file, and do not count.
func looksSecret(path, workspace string) bool {
	elements, shared := strings.Split(path, "/"), strings.Split(workspace, "/")
	for len(elements) > 0 && len(shared) > 0 && elements[0] == shared[0] {
		elements, shared = elements[1:], shared[1:]
	}
	for _, element := range elements {
		for pattern := range strings.FieldsSeq(secretNames) {
			if matched, _ := filepath.Match(pattern, strings.ToLower(element)); matched {
				return true
			}
		}
	}
	return false
}
