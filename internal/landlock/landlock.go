// Package landlock grants a file tree's rights a second time, through Landlock.
// Where there are no namespaces it is the only layer for files.
package landlock

import (
	"fmt"
	"unsafe"

	golandlock "github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/mounts"
)

// The first ABI with each ability that a guarantee depends on.
const (
	Refer    = 2 // without it, no file can move to another folder
	Truncate = 3
	Scopes   = 6 // signals and abstract sockets
	Sockets  = 9 // pathname sockets
)

type rights = golandlock.AccessFSSet

const (
	read  rights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	write rights = ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	device rights = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	ofFile rights = device | ll.AccessFSExecute | ll.AccessFSResolveUnix
)

// configs holds what each ABI can restrict, from 1 on. Later ones add nothing
// that jail uses.
var configs = []*golandlock.Config{
	&golandlock.V1, &golandlock.V2, &golandlock.V3, &golandlock.V4, &golandlock.V5,
	&golandlock.V6, &golandlock.V7, &golandlock.V8, &golandlock.V9,
}

// ABI returns the kernel's Landlock version, or zero when it has none.
func ABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// Without this fix the signal scope breaks threaded programs, and go-landlock
	// refuses to use it.
	const signalScopeFix = 2
	if errata, err := ll.LandlockGetErrata(); abi >= Scopes && (err != nil || errata&signalScopeFix == 0) {
		return Scopes - 1
	}
	return abi
}

// A Ruleset is a set of rights that is not yet enforced.
type Ruleset struct {
	fd      int
	handled rights
}

// New makes a ruleset that grants what the Binds among the mounts show. abi is
// at least 1.
func New(abi int, all []*mounts.Mount) (*Ruleset, error) {
	newest := configs[min(abi, len(configs))-1]
	config := golandlock.Config{HandledAccessFS: newest.HandledAccessFS, Scoped: newest.Scoped}
	var rules []golandlock.Rule
	for _, m := range all {
		if m.Kind == mounts.Bind && !m.Cover {
			rules = append(rules, golandlock.PathAccess(rightsOf(m)&config.HandledAccessFS, m.HostPath()).IgnoreIfMissing())
		}
	}
	fd, _, err := config.NewRulesetFD(rules...)
	if err != nil {
		return nil, fmt.Errorf("cannot build the Landlock rules: %w", err)
	}
	return &Ruleset{fd, config.HandledAccessFS}, nil
}

func rightsOf(m *mounts.Mount) rights {
	granted := read
	if m.Writable {
		granted |= write
	}
	if m.Device {
		granted |= device
	}
	if m.Socket {
		granted |= ll.AccessFSResolveUnix
	}
	if !m.Dir {
		granted &= ofFile
	}
	return granted
}

// AllowReopening lets the command open a descriptor's file again, as in
// /dev/stdout, but for no more than the descriptor is open for.
func (r *Ruleset) AllowReopening(fd int) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 {
		return
	}
	granted := device
	switch flags & unix.O_ACCMODE {
	case unix.O_RDONLY:
		granted &^= ll.AccessFSWriteFile | ll.AccessFSTruncate
	case unix.O_WRONLY:
		granted &^= ll.AccessFSReadFile
	}
	// Pipes and sockets take no rule, and need none.
	_ = ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: uint64(granted & r.handled)}, 0)
}

// GrantInside adds the steps that grant the file systems which exist only in the
// finished tree.
func (r *Ruleset) GrantInside(p *spawn.Program, all []*mounts.Mount) {
	ruleset := p.File(r.fd)
	grant := func(path string, granted rights) {
		p.For("grant", path)
		var rule unix.LandlockPathBeneathAttr
		rule.Allowed_access = uint64(granted & r.handled)
		attributes := spawn.Value(p, rule)
		fd := p.CallInto(attributes, unsafe.Offsetof(rule.Parent_fd), unix.SYS_OPENAT, spawn.Cwd, p.String(path), spawn.N(unix.O_PATH|unix.O_CLOEXEC))
		p.Call(unix.SYS_LANDLOCK_ADD_RULE, ruleset, spawn.N(unix.LANDLOCK_RULE_PATH_BENEATH), attributes, spawn.N(0))
		p.Close(fd)
	}
	grant("/", ll.AccessFSReadDir)
	for _, m := range all {
		switch m.Kind {
		case mounts.Private, mounts.Overlay:
			grant(m.Path, read|write)
		case mounts.Proc, mounts.Ptys:
			grant(m.Path, read|device)
		case mounts.Generated:
			grant(m.Path, ll.AccessFSReadFile)
		}
	}
}

// Enforce adds the step that confines the process. It needs no_new_privs.
func (r *Ruleset) Enforce(p *spawn.Program) {
	p.For("enforce the Landlock rules", "")
	p.Call(unix.SYS_LANDLOCK_RESTRICT_SELF, p.File(r.fd), spawn.N(0))
}

// Close releases the ruleset. A process that it confines stays confined.
func (r *Ruleset) Close() {
	unix.Close(r.fd)
}

// Without returns Binds that grant a read-only Bind less the hidden paths below
// it. Landlock cannot subtract, so they are the hidden paths' siblings.
func Without(m *mounts.Mount, hidden []string) (parts []*mounts.Mount) {
	var below []string
	for _, path := range hidden {
		if path == m.Path {
			return nil
		}
		if paths.Within(path, m.Path) {
			below = append(below, path)
		}
	}
	if len(below) == 0 {
		return []*mounts.Mount{m}
	}
	const limit = 1 << 16
	entries, _ := paths.List(m.Path, limit)
	for _, entry := range entries {
		if entry.Type != unix.DT_LNK {
			part := *m
			part.Path, part.Dir = m.Path+"/"+entry.Name, entry.Type == unix.DT_DIR
			parts = append(parts, Without(&part, below)...)
		}
	}
	return parts
}

// AllowListing lets the command list the folders below dir, which Without leaves out.
func (r *Ruleset) AllowListing(dir string) {
	if fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
		_ = ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: ll.AccessFSReadDir}, 0)
		unix.Close(fd)
	}
}
