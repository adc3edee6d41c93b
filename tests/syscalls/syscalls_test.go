// Package syscalls tests the system call filter through the real binary.
package syscalls

import (
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

func probe(t *testing.T) string { return jailtest.Program(t, "tests/syscalls/probe") }

// jailed is the command line that makes an attempt inside jail.
func jailed(t *testing.T, attempt string, flags ...string) []string {
	return slices.Concat([]string{"jail", "run", "--read", probe(t)}, flags, []string{"--", probe(t), attempt})
}

type report struct {
	Guarantees map[string]jail.Guarantee
	Denials    []jail.Denial
}

// try makes an attempt inside jail, checks the probe's answer, and returns the report.
func try(t *testing.T, w *jailtest.World, attempt, want string, flags ...string) (jailtest.Output, report) {
	t.Helper()
	file := w.Root + "/report.json"
	out := w.Bare(jailed(t, attempt, append(flags, "--report", file)...)...)
	if answer(out) != want {
		t.Fatalf("want %s: %v", want, out)
	}
	var r report
	if err := json.Unmarshal([]byte(w.Read(file)), &r); err != nil {
		t.Fatal(err)
	}
	return out, r
}

func answer(out jailtest.Output) string { return strings.TrimSpace(out.Stdout) }

func (r report) denied() string {
	var names []string
	for _, d := range r.Denials {
		if d.Kind == "syscall" {
			names = append(names, d.Target)
		}
	}
	return strings.Join(names, " ")
}

func TestRefusedCalls(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		for _, c := range []struct {
			attempt, errno, denied string
			// The kernel may lack or forbid it outside as well. Then the report alone shows
			// that it was the filter that refused.
			optional bool
		}{
			{"io_uring", "EPERM", "io_uring_setup", true},
			{"vsock", "EAFNOSUPPORT", "socket", true},
			{"packet", "EAFNOSUPPORT", "socket", true},
			{"unshare", "EPERM", "unshare", false},
			{"clone", "EPERM", "clone", false},
			{"clone3", "ENOSYS", "", false},
			{"mount", "EPERM", "mount", false},
			{"open_tree", "EPERM", "open_tree", false},
			{"setns", "EPERM", "setns", false},
			{"keyctl", "EPERM", "keyctl", false},
			{"bpf", "EPERM", "bpf", true},
			{"tiocsetd", "EPERM", "ioctl", false},
			{"tioccons", "EPERM", "ioctl", false},
			{"kdskbent", "EPERM", "ioctl", false},
			{"ionice-bad", "EPERM", "ioprio_set", false},
			{"read-implies-exec", "EPERM", "personality", false},
			{"netlink-user", "EPROTONOSUPPORT", "socket", false},
			{"i386", "ENOSYS", "32-bit", false},
			{"x32", "ENOSYS", "32-bit", true},
		} {
			if c.denied == "32-bit" && runtime.GOARCH != "amd64" {
				continue
			}
			if control := w.Bare(probe(t), c.attempt); answer(control) == c.errno && !c.optional {
				t.Errorf("the control is refused too: %v", control)
			}
			if _, r := try(t, w, c.attempt, c.errno); r.denied() != c.denied {
				t.Errorf("%s: the report has %+v, want %q", c.attempt, r.Denials, c.denied)
			}
		}
	})
}

func TestOrdinaryCallsBehaveAsOutside(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		for attempt := range strings.FieldsSeq("fork thread ptrace nice netlink no-aslr seccomp landlock mseal") {
			want := "ok"
			if attempt == "mseal" { // from Linux 6.10
				want = answer(w.Bare(probe(t), attempt))
			}
			if _, r := try(t, w, attempt, want); len(r.Denials) > 0 {
				t.Errorf("%s: denied %+v", attempt, r.Denials)
			}
		}
	})
}

func TestNoPrivileges(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		const status, none = "cat /proc/self/status", ":\t0000000000000000"
		w.Outside(status).Omits("CapBnd"+none, "NoNewPrivs:\t1")
		w.Inside(status).OK().Says("CapInh"+none, "CapPrm"+none, "CapEff"+none, "CapBnd"+none, "CapAmb"+none,
			"NoNewPrivs:\t1", "Seccomp:\t2")
	})
}

func TestTheFlagInADenialAllowsIt(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		for attempt, errno := range map[string]string{"setns": "EPERM", "io_uring": "EPERM", "vsock": "EAFNOSUPPORT"} {
			_, r := try(t, w, attempt, errno)
			if len(r.Denials) != 1 || r.Denials[0].Count != 1 || r.Guarantees["syscalls"].State != jail.Held {
				t.Fatalf("%s: %+v", attempt, r)
			}
			_, r = try(t, w, attempt, answer(w.Bare(probe(t), attempt)), strings.Fields(r.Denials[0].Fix)...)
			if len(r.Denials) != 0 || r.Guarantees["syscalls"].State == jail.Held {
				t.Errorf("%s once allowed: %+v", attempt, r)
			}
		}
		out, _ := try(t, w, "mount", "EPERM", "--allow-syscall", "setns")
		out.Says("jail: ", "--allow-syscall mount")
	})
}

func TestDenySyscall(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		for _, more := range [][]string{nil, {"--allow-syscall", "mkdirat"}, {"--trace"}} {
			out, r := try(t, w, "mkdir", "EPERM", append(more, "--deny-syscall", "mkdirat")...)
			out.Omits("--allow-syscall")
			if r.denied() != "mkdirat" || w.Exists("made") {
				t.Errorf("with %q: %+v", more, r.Denials)
			}
		}
		try(t, w, "mkdir", "ok")
	})
}

func TestNoSubprocesses(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		profile := w.Write("~/single.toml", "extends = \"dev\"\n[syscalls]\nsubprocesses = false\n")
		try(t, w, "thread", "ok", "-p", profile)
		out, _ := try(t, w, "fork", "EPERM", "-p", profile, "--allow-syscall", "clone", "--allow-syscall", "clone3")
		out.Says("subprocesses")
	})
}

func TestBadNamesRunNothing(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("touch ran", "--deny-syscall", "ptrcae").Exits(125).Says("ptrcae", "ptrace")
	w.Inside("touch ran", "--allow-syscall", "\x1b[2J").Exits(125).Omits("\x1b")
	w.Inside("touch ran", "--deny-syscall", "execve").Exits(125).Says("execve", "subprocesses")
	if w.Exists("ran") {
		t.Error("the command ran")
	}
}
