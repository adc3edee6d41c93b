package jail

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
)

// String describes the plan for a person, as jail run --dry-run does. It names
// the variables that the command gets, but not their values.
func (p *Plan) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "starts in %s\n\nmounts\n", text.Printable(p.dir))
	for _, m := range append(p.tree.Sorted(), p.secrets()...) {
		if m.Kind != mounts.Link {
			fmt.Fprintf(w, "  %s\t%s\t%s\n", p.describeAccess(m), text.Printable(m.Path), m.Why)
		}
	}
	fmt.Fprintf(w, "\nenvironment\n  %s\n", text.Printable(strings.Join(slices.Sorted(maps.Keys(p.env)), " ")))
	fmt.Fprintf(w, "\nnetwork\n  %s\n", text.Printable(p.describeNetwork()))
	fmt.Fprintf(w, "\nseccomp\n  %s\n", p.describeSyscalls())
	fmt.Fprintf(w, "\nlimits\n")
	host := Probe()
	limits := p.describeLimits(host)
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", name, limitValue(name, limits[name].Value), limits[name].By)
	}
	fmt.Fprintf(w, "\nguarantees\n")
	guarantees := p.guarantees(host)
	for _, name := range guaranteeNames {
		g := guarantees[name]
		fmt.Fprintf(w, "  %s\t%s\t%s\n", name, g.State, text.Printable(strings.Trim(g.By+": "+g.Reason, ": ")))
	}
	w.Flush()
	return b.String()
}

func (p *Plan) describeAccess(m *mounts.Mount) string {
	switch {
	case m.Cover && !m.ShowsHost():
		return "hidden"
	case m.Cover:
		return "protected"
	case slices.Contains(p.staged, m.Path):
		return "staged"
	case m.Kind == mounts.Overlay:
		return "layered"
	case m.Kind == mounts.Skeleton:
		return "empty"
	case m.Kind != mounts.Bind:
		return "private"
	case m.Device:
		return "device"
	case m.Socket:
		return "socket"
	case m.Writable:
		return "write"
	}
	return "read"
}

func (p *Plan) describeSyscalls() string {
	policy := p.policy.Syscalls
	parts := []string{"the built-in allowlist"}
	if !policy.Subprocesses {
		parts = append(parts, "no subprocesses")
	}
	if len(policy.Allow) > 0 {
		parts = append(parts, "also "+strings.Join(policy.Allow, ", "))
	}
	if len(policy.Deny) > 0 {
		parts = append(parts, "but not "+strings.Join(policy.Deny, ", "))
	}
	return strings.Join(parts, "; ")
}
