package hosts

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestDoctorNeedsNoProgramAndLeavesNothing(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		// The name is too long for a socket's address.
		temp := w.Mkdir(w.Root + "/temp of " + strings.Repeat("x", 100))
		w.Env = []string{"HOME=" + w.Mkdir(w.Root+"/empty"), "TMPDIR=" + temp, "PATH=/nowhere"}
		w.Bare(jailtest.Binary(t), "doctor").OK().Says("jail works here", "--memory", " enforced ").Omits("FAILED", " held ", "outside too: reach")
		for _, folder := range []string{temp, w.Root + "/empty"} {
			if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
				t.Errorf("left %v in %s: %v", left, folder, err)
			}
		}
	})
}

func TestDoctorNamesTheFix(t *testing.T) {
	w := jailtest.New(t)
	w.Bare(jailtest.Program(t, "tests/hosts/without"), "namespaces", "jail", "doctor").OK().
		Says("Missing: ", "fix: ", "not blocked: change git's settings", "--best-effort it runs without: protect, processes")
}

func TestDoctorFailsWhenAClaimIsFalse(t *testing.T) {
	w := jailtest.New(t)
	w.Bare(jailtest.Program(t, "tests/hosts/without"), "namespaces,enforcement", "jail", "doctor").
		Exits(1).Says("FAILED to block: read a key in the home folder", "does not hold")
}

func TestDoctorWithoutATemporaryFolder(t *testing.T) {
	w := jailtest.New(t)
	w.Env = append(w.Env, "TMPDIR="+w.Root+"/missing")
	w.Jail("doctor").Exits(125).Says("set TMPDIR")
}
