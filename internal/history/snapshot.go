package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// The bounds of a snapshot.
const (
	maxFiles   = 100_000
	maxBytes   = 64 << 20
	maxRetries = 8
)

// prunableHeads stay behind when git gc removes the commits that they name.
var prunableHeads = []string{"ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD"}

// A snapshot holds the files in which a repository names its tips.
type snapshot struct {
	// dir is the open git folder at path, or -1. Other paths start from it.
	path string
	dir  int
	// top holds the names of its entries.
	top map[string]bool

	// texts have ids at the starts of their lines. tables are reftables.
	texts, tables [][]byte
	// kept holds the texts but for those of the prunableHeads.
	kept [][]byte
	// cuts lists, sorted, the commits at which a shallow history ends.
	cuts   []string
	digest [sha256.Size]byte
	size   int
	// complete says that git can find no tip elsewhere.
	complete bool
	// raced says that a file went between its listing and its reading.
	raced bool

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

// takeSnapshot starts again if git, on the host or in another run, removes a ref or a lock meanwhile.
func takeSnapshot(common string) *snapshot {
	s := readSnapshot(common)
	for retries := 0; s.raced && retries < maxRetries; retries++ {
		s.close()
		s = readSnapshot(common)
	}
	return s
}

func readSnapshot(common string) *snapshot {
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
func (s *snapshot) tips() map[string]bool { return s.tipsIn(s.texts) }

// keptTips leaves out those that only the prunableHeads name.
func (s *snapshot) keptTips() map[string]bool { return s.tipsIn(s.kept) }

func (s *snapshot) tipsIn(texts [][]byte) map[string]bool {
	tips := map[string]bool{}
	for _, text := range texts {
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
	entries := s.list(dir)
	if common {
		s.top = make(map[string]bool, len(entries))
		for _, entry := range entries {
			s.top[entry.Name] = true
		}
	}
	for _, entry := range entries {
		switch name, path := entry.Name, dir+"/"+entry.Name; {
		case name == "packed-refs":
			s.addText(path)
			s.addPackedTwins(s.texts[len(s.texts)-1])
		case strings.HasSuffix(name, "HEAD"): // MERGE_HEAD is the next commit's parent
			s.addText(path)
		case name == "refs":
			s.addRefs(path)
		case name == "reftable":
			s.addTables(path)
		case name == "shallow" && common:
			s.cuts = git.LineIDs(s.read(path))
			slices.Sort(s.cuts)
		case name == "logs" && common:
			s.addStashLog(path + "/refs/stash")
		case name == "worktrees" && common:
			for _, worktree := range s.list(path) {
				s.addGitDir(path+"/"+worktree.Name, false)
			}
		case entry.Type != unix.DT_DIR && mayNameRef(name):
			s.addIfRef(path)
		}
	}
}

func (s *snapshot) addRefs(dir string) {
	for _, entry := range s.list(dir) {
		if entry.Type == unix.DT_DIR {
			s.addRefs(dir + "/" + entry.Name)
		} else {
			s.addText(dir + "/" + entry.Name)
			s.addTwin(strings.TrimPrefix(dir, "./") + "/" + entry.Name)
		}
	}
}

// mayNameRef is false for the files at the top of a git directory that git uses for something else.
func mayNameRef(name string) bool {
	isGits := slices.Contains([]string{"index", "config", "description", "gitdir", "commondir"}, name)
	return !isGits && !strings.HasSuffix(name, "MSG") && !strings.HasSuffix(name, ".lock")
}

// addTwin adds the files that git prefers to a ref: it reads origin/main from .git/origin/main, if that exists.
func (s *snapshot) addTwin(ref string) {
	short, isRef := strings.CutPrefix(ref, "refs/")
	if !isRef {
		return
	}
	_, shorter, _ := strings.Cut(short, "/")
	for _, name := range []string{short, shorter} {
		first, _, isBelow := strings.Cut(name, "/")
		if isBelow && s.top[first] && filepath.IsLocal(name) {
			s.addIfRef(name)
		}
	}
}

func (s *snapshot) addPackedTwins(packed []byte) {
	for line := range strings.Lines(string(packed)) {
		_, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		s.addTwin(ref)
	}
}

// addIfRef adds a file outside refs if it starts as a ref does. Git takes any such file for one.
func (s *snapshot) addIfRef(file string) {
	stamp, ok := s.stampAt(file)
	s.stamps[file] = stamp
	s.reusable = s.reusable && ok && paths.Type(s.path+"/"+file) != unix.DT_LNK
	opened, err := paths.Open(s.path + "/" + file)
	if err != nil {
		s.complete = s.complete && !errors.Is(err, unix.EACCES)
		return
	}
	defer opened.Close()
	var stat unix.Stat_t
	_ = unix.Fstat(int(opened.Fd()), &stat) // it is open
	s.noteChangeTime(stat.Ctim)
	n, _ := opened.Read(s.buffer[:2*sha256.Size+1])
	line, _, _ := bytes.Cut(s.buffer[:n], []byte("\n"))
	if len(git.LineIDs(line)) > 0 || bytes.HasPrefix(line, []byte("ref:")) {
		s.addText(file)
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
	if strings.Contains(file, "/refs/") || !slices.Contains(prunableHeads, filepath.Base(file)) {
		s.kept = append(s.kept, text)
	}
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
		s.raced = s.raced || errors.Is(err, unix.ENOENT)
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != fileType {
		return
	}
	s.stamps[path] = index.StampIn(&stat)
	s.noteChangeTime(stat.Ctim)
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

// noteChangeTime rules out reuse if a file could still change and keep its stamp.
func (s *snapshot) noteChangeTime(changed unix.Timespec) {
	s.reusable = s.reusable && s.taken.Sub(time.Unix(changed.Unix())) > tick(changed)
}

// tick returns how long after one change a file can change again and keep its time.
func tick(changed unix.Timespec) time.Duration {
	if changed.Nsec == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}
