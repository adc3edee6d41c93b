package review

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/text"
)

// A commitPrinter writes one repository's commits as comment lines.
type commitPrinter struct {
	w *bufio.Writer
	*objectStore
	// name is the repository's, quoted.
	name string
	// room is how many more bytes it may write.
	room int
}

func (p *commitPrinter) print(found []*shown, cutOff []stagedTip) {
	const maxCutOff = 20
	if p.err != nil {
		first, _, _ := strings.Cut(p.err.Error(), "\n")
		p.line("warning: " + p.name + ": " + first)
	}
	if len(found)+len(cutOff) == 0 {
		p.line("git: " + p.name + ": no commit is new")
	}
	for _, end := range cutOff[:min(len(cutOff), maxCutOff)] {
		why := "there are too many"
		if !p.has(end.id) {
			why = p.whyUnusable(end.id).Error()
		}
		p.line(fmt.Sprintf("not shown: %.10s in %s, from %s, and the commits before it: %s", end.id, p.name, end.name, why))
	}
	if more := len(cutOff) - maxCutOff; more > 0 {
		p.line(fmt.Sprintf("not shown: %d more like these", more))
	}
	for i, s := range found {
		if !p.object(s) {
			p.line(fmt.Sprintf("not shown: the rest of %.10s, and %s in %s: the limit is %s", s.id, text.Count(len(found)-i-1, "more commit"), p.name, text.Size(maxShownTotal)))
			return
		}
	}
}

var parentWords = map[string]string{"commit": "parent", "tag": "object"}

// object reports whether there was room for all of it.
func (p *commitPrinter) object(s *shown) bool {
	o := p.objects[s.id]
	p.line("")
	p.line(fmt.Sprintf("%s %.10s in %s, from %s", o.Type, s.id, p.name, s.name))
	if o.Type == "commit" || o.Type == "tag" {
		header, message, _ := strings.Cut(string(o.Data), "\n\n")
		for _, id := range o.Parents() {
			p.line(fmt.Sprintf("  %s %.10s", parentWords[o.Type], id))
		}
		for line := range strings.Lines(header) {
			if strings.HasPrefix(line, "author ") || strings.HasPrefix(line, "tagger ") {
				p.line("  " + line[:strings.LastIndexByte(line, '>')+1])
			}
		}
		p.line("")
		p.lines("      ", message)
		p.line("")
	}
	slices.SortStableFunc(s.changes, func(a, b *treeChange) int { return cmp.Compare(a.path, b.path) })
	for _, c := range s.changes {
		if p.room > 0 {
			p.change(c)
		}
	}
	return p.room > 0
}

func (p *commitPrinter) change(c *treeChange) {
	name := text.Quote(c.path)
	before, beforeErr := p.side(c.before)
	after, afterErr := p.side(c.after)
	if err := cmp.Or(c.err, afterErr); err != nil {
		p.line("not shown: " + name + ": " + err.Error())
		return
	}
	// Where the old version cannot be compared, new text is shown whole.
	switch {
	case beforeErr != nil && after.mode == 0:
		p.line("not shown: " + name + ", which is deleted: " + beforeErr.Error())
		return
	case beforeErr != nil:
		p.line("not shown: the old " + name + ": " + beforeErr.Error())
		before = side{}
	}
	if before.binary() || after.binary() {
		p.line("  binary: " + name + ": " + before.describe() + " to " + after.describe())
		if after.binary() {
			return
		}
		before = side{}
	}
	p.room -= len(before.data) / 16 // comparing takes time, even where it prints little
	p.lines("  ", string(filePatch(c.path, before, after, len(c.of.id) > 40)))
}

func (s side) describe() string {
	if s.mode == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (mode %o)", text.Count(len(s.data), "byte"), s.mode)
}

func (p *commitPrinter) side(entry git.TreeEntry) (side, error) {
	switch blob := p.objects[entry.ID]; {
	case entry.Mode == 0:
		return side{}, nil
	case entry.Mode == modeSubmodule:
		return side{entry.Mode, []byte("Subproject commit " + entry.ID + "\n")}, nil
	case blob.Type == "blob":
		return side{entry.Mode, blob.Data}, nil
	}
	return side{}, p.whyUnusable(entry.ID)
}

func (p *commitPrinter) lines(indent, content string) {
	for line := range strings.Lines(content) {
		if p.room > 0 {
			p.line(indent + strings.TrimSuffix(line, "\n"))
		}
	}
}

// line writes a comment line, with all but its tabs made printable.
func (p *commitPrinter) line(line string) {
	parts := strings.Split(line, "\t")
	for i, part := range parts {
		parts[i] = text.Printable(part)
	}
	if line != "" {
		parts[0] = " " + parts[0]
	}
	n, _ := fmt.Fprintf(p.w, "#%s\n", strings.Join(parts, "\t")) // Flush reports a failure
	p.room -= n
}
