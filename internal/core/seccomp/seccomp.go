// Package seccomp builds the sandbox's system call filter, and answers the
// notifications that the filter sends.
//
// A filter has two parts. The second decides by a call's number alone: libseccomp
// compiles it from package calls at go generate time, so jail needs no C library.
// The first is assembled for each run from rules, which look at arguments or
// depend on the policy and the host.
package seccomp

//go:generate go run -tags seccompgen ../../seccompgen .

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/seccomp/calls"
	"github.com/jail/jail/internal/text"
)

// Options says how a run's filter differs from the allowlist.
type Options struct {
	// Subprocesses lets the command start processes. Threads always work.
	Subprocesses bool
	// Allow and Deny name calls, and Deny beats Allow. Allow does not undo
	// Subprocesses, NoInternet or NoUnixSockets.
	Allow, Deny []string

	// Notify sends denials to a listener, which Supervise must then serve. A
	// process can be under one listener only, so without it they just fail.
	Notify bool
	// Trace also sends the listener the calls that take a path. It needs Notify.
	Trace bool

	// NoGroupSignals stands in for Landlock's signal scope, below ABI 6.
	NoGroupSignals bool
	// NoInternet stands in for a network namespace: only unix sockets remain.
	NoInternet bool
	// NoUnixSockets stands in for a mount namespace, where Landlock does not cover
	// sockets: of unix sockets, only connected pairs remain.
	NoUnixSockets bool
	// SharedHost stands in for the pid and ipc namespaces, as far as a filter can.
	SharedHost bool
}

// An arch is what the generator knows of an architecture.
type arch struct {
	audit uint32
	// program expects the call's number in the accumulator.
	program []unix.SockFilter
	// names is indexed by number.
	names []string
}

func native() *arch {
	if runtime.GOARCH == "arm64" {
		return &arm64
	}
	return &amd64
}

// Program returns the filter for this machine's architecture.
func Program(o Options) ([]unix.SockFilter, error) {
	for _, name := range o.Allow {
		if err := Check(name); err != nil {
			return nil, err
		}
	}
	for _, name := range o.Deny {
		if err := CheckDeny(name); err != nil {
			return nil, err
		}
	}
	return native().assemble(o), nil
}

// Check returns an error unless name is a system call on amd64 or on arm64, so
// that one profile serves both.
func Check(name string) error {
	if name != "" && (slices.Contains(amd64.names, name) || slices.Contains(arm64.names, name)) {
		return nil
	}
	known := slices.DeleteFunc(slices.Concat(amd64.names, arm64.names), func(s string) bool { return s == "" })
	return fmt.Errorf("no system call is named %.64q; the nearest is %q", name, text.Nearest(name, known))
}

// CheckDeny is Check for an entry of Options.Deny. It also refuses the calls that
// jail makes between installing the filter and starting the command.
func CheckDeny(name string) error {
	switch name {
	case "execve":
		return fmt.Errorf("jail needs %s to start the command; to keep it to one process, set syscalls.subprocesses = false", name)
	case "sendmsg", "close", "close_range", "rt_sigprocmask", "write", "exit_group":
		return fmt.Errorf("jail needs %s to start the command, so it cannot be denied", name)
	}
	return Check(name)
}

// GivesUp names the guarantees that no longer hold in full when name is in
// o.Allow: "syscalls", "processes", both, or none for a call that was allowed
// anyway or stays denied.
func (o Options) GivesUp(name string) (guarantees []string) {
	if slices.Contains(o.Deny, name) {
		return nil
	}
	if _, ok := refusal(name); ok {
		return []string{"syscalls"}
	}
	o.Allow = nil
	for _, r := range o.rules() {
		if r.keeps != "" && slices.Contains(r.names, name) && !slices.Contains(guarantees, r.keeps) {
			guarantees = append(guarantees, r.keeps)
		}
	}
	return guarantees
}

// refusal returns the group of refused calls that holds name.
func refusal(name string) (calls.Group, bool) {
	for _, group := range calls.Refused {
		if slices.Contains(strings.Fields(group.Names), name) {
			return group, true
		}
	}
	return calls.Group{}, false
}
