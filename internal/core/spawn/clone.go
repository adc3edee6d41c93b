package spawn

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn/raw"
)

// A clone copies the caller's page tables and then pins its memory. Above this
// size, starting the program anew just to make the clone is cheaper.
const largeCaller = 48 << 20

// The helper is the calling program, run under this name and with this variable
// set to the namespaces. It inherits the socket as descriptor 3.
const (
	helperName     = "jail-clone-helper"
	helperVariable = "JAIL_CLONE_HELPER"
	helperControl  = 3
)

// title is the command line where the kernel put it, before main can replace os.Args.
var title, titleSize = commandLine()

func commandLine() (address, size uintptr) {
	if len(os.Args) == 0 {
		return 0, 0
	}
	for _, arg := range os.Args {
		size += uintptr(len(arg)) + 1
	}
	address = uintptr(unsafe.Pointer(unsafe.StringData(os.Args[0])))
	last := os.Args[len(os.Args)-1]
	if last != "" && uintptr(unsafe.Pointer(unsafe.StringData(last)))+uintptr(len(last))+1 != address+size {
		return 0, 0
	}
	return address, size
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != helperName {
		return
	}
	// Init does whatever it is told, so a set-id program must not offer one.
	namespaces, err := strconv.ParseUint(os.Getenv(helperVariable), 10, 32)
	if err != nil || privileged() {
		return
	}
	pid, err := clone(uintptr(namespaces), unix.CLONE_PARENT, helperControl)
	var errno unix.Errno
	errors.As(err, &errno)
	fmt.Fprintln(os.NewFile(helperControl+1, "answer"), pid, int(errno))
	os.Exit(0)
}

func privileged() bool {
	const atSecure = 23
	auxv, err := unix.Auxv()
	return err != nil || slices.ContainsFunc(auxv, func(entry [2]uintptr) bool { return entry[0] == atSecure && entry[1] != 0 })
}

// start makes init a child of this process, by the cheaper of the two ways.
func start(namespaces uintptr, control int) (pid int, err error) {
	if (titleSize == 0 || residentBytes() > largeCaller) && canRestart() {
		if pid, err := cloneInHelper(namespaces, control); pid != 0 {
			return pid, err
		}
	}
	return clone(namespaces, 0, control)
}

// clone makes init from this process. Only the user and pid namespaces have to
// come with the clone; init makes the others, which take longer.
func clone(namespaces, flags uintptr, control int) (int, error) {
	const early = unix.CLONE_NEWUSER | unix.CLONE_NEWPID
	s := &state{
		control:    uintptr(control),
		namespaces: namespaces &^ early,
		ownPids:    namespaces&unix.CLONE_NEWPID != 0,
		title:      title,
		titleSize:  titleSize,
	}
	// The name leaves out "jail", so that pkill jail means the supervisor alone.
	copy(s.name[:], "sandbox-init")
	copy(s.children[:], "/proc/thread-self/children")
	return cloneBlocked(flags|namespaces&early, &s.stack, initMain, s)
}

// cloneBlocked starts a child that runs entry on stack, with every signal blocked.
func cloneBlocked(flags uintptr, stack *[stackSize]byte, entry func(uintptr), s *state) (int, error) {
	var pinner runtime.Pinner
	pinner.Pin(stack)
	defer pinner.Unpin()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{Val: [16]uint64{1<<64 - 1}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return -1, os.NewSyscallError("sigprocmask", err)
	}
	pid := raw.CloneOnto(flags|uintptr(unix.SIGCHLD), top(stack), entry, uintptr(unsafe.Pointer(s)))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if pid < 0 {
		return -1, cloneError(unix.Errno(-pid))
	}
	return pid, nil
}

func cloneError(errno unix.Errno) error {
	if errno == unix.EAGAIN || errno == unix.ENOMEM {
		return &StepError{Action: "start a process", Errno: errno}
	}
	return &StepError{Action: ActionNamespaces, Errno: errno}
}

// cloneInHelper has a new copy of this program make init as its own sibling. A
// pid of zero means that the helper did not get as far as trying.
func cloneInHelper(namespaces uintptr, control int) (int, error) {
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return 0, nil
	}
	answer := os.NewFile(uintptr(pipe[0]), "answer")
	defer answer.Close()
	const closed = ^uintptr(0)
	helper, err := syscall.ForkExec("/proc/self/exe", []string{helperName}, &syscall.ProcAttr{
		Env:   append([]string{fmt.Sprint(helperVariable, "=", namespaces)}, os.Environ()...),
		Files: []uintptr{closed, closed, closed, uintptr(control), uintptr(pipe[1])},
	})
	unix.Close(pipe[1])
	if err != nil {
		return 0, nil
	}
	defer reap(helper)
	var pid, errno int
	if _, err := fmt.Fscanln(answer, &pid, &errno); err != nil {
		return 0, nil
	}
	if pid < 0 {
		return -1, cloneError(unix.Errno(errno))
	}
	return pid, nil
}

// canRestart reports whether running /proc/self/exe reaches this package's init.
func canRestart() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && !privileged() && !slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && (strings.HasPrefix(s.Value, "c-") || s.Value == "plugin")
	})
}

func residentBytes() int {
	fd, err := unix.Open("/proc/self/statm", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var buffer [128]byte
	n, _ := unix.Read(fd, buffer[:])
	fields := bytes.Fields(buffer[:max(n, 0)])
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.Atoi(string(fields[1]))
	return pages * os.Getpagesize()
}

func reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
