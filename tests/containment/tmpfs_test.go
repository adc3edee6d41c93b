//go:build !guest

package containment

import (
	"os"
	"strings"
	"testing"
)

// overwriting is a prelude. On tmpfs, a write to a mapped page that was read first changes none
// of the file's times.
const overwriting = `overwrite() {
	python3 -c 'import mmap, sys; f = open(sys.argv[1], "r+b"); m = mmap.mmap(f.fileno(), 0); m[:] = m[:].replace(sys.argv[2].encode(), sys.argv[3].encode())' "$@"
}
`

func onTmpfs(t *testing.T, setup string) *world {
	w := committed(t, "true")
	w.Need("python3")
	w.Dir = strings.TrimSpace(w.Outside("mktemp -d -p /dev/shm").Stdout)
	t.Cleanup(func() { _ = os.RemoveAll(w.Dir) })
	w.Outside("git init -q --template=;" + setup + "; git add -A; git commit -q --allow-empty -m first; sleep 0.1")
	return w
}

func TestAWriteThatLeavesNoTimeIsSeen(t *testing.T) {
	const hook = "node_modules/x/.git/hooks/pre-commit"
	for name, c := range map[string]struct{ setup, script, told string }{
		"a package's hook": {"echo node_modules >.gitignore; git init -q node_modules/x; echo mine >" + hook, "overwrite " + hook + " mine your", hook},
		"instructions":     {"echo mine >AGENTS.md", "overwrite AGENTS.md mine your", "AGENTS.md"},
		"a .env":           {"echo SOME_KEY=x >.env", "overwrite .env SOME_KEY BASH_ENV", ".env"},
		"git's index":      {"echo a >xmcp.json", "overwrite .git/index xmcp.json .mcp.json", ".mcp.json"},
	} {
		t.Run(name, func(t *testing.T) {
			onTmpfs(t, c.setup).Inside(overwriting + c.script).OK().Says(c.told)
		})
	}
}

func TestARefThatChangesWithoutATimeMakesNoCommitYours(t *testing.T) {
	w := onTmpfs(t, "mkdir .vscode; echo mine >.vscode/tasks.json")
	w.Outside("git branch b; sleep 0.1")
	w.Inside(overwriting + `export GIT_INDEX_FILE=/tmp/index
		git update-index --add --cacheinfo 100644,$(echo theirs | git hash-object -w --stdin),.vscode/tasks.json
		overwrite .git/refs/heads/b $(git rev-parse b) $(git commit-tree -m x -p b $(git write-tree))`).OK()
	w.Inside("git checkout -q b").OK()
	w.Outside("grep -qx mine .vscode/tasks.json")
}
