package named

import (
	"fmt"
	"os"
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
