// Package runlog keeps what happened in a workspace's sandboxes, for jail log. It has two files
// of JSON Lines for each workspace in jail's state directory, which no sandbox sees.
package runlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

// Version is that of an Entry.
const Version = 1

const (
	// maxFile is the size at which the newer file becomes the older.
	maxFile = 2 << 20
	// An entry has at most so many bytes of a command, and of each of so many items in a list.
	maxCommand, maxItem, maxItems = 4 << 10, 512, 32

	newer, older = "/log.jsonl", "/log.older.jsonl"
)

// An Entry is one command, or without one something that happened between commands.
type Entry struct {
	Version int `json:"version"`
	// Time is when the command started.
	Time time.Time `json:"time"`
	// Sandbox is its name, if it has one.
	Sandbox  string      `json:"sandbox,omitempty"`
	Command  string      `json:"command,omitempty"`
	Dir      string      `json:"dir,omitempty"`
	ExitCode *int        `json:"exit_code,omitempty"`
	Reason   jail.Reason `json:"reason,omitempty"`
	WallMS   int64       `json:"wall_ms,omitempty"`
	// Reached and Blocked list hosts, and Held paths.
	Reached []string `json:"reached,omitempty"`
	Blocked []string `json:"blocked,omitempty"`
	Held    []string `json:"held,omitempty"`
	// Notes has all else that jail told.
	Notes []string `json:"notes,omitempty"`
}

// Describe returns the entry for what a Result tells.
func Describe(r *jail.Result, sandbox string) Entry {
	e := Entry{Time: time.Now(), Sandbox: sandbox, Reached: slices.Clone(r.Reached)}
	for _, d := range r.Denials {
		switch {
		case d.Kind == string(event.DeniedConnect):
			e.Blocked = append(e.Blocked, d.Target)
		case d.Kind == string(event.DeniedProtect):
			e.Held = append(e.Held, d.Target)
		case !d.Routine:
			e.Notes = append(e.Notes, strings.TrimSuffix(fmt.Sprintf("denied (%s) %s: %s", d.Kind, d.Target, d.Detail), ": "))
		}
	}
	for _, note := range r.Events {
		if note.Cause == jail.Cause(event.HeldFromVanishing) {
			e.Held = append(e.Held, note.Subject)
		} else if note.Cause != jail.Cause(event.HeldUnseen) {
			e.Notes = append(e.Notes, note.Text)
		}
	}
	return e
}

// Of makes it the entry of a command that has ended.
func (e Entry) Of(command, dir string, r *jail.Result) Entry {
	e.Time, e.Command, e.Dir = e.Time.Add(-r.Wall), command, dir
	e.ExitCode, e.Reason, e.WallMS = &r.ExitCode, r.Reason, r.Wall.Milliseconds()
	return e
}

// Spell returns a command as a shell would take it, or a script's text.
func Spell(args []string, isScript bool) string {
	if isScript {
		return cut(args[len(args)-1], maxCommand)
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = text.Quote(cut(arg, maxCommand))
	}
	return cut(strings.Join(words, " "), maxCommand)
}

func cut(s string, size int) string {
	if len(s) <= size {
		return s
	}
	return strings.ToValidUTF8(s[:size], "") + "…"
}

func bounded(list []string) (kept []string) {
	for _, item := range list[:min(len(list), maxItems)] {
		kept = append(kept, cut(item, maxItem))
	}
	if len(list) > maxItems {
		kept = append(kept, fmt.Sprintf("(%d more)", len(list)-maxItems))
	}
	return kept
}

// Parent is the directory with each workspace's own, or "".
func Parent() string {
	if dir := state.State(os.Getenv); dir != "" {
		return dir + "/log"
	}
	return ""
}

// Append adds an entry to a workspace's log.
func Append(workspace string, e Entry) error {
	e.Version, e.Time = Version, e.Time.Round(time.Millisecond)
	e.Reached, e.Blocked, e.Held, e.Notes = bounded(e.Reached), bounded(e.Blocked), bounded(e.Held), bounded(e.Notes)
	line, err := json.Marshal(e)
	if err == nil {
		err = appendLine(workspace, line)
	}
	if err != nil {
		return fmt.Errorf("this command is not in jail log: %w", err)
	}
	return nil
}

func appendLine(workspace string, line []byte) error {
	if Parent() == "" {
		return errors.New("there is no home folder; set HOME or XDG_STATE_HOME")
	}
	dir, err := state.MakeWorkspaceFolder(Parent(), workspace)
	if err != nil {
		return err
	}
	fd, err := unix.Open(dir+newer, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// One write is never mixed with another's. The first line break ends what a full disk cut off.
	line = slices.Concat([]byte("\n"), line, []byte("\n"))
	if n, err := unix.Write(fd, line); err != nil {
		return err
	} else if n < len(line) {
		return unix.ENOSPC
	}
	// Of writers at once, only the one whose line crosses the bound moves the file.
	if end, _ := unix.Seek(fd, 0, unix.SEEK_CUR); end/maxFile > (end-int64(len(line)))/maxFile {
		return unix.Rename(dir+newer, dir+older)
	}
	return nil
}

// Read returns a workspace's entries in the order of their ends, and counts the lines that are
// damaged or of a later version.
func Read(workspace string) (entries []Entry, unread int, err error) {
	if Parent() == "" {
		return nil, 0, errors.New("there is no home folder to look in; set HOME")
	}
	for _, name := range []string{older, newer} {
		file, err := paths.Open(Parent() + "/" + state.Key(workspace) + name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, 0, err
		}
		content, err := io.ReadAll(io.LimitReader(file, 4*maxFile))
		file.Close()
		if err != nil {
			return nil, 0, err
		}
		for line := range bytes.Lines(content) {
			var e Entry
			if json.Unmarshal(line, &e) == nil && e.Version == Version {
				entries = append(entries, e)
			} else if len(bytes.TrimSpace(line)) > 0 {
				unread++
			}
		}
	}
	return entries, unread, nil
}
