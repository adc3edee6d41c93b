// Package history tells the user's own commits from those of jailed commands, over
// any number of runs.
//
// A tip is an id that a ref, a HEAD or a stash names. Each time that commands start
// or end, a Watch looks at the tips, and records the new ones as the user's or as
// jailed. A commit belongs to the first tip that led to it. Only Vouches needs to know
// which that is, so only it runs git.
//
// A repository's folder in jail's state holds two files:
//
//	history        the record; see record.go
//	history.lock   the mark, and the locks that runs share
package history

import (
	"crypto/sha256"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
)

// A mark is the content of history.lock. It outlasts a run that is killed.
type mark struct {
	// jailed says that a command may have changed the tips since they were recorded.
	jailed bool
	// recorded is the digest of the snapshot that was recorded last.
	recorded [sha256.Size]byte
}

// A mark starts with one of these, by mark.jailed.
var markHeaders = map[bool]string{false: "jail history 1 idle\n", true: "jail history 1 busy\n"}

func (m mark) bytes() []byte { return append([]byte(markHeaders[m.jailed]), m.recorded[:]...) }

// A Watch follows one repository for one sandbox. It is safe for concurrent use.
type Watch struct {
	repo       git.Repo
	recordFile string

	mu sync.Mutex
	// lock is history.lock, or -1. Its flock guards both files. Every Watch whose
	// commands may be running also holds a read lock on its bytes.
	lock    int
	running bool
	last    *snapshot
	// failure says why the record could not be opened, or saved the last time.
	failure error

	asleep Asleep
	// alone is when the last update began, if that recorded all and found no other run. markTime
	// is the time of the mark after it, which each run sets as its commands start.
	alone    filetime.Moment
	markTime unix.Timespec
}

// Asleep returns a moment from which no process of a sandbox has run until now, if there is one.
type Asleep func() (since filetime.Moment, asleep bool)

// FollowSleep makes the changes between two updates the user's, if no process ran meanwhile.
func (w *Watch) FollowSleep(asleep Asleep) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asleep = asleep
}

// nothingRan reports whether no jailed process has run since the last update began, in this
// sandbox or in one that was killed.
func (w *Watch) nothingRan() bool {
	if w.asleep == nil || w.alone == 0 || w.readMarkTime() != w.markTime {
		return false
	}
	since, asleep := w.asleep()
	return asleep && since <= w.alone
}

func (w *Watch) readMarkTime() unix.Timespec {
	var stat unix.Stat_t
	_ = unix.Fstat(w.lock, &stat) // it is open
	return stat.Mtim
}

// Begin must be called before commands may write the repository. One that jail has
// never seen is taken for the user's own. If no record can be kept, the Watch vouches
// for nothing.
func Begin(stateDir string, repo git.Repo) *Watch {
	w := open(stateDir, repo)
	w.Resume()
	return w
}

// Disown is Begin for a repository that a command has made, so that nothing in it is taken
// for the user's own.
func Disown(stateDir string, repo git.Repo) *Watch {
	w := open(stateDir, repo)
	w.running = true
	w.Settle(false)
	return w
}

func open(stateDir string, repo git.Repo) *Watch {
	w := &Watch{repo: repo, lock: -1}
	if stateDir == "" || repo.Common == "" {
		return w
	}
	dir, err := state.MakeWorkspaceFolder(stateDir+"/workspaces", repo.Common)
	if err != nil {
		w.failure = err
		return w
	}
	w.recordFile = dir + "/history"
	if w.lock, err = unix.Open(dir+"/history.lock", unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600); err != nil {
		w.lock, w.failure = -1, err
		_ = unix.Truncate(w.recordFile, 0) // it is about to miss a run
	}
	return w
}

// Failure says why the record lacks what this Watch saw, or is nil.
func (w *Watch) Failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// Resume must be called before the next command of an idle sandbox.
func (w *Watch) Resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.running {
		w.update(true)
	}
}

// Settle records what a command did. Idle says that no process is left, so that
// changes from now until Resume are the user's.
func (w *Watch) Settle(idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running {
		w.update(!idle)
	}
}

// Close settles and ends the watch. No process may be left.
func (w *Watch) Close() {
	w.Settle(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lock >= 0 {
		unix.Close(w.lock)
		w.last.close()
		w.lock, w.last = -1, nil
	}
}

// update records the tips as they are now, and notes whether this Watch's commands
// run from now on.
func (w *Watch) update(running bool) {
	if w.lock < 0 {
		return
	}
	for errors.Is(unix.Flock(w.lock, unix.LOCK_EX), unix.EINTR) {
	}
	defer unix.Flock(w.lock, unix.LOCK_UN) //nolint:errcheck // closing unlocks it too

	begun := time.Now()
	before, unseen := w.readMark()
	others := w.othersRunning()
	if !w.last.stillHolds() {
		w.last.close()
		w.last = takeSnapshot(w.repo.Common)
		// A process that has a file mapped can go on writing it with no change of its times.
		goesOn := w.running && running
		w.last.reusable = w.last.reusable && !goesOn && !others
	}
	after := before
	if before.recorded != w.last.digest {
		jailed := before.jailed || w.running || others
		if jailed && !others && w.nothingRan() {
			jailed = false
		}
		if w.record(jailed, unseen) && w.last.complete {
			after.recorded = w.last.digest
		}
	}
	// What could not be read or recorded now may come to light later.
	upToDate := after.recorded == w.last.digest && w.last.complete
	after.jailed = running || others || !upToDate
	if after != before {
		if _, err := unix.Pwrite(w.lock, after.bytes(), 0); err != nil {
			_ = unix.Truncate(w.recordFile, 0)
		}
	}
	if running && w.alone == 0 { // the mark may have said so already, for another run
		now := unix.NsecToTimespec(begun.UnixNano())
		_ = unix.UtimesNano("/proc/self/fd/"+strconv.Itoa(w.lock), []unix.Timespec{now, now}) // it is the user's own
	}
	w.alone, w.markTime = 0, w.readMarkTime()
	if running && upToDate && !others {
		w.alone = filetime.Moment(begun.UnixNano())
	}
	w.setRunning(running)
}

// readMark also reports whether jail has never seen the repository. A mark that is
// missing or damaged reads as that of a killed run.
func (w *Watch) readMark() (m mark, unseen bool) {
	var buffer [128]byte
	n, err := unix.Pread(w.lock, buffer[:], 0)
	for jailed, header := range markHeaders {
		if n == len(header)+sha256.Size && string(buffer[:len(header)]) == header {
			return mark{jailed, [sha256.Size]byte(buffer[len(header):n])}, false
		}
	}
	unseen = err == nil && n == 0 && errors.Is(unix.Access(w.recordFile, unix.F_OK), unix.ENOENT)
	_ = unix.Ftruncate(w.lock, int64(min(n, len(m.bytes())))) // so that the next one replaces it
	return mark{jailed: !unseen}, unseen
}

// record adds the last snapshot to the record. If that was lost, so is the knowledge
// of whose the tips are.
func (w *Watch) record(jailed, unseen bool) bool {
	r, intact := loadRecord(w.recordFile)
	lost := !intact && !unseen
	r.add(w.last.tips(), jailed || lost, w.repo.Common+"/objects")
	w.failure = r.save(w.recordFile)
	return w.failure == nil
}

func (w *Watch) othersRunning() bool {
	probe := unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart}
	err := unix.FcntlFlock(uintptr(w.lock), unix.F_OFD_GETLK, &probe)
	return err != nil || probe.Type != unix.F_UNLCK
}

func (w *Watch) setRunning(running bool) {
	lock := unix.Flock_t{Type: unix.F_UNLCK, Whence: io.SeekStart}
	if running {
		lock.Type = unix.F_RDLCK
	}
	// Where this fails, so does othersRunning.
	_ = unix.FcntlFlock(uintptr(w.lock), unix.F_OFD_SETLK, &lock)
	w.running = running
}
