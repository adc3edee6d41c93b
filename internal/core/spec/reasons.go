package spec

import "slices"

// A Reason says why something is so. Package explain puts it into words, and no
// decision is ever read back out of those.
type Reason struct {
	Cause Cause
	// Subject is the path or name that it is about, and Other a second one.
	Subject, Other string
	// Because is the Origin of the mount that decides. Also is a further cause.
	Because, Also Cause
}

// A Fix is the flag of jail run that would allow something. A path in it is
// absolute. The zero Fix is none.
type Fix struct {
	Flag, Value string
}

// The flags that a Fix can name, beside those of the limits.
const (
	FlagRead, FlagWrite         = "--read", "--write"
	FlagUnhide, FlagUnprotect   = "--unhide", "--unprotect"
	FlagDevice, FlagSocket      = "--device", "--socket"
	FlagAllowHost, FlagHostPort = "--allow-host", "--host-port"
	FlagAllowSyscall            = "--allow-syscall" // its Value may hold several names, with commas
)

// A Refusal is the error for a sandbox that is not made.
type Refusal struct {
	Reason
	// Key and Value name the entry of the policy that is at fault, if one is.
	Key, Value string
	Err        error
}

func (r *Refusal) Error() string { return string(r.Cause) + " " + r.Subject }
func (r *Refusal) Unwrap() error { return r.Err }

// A State says how far a guarantee is kept. jail.State documents them.
type State string

// The states.
const Held, Partial, Off, Lost State = "held", "partial", "off", "lost"

// A Layer is a mechanism that enforces a guarantee, by its name in a report.
type Layer string

// The layers.
const (
	ByMountNamespace, ByNetworkNamespace Layer = "mount namespace", "network namespace"
	ByUserNamespace, ByPidNamespace      Layer = "user namespace", "pid namespace"
	ByLandlock, BySeccomp                Layer = "Landlock", "seccomp"
	ByNoCapabilities, ByNoNewPrivs       Layer = "no capabilities", "no_new_privs"
	ByReadOnlyMounts, BySweep, ByStaging Layer = "read-only mounts", "a sweep at exit", "staging on overlayfs"
	ByAllowlist, ByTimer, ByTmpfs        Layer = "allowlist", "timer", "tmpfs"
)

// A Guarantee is one promise. Its state follows from its gaps, so that it cannot
// be held while one is known.
type Guarantee struct {
	// Off says that the policy does not ask for it.
	Off  bool
	By   []Layer
	Gaps []Gap
}

// A Gap is a part of a guarantee that is not kept. Lost says that it is the heart of it.
type Gap struct {
	Reason
	Lost bool
}

// State says how far the guarantee is kept.
func (g Guarantee) State() State {
	switch {
	case g.Off:
		return Off
	case slices.ContainsFunc(g.Gaps, func(gap Gap) bool { return gap.Lost }):
		return Lost
	case len(g.Gaps) > 0:
		return Partial
	}
	return Held
}

// Guarantees holds each Guarantee by name.
type Guarantees map[string]Guarantee
