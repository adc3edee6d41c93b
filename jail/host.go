package jail

import (
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/host"
)

// A Host says what this machine offers a sandbox.
type Host struct {
	// UserNamespaces says that the caller can make namespaces and mount in them.
	UserNamespaces bool `json:"user_namespaces"`
	// FreshProc says that a /proc of the sandbox's own can be mounted there.
	FreshProc bool `json:"fresh_proc"`
	// Landlock is the kernel's Landlock ABI, or zero.
	Landlock int `json:"landlock"`
	// Seccomp says that system calls can be filtered, and SeccompListener that jail
	// can also learn which were refused.
	Seccomp         bool `json:"seccomp"`
	SeccompListener bool `json:"seccomp_listener"`
	// Problems says why something is missing.
	Problems []Problem `json:"problems"`
}

// A Problem is something that a host lacks.
type Problem struct {
	// Feature is the JSON name of the Host's field.
	Feature string `json:"feature"`
	Cause   string `json:"cause"`
	// Fix may take several lines.
	Fix string `json:"fix"`
}

// Probe finds out what this host offers by trying it, once for each process.
func Probe() Host {
	h := host.Probed()
	problems := []Problem{}
	for _, problem := range h.Problems {
		cause, fix := explain.Problem(problem)
		problems = append(problems, Problem{problem.Subject, cause, fix})
	}
	return Host{h.UserNamespaces, h.FreshProc, h.Landlock, h.Seccomp, h.SeccompListener, problems}
}

func (h *Host) features() *spec.Host {
	if h == nil {
		return nil
	}
	return &spec.Host{UserNamespaces: h.UserNamespaces, FreshProc: h.FreshProc, Landlock: h.Landlock, Seccomp: h.Seccomp, SeccompListener: h.SeccompListener}
}
