// Package held tests that what jail takes away, or a sandbox would lose, can be had back.
package held

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

type world = jailtest.World

func heldPaths(w *world) string {
	w.T.Helper()
	var list struct{ Held []struct{ Path string } }
	if err := json.Unmarshal([]byte(w.Jail("held", "--json").OK().Stdout), &list); err != nil {
		w.T.Fatal(err)
	}
	var names []string
	for _, item := range list.Held {
		names = append(names, strings.NewReplacer(w.Workspace+"/", "", w.Home, "~").Replace(item.Path))
	}
	return strings.Join(names, " ")
}

func expectHeld(w *world, want string) {
	w.T.Helper()
	if got := heldPaths(w); got != want {
		w.T.Errorf("held: %q, want %q", got, want)
	}
}

func TestListShowRestoreAndDrop(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Jail("held").OK().Says("nothing is held")
		w.Inside("echo first > .mcp.json; mkdir .claude; echo hook > .claude/settings.json").OK()
		w.Inside(`printf 'second\033[2J\n' > .mcp.json`).OK()
		w.Inside("true").OK().Says("jail still holds .mcp.json and 1 more from", "jail held")
		w.Inside("true").OK().Says("jail still holds")
		w.Jail("held").OK().Says(".claude", ".mcp.json", "protected name")
		w.Inside("true").OK().Omits("jail:")

		w.Jail("held", "diff").OK().Says("+hook", "+second").Omits("first", "\x1b")
		w.Jail("held", "restore", "other").Exits(125).Says("nothing is held at other")
		w.Jail("held", "restore", ".claude/settings.json").Exits(125).Says(".claude is held as a whole")
		w.Write(".mcp.json", "mine")
		w.Jail("held", "restore").OK().Says("restored .claude", "what it replaced is held")
		w.Outside("cat .mcp.json .claude/settings.json").Says("second", "hook")
		w.Inside("true").OK().Omits("jail:")
		w.Jail("held", "restore", ".mcp.json").OK()
		w.Outside("cat .mcp.json").Says("mine")

		w.Jail("held", "drop").OK().Says("dropped .mcp.json", "kept your own")
		w.Jail("held", "drop", ".mcp.json").OK()
		expectHeld(w, "")
		w.Inside("touch ~/twice").OK()
		w.Inside("touch ~/twice").OK()
		if out := w.Jail("held", "drop").OK(); strings.Count(out.String(), "dropped") != 1 {
			t.Errorf("want one line for both versions: %s", out)
		}
		w.Jail("clean").OK().Omits("--held drops")
	})
}

func TestWorkInThePrivateHomeIsHeld(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Write("data/a", "only copy")
		w.Write(".notes", "old")
		w.Write("settings", "old")
		w.Write("~/Backups/earlier", "")
		w.Mkdir("~/.config/tool")
		w.Write("tool", `mkdir -p ~/Backups ~/go/bin ~/go/pkg/sumdb ~/.config/tool ~/.local/bin ~/empty; mv data ~/Backups; mv .notes ~; mv settings ~/.config/tool
			touch ~/go/bin/tool ~/.local/bin/tool ~/go/pkg/sumdb/x ~/.config/tool/x ~/.history /tmp/x`)
		w.Outside("sleep 0.05")
		w.Inside("sh -e tool").OK().Says("Backups/data", "jail held restore")
		expectHeld(w, "~/.config/tool/settings ~/.local/bin/tool ~/.notes ~/Backups/data ~/go/bin/tool")

		w.Jail("held", "restore").OK().Says("outside the workspace")
		if w.Exists("~/.local/bin") {
			t.Error("a program was installed without being named")
		}
		w.Jail("held", "restore", w.Path("~/Backups")).OK()
		w.Outside("cat ~/Backups/data/a ~/Backups/earlier").Says("only copy")
		w.Jail("held", "drop").OK()

		w.Inside("touch ~/x", "-p", "untrusted").OK().Says("gone with the sandbox")
		expectHeld(w, "")
	})
}

func TestAnInstallIntoThePrivateHomeDoesNotVanishInSilence(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		const install = "cd; mkdir -p .local/lib/python3.12/site-packages/six-1.0.dist-info .config/yarn/global/node_modules/tool"
		w.Inside(install).OK().Says("python3.12/site-packages is gone", "yarn/global/node_modules is gone")
		w.Inside("cd; mkdir -p .local/share/uv/tools .config/yarn/global/node_modules; touch .local/share/uv/tools/.lock").OK().Omits("jail:")

		// Where the user's own folder is shown, it is read-only, and the install fails.
		w.Write("go", "#!/bin/sh\nmkdir -p ~/go/bin; touch ~/go/bin/tool\n")
		w.Mkdir("~/go/bin")
		w.Env = append(w.Env, "PATH="+w.Path("~/go/bin")+":"+filepath.Dir(jailtest.Binary(t))+":/usr/bin:/bin")
		w.Inside("./go install .").Fails().Says("blocked writing " + w.Path("~/go/bin"))
		w.Inside("./go build .").Fails().Omits("blocked writing")
	})
}

func TestWhatIsMovedToTmpIsHeldButNoScratchOrCopy(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Outside("mkdir data src; echo a > data/a; echo b > src/b; echo note > note; echo also > kept; touch -d 2020-01-01 data note kept src src/b")
		w.Inside("echo more >> note; sleep 0.02; mkdir /var/tmp/old; mv data /tmp; mv note /var/tmp/old; cp -a src /tmp/copy; cp -a . /tmp/all; touch /tmp/all/x; echo x > /tmp/scratch").OK()
		expectHeld(w, "/tmp/data /var/tmp/old/note")
	})
}

func TestWhatIsHeldOnAnotherFileSystemIsFaithful(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		stateDir := strings.TrimSpace(w.Outside("mktemp -d -p /dev/shm").Stdout)
		t.Cleanup(func() { os.RemoveAll(stateDir) })
		w.Env = append(w.Env, "XDG_STATE_HOME="+stateDir)
		const make = `mkdir -p $d/sub "$d/$(printf 'a\377\nb')"; cd $d; echo key > key; chmod 600 key; ln key twin; ln -s key link; mkfifo pipe
			echo start > sparse; truncate -s 10G sparse; echo end >> sparse; touch -d 2001-02-03 key sparse pipe; chmod 750 sub`
		const describe = `cd $d; find . -printf '%p %M %n %l\n' | sort; find . -type f -printf '%p %s %T@ %k\n' | sort; head -1 sparse; tail -c4 sparse`
		w.Outside("d=control; " + make)
		w.Inside("d=.claude; " + make).OK().Says("moved it out")
		w.Jail("held", "restore").OK()
		if got, want := w.Outside("d=.claude; "+describe).Stdout, w.Outside("d=control; "+describe).Stdout; got != want {
			t.Errorf("restored:\n%s\nwant:\n%s", got, want)
		}
	})
}

func TestRestoreFollowsNoLinkOfACommands(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/other")
		w.Inside("mkdir a; touch a/.mcp.json").OK()
		w.Inside("rmdir a; ln -s ~/other a").OK()
		w.Jail("held", "restore").Exits(1).Says("link", "it is still in")
		if w.Exists("~/other/.mcp.json") {
			t.Error("it went through the link")
		}
		w.Outside("rm a; jail held restore; test -e a/.mcp.json")
	})
}

func TestAVersionOfATrackedEditorFileIsOneCommandAway(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Write(".vscode/tasks.json", "mine\n")
		w.Outside("git init -q; git add .; git commit -qm first")
		w.Inside("echo new > .vscode/tasks.json").OK().Says("unchanged")
		w.Jail("held", "diff").OK().Says("-mine", "+new")
		w.Outside("jail held restore .vscode; cat .vscode/tasks.json").Says("new")
	})
}

func TestChangesToTheUsersSettingsAreHeld(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *world) {
		w.Write("~/.bashrc", "mine\n")
		w.Outside("git config --global github.token made-up")
		w.Inside("git config --global alias.co checkout; echo more >> ~/.bashrc; echo new > ~/.vimrc").OK().Says("yours is as it was")
		expectHeld(w, "~/.bashrc ~/.gitconfig ~/.vimrc")
		w.Outside("jail held restore ~/.gitconfig; git config --global -l; cat ~/.bashrc").Says("alias.co=checkout", "made-up", "mine").Omits("more", "jail/")
	})
}

func TestAFirstGlobalSettingBringsNoneOfJails(t *testing.T) {
	w := jailtest.New(t)
	w.Outside("git init -q; rm ~/.gitconfig")
	w.Inside("git config --global alias.co checkout").OK().Says("alias.co")
	if got := w.Outside("jail held restore ~/.gitconfig; git config --global -l").Stdout; got != "alias.co=checkout\n" {
		t.Errorf("the settings are %q", got)
	}
}
