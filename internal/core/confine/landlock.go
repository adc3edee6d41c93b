package confine

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
)

// landlockABIs holds what each ABI can restrict, from 1 on. Later ones add nothing
// that jail uses.
var landlockABIs = []*landlock.Config{
	&landlock.V1, &landlock.V2, &landlock.V3, &landlock.V4, &landlock.V5, &landlock.V6, &landlock.V7, &landlock.V8, &landlock.V9,
}

// A ruleset is a set of rights that each command enforces on itself. A nil one is
// that of a sandbox without Landlock.
type ruleset struct {
	fd      int
	handled uint64
}

// newRuleset makes a ruleset with the rules for the host's paths and, given the root of
// the finished tree, with the others too. It follows no link, which a command may have
// put in a path's place.
func newRuleset(l spec.Landlock, root *os.File) (*ruleset, error) {
	config := landlock.Config{HandledAccessFS: landlockABIs[min(l.ABI, len(landlockABIs))-1].HandledAccessFS}
	if l.ScopeSignals {
		config.Scoped |= ll.ScopeSignal
	}
	if l.ScopeSockets {
		config.Scoped |= ll.ScopeAbstractUnixSocket
	}
	fd, _, err := config.NewRulesetFD()
	if err != nil {
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", err)
	}
	r := &ruleset{fd, uint64(config.HandledAccessFS)}
	for _, rule := range l.Rules {
		dir, how := unix.AT_FDCWD, unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		if rule.Inside && root == nil {
			continue
		} else if rule.Inside {
			dir, how.Resolve = int(root.Fd()), how.Resolve|unix.RESOLVE_IN_ROOT
		}
		path, err := unix.Openat2(dir, rule.Path, &how)
		if err == nil {
			err = r.add(path, rule.Access)
			unix.Close(path)
		}
		if err != nil && !slices.Contains([]error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP}, err) {
			r.close()
			return nil, fmt.Errorf("cannot make the Landlock rule for %s: %w", rule.Path, err)
		}
	}
	return r, nil
}

func (r *ruleset) add(fd int, access uint64) error {
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: access & r.handled}, 0)
}

// addInside has init add the rules for the paths that exist only in the finished tree.
func (r *ruleset) addInside(p *spawn.Program, rules []spec.Rule) {
	if r == nil {
		return
	}
	fd := p.File(r.fd)
	for _, rule := range rules {
		if !rule.Inside {
			continue
		}
		p.For("grant", rule.Path)
		beneath := unix.LandlockPathBeneathAttr{Allowed_access: rule.Access & r.handled}
		attributes := spawn.Value(p, beneath)
		p.Try(func() {
			path := p.CallInto(attributes, unsafe.Offsetof(beneath.Parent_fd), unix.SYS_OPENAT, spawn.Cwd, p.String(rule.Path), spawn.N(unix.O_PATH|unix.O_CLOEXEC))
			p.Call(unix.SYS_LANDLOCK_ADD_RULE, fd, spawn.N(unix.LANDLOCK_RULE_PATH_BENEATH), attributes, spawn.N(0))
			p.Close(path)
		}, unix.ENOENT)
	}
}

// allowReopening lets commands open a descriptor's file again, as in /dev/stdout, but
// for no more than the descriptor is open for.
func (r *ruleset) allowReopening(fd int) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if r == nil || err != nil || flags&unix.O_PATH != 0 {
		return
	}
	access := uint64(ll.AccessFSIoctlDev)
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		access |= ll.AccessFSReadFile
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		access |= ll.AccessFSWriteFile | ll.AccessFSTruncate
	}
	_ = r.add(fd, access) // pipes and sockets take no rule, and need none
}

func (r *ruleset) enforce(p *spawn.Program) {
	if r != nil {
		p.For("enforce the Landlock rules", "")
		p.Call(unix.SYS_LANDLOCK_RESTRICT_SELF, p.File(r.fd), spawn.N(0))
	}
}

func (r *ruleset) close() {
	if r != nil {
		unix.Close(r.fd)
	}
}
