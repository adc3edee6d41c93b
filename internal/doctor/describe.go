package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

// String is the report for a person to read.
func (r *Report) String() string {
	var b strings.Builder
	guarantees, limits := &text.Table{Indent: "  "}, &text.Table{Indent: "  "}
	for _, name := range r.names() {
		r.describeGuarantee(guarantees, name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		limit := r.Limits[name]
		limits.Add("--"+strings.ReplaceAll(name, "_", "-"), describeState(limit.State), cmp.Or(limit.By, "needs user namespaces"))
	}
	fmt.Fprintf(&b, "Host: %s\n%s", text.Printable(r.Kernel), describeHost(r.Host))
	fmt.Fprintf(&b, "\nGuarantees, each tried inside the sandbox and outside\n%s\nLimits\n%s", guarantees, limits)
	for _, problem := range r.Host.Problems {
		describeFix(&b, "Missing: "+problem.Cause, problem.Fix)
	}
	if g := r.Guarantees["limits"]; g.Fix != "" {
		describeFix(&b, "Missing: a cgroup for exact limits", g.Fix)
	}
	b.WriteString("\n" + r.verdict() + "\n")
	return b.String()
}

// names lists the guarantees in the order of their trials.
func (r *Report) names() (names []string) {
	for _, trial := range r.Trials {
		names = append(names, trial.Guarantee)
	}
	return slices.Compact(names)
}

// describeState avoids "held", which a reader knows from the files that jail holds.
func describeState(state jail.State) string {
	if state == jail.Held {
		return "enforced"
	}
	return string(state)
}

func describeHost(host jail.Host) *text.Table {
	answer := map[bool]string{true: "yes", false: "no"}
	landlock := "no"
	if host.Landlock > 0 {
		landlock = fmt.Sprintf("ABI %d", host.Landlock)
	}
	table := &text.Table{Indent: "  "}
	table.Add("user namespaces", answer[host.UserNamespaces])
	table.Add("fresh /proc", answer[host.FreshProc])
	table.Add("Landlock", landlock)
	table.Add("seccomp", answer[host.Seccomp])
	return table
}

func (r *Report) describeGuarantee(table *text.Table, name string) {
	g := r.Guarantees[name]
	labels := map[Outcome]string{Open: "not blocked", Failed: "FAILED to block", Untried: "impossible outside too"}
	var details []string
	if g.By != "" {
		details = append(details, g.By)
	}
	if g.Reason != "" {
		details = append(details, strings.Split(g.Reason, "; ")...)
	}
	blocked, tried := 0, 0
	for _, trial := range r.Trials {
		if trial.Guarantee != name {
			continue
		}
		if trial.Outcome != Untried {
			tried++
		}
		if trial.Outcome == Blocked {
			blocked++
		} else {
			details = append(details, labels[trial.Outcome]+": "+trial.Attempt)
		}
	}
	columns := []string{name, describeState(g.State), fmt.Sprintf("%d/%d blocked", blocked, tried)}
	for _, detail := range details {
		table.Add(append(columns, detail)...)
		clear(columns) // only a guarantee's first line has them
	}
}

func describeFix(b *strings.Builder, headline, fix string) {
	b.WriteString("\n" + text.Printable(headline) + "\n")
	indent := "  fix: "
	for line := range strings.SplitSeq(fix, "\n") {
		b.WriteString(indent + text.Printable(line) + "\n")
		indent = "    "
	}
}

func (r *Report) verdict() string {
	lost := slices.DeleteFunc(r.names(), func(name string) bool { return r.Guarantees[name].State != jail.Lost })
	switch {
	case !r.OK:
		return "A guarantee that jail claims does not hold. Do not rely on jail here, and please report this output."
	case len(lost) > 0:
		return "jail run refuses to start here. With --best-effort it runs without: " + strings.Join(lost, ", ") + "."
	}
	return "jail works here."
}
