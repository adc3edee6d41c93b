package toolchains

import "testing"

const keptFiles = "cd ~/.cache/jail; find */v1-*/*/ -mindepth 1 -printf '%P\n' | sort"

func TestTheHostsNewerEntriesAreNotHidden(t *testing.T) {
	w := newWorld(t)
	const index = "mkdir -p ~/.npm/_cacache/index-v5/a; cd ~/.npm/_cacache/index-v5/a; "
	w.Outside(index + "echo old | tee both ours")
	w.Inside(index + "echo inside | tee both ours later; mkdir type; touch type/file").OK()
	prints(t, w.Inside(index+"cat both ours later"), "inside inside inside")
	// Tools copy a file's time from an archive or a server.
	w.Outside(index + "echo host | tee both later type; touch -d 2001-01-01 both")
	prints(t, w.Inside(index+"cat both ours later type"), "host inside host host")

	// The host writes after the command has, and before that is kept.
	running := w.Start("jail", "run", "sh", "-c", index+"echo inside >both; echo written; read line").Expect("written")
	w.Outside(index + "echo meanwhile >both")
	running.Say("")
	running.Finish().OK()
	prints(t, w.Inside(index+"cat both"), "meanwhile")

	// Nor does one kind of run hide what a plain one has fetched since.
	w.Inside(index+"echo read-only >ours", "-p", "read-only").OK()
	w.Inside(index + "echo plain >ours").OK()
	prints(t, w.Inside(index+"cat ours", "-p", "read-only"), "plain")
}

func TestADatabaseIsNotMixedWithTheHosts(t *testing.T) {
	w := newWorld(t)
	const store = "mkdir -p ~/.local/share/pnpm/store/v11; cd ~/.local/share/pnpm/store/v11; "
	w.Outside(store + "echo host >index.db")
	w.Inside(store + "echo inside | tee index.db index.db-shm").OK()
	w.Outside(store + "echo log >index.db-wal")
	prints(t, w.Inside(store+"cat index.db*"), "host log")
}

func TestWhatWasOnlyTouchedIsNotKept(t *testing.T) {
	w := newWorld(t)
	w.Outside("mkdir -p ~/.cache/go-build/aa ~/.cache/go-build/bb; cd ~/.cache/go-build; seq 99999 | tee aa/used bb/changed >/dev/null")
	w.Inside("cd ~/.cache/go-build; touch aa/used; sed -i s/99999/00000/ bb/changed").OK()
	prints(t, w.Outside(keptFiles), "bb bb/changed")
	prints(t, w.Inside("tail -qn1 ~/.cache/go-build/*/*"), "99999 00000")
}

func TestAFolderThatIsMadeAnewLosesWhatWasKeptInIt(t *testing.T) {
	w := newWorld(t)
	const cache = "mkdir -p ~/.cache/pip; cd ~/.cache/pip; "
	w.Inside(cache + "mkdir -p package/sub link; touch package/old package/sub/old link/file").OK()
	w.Inside(cache + "rm -r package link; mkdir -p package/sub; touch package/new; ln -s package link").OK()
	prints(t, w.Inside(cache+"find . | sort"), ". ./link ./package ./package/new ./package/sub")
}

func TestHolesAreKeptAsHoles(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "JAIL_CACHE_MB=1")
	prints(t, w.Inside("mkdir -p ~/.cache/pip; cd ~/.cache/pip; echo start >file; truncate -s 50M file; echo end >>file; truncate -s 99M file"), "")
	prints(t, w.Inside("cd ~/.cache/pip; tr -d '\\0' <file; stat -c %s file"), "start end 103809024")
}

func TestAKeptLinkLeadsJailNowhere(t *testing.T) {
	w := newWorld(t)
	w.Write("~/private/file", "mine")
	const cache = "mkdir -p ~/.cache/uv; cd ~/.cache/uv; "
	w.Inside(cache + "ln -s ~/private link").OK()
	// A guess that was not kept would tell that it is right.
	w.Inside(cache+"rm link; mkdir link; printf mine >link/file", "-p", "read-only").OK()
	prints(t, w.Inside(cache+"cat link/file", "-p", "read-only"), "mine")
	w.Inside(cache + "rm link; mkdir link; echo inside >link/other").OK()
	prints(t, w.Inside(cache+"ls link"), "other")
	prints(t, w.Outside("cd ~/private; ls; cat file"), "file mine")
}

func TestKeptCachesHaveASizeLimit(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "JAIL_CACHE_MB=5")
	in := func(name string) *world { w.Dir = w.Mkdir("~/src/" + name); return w }
	fill := func(name, size string) string {
		return "mkdir -p ~/.cache/pip; head -c " + size + " /dev/urandom >~/.cache/pip/" + name
	}
	const list = "ls ~/.cache/pip 2>/dev/null || true"
	prints(t, in("a").Inside(fill("a", "2M")), "")
	prints(t, in("b").Inside(fill("b", "2M")), "")
	prints(t, in("a").Inside(list), "a")
	prints(t, in("c").Inside(fill("c", "2M")), "")
	prints(t, in("b").Inside(list), "") // it was used longest ago
	prints(t, in("a").Inside(list), "a")

	running := in("c").Start("jail", "run", "sh", "-c", "echo started; read line; "+list).Expect("started")
	in("a").Inside(fill("more", "2M")).OK().Says("dropped what was kept of the pip cache")
	running.Say("")
	running.Finish().OK().Says("c\n")

	in("c").Inside(fill("small", "1K")+";"+fill("huge", "6M")).OK().Says("could not keep the pip cache", "JAIL_CACHE_MB")
	prints(t, in("c").Inside(list), "c")
}

func TestAnEnvironmentLastsUntilTheHostsChanges(t *testing.T) {
	w := newWorld(t)
	const packages = "d=~/.cache/pypoetry/virtualenvs/app/lib/python3/site-packages; mkdir -p $d; cd $d; "
	install := func(version string) string {
		return packages + "rm -rf dep*; mkdir dep dep-" + version + ".dist-info; touch dep/" + version + "; ln -sf /bin/sh ../../../python"
	}
	const list = packages + "ls -d dep-* dep/*; ../../../python -c true"
	w.Inside(install("1")).OK()
	prints(t, w.Inside(list), "dep-1.dist-info dep/1")
	w.Outside(install("2"))
	prints(t, w.Inside(list), "dep-2.dist-info dep/2")
	w.Inside(install("3")).OK()
	w.Outside(packages + "mkdir __pycache__")
	prints(t, w.Inside(list), "dep-3.dist-info dep/3")
	prints(t, w.Outside(list), "dep-2.dist-info dep/2")
	w.Outside("rm -r ~/.cache/pypoetry/virtualenvs/app")
	prints(t, w.Inside("ls ~/.cache/pypoetry/virtualenvs"), "")
}

func TestAFullDiskKeepsNothingOfARun(t *testing.T) {
	w := newWorld(t)
	w.Need("bwrap")
	const script = `fill() { jail run -- sh -c "mkdir -p ~/go/pkg/mod; cd ~/go/pkg/mod; echo $1 >a; mkdir -p $1; head -c $2 /dev/urandom >$1/z"; }
		fill first 1K; fill second 2M; jail run -- sh -c 'cd ~/go/pkg/mod; cat a; ls'; fill third 900K; jail run -- cat ~/go/pkg/mod/a`
	out := w.Bare("bwrap", "--dev-bind", "/", "/", "--size", "1048576", "--tmpfs", w.Mkdir("~/.cache"), "sh", "-ec", script)
	out.OK().Says("could not keep the go-mod cache: no space", "first\na\nfirst\nthird\n")
}

func TestALinkInALowerTierTellsNothingOfItsTarget(t *testing.T) {
	w := newWorld(t)
	w.Outside("mkdir -p ~/victim ~/.cache/pre-commit")
	const cache = "mkdir -p ~/.local/share/virtualenvs/a ~/.cache/uv; cd ~/.cache; "
	const venv = " ~/.local/share/virtualenvs/a"
	w.Inside(cache + "ln -s ~/victim pre-commit/repoa; ln -s ~/victim uv/link; ln -s ~/victim" + venv + "/lib").OK()
	w.Inside(cache+"rm pre-commit/repoa uv/link; mkdir pre-commit/repoa uv/link; for d in pre-commit/repoa uv/link"+venv+"; do echo kept >$d/file; done", "-p", "read-only").OK()
	const script = cache + "cat pre-commit/repoa/file uv/link/file" + venv + "/file"
	prints(t, w.Inside(script, "-p", "read-only"), "kept kept kept")
	w.Outside("cd ~/victim; mkdir -p .git python3/site-packages/a.dist-info; touch file")
	prints(t, w.Inside(script, "-p", "read-only"), "kept kept kept")
}

func TestWhatACommandMadeUnreadableIsKept(t *testing.T) {
	w := newWorld(t)
	w.Mkdir("~/.cache/pip")
	const cache = "cd ~/.cache/pip; "
	prints(t, w.Inside(cache+"mkdir -p a/b c; echo x | tee plain closed a/b/file c/file >/dev/null; chmod 0 closed a/b a; chmod 400 c"), "")
	prints(t, w.Inside(cache+"stat -c %a closed; chmod 600 closed; cat plain closed a/b/file c/file"), "0 x x x x")
	prints(t, w.Inside(cache+"echo y >last; chmod 0 ."), "")
	prints(t, w.Inside(cache+"cat last"), "y")
}

func TestARunThatIsShownATokenInGitsConfigKeepsItsCacheApart(t *testing.T) {
	for _, c := range []struct{ config, flag, path string }{
		{".git/config", "--unprotect", ".git/config"},
		{".git/config", "--unprotect", ".git/*"},
		{".git/config", "--unprotect", ".git"},
		{"a/b/.git/config", "--unprotect", "."},
		{"../other/.git/config", "--read", "../other/.git/config"},
		{"../included", "--read", "../included"},
	} {
		t.Run(c.flag+" "+c.path, func(t *testing.T) {
			w := newWorld(t)
			w.Outside("for dir in . a/b ../other; do git init -q $dir; done; mkdir -p ~/.cache/pip")
			w.Outside("touch ../included; git config --global include.path $(realpath ../included)")
			w.Inside("touch ~/.cache/pip/before", c.flag, c.path).OK()
			w.Outside("git config -f " + c.config + " github.token made-up")
			w.Inside("cp "+c.config+" ~/.cache/pip/after", c.flag, c.path).OK()
			w.Inside("cat ~/.cache/pip/after", c.flag, c.path).OK().Says("made-up")
			prints(t, w.Inside("ls ~/.cache/pip"), "before")
		})
	}
}
