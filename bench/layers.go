package bench

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/jail/jail/internal/bench/workload"
	"github.com/jail/jail/jail"
	"github.com/jail/jail/profiles"
)

// A launch is a sandbox that jail run has no flags for.
type launch struct {
	Policy jail.Policy
	// Without names the layers to leave out.
	Without struct{ Namespaces, Landlock, Seccomp bool }
}

// Launch returns the command for jail bench launch FILE COMMAND, by which a
// measurement starts a sandbox that it has described in a file.
func Launch(file string, command []string) (*jail.Cmd, error) {
	var l launch
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	if err != nil {
		return nil, err
	}
	cmd := jail.Command(l.Policy, command[0], command[1:]...)
	cmd.Host = &jail.Host{UserNamespaces: !l.Without.Namespaces, FreshProc: true, Seccomp: !l.Without.Seccomp, SeccompListener: true}
	if !l.Without.Landlock {
		cmd.Host.Landlock = math.MaxInt
	}
	return cmd, nil
}

// Work is jail bench work PROGRAM, by which a measurement runs the steady-state
// workloads in a sandbox.
func Work(out io.Writer, program string) error {
	return workload.Run(out, program)
}

// launcher returns the job that runs the command appended to it.
func (s *site) launcher(l launch) (job, error) {
	file, err := os.CreateTemp(s.root, "launch-")
	if err != nil {
		return job{}, err
	}
	return s.jailJob("bench", "launch", file.Name()), errors.Join(json.NewEncoder(file).Encode(l), file.Close())
}

// A layer is a step from no sandbox towards a whole one.
type layer struct {
	name, enforces string
	// on names the layer that it is added to.
	on  string
	add func(*launch)
	// lacking says that the host does not have it.
	lacking bool
}

func ladder(host jail.Host) []layer {
	return []layer{
		{"jail, no layer", "nothing: jail starts, plans and waits", "", func(*launch) {}, false},
		{"seccomp", "the allowlist of system calls", "jail, no layer", func(l *launch) { l.Without.Seccomp = false }, !host.Seccomp},
		{"Landlock", "file and scope rules", "seccomp", func(l *launch) { l.Without.Landlock = false }, host.Landlock == 0},
		{"namespaces", "five namespaces and the mounts", "Landlock", func(l *launch) { l.Without.Namespaces = false }, !host.UserNamespaces},
		{"network namespace", "a loopback of its own", "namespaces", func(l *launch) { l.Policy.Network.Host = false }, !host.UserNamespaces},
		{"limits", "2G and 256 pids", "network namespace", func(l *launch) { l.Policy.Limits = jail.Limits{Memory: 2 << 30, Pids: 256} }, false},
		{"review", "staged changes", "network namespace", func(l *launch) { l.Policy.Files.Access = jail.AccessReview }, !host.UserNamespaces},
		{"proxy", "one allowed host", "network namespace", func(l *launch) { l.Policy.Network.Allow = []string{"example.com"} }, !host.UserNamespaces},
	}
}

// A wrapper is an arm that still needs a command to run.
type wrapper struct {
	arm
	job job
}

// layerWrappers returns a wrapper for each layer that the host has. The paths are
// shown read-only.
func (s *site) layerWrappers(read ...string) ([]wrapper, error) {
	dev, err := profiles.Builtin("dev")
	if err != nil {
		return nil, err
	}
	none := launch{Policy: dev.Policy}
	none.Without.Namespaces, none.Without.Landlock, none.Without.Seccomp = true, true, true
	none.Policy.BestEffort, none.Policy.Network.Host, none.Policy.Limits, none.Policy.Files.Read = true, true, jail.Limits{}, read
	var wrappers []wrapper
	// A layer that is lacking stands for the one below it.
	launches, actual := map[string]launch{"": none}, map[string]string{}
	for _, layer := range ladder(jail.Probe()) {
		l := launches[layer.on]
		if layer.lacking {
			s.report.skip(layer.name, "this host lacks it; see jail doctor")
			launches[layer.name], actual[layer.name] = l, actual[layer.on]
			continue
		}
		layer.add(&l)
		launches[layer.name], actual[layer.name] = l, layer.name
		j, err := s.launcher(l)
		if err != nil {
			return nil, err
		}
		wrappers = append(wrappers, wrapper{arm{Row: Row{Name: layer.name, Enforces: layer.enforces}, against: actual[layer.on]}, j})
	}
	return wrappers, nil
}

// profileWrappers returns a wrapper for each built-in profile, with the job that wrap
// makes of it.
func (s *site) profileWrappers(wrap func(profiles.Options) (job, error)) (wrappers []wrapper, err error) {
	options := profiles.Options{Dir: s.workspace, Environ: s.environ()}
	list, err := profiles.List(options)
	if err != nil {
		return nil, err
	}
	for _, profile := range list {
		w := wrapper{arm: arm{Row: Row{Name: "-p " + profile.Name, Enforces: profile.Description}}}
		if !profile.Default {
			w.against = "-p dev"
		}
		options.Name = profile.Name
		if w.job, err = wrap(options); err != nil {
			s.report.skip(w.Name, err.Error())
			continue
		}
		wrappers = append(wrappers, w)
	}
	return wrappers, nil
}

func layerContest(s *site) (contest, error) {
	wrappers, err := s.layerWrappers()
	return s.startContest("layers", Table{Name: "StartLayer", Title: "Start-up, layer by layer"}, wrappers), err
}

func profileContest(s *site) (contest, error) {
	wrappers, err := s.profileWrappers(func(o profiles.Options) (job, error) { return s.jailJob("run", "-p", o.Name, "--"), nil })
	return s.startContest("profiles", Table{Name: "StartProfile", Title: "Start-up of each profile"}, wrappers), err
}

// startContest times true(1), bare and in each wrapper.
func (s *site) startContest(what string, table Table, wrappers []wrapper) contest {
	c := contest{what: what}
	for _, w := range s.afterBare(wrappers) {
		w.lap = s.lap(w.job.with(s.nothing))
		c.arms = append(c.arms, w.arm)
	}
	table.Unit = nanoseconds
	c.tables = []layout{{Table: table, arms: names(c.arms)}}
	return c
}

func (s *site) afterBare(wrappers []wrapper) []wrapper {
	return append([]wrapper{{arm{Row: Row{Name: bare}}, s.job()}}, wrappers...)
}

func steadyContest(s *site) (contest, error) {
	layered, err := s.layerWrappers(s.Jail)
	// Each profile is loaded once, since that can take longer than the workloads.
	profiled, err2 := s.profileWrappers(func(o profiles.Options) (job, error) {
		profile, err := profiles.Load(o)
		if err != nil {
			return job{}, err
		}
		profile.Policy.Files.Read = append(profile.Policy.Files.Read, s.Jail)
		return s.launcher(launch{Policy: profile.Policy})
	})
	c := contest{what: "steady state"}
	for _, w := range s.afterBare(slices.Concat(layered, profiled)) {
		w.lap = func() ([]float64, error) {
			line, err := s.output(w.job.with(s.Jail, "bench", "work", s.nothing))
			if err != nil {
				return nil, err
			}
			return workload.Parse(line)
		}
		c.arms = append(c.arms, w.arm)
	}
	for i, w := range workload.All() {
		table := Table{Name: w.Name, Title: w.Title, Group: "Steady state: time per operation", Unit: nanoseconds}
		if w.Throughput {
			table.Group, table.Unit = "Steady state: throughput", megabytesPerSecond
		}
		c.tables = append(c.tables, layout{Table: table, measure: i, arms: names(c.arms)})
	}
	return c, errors.Join(err, err2)
}
