package jailtest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for what should happen at once.
const Patience = 60 * time.Second

// Eventually stops the test unless done comes true in time.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// A Running is a command that a test talks to line by line.
type Running struct {
	*exec.Cmd
	t      testing.TB
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// Start starts a command outside jail, with pipes for its standard streams.
func (w *World) Start(args ...string) *Running {
	w.T.Helper()
	r := &Running{Cmd: w.Command(args...), t: w.T}
	stdin, err := r.StdinPipe()
	w.check(err)
	stdout, err := r.StdoutPipe()
	w.check(err)
	r.stdin, r.stdout, r.Stderr = stdin, bufio.NewReader(stdout), &r.stderr
	w.check(r.Start())
	return r
}

// Expect stops the test unless the next line of output is the given one.
func (r *Running) Expect(want string) *Running {
	r.t.Helper()
	if line, _ := r.stdout.ReadString('\n'); line != want+"\n" {
		r.t.Fatalf("read %q, want the line %q; then %v", line, want, r.Finish())
	}
	return r
}

// Say writes a line to the command.
func (r *Running) Say(line string) {
	_, _ = io.WriteString(r.stdin, line+"\n")
}

// Finish closes the command's input and waits for it.
func (r *Running) Finish() Output {
	r.stdin.Close()
	rest, _ := io.ReadAll(r.stdout)
	_ = r.Wait()
	return Output{r.t, r.Args, exitCode(r.ProcessState), string(rest), r.stderr.String()}
}

// Processes returns the ids of the live processes whose command line holds mark.
func Processes(mark string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), mark) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// A Report is what jail run --report writes.
type Report struct {
	Version    int
	ExitCode   int `json:"exit_code"`
	Signal     int
	Reason     string
	WallMS     float64 `json:"wall_ms"`
	CPUMS      float64 `json:"cpu_ms"`
	PeakMemory int64   `json:"peak_memory_bytes"`
	Guarantees map[string]struct{ State, By, Reason string }
	Denials    []Denial
}

// A Denial is one of a Report's.
type Denial struct {
	Kind, Target, Fix string
	Count             int
}

// Report reads a report.
func (w *World) Report(path string) (report Report) {
	w.T.Helper()
	w.check(json.Unmarshal([]byte(w.Read(path)), &report))
	return report
}
