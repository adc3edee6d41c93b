package limits

import (
	"reflect"
	"testing"

	"golang.org/x/sys/unix"
)

func TestChoose(t *testing.T) {
	user := host{kernel: version{6, 12}, memory: 16 << 30, cores: 4}
	with := func(change func(*host)) host {
		h := user
		change(&h)
		return h
	}
	root := func(v version, lowestPidMax int) host {
		return with(func(h *host) { h.root, h.kernel, h.lowestPidMax = true, v, lowestPidMax })
	}
	offering := func(places ...place) host { return with(func(h *host) { h.places = places }) }
	every := []string{"cpu", "memory", "pids"}
	subtree, scope := place{by: Cgroup, controllers: every}, place{by: Scope, controllers: every}
	all := Request{Memory: 1 << 28, Pids: 32, CPUs: 1, Namespaces: true, OwnProc: true}
	runaway := Request{Runaway: true, Namespaces: true, OwnProc: true}

	tests := []struct {
		name    string
		request Request
		host    host
		want    [3]Mechanism // memory, pids, cpus
	}{
		{"nothing asked", Request{}, offering(subtree), [3]Mechanism{}},
		{"subtree before scope", all, offering(subtree, scope), [3]Mechanism{Cgroup, Cgroup, Cgroup}},
		{"scope", all, offering(scope), [3]Mechanism{Scope, Scope, Scope}},
		{"scope with more controllers", all, offering(place{by: Cgroup, controllers: every[2:]}, scope), [3]Mechanism{Scope, Scope, Scope}},
		{"no cpu controller", all, offering(place{by: Scope, controllers: every[1:]}), [3]Mechanism{Scope, Scope, Affinity}},
		{"no cgroup", all, user, [3]Mechanism{Watchdog, Rlimit, Affinity}},
		{"NPROC counts the whole user", all, with(func(h *host) { h.kernel = version{5, 13} }), [3]Mechanism{Watchdog, Watchdog, Affinity}},
		{"no namespaces", Request{Pids: 32}, user, [3]Mechanism{"", Watchdog, ""}},
		{"root", all, root(version{6, 14}, 301), [3]Mechanism{Watchdog, PidRange, Affinity}},
		{"root on a later major", all, root(version{7, 0}, 301), [3]Mechanism{Watchdog, PidRange, Affinity}},
		{"pid_max is the host's", all, root(version{6, 13}, 301), [3]Mechanism{Watchdog, Watchdog, Affinity}},
		{"pid_max cannot go that low", all, root(version{6, 14}, 1024), [3]Mechanism{Watchdog, Watchdog, Affinity}},
		{"no ns_last_pid", all, root(version{6, 14}, 0), [3]Mechanism{Watchdog, Watchdog, Affinity}},
		{"root without a /proc", Request{Pids: 32, Namespaces: true}, root(version{6, 14}, 301), [3]Mechanism{"", Watchdog, ""}},
		{"root without namespaces", Request{Pids: 32, OwnProc: true}, root(version{6, 14}, 301), [3]Mechanism{"", Watchdog, ""}},
		{"part of a core", Request{CPUs: 1.5}, user, [3]Mechanism{"", "", Watchdog}},
		{"more than all cores", Request{CPUs: 4.5}, user, [3]Mechanism{"", "", Affinity}},
		{"runaway takes no cgroup", runaway, offering(subtree, scope), [3]Mechanism{Watchdog, Rlimit, ""}},
		{"runaway root on an old kernel", runaway, root(version{6, 1}, 301), [3]Mechanism{Watchdog, Watchdog, ""}},
	}
	for _, test := range tests {
		c := choose(test.request, test.host)
		if got := [3]Mechanism{c.Memory.By, c.Pids.By, c.CPUs.By}; got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
		if setup, err := c.setup(); err != nil || (len(setup.Sysctls) > 0) != (test.want[1] == PidRange) {
			t.Errorf("%s: sysctls %v, error %v", test.name, setup.Sysctls, err)
		}
	}
}

func TestRunawayLimitsAreCheap(t *testing.T) {
	r := Request{Runaway: true, Namespaces: true}
	if h := inspect(r, nil); h.places != nil {
		t.Errorf("looked for cgroups: %v", h.places)
	}
	c := choose(r, host{memory: 16 << 30, cores: 64})
	if c.Memory != (Limit{12 << 30, Watchdog, true}) || c.Pids != (Limit{16384, Watchdog, true}) {
		t.Errorf("got %+v and %+v", c.Memory, c.Pids)
	}
	if pause := c.pause(11 << 30); pause != rarest {
		t.Errorf("looks every %v", pause)
	}
	r.Memory = 1 << 20
	if c := choose(r, host{memory: 16 << 30}); c.Memory != (Limit{Value: 1 << 20, By: Watchdog}) {
		t.Errorf("the user's value lost to the default: %+v", c.Memory)
	}
}

func TestPidRange(t *testing.T) {
	for limit, want := range map[Limit][]Sysctl{
		{Value: 32}:                  {{"kernel/ns_last_pid", "300"}, {"kernel/pid_max", "332"}},
		{Value: 1 << 40}:             {{"kernel/ns_last_pid", "300"}, {"kernel/pid_max", "4194304"}},
		{Value: 8192, Runaway: true}: {{"kernel/pid_max", "8492"}},
	} {
		if got := pidRange(limit); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %v, want %v", limit, got, want)
		}
	}
}

func TestSomeCoresStayWithinTheCallers(t *testing.T) {
	set := func(cores ...int) (s unix.CPUSet) {
		for _, core := range cores {
			s.Set(core)
		}
		return s
	}
	for cpus, want := range map[float64]unix.CPUSet{0.2: set(70), 1: set(70), 1.5: set(70, 2), 1e30: set(2, 5, 70)} {
		if got := someCores(set(2, 5, 70), cpus, 2); *got != want {
			t.Errorf("%v cpus: got %v, want %v", cpus, *got, want)
		}
	}
}

func TestParseVersion(t *testing.T) {
	for release, want := range map[string]version{
		"6.1.0-18-amd64": {6, 1}, "6.14-rc1": {6, 14}, "5.15.167.4-microsoft-standard-WSL2": {5, 15}, "odd": {},
	} {
		if got := parseVersion(release); got != want {
			t.Errorf("%s: got %v, want %v", release, got, want)
		}
	}
}
