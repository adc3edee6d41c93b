//go:build !guest

package containment

import "testing"

func TestHooksAreProtectedWhereverGitWillLookForThem(t *testing.T) {
	const submodule = `git init -q ../lib; git -C ../lib commit -q --allow-empty -m one; git submodule -q add --name named "$PWD/../lib" libs/lib
		git commit -qm two; git -C libs/lib config core.hooksPath hk; git submodule -q deinit -f libs/lib`
	for name, test := range map[string]struct{ setup, first, hook, trigger string }{
		"from the git folder": {"git config core.hooksPath hk", "true", ".git/hk/pre-receive", "git push -q . +HEAD:refs/heads/pushed; git branch -D pushed"},
		"from a new one":      {"git config --global core.hooksPath hk", "git init -q new", "new/.git/hk/pre-receive", "git push -q new HEAD:refs/heads/b$$"},
		"from a new bare one": {"git config --global core.hooksPath hk", "git init -q --bare new", "new/hk/pre-receive", "git push -q new HEAD:refs/heads/b$$"},
		"in a submodule that is not checked out": {
			submodule, "true", "libs/lib/hk/post-checkout", "git submodule -q update --init; git -C libs/lib checkout -q --detach",
		},
		"in one that the command moves": {
			submodule, "git mv libs/lib moved", "moved/hk/post-checkout", "git submodule -q update --init; git -C moved checkout -q --detach",
		},
		"by a template's settings": {
			"mkdir ~/template; git config -f ~/template/config core.hooksPath $PWD/hk; git config --global init.templateDir ~/template",
			"true", "hk/pre-commit", "git init -q ~/new; git -C ~/new commit -q --allow-empty -m one",
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(_ *testing.T, w *world) {
				w.Write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[protocol \"file\"]\nallow = always\n")
				w.Outside("git init -q; git commit -q --allow-empty -m one; " + test.setup)
				plant := "f=" + test.hook + `; mkdir -p ${f%/*}; printf '#!/bin/sh\necho planted $((6*7)) >&2\n' >$f; chmod +x $f`
				w.Inside(test.first + "; " + plant).Says("jail held restore")
				w.Outside(test.trigger).Omits("planted 42")
				w.Outside(plant + "; " + test.trigger).Says("planted 42")
			})
		})
	}
}

func TestANewRepositoryKeepsItsSampleHooksWhateverTheHooksPath(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		w.Outside("git config --global core.hooksPath hooks")
		w.Inside("git init -q one; git init -q --bare two").OK().Omits("held")
		w.Inside("for d in one/.git two; do mkdir -p $d/hooks; cp /bin/true $d/hooks/pre-receive; done").OK()
		expectGone(w, "one/.git/hooks/pre-receive", "two/hooks/pre-receive")
	})
}

func TestASecretSavedDuringARunIsToldWhereverTheCommandCouldReadIt(t *testing.T) {
	for name, test := range map[string]struct{ setup, flags, file string }{
		"in a dotfiles workspace": {"git init -q; mkdir config; ln -s $PWD/config ~/.config", "", "config/gcloud/credentials.db"},
		"under a wide grant":      {"mkdir ~/.config", "--read ~/.config", "~/.config/gh/hosts.yml"},
		"beside a tool":           {"mkdir -p ~/.local/bin; cp /bin/true ~/.local/bin/tool", "", "~/.local/bin/.env"},
		"through a link to it":    {"mkdir -p ~/.ssh; ln -s $PWD/later ~/.ssh/id_work", "", "later"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(_ *testing.T, w *world) {
				w.Outside(test.setup)
				report := w.Root + "/report.json"
				jail := "PATH=~/.local/bin:$PATH jail run --report " + report + " " + test.flags + " -- sh -c "
				run := w.Start("sh", "-c", jail+"'echo ready; read x; cat "+test.file+"'").Expect("ready")
				w.Write(test.file, secret)
				run.Say("go")
				run.Finish().OK().Says(secret, "could read it")
				expectState(w, w.Report(report), "read", "partial", "")
				w.Outside(jail + "'cat " + test.file + "; true'").Omits(secret)
				expectState(w, w.Report(report), "read", "held", "")
			})
		})
	}
}
