// Package named keeps a sandbox open under a name, for later commands to join. Its supervisor
// is a process of the user's own, which the first command starts. They meet at a socket in
// jail's state directory.
package named

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

const maxName = 48

// A Place is where one sandbox is found. Workspace is a real path.
type Place struct{ Workspace, Name string }

// CheckName says what is wrong with a sandbox's name.
func CheckName(name string) error {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	if name == "" || len(name) > maxName || strings.Trim(name, letters+"._-") != "" || !strings.Contains(letters, name[:1]) {
		return fmt.Errorf("%s cannot name a sandbox; use up to %d letters, digits, -, _ and ., with a letter or digit first", text.Quote(name), maxName)
	}
	return nil
}

// socketDir is for this machine alone, since a home may be shared.
func socketDir() (string, error) {
	top := state.State(os.Getenv)
	if top == "" {
		return "", errors.New("there is no home folder to keep a named sandbox in; set HOME or XDG_STATE_HOME")
	}
	hostname, _ := os.Hostname()
	return top + "/sandboxes/" + state.Key(hostname), nil
}

// unusable says why the directory for sockets cannot be used, and what to do about it.
func unusable(dir string, err error) error {
	fix := "set XDG_STATE_HOME to a local folder that you can write"
	if errors.Is(err, unix.EACCES) {
		// The deepest one that can be seen is the one that bars the way.
		locked := dir
		for locked != "/" && !paths.Exists(locked) {
			locked = paths.Parent(locked)
		}
		fix = "give yourself full access to " + text.Quote(locked) + ", or " + fix
	}
	return fmt.Errorf("cannot use %s, where named sandboxes have their sockets: %w\n  %s", text.Quote(dir), text.WithoutPath(err), fix)
}

// at calls use with a path of the place's socket that is short enough for one, and the
// directory that it is in.
func (p Place) at(use func(path string, dir int) error) error {
	path, err := socketDir()
	if err != nil {
		return err
	}
	// The dot makes a directory that can be listed but not entered fail here too.
	dir, err := unix.Open(path+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unusable(path, err)
	}
	defer unix.Close(dir)
	return use("/proc/self/fd/"+strconv.Itoa(dir)+"/"+state.Key(p.Workspace)+"-"+p.Name, dir)
}

// ErrNone says that no sandbox runs at a Place.
var ErrNone = errors.New("no sandbox of that name runs in this workspace; see jail ps")

func dial(path string) (*conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, ErrNone
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the sandbox: %w", errors.Unwrap(err))
	}
	return newConn(socket), nil
}

func (p Place) dial() (c *conn, err error) {
	err = p.at(func(path string, _ int) error {
		c, err = dial(path)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNone
	}
	return c, err
}

// claim returns a new socket at the place, or nil if one listens there by now. Commands that
// come later wait in its backlog.
func (p Place) claim() (listener *os.File, err error) {
	folder, err := socketDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, unusable(folder, err)
	}
	err = p.at(func(path string, dir int) error {
		for errors.Is(unix.Flock(dir, unix.LOCK_EX), unix.EINTR) {
			continue
		}
		defer unix.Flock(dir, unix.LOCK_UN) //nolint:errcheck // closing it does the same
		if c, err := dial(path); !errors.Is(err, ErrNone) {
			c.close()
			return err
		}
		_ = unix.Unlink(path) // a killed supervisor's
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		listener = os.NewFile(uintptr(fd), "socket")
		if err := unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err != nil {
			return unusable(folder, err)
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("cannot make the sandbox's socket: %w", err)
	}
	return listener, nil
}

// leave takes a supervisor's socket away. It must still listen, so that the name is still its own.
func (p Place) leave() {
	_ = p.at(func(path string, _ int) error { return unix.Unlink(path) })
}

// List describes the sandboxes that run in a workspace, or with "" in any.
func List(workspace string) (all []Info, err error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unusable(dir, err)
	}
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry.Name(), "-")
		if workspace != "" && key != state.Key(workspace) {
			continue
		}
		err := Place{}.at(func(_ string, dir int) error {
			c, err := dial("/proc/self/fd/" + strconv.Itoa(dir) + "/" + entry.Name())
			if err != nil {
				return err
			}
			defer c.close()
			answer, err := c.ask(request{Kind: askInfo})
			if err == nil && answer.Info != nil {
				all = append(all, *answer.Info)
			}
			return err
		})
		if err != nil && !errors.Is(err, ErrNone) && !errors.Is(err, errGone) {
			return all, fmt.Errorf("%s: %w", text.Quote(entry.Name()[len(key)+1:]), err)
		}
	}
	return all, nil
}
