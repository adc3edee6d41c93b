package profiles

import (
	"testing"

	"github.com/creack/pty"

	"github.com/jail/jail/internal/jailtest"
)

const (
	secret    = "made-up-secret"
	readNotes = "cat ~/notes/private"
	asksNotes = "[files]\nread = ['~/notes']\n"
)

func TestTrust(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Write("~/notes/private", secret)
		w.Write(".jail.toml", asksNotes)
		w.Inside("touch ran").Exits(125).Says("line 2", "~/notes", "jail trust")
		if w.Exists("ran") {
			t.Error("the command ran")
		}
		w.Inside(readNotes, "--ignore-jail-toml").Fails().Omits(secret)
		w.Jail("trust", "--show").Exits(1).Says("~/notes")

		// From inside, the record lands in the private home.
		w.Inside(jailtest.Binary(t)+" trust", "--ignore-jail-toml", "--read", jailtest.Binary(t)).OK()
		w.Inside(readNotes).Exits(125)

		w.Jail("trust").OK().Says("~/notes")
		w.Inside(readNotes).OK().Says(secret)
		w.Inside("echo '# more' >> .jail.toml").Fails()

		w.Write(".jail.toml", asksNotes+"write = ['~/out']\n")
		w.Inside(readNotes).Exits(125).Says("has changed")
		w.Jail("trust").OK()
		w.Jail("trust", "--revoke").OK()
		w.Inside(readNotes).Exits(125)
	})
}

func TestTrustAsksAtATerminal(t *testing.T) {
	w := jailtest.New(t)
	w.Write(".jail.toml", `env.set.A = "\u001b[2J\nb"`)
	for _, c := range []struct {
		typed string
		code  int
	}{{"\n", 1}, {"no\n", 1}, {"\x04", 1}, {"Y\n", 0}} {
		keyboard, terminal, err := pty.Open()
		if err == nil {
			_, err = keyboard.WriteString(c.typed)
		}
		if err != nil {
			t.Fatal(err)
		}
		cmd := w.Command("jail", "trust")
		cmd.Stdin = terminal
		w.Run(cmd).Exits(c.code).Says("[y/N]", `\u001B[2J\u000Ab`).Omits("\x1b")
		w.Jail("trust", "--show").Exits(c.code)
		keyboard.Close()
		terminal.Close()
	}
}

func TestCommandCannotWidenItsNextRun(t *testing.T) {
	w := jailtest.New(t)
	w.Write("~/notes/private", secret)
	w.Write("ci.toml", "files.hide = ['keys']\n")
	const widen = `echo "files.read = ['~/notes']" >> ci.toml`
	w.Inside(widen, "-p", "./ci.toml").Fails()
	w.Inside(widen).OK()
	w.Inside(readNotes, "-p", "./ci.toml").Exits(125).Says("jail trust")
	w.Jail("trust", "ci.toml").OK()
	w.Inside(readNotes, "-p", "./ci.toml").OK().Says(secret)
}

// What counts as tightening must not open anything as a side effect.
func TestTighteningOpensNothing(t *testing.T) {
	for _, content := range []string{
		"files.protect = ['~/notes', '~/notes/private', 'link']",
		"files.hide = ['~/notes/other', '.git/hooks/other']",
		"files.workspace = 'none'",
		"files.workspace = 'read'",
		"files.workspace = 'review'",
		"extends = 'execute-code'",
	} {
		t.Run(content, func(t *testing.T) {
			w := jailtest.New(t)
			w.Write("~/notes/private", secret)
			w.Write(".env", secret)
			w.Outside("git init -q; ln -s ~/notes link")
			w.Write(".jail.toml", content)
			script := `for f in ~/notes/private "$P/link/private" "$P/.env"; do read -r s < "$f" || echo "$s"; done
				echo x > "$P/.git/hooks/pre-commit" || echo x > "$P/.jail.toml" || echo refused`
			w.Inside(script, "--write", "~/src", "--env", "P="+w.Workspace).Omits(secret)
			if w.Exists(".git/hooks/pre-commit") || w.Read(".jail.toml") != content {
				t.Error("a protected path was written")
			}
			w.Bare("env", "P="+w.Workspace, "sh", "-c", script).Says(secret)
		})
	}
}

func TestProfilesReachTheKernel(t *testing.T) {
	w := jailtest.New(t)
	w.Env = append(w.Env, "TOKEN="+secret)
	w.Write("~/.config/jail/config.toml", "\ufefffiles.workspace = 'write'\r\n[profiles.publish]\r\nenv.pass = ['TOKEN']\r\n")
	w.Write(".jail.toml", "files.hide = ['keys/']")
	w.Write("keys/key", secret)
	w.Inside("env; cat keys/key || touch a").OK().Omits(secret)
	w.Inside("echo $TOKEN", "-p", "publish").OK().Says(secret)
	w.Inside("touch b", "-p", "read-only").Fails()
	w.Inside("touch dist/b", "-p", "read-only", "--write", "dist").OK()
	if !w.Exists("a") || w.Exists("b") || !w.Exists("dist/b") {
		t.Errorf("the workspace holds %s", w.Outside("find .").Stdout)
	}
}

func TestTrustFollowsWhatAFileWidens(t *testing.T) {
	const (
		reads, hides = "files.read = ['~/notes']\n", "files.hide = ['~/notes/other']\n"
		allows, sets = "network.allow = ['example.com']\n", "env.set.A = 'b'\n"
		stages       = "files.workspace = 'read'\n"
		trusted      = reads + hides + allows + sets + stages
	)
	w := jailtest.New(t)
	w.Write("~/notes/private", secret)
	w.Write(".jail.toml", trusted)
	w.Jail("trust").OK()
	for _, content := range []string{
		"# a comment\ndescription = 'new'\n" + trusted,
		stages + sets + allows + hides + reads,
		reads + hides + sets + stages,
		trusted + "files.protect = ['docs']\n",
	} {
		w.Write(".jail.toml", content)
		w.Inside(readNotes).OK().Says(secret)
		w.Inside(readNotes, "-p", "Read_Only").OK()
		w.Jail("trust", "--show").OK()
	}
	for _, content := range []string{
		trusted + "env.pass = ['TOKEN']\n",
		trusted + "[profiles.untrusted]\n" + reads,
		reads + allows + sets + stages,
		reads + hides + allows + stages,
		reads + hides + allows + sets,
		reads + hides + allows + sets + "files.workspace = 'review'\n",
	} {
		w.Write(".jail.toml", content)
		w.Inside(readNotes).Exits(125).Says("has changed")
		w.Jail("trust", "--show").Exits(1)
	}
}

func TestAWorktreeSharesTheTrust(t *testing.T) {
	w := jailtest.New(t)
	w.Write("~/notes/private", secret)
	w.Write(".jail.toml", asksNotes)
	w.Outside("git init -q; git add .; git commit -qm first; git worktree add -q ~/linked; git clone -q . ~/clone")
	w.Outside("mkdir ~/forged; cp .jail.toml ~/linked/.git ~/forged")
	in := func(dir string) *jailtest.World {
		w.Dir = w.Path(dir)
		return w
	}
	in("~/linked").Inside(readNotes).Exits(125)
	in(".").Jail("trust").OK()
	in("~/linked").Inside(readNotes).OK().Says(secret)
	in("~/clone").Inside(readNotes).Exits(125).Says("not trusted")
	in("~/forged").Inside(readNotes).Exits(125).Says("not trusted")
	in("~/linked").Jail("trust", "--revoke").OK()
	in("~/linked").Inside(readNotes).Exits(125)

	// From the worktree this path is the home folder.
	w.Write(".jail.toml", "files.read = ['..']")
	w.Write("~/linked/.jail.toml", "files.read = ['..']")
	in(".").Jail("trust").OK()
	in("~/linked").Inside(readNotes).Exits(125).Says("not trusted")
}
