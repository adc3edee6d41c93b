package git

import "path/filepath"

// MainCheckout returns the work tree that a linked worktree was added from, or its
// repository if that is bare. For any other tree it returns the tree itself.
func MainCheckout(tree string) string {
	repo := Open(tree)
	switch {
	case !repo.Vouched(), repo.GitDir == repo.Common:
		return tree
	case filepath.Base(repo.Common) == ".git":
		return filepath.Dir(repo.Common)
	}
	return repo.Common
}
