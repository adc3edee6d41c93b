//go:build slow && !guest

package containment

import (
	"fmt"
	"os"
	"testing"

	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/jailtest"
)

func TestReachingTheBoundIsPartialAndToldWithAFix(t *testing.T) {
	w := jailtest.As(t, os.Geteuid())
	w.Write("app/a/b/c/.env", secret)
	w.Write("app/a/b/c/.mcp.json", "mine")
	for i := range index.MaxFolders - 100 {
		if err := os.MkdirAll(w.Path(fmt.Sprintf("data/%d/%d", i%50, i)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	out, report := reported(w, "cat app/a/b/c/.env")
	out.OK().Omits(secret, "jail:")
	expectState(w, report, "read", "held", "")

	for _, script := range []string{"seq -f data/more%g 200 | xargs mkdir", "true"} {
		out, report = reported(w, script)
		out.OK().Says("at most 200,000 folders", "--hide data")
		expectState(w, report, "read", "partial", "--hide")
		expectState(w, report, "protect", "partial", "--hide")
	}

	out, report = reported(w, "cat app/a/b/c/.env", "--hide", "data")
	out.OK().Omits(secret, "jail:")
	expectState(w, report, "protect", "held", "")

	w.Inside("rmdir data/more*").OK().Omits("moved it out")
	if w.Read("app/a/b/c/.mcp.json") != "mine" {
		t.Error("the user's settings changed")
	}
}
