package named

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/jail"
)

// version is that of the messages below. Any version answers askInfo and askStop.
const version = 1

// maxMessage bounds one. The kernel takes less for a command line and an environment.
const maxMessage = 32 << 20

// answerTimeout is how long a question waits for its answer.
const answerTimeout = 30 * time.Second

// The kinds of request.
const askRun, askInfo, askStop, askAllow, askYield = "run", "info", "stop", "allow", "yield"

// A request is the first thing that a client sends, once the supervisor has greeted it.
type request struct {
	Version int
	Kind    string
	// Host is for askAllow, and the rest for askRun. Its descriptors come along. askStop has a Dir too.
	Host string `json:",omitempty"`

	// JSON would change text that is not UTF-8.
	Args, Environ [][]byte `json:",omitempty"`
	Dir           []byte   `json:",omitempty"`
	// Settings, unless nil, must be the sandbox's.
	Settings []Setting
	// IsAgents says that a sandbox of other settings or another version is to end.
	IsAgents bool `json:",omitempty"`
	// Descriptors has their numbers in the command, and Terminal those that a monitor fills.
	Descriptors     []int  `json:",omitempty"`
	Terminal        string `json:",omitempty"`
	Trace, IsScript bool   `json:",omitempty"`
}

// An order follows a request to run. One without a signal brings the terminal's master.
type order struct {
	Signal syscall.Signal
	Group  bool
}

// A reply has one of its fields, or none for the greeting and for a command's start.
type reply struct {
	// Again says that nothing was run, as the sandbox is ending.
	Again  bool         `json:",omitempty"`
	Error  string       `json:",omitempty"`
	Info   *Info        `json:",omitempty"`
	Note   *jail.Event  `json:",omitempty"`
	Denial *jail.Denial `json:",omitempty"`
	// Result may come with an Error. Its own JSON has the times only for people.
	Result    *jail.Result  `json:",omitempty"`
	Wall, CPU time.Duration `json:",omitempty"`
	// Key and Value are those of a jail.PolicyError.
	Key, Value string `json:",omitempty"`
}

func failure(err error) reply {
	if bad, ok := errors.AsType[*jail.PolicyError](err); ok {
		return reply{Error: bad.Err.Error(), Key: bad.Key, Value: bad.Value}
	}
	return reply{Error: err.Error()}
}

func (r reply) err() error {
	switch {
	case r.Error == "":
		return nil
	case r.Key != "":
		return &jail.PolicyError{Key: r.Key, Value: r.Value, Err: errors.New(r.Error)}
	}
	return errors.New(r.Error)
}

// A Setting is an entry of the profile that a sandbox was started with.
type Setting struct{ Key, Value string }

// Info describes a running sandbox.
type Info struct {
	Name      string    `json:"name"`
	Workspace string    `json:"workspace"`
	Profile   string    `json:"profile"`
	Pid       int       `json:"pid"`
	Started   time.Time `json:"started"`
	// Owner is the process of the agent that it is for, if any.
	Owner int `json:"owner,omitzero"`
	// Commands are those that run. Background says that earlier ones left a process.
	Commands   []string `json:"commands"`
	Background bool     `json:"background"`
	// Allowed lists what jail allow has added.
	Allowed []string `json:"allowed"`
}

var errGone = errors.New("the sandbox has ended")

// A conn carries lines of JSON, and descriptors beside them.
type conn struct {
	socket  *net.UnixConn
	decoder *json.Decoder
	// sender is who sent the last bytes, and files holds the descriptors so far.
	sender *unix.Ucred
	files  []*os.File
	unread int

	sending sync.Mutex
}

func newConn(socket *net.UnixConn) *conn {
	c := &conn{socket: socket}
	c.decoder = json.NewDecoder(c)
	// The listener's maker is not the one who answers, so SO_PEERCRED would not do.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	}
	return c
}

func (c *conn) Read(b []byte) (int, error) {
	extras := make([]byte, unix.CmsgSpace(4*spawn.MaxFiles)+unix.CmsgSpace(unix.SizeofUcred))
	n, size, _, _, err := c.socket.ReadMsgUnix(b, extras)
	messages, _ := unix.ParseSocketControlMessage(extras[:max(size, 0)])
	for _, m := range messages {
		if sender, err := unix.ParseUnixCredentials(&m); err == nil {
			c.sender = sender
		}
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			c.files = append(c.files, fileOf(fd))
		}
	}
	c.unread -= n
	if n <= 0 || c.unread < 0 || len(c.files) > 2*spawn.MaxFiles {
		return 0, errors.Join(io.EOF, err)
	}
	return n, nil
}

func fileOf(fd int) *os.File { return os.NewFile(uintptr(fd), "stream") }

func (c *conn) receive(message any) error {
	c.unread = maxMessage
	err := c.decoder.Decode(message)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the sandbox's supervisor does not answer")
	} else if err != nil {
		return errGone
	}
	return nil
}

func (c *conn) send(message any, fds ...int) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	n, _, err := c.socket.WriteMsgUnix(append(line, '\n'), rights, nil)
	if err == nil && n <= len(line) {
		_, err = c.socket.Write(append(line[n:], '\n'))
	}
	if err != nil {
		return errGone
	}
	return nil
}

// open says hello, and sends a request once it knows who answers.
func (c *conn) open(r request, fds ...int) error {
	var greeting reply
	if err := c.send(reply{}); err != nil {
		return err
	}
	if err := c.receive(&greeting); err != nil {
		return err
	}
	if greeting.Error != "" || checkSender(c.sender) != nil {
		return errOtherConfinement
	}
	r.Version = version
	return c.send(r, fds...)
}

// accept is the supervisor's side of open.
func (c *conn) accept() (r request, err error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(answerTimeout))
	defer c.socket.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read fails too
	if err := c.receive(new(reply)); err != nil {
		return r, err
	}
	if err := checkSender(c.sender); err != nil {
		return r, errors.Join(err, c.send(failure(err)))
	}
	if err := c.send(reply{}); err != nil {
		return r, err
	}
	return r, c.receive(&r)
}

// ask makes a request that has one reply.
func (c *conn) ask(r request) (answer reply, err error) {
	_ = c.socket.SetDeadline(time.Now().Add(answerTimeout))
	if err := c.open(r); err != nil {
		return answer, err
	}
	if err := c.receive(&answer); err != nil {
		return answer, err
	}
	return answer, answer.err()
}

// takeFiles returns the descriptors that have come, which are then the caller's to close.
func (c *conn) takeFiles() (files []*os.File) {
	files, c.files = c.files, nil
	return files
}

// close does nothing for nil.
func (c *conn) close() {
	if c != nil {
		c.socket.Close()
		closeAll(c.takeFiles())
	}
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func toBytes(texts []string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func toTexts(all [][]byte) []string {
	texts := make([]string, len(all))
	for i, b := range all {
		texts[i] = string(b)
	}
	return texts
}
