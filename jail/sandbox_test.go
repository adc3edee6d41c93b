package jail_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jail/jail/jail"
	"github.com/jail/jail/profiles"
)

func ExampleOpen() {
	box, err := jail.Open(jail.Options{Policy: jail.Policy{Syscalls: jail.Syscalls{Subprocesses: true}}})
	if err != nil {
		panic(err)
	}
	defer box.Close()

	ctx := context.Background()
	_, _ = box.Run(ctx, jail.Exec{Args: []string{"sh", "-c", "echo kept >/tmp/note"}})
	var out bytes.Buffer
	result, _ := box.Run(ctx, jail.Exec{Args: []string{"cat", "/tmp/note"}, Stdout: &out})
	fmt.Print(result.Reason, " ", &out)

	result, err = box.Run(ctx, jail.Exec{Args: []string{"sleep", "60"}, Timeout: 50 * time.Millisecond})
	fmt.Println(result.Reason, errors.As(err, new(*jail.ExitError)))
	// Output:
	// exited kept
	// timeout true
}

// BenchmarkCommandInOpenSandbox races a command under the default profile, in a small
// repository, against a bare exec.Command. They take turns, and the medians count.
func BenchmarkCommandInOpenSandbox(b *testing.B) {
	home := b.TempDir()
	workspace := filepath.Join(home, "src/project")
	if out, err := exec.Command("sh", "-ec", `git init -q "$0"; cd "$0"; mkdir src docs; touch .env src/main.c`, workspace).CombinedOutput(); err != nil {
		b.Fatal(err, string(out))
	}
	dev, err := profiles.Builtin("dev")
	if err != nil {
		b.Fatal(err)
	}
	box, err := jail.Open(jail.Options{Policy: dev.Policy, Dir: workspace, Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}})
	if err != nil {
		b.Fatal(err)
	}
	defer box.Close()
	timed := func(run func() error) float64 {
		start := time.Now()
		if err := run(); err != nil {
			b.Fatal(err)
		}
		return float64(time.Since(start).Microseconds())
	}
	var bare, inside []float64
	for b.Loop() {
		bare = append(bare, timed(exec.Command("/bin/true").Run))
		inside = append(inside, timed(func() error {
			_, err := box.Run(b.Context(), jail.Exec{Args: []string{"/bin/true"}})
			return err
		}))
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(median(bare), "bare-µs")
	b.ReportMetric(median(inside), "inside-µs")
	b.ReportMetric(median(inside)/median(bare), "inside/bare")
}
