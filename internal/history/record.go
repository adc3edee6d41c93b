package history

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/state"
)

// recordHeader is the first line of a record, with its version and the CRC of the rest.
// Each line of that is one of:
//
//	user ID FROM UNTIL
//	jailed ID FROM UNTIL
//	commit ID FROM 0 PARENT...
const recordHeader = "jail history 1 %08x\n"

const (
	// maxPast bounds the lines of a record, beside those for the present tips.
	maxPast = 8192
	// maxNoted bounds the commits that one step reads.
	maxNoted = 256
)

// A record is the history of a repository's tips. Each change to them is a step, and
// the steps are numbered from 1.
type record struct {
	step int
	tips map[string]*tip
	// commits keeps the ancestry of jailed tips, which git gc may prune.
	commits map[string]commit
}

type tip struct {
	id     string
	jailed bool
	// from is the step that first had it, and until the step that dropped it, or 0.
	from, until int
}

// presentBefore reports whether the tip may have been there as a step began.
func (t *tip) presentBefore(step int) bool { return t.from < step && cmp.Or(t.until, step) >= step }

type commit struct {
	from    int
	parents []string
}

// loadRecord returns an empty record unless the file is intact.
func loadRecord(file string) (r *record, intact bool) {
	r = &record{tips: map[string]*tip{}, commits: map[string]commit{}}
	content, _ := os.ReadFile(file)
	header, body, _ := bytes.Cut(content, []byte("\n"))
	if string(header)+"\n" != fmt.Sprintf(recordHeader, crc32.ChecksumIEEE(body)) {
		return r, false
	}
	for line := range strings.Lines(string(body)) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		kind, id := fields[0], fields[1]
		from, _ := strconv.Atoi(fields[2])
		until, _ := strconv.Atoi(fields[3])
		r.step = max(r.step, from, until)
		if kind == "commit" {
			r.commits[id] = commit{from, fields[4:]}
		} else {
			r.tips[id] = &tip{id, kind != "user", from, until}
		}
	}
	return r, true
}

func (r *record) save(file string) error {
	var body []byte
	kinds := map[bool]string{false: "user", true: "jailed"}
	for id, t := range r.tips {
		body = fmt.Appendln(body, kinds[t.jailed], id, t.from, t.until)
	}
	for id, c := range r.commits {
		body = fmt.Appendln(body, "commit", id, c.from, 0, strings.Join(c.parents, " "))
	}
	content := append(fmt.Appendf(nil, recordHeader, crc32.ChecksumIEEE(body)), body...)
	return state.WriteRecord(file, content)
}

// add records a step, after which the repository has the given tips.
func (r *record) add(present map[string]bool, jailed bool, objectDir string) {
	r.step++
	for id, t := range r.tips {
		if present[id] {
			t.until = 0
		} else if t.until == 0 {
			t.until = r.step
		}
	}
	var added []string
	for id := range present {
		if r.tips[id] == nil {
			r.tips[id], added = &tip{id: id, jailed: jailed, from: r.step}, append(added, id)
		}
	}
	if jailed {
		r.noteAncestry(added, objectDir)
	}
	r.trim()
}

// noteAncestry records the parents of new commits. As a rule those are still loose.
func (r *record) noteAncestry(queue []string, objectDir string) {
	for budget := maxNoted; len(queue) > 0 && budget > 0; queue = queue[1:] {
		id := queue[0]
		_, noted := r.commits[id]
		old := r.tips[id] != nil && r.tips[id].from < r.step
		if noted || old {
			continue
		}
		budget--
		if o := readLoose(objectDir, id); o.Type != "" {
			r.commits[id] = commit{r.step, o.Parents()}
			queue = append(queue, o.Parents()...)
		}
	}
}

// readLoose returns a small loose object, if it is genuine and has few parents.
func readLoose(objectDir, id string) git.Object {
	const maxSize, maxParents = 64 << 10, 8
	deflated, _ := paths.ReadSmall(objectDir + "/" + id[:2] + "/" + id[2:])
	inflated, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return git.Object{}
	}
	content, _ := io.ReadAll(io.LimitReader(inflated, maxSize)) // the hash tells if that failed
	header, data, _ := bytes.Cut(content, []byte{0})
	kind, _, _ := strings.Cut(string(header), " ")
	checked := git.Objects{}
	if o := (git.Object{Type: kind, Data: data}); len(o.Parents()) <= maxParents {
		checked.Add(id, o)
	}
	return checked[id]
}

// trim keeps the record within maxPast by merging its oldest steps, but for the first,
// into one jailed step. The user's commits in them are then vouched for no longer.
func (r *record) trim() {
	var ages []int
	for _, t := range r.tips {
		if t.until != 0 {
			ages = append(ages, t.until)
		}
	}
	for _, c := range r.commits {
		ages = append(ages, c.from)
	}
	if len(ages) <= maxPast {
		return
	}
	slices.Sort(ages)
	last := ages[len(ages)-maxPast*3/4]
	maps.DeleteFunc(r.commits, func(_ string, c commit) bool { return c.from <= last })
	// The first step's tips stay unless they alone are too many.
	var first int
	for id, t := range r.tips {
		dropped := t.until != 0 && t.until <= last
		switch {
		case dropped && t.from == 1 && first < maxPast/8:
			first++
		case dropped:
			delete(r.tips, id)
		case t.from > 1 && t.from <= last:
			t.jailed, t.from = true, last
		}
	}
}

// oldestFirst returns the tips in the order of their steps.
func (r *record) oldestFirst() []*tip {
	return slices.SortedFunc(maps.Values(r.tips), func(a, b *tip) int { return cmp.Compare(a.from, b.from) })
}
