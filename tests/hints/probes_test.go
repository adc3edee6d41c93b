package hints

import (
	"runtime"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestARoutineProbeIsNotBlamed(t *testing.T) {
	probe := jailtest.Program(t, "tests/syscalls/probe")
	w := jailtest.New(t)
	script := probe + " io_uring >/dev/null 2>&1 || exit 3; exit 3"
	w.Inside(script, "--report", "report.json").Exits(3).Omits("jail:")
	if denials := w.Report("report.json").Denials; len(denials) != 1 {
		t.Errorf("the report has %+v", denials)
	}
	w.Inside(script, "--trace").Exits(3).Says("io_uring_setup", "carry on")
	w.Inside(probe + " mount; exit 3").Fails().Says("--allow-syscall mount")

	shown := atTerminal(w, "sh", "-c", script)
	if strings.Count(shown, "\n") != 1 || !strings.Contains(shown, "--trace") {
		t.Errorf("a terminal shows %q", shown)
	}
	if shown := atTerminal(w, "true") + atTerminal(w, "-q", "false"); shown != "" {
		t.Errorf("a terminal shows %q", shown)
	}
}

func TestASnippetHearsOnlyOfSubprocessesThatMattered(t *testing.T) {
	w := jailtest.New(t)
	w.Need("python3")
	w.Jail("code", "-c", "import subprocess; subprocess.run(['true'])").Fails().Says("no subprocesses")
	w.Jail("code", "-c", "import os; os.system('true')").OK().Says("no subprocesses")
	if runtime.GOARCH != "amd64" { // the others have no vfork
		return
	}
	const probe = "import platform; platform.processor(); "
	w.Jail("code", "-c", probe+"1").OK().Omits("jail:")
	w.Jail("code", "-c", probe+"1/0").Fails().Omits("jail:")
	w.Jail("code", "--json", "-c", probe+"1").OK().Says("vfork", `"routine":true`)
}
