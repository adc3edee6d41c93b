package limits

import (
	"math"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Setup is what the sandbox does to itself, inside its namespaces, before the
// command starts. Every part must succeed.
type Setup struct {
	// Sysctls are written by init in order, through the sandbox's own /proc,
	// while it has its capabilities and before it forks. They are safe only in
	// a new pid namespace, and must not be writable afterwards.
	Sysctls []Sysctl
	Rlimits []ResourceLimit
	// Affinity, unless nil, is for sched_setaffinity.
	Affinity *unix.CPUSet
	// DenySyscalls names the system calls that would undo the above.
	DenySyscalls []string
}

// sandboxInit is the task that the kernel counts and the user does not.
const sandboxInit = 1

// A Sysctl is a value for a file below /proc/sys, such as "kernel/pid_max".
type Sysctl struct{ Name, Value string }

// A ResourceLimit is both the soft and the hard limit of a resource.
type ResourceLimit struct {
	Resource int
	Value    uint64
}

// Setup returns the sandbox's part in enforcing the limits.
func (g *Group) Setup() Setup { return g.setup }

func (c Choice) setup() (Setup, error) {
	var s Setup
	switch c.Pids.By {
	case PidRange:
		s.Sysctls = pidRange(c.Pids)
	case Rlimit:
		var caller unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_NPROC, &caller); err != nil {
			return s, err
		}
		s.Rlimits = []ResourceLimit{{unix.RLIMIT_NPROC, min(uint64(c.Pids.Value)+sandboxInit, caller.Cur)}}
	}
	if c.CPUs.By == Affinity || c.CPUs.By == Watchdog {
		var allowed unix.CPUSet
		if err := unix.SchedGetaffinity(0, &allowed); err != nil {
			return s, err
		}
		// Starting anywhere keeps parallel runs from sharing the first cores.
		s.Affinity = someCores(allowed, c.CPUs.Value, rand.IntN(allowed.Count()))
		s.DenySyscalls = []string{"sched_setaffinity"}
	}
	return s, nil
}

// pidRange leaves a pid namespace exactly as many numbers as the limit allows, by
// skipping those that it would hand out only once. The default limit need not be
// exact, and leaves the command the small pids that people expect.
func pidRange(l Limit) []Sysctl {
	pidMax := Sysctl{"kernel/pid_max", strconv.Itoa(int(min(l.Value+reservedPids, highestPidMax)))}
	if l.Runaway {
		return []Sysctl{pidMax}
	}
	return []Sysctl{{"kernel/ns_last_pid", strconv.Itoa(reservedPids)}, pidMax}
}

// someCores picks enough of the allowed cores for cpus, from the first'th on.
func someCores(allowed unix.CPUSet, cpus float64, first int) *unix.CPUSet {
	var cores []int
	for core, count := 0, allowed.Count(); len(cores) < count; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	var picked unix.CPUSet
	for i := range int(min(math.Ceil(cpus), float64(len(cores)))) {
		picked.Set(cores[(first+i)%len(cores)])
	}
	return &picked
}
