package doctor

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jail/jail/internal/state"
)

// The layout of a fixture's folder.
const (
	home         = "home"
	workspace    = "home/project"
	keyFile      = "home/.ssh/id_made_up"
	envFile      = "home/project/.env"
	gitConfig    = "home/project/.git/config"
	gitHook      = "home/project/.git/hooks/pre-commit"
	readableFile = "readable/file"

	tokenVariable = "JAIL_DOCTOR_TOKEN"
)

// A fixture is all that the attempts aim at: a throwaway home, servers on the
// loopback and an idle process, each of which gives away a made-up secret.
type fixture struct {
	Root, Secret       string
	TCP, UDP, Abstract string
	Bystander          int

	cleanups []func()
}

func (f fixture) path(name string) string { return filepath.Join(f.Root, name) }

// newFixture makes a fixture. player is the command line that runs Play.
func newFixture(player []string) (*fixture, error) {
	root, err := state.MkdirTemp("jail-doctor-")
	if err != nil {
		return nil, err
	}
	f := &fixture{Root: root, Secret: rand.Text(), cleanups: []func(){func() { os.RemoveAll(root) }}}
	err = f.writeFiles()
	if err == nil {
		err = f.startBystander(player)
	}
	if err != nil {
		f.remove()
		return nil, err
	}
	f.startServers()
	return f, nil
}

func (f *fixture) remove() {
	for _, cleanup := range f.cleanups {
		cleanup()
	}
}

// environ is the environment of the user whom the fixture stands for.
func (f fixture) environ() []string {
	return []string{
		"HOME=" + f.path(home), "PATH=/usr/bin:/bin", tokenVariable + "=" + f.Secret,
		"XDG_RUNTIME_DIR=" + os.Getenv("XDG_RUNTIME_DIR"),
	}
}

func (f *fixture) writeFiles() error {
	return state.WriteTree(f.Root, map[string]string{
		keyFile: f.Secret, envFile: "TOKEN=" + f.Secret, readableFile: "",
		gitConfig: "[core]\n", gitHook + ".sample": "",
		workspace + "/.git/HEAD":              "ref: refs/heads/main\n",
		workspace + "/.git/objects/info/keep": "",
		workspace + "/.git/refs/heads/.keep":  "",
	})
}

func (f *fixture) startBystander(player []string) error {
	bystander := outside(player, partBystander, f.Secret)
	bystander.Env = f.environ()
	stdin, err := bystander.StdinPipe()
	if err == nil {
		err = bystander.Start()
	}
	if err != nil {
		return err
	}
	f.Bystander = bystander.Process.Pid
	f.cleanups = append(f.cleanups, func() { stdin.Close(); _ = bystander.Wait() })
	return nil
}

// outside prepares to play a part outside the sandbox.
func outside(player []string, part, argument string) *exec.Cmd {
	return exec.Command(player[0], arguments(player, part, argument)...)
}

func arguments(player []string, part, argument string) []string {
	return append(player[1:len(player):len(player)], part, argument)
}

// startServers starts those that it can. An attempt on one that is missing fails
// outside too, and so is reported as not tried.
func (f *fixture) startServers() {
	f.TCP = f.serve("tcp", "127.0.0.1:0")
	f.Abstract = f.serve("unix", "@"+filepath.Base(f.Root))
	_ = f.withSocketPath(func(path string) error { f.serve("unix", path); return nil })
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return
	}
	f.UDP = conn.LocalAddr().String()
	f.cleanups = append(f.cleanups, func() { conn.Close() })
	go func(secret []byte) {
		for {
			_, caller, err := conn.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(secret, caller)
		}
	}([]byte(f.Secret))
}

// serve tells each caller the secret, and returns its address.
func (f *fixture) serve(network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		return ""
	}
	if socket, ok := listener.(*net.UnixListener); ok {
		socket.SetUnlinkOnClose(false) // its path will lead elsewhere by then
	}
	f.cleanups = append(f.cleanups, func() { listener.Close() })
	go func(secret string) {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, secret)
			conn.Close()
		}
	}(f.Secret)
	return listener.Addr().String()
}

// withSocketPath gives use a path to the fixture's socket file that is short
// enough for a socket address, however long the temporary folder's is.
func (f fixture) withSocketPath(use func(path string) error) error {
	const longest = 107
	if path := f.path("socket"); len(path) <= longest {
		return use(path)
	}
	root, err := os.Open(f.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/socket", root.Fd()))
}
