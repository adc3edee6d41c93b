package named

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/runlog"
	"github.com/jail/jail/jail"
)

// A supervisor holds one sandbox open, and runs its clients' commands.
type supervisor struct {
	Setup
	place    Place
	box      *jail.Sandbox
	listener *net.UnixListener
	started  time.Time

	// ending is closed when it takes no more commands, and ended once the sandbox is gone.
	ending, ended chan struct{}
	end           func()
	last          *jail.Result
	serving       sync.WaitGroup

	mu      sync.Mutex
	running []*command
	// unheard holds the notes that came while no command ran.
	unheard []jail.Event
	allowed []string
	used    time.Time
}

func newSupervisor() *supervisor {
	now := time.Now()
	s := &supervisor{started: now, used: now, ending: make(chan struct{}), ended: make(chan struct{})}
	s.end = sync.OnceFunc(func() { close(s.ending) })
	return s
}

func (s *supervisor) isEnding() bool {
	select {
	case <-s.ending:
		return true
	default:
		return false
	}
}

// shutDown frees the name, closes the sandbox, and logs its last result if that is news.
func (s *supervisor) shutDown(isNews func(runlog.Entry) bool) {
	defer close(s.ended)
	s.place.leave()
	s.listener.Close()
	s.last = s.box.From(anywhere).Close()
	s.place.keepUntold(s.last.Events...)
	if entry := runlog.Describe(s.last, s.place.Name); isNews(entry) {
		_ = runlog.Append(s.place.Workspace, entry)
	}
}

// Supervise is the whole life of a supervisor that a first command has started.
func Supervise(name string) error {
	s := newSupervisor()
	starter := fileOf(starterFD)
	if json.NewDecoder(starter).Decode(&s.Setup) != nil || CheckName(name) != nil {
		return errors.New("jail " + Subcommand + " is for jail's own use; to start a named sandbox, use jail run --name")
	}
	s.place = Place{s.Policy.Files.Workspace, name}
	err := s.open()
	answer := reply{}
	if err != nil {
		s.place.leave()
		answer = failure(err)
	}
	_ = json.NewEncoder(starter).Encode(answer) // it may have been killed
	starter.Close()
	if err != nil {
		return err
	}

	s.serving.Go(s.accept)
	s.wait()
	s.shutDown(func(e runlog.Entry) bool { return len(e.Notes) > 0 })
	served := make(chan struct{})
	go func() { s.serving.Wait(); close(served) }()
	select {
	case <-served:
	case <-time.After(answerTimeout): // a client that is stopped
	}
	return nil
}

func (s *supervisor) open() error {
	if s.Owner == 0 {
		closeInherited(ownerFD)
	} else {
		closeInherited(ownerFD + 1)
		unix.CloseOnExec(ownerFD)
		go func() {
			for {
				if n, _ := unix.Poll([]unix.PollFd{{Fd: ownerFD, Events: unix.POLLIN}}, -1); n > 0 {
					s.end()
					return
				}
			}
		}()
	}
	unix.CloseOnExec(starterFD)
	// What the first command's shell ignored, as for a background job, no later one should.
	signal.Notify(make(chan os.Signal, 1), unix.SIGQUIT, unix.SIGPIPE, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() { <-asked; s.end() }()

	file := fileOf(listenerFD)
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	s.listener = listener.(*net.UnixListener)
	if _, _, err := idleTimes(); err != nil {
		return err
	}
	if s.Owner != 0 {
		return s.openForAgent()
	}
	return s.openBox()
}

func (s *supervisor) openBox() (err error) {
	s.box, err = jail.Open(jail.Options{Policy: s.Policy, Dir: s.place.Workspace, Notify: s.tell, Held: s.logHeld, Lasting: true})
	return err
}

// wait returns when it is time to end.
func (s *supervisor) wait() {
	defer s.end()
	idle, background, _ := idleTimes()
	ticker := time.NewTicker(min(idle/4, time.Minute))
	defer ticker.Stop()
	for busy := s.started; ; {
		select {
		case <-s.ending:
			return
		case <-s.box.Done():
			return
		case <-ticker.C:
		}
		isEmpty := s.box.Idle()
		_, missing := os.Stat(s.place.Workspace)
		s.mu.Lock()
		if !isEmpty {
			busy = time.Now()
		}
		isUnused := time.Since(s.used) >= idle && time.Since(busy) >= idle
		isAbandoned := time.Since(s.used) >= background
		isOver := isUnused || isAbandoned
		isOver = isOver && len(s.running) == 0
		s.mu.Unlock()
		if isOver || errors.Is(missing, os.ErrNotExist) {
			return
		}
	}
}

func (s *supervisor) accept() {
	for {
		socket, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a shortage of descriptors
			time.Sleep(10 * time.Millisecond)
			continue
		}
		s.serving.Go(func() { s.serve(newConn(socket)) })
	}
}

func (s *supervisor) serve(c *conn) {
	defer c.close()
	r, err := c.accept()
	switch {
	case err != nil:
	case r.Kind == askInfo:
		_ = c.send(reply{Info: s.info()})
	case r.Kind == askYield && !s.yield():
		_ = c.send(reply{})
	case r.Kind == askStop, r.Kind == askYield:
		s.end()
		<-s.ended
		if r.Kind == askStop { // jail stop tells them
			s.place.dropUntold(s.last.Events)
		}
		_ = c.send(reply{Result: s.box.From(cmp.Or(string(r.Dir), anywhere)).Close()})
	case r.IsAgents && s.differsFrom(r):
		closeAll(c.takeFiles())
		s.end()
		s.sendAgain(c)
	case r.Version != version:
		_ = c.send(failure(fmt.Errorf("another version of jail started this sandbox; end it with: jail stop %s", s.place.Name)))
	case r.Kind == askAllow:
		_ = c.send(s.allow(r.Host))
	case r.Kind == askRun:
		s.run(c, r)
	}
}

func (s *supervisor) info() *Info {
	isEmpty := s.box.Idle()
	s.mu.Lock()
	defer s.mu.Unlock()
	info := &Info{
		Name: s.place.Name, Workspace: s.place.Workspace, Profile: s.Profile, Pid: os.Getpid(), Owner: s.Owner, Started: s.started.Round(time.Second),
		Commands: []string{}, Background: !isEmpty && len(s.running) == 0, Allowed: append([]string{}, s.allowed...),
	}
	for _, cmd := range s.running {
		if cmd.text != "" {
			info.Commands = append(info.Commands, cmd.text)
		}
	}
	return info
}

func (s *supervisor) allow(host string) reply {
	if err := s.box.Allow(host); err != nil {
		return failure(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.allowed, host) {
		s.allowed = append(s.allowed, host)
	}
	_ = runlog.Append(s.place.Workspace, runlog.Entry{Time: time.Now(), Sandbox: s.place.Name, Notes: []string{"jail allow opened " + host}})
	return reply{}
}

// logHeld logs what is moved out while no command runs, as none may follow for hours.
func (s *supervisor) logHeld(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		_ = runlog.Append(s.place.Workspace, runlog.Entry{Time: time.Now(), Sandbox: s.place.Name, Held: []string{path}}) // the next command tells
	}
}

// tell passes a note to each client, or keeps it for the next.
func (s *supervisor) tell(note jail.Event) {
	const mostKept = 64 // the next Result has them all
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cmd := range s.running {
		cmd.tell(note)
	}
	if len(s.running) == 0 {
		s.place.keepUntold(note)
	}
	if len(s.running) == 0 && len(s.unheard) < mostKept {
		s.unheard = append(s.unheard, note)
	}
}
