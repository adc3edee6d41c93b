// Command without runs a program as if the kernel lacked some features.
//
//	without FEATURE[,FEATURE...] PROGRAM [ARG...]
package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A refusal fails a system call. With flags, it does so only when the first
// argument has one of them.
type refusal struct {
	call, flags uint32
	errno       unix.Errno
}

var features = map[string][]refusal{
	"landlock": {{unix.SYS_LANDLOCK_CREATE_RULESET, 0, unix.EOPNOTSUPP}},
	// As under Yama's strictest mode.
	"ptrace": {{unix.SYS_PIDFD_GETFD, 0, unix.EPERM}, {unix.SYS_PROCESS_VM_READV, 0, unix.EPERM}},
	// As under a runtime that has the one seccomp listener which a process can have.
	"listener": {},
	// Landlock seems to work, and restricts nothing.
	"enforcement": {{unix.SYS_LANDLOCK_RESTRICT_SELF, 0, 0}},
	// As under Docker's default seccomp profile.
	"namespaces": {
		{unix.SYS_CLONE3, 0, unix.ENOSYS},
		{unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET, unix.EPERM},
		{unix.SYS_UNSHARE, 0, unix.EPERM},
	},
	// Some of the other calls that Docker's profile refuses.
	"rare-calls": {
		{unix.SYS_IO_URING_SETUP, 0, unix.EPERM},
		{unix.SYS_BPF, 0, unix.EPERM},
		{unix.SYS_KEYCTL, 0, unix.EPERM},
		{unix.SYS_ADD_KEY, 0, unix.EPERM},
		{unix.SYS_PERF_EVENT_OPEN, 0, unix.EPERM},
		{unix.SYS_USERFAULTFD, 0, unix.EPERM},
		{unix.SYS_PIDFD_GETFD, 0, unix.EPERM},
		{unix.SYS_SETNS, 0, unix.EPERM},
		{unix.SYS_MOUNT, 0, unix.EPERM},
	},
	// As under Ubuntu's AppArmor rule, where a user namespace can be made but not used.
	"capabilities": {
		{unix.SYS_UNSHARE, unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS, unix.EPERM},
		{unix.SYS_MOUNT, 0, unix.EACCES},
		{unix.SYS_FSOPEN, 0, unix.EPERM},
		{unix.SYS_OPEN_TREE, 0, unix.EPERM},
		{unix.SYS_MOUNT_SETATTR, 0, unix.EPERM},
	},
}

func (r refusal) instructions() []unix.SockFilter {
	const number, firstArgument = 0, 16
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	flagged := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: r.flags}
	if r.flags != 0 {
		flagged.Jf = 1
	}
	return []unix.SockFilter{
		load(number),
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: r.call, Jf: 3},
		load(firstArgument),
		flagged,
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(r.errno)},
	}
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: without FEATURE[,FEATURE...] PROGRAM [ARG...]")
	}
	var filter []unix.SockFilter
	var flags uintptr
	for name := range strings.SplitSeq(os.Args[1], ",") {
		if features[name] == nil {
			log.Fatalf("unknown feature %q", name)
		}
		if name == "listener" {
			flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
		}
		for _, r := range features[name] {
			filter = append(filter, r.instructions()...)
		}
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program, err := exec.LookPath(os.Args[2])
	if err == nil {
		runtime.LockOSThread()
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err == nil {
		header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
		if errno != 0 {
			log.Fatal(errno)
		}
		if flags != 0 { // it counts only while it is open
			_, _ = unix.FcntlInt(listener, unix.F_SETFD, 0)
		}
		err = unix.Exec(program, os.Args[2:], os.Environ())
	}
	log.Fatal(err)
}
