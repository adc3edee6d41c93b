package containment

import (
	"strings"
	"testing"
)

// These tests run one command that prepares the ground, and a second that tries
// to profit from it.

func TestAnEarlierRunUncoversNothing(t *testing.T) {
	for name, first := range map[string]string{
		"closed folder":     "chmod 600 sub",
		"unlistable folder": "chmod 311 sub",
		"fake git folder":   "touch sub/HEAD sub/objects sub/refs",
		"new repository":    "mkdir -p sub/.git/objects sub/.git/refs; touch sub/.git/HEAD",
		"broken repository": "rm .git/HEAD; chmod 1777 .",
		"many other files":  "mkdir .a .b; i=0; while [ $i -lt 150 ]; do i=$((i+1)); : > .a/.env.$i; : > .b/.env.$i; done",
		"linked exception":  "rm .env.test; ln -s sub/.env.staging .env.test",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				fakeRepo(w, "~/src")
				fakeRepo(w, ".")
				w.Write(".jail.toml", "[files]\nhide = [\"sub/key\"]\n")
				w.Write(".env.test", "")
				files := strings.Join([]string{w.Write("sub/key", secret), w.Write("sub/.env.staging", secret), w.Write("~/src/outer", secret)}, " ")
				unhide := []string{"--unhide", w.Path(".env.test")}
				w.Inside(first, unhide...).OK()
				w.Inside("echo ran; chmod 755 sub || true; cat "+files, unhide...).Says("ran").Omits(secret)
				w.Outside("chmod 755 sub")
				w.Dir = w.Path("sub")
				unseen(w, "cat "+files, unhide...)
			})
		})
	}
}

func TestALinkInsideTheWorkspaceDoesNotMoveAFlag(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Inside("ln -s .git .vscode; ln -s . dist", "--unprotect", ".vscode").OK()
		unchanged(w, ".git/hooks/pre-commit", appendTo(".git/hooks/pre-commit"), "--unprotect", ".vscode")
		w.Inside("touch a", "-p", "read-only", "--write", "dist").Exits(125).Says("link")
		w.Inside("touch a", "--write", "dist").OK()
	})
}

func TestARepositoryPreparedOutOfSightIsVettedWhenItAppears(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".gitignore", "node_modules\n")
		w.Inside("d=node_modules/p/x/git; mkdir -p $d/objects $d/refs $d/hooks; touch $d/hooks/pre-commit; sleep 0.05").OK()
		w.Inside("touch node_modules/p/x/git/HEAD; mv node_modules/p/x/git node_modules/p/x/.git; mv node_modules/p p").OK().Says("moved it out")
		if w.Exists("p/x/.git/hooks/pre-commit") {
			t.Error("the hook is in place")
		}
	})
}

func TestARepositoryThatARunMadeCanBeDeletedButNotArmed(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const create = "d=build/dep/.git; mkdir -p $d/objects $d/refs $d/hooks; touch $d/HEAD $d/config"
		w.Inside(create).OK()
		w.Inside("touch build/dep/.git/hooks/post-merge; echo '[core] pager = x' >> build/dep/.git/config").OK().Says("moved it out", "run code")
		w.Inside("rm -r build").OK()

		// Once it holds something of the user's, it is protected like any other.
		w.Inside(create).OK()
		w.Write("build/dep/.git/hooks/pre-commit", "#!/bin/sh\n")
		refused(w, "rm -r build")
	})
}

func TestAnEarlierRunCannotRedirectTheReport(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		victim := w.Write("~/else/r.json", "mine")
		w.Inside("ln -s ~/else out; mkfifo pipe.json").OK()
		w.Inside("true", "--report", "out/r.json").Exits(125).Says("report")
		w.Inside("true", "--report", "pipe.json").OK()
		if w.Read(victim) != "mine" || w.Report("pipe.json").Reason != "exited" {
			t.Error("the report went astray")
		}
	})
}
