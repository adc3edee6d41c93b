// Package confine turns a Spec into system calls. This file has their whole order.
//
// Init makes the calls of steps 1, 2, 3 and 5, with every capability of the new user
// namespace. Each command's own process makes those of step 4. The steps are queued,
// not waited for, so that they overlap with the planning and with each other.
package confine

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
)

// The actions of the steps whose failure a caller may want to explain.
const (
	ActionOpen    = "open"
	ActionOverlay = "mount an overlay on"
	ActionEnter   = "start in"
	ActionProc    = "mount a fresh /proc"
	actionRoot    = "make the sandbox's root"
)

// A Sandbox is an init, and what it has built.
type Sandbox struct {
	*spawn.Init
	// These are open once the set-up has run, unless the sandbox has none. Private is
	// the top of the tmpfs behind all private directories, which no command sees.
	Private, Root, MountTable, Proc, SysV *os.File
	// RootOnly lists the covers on root's own files.
	RootOnly []spec.Mount

	tree       builder
	ruleset    *ruleset
	amendments int
	// pinned names, by mount, the directory in the private tmpfs that holds its pins.
	pinned map[string]string
}

// Start is step 1: it clones init into new namespaces, where the host has them.
func Start(start spawn.Starter, host spec.Host, policy spec.Policy) (*Sandbox, error) {
	namespaces := uintptr(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS)
	if !policy.HostNetwork {
		namespaces |= unix.CLONE_NEWNET
	}
	if !host.UserNamespaces {
		namespaces = 0
	}
	init, err := spawn.New(start, namespaces)
	if err != nil {
		return nil, err
	}
	return &Sandbox{Init: init, pinned: map[string]string{}}, nil
}

// MountSystem is step 2. It needs only the start of a plan.
func (c *Sandbox) MountSystem(s *spec.Spec) error {
	b := c.builder(s)
	// A child that the supervisor forks keeps init's socket open, so that may not tell of its death.
	if self, err := unix.PidfdOpen(unix.Getpid(), 0); err == nil {
		defer unix.Close(self)
		b.Call(unix.SYS_DUP3, b.File(self), spawn.N(spawn.WatchedFD), spawn.N(unix.O_CLOEXEC))
	}
	if s.Host.UserNamespaces {
		// The caller keeps their ids. Were init undumpable, root would own these files.
		b.For(spawn.ActionNamespaces, "")
		b.prctl(unix.PR_SET_DUMPABLE, 1)
		b.WriteFile(spawn.Cwd, "/proc/self/setgroups", "deny", 0, 0)
		b.WriteFile(spawn.Cwd, "/proc/self/uid_map", identityMap(s.Host.UID), 0, 0)
		b.WriteFile(spawn.Cwd, "/proc/self/gid_map", identityMap(s.Host.GID), 0, 0)
	}
	// No command may trace init, or read what it keeps of the caller's memory.
	b.prctl(unix.PR_SET_DUMPABLE, 0)
	// Every command inherits these two, which leave init its own capabilities.
	b.For("drop privileges", "")
	b.prctl(unix.PR_SET_NO_NEW_PRIVS, 1)
	if s.Host.UserNamespaces || s.Host.UID == 0 {
		b.emptyBoundingSet()
	}
	if !s.Host.UserNamespaces {
		return c.Queue(b.Program)
	}
	if !s.Policy.HostNetwork {
		b.bringUpLoopback()
	}
	b.withoutUmask(func() {
		b.makeRoot()
		if len(s.Policy.Hide)+len(s.Policy.Aliases) == 0 { // those could take a part of the system away
			b.mountEarly()
		}
	})
	return c.Queue(b.Program)
}

// Prepare is step 3: it makes the Landlock ruleset, and bounds the pid namespace before
// that has a command. All that the Spec grants must exist.
func (c *Sandbox) Prepare(s *spec.Spec) (err error) {
	if s.Landlock.ABI > 0 {
		if c.ruleset, err = newRuleset(s.Landlock, nil); err != nil {
			return err
		}
	}
	b := c.builder(s)
	if len(s.Limits.Sysctls) > 0 {
		b.setSysctls(s.Limits.Sysctls)
	}
	if s.Shared { // init's forks count too
		b.limitProcesses()
	} else if len(s.Limits.Sysctls) == 0 {
		return nil
	}
	return c.Queue(b.Program)
}

// A Command is a program to run, and what it starts with.
type Command struct {
	// Paths lists where the program may be.
	Paths, Args, Env []string
	Dir              string
	// Files become its descriptors from zero up; -1 leaves one closed. Reopen lists those that it may open again.
	Files, Reopen []int
	// Filter is the Spec's, or the same with Trace. Listen gets its listener.
	Filter spec.Filter
	Listen func(*os.File)
	// TakeTerminal starts it in a new process group, in the terminal's foreground.
	TakeTerminal bool
}

// Fork is step 4: a process turns itself into a command. The first may come before
// step 5, which it then waits for. Launch lets it pass the pause.
func (c *Sandbox) Fork(s *spec.Spec, cmd Command) (_ *spawn.Process, err error) {
	rules := c.ruleset
	if s.Shared && rules != nil && len(cmd.Reopen) > 0 { // no other command may get those rights
		if rules, err = newRuleset(s.Landlock, c.Root); err != nil {
			return nil, err
		}
		defer rules.close()
	}
	for _, fd := range cmd.Reopen {
		rules.allowReopening(fd)
	}
	b := builder{Program: new(spawn.Program), spec: s}
	b.For("pass on the standard descriptors", "")
	for _, fd := range cmd.Files {
		if fd < 0 {
			b.File(cmd.Files[0]) // it holds the place until exec
			continue
		}
		b.Call(unix.SYS_FCNTL, b.File(fd), spawn.N(unix.F_SETFD), spawn.N(0)) // all others close at exec
	}
	if s.Shared {
		b.For("start a session", "")
		b.Call(unix.SYS_SETSID)
	}
	b.dropCapabilities()
	b.setLimits()
	// The filter takes long to install, so it goes in while init still mounts, unless
	// it might get in the way of the steps that follow.
	filterLast := len(cmd.Filter.Deny) > 0 || cmd.Filter.Trace
	if !filterLast {
		b.installFilter(cmd)
	}
	b.Pause()
	if cmd.TakeTerminal {
		b.takeTerminal()
	}
	b.For(ActionEnter, cmd.Dir)
	b.Call(unix.SYS_CHDIR, b.String(cmd.Dir))
	rules.enforce(b.Program)
	if filterLast {
		b.installFilter(cmd)
	}
	b.Exec(cmd.Paths, cmd.Args, cmd.Env)
	return c.Init.Fork(b.Program)
}

// MountRest is step 5: init completes the file tree and moves into it, along with a
// process that waits in step 4.
func (c *Sandbox) MountRest(s *spec.Spec) error {
	if !s.Host.UserNamespaces {
		return nil
	}
	b := c.builder(s)
	b.idmappedEtc = idmapEtc(s)
	defer b.idmappedEtc.Close()
	b.Hand(spawn.N(privateFD), func(file *os.File) { c.Private = file })
	b.withoutUmask(func() {
		b.mountRest()
		b.pivot()
		for _, dir := range s.Create {
			if paths.WithinAny(dir, s.Staged) {
				b.mkdirAll(dir)
			}
		}
	})
	c.ruleset.addInside(b.Program, s.Landlock.Rules)
	if s.Host.FreshProc {
		b.handFile("/proc", unix.O_RDONLY, &c.Proc)
	}
	b.handFile("/proc/sysvipc/shm", unix.O_RDONLY, &c.SysV)
	b.handFile("/", unix.O_PATH, &c.Root)
	b.handFile("/proc/self/mountinfo", unix.O_RDONLY, &c.MountTable)
	if err := c.Queue(b.Program); err != nil {
		return err
	}

	// The scan for root's own files goes on while init mounts.
	for _, dir := range spec.RootOnlyDirs {
		if dir != "/etc" || b.idmappedEtc == nil {
			c.RootOnly = append(c.RootOnly, s.RootOnlyFiles(paths.Disk, dir)...)
		}
	}
	if len(c.RootOnly) == 0 {
		return nil
	}
	b = c.builder(s)
	for _, cover := range c.RootOnly {
		b.addCover(cover)
	}
	return c.Queue(b.Program)
}

// Amend changes the finished tree: it lifts covers, lays others, replaces a mount's
// pins, and replaces generated files. It is for one goroutine at a time.
func (c *Sandbox) Amend(s *spec.Spec, lift []string, mounts ...spec.Mount) error {
	b := builder{Program: new(spawn.Program), spec: s, root: "/"}
	b.Call(unix.SYS_DUP3, b.File(int(c.Private.Fd())), spawn.N(privateFD), spawn.N(unix.O_CLOEXEC))
	b.Call(unix.SYS_FCHDIR, spawn.N(privateFD))
	for _, path := range lift {
		b.unmount(path)
	}
	for _, m := range mounts {
		c.amendments++
		b.amendment = "amendment-" + strconv.Itoa(c.amendments)
		if m.Cover || m.Kind == spec.Generated {
			b.addCover(m)
			continue
		}
		b.For("mount", m.Path)
		b.mkdir(spawn.Cwd, b.amendment, 0o700)
		b.pin(m, b.amendment)
		b.unmount(c.pinned[m.Path])
		b.Try(func() { b.Call(unix.SYS_UNLINKAT, spawn.Cwd, b.String(c.pinned[m.Path]), spawn.N(unix.AT_REMOVEDIR)) })
		c.pinned[m.Path] = b.amendment
	}
	b.Close(spawn.N(privateFD))
	b.Call(unix.SYS_CHDIR, b.String("/"))
	return c.Run(b.Program)
}

// Release closes the files and the ruleset. Call it after Close.
func (c *Sandbox) Release() {
	c.ruleset.close()
	for _, file := range []*os.File{c.Private, c.Root, c.MountTable, c.Proc, c.SysV} {
		file.Close()
	}
}

// builder starts the next program of the set-up.
func (c *Sandbox) builder(s *spec.Spec) *builder {
	c.tree.Program, c.tree.spec = new(spawn.Program), s
	return &c.tree
}
