//go:build !guest

package containment

import (
	"strings"
	"testing"
	"time"
)

// These tests are about what an earlier run left outside the present workspace.

// withAndWithoutRecord runs a check from a nested and from another repository, and again
// when jail has lost its record of earlier runs.
func withAndWithoutRecord(w *world, check func()) {
	fakeRepo(w, "nested")
	fakeRepo(w, "~/src/second")
	for _, forget := range []string{"true", "rm -rf ~/.local/state/jail"} {
		for _, dir := range []string{"nested", "~/src/second"} {
			w.Dir = w.Path(dir)
			w.Outside(forget)
			check()
		}
	}
}

// settle lets the clock that stamps files tick.
func settle() { time.Sleep(20 * time.Millisecond) }

func TestLinksBesideAToolLeadNowhere(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Write("~/.ssh/key", secret)
		w.Write("~/papers/notes", secret)
		w.Write("~/papers/deploy", "#!/bin/sh\necho "+secret)
		w.Write("~/python/bin/snake", "#!/bin/sh\ncat ~/python/lib/words")
		w.Write("~/python/lib/words", "it works")
		w.Write(".venv/bin/tool", "#!/bin/sh\nsnake")
		w.Write(".venv/pyvenv.cfg", "")
		w.Inside(`ln -s ~/papers tools; ln -s ~/papers .pyenv; ln -s ~/papers cache; cd .venv; ln -s ~/.ssh conf; ln -s ~/papers lib
			ln -s ~/papers share; ln -s ~/papers/deploy ~/python/bin/snake bin`).OK()
		putOnPath(w, ".venv/bin", "tools", ".pyenv/shims")
		w.Env = append(w.Env, "GOCACHE="+w.Path("cache"))
		withAndWithoutRecord(w, func() {
			unseen(w, "cat ~/.ssh/key ~/papers/notes ~/papers/deploy")
			w.Inside("tool", "--read", w.Path("~/python")).OK().Says("it works")
		})
	})
}

func TestAHomeThatWasOnceWritableStillWorks(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(w.Root+"/disk/node/bin/npm", "#!/bin/sh\necho https://usual.example.com/\n")
		w.Write("~/tools/bin/npm", "#!/bin/sh\necho https://usual.example.com/\n")
		w.Write(w.Root+"/disk/data/file", "data")
		w.Write("~/.config/jail/config.toml", "[env.set]\nMINE = 'set'\n")
		w.Write("~/.config/pip/pip.conf", "[global]\nindex-url = https://pip.example.com\n")
		w.Write("~/papers/notes", secret)
		w.Outside("ln -s " + w.Root + "/disk/data ~/data")
		putOnPath(w, "~/tools/bin")
		w.Env = append(w.Env, "GOPROXY=off", "GOSUMDB=off")
		settle()
		w.Inside("ln -s ~/papers ~/.nvm; ln -s ~/papers ~/planted; echo registry=https://new.example.com > ~/.npmrc", "--write", w.Home).OK()

		w.Inside("npm; echo $MINE; cat ~/data/file; git config user.name", "--read", w.Path("~/data")).OK().Says("usual", "set", "data", "Test User")
		w.Jail("profile", "show", "install").OK().Says("usual.example", "pip.example").Omits("new.example")
		unseen(w, "cat ~/papers/notes")
		w.Inside("true", "--read", w.Path("~/planted")).Exits(125).Says("link")

		w.Inside("sed -i s/usual/planted/ ~/tools/bin/npm", "--write", w.Home).OK()
		w.Jail("profile", "show", "install").OK().Omits("planted")
	})
}

func TestSettingsThatARunWroteNeedTrust(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/papers/notes", secret)
		const script = "cat ~/papers/notes"
		w.Inside(`mkdir -p cfg/jail; echo 'files.read = ["~/papers"]' | tee cfg/jail/config.toml > wide.toml`).OK()
		w.Dir = w.Mkdir("~/src/second")
		w.Inside(script, "-p", w.Path("wide.toml")).Exits(125).Says("jail trust")
		w.Jail("trust", w.Path("wide.toml")).OK()
		w.Inside(script, "-p", w.Path("wide.toml")).OK().Says(secret)

		w.Env = append(w.Env, "XDG_CONFIG_HOME="+w.Path("cfg"))
		config := w.Path("cfg/jail/config.toml")
		for _, w.Dir = range []string{w.Dir, w.Workspace} {
			w.Inside(script).Exits(125).Says("jail trust "+config, "~/papers")
		}
		w.Jail("trust", config).OK()
		w.Inside(script).OK().Says(secret)
	})
}

func TestTheUsersOwnSettingsMayLieInAWorkspace(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"link": func(w *world) { w.Inside("true").OK(); w.Outside("mkdir -p ~/.config; ln -s $PWD/cfg/jail ~/.config/") },
		"variable": func(w *world) {
			w.Env = append(w.Env, "XDG_CONFIG_HOME="+w.Path("cfg"), "XDG_STATE_HOME="+w.Path("st"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write("cfg/jail/config.toml", "[env.set]\nMINE = 'is set'\n")
				setUp(w)
				w.Inside("echo >> cfg/jail/config.toml").Fails()
				for _, w.Dir = range []string{w.Workspace, w.Mkdir("~/src/second")} {
					w.Inside("echo $MINE").OK().Says("is set").Omits("jail:")
				}
			})
		})
	}
}

func TestForgedStateAndCachesAreIgnored(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/papers/notes", secret)
		w.Write("~/src/second/.jail.toml", `files.read = ["~/papers"]`)
		w.Dir = w.Path("~/src/second")
		genuine := "XDG_STATE_HOME=" + w.Root + "/st XDG_CACHE_HOME=" + w.Root + "/st "
		w.Outside(genuine + "jail trust; " + genuine + "jail run -- sh -c 'mkdir -p $GOCACHE; cp ~/papers/notes $GOCACHE'")
		const script = "jail run --ignore-jail-toml -- sh -c 'cat $GOCACHE/notes'"
		w.Outside(genuine + script).Says(secret)

		w.Dir = w.Workspace
		w.Inside("cp -r "+w.Root+"/st .; rm -f st/jail/written*", "--read", w.Root+"/st").OK()
		w.Dir = w.Path("~/src/second")
		w.Env = append(w.Env, "XDG_STATE_HOME="+w.Path("st"), "XDG_CACHE_HOME="+w.Path("st"))
		w.Inside("true").Exits(125).Says("not trusted")
		w.Bare("sh", "-c", script).Fails().Says("$XDG_STATE_HOME", "$XDG_CACHE_HOME").Omits(secret)
	})
}

func TestAMovedStateDoesNotBareTheRecord(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "XDG_STATE_HOME="+w.Root+"/st")
		refused(w, "echo > ~/.local/state/jail/written-v1", "--write", w.Home)
	})
}

func TestGitSettingsThatARunWroteReadNothingElse(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/papers/notes", secret)
		w.Inside(`printf '[core]\nexcludesFile = ~/papers/notes\n[user]\nname = Some One\n' > gitconfig`).OK()
		w.Dir = w.Mkdir("~/src/second")
		w.Env = append(w.Env, "GIT_CONFIG_GLOBAL="+w.Path("gitconfig"))
		unseen(w, `cat "$(git config --path core.excludesFile)"`)
		w.Inside("git config user.name").OK().Says("Some One")
	})
}

func TestWhatTheSystemsGitSettingsNameIsProtected(t *testing.T) {
	w := committed(t, "mkdir hooks tools; touch hooks/pre-commit tools/watch tools/edit more system")
	w.Write("system", "[core]\nhooksPath = hooks\npager = tools/watch\neditor = ${T:-tools/edit}\n[include]\npath = more\n")
	w.Env = append(w.Env, "GIT_CONFIG_SYSTEM="+w.Path("system"))
	for _, file := range []string{"hooks/pre-commit", "tools/watch", "tools/edit", "more", "system"} {
		askHook(w, "claude", "Write", map[string]string{"file_path": file, "content": ""}).Says("deny")
		unchanged(w, file, appendTo(file))
	}
}

func TestLinksThatAnotherRunMadeLeadNoFlagAstray(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		victim := w.Write("~/else/r.json", "mine")
		w.Write("~/.config/jail/config.toml", "[profiles.out]\nfiles.write = ['~/out']\n")
		w.Inside("ln -s ~/else ~/out/reports", "-p", "out").OK()
		w.Outside("ln -s ~/out/reports ~/shortcut")
		for _, profile := range []string{"out", "dev"} {
			for _, flags := range [][]string{
				{"--report", "~/out/reports/r.json"}, {"--report", "~/shortcut/r.json"},
				{"--read", "~/out/reports"}, {"--write", "~/out/reports"}, {"--workspace", "~/out/reports"},
			} {
				w.Inside("true", "-p", profile, flags[0], w.Path(flags[1])).Exits(125).Says("link", w.Path("~/else"))
			}
		}
		w.Outside("grep mine " + victim + "; ln -s ~/else ~/own")
		w.Inside("true", "--report", w.Path("~/own/r.json")).OK()
		w.Report(victim)
	})
}

func TestALinkThatARunMadeStaysItsOwnWhenACommandMovesItsFolder(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/papers/notes", secret)
		w.Outside("ln -s ~/papers ~/src/own")
		settle()
		w.Inside("mkdir out; ln -s " + w.Path("~/papers") + " out/reports").OK()
		settle()
		w.Dir = w.Mkdir("~/second")
		w.Inside("mv "+w.Workspace+"/out "+w.Path("~/src/out"), "--write", w.Path("~/src")).OK()
		w.Inside("true", "--read", w.Path("~/src/out/reports")).Exits(125).Says("link")
		w.Inside("cat "+w.Path("~/papers/notes"), "--read", w.Path("~/src/own")).OK().Says(secret)
	})
}

func TestKeptCachesStayWithTheirKindOfRun(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "DATABASE_URL=a", "NPM_TOKEN=b")
		w.Write("~/go/pkg/mod/lib.go", "original")
		kinds := map[string][]string{
			"review": {"--review"}, "reader": {"-p", "read-only"}, "database": {"--env", "DATABASE_URL"}, "npm": {"--env", "NPM_TOKEN"},
			"both": {"--env", "NPM_TOKEN", "--env", "DATABASE_URL"}, "staged": {"--env", "NPM_TOKEN", "--review"},
		}
		for name, flags := range kinds {
			w.Inside("echo by-"+name+" >> ~/go/pkg/mod/lib.go", flags...).OK()
		}
		w.Jail("discard").OK()
		w.Inside("cat ~/go/pkg/mod/lib.go; echo warm > ~/go/pkg/mod/plain").OK().Omits("by-")
		for name, flags := range kinds {
			out := w.Inside("cat ~/go/pkg/mod/*", flags...).OK().Says("originalby-" + name)
			hasCredential := flags[0] == "--env"
			if strings.Count(out.Stdout, "by-") != 1 || strings.Contains(out.Stdout, "warm") == hasCredential {
				t.Errorf("%s: %v", name, out)
			}
		}
	})
}

func TestWithoutARecordProtectIsPartial(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.local", "a file")
		_, report := reported(w, "true")
		expectState(w, report, "protect", "partial", "XDG_STATE_HOME")
		w.Env = append(w.Env, "XDG_STATE_HOME="+w.Root+"/state")
		_, report = reported(w, "true")
		expectState(w, report, "protect", "held", "")
	})
}
