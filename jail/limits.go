package jail

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/landlock"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
)

func (p *Plan) chooseLimits(host Host) limits.Choice {
	l := p.policy.Limits
	return limits.Choose(limits.Request{
		Memory: l.Memory, Pids: l.Pids, CPUs: l.CPUs, Runaway: l.Runaway,
		Namespaces: host.UserNamespaces, OwnProc: host.FreshProc,
	}, p.caller.get)
}

func (p *Plan) describeLimits(host Host) map[string]Limit {
	return p.limitsOf(host, p.chooseLimits(host))
}

func (p *Plan) limitsOf(host Host, choice limits.Choice) map[string]Limit {
	all := map[string]Limit{}
	add := func(name string, value float64, by string, sampled bool) {
		if value == 0 {
			return
		}
		limit := Limit{value, Held, by}
		if sampled || canUndo(host, by) {
			limit.State = Partial
		}
		all[name] = limit
	}
	for name, limit := range map[string]limits.Limit{"memory": choice.Memory, "pids": choice.Pids, "cpus": choice.CPUs} {
		add(name, limit.Value, string(limit.By), limit.Sampled())
	}
	add("timeout", p.policy.Limits.Timeout.Seconds(), byTimer, false)
	add("tmp_size", float64(p.policy.Limits.TmpSize), "tmpfs", false)
	if size, set := all["tmp_size"]; set && !host.UserNamespaces {
		all["tmp_size"] = Limit{size.Value, Lost, ""}
	}
	return all
}

const byTimer = "timer"

// canUndo reports whether a host lacks the layer that guards a limit's mechanism.
func canUndo(host Host, by string) bool {
	switch limits.Mechanism(by) {
	case limits.Affinity:
		return !host.Seccomp
	case limits.Cgroup, limits.Scope: // by writing the cgroup's files
		return !host.UserNamespaces && host.Landlock == 0
	case byTimer: // by killing init
		return !host.UserNamespaces && host.Landlock < landlock.Scopes
	}
	return false
}

// limitsGuarantee sums up the limits as one guarantee.
func limitsGuarantee(all map[string]Limit) Guarantee {
	if len(all) == 0 {
		return Guarantee{State: Off}
	}
	var by, sampled, exposed []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch limit := all[name]; {
		case limit.State == Lost:
			return Guarantee{State: Lost, Reason: name + " needs a mount namespace"}
		case limit.By == string(limits.Watchdog):
			sampled = append(sampled, name)
		case limit.State == Partial:
			exposed = append(exposed, name)
		}
		if !slices.Contains(by, all[name].By) {
			by = append(by, all[name].By)
		}
	}
	g := Guarantee{State: Held, By: strings.Join(by, ", ")}
	if len(sampled) > 0 {
		g = g.weakened("sampled, and so can be overshot briefly: " + strings.Join(sampled, ", "))
	}
	if len(exposed) > 0 {
		g = g.weakened("on this host the command can lift: " + strings.Join(exposed, ", "))
	}
	return g
}

func limitValue(name string, value float64) string {
	switch name {
	case "memory", "tmp_size":
		return text.Size(int64(value))
	case "timeout":
		return time.Duration(value * float64(time.Second)).String()
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// startLimits runs before init forks the command.
func (s *sandbox) startLimits() (err error) {
	if s.group, err = s.plan.chooseLimits(s.host).Start(); err != nil {
		return err
	}
	s.atEnd(s.finishLimits)
	if err := s.group.Attach(s.init.Pid); err != nil {
		return err
	}
	s.limits = s.plan.limitsOf(s.host, s.group.Choice)
	sysctls := s.group.Setup().Sysctls
	if len(sysctls) == 0 {
		return nil
	}
	var p spawn.Program
	p.For("limit the number of processes", "")
	context := p.Call(unix.SYS_FSOPEN, p.String("proc"), spawn.N(unix.FSOPEN_CLOEXEC))
	p.For(mounts.ActionProc, "")
	p.Call(unix.SYS_FSCONFIG, context, spawn.N(unix.FSCONFIG_CMD_CREATE), spawn.N(0), spawn.N(0), spawn.N(0))
	proc := p.Call(unix.SYS_FSMOUNT, context, spawn.N(unix.FSMOUNT_CLOEXEC), spawn.N(0))
	p.For("limit the number of processes", "")
	for _, sysctl := range sysctls {
		p.WriteFile(proc, "sys/"+sysctl.Name, sysctl.Value, 0, 0)
	}
	// Closing the mount now would wait for an RCU grace period.
	p.Call(unix.SYS_DUP3, proc, spawn.N(spawn.SpareFD), spawn.N(unix.O_CLOEXEC))
	p.Close(proc)
	p.Close(context)
	return s.init.Queue(&p)
}

// limitCommand adds the command's own part in the limits.
func (s *sandbox) limitCommand(p *spawn.Program) {
	setup := s.group.Setup()
	p.For("set the limits", "")
	for _, limit := range setup.Rlimits {
		p.Call(unix.SYS_PRLIMIT64, spawn.N(0), spawn.N(limit.Resource), spawn.Value(p, unix.Rlimit{Cur: limit.Value, Max: limit.Value}), spawn.N(0))
	}
	if setup.Affinity != nil {
		p.Call(unix.SYS_SCHED_SETAFFINITY, spawn.N(0), spawn.N(unsafe.Sizeof(*setup.Affinity)), spawn.Value(p, *setup.Affinity))
	}
}

// handLimitFiles adds the steps that give the watchdog its view of the finished tree.
func (s *sandbox) handLimitFiles(p *spawn.Program) {
	if s.host.FreshProc {
		s.handFile(p, "/proc", unix.O_RDONLY, &s.watched.Proc)
	}
	s.handFile(p, "/proc/sysvipc/shm", unix.O_RDONLY, &s.watched.SysV)
}

// watchLimits runs once the command has started.
func (s *sandbox) watchLimits() {
	s.watched.InitPid, s.watched.Temp = s.init.Pid, s.privateFile
	s.group.Watch(s.watched, func(limits.Breach) { s.init.Kill() })
}

func (s *sandbox) finishLimits(r *Result) {
	usage := s.group.Finish(s.leftover)
	for _, file := range []*os.File{s.watched.Proc, s.watched.SysV} {
		file.Close()
	}
	r.CPU, r.PeakMemory = max(r.CPU, usage.CPU), max(r.PeakMemory, usage.PeakMemory)
	const killed = "so every process was killed"
	switch {
	case usage.Stopped == limits.MemoryBreach:
		r.stop(ReasonMemory)
		s.hitLimit("memory", killed)
	case usage.Stopped == limits.PidsBreach:
		r.stop(ReasonPolicy)
		s.hitLimit("pids", killed)
	case r.Reason == ReasonTimeout:
		s.hitLimit("timeout", "so the command was ended")
		if usage.Throttled > s.plan.policy.Limits.Timeout/4 {
			s.hitLimit("cpus", "which slowed it down")
		}
	}
	if usage.Crowded {
		s.hitLimit("pids", "so no further process or thread could start")
	}
	if s.limits["tmp_size"].State == Held && s.privateFile != nil && isFull(s.privateFile) {
		s.hitLimit("tmp_size", "so the private home and temporary folders are full")
	}
	if s.group.Refused != nil && s.guarantees["limits"].State == Partial {
		s.weaken("limits", strings.ReplaceAll(s.group.Refused.Error(), "\n", "; "))
	}
}

// hitLimit records which limit was hit, its value, and the flag that doubles it.
func (s *sandbox) hitLimit(name, consequence string) {
	value := s.limits[name].Value
	s.deny(Denial{
		Kind: "limit", Target: name, Detail: limitValue(name, value) + ", " + consequence,
		Fix: fmt.Sprintf("--%s %s", strings.ReplaceAll(name, "_", "-"), limitValue(name, 2*value)),
	})
}

// isFull allows for the little that a command may delete on its way out.
func isFull(tmpfs *os.File) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(int(tmpfs.Fd()), &fs) == nil && (fs.Bavail <= fs.Blocks/100 || fs.Files > 0 && fs.Ffree == 0)
}
