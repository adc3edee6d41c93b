package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/state"
)

// A stored record is its header, and then each fact's letter and path, and its value, with
// a NUL after both. An empty path ends it. The first version had neither values nor that end.
const (
	knownHeader      = "jail known paths 2\n"
	firstKnownHeader = "jail known paths 1\n"
)

// The kinds of fact. Each but suspected and wasHidden lets jail cover less.
const (
	made            = "m" // a work tree that a run made, with its git directory; or a bare repository
	cloned          = "c" // settings that came with such a work tree, with their signature
	commandsOwn     = "o" // a confidential file that a command wrote, with that version
	vouched         = "v" // one that the user tracks, with a digest of the tokens in it
	commandsContent = "d" // the digest of one that an agent or a reviewed command wrote
	suspected       = "h" // one that a command may have added to git's index; or a folder, for all in it
	wasHidden       = "w" // one that a run hid, with that version
	usersOwn        = "u" // the digest of a protected file that the user had, and git took away
	restored        = "r" // what the user put back from the held files, with the time and a digest of its content
	lendsObjects    = "a" // another repository's objects that the user's clone borrows, with the identity of that clone
	toldKilled      = "k" // the marker of a killed run around this folder, which a run here has told of
	rescuerMerged   = "j" // a config file, with its mergedVersion and its change time before that merge
)

// The reasons to cover more, each with its proofOf.
const (
	searched      = "f" // a folder in a skipped one, where something was covered
	usersGitDir   = "g" // a git directory that is not named .git and was covered
	linkedName    = "s" // a secret or instruction file's name, or its folder's, that leads on through a link
	linkedSetting = "l" // a protected path that does
	namesBeside   = "n" // a work tree whose git settings name a path outside it
)

// everywhere owns the facts that hold in whichever workspace a path turns up.
const everywhere = "*"

// maxFacts bounds the facts of one kind that are about no file on the disk.
const maxFacts = 4096

// known holds what only earlier runs can tell, in one record for each workspace or repository.
type known struct {
	stateDir string
	// records holds values by owner, and then by letter and path. unsaved holds the new ones.
	records, unsaved map[string]map[string]string
	// failure says why the last save left some unsaved.
	failure error
	// unread says why a record that may exist could not be read.
	unread error
}

func newKnown(stateDir string) *known {
	return &known{stateDir: stateDir, records: map[string]map[string]string{}, unsaved: map[string]map[string]string{}}
}

func (k *known) record(owner string) map[string]string {
	if k.records[owner] == nil {
		facts, err := k.load(owner)
		k.records[owner], k.unread = facts, cmp.Or(k.unread, err)
	}
	return k.records[owner]
}

func (k *known) folderOf(owner string) string {
	if owner == everywhere {
		return filepath.Join(k.stateDir, "everywhere")
	}
	return filepath.Join(k.stateDir, "workspaces", state.Key(owner))
}

func (k *known) makeFolder(owner string) error {
	if owner == everywhere {
		return os.MkdirAll(k.folderOf(owner), 0o700)
	}
	_, err := Store{k.stateDir, owner}.folder("workspaces")
	return err
}

// Unread says why what earlier runs found could not be read, or is nil.
func (v *View) Unread() error { return v.known.unread }

// load suspects all that belongs to the owner of a damaged or unreadable record.
func (k *known) load(owner string) (map[string]string, error) {
	facts := map[string]string{}
	if k.stateDir == "" || owner == "" {
		return facts, nil
	}
	content, err := os.ReadFile(k.folderOf(owner) + "/known")
	if errors.Is(err, unix.EACCES) && paths.Exists(k.stateDir) {
		return map[string]string{suspected + owner: ""}, err
	}
	if first, ok := strings.CutPrefix(string(content), firstKnownHeader); ok {
		for key := range strings.SplitSeq(first, "\x00") {
			if len(key) > 1 && key[1] == '/' {
				facts[key] = ""
			}
		}
		return facts, nil
	}
	rest, ok := strings.CutPrefix(string(content), knownHeader)
	for ok && rest != "\x00" {
		var key string
		key, rest, _ = strings.Cut(rest, "\x00")
		facts[key], rest, ok = strings.Cut(rest, "\x00")
		ok = ok && len(key) > 1
	}
	if !ok && !os.IsNotExist(err) {
		return map[string]string{suspected + owner: ""}, nil
	}
	return facts, nil
}

func (k *known) get(owner, kind, path string) (value string, ok bool) {
	value, ok = k.record(owner)[kind+path]
	return value, ok
}

func (k *known) list(owner, kind string) (found []string) {
	for key := range k.record(owner) {
		if path, ok := strings.CutPrefix(key, kind); ok {
			found = append(found, path)
		}
	}
	slices.Sort(found)
	return found
}

func (k *known) has(owner, kind string) bool {
	for key := range k.record(owner) {
		if strings.HasPrefix(key, kind) {
			return true
		}
	}
	return false
}

func (k *known) set(owner, kind, path, value string) {
	if old, ok := k.get(owner, kind, path); ok && old == value {
		return
	}
	if k.unsaved[owner] == nil {
		k.unsaved[owner] = map[string]string{}
	}
	k.record(owner)[kind+path], k.unsaved[owner][kind+path] = value, value
}

func (k *known) suspect(owner, path string) {
	k.set(owner, suspected, path, "")
	delete(k.record(owner), vouched+path)
}

// suspectUnvouched is for an index that commands may have changed unseen.
func (k *known) suspectUnvouched(tree string, files iter.Seq[string]) {
	for name := range files {
		if _, ok := k.get(tree, vouched, tree+"/"+name); !ok || k.hid(tree+"/"+name) {
			k.suspect(tree, tree+"/"+name)
		}
	}
}

// DistrustIndex is for the entries of an index that a command wrote, before it reaches the host.
func DistrustIndex(stateDir, tree string, entries []git.Entry) error {
	k := newKnown(stateDir)
	k.suspectUnvouched(tree, func(yield func(string) bool) {
		for _, e := range entries {
			if names.Secrecy(string(e.Name)).Confidential() && !yield(string(e.Name)) {
				return
			}
		}
	})
	k.save()
	if k.failure != nil {
		return fmt.Errorf("cannot record in %s that a command wrote git's index: %w", stateDir, explain.Innermost(k.failure))
	}
	return nil
}

// NoteContent is for what is about to reach the host from a command or an agent, other than
// through a sandbox. While the file has that content, it is no secret from them.
func NoteContent(stateDir, workspace, path string, content []byte) {
	if names.Secrecy(path).Confidential() {
		k := newKnown(stateDir)
		k.set(workspace, commandsContent, contentDigest(path, content), "")
		k.save()
	}
}

func contentDigest(path string, content []byte) string {
	return fmt.Sprintf("/%x", sha256.Sum256(append([]byte(path+"\x00"), content...)))
}

func (k *known) noteHidden(file string) {
	k.set(everywhere, wasHidden, file, formatStamp(index.StampOf(file)))
}

// hid reports whether a run hid what a file holds now.
func (k *known) hid(file string) bool {
	version, ok := k.get(everywhere, wasHidden, file)
	if !ok {
		return false
	}
	now := index.StampOf(file)
	return now.Size > 0 && version == formatStamp(now)
}

func (k *known) isSuspect(owner, path string) bool {
	_, itself := k.get(owner, suspected, path)
	_, all := k.get(owner, suspected, owner)
	return itself || all
}

// save merges the new facts into the stored records, and forgets what it has read. What it
// cannot store waits for the next save. Without a place for it, runs go by what a scan alone finds.
func (k *known) save() {
	k.failure = nil
	for owner, facts := range k.unsaved {
		if owner != "" && k.stateDir != "" {
			if err := k.merge(owner, facts); err != nil {
				k.failure = err
				continue
			}
		}
		delete(k.unsaved, owner)
	}
	clear(k.records)
}

func (k *known) merge(owner string, newer map[string]string) error {
	if err := k.makeFolder(owner); err != nil {
		return err
	}
	dir := k.folderOf(owner)
	if lock, err := os.Open(dir); err == nil {
		defer lock.Close()
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX)
	}
	facts, err := k.load(owner)
	if err != nil { // a new file would forget it all
		return err
	}
	counts := map[string]int{}
	maps.Copy(facts, newer)
	for key := range facts {
		counts[key[:1]]++
		if key[:1] == suspected {
			delete(facts, vouched+key[1:])
		}
	}
	if counts[suspected] > maxFacts {
		facts[suspected+owner] = ""
	}
	text := []byte(knownHeader)
	for _, key := range slices.Sorted(maps.Keys(facts)) {
		kind, path := key[:1], key[1:]
		err := paths.Disk.Lstat(path).Err
		keep := !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) // a command can lock the folder above
		if kind == suspected || kind == usersOwn || kind == commandsContent || kind == restored {
			keep = counts[kind] <= maxFacts || path == owner
		}
		if kind == linkedName || kind == linkedSetting { // it may lead to a missing file
			keep = errors.Is(err, unix.EACCES) || proofOf(&paths.Resolver{}, kind, path) == facts[key]
		}
		if keep {
			text = fmt.Appendf(text, "%s\x00%s\x00", key, facts[key])
		}
	}
	return state.WriteRecord(dir+"/known", append(text, 0))
}

func formatStamp(s index.Stamp) string { return fmt.Sprint(s.Inode, s.Size, s.Changed^s.Sum) }
