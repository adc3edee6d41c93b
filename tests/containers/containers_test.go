//go:build guest && containers

package containers

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/doctor"
	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

// An engine is what is expected of a container that was started with no options.
type engine struct {
	cause, lost string
	// needs lists the options that jail must advise.
	needs []string
}

const noNamespaces, maskedProc = "this container forbids user namespaces", "parts of /proc are masked"

var current = map[string]engine{
	"docker":   {noNamespaces, "protect, processes", []string{"seccomp=jail-seccomp.json", "apparmor=jail-container", "systempaths=unconfined"}},
	"podman":   {noNamespaces, "protect, processes", []string{"apparmor=jail-container", "unmask=/proc/*"}},
	"rootless": {maskedProc, "processes", []string{"unmask=/proc/*"}},
}[os.Getenv("ENGINE")]

// A host starts containers, with one user inside them.
type host struct {
	*jailtest.World
	user string
}

func each(t *testing.T, test func(*testing.T, host)) {
	for _, user := range [][2]string{{"root", "root"}, {"user", "jail-test"}} {
		t.Run(user[0], func(t *testing.T) { test(t, host{jailtest.As(t, 0), user[1]}) })
	}
}

// run runs a script in a new container, in an empty project.
func (h host) run(script string, flags ...string) jailtest.Output {
	h.T.Helper()
	return h.Bare(slices.Concat(strings.Fields(os.Getenv("JAIL_TEST_ENGINE")),
		[]string{"run", "--rm", "--network", "none", "--user", h.user, "--volume", jailtest.Binary(h.T) + ":/usr/bin/jail:ro"},
		flags, []string{"localhost/busybox", "sh", "-ec", "mkdir ~/project; cd ~/project; " + script})...)
}

func securityOptions(options []string) (flags []string) {
	for _, option := range options {
		flags = append(flags, "--security-opt", option)
	}
	return flags
}

func TestADefaultContainerIsRefusedWithTheFix(t *testing.T) {
	each(t, func(t *testing.T, h host) {
		out := h.run("jail doctor --json; jail run -- echo started >&2").Exits(jail.ExitSetup)
		out.Says(": "+current.lost+"\n", "cause: "+current.cause, "--best-effort", "limit the whole container")
		out.Says(current.needs...)
		out.Omits("started\n", "seccomp=unconfined", "apparmor=unconfined", "--cap-add")
		var report doctor.Report
		if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || len(report.Host.Problems) != 1 {
			t.Fatalf("want one problem: %v: %v", err, out)
		}
		var lost, states []string
		for name := range strings.FieldsSeq("read write protect env network sockets processes syscalls limits") {
			state := report.Guarantees[name].State
			if states = append(states, name+" "+string(state)); state == jail.Lost {
				lost = append(lost, name)
			}
		}
		if t.Log(strings.Join(states, ", ")); strings.Join(lost, ", ") != current.lost {
			t.Errorf("jail doctor finds %q lost", lost)
		}
	})
}

func TestTheReadmesFirstCommandBlocksInADefaultContainer(t *testing.T) {
	each(t, func(t *testing.T, h host) {
		const read = "sh -c 'cat ~/jail-demo.txt || echo blocked'"
		out := h.run("echo 'my diary' >~/jail-demo.txt; " + read + "; jail run --best-effort -- " + read)
		if out.OK().Says("best effort: lost " + current.lost); out.Stdout != "my diary\nblocked\n" {
			t.Errorf("want the diary outside, and a block inside: %v", out)
		}
	})
}

func TestTheAdviceIsEnoughAndEachOptionIsNeeded(t *testing.T) {
	h := host{jailtest.As(t, 0), "jail-test"}
	for line := range strings.Lines(h.run("jail run -- true").Exits(jail.ExitSetup).Stderr) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "jail:"))
		if strings.HasPrefix(line, "jail doctor") || strings.HasPrefix(line, "sudo ") {
			h.Outside(strings.ReplaceAll(line, "sudo ", ""))
		}
	}
	advised := securityOptions(current.needs)
	// These make the mounts that a plain run does not. The container's own root is an
	// overlay, which cannot hold the upper layer of another.
	h.run(`jail run --pids 50 --name a -- touch a; rm a; jail run --pids 50 --name a -- test ! -e a; jail stop a
		jail run --review -- true || export XDG_STATE_HOME=/tmp/state
		jail run --review -- touch b; test ! -e b; jail apply; test -e b`,
		append([]string{"--volume", "/tmp"}, advised...)...).OK().Says("in a container, on a volume")
	for i, option := range current.needs {
		others := slices.Delete(slices.Clone(current.needs), i, i+1)
		out := h.run("jail run --best-effort -- echo started; jail run -- true", securityOptions(others)...)
		out.Exits(jail.ExitSetup).Says("started\n", option, "as an ordinary user")
		if i == len(others) { // the last unmasks /proc
			out.Says("cause: "+maskedProc, "nothing was run: processes\n")
		}
	}

	h.user = "root"
	t.Run("root without capabilities", func(t *testing.T) {
		h.T = t
		dropped := append(slices.Clone(advised), "--cap-drop", "ALL")
		h.run("jail run --best-effort -- echo started; jail run -- true", dropped...).Exits(jail.ExitSetup).Says("started\n", "--cap-add SETFCAP")
		h.run("jail run -- true", append(dropped, "--cap-add", "SETFCAP")...).OK()
	})
	if i := slices.Index(advised, "apparmor=jail-container"); i >= 0 {
		t.Run("AppArmor stands in for the masks", func(t *testing.T) {
			h.T = t
			const openForWriting = "cat /proc/sys/vm/swappiness; true >>/proc/sys/vm/swappiness"
			h.run(openForWriting, advised...).Fails().Says("Permission denied")
			advised[i] = "apparmor=unconfined"
			h.run(openForWriting, advised...).OK()
		})
	}
}
