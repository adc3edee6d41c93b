package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
)

// A manifest is a line of JSON with its Info, the snapshot in the order of encode, and a
// CRC of both. A number has 8 bytes, and a text or a list starts with its length in 4.
const maxManifest = 256 << 20

var errDamaged = errors.New("it is damaged")

type encoder []byte

func (w *encoder) small(n uint32) { *w = binary.LittleEndian.AppendUint32(*w, n) }
func (w *encoder) number(n int64) { *w = binary.LittleEndian.AppendUint64(*w, uint64(n)) }

func (w *encoder) text(s string) {
	w.small(uint32(len(s)))
	*w = append(*w, s...)
}

func (w *encoder) flag(on bool) {
	var b byte
	if on {
		b = 1
	}
	*w = append(*w, b)
}

func (w *encoder) texts(list []string) {
	w.small(uint32(len(list)))
	for _, s := range list {
		w.text(s)
	}
}

func (w *encoder) stamp(s index.Stamp) {
	for _, n := range [...]int64{s.Inode, s.Size, s.Changed, s.Modified} {
		w.number(n)
	}
}

func (w *encoder) entries(list []entry) {
	w.small(uint32(len(list)))
	for _, e := range list {
		w.text(e.name)
		w.text(e.data)
		w.stamp(e.stamp)
		w.small(e.mode | uint32(e.kind)<<16)
		w.small(e.uid)
		w.small(e.gid)
		w.flag(e.racy)
	}
}

func (s *snapshot) encode() []byte {
	line, _ := json.Marshal(s.Info) // it has only numbers, texts and a time
	const usualEntry = 128
	size := len(line)
	for _, f := range s.folders {
		size += usualEntry * (1 + len(f.entries))
	}
	w := append(append(make(encoder, 0, size), line...), '\n')
	w.entries(s.roots)
	w.texts(s.only)
	w.texts(s.protected)
	w.text(s.ignores)
	w.small(uint32(len(s.folders)))
	for dir, f := range s.folders {
		w.text(dir)
		w.text(f.gitignore)
		w.text(f.excludes)
		w.flag(f.isTree)
		w.stamp(f.stamp)
		w.number(int64(f.rulesSum))
		w.entries(f.entries)
	}
	w.texts(s.hidden)
	w.small(crc32.ChecksumIEEE(w))
	return w
}

// A decoder's texts share the memory of the manifest. Past its end it reads zeros.
type decoder struct {
	rest string
	bad  bool
}

func (r *decoder) take(n int) (s string) {
	if n > len(r.rest) {
		r.rest, r.bad = "", true
		return "\x00\x00\x00\x00"
	}
	s, r.rest = r.rest[:n], r.rest[n:]
	return s
}

func (r *decoder) small() uint32 {
	s := r.take(4)
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

func (r *decoder) number() int64 { return int64(r.small()) | int64(r.small())<<32 }
func (r *decoder) text() string  { return r.take(int(r.small())) }
func (r *decoder) flag() bool    { return r.take(1)[0] != 0 }

func (r *decoder) stamp() index.Stamp {
	return index.Stamp{Inode: r.number(), Size: r.number(), Changed: r.number(), Modified: r.number()}
}

// count reads the length of a list whose items take at least some bytes each.
func (r *decoder) count(least int) int {
	n := int(r.small())
	if n > len(r.rest)/least {
		r.bad = true
		return 0
	}
	return n
}

func (r *decoder) texts() (list []string) {
	for range r.count(4) {
		list = append(list, r.text())
	}
	return list
}

func (r *decoder) entries() []entry {
	const leastEntry = 53
	list := make([]entry, r.count(leastEntry))
	for i := range list {
		e := &list[i]
		e.name, e.data, e.stamp = r.text(), r.text(), r.stamp()
		mode := r.small()
		e.mode, e.kind = mode&directoryModes, kind(mode>>16)
		e.uid, e.gid, e.racy = r.small(), r.small(), r.flag()
	}
	return list
}

// decode accepts no path that leads out of the roots.
func decode(data []byte) (*snapshot, error) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errDamaged
	}
	line, rest, _ := strings.Cut(string(data[:end]), "\n")
	r, s := decoder{rest: rest}, new(snapshot)
	r.bad = json.Unmarshal([]byte(line), &s.Info) != nil
	s.roots, s.only, s.protected, s.ignores = r.entries(), r.texts(), r.texts(), r.text()
	const leastFolder = 57
	count, roots := r.count(leastFolder), s.rootPaths()
	s.folders = make(map[string]*folder, count)
	for range count {
		dir := r.text()
		f := &folder{gitignore: r.text(), excludes: r.text(), isTree: r.flag(), stamp: r.stamp(), rulesSum: uint64(r.number()), entries: r.entries()}
		if !isClean(dir) || !paths.WithinAny(dir, roots) || slices.ContainsFunc(f.entries, hasBadName) {
			return nil, errDamaged
		}
		s.folders[dir] = f
	}
	if r.rest != "" { // older manifests end here
		s.hidden = r.texts()
	}
	if r.bad || len(roots) == 0 || slices.ContainsFunc(roots, func(root string) bool { return s.folders[root] == nil }) {
		return nil, errDamaged
	}
	return s, nil
}

func isClean(path string) bool {
	return len(path) > 1 && filepath.IsAbs(path) && filepath.Clean(path) == path
}

func hasBadName(e entry) bool {
	return e.name == "" || e.name == "." || e.name == ".." || strings.IndexByte(e.name, '/') >= 0
}
