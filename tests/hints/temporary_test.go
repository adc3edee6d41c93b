package hints

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestNoHookNamesTheBinaryOfGoRun(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		temporary := w.Mkdir("~/go-build1/b001/exe") + "/jail"
		w.Bare("cp", jailtest.Binary(t), temporary).OK()
		w.Bare(temporary, "hook", "install", "claude").Fails().Says("go install")
		if w.Exists("~/.claude") {
			t.Error("the agent's settings were written")
		}
	})
}
