package sandbox

import (
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
)

// Allow adds an entry to a lasting sandbox's allowlist, for the commands that run too.
func (s *Sandbox) Allow(entry string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return explain.Error(s.allow(entry), s.in.Host)
}

func (s *Sandbox) allow(entry string) error {
	switch planned := s.Spec(); {
	case s.closed:
		return event.Refuse(event.SandboxEnded, "", nil)
	case planned.Policy.HostNetwork:
		return nil
	case !planned.Host.UserNamespaces:
		return event.Refuse(spec.NoNetworkAtAll, "", nil)
	case !planned.Filter.Connect:
		return event.Refuse(event.CannotWiden, "", nil)
	}
	wider, forwarded, err := egress.Widen(*s.Spec(), entry)
	if err != nil {
		return err
	}
	var added ports
	if err := added.add(s, s.forwardedPorts(forwarded)); err != nil {
		added.close()
		return err
	}
	added.serve()
	s.ports = append(s.ports, added...)
	s.spec.Store(wider)
	s.net.directory.Follow(egress.RulesOf(wider))
	return nil
}

// Redact puts each secret's stand-in in its place.
func (s *Sandbox) Redact(text string) string { return s.secretPlanner.Vault.Redactor().String(text) }

// Idle reports whether the sandbox holds no process.
func (s *Sandbox) Idle() bool { return s.box.Idle() }

// Done is closed once the sandbox has ended.
func (s *Sandbox) Done() <-chan struct{} { return s.done }

// prepareJoiner gives a command that joins for another caller what a sandbox of its own would.
func (s *Sandbox) prepareJoiner(p *Process) error {
	if p.cmd.CallerEnv == nil {
		return nil
	}
	s.log.add(p.record, s.remind(p)...)
	s.rememberNamed(p)
	if s.opens.started {
		return nil
	}
	return s.opens.start(s)
}
