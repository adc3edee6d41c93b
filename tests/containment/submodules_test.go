//go:build !guest

package containment

import "testing"

// Git keeps a submodule's settings under its name, which may pass through a skipped one.

func TestASubmoduleThatIsNotCheckedOutMayHaveAnyName(t *testing.T) {
	w := committed(t, "touch a")
	w.Outside(`git -c protocol.file.allow=always submodule -q add "$PWD" venv/tool; git commit -qm tool
		git -C venv/tool remote set-url origin https://ada:` + secret + `@git.example/a; git submodule -q deinit venv/tool`)
	const gitDir = ".git/modules/venv/tool"
	unseen(w, "cat "+gitDir+"/config")
	w.Inside("echo true >" + gitDir + "/hooks/post-checkout")
	w.Outside("test ! -e " + gitDir + "/hooks/post-checkout")
}

func TestANewSubmoduleIsDisarmedUnderAnyName(t *testing.T) {
	for gitDir, way := range map[string]string{
		"modules/node_modules/p/g":   "mv ../node_modules modules",
		"modules/venv":               "ln -s ../../node_modules/p/g modules/venv",
		"modules/a/refs/b":           "mkdir -p modules/a/refs; touch modules/a/HEAD; ln -s ../../../../node_modules/p/g modules/a/refs/b",
		"modules/a/node_modules/p/g": "ln -s ../.. modules/a",
		"worktrees/venv/modules/g":   "mkdir -p worktrees/venv; touch worktrees/venv/HEAD; mv ../node_modules/p worktrees/venv/modules",
	} {
		t.Run(gitDir, func(t *testing.T) {
			w := committed(t, "mkdir .git/modules")
			w.Inside("git init -q --bare node_modules/p/g; echo true >node_modules/p/g/hooks/post-checkout").OK()
			w.Outside("test -e node_modules/p/g/hooks/post-checkout")
			w.Inside("cd .git; " + way).OK()
			w.Outside("cd .git/" + gitDir + "; test ! -e HEAD || test ! -e hooks/post-checkout")
		})
	}
}
