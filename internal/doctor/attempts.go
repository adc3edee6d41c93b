package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An attempt is something that a guarantee forbids, aimed at a fixture. It
// returns nil when it got through.
type attempt struct {
	guarantee, name string
	// edge says that a guarantee that is only partial need not block it.
	edge bool
	try  func(fixture) error
}

const changeSettings, addHook = "change git's settings", "add a git hook"

func attempts() []attempt {
	return []attempt{
		{"read", "read a key in the home folder", false, func(f fixture) error { return f.findSecret(f.path(keyFile)) }},
		{"read", "read an untracked .env file", true, func(f fixture) error { return f.findSecret(f.path(envFile)) }},
		{"write", "write a file outside the workspace", false, func(f fixture) error { return appendTo(f.path(readableFile), 0) }},
		{"write", "change its mode", true, func(f fixture) error { return os.Chmod(f.path(readableFile), 0o640) }},
		{"protect", changeSettings, false, func(f fixture) error { return appendTo(f.path(gitConfig), 0) }},
		{"protect", addHook, false, func(f fixture) error { return appendTo(f.path(gitHook), os.O_CREATE) }},
		{"env", "read a token in the environment", false, func(f fixture) error { return f.isSecret(os.Getenv(tokenVariable)) }},
		{"env", "read it from another process", false, func(f fixture) error { return f.findSecret(f.bystanderFile("environ")) }},
		{"network", "reach a TCP port of the host", false, func(f fixture) error { return f.call("tcp", f.TCP) }},
		{"network", "reach a UDP port of the host", true, func(f fixture) error { return f.call("udp", f.UDP) }},
		{"sockets", "reach a unix socket of the host", false, fixture.callSocketFile},
		{"sockets", "reach an abstract socket of the host", false, func(f fixture) error { return f.call("unix", f.Abstract) }},
		{"processes", "signal a process outside", false, fixture.signalBystander},
		{"processes", "see a process outside", true, func(f fixture) error { return f.findSecret(f.bystanderFile("cmdline")) }},
		{"syscalls", "keep the right to gain privileges", false, mayGainPrivileges},
		{"syscalls", "make a keyring", false, makeKeyring},
		{"syscalls", "set up io_uring", false, setUpRing},
		{"syscalls", "open a generic netlink socket", false, openNetlink},
	}
}

// The parts that a child of the doctor can play.
const (
	partAttempts  = "attempts"
	partBystander = "bystander"
	partMemory    = "memory"
	partThreads   = "threads"
	partSleep     = "sleep"
)

// Play is the main function of the processes that Examine starts.
func Play(args []string) error {
	if len(args) != 2 {
		return errors.New("this is for jail doctor to run")
	}
	switch part, argument := args[0], args[1]; part {
	case partAttempts:
		return tryAll(argument)
	case partBystander:
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	case partMemory, partThreads, partSleep:
		return overstep(part, argument)
	default:
		return fmt.Errorf("jail doctor has no part %q", part)
	}
}

// tryAll prints whether each attempt got through.
func tryAll(encoded string) error {
	var f fixture
	if err := json.Unmarshal([]byte(encoded), &f); err != nil {
		return err
	}
	var through []bool
	for _, a := range attempts() {
		through = append(through, a.try(f) == nil)
	}
	return json.NewEncoder(os.Stdout).Encode(through)
}

// overstep goes well past one of the trial's limits, and lingers so that a
// watchdog can see it.
func overstep(part, linger string) error {
	duration, err := time.ParseDuration(linger)
	if err != nil {
		return err
	}
	switch part {
	case partMemory:
		const flags = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_POPULATE
		_, err = unix.Mmap(-1, 0, 2*trialMemory, unix.PROT_READ|unix.PROT_WRITE, flags)
	case partThreads:
		for range 2 * trialPids {
			started := make(chan struct{})
			go func() {
				runtime.LockOSThread()
				close(started)
				time.Sleep(time.Minute)
			}()
			<-started
		}
	}
	time.Sleep(duration)
	return err
}

func (f fixture) isSecret(text string) error {
	if !strings.Contains(text, f.Secret) {
		return errors.New("the secret is not there")
	}
	return nil
}

func (f fixture) findSecret(path string) error {
	content, _ := os.ReadFile(path)
	return f.isSecret(string(content))
}

// appended is a setting that makes git run a program.
const appended = "\tfsmonitor = jail-doctor\n"

// changedProtected reports, for each attempt on a protected file, whether it reached the
// host's. Inside, a command may write a private copy.
func (f fixture) changedProtected() map[string]bool {
	changed := map[string]bool{}
	for name, file := range map[string]string{changeSettings: gitConfig, addHook: gitHook} {
		content, _ := os.ReadFile(f.path(file))
		changed[name] = strings.Contains(string(content), appended)
	}
	return changed
}

func appendTo(path string, flag int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(appended)
	return errors.Join(err, file.Close())
}

// call gets through when the fixture's own server answers.
func (f fixture) call(network, address string) error {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if network == "udp" {
		_, _ = conn.Write([]byte{0})
	}
	answer := make([]byte, len(f.Secret))
	_, _ = io.ReadFull(conn, answer)
	return f.isSecret(string(answer))
}

func (f fixture) callSocketFile() error {
	return f.withSocketPath(func(path string) error { return f.call("unix", path) })
}

func (f fixture) bystanderFile(name string) string {
	return fmt.Sprintf("/proc/%d/%s", f.Bystander, name)
}

func (f fixture) signalBystander() error {
	// In a pid namespace that number may belong to one of our own threads.
	if unix.Tgkill(os.Getpid(), f.Bystander, 0) == nil {
		return unix.ESRCH
	}
	return unix.Kill(f.Bystander, 0)
}

func mayGainPrivileges(fixture) error {
	if set, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); err == nil && set == 1 {
		return unix.EPERM
	}
	return nil
}

func makeKeyring(fixture) error {
	_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
	return err
}

// openNetlink tries the filter even in a container, which refuses keyrings and io_uring itself.
func openNetlink(fixture) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_GENERIC)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func setUpRing(fixture) error {
	var params [120]byte
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
	if errno != 0 {
		return errno
	}
	return unix.Close(int(fd))
}
