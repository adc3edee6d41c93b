package jail

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
)

// explain turns a failed step into an exit code and a likely cause.
func (s *sandbox) explain(step *spawn.StepError) (int, error) {
	object := text.Quote(step.Object)
	switch {
	case step.Action == spawn.ActionExec:
		return s.explainExec(step.Errno)
	case step.Errno == unix.EACCES && os.Geteuid() == 0 && (step.Action == mounts.ActionOpen || step.Action == actionEnter):
		return ExitSetup, fmt.Errorf("cannot %s %s: it is closed to other users, and root has no privileges in the sandbox; run jail as its owner", step.Action, object)
	case step.Action == actionEnter && step.Errno == unix.ENOENT:
		return ExitSetup, fmt.Errorf("cannot start in %s: the sandbox does not have it (%s)", object, s.plan.CanRead(step.Object).Why)
	case step.Action == mounts.ActionOverlay:
		return ExitSetup, fmt.Errorf("cannot stage changes to %s, so nothing was run: overlayfs failed with %w\n"+
			"  it needs the overlay module, no mounts inside the workspace, and XDG_STATE_HOME on a local file system", object, step.Errno)
	case step.Errno == unix.ENOSPC && s.plan != nil && s.plan.policy.Limits.TmpSize > 0:
		return ExitSetup, fmt.Errorf("%w; raise --tmp-size", step)
	}
	return ExitSetup, step
}

func (s *sandbox) explainExec(errno unix.Errno) (int, error) {
	p, name := s.plan, text.Quote(s.cmd.Args[0])
	file := p.findOnHost(s.cmd.Args[0])
	if errno != unix.ENOENT {
		hint := ""
		if found := paths.Resolve(file); found.IsDir() {
			errno = unix.EISDIR
		} else if errno == unix.EACCES && found.Exists() && found.Mode&0o111 == 0 {
			hint = "; make it executable: chmod +x " + p.short(file)
		}
		return ExitNotExecutable, fmt.Errorf("cannot run %s: %w%s", name, errno, hint)
	}
	if file == "" {
		return ExitNotFound, fmt.Errorf("%s: command not found", name)
	}
	what := name
	if d := p.CanRead(file); d.Allowed {
		if file = interpreter(file); file == "" {
			return ExitNotFound, fmt.Errorf("cannot run %s: the loader that it needs is not in the sandbox", name)
		}
		what = "the interpreter of " + name + ", " + text.Quote(file) + ","
	}
	if !paths.Exists(file) {
		return ExitNotFound, errors.New(what + " does not exist")
	}
	if d := p.CanRead(file); d.Fix != "" {
		return ExitNotFound, fmt.Errorf("%s is not in the sandbox\n  to allow it: %s", what, d.Fix)
	}
	return ExitNotFound, errors.New(what + " is not in the sandbox")
}

// findOnHost returns the file that a command's name stands for outside, or "".
func (p *Plan) findOnHost(name string) string {
	for _, candidate := range candidates(name, p.env["PATH"]) {
		if path := filepath.Clean(paths.From(p.dir, candidate)); name != "" && paths.Resolve(path).Exists() {
			return path
		}
	}
	return ""
}

// interpreter returns the program in a script's #! line, or "".
func interpreter(script string) string {
	file, err := paths.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 256).ReadSlice('\n')
	rest, ok := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), "#!")
	if program, _, _ := strings.Cut(strings.TrimLeft(rest, " \t"), " "); ok {
		return program
	}
	return ""
}
