package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/state"
)

// ownTemp points TMPDIR at a folder that stays locked for as long as this process
// lives, and removes those that killed runs have left.
func ownTemp() (remove func(), err error) {
	// The nodes of a cluster may share the folder, and not its locks.
	host, _ := os.Hostname()
	prefix := fmt.Sprintf("jail-ablate-%.4x-", sha256.Sum256([]byte(host)))
	for {
		dir, err := state.MkdirTemp(prefix)
		if err != nil {
			return nil, fmt.Errorf("cannot make a folder for the trials (%w); set TMPDIR to one that you can write", err)
		}
		lock, refusal := lockOwnFolder(dir)
		if errors.Is(refusal, syscall.EWOULDBLOCK) || errors.Is(refusal, fs.ErrNotExist) {
			continue // another run took it for stale before it was locked
		}
		removeStale(filepath.Dir(dir), prefix)
		return func() { _ = state.RemoveAll(dir); lock.Close() }, os.Setenv("TMPDIR", dir)
	}
}

// removeStale removes nothing on a file system without locks.
func removeStale(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if lock, err := lockOwnFolder(filepath.Join(parent, entry.Name())); err == nil {
			_ = state.RemoveAll(lock.Name())
			lock.Close()
		}
	}
}

// lockOwnFolder fails for a link, and for a folder that is locked or another user's.
func lockOwnFolder(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	if err = syscall.Fstat(int(dir.Fd()), &stat); err == nil && int(stat.Uid) != os.Geteuid() {
		err = fs.ErrPermission
	}
	if err == nil {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if err == nil {
		_, err = os.Lstat(path) // whoever had the lock may have removed it
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}
