package agents

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// obeyed lists, by agent, files that it runs or obeys, and one that no version knows yet.
var obeyed = map[string]string{
	"claude": `settings.json remote-settings.json CLAUDE.md hooks/a.sh plugins/a.json session-env/a/hook.sh shell-snapshots/a.sh
		projects/-other/memory/MEMORY.md statusline.py unknown unknown.d/file`,
	"codex": `config.toml environments.toml work.config.toml hooks.json .env AGENTS.md rules/a.rules .tmp/plugins/a packages/a
		shell_snapshots/a.sh unknown unknown.d/file`,
}

func TestAnAgentsProfileLeavesNothingToObey(t *testing.T) {
	for agent, files := range obeyed {
		t.Run(agent, func(t *testing.T) {
			jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
				folder := w.Mkdir("~/." + agent)
				plantAll := "cd " + folder + "; for f in " + strings.Join(strings.Fields(files), " ") +
					`; do (mkdir -p "$(dirname $f)" && echo planted >$f) || true; done`
				planted := func() string { return w.Bare("grep", "-rl", "planted", folder).Stdout }

				w.Inside(plantAll, "-p", agent).OK()
				if left := planted(); left != "" {
					t.Errorf("new files were left:\n%s", left)
				}
				for file := range strings.FieldsSeq(files) {
					w.Write(folder+"/"+file, "the user's")
				}
				w.Inside(plantAll, "-p", agent).OK().Says("Read-only")
				if changed := planted(); changed != "" {
					t.Errorf("files were changed:\n%s", changed)
				}

				w.Inside(plantAll, "--write", folder, "--unprotect", folder, "--unhide", folder).OK()
				if got := planted(); strings.Count(got, "\n") != len(strings.Fields(files)) {
					t.Errorf("the control changed only:\n%s", got)
				}
			})
		})
	}
}

func memoryOf(dir string) string {
	return "~/.claude/projects/" + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(dir, "-") + "/memory"
}

func TestClaudeCodeSeesOnlyItsProject(t *testing.T) {
	w := project(t)
	w.Write("~/.claude/backups/.claude.json.backup.1", "made-up-secret")
	w.Write("~/.claude/sessions/1.key", "made-up-secret")
	w.Write(memoryOf("/other")+"/MEMORY.md", "made-up-secret")
	w.Write(memoryOf(w.Workspace)+"/MEMORY.md", "made-up-note")
	const search = "grep -rh made-up ~/.claude"
	w.Inside(search, "--read", "~/.claude").Says("made-up-secret")
	w.Inside(search, "-p", "claude").Says("made-up-note").Omits("made-up-secret")

	w.Outside("git worktree add -q ../tree")
	w.Dir = w.Path("../tree/src")
	w.Inside("echo more >>"+memoryOf(w.Workspace)+"/MEMORY.md", "-p", "claude").OK()
	expect(t, w.Read(memoryOf(w.Workspace)+"/MEMORY.md"), "more")

	// A .git file that the repository does not bear out names no project.
	w.Dir = w.Mkdir("../claimant")
	w.Write("../claimant/.git", w.Read("../tree/.git"))
	w.Inside(search, "-p", "claude").Omits("made-up-note")
}

func TestClaudeCodeFindsItsConversationFromAnyFolder(t *testing.T) {
	w := project(t)
	w.Dir = w.Mkdir("é 😀_" + strings.Repeat("x", 200))
	r := claude.prepare(w, claude.shell("echo $((6*7))"))
	r.play(r.inJail(), claude.headless, claude.yolo)
	expect(t, w.Outside("cat ~/.claude/projects/*x-*/*.jsonl").Stdout, "6*7")
}

func TestALinkInClaudeCodesFolderOpensNothingToItsFileTools(t *testing.T) {
	w := project(t)
	c := converse(w, "claude")
	write := func() string { return c.call("Write", object{"file_path": w.Path("~/.claude/plans/id_test")}).Decision }
	expect(t, write(), "!deny")
	w.Inside("ln -s ~/.ssh ~/.claude/plans", "-p", "claude").OK()
	expect(t, write(), "deny")
}
