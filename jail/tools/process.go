package tools

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/worker"
	"github.com/jail/jail/jail"
)

// A program is a driver, ready to be started.
type program struct {
	// args is its command line. The file worker has none.
	args []string
	// read and env are what it needs beyond the policy.
	read []string
	env  map[string]string
}

func (p program) name() string {
	if p.args == nil {
		return "the file worker"
	}
	return text.Quote(p.args[0])
}

// A process is a started program. It has no time limit of its own.
type process struct {
	running interface {
		Signal(syscall.Signal) error
		Denials() []jail.Denial
	}
	// kill ends its sandbox, and result waits for its end.
	kill   func()
	result func() jail.Result
	// told counts the denials that earlier calls have reported.
	told map[[2]string]int
}

// policyFor returns the policy of a sandbox for a program.
func (b *Box) policyFor(p program) jail.Policy {
	policy := b.config.Policy
	policy.Limits.Timeout = 0
	policy.Files.Read = slices.Concat(policy.Files.Read, p.read)
	policy.Env.Set = merge(p.env, policy.Env.Set)
	return policy
}

// launch starts a program with the given descriptors: in the shared sandbox if there is
// one, else in one of its own.
func (b *Box) launch(p program, files []*os.File) (_ *process, err error) {
	if hidden := b.config.Policy.Files.Hide; p.args == nil {
		p.read = worker.Needs(hidden)
		if p.args, files, err = worker.Command(hidden, files); err != nil {
			return nil, err
		}
	}
	if b.shared != nil {
		return b.shared.launch(jail.Exec{
			Args: p.args, Stdin: files[0], Stdout: files[1], Stderr: files[2], ExtraFiles: files[3:], Trace: b.config.Trace, EndGroup: true,
		})
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := jail.CommandContext(ctx, b.policyFor(p), p.args[0], p.args[1:]...)
	cmd.Dir, cmd.Env, cmd.Trace, cmd.Notify = b.config.Dir, b.config.Environ, b.config.Trace, b.warn
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = files[0], files[1], files[2], files[3:]
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	return &process{running: cmd, kill: kill, told: map[[2]string]int{}, result: sync.OnceValue(func() jail.Result {
		defer kill()
		_ = cmd.Wait() // the result says it all
		return withoutStagedCount(cmd.Result)
	})}, nil
}

func (b *Box) warn(note jail.Event) {
	if b.config.Warn == nil || isStagedCount(note) {
		return
	}
	if _, told := b.warned.LoadOrStore(note.Text, true); !told {
		b.config.Warn(note.Text)
	}
}

// isStagedCount reports whether a note is the one that ends every command under review,
// and so would end every call.
func isStagedCount(note jail.Event) bool {
	return note.Cause == jail.Cause(event.StagedCount) || note.Cause == jail.Cause(event.NothingStaged)
}

func withoutStagedCount(of *jail.Result) jail.Result {
	r := *of
	r.Notes = nil
	for _, note := range r.Events {
		if !isStagedCount(note) {
			r.Notes = append(r.Notes, note.Text)
		}
	}
	return r
}

// untold returns what all has over the denials of earlier calls.
func (s *process) untold(all []jail.Denial) []jail.Denial {
	fresh := []jail.Denial{}
	for _, denial := range all {
		key, total := [2]string{denial.Kind, denial.Target}, denial.Count
		if denial.Count -= s.told[key]; denial.Count > 0 {
			fresh, s.told[key] = append(fresh, denial), total
		}
	}
	return fresh
}

func merge(base, over map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range []map[string]string{base, over} {
		maps.Copy(merged, layer)
	}
	return merged
}
