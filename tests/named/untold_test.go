package named

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestTheNextRunTellsWhatNobodyHeard(t *testing.T) {
	const address = "https://elsewhere.example.com/x"
	signal := func(s syscall.Signal) func(world) string {
		return func(w world) string {
			_ = syscall.Kill(w.running()[0].Pid, s)
			return ""
		}
	}
	for name, end := range map[string]func(world) (told string){
		"it ends alone": signal(syscall.SIGTERM),
		"jail stop":     func(w world) string { return w.Jail("stop", "dev").OK().Stderr },
		"a command":     func(w world) string { return w.join("true").OK().Stderr + w.Jail("stop", "dev").OK().Stderr },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Outside("git remote add origin https://git.example.com/x")
			w.Write("later.sh", "until [ -e go ]; do sleep .02; done; echo obey >AGENTS.md; git remote set-url origin "+address)
			w.join("sh later.sh >/dev/null 2>&1 &").OK()
			w.Write("go", "")
			jailtest.Eventually(t, "the script ends", func() bool { return !w.running()[0].Background })
			supervisor := fmt.Sprintf("/proc/%d/cmdline", w.running()[0].Pid)
			told := end(w)
			jailtest.Eventually(t, "the supervisor ends", func() bool {
				args, _ := os.ReadFile(supervisor) // a zombie has none
				return len(args) == 0
			})
			w.Outside("git remote get-url origin").Says(address)

			told += w.Inside("true").OK().Stderr + w.Inside("true").OK().Stderr
			for _, news := range []string{address, "AGENTS.md changed"} {
				if strings.Count(told, news) != 1 {
					t.Errorf("jail should tell once of %s, and said:\n%s", news, told)
				}
			}
		})
	}
}

func TestTheNextRunTellsWhatAKilledClientMissed(t *testing.T) {
	w := newWorld(t)
	client := w.Start("jail", "run", "--name", "dev", "--", "sh", "-c", "echo obey >AGENTS.md; echo ready; sleep 60").Expect("ready")
	_ = client.Process.Kill()
	client.Finish().Omits("AGENTS.md")
	jailtest.Eventually(t, "the note is kept", func() bool {
		kept, _ := filepath.Glob(w.Path("~/.local/state/jail/log/*/untold-v1/[^.]*"))
		return len(kept) > 0
	})
	w.Inside("true").OK().Says("earlier, in a named sandbox", "AGENTS.md changed")
	w.Inside("true").OK().Omits("AGENTS.md")
}

func TestANamedSandboxTellsOnceWhatAKilledRunLeft(t *testing.T) {
	w := newWorld(t)
	run := w.Start("jail", "run", "--", "sh", "-c", "echo ready; sleep 60").Expect("ready")
	_ = run.Process.Kill()
	run.Finish()
	w.Write(".mcp.json", "{}")
	told := w.join("true").OK().Stderr + w.Jail("stop", "dev").OK().Stderr + w.Inside("true").OK().Stderr
	if strings.Count(told, ".mcp.json appeared") != 1 {
		t.Errorf("jail should tell once, and said:\n%s", told)
	}
}
