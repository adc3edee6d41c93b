package limits

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The names of the cgroups that jail makes.
const (
	runPrefix   = "jail-run-"
	callersLeaf = "jail-callers"
)

// A subtree is the folder of a delegated cgroup, which parallel runs share. They
// change it only under its lock.
type subtree string

func (s subtree) file(name string) string { return string(s) + "/" + name }

func (s subtree) lock() (lock *os.File, err error) {
	eventually(func() bool {
		lock, err = tryLock(string(s))
		return !errors.Is(err, unix.EWOULDBLOCK)
	})
	return lock, err
}

// tryLock locks a folder until the file is closed.
func tryLock(path string) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		folder.Close()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return folder, nil
}

func (s subtree) children() []string {
	var names []string
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// removeStale removes the cgroups of runs that were killed. The kernel refuses
// for one that still holds a process.
func (s subtree) removeStale() {
	for _, name := range s.children() {
		if !strings.HasPrefix(name, runPrefix) {
			continue
		}
		if lock, err := tryLock(s.file(name)); err == nil {
			_ = unix.Rmdir(s.file(name))
			lock.Close()
		}
	}
}

// vacate moves the subtree's own processes, jail among them, into a leaf: a cgroup
// cannot both hold processes and limit its children. They stay under the same
// limits.
func (s subtree) vacate() error {
	if len(words(string(s), "cgroup.procs")) == 0 {
		return nil
	}
	if err := os.Mkdir(s.file(callersLeaf), 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return moveAll(string(s), s.file(callersLeaf))
}

// restore undoes vacate once the last run has left.
func (s subtree) restore() {
	if names := s.children(); len(names) != 1 || names[0] != callersLeaf {
		return
	}
	for _, controller := range words(string(s), "cgroup.subtree_control") {
		if os.WriteFile(s.file("cgroup.subtree_control"), []byte("-"+controller), 0) != nil {
			return
		}
	}
	if moveAll(s.file(callersLeaf), string(s)) == nil {
		_ = unix.Rmdir(s.file(callersLeaf))
	}
}

// moveAll moves every process of one cgroup to another, with those that they
// fork meanwhile.
func moveAll(from, to string) error {
	var failure error
	moved := eventually(func() bool {
		for _, pid := range words(from, "cgroup.procs") {
			// A process outside the caller's pid namespace is listed as 0, which
			// would stand for the writer.
			if pid == "0" {
				failure = errors.New("it holds a process of another pid namespace")
			} else if err := os.WriteFile(to+"/cgroup.procs", []byte(pid), 0); err != nil && !errors.Is(err, unix.ESRCH) {
				failure = err
			}
		}
		return failure != nil || len(words(from, "cgroup.procs")) == 0
	})
	if !moved {
		return errors.New("its processes keep changing")
	}
	return failure
}
