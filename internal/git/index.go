package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

func (r Repo) newHash() hash.Hash {
	if strings.EqualFold(Last(ownSettings(r.Common), "extensions.objectformat").Value, "sha256") {
		return sha256.New()
	}
	return sha1.New()
}

// ScanIndex yields the index's entries in the order of their names. It reports whether it
// read a sound index to its end, and whether that may be split over two files.
func (r Repo) ScanIndex(yield func(Entry) bool) (whole, split bool) {
	if r.GitDir == "" || !paths.Exists(r.GitDir+"/index") {
		return true, false
	}
	idSize := r.newHash().Size()
	read := func(name string, yield func(Entry) bool) (link []byte, whole bool) {
		file, err := paths.Open(r.GitDir + "/" + name)
		if err != nil {
			return nil, false
		}
		defer file.Close()
		link, whole = scanIndex(io.LimitReader(file, maxIndex), idSize, yield)
		info, err := file.Stat()
		return link, whole && err == nil && info.Size() <= maxIndex
	}
	if !maybeSplit(r.GitDir) {
		link, whole := read("index", yield)
		return whole && sharedName(link, idSize) == "", false
	}
	entries, whole := wholeIndex(read, idSize)
	slices.Values(entries)(yield)
	return whole, true
}

// maybeSplit reports whether a git folder may hold a shared index. The index
// itself says so only at its end.
func maybeSplit(gitDir string) bool {
	entries, complete := paths.List(gitDir, 256)
	return !complete || slices.ContainsFunc(entries, func(e paths.Entry) bool { return strings.HasPrefix(e.Name, sharedIndex) })
}

// Tracked returns the object ids, by absolute path, of the tracked files at or
// below the given absolute paths. It reads the index only as far as it must.
func (r Repo) Tracked(wanted ...string) map[string][]byte {
	return r.trackedIf(wanted, func(e Entry, name []byte) bool { return isWithin(e.Name, name) })
}

// Affecting is Tracked for the entries whose checkout would change what is at the given
// paths. It adds the links that stand in place of a directory above one, and omits submodules.
func (r Repo) Affecting(wanted ...string) map[string][]byte {
	return r.trackedIf(wanted, func(e Entry, name []byte) bool {
		isLinkAbove := e.IsLink() && isWithin(name, e.Name)
		isFileWithin := !e.Gitlink && isWithin(e.Name, name)
		return isLinkAbove || isFileWithin
	})
}

// IsLink reports whether the entry is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode == 0o120000 }

func isWithin(name, dir []byte) bool {
	rest, ok := bytes.CutPrefix(name, dir)
	endsName := len(rest) == 0 || rest[0] == '/'
	return ok && endsName
}

func (r Repo) trackedIf(wanted []string, matches func(e Entry, name []byte) bool) map[string][]byte {
	var names [][]byte
	var last []byte
	for _, path := range wanted {
		if name, ok := strings.CutPrefix(path, r.Tree+"/"); ok {
			names = append(names, []byte(name))
			if end := []byte(name + "0"); bytes.Compare(end, last) > 0 { // '0' follows '/'
				last = end
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	found := map[string][]byte{}
	r.ScanIndex(func(entry Entry) bool {
		for _, name := range names {
			if matches(entry, name) {
				found[r.Tree+"/"+string(entry.Name)] = bytes.Clone(entry.ID)
			}
		}
		return bytes.Compare(entry.Name, last) < 0
	})
	return found
}

// BlobID returns the id that git gives a file's content.
func (r Repo) BlobID(content []byte) []byte {
	h := r.newHash()
	fmt.Fprintf(h, "blob %d\x00%s", len(content), content)
	return h.Sum(nil)
}
