// Package sandbox runs commands under a Spec. It opens a sandbox, starts commands in
// it, settles what each of them did, and closes it. This file has the order of
// opening and of closing.
package sandbox

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jail/jail/internal/agenthome"
	"github.com/jail/jail/internal/clonehelper"
	"github.com/jail/jail/internal/core/confine"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/devenv"
	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/foreground"
	"github.com/jail/jail/internal/host"
	"github.com/jail/jail/internal/limits"
	"github.com/jail/jail/internal/secrets"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/workspace"
)

// Config says which sandbox to make.
type Config struct {
	Policy spec.Policy
	// Dir and Environ are the caller's. An empty Dir is the working directory.
	Dir     string
	Environ spec.Environ
	// Checkpoint takes one of the workspace before any command runs.
	Checkpoint bool
	// Agents run whole inside, and get their folders.
	Agents agenthome.Request
	// User, unless empty, is the name of the caller's id inside.
	User string
	// Most, if set, holds the features to use at most.
	Most *spec.Host
	// Lasting says that it may be widened, and that others may look at its staged changes.
	Lasting bool
	// Notify, if set, hears of each note as soon as it is known, one at a time, and of each
	// file that is moved out before a command has ended.
	Notify func(*spec.Spec, event.Event)
}

// A Sandbox is safe for concurrent use.
type Sandbox struct {
	in      plan.Input
	opened  time.Time
	lasting bool
	// spec is replaced, never changed, when the sandbox covers more.
	spec          atomic.Pointer[spec.Spec]
	log           log
	secretPlanner *secrets.Planner
	agents        agenthome.Request
	user          string

	// These are set while opening. All but box may stay nil.
	box          *confine.Sandbox
	private      *os.Root
	group        *limits.Group
	staged       *stage.Set
	guard        *workspace.Guard
	ports        ports
	interceptor  *egress.Interceptor
	gateway      *egress.Gateway
	covers       coverWatch
	opens        openWatch
	net          netWatch
	ssh          sshAccess
	agentHomes   *agenthome.Live
	cacheLock    *os.File
	grantedFiles []*os.File
	workspace    os.FileInfo
	only         *Process
	// answering counts the calls that answerLater has.
	answering atomic.Int32
	plannedAt time.Time
	// ran says that the set-up succeeded. watching is closed once all of that is set.
	ran      bool
	watching chan struct{}

	// mu orders the starts and ends of commands, and guards what follows.
	mu sync.Mutex
	// view is the newest, which the guard's may not be while processes run.
	view            *workspace.View
	starts, running int
	// lastDir is where the newest command started, which is searched even if it is like node_modules.
	lastDir string
	// namedInHome holds the paths in a home that the command lines of joining commands named.
	namedInHome []string
	// dirty says that a process may have changed something since the last settling.
	dirty       atomic.Bool
	keptUsage   [2]uint64
	cacheSavers map[string]*devenv.CacheSaver
	closed      bool
	// signs says that git may be asked to sign, and signingRead how far its log was read.
	signs       bool
	signingRead int64
	// nextLook is set while a look at the workspace is due.
	nextLook *time.Timer
	host     hostWatch
	sleep    sleepWatch
	rescuer  rescuer

	closing sync.Once
	done    chan struct{}
	end     spawn.End
	usage   limits.Usage
}

// Open makes a sandbox for any number of commands.
func Open(config Config) (*Sandbox, error) {
	// Probing spares the first command the failures that only a command would meet.
	s := newSandbox(config, secrets.NewPlanner(config.Environ))
	err := s.open(config, host.Limit(host.Probed(), config.Most), nil)
	if err == nil {
		err = s.box.Sync()
	}
	if err == nil && s.box.Private != nil {
		err = s.box.Amend(s.Spec(), nil, withPins(s.Spec())...)
	}
	if err != nil {
		s.close()
		_, err = s.explain(err, nil)
		return nil, err
	}
	s.guard.Rest()
	s.workspace, _ = os.Lstat(s.Spec().Workspace)
	s.watch()
	s.log.deliver()
	go func() { // this also serves what background processes ask of the supervisor
		s.box.Wait()
		s.close()
		s.log.deliver()
	}()
	return s, nil
}

// Start makes a sandbox for one command, with which it ends. It counts on a host that
// has everything, and probes only when that fails. Without a Process there is a Result.
func Start(config Config, cmd Command) (*Process, *Result, error) {
	secretPlanner := secrets.NewPlanner(config.Environ) // one for both tries, so that a from command runs once
	p, err := newProcess(cmd)
	if err != nil {
		return p.failed(newSandbox(config, secretPlanner), err)
	}
	start := func(on spec.Host) (*Sandbox, error) {
		s := newSandbox(config, secretPlanner)
		err := s.open(config, host.Limit(on, config.Most), p)
		if err == nil {
			s.mu.Lock()
			s.markDirty()
			s.mu.Unlock()
			err = p.launch()
		}
		if err != nil {
			s.close()
			p.relay.Close()
			p.relay = nil
		}
		return s, err
	}
	s, err := start(host.Assumed())
	if step, ok := errors.AsType[*spawn.StepError](err); ok && step.Action != spawn.ActionExec {
		if on := host.Probed(); !on.FreshProc || !on.SeccompListener {
			s, err = start(on)
		}
	}
	if err != nil {
		return p.failed(s, err)
	}
	s.watch()
	p.supervise()
	return p, nil, nil
}

func newSandbox(config Config, secretPlanner *secrets.Planner) *Sandbox {
	s := &Sandbox{secretPlanner: secretPlanner, agents: config.Agents, user: config.User, lasting: config.Lasting, done: make(chan struct{}), opened: time.Now(), watching: make(chan struct{}), cacheSavers: map[string]*devenv.CacheSaver{}}
	s.log.rest, s.log.vault = new(record), secretPlanner.Vault
	if config.Notify != nil {
		s.log.notify = func(e event.Event) { config.Notify(s.Spec(), e) }
	}
	return s
}

// Spec returns what the sandbox now is, or nil if it never got that far.
func (s *Sandbox) Spec() *spec.Spec { return s.spec.Load() }

// open builds the sandbox, and forks its only command if it has one. Init makes the
// namespaces and mounts the system while this plans, and completes the file tree while
// that command installs its filter. Whatever happens, close undoes it.
func (s *Sandbox) open(config Config, on spec.Host, only *Process) (err error) {
	s.in.Host = on
	if s.box, err = confine.Start(clonehelper.Start, on, config.Policy); err != nil {
		return err
	}
	if s.in, err = config.input(on, s.secretPlanner); err != nil {
		return err
	}
	s.in.Shared, s.only = only == nil, only
	if only != nil {
		s.in.Terminal = foreground.Terminal(only.streams.fds)
	}
	if !on.UserNamespaces {
		if s.in.StandIn, err = state.MkdirTemp("jail-"); err != nil {
			return event.Refuse(event.CannotMakeStandIn, "", err)
		}
	}

	draft, err := plan.Begin(s.in)
	if err != nil {
		return err
	}
	if err := s.box.MountSystem(draft.Spec()); err != nil {
		return err
	}
	if err := s.net.open(s); err != nil {
		return err
	}
	swept := s.sweepWrites(draft.Spec())
	sources := &sources{in: s.in, sandbox: s, secretPlanner: s.secretPlanner, agents: s.agents, user: s.user}
	planned, err := draft.Finish(sources)
	if err != nil {
		return err
	}
	s.spec.Store(planned)
	s.view, s.plannedAt = sources.view, s.opened
	notes, err := admit(planned)
	if err != nil {
		return err
	}

	notes = append(notes, workspace.UnreadRecord(cmp.Or(sources.written().Unread(), s.view.Unread()))...)
	if err := sources.recordWritable(planned); err != nil && planned.Guarantees["protect"].State() != spec.Off {
		s.log.add(nil, workspace.RecordGap(err))
	}
	if err := s.group.Attach(s.box.Pid); err != nil {
		return err
	}
	if err := cmp.Or(sources.agentHomes.MakeKept(), createOnHost(planned)); err != nil {
		return err
	}
	if err := s.net.direct(s); err != nil {
		return err
	}
	if err := s.box.Prepare(planned); err != nil {
		return err
	}
	if only != nil {
		if err := s.fork(only); err != nil {
			return err
		}
	}
	s.cacheLock, s.grantedFiles = lockKeptCaches(planned), openGrantedFiles(planned)
	if err := s.box.MountRest(planned); err != nil {
		return err
	}
	if err := s.startAgentHomes(sources.agentHomes); err != nil {
		return err
	}
	if only != nil && !only.cmd.Trace { // a trace sees more
		if err := s.opens.start(s); err != nil {
			return err
		}
	}
	if err := s.ports.listen(s, sources.upstream); err != nil {
		return err
	}
	if err := s.ssh.open(s); err != nil {
		return err
	}

	notes = slices.Concat(notes, swept, s.remind(only))
	notes = append(notes, s.firstCheckpoint(config, sources)...)
	guard, warnings := workspace.NewGuard(planned, s.view, GitRunner{Environ: config.Environ, Most: config.Most, Objects: s.view.Borrowed}.Run)
	s.guard = guard
	s.guard.Begin(planned, s.view)
	if refused := s.group.Refused; refused != nil && planned.Guarantees["limits"].State() == spec.Partial {
		s.log.add(nil, event.Gap("limits", event.CgroupRefused, strings.ReplaceAll(refused.Error(), "\n", "; ")))
	}
	notes = slices.Concat(notes, warnings, s.guard.VetKilledIndexes(planned))
	// A host that lacks something shows it here, and must not be warned about twice.
	if len(notes) > 0 && config.Notify != nil {
		if err := s.box.Sync(); err != nil {
			return err
		}
	}
	s.log.add(nil, notes...)
	s.log.deliver()
	s.guard.ForgetKilledRuns()
	return nil
}

// admit fails closed: it refuses a Spec that loses a guarantee, unless the policy asks
// for the best effort. It returns what the user should hear first.
func admit(s *spec.Spec) (notes []event.Event, err error) {
	for _, notice := range s.Notices {
		if notice.Cause != event.SettingLeftOut && notice.Cause != event.SecretLent { // only a dry run lists those
			notes = append(notes, event.Event{Kind: event.Noted, Reason: notice})
		}
	}
	in := func(state spec.State) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(event.GuaranteeNames), func(name string) bool { return s.Guarantees[name].State() != state }), ", ")
	}
	lost, partial := in(spec.Lost), in(spec.Partial)
	switch {
	case lost == "":
		return notes, nil
	case !s.Policy.BestEffort:
		return nil, event.Refuse(event.GuaranteesLost, lost, nil)
	case partial == "":
		return append(notes, event.Note(event.BestEffort, lost, "")), nil
	}
	return append(notes, event.Note(event.BestEffortPartial, lost, partial)), nil
}

// watch starts what goes on beside the commands. The set-up must have run.
func (s *Sandbox) watch() {
	if s.box.Private != nil {
		s.private, _ = os.OpenRoot("/proc/self/fd/" + strconv.Itoa(int(s.box.Private.Fd())))
	}
	s.ports.serve()
	s.net.serve(s)
	tree := limits.Tree{InitPid: s.box.Pid, Proc: s.box.Proc, Temp: s.box.Private, SysV: s.box.SysV}
	s.group.Watch(tree, func(limits.Breach) { s.box.Kill() })
	s.covers.start(s)
	s.sleep.start(s)
	s.guard.FollowSleep(s.sleep.asleepSince)
	s.ran = true
	close(s.watching)
	if s.in.Shared {
		s.watchLong()
	} else {
		time.AfterFunc(briefCommand, s.watchLong)
	}
}

// briefCommand is how long a command runs before it gets what would only slow a brief one down.
const briefCommand = 3 * time.Millisecond

func (s *Sandbox) watchLong() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.rescuer.start(s)
		s.host.start(s)
	}
}

// Close ends every process, and returns what no command's Result has told.
func (s *Sandbox) Close() *Result {
	s.close()
	s.log.deliver()
	r := s.result(s.log.rest, s.Spec(), s.opened)
	r.end(s.stoppedFor(), 0)
	r.count(s.end.Usage, s.usage)
	return r
}

// close takes the sandbox apart, once. It returns when that is done.
func (s *Sandbox) close() {
	s.closing.Do(func() {
		defer close(s.done)
		if s.box == nil {
			return
		}
		s.box.Kill()
		s.end = s.box.Wait()

		// No process is left. While init and the kernel take the mounts down, look at what
		// the commands did. Open files would keep the mounts, so they go first.
		s.covers.stop()
		s.opens.stop()
		s.ssh.relay.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed, s.sleep = true, sleepWatch{}
		if s.nextLook != nil {
			s.nextLook.Stop()
		}
		s.host.stop()
		var released sync.WaitGroup
		released.Go(func() { // whoever closes a namespace's last file waits for the kernel
			s.net.close()
			s.box.MountTable.Close()
			s.box.Root.Close()
		})
		if s.dirty.Load() {
			s.log.add(nil, s.guard.Sweep(s.Spec(), s.private, true, s.only.forSweep(s.end.Usage))...)
			s.log.add(nil, s.unsignedCommits()...)
			s.log.add(nil, s.ssh.notes(s)...)
		}
		authored := s.agentHomes.Authored()
		s.log.add(nil, s.agentHomes.Finish()...)
		if s.ran {
			s.log.add(nil, s.keepCaches()...)
		}
		s.log.add(nil, s.holdVanishing(authored)...)
		s.log.add(nil, s.holdReplaced()...)
		s.rescuer.stop()
		s.guard.Close()
		s.ports.close()

		// The rest needs init and the mounts to be gone.
		released.Wait()
		s.box.Close()
		s.cacheLock.Close()
		if s.group != nil {
			s.usage = s.group.Finish(s.end.Killed)
			s.log.add(nil, s.limitsHit(s.usage)...)
		}
		if s.staged != nil {
			changes, err := s.staged.Finish()
			untold := s.dirty.Load() && s.ran
			if untold || err != nil {
				s.log.add(nil, stagedNote(changes, err))
			}
		}
		if s.private != nil {
			s.private.Close()
		}
		s.box.Release()
		if s.in.StandIn != "" {
			_ = state.RemoveAll(s.in.StandIn)
		}
	})
}

// stoppedFor says why jail ended the closed sandbox, or is Exited if it did not.
func (s *Sandbox) stoppedFor() Ending {
	switch {
	case s.usage.Stopped == limits.MemoryBreach:
		return OverMemory
	case s.usage.Stopped == limits.PidsBreach, s.covers.failed:
		return Stopped
	}
	return Exited
}
