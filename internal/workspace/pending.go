package workspace

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

const (
	// pendingFolder, in the state folder, has a record of each Write that is yet to be swept.
	pendingFolder = "/writes"
	pendingHeader = "jail pending write 2\x00"
	// pendingLife is how long jail waits for a write, which the user may have declined.
	pendingLife = 24 * time.Hour
)

// A Write is a change that an agent's own tool is about to make. No process of jail's lasts
// until it is made, so its Exposure is kept on disk. All paths are real ones.
type Write struct {
	// Workspace is the agent's, and Root the granted directory to sweep.
	Workspace, Root string
	// Files lists what the tool writes, and Unprotected what the policy leaves to it.
	Files, Unprotected []string
}

type pending struct {
	Write
	before Exposure
	since  filetime.Moment
	// awaited holds the versions of the files and folders that the tool has yet to change.
	awaited map[string]string
}

// Expect notes what tools act on before the write, for SweepWrites.
func (w Write) Expect(stateDir string, look Looker) error {
	if stateDir == "" {
		return errors.New("there is no home folder")
	}
	p := pending{Write: w, awaited: map[string]string{}}
	for _, path := range w.Files {
		p.awaited[path] = versionOf(path)
		for dir := paths.Parent(path); !paths.Exists(dir); dir = paths.Parent(dir) {
			p.awaited[dir] = versionOf(dir)
		}
	}
	before := BeginExposure(look)
	if before == nil {
		return nil
	}
	p.before, p.since = *before, filetime.Now()
	if err := os.MkdirAll(stateDir+pendingFolder, 0o700); err != nil {
		return err
	}
	defer lockPending(stateDir)()
	return p.save(stateDir + pendingFolder + "/" + state.Key(w.Root+"\x00"+strings.Join(w.Files, "\x00")))
}

func versionOf(path string) string { return fmt.Sprint(index.StampOf(path)) }

// SweepWrites sweeps behind the expected writes that have since been made, if they bear on one
// of some directories. It returns lines for the user.
func SweepWrites(stateDir string, dirs []string, looker func(root string) Looker) (lines []string) {
	if stateDir == "" {
		return nil
	}
	concerns := func(p pending) bool { return overlapsAny(p.Root, dirs) || overlapsAny(p.Workspace, dirs) }
	isDue := func(file string) bool {
		p, ok := loadPending(file)
		if !ok {
			return isOlderThan(file, pendingLife)
		}
		return concerns(p) || p.isOver()
	}
	// Another workspace's sweep may hold the lock for long, so it is taken only if there is work.
	if !slices.ContainsFunc(pendingFiles(stateDir), isDue) {
		return nil
	}
	defer lockPending(stateDir)()
	for _, file := range pendingFiles(stateDir) {
		p, ok := loadPending(file)
		if !ok {
			if isOlderThan(file, pendingLife) {
				_ = os.Remove(file)
			}
			continue
		}
		if concerns(p) {
			lines = append(lines, p.sweep(file, looker(p.Root))...)
		}
		if p.isOver() {
			_ = os.Remove(file)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func pendingFiles(stateDir string) (files []string) {
	records, _ := os.ReadDir(stateDir + pendingFolder)
	for _, record := range records {
		files = append(files, stateDir+pendingFolder+"/"+record.Name())
	}
	return files
}

func isOlderThan(file string, age time.Duration) bool {
	info, err := os.Lstat(file)
	return err == nil && time.Since(info.ModTime()) > age
}

// lockPending keeps a command from being planned while another process still sweeps.
func lockPending(stateDir string) (unlock func()) {
	dir, err := os.Open(stateDir + pendingFolder)
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX) // some file systems have no locks
	return func() { dir.Close() }
}

func overlapsAny(path string, others []string) bool {
	return paths.WithinAny(path, others) || paths.AnyUnder(others, path)
}

func isMade(path, version string) bool { return versionOf(path) != version }

func (p *pending) sweep(file string, look Looker) []string {
	count, redirected := len(p.awaited), p.redirected()
	maps.DeleteFunc(p.awaited, isMade)
	if len(p.awaited) == count {
		return nil
	}
	p.before.look = look
	lines := p.before.each(p.isVetted, func(k *keeper, path string, r remedy) string {
		if p.isAgents(path) {
			return disarm(k, path, r)
		}
		return lookAtIt
	})
	if len(p.awaited) > 0 {
		_ = p.save(file) // else it is swept again
	}
	return append(lines, redirected...)
}

// redirected tells of the changed files that a link has come to lead elsewhere since the hook
// checked them. What lies there may be the user's, so it stays.
func (p *pending) redirected() (lines []string) {
	spell := func(path string) string { return text.Quote(strings.TrimPrefix(path, p.Workspace+"/")) }
	for _, path := range p.Files {
		version, awaited := p.awaited[path]
		if real := paths.Resolve(path); awaited && isMade(path, version) && real.Exists() && real.Path != path {
			lines = append(lines, "a new link leads "+spell(path)+" elsewhere, so the agent may have written "+spell(real.Path)+lookAtIt)
		}
	}
	return lines
}

// isOver reports whether the record can go. That of a write which was made stays until a run
// in its own workspace has swept behind it.
func (p *pending) isOver() bool {
	for path, version := range p.awaited {
		if isMade(path, version) && paths.Exists(p.Root) {
			return false
		}
	}
	return len(p.awaited) == 0 || time.Since(time.Unix(0, int64(p.since))) > pendingLife
}

// isVetted reports whether a path is there by the user's will: the policy or the hook has
// allowed it by its name, or it is new in a place where every run would have seen it.
func (p *pending) isVetted(path string) bool {
	relative := strings.TrimPrefix(path, p.Root)
	switch {
	case overlapsAny(path, p.Unprotected):
		return true
	case p.isWritten(path):
		return names.IsDotenv(path) || isProtectedByName(relative)
	}
	return names.SkippedPart(relative) == "" && !index.InGitStore(path) && !p.wasThere(path)
}

func isProtectedByName(relative string) bool {
	return names.ProtectedPart(relative) != "" && !protect.MayBeUnsearched(relative)
}

// isAgents reports whether a path is the tool's work, or may be what a command left before it.
// The user may be at work meanwhile, and anything else may be theirs.
func (p *pending) isAgents(path string) bool {
	mayBeLeft := protect.MayBeUnsearched(strings.TrimPrefix(path, p.Root)) || paths.Type(path) == unix.DT_LNK
	isLeft := mayBeLeft && p.wasThere(path)
	return isLeft || p.isWritten(path)
}

func (p *pending) isWritten(path string) bool { return paths.AnyUnder(p.Files, path) }

// wasThere reports whether a path is as it was before the write. Moving a folder in changes
// the times of that folder and of its parent, and of nothing in it.
func (p *pending) wasThere(path string) bool {
	for dir := paths.Parent(path); len(dir) > len(p.Root); dir = paths.Parent(dir) {
		if !p.isWritten(dir) && p.since.Changed(dir) && p.since.Changed(paths.Parent(dir)) {
			return false
		}
	}
	return !p.since.Changed(path)
}

// save writes lists of paths, each after a NUL. An empty path ends a list.
func (p *pending) save(file string) error {
	var awaited []string
	for path, version := range p.awaited {
		awaited = append(awaited, path, version)
	}
	head := []string{p.Workspace, p.Root, strconv.FormatInt(int64(p.since), 10)}
	content := []byte(pendingHeader)
	for _, list := range [][]string{head, p.Files, p.Unprotected, awaited, p.before.armed, p.before.gitDirs, p.before.entered} {
		for _, item := range list {
			content = append(append(content, item...), 0)
		}
		content = append(content, 0)
	}
	return state.Writer{NoSync: true}.WriteFile(file, content, 0o600)
}

func loadPending(file string) (p pending, ok bool) {
	content, _ := os.ReadFile(file)
	rest, ok := strings.CutPrefix(string(content), pendingHeader)
	var head, awaited []string
	for _, list := range []*[]string{&head, &p.Files, &p.Unprotected, &awaited, &p.before.armed, &p.before.gitDirs, &p.before.entered} {
		for ok {
			var item string
			if item, rest, ok = strings.Cut(rest, "\x00"); item == "" {
				break
			}
			*list = append(*list, item)
		}
	}
	if !ok || len(head) != 3 {
		return p, false
	}
	since, err := strconv.ParseInt(head[2], 10, 64)
	p.Workspace, p.Root, p.since, p.awaited = head[0], head[1], filetime.Moment(since), map[string]string{}
	for i := 1; i < len(awaited); i += 2 {
		p.awaited[awaited[i-1]] = awaited[i]
	}
	return p, err == nil
}
