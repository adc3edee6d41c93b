// Package compat pins what the release, commit bd5b001, offers and stores, and
// what a sandbox is made of. The Go API is pinned by .ci/check.d/api.sh.
//
// After a deliberate change to a sandbox or to the linked packages:
//
//	go test ./tests/compat -update
//
// That leaves testdata/release alone, which only a release's binary may write:
//
//	JAIL_TEST_PROGRAMS=DIRECTORY_WITH_THAT_JAIL go test ./tests/compat -record
//
// testdata/later has the stored formats that came after the release. To add one:
//
//	go test ./tests/compat -run StoredFormats/NAME -record-later NAME
package compat

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/jail/jail/internal/jailtest"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files")
	record = flag.Bool("record", false, "rewrite testdata/release")

	recordLater = flag.String("record-later", "", "rewrite the fixture of this name in testdata/later")
)

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	jailtest.Main(m)
}

// A host is a World as bubblewrap shows it. Its paths, ids, /etc and PATH are the
// same on every machine, and it has no cgroups and no network but its own loopback.
type host struct {
	*jailtest.World
	user string // bubblewrap's options for who runs jail
}

func newHost(t *testing.T) host {
	w := jailtest.New(t)
	w.Need("bwrap", "git")
	w.Write(w.Root+"/etc/passwd", "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n")
	must(t, os.Chmod(w.Write(w.Root+"/etc/shadow", "made up\n"), 0o600))
	return host{w, "--uid 1000 --gid 1000"}
}

// command returns the command line that runs args on the host.
func (h host) command(args ...string) []string {
	return slices.Concat(strings.Fields(`bwrap --unshare-user --unshare-net --die-with-parent
		--ro-bind /usr /usr --tmpfs /usr/local --bind /proc /proc --dev /dev --tmpfs /tmp --dir /opt
		--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--dir /sys/devices/system --dir /sys/kernel/mm --dir /sys/fs/cgroup
		--setenv HOME /home/user --setenv PATH /usr/local/bin:/usr/bin`), strings.Fields(h.user), []string{
		"--ro-bind", jailtest.Binary(h.T), "/usr/local/bin/jail",
		"--ro-bind", h.Root + "/etc", "/etc", "--bind", h.Home, "/home/user", "--chdir", "/home/user/src/project",
	}, args)
}

func (h host) sh(script string) jailtest.Output {
	h.T.Helper()
	return h.Bare(h.command("sh", "-ec", script)...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testdata returns a file's content, after replacing it with fresh if rewrite is set.
func testdata(t testing.TB, name string, rewrite bool, fresh string) string {
	t.Helper()
	if rewrite {
		must(t, os.WriteFile("testdata/"+name, []byte(fresh), 0o644))
	}
	content, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return string(content)
}

func same(t *testing.T, want, got string) {
	t.Helper()
	if changes := diff.Diff("golden", []byte(want), "now", []byte(got)); changes != nil {
		t.Errorf("%s\nif this is meant, run: go test ./tests/compat -update", changes)
	}
}

// Every linked package is initialised on every run. Those that come and go with
// the version of Go are left out.
func TestLinkedPackages(t *testing.T) {
	list := exec.Command(jailtest.Need(t, "go"), "list", "-deps", "-f",
		"{{if .Standard}}std {{.ImportPath}}{{else if not .Module.Main}}{{.ImportPath}}{{end}}", "../../cmd/jail")
	list.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	list.Stderr = os.Stderr
	out, err := list.Output()
	must(t, err)
	private := regexp.MustCompile(`^std (.*/)?(internal|vendor)\b`)
	packages := slices.DeleteFunc(slices.Sorted(strings.Lines(string(out))), private.MatchString)
	got := strings.Join(packages, "")
	same(t, testdata(t, "linked.txt", *update, got), got)
}

// One call of reflect's Method, in any library, makes the linker keep every exported method.
// The binary is then a tenth larger, and starts more slowly.
func TestTheLinkerDropsUnusedMethods(t *testing.T) {
	binary, err := os.ReadFile(jailtest.Binary(t))
	must(t, err)
	const used, unused = "cobra.(*Command).ExecuteC", "cobra.(*Command).GenBashCompletionFileV2"
	if !bytes.Contains(binary, []byte(used)) || bytes.Contains(binary, []byte(unused)) {
		t.Errorf("want %s in the binary, and not %s; look for ReflectMethod in go build -ldflags=-dumpdep", used, unused)
	}
}
