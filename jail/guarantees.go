package jail

import (
	"errors"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/landlock"
)

var guaranteeNames = []string{"read", "write", "protect", "env", "network", "sockets", "processes", "syscalls", "limits"}

// Guarantees says, by name, how far this host keeps each guarantee for the plan.
func (p *Plan) Guarantees() map[string]Guarantee {
	return p.guarantees(Probe())
}

func (p *Plan) guarantees(host Host) map[string]Guarantee {
	all := judge(p.policy, host, p.hidesInWritable())
	all["limits"] = limitsGuarantee(p.describeLimits(host))
	return all
}

// hidesInWritable reports whether a hidden path lies in a writable folder, where
// only a mount can hide it.
func (p *Plan) hidesInWritable() bool {
	return slices.ContainsFunc(p.hidden, func(path string) bool {
		return slices.ContainsFunc(p.named, func(dir string) bool { return paths.Within(path, dir) && p.tree.At(dir).WritesHost() })
	})
}

// judge says which guarantees, limits apart, a host keeps for a policy.
func judge(policy Policy, host Host, hidesInWritable bool) map[string]Guarantee {
	all := judgeWithNamespaces(policy, host)
	if !host.UserNamespaces {
		all = judgeWithoutNamespaces(policy, host, hidesInWritable)
	}
	all["syscalls"] = Guarantee{State: Held, By: "seccomp, no capabilities, no_new_privs"}
	if !host.Seccomp {
		all["syscalls"] = lost("system calls cannot be filtered")
		all["processes"] = lost("nothing keeps the command from typing into the terminal")
	}
	options := filterOptions(policy, host)
	for _, call := range policy.Syscalls.Allow {
		for _, name := range options.GivesUp(call) {
			all[name] = all[name].weakened("the policy allows " + call)
		}
	}
	if files := policy.Files; files.Access != AccessWrite && files.Access != AccessReview && len(files.Write) == 0 {
		all["protect"] = Guarantee{State: Off}
	}
	if policy.Network.Host {
		all["network"] = Guarantee{State: Off}
	}
	for name, g := range all {
		if g.State == Lost && len(host.Problems) > 0 {
			g.Fix = host.Problems[0].Fix
			all[name] = g
		}
	}
	return all
}

func judgeWithNamespaces(policy Policy, host Host) map[string]Guarantee {
	files := "mount namespace"
	if host.usesLandlock() {
		files += ", Landlock"
	}
	all := map[string]Guarantee{
		"read":      {State: Held, By: files},
		"write":     {State: Held, By: files},
		"protect":   {State: Held, By: "read-only mounts, a sweep at exit"},
		"env":       {State: Held, By: "allowlist, user namespace"},
		"network":   {State: Held, By: "network namespace"},
		"sockets":   {State: Held, By: "mount and network namespaces, Landlock"},
		"processes": {State: Held, By: "pid namespace, seccomp"},
	}
	if policy.Files.Access == AccessReview {
		all["protect"] = Guarantee{State: Held, By: "staging on overlayfs"}
	}
	if host.Landlock < landlock.Sockets {
		g := Guarantee{State: Partial, By: "mount and network namespaces", Reason: "below Landlock ABI 9, a host socket in a granted folder can be reached"}
		if policy.Network.Host && host.Landlock < landlock.Scopes {
			g.By, g.Reason = "mount namespace", g.Reason+", and below ABI 6 the host's network brings its abstract sockets"
		}
		all["sockets"] = g
	}
	if !host.FreshProc {
		all["processes"] = lost("the host's processes can be seen in /proc, though not signalled or traced")
	}
	return all
}

func judgeWithoutNamespaces(policy Policy, host Host, hidesInWritable bool) map[string]Guarantee {
	noLandlock := lost("there is neither a mount namespace nor Landlock")
	all := map[string]Guarantee{
		"read": noLandlock, "write": noLandlock,
		"protect":   lost("existing settings and hooks can be changed; new ones are still moved out"),
		"env":       lost("other processes' variables can be read in /proc"),
		"network":   lost("there is neither a network namespace nor seccomp"),
		"sockets":   lost("the host's unix sockets can be reached"),
		"processes": lost("the host's processes can be seen"),
	}
	if host.Landlock > 0 {
		all["read"] = Guarantee{State: Held, By: "Landlock"}
		if hidesInWritable {
			all["read"] = all["read"].weakened("hidden files in a writable folder, such as .env, can be read")
		}
		all["write"] = Guarantee{State: Partial, By: "Landlock", Reason: "the modes and times of files outside can be changed"}
		if host.Landlock < landlock.Truncate {
			all["write"] = all["write"].weakened("below Landlock ABI 3 those files can be truncated")
		}
		all["env"] = Guarantee{State: Held, By: "allowlist, Landlock"}
	}
	if host.Landlock < landlock.Scopes {
		all["processes"] = lost("the host's processes can be seen and signalled")
	}
	if host.Seccomp {
		all["network"] = Guarantee{State: Held, By: "seccomp"}
	}
	switch {
	case host.Landlock >= landlock.Sockets:
		all["sockets"] = Guarantee{State: Held, By: "Landlock"}
	case host.Seccomp && filterOptions(policy, host).NoUnixSockets:
		all["sockets"] = Guarantee{State: Held, By: "seccomp"}
	}
	return all
}

// filterOptions has the filter stand in for the layers that a host lacks.
func filterOptions(policy Policy, host Host) seccomp.Options {
	bare := !host.UserNamespaces
	return seccomp.Options{
		Subprocesses: policy.Syscalls.Subprocesses, Allow: policy.Syscalls.Allow, Deny: policy.Syscalls.Deny,
		Notify:         host.SeccompListener,
		NoGroupSignals: host.Landlock < landlock.Scopes,
		NoInternet:     bare && !policy.Network.Host,
		NoUnixSockets:  bare && host.Landlock < landlock.Sockets && len(policy.Files.Sockets) == 0,
		SharedHost:     bare,
	}
}

func lost(reason string) Guarantee {
	return Guarantee{State: Lost, Reason: reason}
}

// weakened returns the guarantee with one more gap.
func (g Guarantee) weakened(reason string) Guarantee {
	if g.State == Held || g.State == Partial {
		g.State, g.Reason = Partial, strings.TrimPrefix(g.Reason+"; "+reason, "; ")
	}
	return g
}

func inState(all map[string]Guarantee, state State) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(guaranteeNames), func(name string) bool { return all[name].State != state }), ", ")
}

// admit fails closed: it refuses a run that would lose a guarantee, unless the
// policy asks for the best effort.
func (s *sandbox) admit() error {
	gone := inState(s.guarantees, Lost)
	switch {
	case gone == "":
		return nil
	case !s.plan.policy.BestEffort:
		return errors.New("this host cannot keep these guarantees, so nothing was run: " + gone + "\n" +
			s.host.advice() + "\n  or run with what the host offers: --best-effort")
	}
	line := "best effort: lost " + gone
	if partial := inState(s.guarantees, Partial); partial != "" {
		line += "; partial " + partial
	}
	s.plan.notes = append(s.plan.notes, line+" (jail doctor says why)")
	return nil
}
