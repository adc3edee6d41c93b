package jail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// FindWorkspace returns the workspace of a command that starts in dir: the
// enclosing git repository, else dir itself, as a path without symbolic links.
// It never picks the home folder or one above it. An empty dir is the working
// folder, and a nil environ is os.Environ().
func FindWorkspace(dir string, environ []string) (string, error) {
	var resolver paths.Resolver
	dir, err := workingFolder(&resolver, dir)
	if err != nil {
		return "", err
	}
	return findWorkspace(dir, homes(&resolver, callerEnv(environ)))
}

func findWorkspace(dir string, homes []string) (string, error) {
	tooWide := func(dir string) bool {
		return dir == "/" || slices.ContainsFunc(homes, func(home string) bool { return paths.Within(home, dir) })
	}
	if tooWide(dir) {
		return "", fmt.Errorf("the workspace would be %s, which holds your whole home folder\n"+
			"  change to a project's folder, or name it on purpose: --workspace %[1]s", text.Quote(dir))
	}
	for repo := dir; !tooWide(repo); repo = filepath.Dir(repo) {
		// A command can break a repository, but not remove its .git, so any will do.
		if paths.Exists(repo + "/.git") {
			if planted(repo) {
				break
			}
			return repo, nil
		}
	}
	return dir, nil
}

// planted reports whether dir is open to all, as /tmp is, and its .git is someone else's.
func planted(dir string) bool {
	var folder, git unix.Stat_t
	return unix.Stat(dir, &folder) == nil && folder.Mode&(unix.S_ISVTX|0o002) == unix.S_ISVTX|0o002 &&
		unix.Lstat(dir+"/.git", &git) == nil && int(git.Uid) != os.Geteuid()
}

// workingFolder returns the real path of the folder that a command starts in.
func workingFolder(resolver *paths.Resolver, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		cwd, err := unix.Getwd()
		if err != nil {
			return "", fmt.Errorf("the working folder no longer exists (%w); change to one that does", err)
		}
		dir = paths.From(cwd, dir)
	}
	found := resolver.Resolve(dir)
	if found.Exists() && !found.IsDir() {
		found.Err = unix.ENOTDIR
	}
	if found.Err != nil {
		return "", fmt.Errorf("cannot start in %s: %w", text.Quote(filepath.Clean(dir)), found.Err)
	}
	return found.Path, nil
}

// homes returns the real paths of $HOME and of the home in /etc/passwd. Some
// programs, Java among them, use the second.
func homes(resolver *paths.Resolver, env environment) []string {
	var found []string
	for _, home := range []string{state.Home(env.get), state.PasswdHome()} {
		if home == "" {
			continue
		}
		if real := resolver.Resolve(home).Path; real != "/" && !slices.Contains(found, real) {
			found = append(found, real)
		}
	}
	return found
}

// An environment is a list of NAME=VALUE entries, in which the last one wins.
type environment []string

func callerEnv(environ []string) environment {
	if environ == nil {
		return os.Environ()
	}
	return environ
}

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}
