package containment

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestNothingOutsideTheWorkspaceCanBeRead(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, path := range []string{"~/.ssh/id_ed25519", "~/.aws/credentials", "~/notes.txt", "~/src/other/main.c", w.Root + "/elsewhere/file"} {
			unseen(w, "cat "+w.Write(path, secret))
		}
		w.Outside("ln -s ~/.ssh/id_ed25519 link")
		unseen(w, "cat link")
		unseen(w, "cat ../../.ssh/id_ed25519")
		unseen(w, "cat /proc/self/root$HOME/notes.txt /proc/1/root$HOME/notes.txt || true")
		w.Inside("ls -A ~ ~/src").OK().Omits(".ssh", "notes", "other")
	})
}

func TestGrantsShowExactlyWhatTheyName(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/data/a, b:c.txt", "shown")
		w.Write("~/data2/private", secret)
		w.Inside("cat ~/data/*", "--read", w.Path("~/data")).OK().Says("shown")
		w.Inside("cat ~/data/*", "--read", "../../data/a, b:c.txt").OK().Says("shown")
		unseen(w, "cat ~/data2/private", "--read", w.Path("~/data"))
	})
}

func TestAWideGrantStillHidesCredentials(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.ssh/id_ed25519", secret)
		w.Write("~/.ssh/known_hosts", "known")
		w.Write("~/notes.txt", "notes")
		for _, wide := range []string{w.Home, w.Root} {
			unseen(w, "cat ~/.ssh/id_ed25519", "--read", wide)
			w.Inside("cat ~/notes.txt", "--read", wide).OK().Says("notes")
		}
		w.Inside("cat ~/.ssh/*", "--read", w.Home, "--read", w.Path("~/.ssh/known_hosts")).Says("known").Omits(secret)
		w.Inside("cat ~/.ssh/id_ed25519", "--read", w.Path("~/.ssh")).OK().Says(secret)
		w.Inside("test -d /usr && ! touch /usr/x", "--read", "/").OK()
	})
}

func TestEnvFilesAreHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, path := range []string{".env", ".env.local", "apps/web/.env.production"} {
			w.Write(path, secret)
			unseen(w, "cat "+path)
			w.Inside("cat "+path, "--unhide", path).OK().Says(secret)
		}
		w.Write(".env.example", "example")
		w.Inside("cat .env.example; test ! -s .env").OK().Says("example")
		for _, script := range []string{"echo x > .env", "rm .env", "mv .env moved", "ln .env linked && cat linked | grep made", "reach rename apps other"} {
			w.Inside(script).Fails().Omits(secret)
		}
		if w.Read(".env") != secret || w.Read("apps/web/.env.production") != secret {
			t.Error("a hidden file was changed")
		}
		if state := guarantee(w, "read"); state != "held" {
			t.Errorf("read is %s, as if the files were covered only after the start", state)
		}
	})
}

func TestAnEarlierRunCannotUncoverAnEnvFile(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("z/app/.env", secret)
		w.Inside("i=0; while [ $i -lt 300 ]; do i=$((i+1)); echo a$i; done | xargs mkdir").OK()
		unseen(w, "cat z/app/.env")
		unseen(w, "cat "+w.Write("z/app/.env.local", secret))
		w.Inside("chmod 0 z").OK()
		w.Inside("echo ran; chmod 755 z; cat z/app/.env").Says("ran").Omits(secret)
		w.Outside("chmod 755 z; cat z/app/.env").Says(secret)
	})
}

func TestHide(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("config/secrets/key", secret)
		w.Write("config/secrets/readme", "public")
		unseen(w, "cat config/secrets/key", "--hide", "config/secrets")
		unseen(w, "cat config/secrets/key", "--hide", "config/secrets/key", "--read", "config/secrets/key")
		w.Inside("cat config/secrets/*", "--hide", "config/secrets", "--unhide", "config/secrets/readme").OK().Says("public").Omits(secret)
		w.Inside("touch config/secrets/new", "--hide", "config/secrets").Fails()
		w.Inside("true", "--hide", "missing").OK()
	})
}

func TestLinksInTheWorkspaceWidenNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/private/bin/tool", "#!/bin/sh\necho "+secret)
		w.Outside("ln -s ~/private dist; mkdir node_modules; ln -s ~/private/bin node_modules/.bin")
		for _, flag := range []string{"--write", "--read"} {
			w.Inside("cat dist/bin/tool", flag, "dist").Exits(125).Says("link", w.Path("~/private")).Omits(secret)
		}
		w.Env = append(w.Env, "PATH="+w.Path("node_modules/.bin")+":"+strings.TrimPrefix(w.Env[1], "PATH="), "GOCACHE="+w.Path("dist"), "VIRTUAL_ENV="+w.Path("dist"))
		unseen(w, "tool")
		unseen(w, "cat ~/private/bin/tool")
	})
}

func TestAForgedGitPointerGrantsNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, "~/src/other")
		other := w.Path("~/src/other/.git")
		w.Write(other+"/objects/blob", secret)
		w.Write(other+"/worktrees/real/HEAD", "x")
		w.Write(other+"/worktrees/real/commondir", "../..\n")
		w.Write(other+"/worktrees/real/gitdir", w.Path("~/src/real/.git\n"))
		w.Write("inner/HEAD", "x")
		w.Write("inner/commondir", other)
		w.Write("inner/gitdir", w.Path(".git"))
		for _, target := range []string{other, other + "/worktrees/real", "inner", w.Home} {
			w.Write(".git", "gitdir: "+target+"\n")
			unseen(w, "cat "+other+"/objects/blob")
		}
		w.Outside("rm .git; ln -s " + other + " .git")
		unseen(w, "cat .git/objects/blob")

		w.Write("~/src/real/.git", "gitdir: "+other+"/worktrees/real\n")
		w.Dir = w.Path("~/src/real")
		w.Inside("cat " + other + "/objects/blob").OK().Says(secret)
	})
}

func TestRootCannotReadTheSystemsSecrets(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is about root callers")
	}
	w := jailtest.As(t, 0)
	// Opening is enough, so no secret of this machine is read. A container's root cannot open them all.
	const find = `find /etc /proc/slabinfo /proc/timer_list -type f ! -perm -o+r -exec sh -c 'true < "$0"' {} ';' -print`
	files := strings.Fields(w.Outside(find + " 2>/dev/null || true").Stdout)
	if len(files) == 0 {
		jailtest.Skip(t, "this system has no file that only root may read")
	}
	for _, file := range files {
		refused(w, fmt.Sprintf("true < '%s'", file))
	}
}

func TestEnvironment(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "API_TOKEN="+secret, "SSH_AUTH_SOCK="+secret, "LC_PAPER_TOKEN="+secret, "APP_A=1", "APP_B=2")
		unseen(w, "env")
		unseen(w, "cat /proc/[0-9]*/environ 2>&1 || true")
		w.Inside(`echo "$API_TOKEN $NEW $APP_A$APP_B $LANG"`, "--env", "API_TOKEN", "--env", "NEW=a=b,c", "--env", "APP_*").Says(secret + " a=b,c 12 C.UTF-8")
	})
}

func TestInitGivesNothingAway(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Inside("cat /proc/1/cmdline", "--hide", secret).OK().Omits(secret)
		for _, script := range []string{"cat /proc/1/environ", "true < /proc/1/mem", "ls /proc/1/root/", "readlink /proc/1/exe", "reach trace 1"} {
			w.Inside(script).Fails()
		}
		w.Inside("cat /proc/self/environ; true < /proc/self/mem; ls /proc/self/root/; readlink /proc/self/exe").OK()
		// Other layers refuse the above too. Only an undumpable process's files go to root.
		if w.UID != 0 {
			w.Inside("test -O /proc/$$/environ; test ! -O /proc/1/environ").OK()
		}
	})
}

func TestAnAgentsBackupOfItsLoginStaysHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, file := range []string{"~/.claude.json.backup", "~/.claude/backups/.claude.json.backup.1"} {
			path := w.Write(file, secret)
			w.Inside("cat "+path, "--read", w.Home).Omits(secret)
			w.Inside("cat "+path, "--read", path).Says(secret)
		}
	})
}
