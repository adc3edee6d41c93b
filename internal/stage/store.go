// Package stage keeps the changes of review runs outside the workspace.
//
// A workspace has one set: an overlayfs upper folder for each of its roots, and
// a baseline for each staged path, which is what the host had there when the
// sandbox took the path over. One process at a time holds a set.
//
//	staged/KEY/
//	  lock
//	  set.json           version, workspace, roots, protected paths
//	  running            a link that names the start of an unfinished run
//	  complete           there until a part of the changes is discarded
//	  baselines          see baseline.go
//	  journal            see journal.go
//	  layers/KEY/upper
//	  layers/KEY/work    overlayfs's, and between runs the trash
package stage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// version covers everything in a set's folder.
const version = 1

// lockTimeout is how long to wait for a set that another process holds.
const lockTimeout = 2 * time.Second

// ErrBusy means that another process holds the set.
var ErrBusy = errors.New("in use by another jail")

var errNewer = errors.New("use that jail")

// A Set is the staged changes of one workspace, locked for this process.
type Set struct {
	dir string
	// lock is nil for a Look beside the holder, which writes nothing.
	lock, lasting *os.File
	manifest      manifest
	saved         []byte // the manifest as it is on disk

	run       *start // of the run that holds the set, if one does
	roots     []*Root
	baselines map[string]baseline // by absolute path
	// unsaved says that the disk had no room for the baselines. The running link then
	// stays, so that each holder works them out again, as after a kill.
	unsaved bool
	journal journal
}

// A Layer is one overlayfs mount: Upper and Work belong over Lower.
type Layer struct {
	Lower, Upper, Work string
}

type manifest struct {
	Version int `json:"version"`
	// Roots starts with the workspace.
	Roots       []rawPath `json:"roots"`
	Protected   []rawPath `json:"protected,omitempty"`
	Unprotected []rawPath `json:"unprotected,omitempty"`
	Unhidden    []rawPath `json:"unhidden,omitempty"`
	// NoCredentials says that none of the runs was given one.
	NoCredentials bool `json:"no_credentials,omitempty"`
	// Crashed says that the machine went down during a run.
	Crashed bool `json:"crashed,omitempty"`
}

// Dir returns the folder of a workspace's set, which need not exist.
func Dir(stateDir, workspace string) string {
	return filepath.Join(stateDir, "staged", state.Key(workspace))
}

// acquire locks the set in dir.
func acquire(dir, workspace string) (*Set, error) {
	lock, err := lockFolder(dir)
	if errors.Is(err, ErrBusy) && isLasting(dir) {
		return nil, fmt.Errorf("the staged changes of %s are %w, a named sandbox; jail ps lists it, and jail stop ends it", text.Quote(workspace), err)
	}
	if errors.Is(err, ErrBusy) {
		return nil, fmt.Errorf("the staged changes of %s are %w; wait for it to end, then try again", text.Quote(workspace), err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store of staged changes: %w", err)
	}
	return &Set{dir: dir, lock: lock, manifest: manifest{Version: version, Roots: []rawPath{rawPath(workspace)}}}, nil
}

// Close releases the set.
func (s *Set) Close() error {
	s.run.stop()
	s.run.release()
	s.closeRoots()
	if s.lock == nil {
		return nil
	}
	if s.lasting != nil {
		_ = os.Remove(s.path(lastingFile))
		s.lasting.Close()
	}
	err := s.undo()
	// A forked process may still have the descriptor, and so the lock.
	_ = unix.Flock(int(s.lock.Fd()), unix.LOCK_UN)
	return errors.Join(err, s.lock.Close())
}

func lockFolder(dir string) (*os.File, error) {
	path := filepath.Join(dir, "lock")
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		// The last holder may have removed the folder, and this lock with it.
		held, _ := lock.Stat()
		current, _ := os.Stat(path)
		if err == nil && os.SameFile(held, current) {
			return lock, nil
		}
		lock.Close()
		if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
	}
	return nil, ErrBusy
}

func (s *Set) readManifest() error {
	data, err := os.ReadFile(s.path("set.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var m manifest
	err = json.Unmarshal(data, &m)
	if m.Version > version {
		return fmt.Errorf("a newer jail staged the changes in %s (format %d, and this one reads %d); %w", text.Quote(s.dir), m.Version, version, errNewer)
	}
	if err != nil || m.Version < 1 || len(m.Roots) == 0 {
		return s.damaged("set.json")
	}
	s.manifest, s.saved = m, data
	return nil
}

func (s *Set) damaged(name string) error {
	return fmt.Errorf("%s is damaged; copy what you need from %s, then run jail discard", text.Quote(s.path(name)), text.Quote(s.path("layers")))
}

func (s *Set) saveManifest() error {
	data, err := json.Marshal(s.manifest)
	if err != nil || bytes.Equal(data, s.saved) {
		return err
	}
	if err := s.replace("set.json", data); err != nil {
		return err
	}
	s.saved = data
	return nil
}

// replace writes one of the set's own files, whole or not at all.
func (s *Set) replace(name string, data []byte) error {
	return state.WriteFile(s.path(name), data, 0o600)
}

// Full reports whether err says that a disk has no room.
func Full(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// unlessFull is for the error of a write that can wait until there is room.
func unlessFull(err error) error {
	if Full(err) {
		return nil
	}
	return err
}

func (s *Set) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Set) layer(root string) Layer {
	dir := filepath.Join(s.dir, "layers", state.Key(root))
	return Layer{Lower: root, Upper: dir + "/upper", Work: dir + "/work"}
}

// Layers returns the mounts of a run, the workspace first.
func (s *Set) Layers() []Layer {
	var layers []Layer
	for _, root := range s.manifest.Roots {
		layers = append(layers, s.layer(string(root)))
	}
	return layers
}

func (s *Set) empty() bool {
	return !slices.ContainsFunc(s.Layers(), func(l Layer) bool { return !l.empty() })
}

// Protect records the absolute paths that this run's policy adds to the
// built-in protected paths, those that it takes off, and the hidden ones that it
// shows. Over several runs the strictest policy counts.
func (s *Set) Protect(protected, unprotected, unhidden []string, hasCredentials bool) error {
	m := &s.manifest
	if s.empty() {
		m.Protected, m.Unhidden, m.Unprotected, m.NoCredentials = nil, nil, addPaths(nil, unprotected), true
	}
	m.NoCredentials = m.NoCredentials && !hasCredentials
	m.Protected, m.Unhidden = addPaths(m.Protected, protected), addPaths(m.Unhidden, unhidden)
	m.Unprotected = slices.DeleteFunc(m.Unprotected, func(p rawPath) bool { return !slices.Contains(unprotected, string(p)) })
	return s.saveManifest()
}

// Protection returns what Protect recorded.
func (s *Set) Protection() (protected, unprotected []string) {
	for _, path := range s.manifest.Protected {
		protected = append(protected, string(path))
	}
	for _, path := range s.manifest.Unprotected {
		unprotected = append(unprotected, string(path))
	}
	return protected, unprotected
}

// Unhidden returns the paths that any of the runs was shown by name.
func (s *Set) Unhidden() (unhidden []string) {
	for _, path := range s.manifest.Unhidden {
		unhidden = append(unhidden, string(path))
	}
	return unhidden
}

// MayHoldCredentials reports whether a run could have put one of the user's in a staged file.
func (s *Set) MayHoldCredentials() bool { return !s.manifest.NoCredentials }

// Crashed reports whether the machine went down during a run, so that staged
// files may be cut short.
func (s *Set) Crashed() bool { return s.manifest.Crashed }

// Complete reports whether it is known that no change was discarded since the set was empty.
func (s *Set) Complete() bool {
	_, err := os.Lstat(s.path("complete"))
	return err == nil
}

// MarkIncomplete records that changes are about to be discarded. It needs no free space.
func (s *Set) MarkIncomplete() error { return state.RemoveAll(s.path("complete")) }

// A rawPath is a path whose JSON form keeps bytes that are not UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%q", string(p)), nil }

func (p *rawPath) UnmarshalText(quoted []byte) error {
	_, err := fmt.Sscanf(string(quoted), "%q", (*string)(p))
	return err
}

func addPaths(list []rawPath, paths []string) []rawPath {
	for _, path := range paths {
		if !slices.Contains(list, rawPath(path)) {
			list = append(list, rawPath(path))
		}
	}
	return list
}
