package jail

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/landlock"
	"github.com/jail/jail/internal/mounts"
)

// buildSystem queues init's first program, with the mounts that no later part of
// the plan can take away.
func (s *sandbox) buildSystem(tree *mounts.Tree) error {
	policy := s.cmd.Policy
	p := enterNamespaces(s.host.UserNamespaces, !policy.Network.Host)
	if ownsSystem := mounts.OwnsSystem(); s.host.FreshProc && len(policy.Files.Hide) == 0 {
		tree.Start(p, func(m *mounts.Mount) bool { return m.Path != "/etc" || !ownsSystem })
	}
	return s.init.Queue(p)
}

// estrangeEtc spares root the search for secrets in /etc, where the kernel can
// treat it as any other user there.
func (s *sandbox) estrangeEtc() {
	p := s.plan
	if etc := p.tree.Get("/etc"); os.Geteuid() == 0 && etc.ShowsHost() && !etc.Writable && !p.namesSecret("/etc") {
		etc.Detached = mounts.AsStranger("/etc")
		s.whenQuiet(func(*Result) { etc.Detached.Close() })
	}
}

// adaptFiles fits the plan's file tree to this host and this command, and makes
// the Landlock rules for it.
func (s *sandbox) adaptFiles() (err error) {
	p := s.plan
	if !s.host.FreshProc {
		p.tree.Put(mounts.Mount{Path: "/proc", Dir: true})
	}
	p.showTerminal(s.cmd.stdio.fds[:3])
	granted, listed := p.tree.Sorted(), []string(nil)
	if !s.host.UserNamespaces {
		if granted, listed, err = s.doWithoutMounts(); err != nil {
			return err
		}
	}
	if !s.host.usesLandlock() {
		return nil
	}
	if s.ruleset, err = landlock.New(s.host.Landlock, granted); err != nil {
		return err
	}
	for _, dir := range listed {
		s.ruleset.AllowListing(dir)
	}
	for _, fd := range s.cmd.stdio.fds {
		s.ruleset.AllowReopening(fd)
	}
	return nil
}

// buildFiles queues the programs that build the file tree.
func (s *sandbox) buildFiles() error {
	if !s.host.UserNamespaces {
		return nil
	}
	s.holdCaches()
	s.estrangeEtc()
	p := new(spawn.Program)
	s.plan.tree.Finish(p, func(top *os.File) {
		s.privateFile = top
		s.private, _ = os.OpenRoot(fmt.Sprint("/proc/self/fd/", top.Fd()))
	})
	for _, dir := range s.plan.create {
		if paths.WithinAny(dir, s.plan.staged) {
			mounts.MakeFolder(p, dir)
		}
	}
	if s.ruleset != nil {
		s.ruleset.GrantInside(p, s.plan.tree.Sorted())
	}
	s.handLimitFiles(p)
	s.handFile(p, "/", unix.O_PATH, &s.root)
	s.handFile(p, "/proc/self/mountinfo", unix.O_RDONLY, &s.mountTable)
	s.whenQuiet(func(*Result) { closeAll([]*os.File{s.root, s.mountTable}) })
	if err := s.init.Queue(p); err != nil {
		return err
	}
	// The search for these goes on while init mounts.
	secrets := s.plan.secrets()
	if len(secrets) == 0 {
		return nil
	}
	p = new(spawn.Program)
	for _, secret := range secrets {
		mounts.AddCover(p, secret)
	}
	return s.init.Queue(p)
}

// handFile adds the steps that open a file inside, if it exists, for the supervisor.
func (s *sandbox) handFile(p *spawn.Program, path string, flags int, into **os.File) {
	p.For("open", path)
	p.Try(func() {
		fd := p.Call(unix.SYS_OPENAT, spawn.Cwd, p.String(path), spawn.N(flags|unix.O_CLOEXEC))
		p.Hand(fd, func(file *os.File) { *into = file })
		p.Close(fd)
	}, unix.ENOENT)
}
