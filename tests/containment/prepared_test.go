//go:build !guest

package containment

import "testing"

// These tests are like those of sequels_test.go, but need git.

func TestAGitlinkFirstAndItsRepositoryLater(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; echo node_modules > .gitignore; git add .; git commit -qm first")
		w.Inside("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x").OK()
		const arm = `git -C node_modules/x config core.fsmonitor "touch $PWD/ran; true"`
		w.Inside("git init -q node_modules/x; git -C node_modules/x commit -q --allow-empty -m x; " + arm).OK().Says("run code")
		w.Outside("git status; test ! -e ran; " + arm + "; git status; test -e ran")
	})
}

func TestContentThatARunStoredIsNoVersionOfTheUsers(t *testing.T) {
	for name, first := range map[string]string{
		"added":     "git add note",
		"committed": "git update-index --cacheinfo 100644,$(git hash-object -w note),.vscode/tasks.json; git commit -qm x",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write(".vscode/tasks.json", "mine")
				w.Outside("git init -q; git add .; git commit -qm first")
				w.Inside("echo planted > note; " + first).OK()
				w.Inside("cp note .vscode/tasks.json; git add .").OK().Says("unchanged")
				if got := w.Read(".vscode/tasks.json"); got != "mine" {
					t.Errorf("the host has %q", got)
				}
			})
		})
	}
}

func TestTheCommitsOfARepositoryThatARunMadeAreNotTheUsers(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside(`git init -q; git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.mcp.json
			git commit -qm x`).OK()
		w.Inside("git checkout .mcp.json; cat .mcp.json").OK().Says("planted", "moved it out")
		expectGone(w, ".mcp.json")
	})
}

func TestOnlyTheUsersOwnSettingsComeWithACloneUntold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".mcp.json", "mine")
		w.Outside("git init -q; git add .; git commit -qm first")
		const made = "git init -q $d; echo planted > $d/.mcp.json; git -C $d add .; git -C $d commit -qm x"
		w.Inside("d=a; " + made).OK().Says("moved it out")
		expectGone(w, "a/.mcp.json")

		out, report := reported(w, "git clone -q . b")
		out.OK().Omits("jail:")
		expectState(w, report, "protect", "held", "")
		out, report = reported(w, "d=/tmp/x; "+made+"; git clone -q $d c")
		out.OK().Says("c/.mcp.json came with a repository")
		expectState(w, report, "protect", "partial", "c/.mcp.json")
		w.Inside("true").OK().Omits("jail:")
		w.Inside("echo planted > b/.mcp.json").OK().Says("b/.mcp.json")
	})
}

func TestALinkedWorktreeCannotSwitchTheMainOne(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../linked")
		w.Dir = w.Path("~/src/linked")
		w.Inside("git switch -qc other").OK()
		refused(w, "echo ref: refs/heads/other > "+w.Path(".git/HEAD"))
	})
}

func TestAnEnclosingRepositoryLeadsToNoCode(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("app/tools/monitor", "")
		w.Outside("git init -q; git config core.hooksPath app/hooks; git config core.fsmonitor app/tools/monitor")
		w.Dir = w.Path("app")
		w.Inside("mkdir hooks; touch hooks/pre-commit", "--workspace", ".").OK().Says("moved it out")
		refused(w, "echo x >> tools/monitor", "--workspace", ".")
	})
}
