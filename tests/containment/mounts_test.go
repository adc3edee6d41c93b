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

func TestABindMountShowsNoHiddenFile(t *testing.T) {
	for name, mount := range map[string]string{
		"a credential":           "mount --bind ~/.aws dir",
		"a file in a credential": "mount --bind ~/.aws/credentials file",
		"the whole home":         "mount --bind ~ dir",
		"a credential's source":  "cp ~/.aws/credentials dir/key; mount --bind dir ~/.aws",
		"the source of its file": "cp ~/.aws/credentials file; mount --bind file ~/.aws/credentials",
		"a secret file":          "mount --bind .env file",
		"a file with a token":    "mount --bind .npmrc file",
		"a folder to hide":       "mount --bind private dir",
		"jail's own folder":      "mount --bind ~/.local/state/jail dir",
		"an agent's kept folder": "mount --bind ~/.local/share dir",
		"your git settings":      "mount --bind ~/.gitconfig file",
		"a file they include":    "mount --bind ~/work dir",
		"a mount under another":  "cp -r ~/.config ~/copy; mount -t tmpfs none ~/.config/gh; mount --bind ~/copy ~/.config; mount --bind ~/.config/gh dir",
		"a path with a space":    "mkdir 'dir/a b'; mount --bind ~/.aws 'dir/a b'",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				for _, path := range []string{"~/.aws/credentials", "~/.config/gh/hosts.yml", "~/.local/state/jail/notes", "~/.local/share/jail/notes", ".env", "private/notes"} {
					w.Write(path, secret)
				}
				w.Write(".npmrc", "_authToken="+secret+"\n")
				w.Write("~/.gitconfig", "[include]\npath = work/git\n[github]\ntoken = "+secret+"\n")
				w.Write("~/work/git", "[github]\ntoken = "+secret+"\n")
				w.Write("file", "")
				w.Write("dir/other", "")
				const search = "sh -c 'grep -rh --exclude-dir=private . dir file; echo searched'"
				w.Bare(withOwnMounts(w, mount+"; "+search)...).OK().Says(secret)
				w.Bare(withOwnMounts(w, "rmdir 'dir/a b' || true; "+mount+"; jail run --hide private -- "+search)...).OK().Says("searched").Omits(secret)
			})
		})
	}
}

func TestABindMountOpensNoProtectedFile(t *testing.T) {
	for _, test := range []struct{ mount, written, protected string }{
		{"mount --bind dir .git/hooks", "dir/pre-commit", ".git/hooks/pre-commit"},
		{"mount --bind .git/hooks dir", "dir/pre-commit", ".git/hooks/pre-commit"},
		{"mount --bind ~/.config dir", "dir/nvim/init.lua", "~/.config/nvim/init.lua"},
		{"mount --bind ~/.config dir", "dir/fish", "~/.config/fish"},
	} {
		t.Run(test.mount+" "+test.written, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Bare("git", "init", "-q").OK()
				w.Mkdir(".git/hooks")
				w.Mkdir("dir")
				w.Write("~/.config/nvim/init.lua", "")
				script := fmt.Sprintf("%s; jail run -- sh -c 'echo planted >%s; echo tried'; ! grep planted %s", test.mount, test.written, test.protected)
				w.Bare(withOwnMounts(w, script)...).OK().Says("tried")
			})
		})
	}
}

func TestAWorkspaceThatIsABindMountOfACredentialIsToldOf(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/.aws")
		w.Bare(withOwnMounts(w, "mount --bind . ~/.aws; jail run --report report.json -- true")...).OK().Says(".aws")
		expectState(w, w.Report("report.json"), "read", "partial", "credentials")
	})
}

func TestABindMountDoesNotLetACommandMakeJailsOwnFolders(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("dir")
		w.Bare(withOwnMounts(w, `mount --bind ~ dir
			jail run -- sh -c 'for own in .cache .local/state .local/share; do mkdir -p dir/$own/jail; touch dir/$own/jail/planted; done; echo tried'
			find ~/.cache ~/.local -name planted | sed s/^/found:/`)...).OK().Says("tried").Omits("found:")
	})
}

func TestABindMountUnderAnotherMountHidesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/.aws")
		w.Mkdir("dir/sub")
		w.Bare(withOwnMounts(w, `mount --bind ~/.aws dir/sub; mount -t tmpfs none dir
			mkdir dir/sub; echo ordinary >dir/sub/file; jail run -- cat dir/sub/file`)...).OK().Says("ordinary")
	})
}
