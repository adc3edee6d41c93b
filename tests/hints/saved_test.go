package hints

import (
	"path/filepath"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

const readEnv = "grep -q " + secret + " .env"

func TestSavedFlagsLastUntilForgotten(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Write(".env", "KEY="+secret+"\n")
		w.Inside(readEnv).Fails()
		w.Inside(readEnv, "--save", "--unhide", ".env").OK().Says("saved for", "--forget")
		w.Jail("run", "--save", "--env", "SET="+secret).OK().Says("--unhide").Omits(secret)
		w.Inside(readEnv + "; test $SET = " + secret).OK().Omits("jail:")
		w.Jail("run", "--dry-run").OK().Says("saved flags --unhide "+w.Path(".env"), "--forget").Omits(secret)
		w.Jail("why", "read", ".env").OK()
		if listed := w.Outside("ls -A").Stdout; listed != ".env\n" {
			t.Errorf("the workspace holds %q", listed)
		}

		w.Dir = w.Mkdir("../other")
		w.Jail("run", "--dry-run").OK().Omits("saved flags")
		w.Dir = w.Workspace
		w.Jail("run", "--forget").OK()
		w.Inside(readEnv).Fails()
	})
}

func TestTypedFlagsGoBeforeSavedOnes(t *testing.T) {
	w := jailtest.New(t)
	w.Write(".env", "KEY="+secret+"\n")
	w.Write("notes", secret)
	w.Jail("run", "--save", "-p", "read-only", "--unhide", ".env", "--hide", "notes", "--allow-host", "example.com").OK()
	w.Inside("touch made").Fails()
	w.Inside(readEnv, "-p", "read-only").OK()
	w.Inside("cat .env notes", "-p", "untrusted").OK().Omits(secret)
	w.Jail("profile", "show", "untrusted").OK().Says("# untrusted", "the saved --hide").Omits("example.com")
	w.Jail("why", "connect", "example.com:443").OK()
	w.Jail("why", "connect", "example.com:443", "--net", "none").Exits(1)
}

func TestBadFlagsAreNotSaved(t *testing.T) {
	w := jailtest.New(t)
	for _, flags := range [][]string{nil, {"--read", "missing"}, {"--memory", "lots"}, {"--hide", "\xff"}, {"--dry-run", "--review"}} {
		w.Inside("true", append(flags, "--save")...).Exits(125)
	}
	w.Jail("run", "--dry-run").OK().Omits("saved flags")
}

func TestNoCommandWritesSavedFlags(t *testing.T) {
	w := jailtest.New(t)
	w.Jail("run", "--save", "--timeout", "1m").OK()
	files, _ := filepath.Glob(w.Path("~/.local/state/jail/saved/*"))
	forge := `echo '{"version": 1, "flags": [["net", "host"]]}' > ` + files[0]
	w.Inside(forge, "--write", "~").Fails()
	w.Jail("run", "--dry-run").OK().Says("saved flags --timeout 1m")

	for content, want := range map[string]string{`{"version": 2}`: "newer jail", `{"ver`: "damaged", `{"version": 1, "flags": [["new", ""]]}`: "--new"} {
		w.Write(files[0], content)
		w.Inside("true").Exits(125).Says(want, "--forget")
	}
	w.Jail("run", "--forget").OK()

	w.Inside(forge, "--write", filepath.Dir(files[0])).OK()
	w.Inside("true").Exits(125).Says("an earlier command could write")
}
