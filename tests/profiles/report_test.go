package profiles

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func reportOf(w *jailtest.World, flags ...string) (result jail.Result) {
	w.T.Helper()
	file := w.Root + "/report.json"
	w.Inside("true", append(flags, "--report", file)...).OK()
	if err := json.Unmarshal([]byte(w.Read(file)), &result); err != nil {
		w.T.Fatal(err)
	}
	return result
}

func TestOnlyLimitsThatWereSetCount(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		plain := reportOf(w)
		if g := plain.Guarantees["limits"]; g.State != jail.Off || plain.Limits["memory"].State != jail.Partial {
			t.Errorf("by default the guarantee is %+v, and the limits are %+v", g, plain.Limits)
		}
		if g := reportOf(w, "--timeout", "1m").Guarantees["limits"]; g.State != jail.Held || g.By != "timer" {
			t.Errorf("with a timeout the guarantee is %+v", g)
		}
		set := reportOf(w, "--memory", "1G")
		if g := set.Guarantees["limits"]; g.State != set.Limits["memory"].State || strings.Contains(g.Reason, "pids") {
			t.Errorf("the guarantee is %+v, and the limits are %+v", g, set.Limits)
		}
	})
}

func TestAGuaranteeSaysWhatWasOpened(t *testing.T) {
	w := jailtest.New(t)
	if plain := reportOf(w); len(plain.Openings) > 0 {
		t.Errorf("a default run opens %v", plain.Openings)
	}
	w.Jail("run", "--dry-run", "--", "true").OK().Omits("opened")

	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	publish := fmt.Sprintf("%d:3000", free.Addr().(*net.TCPAddr).Port)
	free.Close()
	sockets := w.Mkdir("~/sockets")
	w.Env = append(w.Env, "PASSED=made-up-secret")
	var flags []string
	var want []jail.Opening
	for _, row := range []struct{ flag, given, guarantees, key, value string }{
		{"--read", "/", "read", "files.read", "/"},
		{"--write", "~/out", "read write", "files.write", w.Path("~/out")},
		{"--unhide", ".env", "read", "files.unhide", w.Path(".env")},
		{"--unprotect", ".vscode", "protect", "files.unprotect", w.Path(".vscode")},
		{"--socket", sockets, "sockets", "files.sockets", sockets},
		{"--device", "/dev/zero", "read write", "files.devices", "/dev/zero"},
		{"--env", "PASSED", "env", "env.pass", "PASSED"},
		{"--env", "SET=made-up-secret", "env", "env.set", "SET"},
		{"--allow-host", "*", "network", "network.allow", "*"},
		{"--host-port", "5432", "network", "network.host_ports", "5432"},
		{"--publish", publish, "network", "network.publish", publish},
		{"--allow-syscall", "bpf", "syscalls", "syscalls.allow", "bpf"},
		{"--allow-syscall", "ioctl", "processes", "syscalls.allow", "ioctl"},
		{"--allow-syscall", "read", "", "", ""},
	} {
		flags = append(flags, row.flag, row.given)
		for name := range strings.FieldsSeq(row.guarantees) {
			want = append(want, jail.Opening{Guarantee: name, Key: row.key, Value: row.value})
		}
	}
	got := reportOf(w, flags...)
	if len(got.Openings) != len(want) || strings.Contains(w.Read(w.Root+"/report.json"), "made-up-secret") {
		t.Errorf("got %v, want %v", got.Openings, want)
	}
	dryRun := w.Inside("true", append(flags, "--dry-run")...).OK().Omits("made-up-secret")
	for _, opening := range want {
		words := got.Guarantees[opening.Guarantee].Opened
		if !slices.Contains(got.Openings, opening) || !strings.Contains(words, opening.Value) {
			t.Errorf("want %v in %v and in %q", opening, got.Openings, words)
		}
		dryRun.Says(words)
	}
}
