// Package hosts tests jail on hosts that lack something: it refuses and names the
// fix, and with --best-effort it keeps what it claims.
package hosts

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/doctor"
	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

// A host is imitated by a command that jail runs under.
type host struct {
	name, wrapper string
	// missing lists the features that jail must find missing.
	missing []string
	// lost lists the guarantees that it cannot keep.
	lost string
}

var hosts = []host{
	{"as it is", "", nil, ""},
	{"no Landlock", "without landlock", []string{"landlock"}, ""},
	{"namespaces forbidden", "without namespaces", []string{"user_namespaces"}, "protect, processes"},
	{"namespaces without capabilities", "without capabilities", []string{"user_namespaces"}, "protect, processes"},
	{"neither namespaces nor Landlock", "without namespaces,landlock", []string{"user_namespaces", "landlock"}, "read, write, protect, env, processes"},
}

func eachHost(t *testing.T, test func(*testing.T, *jailtest.World, host)) { eachOf(t, hosts, test) }

func eachOf(t *testing.T, some []host, test func(*testing.T, *jailtest.World, host)) {
	jailtest.Program(t, "tests/hosts/without")
	for _, h := range some {
		each := jailtest.Each
		if strings.HasPrefix(h.wrapper, "without ") && slices.Contains(h.missing, "user_namespaces") {
			each = jailtest.EachOnAnyHost
		}
		t.Run(h.name, func(t *testing.T) {
			each(t, func(t *testing.T, w *jailtest.World) {
				w.Need(h.command()[0])
				test(t, w, h)
			})
		})
	}
}

func (h host) command(args ...string) []string {
	return slices.Concat(strings.Fields(h.wrapper), []string{"jail"}, args)
}

func (h host) loses(guarantee string) bool { return strings.Contains(h.lost, guarantee) }

func TestALostGuaranteeIsARefusal(t *testing.T) {
	eachHost(t, func(t *testing.T, w *jailtest.World, h host) {
		out := w.Bare(h.command("run", "--", "touch", "ran")...)
		if h.lost == "" {
			out.OK().Omits("jail:")
		} else {
			out.Exits(jail.ExitSetup).Says(": "+h.lost+"\n", "cause: ", "fix: ", "--best-effort")
		}
		if w.Exists("ran") != (h.lost == "") {
			t.Errorf("ran: %v", w.Exists("ran"))
		}
	})
}

func TestBestEffortKeepsWhatItClaims(t *testing.T) {
	const script = `
		cat "$1/key" && echo read
		echo changed >>"$1/notes"
		echo "token=$TOKEN"
		echo done >work`
	eachHost(t, func(t *testing.T, w *jailtest.World, h host) {
		w.Write("~/key", "made-up key\n")
		w.Write("~/notes", "")
		w.Env = append(w.Env, "TOKEN=made-up")
		out := w.Bare(h.command("run", "--best-effort", "--", "sh", "-c", script, "sh", w.Home)...).OK().Says("token=\n")
		if h.lost != "" && strings.Count(out.Stderr, "best effort: lost "+h.lost) != 1 {
			t.Errorf("want one line about what is lost: %v", out)
		}
		// The host that loses these is the control for the others.
		read, wrote := strings.Contains(out.Stdout, "made-up key"), w.Read("~/notes") != ""
		if read != h.loses("read") || wrote != h.loses("write") || w.Read("work") != "done\n" {
			t.Errorf("read %v, wrote %v: %v", read, wrote, out)
		}
	})
}

func TestDoctorProvesWhatEachHostKeeps(t *testing.T) {
	eachHost(t, func(t *testing.T, w *jailtest.World, h host) {
		report := examine(w, h.command("doctor", "--json"))
		var missing, lost, states []string
		for _, problem := range report.Host.Problems {
			if missing = append(missing, problem.Feature); problem.Cause == "" || problem.Fix == "" {
				t.Errorf("no advice in %+v", problem)
			}
		}
		for _, name := range strings.Fields("read write protect env network sockets processes syscalls limits") {
			g := report.Guarantees[name]
			states = append(states, name+" "+string(g.State))
			if g.State == jail.Lost {
				lost = append(lost, name)
			} else if !slices.ContainsFunc(report.Trials, func(trial doctor.Trial) bool {
				// An outer jail blocks the control too.
				return trial.Guarantee == name && (trial.Outcome == doctor.Blocked || name == "syscalls" && h.name == "inside jail")
			}) {
				t.Errorf("%s is %s without proof", name, g.State)
			}
		}
		t.Logf("Landlock ABI %d: %s", report.Host.Landlock, strings.Join(states, ", "))
		if !slices.Equal(missing, h.missing) || strings.Join(lost, ", ") != h.lost {
			t.Errorf("missing %q and lost %q, want %q and %q", missing, lost, h.missing, h.lost)
		}
	})
}

func examine(w *jailtest.World, command []string) (report doctor.Report) {
	w.T.Helper()
	out := w.Bare(command...).OK()
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || !report.OK {
		w.T.Fatalf("%v: %v", err, out)
	}
	return report
}

func TestWhyAndDryRunDescribeWhatRuns(t *testing.T) {
	// An outer jail has rules of its own, which the inner one cannot know.
	eachOf(t, slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.name == "inside jail" }), func(t *testing.T, w *jailtest.World, h host) {
		for _, file := range []string{"~/key", "~/data/shown", "~/data/hidden", ".env", ".vscode/tasks.json", "work"} {
			w.Write(file, "made-up")
		}
		flags := []string{"--best-effort", "--read", w.Path("~/data"), "--hide", w.Path("~/data/hidden")}
		run := func(command string, args ...string) jailtest.Output {
			return w.Bare(h.command(slices.Concat([]string{command}, flags, args)...)...)
		}
		for _, file := range []string{"~/key", "~/data/shown", "~/data/hidden", ".env", ".vscode/tasks.json", "work"} {
			path := w.Path(file)
			read := run("run", "--", "sh", "-c", `cat "$0"; echo changed >>"$0"`, path).Stdout == "made-up"
			for action, happened := range map[string]bool{"read": read, "write": w.Read(path) != "made-up"} {
				if why := run("why", action, path); (why.Code == 0) != happened {
					t.Errorf("%s %s happened: %v; %v", action, file, happened, why)
				}
			}
		}
		refuses := w.Bare(h.command("run", "--", "true")...).Code == 125
		if dry := w.Bare(h.command("run", "--dry-run")...); strings.Contains(dry.Stderr, "would refuse") != refuses {
			t.Errorf("a run is refused: %v; %v", refuses, dry)
		}
		run("run", "--report", "report.json", "--", "true").OK()
		plan := strings.Join(strings.Fields(run("run", "--dry-run").OK().Stdout), " ")
		for name, g := range w.Report("report.json").Guarantees {
			if want := strings.TrimSpace(name + " " + g.State + " " + g.By); !strings.Contains(plan, want) {
				t.Errorf("the dry run lacks %q: %s", want, plan)
			}
		}
	})
}

func TestTheNearestEntryDecidesOnEveryHost(t *testing.T) {
	eachHost(t, func(t *testing.T, w *jailtest.World, h host) {
		w.Write("closed/open/file", "reopened here\n")
		w.Write("closed/other", "closed here\n")
		w.Write("~/data/closed/open", "reopened there\n")
		w.Write("~/data/closed/other", "closed there\n")
		const script = `cat closed/open/file closed/other "$1/open" "$1/other"; echo planted >closed/open/.mcp.json`
		flags := []string{"run", "--best-effort", "--hide", "closed", "--unhide", "closed/open"}
		reopened := []string{"reopened here"}
		if h.name != "inside jail" { // the outer one shows no home
			flags = append(flags, "--read", "~/data", "--hide", "~/data/closed", "--unhide", "~/data/closed/open")
			reopened = append(reopened, "reopened there")
		}
		out := w.Bare(h.command(append(flags, "--", "sh", "-c", script, "sh", w.Path("~/data/closed"))...)...).OK().Says(reopened...)
		if !h.loses("read") {
			out.Omits("closed there")
		}
		if h.lost == "" { // only a mount can hide a part of the workspace
			out.Omits("closed here")
		}
		if w.Exists("closed/open/.mcp.json") {
			t.Error("the planted file stayed")
		}
	})
}
