package jailtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/internal/state"
)

// OrdinaryUser and OrdinaryGroup are the ids that tests run by root drop to: those
// of the account jail-test, which CI makes, or else ids without an account.
var OrdinaryUser, OrdinaryGroup = ordinaryIDs()

func ordinaryIDs() (uid, gid int) {
	uid, gid = 54321, 54321
	if account, err := user.Lookup("jail-test"); err == nil {
		_, _ = fmt.Sscan(account.Uid+" "+account.Gid, &uid, &gid)
	}
	return uid, gid
}

// nobody is the id that the kernel shows for every owner that a user namespace
// does not map.
const nobody = 65534

// A World is a throwaway home with a workspace in it, and a user who owns both.
type World struct {
	T testing.TB
	// Root holds Home, and is the place for what is neither home nor workspace.
	Root, Home, Workspace string
	// Dir is where commands start: at first, the workspace.
	Dir string
	// Env is the whole environment of commands. Later entries win.
	Env []string
	UID int
}

// Each runs test in a new World as the current user. For root it runs it again
// as an ordinary user.
func Each(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	each(t, As, test)
}

// EachOnAnyHost is Each for a test that needs no user namespaces.
func EachOnAnyHost(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	each(t, newWorld, test)
}

func each(t *testing.T, world func(testing.TB, int) *World, test func(t *testing.T, w *World)) {
	t.Helper()
	if os.Geteuid() == 0 {
		t.Run("root", func(t *testing.T) { test(t, world(t, 0)) })
	}
	t.Run("user", func(t *testing.T) { test(t, world(t, ordinaryUID())) })
}

// New makes a World for an ordinary user.
func New(t testing.TB) *World {
	t.Helper()
	return As(t, ordinaryUID())
}

func ordinaryUID() int { return cmp.Or(os.Geteuid(), OrdinaryUser) }

// As makes a World for the given user, who must be the current one unless that
// is root. It skips the test if the host lets that user make no sandbox.
func As(t testing.TB, uid int) *World {
	t.Helper()
	needNamespacesAs(t, uid)
	return newWorld(t, uid)
}

func newWorld(t testing.TB, uid int) *World {
	t.Helper()
	if uid == nobody {
		t.Fatalf("uid %d (nobody) seems to own every file in a user namespace, which hides faults of ownership; run the tests as another user", uid)
	}
	root := sharedTemp(t, "jail-world-")
	t.Cleanup(func() { _ = state.RemoveAll(root) })
	w := &World{T: t, Root: root, Home: root + "/home", Workspace: root + "/home/src/project", UID: uid}
	w.Dir = w.Workspace
	path := []string{filepath.Dir(Program(t, "cmd/jail"))}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if uid == os.Geteuid() || public(dir) {
			path = append(path, dir)
		}
	}
	w.Env = []string{"HOME=" + w.Home, "PATH=" + strings.Join(path, ":"), "LANG=C.UTF-8", "TERM=xterm"}
	if options := os.Getenv("GORACE"); options != "" {
		w.Env = append(w.Env, "GORACE="+options)
	}
	w.own(root)
	w.Mkdir(w.Workspace)
	w.Write("~/.gitconfig", "[user]\n\tname = Test User\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n")
	return w
}

// Path makes a path absolute. It may start with "~/" or be relative to the
// workspace.
func (w *World) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(w.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Workspace, path)
}

// Mkdir makes a folder and its parents for the World's user, and returns its path.
func (w *World) Mkdir(path string) string {
	w.T.Helper()
	path = w.Path(path)
	if _, err := os.Stat(path); err != nil {
		w.Mkdir(filepath.Dir(path))
		w.check(os.Mkdir(path, 0o755))
		w.own(path)
	}
	return path
}

// Write writes a file for the World's user and returns its path. A file that
// starts with "#!" is executable.
func (w *World) Write(path, content string) string {
	w.T.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	// A fork while the file is open for writing would make running it fail.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte(content), mode)
	syscall.ForkLock.RUnlock()
	w.check(err)
	w.own(path)
	return path
}

// Read returns a file's content.
func (w *World) Read(path string) string {
	w.T.Helper()
	content, err := os.ReadFile(w.Path(path))
	w.check(err)
	return string(content)
}

// Exists reports whether there is anything at path, a dangling link included.
func (w *World) Exists(path string) bool {
	_, err := os.Lstat(w.Path(path))
	return err == nil
}

// Command prepares a command outside jail, as the World's user and with the
// World's PATH. It is killed if it outlasts the test or five minutes.
func (w *World) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	w.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, w.lookPath(args[0]), args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, w.Env, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.UID != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(OrdinaryGroup)}
	}
	return cmd
}

// Need calls Skip unless the programs are on the World's PATH.
func (w *World) Need(programs ...string) {
	w.T.Helper()
	for _, program := range programs {
		if path := w.lookPath(program); !filepath.IsAbs(path) || !w.Exists(path) {
			Skip(w.T, "%s is not installed for uid %d", program, w.UID)
		}
	}
}

// optional lists programs that scripts use freely, and that a machine may lack.
var optional = []string{"git", "curl", "python3"}

// Run runs a prepared command to its end. If that missed an optional program which
// is indeed not installed, it calls Skip.
func (w *World) Run(cmd *exec.Cmd) Output {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		w.T.Fatalf("%q: %v", cmd.Args, err)
	}
	for _, program := range optional {
		if strings.Contains(stderr.String(), " "+program+": not found") || strings.Contains(stderr.String(), " "+program+": command not found") {
			w.Need(program)
		}
	}
	return Output{w.T, cmd.Args, exitCode(cmd.ProcessState), stdout.String(), stderr.String()}
}

// exitCode is the status as a shell gives it.
func exitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Bare runs a command outside jail: the control of a test.
func (w *World) Bare(args ...string) Output {
	w.T.Helper()
	return w.Run(w.Command(args...))
}

// Jail runs the jail binary with the given arguments.
func (w *World) Jail(args ...string) Output {
	w.T.Helper()
	return w.Bare(append([]string{"jail"}, args...)...)
}

// Joined reports whether Inside uses a named sandbox.
func Joined() bool { return os.Getenv("JAIL_TEST_JOINED") != "" }

// Inside runs a shell script with jail run and the given flags. With JAIL_TEST_JOINED set, it
// does so in a named sandbox, which it then stops.
func (w *World) Inside(script string, flags ...string) Output {
	w.T.Helper()
	if !Joined() {
		return w.Jail(append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)...)
	}
	out := w.Jail(append(append([]string{"run", "--name", "test"}, flags...), "--", "sh", "-ec", script)...)
	stop := []string{"stop", "--all"}
	if i := slices.Index(flags, "--workspace"); i >= 0 {
		stop = append(stop, flags[i:i+2]...)
	}
	out.Stderr += w.Jail(stop...).Stderr
	return out
}

// Outside runs a shell script outside jail, and fails the test if it fails.
func (w *World) Outside(script string) Output {
	w.T.Helper()
	return w.Bare("sh", "-ec", script).OK()
}

func (w *World) lookPath(program string) string {
	path := ""
	for _, entry := range w.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		file := filepath.Join(dir, program)
		if info, err := os.Stat(file); err == nil && !strings.Contains(program, "/") && info.Mode().IsRegular() {
			return file
		}
	}
	return program
}

func (w *World) own(path string) {
	w.T.Helper()
	if w.UID != os.Geteuid() {
		w.check(os.Lchown(path, w.UID, OrdinaryGroup))
	}
}

func (w *World) check(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// public reports whether every user can enter dir.
func public(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o001 == 0 || !filepath.IsAbs(dir) {
		return false
	}
	return dir == "/" || public(filepath.Dir(dir))
}

// Output is how a command ended. Its checks return it, so that they chain.
type Output struct {
	t              testing.TB
	args           []string
	Code           int
	Stdout, Stderr string
}

func (o Output) String() string {
	return fmt.Sprintf("%q exited %d\nstdout: %s\nstderr: %s", o.args, o.Code, o.Stdout, o.Stderr)
}

// OK stops the test unless the command exited 0.
func (o Output) OK() Output {
	o.t.Helper()
	return o.Exits(0)
}

// Exits stops the test unless the command exited with code.
func (o Output) Exits(code int) Output {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("want exit %d: %v", code, o)
	}
	return o
}

// Fails stops the test unless the command itself ran and failed: jail's own
// refusal and a missing program do not count.
func (o Output) Fails() Output {
	o.t.Helper()
	if o.Code == 0 || o.Code == 125 || o.Code == 127 {
		o.t.Fatalf("want the command to run and fail: %v", o)
	}
	return o
}

// Says fails the test unless stdout or stderr holds each of the texts.
func (o Output) Says(texts ...string) Output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Errorf("want %q in the output: %v", text, o)
		}
	}
	return o
}

// Omits fails the test if stdout or stderr holds any of the texts.
func (o Output) Omits(texts ...string) Output {
	o.t.Helper()
	for _, text := range texts {
		if strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Errorf("want no %q in the output: %v", text, o)
		}
	}
	return o
}
