//go:build !guest

package containment

import (
	"os"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// No mode stops root, so these are for an ordinary user.

// chmodRecords changes the mode of some records until the test ends.
func chmodRecords(w *world, mode, records string) (undo func()) {
	w.Outside("cd ~/.local/state/jail; chmod " + mode + " " + records)
	undo = func() { w.Outside("chmod -R u+rwX ~/.local/state/jail") }
	w.T.Cleanup(undo)
	return undo
}

func TestEachRecordThatIsOutOfReachMakesProtectPartial(t *testing.T) {
	for _, c := range [][2]string{
		{"0", "everywhere/known"}, {"0", "workspaces/*/history.lock"},
		{"500", "runs"}, {"300", "runs"}, {"0", "runs/killed"},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			w := committed(t, "git init -q --bare bare.git")
			_, report := reported(w, "true")
			expectState(w, report, "protect", "held", "")
			w.Write("~/.local/state/jail/runs/killed", "")
			chmodRecords(w, c[0], c[1])
			_, report = reported(w, "true")
			expectState(w, report, "protect", "partial", "permission denied")
		})
	}
}

func TestAnUnreadableRecordIsNotReplaced(t *testing.T) {
	w := committed(t, "git init -q --bare bare.git")
	w.Inside("mv bare.git/HEAD bare.git/old").OK()
	undo := chmodRecords(w, "0", "everywhere/known")
	w.Write(".env", secret) // something to record
	w.Inside("true").Says("could not read")
	undo()
	w.Inside("echo '# planted' >>bare.git/config")
	w.Outside("cat bare.git/config").Omits("planted")
}

func TestARunThatWritesNothingTellsOfAnUnreadableRecord(t *testing.T) {
	for _, record := range []string{"written-v1", "."} {
		w := jailtest.New(t)
		w.Inside("true").OK()
		_, report := reported(w, "true", "-p", "read-only")
		expectState(w, report, "read", "held", "")
		chmodRecords(w, "0", record)
		if record == "." && jailtest.Joined() { // a named sandbox has its socket there, so it cannot start
			w.Inside("echo it ran", "-p", "read-only").Exits(125).Says("permission denied", "full access to "+w.Path("~/.local/state/jail")+",").Omits("it ran")
			continue
		}
		out, report := reported(w, "true", "-p", "read-only")
		out.Says("could not read")
		expectState(w, report, "read", "partial", "could not read")
	}
}

func TestSavedFlagsThatAreOutOfReachStopTheRun(t *testing.T) {
	w := jailtest.New(t)
	w.Write("notes", secret)
	w.Jail("run", "--save", "--hide", "notes").OK()
	chmodRecords(w, "0", "saved")
	w.Inside("cat notes").Says("cannot use the saved flags").Omits(secret)
}

// As after sudo -E.
func TestRootLeavesTheUsersRecordsReadable(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write in another user's folder")
	}
	root, w := jailtest.As(t, 0), jailtest.New(t)
	w.Write(".env", secret)
	w.Inside("true").OK()
	root.Write(".env", secret)
	root.Env = append(root.Env, "HOME="+w.Home)
	root.Inside("true").OK()
	out, report := reported(w, "true")
	out.Omits("could not read")
	expectState(w, report, "read", "held", "")
	expectState(w, report, "protect", "held", "")
}
