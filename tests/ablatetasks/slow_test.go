//go:build slow

package ablatetasks

import (
	"os"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestBuiltinSuitePassesItsCheck(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Need("python3")
		w.Env = append(w.Env, "TMPDIR="+w.Mkdir(w.Root+"/tmp"))
		w.Jail("ablate", "tasks").OK().Says("booking-gaps", "model-written")
		w.Jail("ablate", "tasks", "--check").OK().Says("28 tasks checked")
		if left, _ := os.ReadDir(w.Root + "/tmp"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}
