package state

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/homefiles"
)

// writtenFile has a line for each path: the path in quotes, Since, each of Spared in quotes,
// and first, with tabs between them. Its version is in its name.
const writtenFile = "written-v1"

// ErrDamaged says that Record dropped a damaged part of the record.
var ErrDamaged = errors.New("jail's record of what runs could write was damaged, and is now repaired; try again")

// A Writable is a real path that commands could write.
type Writable struct {
	Path string
	// Since is when the first could. What is older is the user's. It
	// is zero for a workspace, which may have come from anyone.
	Since filetime.Moment
	// Spared lists the user's settings in it that every one of those runs covered.
	Spared []string

	// first is when it was recorded, even if it is a workspace.
	first filetime.Moment
}

// Written is the record of all that commands could ever write.
type Written struct {
	home string
	// files are where the record may be. The first is in the home whatever
	// XDG_STATE_HOME says, as that variable could lead to a forged one.
	files  []string
	byPath map[string]Writable
	// enclosing is a repository that counts as written without an entry.
	enclosing string
	// unread says why a file that exists could not be read.
	unread error
	// damaged lists the files with a line that makes no sense.
	damaged []string
}

// ReadWritten reads the record. One that is missing is empty.
func ReadWritten(getenv func(string) string) *Written {
	w := &Written{home: Home(getenv), byPath: map[string]Writable{}}
	for _, dir := range slices.Compact([]string{stateFolder.usual(getenv), stateFolder.named(getenv)}) {
		if dir != "" {
			w.files = append(w.files, filepath.Join(dir, writtenFile))
		}
	}
	for _, file := range w.files {
		w.read(file)
	}
	return w
}

func (w *Written) read(file string) {
	if paths.Type(file) != unix.DT_REG && !isLocked(filepath.Dir(file)) {
		return
	}
	content, err := os.ReadFile(file)
	w.unread = cmp.Or(w.unread, err)
	for line := range strings.Lines(string(content)) {
		quoted, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
		since, spared, _ := strings.Cut(rest, "\t")
		var entry Writable
		entry.Path, _ = strconv.Unquote(quoted)
		entry.Since, entry.first = parseMoment(since), parseMoment(since)
		for field := range strings.SplitSeq(spared, "\t") {
			if path, _ := strconv.Unquote(field); path != "" {
				entry.Spared = append(entry.Spared, path)
			} else if field != "" {
				entry.first = parseMoment(field)
			}
		}
		if filepath.IsAbs(entry.Path) {
			w.add(entry)
		} else if !slices.Contains(w.damaged, file) {
			w.damaged = append(w.damaged, file)
		}
	}
}

// isLocked reports whether a directory is the user's, but may not be entered.
func isLocked(dir string) bool {
	info := paths.Disk.Lstat(dir)
	return info.Err == nil && int(info.UID) == os.Geteuid() && errors.Is(unix.Access(dir, unix.X_OK), unix.EACCES)
}

// Unread says why a part of the record could not be read, or is nil.
func (w *Written) Unread() error { return w.unread }

// parseMoment gives zero for a damaged one, which trusts nothing.
func parseMoment(text string) filetime.Moment {
	nanoseconds, _ := strconv.ParseInt(text, 10, 64)
	return filetime.Moment(nanoseconds)
}

// add merges an entry into those in memory, and reports whether it says anything new.
func (w *Written) add(entry Writable) (changed bool) {
	old, known := w.byPath[entry.Path]
	if known {
		entry.Since, entry.first = min(entry.Since, old.Since), min(entry.first, old.first)
		entry.Spared = slices.DeleteFunc(slices.Clone(old.Spared), func(path string) bool { return !slices.Contains(entry.Spared, path) })
	}
	w.byPath[entry.Path] = entry
	return !known || entry.Since != old.Since || len(entry.Spared) != len(old.Spared)
}

// Record adds entries on disk. It writes only if one of them is new, and then drops
// the paths that are gone. It fails if a part of the record could not be read, and once with ErrDamaged.
func (w *Written) Record(entries []Writable) (err error) {
	lacking := w.unread
	for _, file := range w.damaged {
		lacking = cmp.Or(lacking, addTo(file, nil), ErrDamaged)
	}
	w.damaged = nil
	entries = w.dated(entries)
	known, changed := Written{byPath: map[string]Writable{}}, false
	for _, entry := range entries {
		if old, ok := w.byPath[entry.Path]; ok {
			known.add(old)
		}
		changed = known.add(entry) || changed
	}
	if !changed {
		return lacking
	}
	for _, file := range w.files {
		if err = addTo(file, entries); err == nil {
			break
		}
	}
	return cmp.Or(err, lacking)
}

// dated moves each Since back to the first record below it. A command can move a folder out
// of that place, and what earlier ones made in the folder keeps its times.
func (w *Written) dated(entries []Writable) (dated []Writable) {
	now := filetime.Now()
	for _, entry := range entries {
		if _, known := w.byPath[entry.Path]; !known && entry.Since != 0 {
			for _, inner := range w.byPath {
				if paths.Within(inner.Path, entry.Path) {
					entry.Since = min(entry.Since, inner.first)
				}
			}
		}
		entry.first = cmp.Or(entry.Since, now)
		dated = append(dated, entry)
	}
	return dated
}

func addTo(file string, entries []Writable) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(file+".lock", os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) // without locks, most of a record beats none
	stored := Written{byPath: map[string]Writable{}}
	stored.read(file)
	if stored.unread != nil { // a new file would forget it all
		return stored.unread
	}
	maps.DeleteFunc(stored.byPath, func(path string, _ Writable) bool { return errors.Is(paths.Disk.Lstat(path).Err, unix.ENOENT) })
	for _, entry := range entries {
		stored.add(entry)
	}
	var lines []byte
	for _, path := range slices.Sorted(maps.Keys(stored.byPath)) {
		lines = append(strconv.AppendQuote(lines, path), '\t')
		lines = strconv.AppendInt(lines, int64(stored.byPath[path].Since), 10)
		for _, spared := range stored.byPath[path].Spared {
			lines = strconv.AppendQuote(append(lines, '\t'), spared)
		}
		lines = append(strconv.AppendInt(append(lines, '\t'), int64(stored.byPath[path].first), 10), '\n')
	}
	return WriteRecord(file, lines)
}

// Around returns the nearest recorded path in which a command could have written the
// file or link at a real path, or something in the directory there. It is "" if none could.
func (w *Written) Around(path string) string {
	for dir := path; filepath.IsAbs(dir); dir = paths.Parent(dir) {
		entry, ok := w.byPath[dir]
		ok = ok || dir == w.enclosing
		if ok && !paths.WithinAny(path, entry.Spared) && !unchangedSince(path, entry.Since) {
			return dir
		}
		if dir == "/" {
			break
		}
	}
	return ""
}

// Holds reports whether Around finds a path.
func (w *Written) Holds(path string) bool { return w.Around(path) != "" }

// unchangedSince is for files and links. A directory's time says nothing about the files in it.
func unchangedSince(path string, since filetime.Moment) bool {
	fileType := paths.Type(path)
	return since != 0 && fileType != unix.DT_UNKNOWN && fileType != unix.DT_DIR && !since.Changed(path)
}

// Escapes reports whether a path leaves a recorded directory by a link that a command
// could have made there.
func (w *Written) Escapes(found paths.Resolved) bool {
	return slices.ContainsFunc(found.Links, func(link paths.Link) bool {
		dir := w.Around(link.Path)
		return dir != "" && !paths.Within(found.Path, dir)
	})
}

// Shaped returns the recorded path from which a command could have decided what an
// absolute path holds: by writing it, or a link on the way. Every run protects the
// user's settings in their usual places, wherever those lead.
func (w *Written) Shaped(path string) (dir string) {
	if w == nil || !filepath.IsAbs(path) {
		return ""
	}
	below, inHome := strings.CutPrefix(path, w.home+"/")
	if inHome && path == filepath.Clean(path) && paths.WithinAny(below, homefiles.Settings) {
		return ""
	}
	found := paths.Resolve(path)
	for _, link := range found.Links {
		dir = cmp.Or(dir, w.Around(link.Path))
	}
	return cmp.Or(dir, w.Around(found.Path))
}

// Touched reports whether a command could have written a path or anything below it. It
// may walk the whole tree.
func (w *Written) Touched(path string) bool {
	found := paths.Resolve(path)
	throughLink := slices.ContainsFunc(found.Links, func(link paths.Link) bool { return w.Holds(link.Path) })
	if throughLink || paths.Within(found.Path, w.enclosing) {
		return true
	}
	for _, entry := range w.byPath {
		if paths.Within(found.Path, entry.Path) && entry.Since.ChangedBelow(found.Path) {
			return true
		}
		if paths.Within(entry.Path, found.Path) && entry.Since.ChangedBelow(entry.Path) {
			return true
		}
	}
	return false
}

// Repository returns the outermost work tree that holds a real path but not the home, or "".
func Repository(path, home string) (tree string) {
	for dir := path; len(dir) > 1 && !paths.Within(home, dir); dir = paths.Parent(dir) {
		if paths.Exists(dir + "/.git") {
			tree = dir
		}
	}
	return tree
}

// AssumeAround counts the repository around a workspace as written. A command can make
// a nested repository, so it may have had the outer one, with or without a record.
func (w *Written) AssumeAround(workspace string) {
	if workspace != "" {
		w.enclosing = Repository(paths.Parent(workspace), paths.Resolve(w.home).Path)
	}
}
