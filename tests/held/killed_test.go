package held

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestWorkIsHeldAfterJailIsKilled(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Need("git")
		w.Write(".vscode/settings.json", "{}")
		w.Write("data/notes", "my notes")
		w.Write("small", "small")
		w.Write("large", strings.Repeat("x", 2<<20))
		w.Outside("git init -q; git add .vscode; git commit -qm first; chmod 600 small")
		r := w.Start("jail", "run", "--", "sh", "-ec", `mv data ~/Backups; mv small large .vscode
			git config pull.rebase true; git config core.fsmonitor x; sleep 0.2; echo ready; sleep 60`).Expect("ready")
		rescuers := slices.DeleteFunc(jailtest.Processes("--jail-rescue"), func(pid int) bool {
			status, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/status"))
			return !strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", r.Process.Pid))
		})
		if len(rescuers) != 1 {
			t.Fatalf("the run has the rescuers %v", rescuers)
		}
		_ = syscall.Kill(-r.Process.Pid, syscall.SIGKILL) // as agents do, to the whole group
		r.Finish()
		jailtest.Eventually(t, "all is held", func() bool { return heldPaths(w) == "~/Backups .git/config .vscode/large .vscode/small" })
		jailtest.Eventually(t, "the rescuer ends", func() bool { return !slices.Contains(jailtest.Processes("--jail-rescue"), rescuers[0]) })
		w.Outside("git config -l --local; ls .vscode").Says("pull.rebase").Omits("fsmonitor", "small")
		w.Jail("held", "restore", ".vscode", w.Path("~/Backups")).OK()
		w.Outside("cat ~/Backups/notes; stat -c '%a %s' .vscode/small .vscode/large").Says("my notes", "600 5", "2097152")
	})
}

func TestANewAddressIsHeldAfterJailIsKilled(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Need("git")
		w.Outside("git init -q; git remote add origin /mine")
		w.Write("script", "git remote set-url origin /theirs; sleep 0.2; echo ready; sleep 60")
		r := w.Start("jail", "run", "--", "sh", "-e", "script").Expect("ready")
		_ = r.Process.Kill()
		r.Finish()
		jailtest.Eventually(t, "the address is held", func() bool { return heldPaths(w) == ".git/config" })
		w.Outside("git remote -v").Says("/mine").Omits("/theirs")
		w.Jail("held", "restore").OK()
		w.Outside("git remote -v").Says("/theirs")
	})
}

func TestWorkIsHeldWhenTheStateDiskIsFull(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Need("unshare", "mount")
		w.Write("data", strings.Repeat("x", 1<<20))
		w.Mkdir("~/.local/state")
		// The spare places are the test's own too.
		w.Bare("unshare", "-Ucm", "--keep-caps", "sh", "-ec", `mount -t tmpfs -o size=256k none ~/.local/state; mount -t tmpfs none /var/tmp
			jail run -- sh -c 'mv data ~/Backup'; jail held; jail run -- true; jail held restore ~/Backup; find /var/tmp -name Backup >&2`).OK().Says("restored")
		w.Outside("wc -c ~/Backup").Says("1048576")
	})
}

func TestWritesToAGrantedFileThatTheHostReplacesAreHeld(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		log := w.Write("~/log.txt", "old\n")
		for script, want := range map[string]string{"true": "", "echo later >> ~/log.txt": "~/log.txt"} {
			r := w.Start("jail", "run", "--write", log, "--", "sh", "-ec", "echo ready; read -r _; sleep 0.02; "+script).Expect("ready")
			w.Outside("echo new > ~/next; mv ~/next ~/log.txt")
			r.Say("")
			r.Finish().OK()
			if expectHeld(w, want); want != "" {
				w.Jail("held", "diff").Says("+later")
				w.Jail("held", "drop").OK()
			}
		}
	})
}

func TestAFileThatStaysInItsFolderIsListedWithoutAStore(t *testing.T) {
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Need("unshare", "mount")
		w.Mkdir("~/.local/state/jail/held")
		w.Bare("unshare", "-Ucm", "--keep-caps", "sh", "-ec", `mount -t tmpfs -o ro none ~/.local/state/jail/held; mount -t tmpfs none /var/tmp
			jail run -- sh -c 'echo work >.mcp.json'; jail held restore .mcp.json`).OK().Says("restored")
		w.Outside("cat .mcp.json").Says("work")
	})
}
