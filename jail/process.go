package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spawn/raw"
)

func namespacesFor(policy Policy) uintptr {
	const always = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if policy.Network.Host {
		return always
	}
	return always | unix.CLONE_NEWNET
}

// enterNamespaces is init's first program. The caller keeps their ids inside.
func enterNamespaces(namespaces, loopback bool) *spawn.Program {
	p := new(spawn.Program)
	if namespaces {
		p.For(spawn.ActionNamespaces, "")
		p.Call(unix.SYS_PRCTL, spawn.N(unix.PR_SET_DUMPABLE), spawn.N(1)) // or root owns the files below
		p.WriteFile(spawn.Cwd, "/proc/self/setgroups", "deny", 0, 0)
		p.WriteFile(spawn.Cwd, "/proc/self/uid_map", fmt.Sprintf("%d %[1]d 1", os.Geteuid()), 0, 0)
		p.WriteFile(spawn.Cwd, "/proc/self/gid_map", fmt.Sprintf("%d %[1]d 1", os.Getegid()), 0, 0)
	}
	// Init is a copy of the caller's memory, secrets and all.
	p.Call(unix.SYS_PRCTL, spawn.N(unix.PR_SET_DUMPABLE), spawn.N(0))
	if namespaces && loopback {
		p.For("bring up the loopback interface", "")
		request := struct {
			name  [unix.IFNAMSIZ]byte
			flags uint16
			_     [22]byte
		}{name: [unix.IFNAMSIZ]byte{'l', 'o'}, flags: unix.IFF_UP | unix.IFF_RUNNING}
		socket := p.Call(unix.SYS_SOCKET, spawn.N(unix.AF_UNIX), spawn.N(unix.SOCK_DGRAM|unix.SOCK_CLOEXEC), spawn.N(0))
		p.Call(unix.SYS_IOCTL, socket, spawn.N(unix.SIOCSIFFLAGS), spawn.Value(p, request))
		p.Close(socket)
		// The namespace is the command's own, so its low ports may be too.
		p.Try(func() { p.WriteFile(spawn.Cwd, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", 0, 0) })
	}
	return p
}

// prepareCommand queues the program that turns a process into the command.
func (s *sandbox) prepareCommand() error {
	p := new(spawn.Program)
	p.For("pass on the standard descriptors", "")
	for _, fd := range s.cmd.stdio.fds {
		p.Call(unix.SYS_FCNTL, p.File(fd), spawn.N(unix.F_SETFD), spawn.N(0))
	}
	dropPrivileges(p, s.host.UserNamespaces)
	restoreFileLimit(p)
	s.limitCommand(p)

	// The filter takes long to install, so it goes in while init still mounts,
	// unless it might get in the way of the steps that follow.
	early := len(s.plan.policy.Syscalls.Deny) == 0 && !s.cmd.Trace
	if early {
		if err := s.filter(p); err != nil {
			return err
		}
	}
	p.Pause()
	s.giveTerminalToShell(p)
	p.For(actionEnter, s.plan.dir)
	p.Call(unix.SYS_CHDIR, p.String(s.plan.dir))
	if s.ruleset != nil {
		s.ruleset.Enforce(p)
	}
	if !early {
		if err := s.filter(p); err != nil {
			return err
		}
	}
	p.Exec(candidates(s.cmd.Args[0], s.plan.env["PATH"]), s.cmd.Args, s.plan.Environ())
	return s.init.Prepare(p)
}

const actionEnter = "start in"

func dropPrivileges(p *spawn.Program, namespaces bool) {
	p.For("drop privileges", "")
	p.Call(unix.SYS_PRCTL, spawn.N(unix.PR_SET_NO_NEW_PRIVS), spawn.N(1))
	if namespaces || os.Geteuid() == 0 {
		// The numbers past the kernel's last capability fail, as do all without
		// CAP_SETPCAP. With no_new_privs, exec adds none either way.
		const room = 48
		for capability := range room {
			p.Try(func() { p.Call(unix.SYS_PRCTL, spawn.N(unix.PR_CAPBSET_DROP), spawn.N(capability)) }, unix.EINVAL, unix.EPERM)
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	p.Call(unix.SYS_CAPSET, spawn.Value(p, header), spawn.Value(p, [2]unix.CapUserData{}))
}

// restoreFileLimit undoes the Go runtime's raising of the limit on open files.
func restoreFileLimit(p *spawn.Program) {
	var now unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &now) == nil && now.Max == raw.FileLimit[1] && now.Cur == now.Max-1 {
		p.For("restore the limit on open files", "")
		p.Call(unix.SYS_PRLIMIT64, spawn.N(0), spawn.N(unix.RLIMIT_NOFILE), spawn.Value(p, raw.FileLimit), spawn.N(0))
	}
}

// filter adds the steps that install the seccomp filter, and serves its listener.
func (s *sandbox) filter(p *spawn.Program) error {
	if s.cmd.Trace && !s.host.SeccompListener {
		return errors.New("cannot trace here: an outer sandbox already listens to this process's system calls; run without --trace")
	}
	if !s.host.Seccomp {
		return nil
	}
	options := filterOptions(s.plan.policy, s.host)
	forLimits := s.group.Setup().DenySyscalls
	options.Trace, options.Deny = s.cmd.Trace, slices.Concat(options.Deny, forLimits)
	program, err := seccomp.Program(options)
	if err != nil {
		return err
	}
	// Without SPEC_ALLOW, kernels before 5.16 would slow the command down.
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
	if !options.Notify {
		installFilter(p, program, flags)
		return nil
	}
	if flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER; options.Trace && kernelAtLeast(5, 19) {
		flags |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	listener := installFilter(p, program, flags)
	p.Hand(listener, func(listener *os.File) { s.supervise(listener, options, forLimits) })
	p.Close(listener)
	return nil
}

// supervise answers the filter's listener from the first call that it holds back.
func (s *sandbox) supervise(listener *os.File, options seccomp.Options, forLimits []string) {
	stop := func() { listener.Close() }
	start := func() (again bool) {
		stop = seccomp.Supervise(listener, options, func(d seccomp.Denial) {
			if slices.Contains(forLimits, d.Name) {
				d.Detail, d.Fix, d.Routine = "it would lift the --cpus limit", "", true
			}
			s.deny(Denial{Kind: "syscall", Target: d.Name, Fix: d.Fix, Detail: d.Detail, Routine: d.Routine})
		}, s.tracer())
		return false
	}
	if options.Trace { // that call is the exec, which the launch waits for
		start()
	} else {
		s.init.Watch(int(listener.Fd()), unix.POLLIN, start)
	}
	s.whenQuiet(func(*Result) { stop() })
}

func installFilter(p *spawn.Program, program []unix.SockFilter, flags uintptr) spawn.Arg {
	p.For("install the seccomp filter", "")
	header := spawn.Value(p, unix.SockFprog{Len: uint16(len(program))})
	p.Point(header, unsafe.Offsetof(unix.SockFprog{}.Filter), spawn.Values(p, program))
	return p.Call(unix.SYS_SECCOMP, spawn.N(unix.SECCOMP_SET_MODE_FILTER), spawn.N(flags), header)
}

// candidates lists where a command may be, in the order that a shell tries.
func candidates(name, path string) (found []string) {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	for dir := range strings.SplitSeq(path, ":") {
		found = append(found, filepath.Clean(dir)+"/"+name)
	}
	return found
}
