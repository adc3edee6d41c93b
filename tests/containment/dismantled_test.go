//go:build !guest

package containment

import "testing"

// In these tests a command takes a repository apart or locks it, so that a later run would not know it.

func TestABareRepositoryThatARunTookApartStaysCovered(t *testing.T) {
	w := committed(t, "git init -q --bare sub/m.git; mkdir -p sub/m.git/hooks; touch sub/m.git/hooks/update; git -C sub/m.git config remote.a.url https://me:"+secret+"@example.com/a")
	w.Inside("cd sub/m.git; mv HEAD h; mv objects o").OK()
	w.Dir = w.Path("sub")
	unseen(w, "cat m.git/config")
	unchanged(w, "m.git/hooks/update", appendTo("m.git/hooks/update"))
	w.Inside("cd m.git; mv h HEAD; mv o objects").OK()
	w.Outside("git -C m.git config remote.a.url; cat m.git/hooks/update").Says(secret, "pager")

	// Another folder of that name is an ordinary one.
	w.Outside("mv m.git old; mkdir m.git; touch m.git/config")
	w.Inside("echo kept >m.git/config").OK()
	w.Outside("cat m.git/config").Says("kept")
}

func TestAGitDirectoryWithoutItsHeadGetsNoNewSettings(t *testing.T) {
	w := committed(t, "git init -q --bare m.git; echo wt >>.gitignore")
	w.Outside("git worktree add -q wt")
	w.Inside("mv m.git/HEAD m.git/h").OK()
	w.Inside("echo ../x >m.git/commondir; cd .git/worktrees/wt; mv HEAD h; " + appendTo("config.worktree")).OK()
	expectGone(w, "m.git/commondir", ".git/worktrees/wt/config.worktree")
}

func TestLockingAFolderFreesNothingThatItsSettingsLeadTo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		prepare(w, `repo .git; put .git/config '[core]\nhooksPath = h'; put h/update; put shared; mkdir -p a/b other; ln -s ../../shared a/b/.mcp.json`)
		w.Inside("chmod 0 .git a/b a other").OK()
		w.Outside("stat -c mode=%a other; chmod 755 other").Says("mode=0")
		unchanged(w, "h/update", appendTo("h/update"))
		unchanged(w, "shared", appendTo("shared"))

		// As after a run that was killed, or jail apply.
		if w.Outside("chmod 0 a; ls a >/dev/null 2>&1 || echo locked").Stdout != "" {
			_, report := reported(w, "true")
			expectState(w, report, "protect", "partial", "cannot list a,")
		}
		w.Outside("chmod 755 a")
	})
}
