package history

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// The bounds of a snapshot.
const (
	maxFiles = 100_000
	maxBytes = 64 << 20
)

// A snapshot holds the files in which a repository names its tips.
type snapshot struct {
	// dir is the open git folder at path, or -1. Other paths start from it.
	path string
	dir  int

	// texts have ids at the starts of their lines. tables are reftables.
	texts, tables [][]byte
	digest        [sha256.Size]byte
	size          int
	// complete says that git can find no tip elsewhere.
	complete bool

	// stamps holds all that was read, by path. reusable says that any later change
	// will show in them.
	stamps   map[string]index.Stamp
	reusable bool
	taken    time.Time

	buffer [8192]byte
}

// Tips returns the ids that a repository's refs, HEADs and stashes name now.
func Tips(repo git.Repo) map[string]bool {
	s := takeSnapshot(repo.Common)
	defer s.close()
	return s.tips()
}

func takeSnapshot(common string) *snapshot {
	s := &snapshot{path: common, complete: true, reusable: true, stamps: map[string]index.Stamp{}, taken: time.Now()}
	s.dir, _ = unix.Open(common, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	s.addGitDir(".", true)
	hash := sha256.New()
	for _, content := range slices.Concat(s.texts, s.tables) {
		hash.Write(binary.AppendUvarint(nil, uint64(len(content))))
		hash.Write(content)
	}
	hash.Sum(s.digest[:0])
	return s
}

// close frees a snapshot, which may be nil.
func (s *snapshot) close() {
	if s != nil && s.dir >= 0 {
		unix.Close(s.dir)
	}
}

// stillHolds reports whether a new snapshot would be the same. s may be nil.
func (s *snapshot) stillHolds() bool {
	if s == nil || !s.reusable || !s.complete {
		return false
	}
	for path, old := range s.stamps {
		if path == "." { // another folder may have taken its place
			path = s.path
		}
		if now, ok := s.stampAt(path); !ok || now != old {
			return false
		}
	}
	return true
}

// stampAt returns the zero stamp where there is nothing.
func (s *snapshot) stampAt(path string) (_ index.Stamp, ok bool) {
	var stat unix.Stat_t
	err := unix.Fstatat(s.dir, path, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return index.StampIn(&stat), err == nil || errors.Is(err, unix.ENOENT)
}

// tips returns the ids that the snapshot names.
func (s *snapshot) tips() map[string]bool {
	tips := map[string]bool{}
	for _, text := range s.texts {
		for _, id := range git.LineIDs(text) {
			tips[id] = true
		}
	}
	for _, table := range s.tables {
		ids, ok := git.ReftableIDs(table)
		s.complete = s.complete && ok
		for _, id := range ids {
			tips[id] = true
		}
	}
	return tips
}

func (s *snapshot) addGitDir(dir string, common bool) {
	for _, entry := range s.list(dir) {
		switch name, path := entry.Name, dir+"/"+entry.Name; {
		case name == "packed-refs", strings.HasSuffix(name, "HEAD"): // MERGE_HEAD is the next commit's parent
			s.addText(path)
		case name == "refs":
			s.addRefs(path)
		case name == "reftable":
			s.addTables(path)
		case name == "logs" && common:
			s.addStashLog(path + "/refs/stash")
		case name == "worktrees" && common:
			for _, worktree := range s.list(path) {
				s.addGitDir(path+"/"+worktree.Name, false)
			}
		}
	}
}

func (s *snapshot) addRefs(dir string) {
	for _, entry := range s.list(dir) {
		if entry.Type == unix.DT_DIR {
			s.addRefs(dir + "/" + entry.Name)
		} else {
			s.addText(dir + "/" + entry.Name)
		}
	}
}

// addStashLog adds the only record of every stash but the last.
func (s *snapshot) addStashLog(file string) {
	if now, ok := s.stampAt(file); ok && now == (index.Stamp{}) {
		s.stamps[file] = now
	} else {
		s.addText(file)
	}
}

func (s *snapshot) addTables(dir string) {
	for name := range strings.Lines(string(s.read(dir + "/tables.list"))) {
		if strings.Contains(name, "/") {
			s.complete = false
			return
		}
		s.tables = append(s.tables, s.read(dir+"/"+strings.TrimSuffix(name, "\n")))
	}
}

func (s *snapshot) addText(file string) {
	text := s.read(file)
	s.texts = append(s.texts, text)
	// Git follows a symbolic ref to any file in its folder.
	if target, symbolic := strings.CutPrefix(string(text[:min(len(text), 64)]), "ref:"); symbolic {
		s.complete = s.complete && strings.HasPrefix(strings.TrimSpace(target), "refs/")
	}
}

// list returns a directory's entries, sorted by name.
func (s *snapshot) list(dir string) (entries []paths.Entry) {
	s.consume(dir, unix.S_IFDIR, unix.Getdents, func(records []byte) {
		paths.EachEntry(records, func(entry paths.Entry, _ uint64) {
			if entry.Type == unix.DT_UNKNOWN {
				entry.Type = paths.Type(s.path + "/" + dir + "/" + entry.Name)
			}
			entries = append(entries, entry)
		})
	})
	slices.SortFunc(entries, func(a, b paths.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

func (s *snapshot) read(file string) (content []byte) {
	s.consume(file, unix.S_IFREG, unix.Read, func(data []byte) {
		if content == nil {
			content = make([]byte, 0, min(s.stamps[file].Size, maxBytes))
		}
		content = append(content, data...)
	})
	return content
}

// consume stamps what is at path, and passes all that read gets from it to use. Any
// failure, a link or another type of file leaves the snapshot incomplete.
func (s *snapshot) consume(path string, fileType uint32, read func(int, []byte) (int, error), use func([]byte)) {
	wasComplete := s.complete
	s.complete = false
	if len(s.stamps) >= maxFiles {
		return
	}
	fd, err := unix.Openat(s.dir, path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != fileType {
		return
	}
	s.stamps[path] = index.StampIn(&stat)
	s.reusable = s.reusable && !filetime.MissesWrites(s.path, stat.Dev)
	s.reusable = s.reusable && s.taken.Sub(time.Unix(stat.Ctim.Unix())) > tick(stat.Ctim)
	for s.size < maxBytes {
		n, err := read(fd, s.buffer[:])
		if n <= 0 {
			s.complete = wasComplete && err == nil
			return
		}
		s.size += n
		use(s.buffer[:n])
	}
}

// tick returns how long after one change a file can change again and keep its time.
func tick(changed unix.Timespec) time.Duration {
	if changed.Nsec == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}
