package plan

import (
	"slices"

	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/core/spec"
)

// A ledger collects what a Spec keeps of each guarantee.
type ledger spec.Guarantees

func (l ledger) keep(name string, by ...spec.Layer) { l[name] = spec.Guarantee{By: by} }

func (l ledger) lose(name string, cause spec.Cause) {
	l[name] = spec.Guarantee{Gaps: []spec.Gap{{Reason: spec.Reason{Cause: cause}, Lost: true}}}
}

func (l ledger) weaken(name string, cause spec.Cause, subject string) {
	g := l[name]
	g.Gaps = append(g.Gaps, spec.Gap{Reason: spec.Reason{Cause: cause, Subject: subject}})
	l[name] = g
}

// guaranteesOf computes the guarantees from the finished plan.
func guaranteesOf(s *spec.Spec) spec.Guarantees {
	l, policy := ledger{}, s.Policy
	if s.Host.UserNamespaces {
		l.withNamespaces(s)
	} else {
		l.withoutNamespaces(s)
	}
	l.keep("syscalls", spec.BySeccomp, spec.ByNoCapabilities, spec.ByNoNewPrivs)
	if !s.Host.Seccomp {
		l.lose("syscalls", spec.NoSeccomp)
		l.lose("processes", spec.TerminalOpen)
	}
	for _, call := range policy.AllowCalls {
		for _, name := range seccomp.Options(s.Filter).GivesUp(call) {
			l.weaken(name, spec.PolicyAllowsCall, call)
		}
	}
	for name, gaps := range s.Unchecked {
		for _, gap := range gaps {
			l.weaken(name, gap.Cause, gap.Subject)
		}
	}
	l["limits"] = s.Limits.Guarantee
	if policy.Access != spec.AccessWrite && policy.Access != spec.AccessReview && len(policy.Write) == 0 {
		l["protect"] = spec.Guarantee{Off: true}
	}
	if policy.HostNetwork {
		l["network"] = spec.Guarantee{Off: true}
	}
	return spec.Guarantees(l)
}

func (l ledger) withNamespaces(s *spec.Spec) {
	files := []spec.Layer{spec.ByMountNamespace}
	if s.Landlock.ABI > 0 {
		files = append(files, spec.ByLandlock)
	}
	l.keep("read", files...)
	l.keep("write", files...)
	l.keep("protect", spec.ByReadOnlyMounts, spec.BySweep)
	if s.Policy.Access == spec.AccessReview {
		l.keep("protect", spec.ByStaging)
	}
	l.keep("env", spec.ByAllowlist, spec.ByUserNamespace)
	l.keep("network", spec.ByNetworkNamespace)
	switch {
	case s.Landlock.ABI >= spec.LandlockSockets:
		l.keep("sockets", spec.ByMountNamespace, spec.ByNetworkNamespace, spec.ByLandlock)
	case s.Policy.HostNetwork && !s.Landlock.ScopeSockets:
		l.keep("sockets", spec.ByMountNamespace)
		l.weaken("sockets", spec.AbstractSockets, "")
	default:
		l.keep("sockets", spec.ByMountNamespace, spec.ByNetworkNamespace)
		l.weaken("sockets", spec.SocketInGrant, "")
	}
	l.keep("processes", spec.ByPidNamespace, spec.BySeccomp)
	if !s.Host.FreshProc {
		l.lose("processes", spec.HostProcShown)
	}
}

func (l ledger) withoutNamespaces(s *spec.Spec) {
	abi := s.Landlock.ABI
	l.keep("read", spec.ByLandlock)
	if slices.ContainsFunc(s.Hidden, s.IsUnenforced) {
		l.weaken("read", spec.HiddenInWritable, "")
	}
	l.keep("write", spec.ByLandlock)
	l.weaken("write", spec.ModesAndTimes, "")
	if abi < spec.LandlockTruncate {
		l.weaken("write", spec.Truncation, "")
	}
	l.keep("env", spec.ByAllowlist, spec.ByLandlock)
	if abi == 0 {
		l.lose("read", spec.NoFileLayer)
		l.lose("write", spec.NoFileLayer)
		l.lose("env", spec.OthersEnvironment)
	}
	l.lose("protect", spec.SettingsWritable)
	l.keep("network", spec.BySeccomp)
	if !s.Host.Seccomp {
		l.lose("network", spec.NoNetworkLayer)
	}
	switch {
	case abi >= spec.LandlockSockets:
		l.keep("sockets", spec.ByLandlock)
	case s.Host.Seccomp && s.Filter.NoUnixSockets:
		l.keep("sockets", spec.BySeccomp)
	default:
		l.lose("sockets", spec.HostSockets)
	}
	l.lose("processes", spec.ProcessesSeen)
	if !s.Landlock.ScopeSignals {
		l.lose("processes", spec.ProcessesSignalled)
	}
}
