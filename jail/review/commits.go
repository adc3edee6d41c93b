package review

import (
	"bufio"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/text"
)

// The bounds on what is shown of one repository.
const (
	maxCommits    = 500
	maxPaths      = 20_000
	maxDepth      = 64
	maxTreeBytes  = 128 << 20
	maxShownFile  = 4 << 20
	maxShownTotal = 32 << 20
)

// maxWalked bounds the generations that are followed one by one where git cannot list them.
const maxWalked = 50

// A commitReader reads a repository's staged commits. Git only says which they are and
// fetches objects, and each of its answers is checked.
type commitReader struct {
	*stagedRepo
	*objectStore
}

// A shown is a new commit or tag, or a tree or blob that a ref names.
type shown struct {
	stagedTip
	changes []*treeChange
}

// writeCommits writes the staged commits as comment lines that are safe to print. The
// session's hold on the staged set keeps the objects as they are.
func (s *session) writeCommits(w *bufio.Writer, items []*item) {
	for _, repo := range s.stagedRepos(items) {
		r := commitReader{repo, s.newObjectStore(repo)}
		found, cutOff := r.findNew()
		r.compare(found)
		p := commitPrinter{w: w, objectStore: r.objectStore, name: text.Quote(s.name(path.Join(repo.root.Path(), repo.dir))), room: maxShownTotal}
		p.print(found, cutOff)
	}
}

// beyondHost lists the commits that ids lead to and the host's tips do not.
func (r *commitReader) beyondHost(runner sandbox.GitRunner, ids []string, args ...string) (_ []string, ok bool) {
	if len(ids) == 0 {
		return nil, true
	}
	lines := slices.Clone(ids)
	for id := range r.hostTips {
		lines = append(lines, "^"+id)
	}
	out, ok := r.ask(runner, lines, slices.Concat([]string{"rev-list", "--ignore-missing"}, args, []string{"--stdin"})...)
	return strings.Fields(string(out)), ok
}

// walk lists what beyondHost would, but slowly. Git gives up at one damaged commit, which
// must not hide the sound ones.
func (r *commitReader) walk(ids []string) (listed []string) {
	for i := 0; i < maxWalked && len(ids) > 0 && len(listed) < maxCommits; i++ {
		ids = r.unknownToHost(ids)
		r.load(ids)
		listed = append(listed, ids...)
		var parents []string
		for _, id := range ids {
			parents = append(parents, r.objects[id].Parents()...)
		}
		ids = slices.DeleteFunc(parents, func(id string) bool { return slices.Contains(listed, id) })
	}
	return listed
}

// findNew returns what the staged tips bring, and the ids at which it had to stop.
func (r *commitReader) findNew() (found []*shown, cutOff []stagedTip) {
	var ids []string
	for _, tip := range r.tips {
		ids = append(ids, tip.id)
	}
	listed, ok := r.beyondHost(r.both, ids, "--max-count="+strconv.Itoa(maxCommits))
	if !ok {
		listed = r.walk(ids)
	}
	r.load(slices.Concat(ids, listed))
	var parents []string
	for _, o := range r.objects {
		parents = append(parents, o.Parents()...)
	}
	r.load(parents)

	seen, ends := maps.Clone(r.hostTips), []stagedTip{}
	for _, tip := range r.tips {
		for queue := []string{tip.id}; len(queue) > 0; queue = queue[1:] {
			id, o := queue[0], r.objects[queue[0]]
			unlisted := o.Type == "commit" && !slices.Contains(listed, id)
			switch {
			case seen[id]:
			case o.Type == "", unlisted, len(found) == maxCommits:
				ends = append(ends, stagedTip{tip.name, id})
			default:
				found, queue = append(found, &shown{stagedTip: stagedTip{tip.name, id}}), append(queue, o.Parents()...)
			}
			seen[id] = true
		}
	}
	ids = nil
	for _, end := range ends {
		ids = append(ids, end.id)
	}
	unknown := map[string]bool{}
	for _, id := range r.unknownToHost(ids) {
		unknown[id] = true
	}
	return found, slices.DeleteFunc(ends, func(end stagedTip) bool { return !unknown[end.id] })
}

// unknownToHost returns those of the ids that are not in the host's history. It asks
// without the staged objects, since a forged one could make any commit seem to be.
func (r *commitReader) unknownToHost(ids []string) []string {
	if len(r.hostTips) == 0 {
		return ids
	}
	known := map[string]bool{}
	out, _ := r.ask(r.host, ids, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	for line := range strings.Lines(string(out)) {
		if id, isCommit := strings.CutSuffix(line, " commit\n"); isCommit {
			known[id] = true
		}
	}
	unreachable, ok := r.beyondHost(r.host, slices.Collect(maps.Keys(known)))
	if !ok {
		return ids
	}
	for _, id := range unreachable {
		known[id] = false
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return known[id] })
}
