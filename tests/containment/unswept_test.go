//go:build !guest

package containment

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// These tests are about the changes that no sweep follows: those of jail apply, jail undo and
// an agent's own file tools.

func committed(t *testing.T, setup string) *jailtest.World {
	t.Parallel()
	w := jailtest.New(t)
	w.Need("git")
	w.Outside("git init -q --template=; echo node_modules >.gitignore; " + setup + "; git add -A; git commit -qm first")
	return w
}

func askHook(w *jailtest.World, agent, tool string, input map[string]string, flags ...string) jailtest.Output {
	w.T.Helper()
	call, _ := json.Marshal(map[string]any{"session_id": "s", "cwd": w.Workspace, "tool_name": tool, "tool_input": input})
	cmd := w.Command(append([]string{"jail", "hook", agent}, flags...)...)
	cmd.Stdin = strings.NewReader(string(call))
	return w.Run(cmd).OK()
}

func askCodex(w *jailtest.World, patch string) jailtest.Output {
	w.T.Helper()
	return askHook(w, "codex", "apply_patch", map[string]string{"command": "*** Begin Patch\n" + patch + "\n*** End Patch"})
}

func TestASecretBehindALinkStaysHidden(t *testing.T) {
	w := committed(t, "true")
	w.Inside("true", "--checkpoint").OK()
	w.Outside("mkdir -p .cache; echo made-up-secret >.cache/dev; ln -s .cache current; ln -s current/dev .env.dev")
	w.Jail("undo", "-y", ".env.dev", "current").OK().Says("left as it is: .env.dev", "left as it is: current")
	w.Inside("rm .env.dev current", "--review").OK()
	w.Jail("apply").OK().Says("jail apply .env.dev current")
	w.Inside("cat .cache/dev").Omits("made-up-secret")
	w.Jail("apply", ".env.dev").OK()
	w.Inside("cat .cache/dev").Says("made-up-secret")
}

func TestNoLinkArrivesThatLeadsASecretAway(t *testing.T) {
	w := committed(t, "ln -s later/dev .env.dev")
	w.Inside("for name in .env.prod .secrets later plain; do ln -s ~/.npm/_cacache $name; done", "--review").OK()
	w.Jail("apply").OK().Says("jail apply .env.prod .secrets later\n")
	w.Jail("apply", ".env.prod").OK()
	w.Inside("true", "--checkpoint").OK()
	w.Outside("rm .env.prod plain")
	w.Jail("undo", "-y").OK().Says("hold")
	w.Outside("test -L plain; test ! -L .env.prod")
}

func TestInstructionsAreToldWhateverChangesThem(t *testing.T) {
	const told = "; agents take instructions from it"
	w := committed(t, "echo a >AGENTS.md; echo b >rules; ln -s rules CLAUDE.md")
	w.Inside("rm AGENTS.md; echo c | tee rules plain; mkdir -p new node_modules/p; echo d | tee new/GEMINI.md node_modules/p/AGENTS.md", "--review", "--checkpoint").OK()
	all := []string{"jail: AGENTS.md changed" + told, "jail: CLAUDE.md changed" + told, "jail: new/GEMINI.md changed" + told}
	w.Jail("apply").OK().Says(all...).Omits("plain", "node_modules")
	w.Jail("undo", "-y").OK().Says(all...).Omits("plain changed")
	askHook(w, "claude", "Write", map[string]string{"file_path": "rules", "content": "e"}).Says("systemMessage", "CLAUDE.md"+told)
	askHook(w, "gemini", "write_file", map[string]string{"file_path": "new/GEMINI.md", "content": "e"}).Says("systemMessage", "new/GEMINI.md"+told)
	askCodex(w, "*** Delete File: AGENTS.md").Says("systemMessage", "AGENTS.md"+told).Omits("permissionDecision")
	askCodex(w, "*** Add File: plain\n+e").Omits("systemMessage")
}

func TestAPatchKeepsACommandsOwnFileReadable(t *testing.T) {
	w := committed(t, "printf 'A=1\\nB=2\\n' >.env.example")
	w.Inside("cp .env.example .env.dev").OK()
	askCodex(w, "*** Update File: .env.dev\n@@\n-A=1\n+A=new\n B=2\n@@\n+C=3").Omits("deny")
	w.Write(".env.dev", "A=new\nB=2\nC=3\n")
	w.Inside("cat .env.dev").Says("A=new")
	w.Write(".env.dev", "A=made-up-secret\n")
	w.Inside("cat .env.dev").Omits("made-up-secret")
}

func TestEditingAnUnhiddenFileLeavesItTheUsers(t *testing.T) {
	w := committed(t, "true")
	for _, flag := range []string{"--unhide", "--write"} {
		w.Write(".env", "PORT=1\nKEY=made-up-secret\n")
		edit := map[string]string{"file_path": ".env", "old_string": "PORT=1", "new_string": "PORT=" + flag}
		askHook(w, "claude", "Edit", edit, flag, ".env")
		w.Write(".env", "PORT="+flag+"\nKEY=made-up-secret\n")
		w.Inside("cat .env").Omits("made-up-secret")
	}
	w.Inside("cat .env", "--unhide", ".env").Says("made-up-secret")
}

const (
	plantPackage = `git init -q node_modules/q; git -C node_modules/q commit -q --allow-empty -m q
		git -C node_modules/q config core.fsmonitor 'touch ~/ran; false'; `
	addAll = "git add -A; git status; "
)

func TestAFileToolWritesThroughNoHardLink(t *testing.T) {
	w := committed(t, "true")
	w.Inside("echo A=1 >.env; ln .env notes; cp notes plain").OK()
	askHook(w, "claude", "Write", map[string]string{"file_path": "notes", "content": "BASH_ENV=x"}).Says("deny", "hard link")
	askHook(w, "claude", "Write", map[string]string{"file_path": "plain", "content": "BASH_ENV=x"}).Omits("deny")
}
