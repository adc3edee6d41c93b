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
			w.Inside("git init -q --bare node_modules/p/g; echo true >node_modules/p/g/hooks/post-checkout; mv node_modules/p/g/HEAD .").OK()
			w.Outside("test -e node_modules/p/g/hooks/post-checkout")
			w.Inside("mv HEAD node_modules/p/g; cd .git; " + way).OK()
			w.Outside("cd .git/" + gitDir + "; test ! -e HEAD || test ! -e hooks/post-checkout")
		})
	}
}

// Git takes any folder in .git/modules for the submodule's, and writes a .git that leads there.
func TestALaterRunCannotCompleteAPlantedSubmodule(t *testing.T) {
	for name, c := range map[string]struct{ plant, complete string }{
		"no HEAD":     {"mv node_modules/p/g .git/modules/lib; rm .git/modules/lib/HEAD", "echo ref: refs/heads/main >.git/modules/lib/HEAD"},
		"behind link": {"mv node_modules/p/g g; rm -r g/refs; ln -s ../../g .git/modules/lib", "mkdir -p g/refs/heads"},
	} {
		for _, how := range []string{"run", "review"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := committed(t, `mkdir .git/modules; git config submodule.lib.url https://git.example.com/lib
					git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url https://git.example.com/lib`)
				w.Inside("git init -q --bare node_modules/p/g; git -C node_modules/p/g config core.bare false; git -C node_modules/p/g config core.fsmonitor 'touch ~/ran'; " + c.plant).OK()
				w.Outside("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git submodule update || true; test -f lib/.git")
				w.Inside("true").OK()
				if how == "run" {
					w.Inside(c.complete)
				} else {
					w.Inside(c.complete, "--review")
					w.Jail("apply")
				}
				w.Outside("git -C lib status || true; test ! -e ~/ran")
				w.Outside(c.complete + "; git -C lib status; test -e ~/ran")
			})
		}
	}
}
