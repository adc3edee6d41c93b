// Package hints tests what jail advises after a run, through the real binary.
package hints

import (
	"io"
	"testing"

	"github.com/creack/pty"

	"github.com/jail/jail/internal/jailtest"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

// atTerminal returns what jail run writes to a standard error that is a terminal.
func atTerminal(w *jailtest.World, args ...string) string {
	w.T.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		w.T.Fatal(err)
	}
	defer screen.Close()
	cmd := w.Command(append([]string{"jail", "run"}, args...)...)
	cmd.Stderr = terminal
	_ = cmd.Run()
	terminal.Close()
	shown, _ := io.ReadAll(screen) // it ends with EIO
	return string(shown)
}
