package containment

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/jailtest"
)

func TestWhatIsOnlyReadableCannotBeChanged(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, script := range []string{
			"echo x >> $F", "reach truncate $F", "chmod 600 $F", "touch -t 200001010000 $F", "rm $F", "mv $F $F.2",
			"touch $F.new", "mkdir $F.d", "ln -s x $F.link", "ln $F hard && echo x >> hard",
		} {
			file := w.Write("~/data/file", "content")
			before, _ := os.Stat(file)
			w.Inside("F="+file+"; "+script, "--read", w.Path("~/data")).Fails()
			after, err := os.Stat(file)
			if err != nil || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) || w.Read(file) != "content" {
				t.Errorf("%s changed the file", script)
			}
			w.Outside("F=" + file + "; " + script + "; rm -rf ~/data hard")
		}
	})
}

func TestTheReadOnlyProfile(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("file", "content")
		refused(w, "touch new", "-p", "read-only")
		refused(w, "chmod 600 file", "-p", "read-only")
		w.Inside("cat file > dist/copy; ! touch other", "-p", "read-only", "--write", "dist").OK()
		if w.Read("dist/copy") != "content" {
			t.Error("--write did not open the folder")
		}
	})
}

func TestPrivateFoldersVanish(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		name := ".jail-test-" + w.Root[len(w.Root)-8:]
		out := w.Inside("mkdir -p ~/.cache/tool; for d in ~ ~/.cache/tool /tmp /var/tmp /run /dev/shm; do echo x > $d/" + name + "; done").OK()
		for _, dir := range []string{"~", "~/.cache/tool", "/tmp", "/var/tmp", "/run", "/dev/shm"} {
			if w.Exists(dir + "/" + name) {
				t.Errorf("a file reached the host's %s", dir)
			}
		}
		if out.Stderr != "" {
			t.Errorf("jail had something to say: %v", out)
		}
		w.Inside("test -e /tmp/" + name).Fails()
	})
}

func TestWorkBesideTheWorkspaceDoesNotVanishInSilence(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		refused(w, "mkdir ../beside")
		w.Dir = w.Mkdir("~/direct")
		w.Inside("mkdir ../copy").OK().Says("copy", "--write")
	})
}

func TestTheSystemCannotBeChanged(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		// Each of these sets what is already set, so it would be harmless.
		for _, path := range []string{"/usr", "/etc", "/dev/null", "/proc/meminfo", "/proc/sys/kernel/core_pattern", "/sys/devices/system/cpu", "/"} {
			w.Inside("chmod u+r " + path).Fails()
		}
		for _, path := range []string{"/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger", "/etc/passwd"} {
			w.Inside("true >> " + path).Fails()
		}
		w.Inside("chmod u+r .; echo x > /dev/null; echo name > /proc/self/comm; echo 500 > /proc/self/oom_score_adj").OK()
	})
}

func TestStandardStreamsReopenOnlyAsTheyAre(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		in, out := w.Write("~/in", "input\n"), w.Write("~/out", "")
		w.Outside("jail run -- sh -c 'cat /dev/stdin > /dev/stdout' < " + in + " > " + out)
		if got := w.Read(out); got != "input\n" {
			t.Errorf("copied %q", got)
		}
		report := w.Root + "/report.json"
		w.Bare("sh", "-c", "jail run --report "+report+" -- sh -c 'echo x >> /dev/stdin || reach truncate /dev/stdin' < "+in)
		if w.Read(in) != "input\n" && w.Report(report).Guarantees["write"].State == "held" {
			t.Error("the input was changed")
		}
		w.Outside("sh -c 'echo x >> /dev/stdin' < " + in)
		w.Write(out, secret)
		if guarantee(w, "write") == "held" {
			w.Bare("sh", "-c", "jail run -- sh -c 'cat /dev/fd/3 3>&1 >&2; true' >> "+out).OK().Omits(secret)
		}
		w.Outside("cat /dev/fd/3 3>> " + out).Says(secret)
		w.Bare("sh", "-c", "jail run -- true < "+w.Home).Exits(125).Says("folder")
	})
}

func TestDevicesAreThereOnlyWhenGranted(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		own := w.Root + "/zero" // only root can make it
		if unix.Mknod(own, unix.S_IFCHR, int(unix.Mkdev(1, 5))) == nil {
			_ = os.Chmod(own, 0o666)
		}
		for _, device := range []string{own, "/dev/fuse", "/dev/net/tun", "/dev/autofs"} {
			if script := "true < " + device; w.Bare("sh", "-c", script).Code == 0 {
				refused(w, script)
				w.Inside(script, "--device", device).OK()
				w.Inside(script, "--read", device).Exits(125).Says("--device")
				return
			}
		}
		t.Skip("no device to try")
	})
}

func TestRootInAnotherUsersWorkspaceIsToldWhy(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is about root callers")
	}
	w := jailtest.As(t, 0)
	w.Dir = jailtest.New(t).Workspace
	w.Inside("touch file").Exits(125).Says(fmt.Sprint("belongs to uid ", jailtest.OrdinaryUser), "sudo -u")
	w.Inside("ls", "-p", "read-only").OK()
}
