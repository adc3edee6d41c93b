package index

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/state"
)

// A stored tree is this line, its folders, its repositories and a checksum. The checksum
// takes in the root and the table of names, so that an index for others counts as damaged.
const header = "jail index 5\n"

// worthSaving is the least work, in folders, for which a tree is stored.
const worthSaving = 32

func checksum(t *tree, content []byte) uint32 {
	salt := names.Fingerprint() + t.root
	if t.isGitDir {
		salt += "/."
	}
	return crc32.Update(crc32.ChecksumIEEE([]byte(salt)), crc32.IEEETable, content)
}

// Save stores the trees that the next start would spend much time on. Each folder goes
// with its stamp, so an older index is as right as a newer one.
func (x *Index) Save() {
	for _, t := range x.trees {
		if x.stateDir == "" || t.work < worthSaving+len(t.walked)/64 {
			continue
		}
		if dir, err := state.MakeWorkspaceFolder(x.stateDir+"/workspaces", t.root); err == nil {
			_ = state.Writer{NoSync: true}.WriteFile(dir+"/"+t.fileName(), t.encode(), 0o600) // else it is built again
		}
		t.work = 0
	}
}

// fileName keeps the two extents of a root apart, so that runs of each kind find theirs.
func (k treeKind) fileName() string {
	if k.isReadOnly {
		return "index-read-only"
	}
	return "index"
}

func (t *tree) encode() []byte {
	out := encoder(header)
	out.number(len(t.walked))
	for _, f := range t.walked {
		stamp := f.stamp
		if f.locked || f.stale {
			stamp = unknown
		}
		out.text(f.path)
		out.stamp(stamp)
		out.text(f.entries)
	}
	for _, r := range t.repos {
		if !r.Whole || !paths.Exists(r.GitDir) {
			continue
		}
		out.list([]string{r.Tree, r.GitDir, r.Common, r.SettingsSum})
		out.stamp(r.stamp)
		out.list(r.settings)
		out.list(r.unskipped)
		out.ids(r.Confidential)
		out.ids(r.Sparse)
	}
	return binary.LittleEndian.AppendUint32(out, checksum(t, out))
}

// load returns the stored tree, or else an empty one.
func load(stateDir string, kind treeKind) *tree {
	empty := func() *tree {
		return &tree{treeKind: kind, byPath: map[string]*folder{}, repos: map[string]*Tracked{}}
	}
	t := empty()
	if stateDir == "" {
		return t
	}
	content, _ := os.ReadFile(filepath.Join(stateDir, "workspaces", state.Key(kind.root), kind.fileName()))
	end := len(content) - crc32.Size
	if end < 0 || checksum(t, content[:end]) != binary.LittleEndian.Uint32(content[end:]) || !t.decode(string(content[:end])) {
		return empty()
	}
	return t
}

func (t *tree) decode(content string) (ok bool) {
	in := decoder{}
	if in.rest, ok = strings.CutPrefix(content, header); !ok {
		return false
	}
	folders := make([]folder, in.count())
	t.byPath, t.walked = make(map[string]*folder, len(folders)), make([]*folder, len(folders))
	for i := range folders {
		f := &folders[i]
		f.path, f.stamp, f.entries = in.text(), in.stamp(), in.text()
		t.byPath[f.path], t.walked[i] = f, f
	}
	for in.rest != "" {
		dirs := append(in.list(), "", "", "", "")
		r := &Tracked{Repo: git.Repo{Tree: dirs[0], GitDir: dirs[1], Common: dirs[2]}, Whole: true, SettingsSum: dirs[3]}
		r.stamp, r.settings, r.unskipped = in.stamp(), in.list(), in.list()
		r.Confidential, r.Sparse = in.ids(), in.ids()
		t.repos[r.Tree] = r
	}
	return !in.damaged
}

type encoder []byte

func (e *encoder) number(n int) { *e = binary.LittleEndian.AppendUint32(*e, uint32(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	*e = append(*e, s...)
}

func (e *encoder) list(all []string) {
	e.number(len(all))
	for _, s := range all {
		e.text(s)
	}
}

func (e *encoder) ids(byName map[string]string) {
	e.number(len(byName))
	for name, id := range byName {
		e.text(name)
		e.text(id)
	}
}

func (e *encoder) stamp(s Stamp) {
	for _, n := range []int64{s.Inode, s.Size, s.Changed, s.Modified, s.Sum} {
		*e = binary.LittleEndian.AppendUint64(*e, uint64(n))
	}
}

type decoder struct {
	rest    string
	damaged bool
}

func (d *decoder) take(n int) (taken string) {
	if n > len(d.rest) {
		d.rest, d.damaged = "", true
		return strings.Repeat("\x00", min(n, 8))
	}
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

// count reads a number of things that take a byte or more each.
func (d *decoder) count() int {
	n := int(binary.LittleEndian.Uint32([]byte(d.take(4))))
	if n > len(d.rest) {
		d.rest, d.damaged = "", true
		return 0
	}
	return n
}

func (d *decoder) text() string { return d.take(d.count()) }

func (d *decoder) list() (all []string) {
	for range d.count() {
		all = append(all, d.text())
	}
	return all
}

func (d *decoder) ids() map[string]string {
	byName := map[string]string{}
	for range d.count() {
		name := d.text()
		byName[name] = d.text()
	}
	return byName
}

func (d *decoder) stamp() Stamp {
	next := func() int64 { return int64(binary.LittleEndian.Uint64([]byte(d.take(8)))) }
	return Stamp{next(), next(), next(), next(), next()}
}
