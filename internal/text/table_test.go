package text

import "testing"

func TestTable(t *testing.T) {
	for want, table := range map[string]*Table{
		"  a\\tb  1    x\n  µs    100\n": {Indent: "  "},
		"a\\tb    1  x\nµs    100\n":     {Figures: true},
	} {
		table.Add("a\tb", "1", "x")
		table.Add("µs", "100", "")
		if got := table.String(); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}
