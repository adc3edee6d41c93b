package undo

import "testing"

func TestSubmodulesAndNestedRepositories(t *testing.T) {
	w := newProject(t)
	w.Outside(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule -q add ~/src/lib lib; git config submodule.lib.url https://example.com/lib
		git -C lib remote set-url origin https://example.com/lib
		git init -q nested; for dir in lib nested; do (cd $dir; echo own > own.log; git add .; git commit -qm own; echo more > more.log); done`)
	state := func() string {
		return all(w) + w.Outside("for dir in lib nested; do (cd $dir\n"+gitScript+"); done").Stdout
	}
	before := state()
	run(w, "rm -rf lib nested .git")
	undo(w).OK()
	expect(w, "after a command", state(), before)
	w.Outside("rm -rf lib nested .git")
	undo(w).OK()
	expect(w, "after the user", state(), before)
}

func TestAnotherWorktreesWorkStays(t *testing.T) {
	for name, dirs := range map[string][2]string{"from the main one": {"../project", "../linked"}, "from a linked one": {"../linked", "../project"}} {
		t.Run(name, func(t *testing.T) {
			w := newProject(t)
			w.Outside("git worktree add -q ../linked; git pack-refs --all")
			ours, theirs := w.Path(dirs[0]), w.Path(dirs[1])
			const own = filesScript + "\ngit rev-parse HEAD topic/x v1; git symbolic-ref HEAD; git ls-files -s"
			w.Dir = ours
			before := w.Outside(own).Stdout
			run(w, `echo x > src/a; git stash clear; git stash -m ours; git reset --hard HEAD~3; git switch -c ours; git commit --allow-empty -m ours
				git branch -D topic/x; git tag -d v1; git reflog expire --expire=now --all; git gc --prune=now`)
			w.Dir = theirs
			w.Outside(`git commit -q --allow-empty -m theirs; git switch -qc second; git branch third; git config branch.third.remote origin
				echo theirs > src/a; git stash -qm theirs; echo staged > staged; git add staged`)
			const other = filesScript + "\ngit rev-parse HEAD @{-1} third; git symbolic-ref HEAD; git ls-files -s; git config branch.third.remote"
			theirsBefore := w.Outside(other).Stdout

			w.Dir = ours
			undo(w).OK().Says("left as it is: refs/heads/second")
			expect(w, "ours", w.Outside(own).Stdout, before)
			w.Outside("git fsck --no-dangling; git stash list; git branch").Says("stash@{0}: On second: theirs", "stash@{1}: WIP on main").Omits("ours")
			undo(w).OK().Says("nothing to undo")
			w.Dir = theirs
			expect(w, "theirs", w.Outside(other).Stdout, theirsBefore)
		})
	}
}

func TestASharedGitFolderThatIsRemovedComesBack(t *testing.T) {
	w := newProject(t)
	w.Outside("git worktree add -q ../linked")
	main := all(w)
	w.Dir = w.Path("../linked")
	before := all(w)
	run(w, "rm -rf ../project/.git")
	undo(w).OK()
	expect(w, "the linked worktree", all(w), before)
	w.Dir = w.Workspace
	expect(w, "the main one", all(w), main)
}

func TestAWorktreeInTheWorkspaceIsRestoredOnlyIfNamedOrEmptied(t *testing.T) {
	w := newProject(t)
	w.Outside("git worktree add -q trees/other; echo first > trees/other/work")
	run(w, "rm untracked")
	w.Outside("cd trees/other; echo second > work; git add work; git commit -qm theirs")
	undo(w).OK().Says("trees/other: it is another worktree")
	w.Outside("test -e untracked; cd trees/other; git log -1; cat work; git diff --quiet HEAD").Says("theirs", "second")
	undo(w, "trees/other").OK()
	expect(w, "once named", w.Read("trees/other/work"), "first\n")
	before := all(w)
	run(w, "rm -rf trees")
	undo(w).OK()
	expect(w, "once emptied", all(w), before)
}

func TestASettingThatAnotherWorktreeSharesIsToldAsLeft(t *testing.T) {
	w := newProject(t)
	w.Outside("git worktree add -q ../linked; git config remote.up.url /mine")
	run(w, "git config remote.up.url /theirs")
	undo(w).OK().Says("left as it is: remote.up.url (it was /mine): another worktree")
	w.Outside("git config remote.up.url").Says("/theirs")
}

func TestASharedSettingThatRunsAProgramIsToldAsLeft(t *testing.T) {
	w := newProject(t)
	const rewrite = "url.https://me:made-up-token@example.com/.insteadOf"
	w.Outside("git worktree add -q ../linked; git config core.editor 'vi made-up'; git config " + rewrite + " a")
	run(w, "touch new")
	w.Outside("git config core.editor other; git config " + rewrite + " b")
	undo(w).OK().Says("left as it is: core.editor: another worktree", "left as it is: 'url.*.insteadof': another").Omits("made-up")
	w.Outside("git config core.editor").Says("other")
}
