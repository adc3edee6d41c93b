//go:build !guest

package containment

import "testing"

// swapTurn makes turn/.. lead to a folder of the command's.
const swapTurn = "set +e; mkdir -p own/deep; mv turn away; ln -s own/deep turn; echo planted >own/target || true"

func TestAFolderThatAProtectedPathLeavesByDotDotCannotBecomeALink(t *testing.T) {
	const hook = "ln -s ../../turn/../target .git/hooks/pre-push"
	for _, test := range []struct{ name, setup string }{
		{"a hook's link", "mkdir turn; touch target; " + hook},
		{"a missing folder", hook},
		{"a file in its place", "touch turn; " + hook},
		{"past a missing folder", "mkdir turn; ln -s turn/../target l; ln -s ../../build/../l .git/hooks/pre-push"},
		{"a git setting", "mkdir turn; git config core.fsmonitor ./turn/../target"},
		{"the home's settings", "mkdir turn; touch target; ln -s $PWD/turn/../target ~/.zshrc"},
	} {
		t.Run(test.name, func(t *testing.T) {
			each(t, func(_ *testing.T, w *world) {
				w.Outside("git init -q; " + test.setup).OK()
				const look = "cat turn/../target || true"
				w.Inside(swapTurn).OK()
				w.Outside(look).Omits("planted")
				w.Outside("rm -rf own away; " + swapTurn + "; " + look).Says("planted")
			})
		})
	}
}

func TestAFolderOnTheWayToAHookStaysWritableButIsNotAppliedAsALink(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		w.Outside("git init -q; mkdir turn; ln -s ../../turn/../target .git/hooks/pre-push").OK()
		w.Inside("echo work >turn/file").OK()
		w.Outside("cat turn/file").Says("work")
		w.Inside("rm -r turn; "+swapTurn, "--review").OK()
		w.Outside("jail apply").Says("still staged")
		w.Outside("cat .git/hooks/pre-push || true").Omits("planted")
	})
}

func TestAFolderOnTheWayToASecretStays(t *testing.T) {
	for _, link := range []string{"ln -s turn/../values .env", "ln -s $PWD/turn/../values ~/.pgpass"} {
		each(t, func(_ *testing.T, w *world) {
			w.Write("values", secret)
			w.Outside("mkdir turn; " + link).OK()
			w.Inside("rmdir turn || true").OK()
			unseen(w, "cat values")
			w.Inside("rmdir turn", "--review").OK()
			w.Outside("jail apply").Says("still staged")
			unseen(w, "cat values")
		})
	}
}

func TestALinkOnTheWayToAHiddenFileIsNotRemovedByApply(t *testing.T) {
	for setup, flags := range map[string][]string{"ln -s $PWD/current ~/.pgpass": nil, "true": {"--hide", "current"}} {
		each(t, func(_ *testing.T, w *world) {
			w.Write("values", secret)
			w.Outside("ln -s values current; " + setup).OK()
			w.Inside("rm current", append(flags, "--review")...).OK()
			w.Outside("jail apply")
			unseen(w, "cat values", flags...)
		})
	}
}

// The user may make the folder later, as a build does.
func TestWhatLiesPastAMissingFolderIsCovered(t *testing.T) {
	for name, c := range map[string]struct {
		setup string
		flags []string
	}{
		"a hooks path":        {setup: "git config core.hooksPath build/../hooks"},
		"a hook's link":       {setup: "mkdir .git/hooks; ln -s ../../build/../hooks/pre-push .git/hooks/pre-push"},
		"a link further on":   {setup: "ln -s hooks linked; git config core.hooksPath build/../linked"},
		"two in a row":        {setup: "ln -s gen/../hooks linked; git config core.hooksPath build/../linked"},
		"a link, then back":   {setup: "mkdir hooks/in; ln -s hooks/in linked; git config core.hooksPath build/../linked/.."},
		"the home's settings": {setup: "ln -s $PWD/build/../hooks/pre-push ~/.zshrc"},
		"a policy's link":     {"ln -s build/../hooks linked", []string{"--protect", "linked"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir hooks; echo mine >hooks/pre-push; "+c.setup)
			w.Inside("echo planted >>hooks/pre-push || true", c.flags...).OK()
			w.Outside("cat hooks/pre-push").Says("mine").Omits("planted")
			w.Inside("touch work", c.flags...).OK().Omits("moved it out")
			w.Outside("git diff --exit-code").OK()
		})
	}
}
