// Probe makes one system call for the tests, and prints "ok" or the name of the
// error. It is static, so that it also runs in a guest with nothing else.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	highBits = 0xdead << 32
	noFile   = 1 << 30
)

// Each attempt is harmless if it succeeds. Most name only the probe itself, and
// the rest the terminal and the process group that the test made for it.
var attempts = map[string]func() error{
	"tiocsti":        func() error { return terminal(unix.TIOCSTI, 'x') },
	"tiocsti-high":   func() error { return terminal(highBits|unix.TIOCSTI, 'x') },
	"tioclinux":      func() error { return terminal(unix.TIOCLINUX, 6) }, // read the shift state
	"tioclinux-high": func() error { return terminal(highBits|unix.TIOCLINUX, 6) },

	"nice-group":   func() error { return unix.Setpriority(unix.PRIO_PGRP, 0, 19) },
	"ionice-group": func() error { return call(unix.SYS_IOPRIO_SET, 2, 0, 3<<13) },
	"kill-group":   func() error { return unix.Kill(0, unix.SIGUSR1) },

	"io_uring": func() error {
		var params [120]byte
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
		return failure(errno)
	},
	"vsock":     func() error { return call(unix.SYS_SOCKET, unix.AF_VSOCK, unix.SOCK_STREAM, 0) },
	"packet":    func() error { return call(unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_DGRAM, 0) },
	"unshare":   func() error { return unix.Unshare(unix.CLONE_NEWUSER) }, // EINVAL with threads
	"clone":     func() error { return child(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}) },
	"clone3":    func() error { return call(unix.SYS_CLONE3, 0, 0, 0) },
	"mount":     func() error { return unix.Mount("none", "", "tmpfs", 0, "") },
	"open_tree": func() error { _, err := unix.OpenTree(unix.AT_FDCWD, ".", 0); return err },
	"setns":     func() error { return unix.Setns(-1, 0) },
	"keyctl":    func() error { return call(unix.SYS_KEYCTL, 9999, 0, 0) },
	"bpf":       func() error { return call(unix.SYS_BPF, 9999, 0, 0) },
	"i386":      getpid32,
	"x32":       func() error { return call(0x40000000|unix.SYS_GETPID, 0, 0, 0) },

	// No such descriptor exists, so only a filter answers anything but EBADF.
	"tiocsetd": func() error { return call(unix.SYS_IOCTL, noFile, unix.TIOCSETD, 0) },
	"tioccons": func() error { return call(unix.SYS_IOCTL, noFile, unix.TIOCCONS, 0) },
	"kdskbent": func() error { return call(unix.SYS_IOCTL, noFile, 0x4b47, 0) },

	"ionice-bad":        func() error { return call(unix.SYS_IOPRIO_SET, 99, 0, 0) },
	"read-implies-exec": func() error { return call(unix.SYS_PERSONALITY, 0x400000, 0, 0) },
	"netlink-user":      func() error { return call(unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK) },

	"nothing": func() error { return nil },
	"fork":    func() error { return child(nil) },
	"thread":  thread,
	"ptrace":  ptrace,
	"nice":    func() error { return unix.Setpriority(unix.PRIO_PROCESS, 0, 19) },
	"netlink": func() error { _, err := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC); return err },
	"no-aslr": func() error { return call(unix.SYS_PERSONALITY, 0x40000, 0, 0) },
	"seccomp": seccomp,
	"landlock": func() error {
		return call(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	},
	"mseal": func() error { return call(unix.SYS_MSEAL, 0, 0, 0) },
	"mkdir": func() error { return os.Mkdir("made", 0o755) },
}

func main() {
	runtime.LockOSThread()
	if len(os.Args) != 2 || attempts[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: probe ATTEMPT")
		os.Exit(2)
	}
	err := attempts[os.Args[1]]()
	var errno unix.Errno
	switch {
	case err == nil:
		fmt.Println("ok")
		return
	case errors.As(err, &errno):
		fmt.Println(unix.ErrnoName(errno))
	default:
		fmt.Println(strconv.Quote(err.Error()))
	}
	os.Exit(1)
}

func failure(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

func call(number, a, b, c uintptr) error {
	_, _, errno := unix.Syscall(number, a, b, c)
	return failure(errno)
}

func terminal(request uintptr, arg byte) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, request, uintptr(unsafe.Pointer(&arg)))
	return failure(errno)
}

func self(attr *syscall.SysProcAttr) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", "nothing")
	cmd.SysProcAttr = attr
	return cmd
}

func child(attr *syscall.SysProcAttr) error {
	return self(attr).Run()
}

// thread holds more threads than the runtime has at its start.
func thread() error {
	for range 16 {
		started := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(started)
			select {}
		}()
		<-started
	}
	return nil
}

func ptrace() error {
	cmd := self(&syscall.SysProcAttr{Ptrace: true})
	if err := cmd.Start(); err != nil {
		return err
	}
	if _, err := unix.Wait4(cmd.Process.Pid, nil, 0, nil); err != nil {
		return err
	}
	if err := unix.PtraceDetach(cmd.Process.Pid); err != nil {
		return err
	}
	return cmd.Wait()
}

func seccomp() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter)))
	return failure(errno)
}
