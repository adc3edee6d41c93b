package containment

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// withOwnMounts is the command line that runs a script in a mount namespace of its own.
func withOwnMounts(w *world, script string) []string {
	flags := "-Urm"
	if w.UID == 0 && w.Bare("unshare", "-m", "true").Code == 0 { // a container's root may not
		flags = "-m"
	}
	return []string{"unshare", flags, "sh", "-ec", script}
}

func TestMountsBelowAGrantAreReadOnlyAndNewOnesStayOutside(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/data")
		// The pipes hold the command while the host mounts.
		w.Bare(withOwnMounts(w, `mount -t tmpfs none ~/data; mount --make-shared ~/data
			mkdir ~/data/old ~/data/new; mount -t tmpfs none ~/data/old; mkfifo go
			jail run --read ~/data -- sh -c 'echo; read x < go; chmod 700 ~/data/old || echo refused; cat ~/data/new/file' | {
				read x; mount -t tmpfs none ~/data/new; echo `+secret+` > ~/data/new/file; echo > go; cat
			}
			chmod 700 ~/data/old; test -s ~/data/new/file`)...).OK().Says("refused").Omits(secret)
	})
}

func TestTheMountTableHasNoWayOut(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		// Were the host's root still attached, .. would lead into it.
		refused(w, "test -e /usr/.."+w.Write("~/notes", ""))
		mounts := w.Inside("cat /proc/self/mountinfo", "--read", w.Mkdir("~/data")).OK().Stdout
		want := []string{"/usr ro,nosuid,nodev", "/etc ro,nosuid,nodev", w.Path("~/data") + " ro,nosuid,nodev", w.Workspace + " rw,nosuid,nodev", "/proc/sys ro"}
		if w.Exists("/proc/keys") {
			want = append(want, `/proc/keys \S+ .*- tmpfs`)
		}
		for _, mount := range want {
			if !regexp.MustCompile(" " + mount).MatchString(mounts) {
				t.Errorf("want %q in:\n%s", mount, mounts)
			}
		}
	})
}

func TestTheKernelsOwnDirectoriesCannotBeGranted(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, grant := range [][2]string{{"--read", "/proc/sys"}, {"--read", "/dev"}, {"--device", "/dev/pts"}, {"--write", "/sys/kernel"}} {
			w.Inside("true", grant[0], grant[1], "--dry-run").Exits(125).Says(grant[1])
		}
		w.Inside("true", "--read", "/sys/kernel").OK()
	})
}

func TestTemporarySpaceCanBeMadeNoexec(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("tool", "#!/bin/sh\n")
		const script = "cp tool ~/tool; ~/tool"
		w.Inside(script).OK()
		refused(w, script, "-p", w.Write("~/noexec.toml", "extends = \"dev\"\n[files]\nnoexec_temp = true\n"))
	})
}

// rootsOwnFiles is a script that lays a made-up directory over dir, with one file for
// root and one for everybody. It needs a mount namespace of its own.
func rootsOwnFiles(w *world, fileSystem, dir string) string {
	return fmt.Sprintf(`d=%s; mount -t %s -o mode=755 none $d; echo shown > $d/public
		echo %s > $d/private; chmod 600 $d/private; mount --bind $d %s
		`, w.Mkdir(w.Root+"/system"), fileSystem, secret, dir)
}

func TestRootsOwnFilesAreClosedOnAnyFileSystem(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is about root callers")
	}
	w := jailtest.As(t, 0)
	// tmpfs can be ID-mapped from Linux 6.3, and ramfs has to be scanned.
	for _, test := range [][2]string{{"tmpfs", "/etc"}, {"ramfs", "/etc"}, {"tmpfs", "/usr/local/etc"}} {
		if dir := test[1]; w.Exists(dir) {
			setup := rootsOwnFiles(w, test[0], dir)
			w.Bare(withOwnMounts(w, setup+"jail run -- cat "+dir+"/*")...).Fails().Says("shown").Omits(secret)
			w.Bare(withOwnMounts(w, setup+"cat "+dir+"/*")...).OK().Says(secret)
		}
	}
}

func TestWhatCannotBeMovedOutMakesProtectPartial(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		// The host makes the new directory a mount point, which cannot be renamed.
		w.Bare(withOwnMounts(w, `mkfifo go; jail run --report report.json -- sh -c 'mkdir .claude; echo; read x < go' | {
			read x; mount -t tmpfs none .claude; echo > go; cat
		}`)...).OK().Says(".claude")
		if got := w.Report("report.json").Guarantees["protect"]; got.State != "partial" {
			t.Errorf("protect is %+v", got)
		}
	})
}
