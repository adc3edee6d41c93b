package text

import (
	"strings"
	"unicode/utf8"
)

// A Table lays out rows in columns, two spaces apart. It makes each cell
// Printable, and ends no line in a space.
type Table struct {
	// Indent starts each line.
	Indent string
	// Figures aligns all columns but the first on the right.
	Figures bool

	rows   [][]string
	widths []int
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		row[i] = Printable(cell)
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
	}
	t.rows = append(t.rows, row)
}

func (t *Table) String() string {
	var b strings.Builder
	for _, row := range t.rows {
		line := t.Indent
		for i, cell := range row {
			padding := strings.Repeat(" ", t.widths[i]-utf8.RuneCountInString(cell))
			if t.Figures && i > 0 {
				line += padding + cell + "  "
			} else {
				line += cell + padding + "  "
			}
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}
