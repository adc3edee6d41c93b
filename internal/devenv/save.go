package devenv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/overlay"
	"github.com/jail/jail/internal/sparse"
	"github.com/jail/jail/internal/state"
)

// A CacheSaver saves what the commands of one sandbox write to a cache.
type CacheSaver struct {
	layer
	limit int64
	// added holds what it has saved. Deleting that leaves no whiteout in the sandbox.
	added map[string]bool
}

// NewCacheSaver returns the CacheSaver of a cache that is kept.
func NewCacheSaver(c spec.Cache, limit int64) *CacheSaver {
	return &CacheSaver{layer: layersOf(c)[0], limit: limit, added: map[string]bool{}}
}

// A save is the difference between a sandbox's upper layer and the kept one.
type save struct {
	// layer is the CacheSaver's, less the layers that have no directory at the place being staged.
	layer
	saver *CacheSaver
	upper fs.FS
	// files is where the new entries are put together.
	files   string
	staged  []string
	deleted []string
	// room is how many more bytes may be staged, and growth what the layer gains.
	room, growth int64
}

// Save keeps an upper layer, which may be nil, whole or not at all.
func (c *CacheSaver) Save(upper fs.FS) error {
	unlock, err := c.lock()
	if err != nil {
		return err
	}
	defer unlock()
	c.recover()
	defer func() { _ = state.RemoveAll(c.scratch()) }()

	s := save{layer: c.layer, saver: c, upper: upper, files: c.scratch() + "/files", room: c.limit}
	for _, path := range slices.Sorted(maps.Keys(c.added)) {
		if !s.upperHas(path) && s.has(path) {
			s.delete(path)
		}
	}
	if upper != nil {
		if err := s.stageChildren(".", false); err != nil {
			return err
		}
	}
	if len(s.staged)+len(s.deleted) == 0 {
		return nil
	}
	if s.growth > 0 && workspaceSize(c.dir) > c.limit {
		return errOverLimit
	}
	if err := c.commit(s.deleted, s.summary()); err != nil {
		return err
	}
	for _, path := range s.deleted {
		delete(c.added, path)
	}
	for _, path := range s.staged {
		c.added[path] = true
	}
	return nil
}

func (s *save) upperHas(path string) bool {
	if s.upper == nil {
		return false
	}
	_, err := fs.Lstat(s.upper, path)
	return err == nil
}

// stageChildren stages what is in a directory. An opaque one was deleted and made anew.
func (s *save) stageChildren(dir string, opaque bool) error {
	entries, err := fs.ReadDir(s.upper, dir)
	if err != nil {
		return err
	}
	if opaque {
		if err := s.stageMissing(dir); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err == nil {
			err = s.stage(path, info, opaque)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stageMissing stages the deletion of all that only the lower layers have in a directory.
func (s *save) stageMissing(dir string) error {
	var names []string
	for _, lower := range append([]string{s.dir}, s.below...) {
		entries, _ := os.ReadDir(filepath.Join(lower, dir))
		for _, entry := range entries {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	slices.Sort(names)
	for _, path := range slices.DeleteFunc(slices.Compact(names), s.upperHas) {
		if err := s.stageDeletion(path); err != nil {
			return err
		}
	}
	return nil
}

func (s *save) stage(path string, info fs.FileInfo, opaque bool) error {
	stat := info.Sys().(*syscall.Stat_t)
	defer s.makeReadable(path, info)()
	kept, _ := os.Lstat(s.dir + "/" + path)
	lowerPath, lower := s.lower(path)
	switch {
	case filepath.Base(path) == baseFile:
		return nil
	case overlay.IsWhiteout(stat.Mode, stat.Rdev):
		return s.stageDeletion(path)
	case info.IsDir():
		return s.stageDir(path, kept, lower, opaque)
	case kept != nil && sameFile(kept, info):
		return nil // an earlier command of this sandbox saved it
	case !s.isWorthKeeping(path, info), s.isOutdated(path, info), s.sameContent(path, info, lowerPath, lower):
		s.delete(path)
		return nil
	}
	s.growth -= treeSize(s.dir + "/" + path)
	return s.add(path, func(to string) error { return s.copy(path, info, to) })
}

// makeReadable lends jail the owner's rights that a command took from a file or a directory.
// To pass over it would keep half a package. If this fails, so does reading it.
func (s *save) makeReadable(path string, info fs.FileInfo) (restore func()) {
	needed := fs.FileMode(0o400)
	if info.IsDir() {
		needed = 0o500
	}
	isOrdinary := info.IsDir() || info.Mode().IsRegular()
	if !isOrdinary || info.Mode()&needed == needed {
		return func() {}
	}
	parent, err := s.upper.Open(filepath.Dir(path))
	if err != nil {
		return func() {}
	}
	defer parent.Close()
	// A command may still run, and put a link in its place.
	fd, err := unix.Openat(int(parent.(*os.File).Fd()), filepath.Base(path), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	opened := "/proc/self/fd/" + strconv.Itoa(fd)
	_ = os.Chmod(opened, info.Mode()|needed)
	return func() {
		_ = os.Chmod(opened, info.Mode())
		_ = unix.Close(fd)
	}
}

// stageDir makes a directory only if it is new, or has something to keep. An empty one
// would pass for a package once the host has deleted its own.
func (s *save) stageDir(path string, kept, lower fs.FileInfo, opaque bool) error {
	if kept != nil && !kept.IsDir() {
		s.delete(path)
		kept = nil
	}
	defer func(outer layer) { s.layer = outer }(s.layer)
	s.layer = s.within(path)
	if kept == nil && !isDir(lower) {
		if err := s.add(path, func(to string) error { return os.Mkdir(to, 0o755) }); err != nil {
			return err
		}
	}
	before := len(s.staged)
	if err := s.stageChildren(path, opaque || overlay.IsOpaque(s.upper, path)); err != nil {
		return err
	}
	isChanged := len(s.staged) > before
	if s.environment(path) != path || !isChanged {
		return nil
	}
	return os.WriteFile(s.files+"/"+path+"/"+baseFile, []byte(s.saver.base(path)), 0o644)
}

func isDir(info fs.FileInfo) bool { return info != nil && info.IsDir() }

// stageDeletion deletes what was kept. The host's entry comes back, but for one inside an
// environment: there an upgraded package must not be mixed with the old one.
func (s *save) stageDeletion(path string) error {
	environment := s.environment(path)
	if _, lower := s.lower(path); lower == nil || environment == "" || environment == path {
		s.delete(path)
		return nil
	}
	if paths.Type(s.dir+"/"+path) == unix.DT_CHR {
		return nil
	}
	s.growth -= treeSize(s.dir + "/" + path)
	return s.add(path, func(to string) error { return unix.Mknod(to, unix.S_IFCHR, 0) })
}

func (s *save) delete(path string) {
	if size := treeSize(s.dir + "/" + path); size > 0 && !paths.WithinAny(path, s.deleted[max(len(s.deleted)-1, 0):]) {
		s.deleted, s.growth = append(s.deleted, path), s.growth-size
	}
}

// add stages one entry, which create makes.
func (s *save) add(path string, create func(to string) error) error {
	to := s.files + "/" + path
	err := create(to)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(to), 0o755); err == nil {
			err = create(to)
		}
	}
	if err != nil {
		return err
	}
	size := treeSize(to)
	s.staged, s.growth, s.room = append(s.staged, path), s.growth+size, s.room-size
	if s.room < 0 {
		return errOverLimit
	}
	return nil
}

// summary returns that of the layer once the save is made.
func (s *save) summary() summary {
	now := s.readSummary()
	now.size = max(now.size+s.growth, 0)
	deleted := map[string]bool{}
	for _, path := range s.deleted {
		deleted[path] = true
	}
	now.watched = slices.DeleteFunc(now.watched, func(path string) bool {
		for path != "." && !deleted[path] {
			path = filepath.Dir(path)
		}
		return path != "."
	})
	for _, path := range s.staged {
		now.watch(s.cache, path, paths.Type(s.files+"/"+path) == unix.DT_DIR)
	}
	return now
}

// isWorthKeeping rules out sockets and the like, and in most caches the links out of them.
func (s *save) isWorthKeeping(path string, info fs.FileInfo) bool {
	if info.Mode().Type() != fs.ModeSymlink {
		return info.Mode().IsRegular()
	}
	target, _ := fs.ReadLink(s.upper, path)
	host := s.saver.below[len(s.saver.below)-1]
	return s.links || paths.Within(filepath.Clean(paths.From(filepath.Dir(host+"/"+path), target)), host)
}

// isOutdated reports whether the host wrote a file after the command did.
func (s *save) isOutdated(path string, info fs.FileInfo) bool {
	return s.environment(path) == "" && !s.isFixed(path) && s.changedBelow(path) >= changeTime(info)
}

func sameFile(a, b fs.FileInfo) bool {
	return a.Mode().IsRegular() && a.Mode() == b.Mode() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// sameContent tells a file that was only touched, as Go does to each entry that it uses,
// and that overlayfs has therefore copied.
func (s *save) sameContent(path string, info fs.FileInfo, lowerPath string, lower fs.FileInfo) bool {
	if lower == nil || !info.Mode().IsRegular() || lower.Mode() != info.Mode() || lower.Size() != info.Size() {
		return false
	}
	ours, err := s.upper.Open(path)
	if err != nil {
		return false
	}
	defer ours.Close()
	theirs, err := paths.Open(lowerPath)
	if err != nil {
		return false
	}
	defer theirs.Close()
	const chunk = 1 << 16
	a, b := make([]byte, min(chunk, info.Size()+1)), make([]byte, min(chunk, info.Size()+1))
	for {
		n, err := io.ReadFull(ours, a)
		m, _ := io.ReadFull(theirs, b)
		if same := bytes.Equal(a[:n], b[:m]); !same || err != nil {
			return same
		}
	}
}

// copy copies a link or a file.
func (s *save) copy(path string, info fs.FileInfo, to string) error {
	if target, err := fs.ReadLink(s.upper, path); err == nil {
		return os.Symlink(target, to)
	}
	source, err := s.upper.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	err = sparse.Copy(file, source.(*os.File), info.Size())
	return cmp.Or(err, file.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// sqliteFiles are the endings of the files that make one SQLite database.
var sqliteFiles = []string{"", "-wal", "-shm", "-journal"}

// companions returns the files that are good only together with a path, which is among them.
func companions(path string) (all []string) {
	stem, ending, _ := strings.Cut(path, ".db")
	if stem == path || !slices.Contains(sqliteFiles, ending) {
		return []string{path}
	}
	for _, ending := range sqliteFiles {
		all = append(all, stem+".db"+ending)
	}
	return all
}
