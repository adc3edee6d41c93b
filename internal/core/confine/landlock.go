package confine

import (
	"fmt"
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

// LandlockABI returns the kernel's Landlock version, or zero when it has none.
func LandlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// Without this fix the signal scope breaks threaded programs, and go-landlock
	// refuses to use it.
	const signalScopeFix = 2
	if errata, err := ll.LandlockGetErrata(); err != nil || errata&signalScopeFix == 0 {
		return min(abi, spec.LandlockScopes-1)
	}
	return abi
}

// A ruleset is a set of rights that each command enforces on itself. A nil one is
// that of a sandbox without Landlock.
type ruleset struct {
	fd      int
	handled uint64
}

// newRuleset makes a ruleset with the rules for the host's paths.
func newRuleset(l spec.Landlock) (*ruleset, error) {
	config := landlock.Config{HandledAccessFS: landlockABIs[min(l.ABI, len(landlockABIs))-1].HandledAccessFS}
	if l.ScopeSignals {
		config.Scoped |= ll.ScopeSignal
	}
	if l.ScopeSockets {
		config.Scoped |= ll.ScopeAbstractUnixSocket
	}
	var rules []landlock.Rule
	for _, rule := range l.Rules {
		if !rule.Inside {
			rules = append(rules, landlock.PathAccess(landlock.AccessFSSet(rule.Access)&config.HandledAccessFS, rule.Path).IgnoreIfMissing())
		}
	}
	fd, _, err := config.NewRulesetFD(rules...)
	if err != nil {
		return nil, fmt.Errorf("cannot build the Landlock rules: %w", err)
	}
	return &ruleset{fd, uint64(config.HandledAccessFS)}, nil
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
		path := p.CallInto(attributes, unsafe.Offsetof(beneath.Parent_fd), unix.SYS_OPENAT, spawn.Cwd, p.String(rule.Path), spawn.N(unix.O_PATH|unix.O_CLOEXEC))
		p.Call(unix.SYS_LANDLOCK_ADD_RULE, fd, spawn.N(unix.LANDLOCK_RULE_PATH_BENEATH), attributes, spawn.N(0))
		p.Close(path)
	}
}

func rulesAt(rules []spec.Rule, path string) []spec.Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule spec.Rule) bool { return rule.Path != path })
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
	// Pipes and sockets take no rule, and need none.
	_ = ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: access & r.handled}, 0)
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
