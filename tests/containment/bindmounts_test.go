//go:build !guest

package containment

import (
	"fmt"
	"testing"
)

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
