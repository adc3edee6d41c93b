package git

import "testing"

const wouldDelete = "git commit -a would record them as deleted"

func TestACloneIntoTheWorkspaceIsToldUntilItsFilesAreBack(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".claude/settings.json", "{}")
		w.Write(".mcp.json", "{}")
		w.Outside("git add -A; git commit -qm settings")
		w.Dir = w.Mkdir("~/src/empty")
		const advice = "jail held restore .claude .mcp.json\n"
		w.Inside("git clone -q ../project .; echo {} > opencode.json", "--read", w.Workspace).OK().Says(wouldDelete, advice)
		w.Jail("held").OK().Says("git takes it for deleted")
		w.Inside("true").OK().Says(wouldDelete, advice).Omits("still holds")
		w.Outside(advice)
		clean(w)
		silent(w, "true")
	})
}

func TestAHeldFileThatGitTracksIsTold(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".vscode/settings.json", "{}")
		w.Inside("echo {} > .vscode/untracked.json").OK().Says("held").Omits(wouldDelete)
		w.Inside("echo {} > .vscode/tasks.json; git add .vscode; git commit -qm tasks").OK().Says(wouldDelete, "restore .vscode/tasks.json\n")
		w.Jail("held", "drop").OK().Says("dropped .vscode/tasks.json; git still tracks it", "dropped .vscode/untracked.json\n")

		// The command itself may commit the deletion of what was moved out under it.
		const tracks = `git update-index --add --cacheinfo "100644,$(echo {} | git hash-object -w --stdin),.mcp.json"; git commit -qm add; `
		w.Inside(tracks + "echo {} > .mcp.json; " + until("! test -e .mcp.json") + "; git commit -qam more").OK().Says("git log --stat -- .mcp.json")
	})
}

func TestALocalCloneUnderReviewGetsTheFlagThatWorks(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		if out := w.Jail("run", "--review", "--", "git", "clone", ".", "a"); out.Code != 0 { // some overlays keep the inode
			out.Says("add --no-hardlinks")
		}
		w.Jail("run", "--review", "--", "git", "clone", "--no-hardlinks", ".", "b").OK()
		w.Jail("run", "--review", "--", "git", "clone", "missing", "c").Fails().Omits("--no-hardlinks")
	})
}
