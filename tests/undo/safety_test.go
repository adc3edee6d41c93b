package undo

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestNoLinkIsFollowed(t *testing.T) {
	w := newProject(t)
	w.Write("~/outside/a", "made-up secret")
	w.Write("~/outside/b", "made-up secret")
	w.Outside("ln -s ~/outside out; ln -s ~/outside/a out-file")
	before := all(w)
	run(w, "rm -r src untracked .git/refs; ln -s ~/outside src; ln -s ~/outside/a untracked; ln -s ~/outside .git/refs")
	w.Outside("rm run; ln ~/outside/b run")
	undo(w, "src/a", "untracked").OK()
	w.Outside("! grep -r 'made-up secret' ~/.local/state/jail")
	undo(w).OK()
	expect(w, "after the undo", all(w), before)
	expect(w, "outside", w.Outside("cd ~/outside; grep -r . | sort; stat -c %a b").Stdout, "a:made-up secret\nb:made-up secret\n644\n")
}

// What a killed run leaves, or what a sweep has yet to see, gets into a checkpoint.
func TestNothingPlantedComesBack(t *testing.T) {
	w := newProject(t)
	w.Outside(`mkdir -p .claude hooks bare/objects bare/refs elsewhere sub; echo planted > .claude/settings.json; echo planted > .mcp.json
		echo planted > .git/hooks/pre-commit; echo planted > hooks/post-merge; git config core.hooksPath hooks; git config alias.x '!planted'
		echo /planted > .git/objects/info/alternates; echo 'gitdir: /planted' > sub/.git; ln -s elsewhere .github
		printf 'NAME=plain\nBASH_ENV=planted\n' > .env; git init -q inner; git -C inner config core.fsmonitor planted
		echo 'ref: refs/heads/main' > bare/HEAD; printf '[core]\npager = armed\n' > bare/config`)
	run(w, "true")
	w.Outside("grep -rq planted .; rm -rf .claude .mcp.json hooks sub .github .env inner .git; rm bare/HEAD; echo '[core] pager = other' > bare/config")
	undo(w).OK().Says("hold", "jail held diff", "would complete a git directory")
	w.Outside("! grep -r planted .").Omits("planted")
	w.Outside("test ! -L .github; test ! -e bare/HEAD; git fsck; git remote -v; git -C inner status; cat .env").Says("example.com", "NAME=plain")
	w.Jail("held").OK().Says(".claude/settings.json", ".git/config", ".git/hooks/pre-commit", "hooks/post-merge", "a checkpoint's version")
	undo(w).OK().Says("nothing to undo")
	w.Outside("! git config core.hooksPath")
	w.Jail("held", "restore", ".mcp.json").OK()
	w.Read(".mcp.json")
}

func TestNothingPlantedComesBackBehindALinkedDotenv(t *testing.T) {
	w := newProject(t)
	w.Outside(`mkdir conf app; printf 'NAME=plain\nBASH_ENV=planted\n' > conf/settings; ln -s ../conf/settings app/.env`)
	run(w, "true")
	w.Write("conf/settings", "NAME=other\n")
	undo(w).OK().Says("hold")
	expect(w, "after the undo", w.Read("conf/settings"), "NAME=plain\n")
}

func TestTheUsersOwnProtectedFiles(t *testing.T) {
	w := newProject(t)
	w.Outside("git stash -q; mkdir .vscode; for n in 1 2; do echo $n > .vscode/settings.json; git add .vscode; git commit -qm $n; done")
	before := all(w)
	run(w, "git reset --hard HEAD~")
	expect(w, "after the reset", w.Read(".vscode/settings.json"), "1\n")
	w.Write(".claude/settings.json", "{}")
	undo(w).OK().Says("left as it is: .claude/settings.json").Omits("hold")
	w.Outside("rm .claude/settings.json; rmdir .claude")
	expect(w, "after the undo", all(w), before)
}

func TestNoCommandReachesACheckpoint(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Write("work", "made-up work")
		run(w, "rm work")
		const search = "grep -rl 'made-up work' ~/.local/state/jail"
		w.Outside(search + `; test -z "$(find ~/.local/state/jail/checkpoints -perm /077)"`)
		w.Inside("! "+search+"; ! rm -r ~/.local/state/jail/checkpoints", "--write", w.Home).OK()
		w.Jail("clean").OK().Says("checkpoints", "--checkpoints drops it")
		undo(w).OK()
		w.Read("work")
		w.Jail("clean", "--checkpoints").OK()
		undo(w).Exits(1).Says("there is no checkpoint")
	})
}

func TestWhatIsMissingIsToldFirst(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("echo work > work; truncate -s 257M large")
	out := w.Outside("jail run -q --checkpoint -- echo ran 2>&1").Says("the checkpoint lacks", "large")
	w.Outside("rm large; for n in $(seq 17); do truncate -s 256M part$n; done")
	tooLarge := w.Outside("jail run -q --checkpoint -- echo ran 2>&1").Says("too large for a checkpoint")
	if !strings.HasSuffix(out.Stdout, "ran\n") || !strings.HasSuffix(tooLarge.Stdout, "ran\n") {
		t.Errorf("the command ran first: %v\n%v", out, tooLarge)
	}
	undo(w).Exits(1).Says("the last run has no checkpoint")
	undo(w, "--to", "1").Exits(125).Says("name the paths")
	w.Outside("truncate -s 257M work")
	undo(w, "--to", "1", "work").Exits(1).Says("too large to keep")
	w.Outside("rm work")
	undo(w, "--to", "1", "work").OK()
	w.Read("work")
}

func TestADamagedCopyReplacesNothing(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("echo first > a; echo second > b")
	run(w, "echo later | tee a b")
	w.Outside("echo FIRST > $(grep -rl first ~/.local/state/jail/checkpoints/*/blobs)")
	undo(w).Exits(1).Says("damaged")
	expect(w, "the files", w.Read("a")+w.Read("b"), "later\nsecond\n")
	w.Outside("echo 'jail checkpoints 2' | tee ~/.local/state/jail/checkpoints/*/version")
	undo(w).Exits(125).Says("another version")
	run(w, "true").Says("cannot take a checkpoint")
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Need("unshare", "mount")
	w.Mkdir("~/.local/state")
	w.Bare("unshare", "-Ucm", "--keep-caps", "sh", "-ec", `
		mount -t tmpfs -o size=1m none ~/.local/state; mount -t tmpfs -o size=1m none "$PWD"; cd "$PWD"
		fill() { cat /dev/zero > $1 2>/dev/null || true; }
		echo filler > .gitignore; head -c 200k /dev/urandom > data; echo old > small; before=$(cksum data small)
		jail run --checkpoint -- sh -c 'rm data; echo new > small'
		for filler in filler ~/.local/state/filler; do
			fill $filler; code=0; jail undo -y || code=$?
			test $code = 125; test ! -e data; grep -q new small; rm $filler
		done
		jail undo -y; test "$before" = "$(cksum data small)"
		echo newer > small; fill ~/.local/state/filler; jail run --checkpoint -- true
		rm ~/.local/state/filler; jail undo -y --to 2; grep -qx new small`).OK().Says("nothing was changed; free some space", "cannot take a checkpoint").Omits("half done")
}

func TestAKilledUndoIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("for n in $(seq 100 400); do echo old > $n; done")
	before := files(w)
	run(w, "for f in *; do echo new > $f; done")
	damaged := files(w)
	// An undo that ends before the kill arrives is taken back, and tried again.
	for halfDone := false; !halfDone; {
		r := w.Start("jail", "undo", "-y")
		jailtest.Eventually(t, "the first file is restored", func() bool { return w.Read("100") == "old\n" })
		_ = r.Process.Kill()
		r.Finish()
		if halfDone = w.Read("400") == "new\n"; !halfDone {
			undo(w).OK()
			w.Outside("for f in *; do echo new > $f; done")
		}
	}
	expect(w, "the contents", w.Outside("cat * | sort -u; ls | wc -l").Stdout, "new\nold\n301\n")
	_, kept, _ := strings.Cut(undo(w).OK().Says("cut short").Stderr, "take that back: jail undo --to ")
	expect(w, "after the second undo", files(w), before)
	undo(w, "--to", strings.TrimSpace(kept)).OK()
	expect(w, "after undoing both", files(w), damaged)
}

func TestAFileIsHeldWithTheLinkThatHidIt(t *testing.T) {
	w := newProject(t)
	w.Outside("mkdir conf vault; echo made-up-secret | tee conf/local vault/db; echo plain > conf/other; ln -s conf/local prod.env; ln -s vault .secrets")
	run(w, "true")
	w.Outside("rm -r conf vault prod.env .secrets")
	undo(w).OK()
	w.Inside("cat conf/* vault/*").Says("plain").Omits("made-up-secret")
	w.Jail("held", "restore").OK()
	w.Outside("cat prod.env .secrets/db").OK().Says("made-up-secret")
	w.Inside("cat conf/* vault/*").Omits("made-up-secret")
}

func TestACheckpointNamesItsCommandWithoutASecretsValue(t *testing.T) {
	w := newProject(t)
	w.Env = append(w.Env, "API_TOKEN=made-up-secret")
	w.Jail("run", "--checkpoint", "--secret", "API_TOKEN=api.example.com", "--", "true", "made-up-secret").OK()
	w.Jail("undo", "--list").OK().Says("before true").Omits("made-up-secret")
}
