// Package calls sorts the kernel's system calls into those that a sandboxed
// command may make and those that it may not. After a change, run go generate in
// the parent package.
//
// Names are the kernel's, separated by white space. One that an architecture
// lacks is skipped there. A call in neither list fails with ENOSYS.
package calls

import "github.com/jail/jail/internal/core/spec"

// A Group is a set of calls that are allowed or refused for one reason.
type Group struct {
	// For names who needs the allowed calls, and Why what the refused ones would give.
	For   string
	Why   spec.Cause
	Names string
	// Together says that one of the refused calls is useless without the others.
	Together bool
	// Routine says that runtimes try the refused calls and carry on without.
	Routine bool
}

// Allowed is the allowlist. The parent package narrows a few of these calls by
// their arguments.
var Allowed = []Group{
	{For: "descriptors", Names: `read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2
		lseek close close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee vmsplice
		copy_file_range fsync fdatasync sync syncfs sync_file_range fallocate ftruncate fadvise64 readahead
		cachestat`},
	{For: "files, which the mounts and Landlock confine", Names: `open openat openat2 creat truncate
		stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
		getcwd chdir fchdir rename renameat renameat2 mkdir mkdirat rmdir link linkat unlink unlinkat
		symlink symlinkat readlink readlinkat umask chmod fchmod fchmodat fchmodat2 chown fchown lchown
		fchownat utime utimes futimesat utimensat file_getattr file_setattr
		setxattr lsetxattr fsetxattr setxattrat getxattr lgetxattr fgetxattr getxattrat
		listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat`},
	{For: "mkfifo; a device would need a capability", Names: `mknod mknodat`},
	{For: "libmount and libudev, to tell mounts apart", Names: `statmount listmount name_to_handle_at`},
	{For: "waiting for events", Names: `poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl
		epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd signalfd4
		inotify_init inotify_init1 inotify_add_watch inotify_rm_watch`},
	{For: "asynchronous disk access in MySQL and nginx", Names: `io_setup io_destroy io_submit io_cancel
		io_getevents io_pgetevents`},
	{For: "memory", Names: `brk mmap munmap mremap mprotect msync mincore madvise mlock mlock2 munlock
		mlockall munlockall remap_file_pages memfd_create memfd_secret membarrier mseal map_shadow_stack
		pkey_alloc pkey_free pkey_mprotect`},
	{For: "NUMA placement in the JVM, OpenBLAS and libnuma", Names: `mbind get_mempolicy set_mempolicy
		set_mempolicy_home_node migrate_pages move_pages`},
	{For: "processes and threads", Names: `clone clone3 fork vfork unshare execve execveat exit exit_group
		wait4 waitid getpid getppid gettid getpgid getpgrp setpgid getsid setsid pidfd_open prctl arch_prctl
		set_tid_address set_thread_area get_thread_area set_robust_list get_robust_list rseq rseq_slice_yield
		futex futex_waitv futex_wake futex_wait futex_requeue`},
	{For: "signals", Names: `kill tkill tgkill pidfd_send_signal pause sigaltstack restart_syscall
		rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend
		rt_sigqueueinfo rt_tgsigqueueinfo`},
	{For: "scheduling and resources", Names: `sched_yield sched_getaffinity sched_setaffinity sched_getparam
		sched_setparam sched_getscheduler sched_setscheduler sched_getattr sched_setattr
		sched_get_priority_max sched_get_priority_min sched_rr_get_interval getpriority setpriority
		ioprio_get ioprio_set getrlimit setrlimit prlimit64 getrusage times getcpu sysinfo uname getrandom`},
	{For: "identity, which cannot grow without a capability", Names: `getuid geteuid getresuid getgid getegid
		getresgid getgroups setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups
		capget capset lsm_get_self_attr lsm_list_modules`},
	{For: "clocks and timers; adjusting a clock would need a capability", Names: `time gettimeofday
		clock_gettime clock_getres adjtimex clock_adjtime nanosleep clock_nanosleep alarm getitimer setitimer
		timer_create timer_settime timer_gettime timer_getoverrun timer_delete
		timerfd_create timerfd_settime timerfd_gettime`},
	{For: "sockets", Names: `socket socketpair bind listen accept accept4 connect shutdown getsockname
		getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg`},
	{For: "PostgreSQL and fakeroot, in an ipc namespace of their own", Names: IPC},
	{For: "gdb, strace, sanitizers and crash reporters, on their own children", Names: `ptrace personality kcmp
		process_vm_readv process_vm_writev process_madvise process_mrelease pidfd_getfd`},
	{For: "sandboxes inside the sandbox, which can only tighten it", Names: `seccomp
		landlock_create_ruleset landlock_add_rule landlock_restrict_self`},
	{For: "the kernel's trampolines, when the host profiles the command", Names: `uprobe uretprobe`},
}

// Refused lists the calls that fail with EPERM and are reported.
var Refused = []Group{
	{Why: spec.IOURing, Names: IOURing, Together: true, Routine: true},
	{Why: spec.Mounting, Names: `mount umount2 pivot_root chroot mount_setattr
		open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick`},
	{Why: spec.OtherNamespaces, Names: `setns listns`},
	{Why: spec.FileHandles, Names: `open_by_handle_at fanotify_init fanotify_mark`},
	{Why: spec.Keyrings, Names: `add_key request_key keyctl`, Routine: true},
	{Why: spec.KernelCode, Names: `bpf init_module finit_module delete_module kexec_load kexec_file_load`},
	{Why: spec.PerfCounters, Names: `perf_event_open`},
	{Why: spec.StallsKernel, Names: `userfaultfd`},
	{Why: spec.KernelLog, Names: `syslog`},
	{Why: spec.AdministersHost, Names: `reboot swapon swapoff acct quotactl quotactl_fd settimeofday
		clock_settime sethostname setdomainname vhangup iopl ioperm lsm_set_self_attr`},
	{Why: spec.ObsoleteCall, Names: `modify_ldt uselib ustat sysfs`},
}

// IPC names the calls for System V IPC and POSIX message queues.
const IPC = `shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`

// IOURing names the calls of io_uring.
const IOURing = `io_uring_setup io_uring_enter io_uring_register`

// Traced names the calls whose paths a traced run looks at.
const Traced = `open openat openat2 creat truncate execve execveat chdir
	stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat
	mkdir mkdirat mknod mknodat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat
	chmod fchmodat fchmodat2 chown lchown fchownat utime utimes futimesat utimensat
	setxattr lsetxattr removexattr lremovexattr`
