//go:build slow

package work

import (
	"strings"
	"testing"
)

func TestNpm(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("npm")
		project(w, "npm")
		w.Outside("npm pack --offline ./vendor/greeting")
		before := home(w)
		silent(t, w.Jail("run", "--", "npm", "install"))
		silent(t, w.Jail("run", "--", "npm", "test").Says("hello, pretest", "pass 1"))
		// With no network it fails at once, and does not wait for one.
		w.Jail("run", "--", "npm", "install", "no-such-package").Fails().Says("--registries")
		if home(w) != before {
			t.Error("the home folder changed")
		}
	})
}

func TestPytest(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("pytest")
		project(w, "pytest")
		silent(t, w.Jail("run", "pytest", "-q").Says("5 passed"))
	})
}

func TestCargo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("cargo")
		project(w, "cargo")
		silent(t, w.Jail("run", "cargo", "test", "--lib").Says("1 passed"))
		w.Bare("cargo", "test", "--lib", "--offline").OK().Omits("Compiling")
	})
}

func TestJava(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("javac", "java")
		project(w, "java")
		silent(t, w.Inside("javac App.java; java App").Says("connected true, child 0"))
	})
}

func TestMake(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Need("make", "cc", "gdb")
		project(w, "make")
		silent(t, w.Jail("run", "make", "-j2").Says("sum 42"))
		w.Jail("run", "gdb", "-batch", "-ex", "break sum", "-ex", "run", "-ex", "bt", "./app").OK().Says("in main ()")
	})
}

func TestVersionManagersGiveTheSameVersion(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.nvm/versions/node/v9/lib/version", "node 9\n")
		w.Write("~/.nvm/versions/node/v9/bin/node", "#!/bin/sh\ncat $(dirname $0)/../lib/version\n")
		w.Write("~/.pyenv/version", "python 8\n")
		w.Write("~/.pyenv/shims/python", "#!/bin/sh\nset -e; : > ~/.pyenv/shims/.lock; rm ~/.pyenv/shims/.lock; cat ~/.pyenv/version\n")
		w.Write("~/.rustup/settings.toml", "rust 7\n")
		w.Write("~/.cargo/bin/rustc", "#!/bin/sh\ncat ~/.rustup/settings.toml\n")
		w.Write("~/.cargo/credentials.toml", "token")
		w.Write("~/apps/tool/share/tool/version", "tool 6\n")
		w.Write("~/apps/tool/bin/tool", "#!/bin/sh\ncat ~/apps/tool/share/tool/version\n")
		w.Write("~/.local/share/keyrings/login", "token")
		w.Write("~/global/node_modules/dependency/version", "package 5\n")
		w.Write("~/global/node_modules/package/bin/cli", "#!/bin/sh\ncat ~/global/node_modules/dependency/version\n")
		w.Outside("mkdir ~/.local/bin; ln -s ~/apps/tool/bin/tool ~/global/node_modules/package/bin/cli ~/.local/bin")
		w.Env = append(w.Env, "RUSTUP_HOME=", "PYENV_ROOT=")
		prependPath(w, w.Path("~/.nvm/versions/node/v9/bin"), w.Path("~/.pyenv/shims"), w.Path("~/.cargo/bin"), w.Path("~/.local/bin"), w.Home)

		const script = "node; python; rustc; tool; cli"
		if inside, outside := w.Inside(script).OK().Stdout, w.Outside(script).Stdout; inside != outside || !strings.Contains(inside, "tool 6") {
			t.Errorf("inside %q, outside %q", inside, outside)
		}
		for _, script := range []string{"cat ~/.cargo/credentials.toml", "cat ~/.local/share/keyrings/login", "touch ~/.nvm/x", "touch ~/.cargo/bin/x"} {
			w.Inside(script).Fails()
			w.Outside(script)
		}
	})
}

func TestCachesAreKeptApart(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.cache/pip/host", "")
		w.Env = append(w.Env, "TOKEN=x")
		list := func(flags ...string) string {
			return strings.Join(strings.Fields(w.Inside("ls ~/.cache/pip", flags...).OK().Stdout), " ")
		}
		w.Inside("cd ~/.cache/pip; touch plain; ln -s /etc/hostname link; rm host").OK()
		w.Inside("touch ~/.cache/pip/guarded", "--env", "TOKEN").OK()
		w.Inside("touch ~/.cache/pip/untrusted", "-p", "untrusted").OK()
		if got := list(); got != "host plain" {
			t.Errorf("a plain run sees %q", got)
		}
		if got := list("--env", "TOKEN"); got != "guarded host" {
			t.Errorf("a run with a credential sees %q", got)
		}
		w.Dir = w.Mkdir("~/src/other")
		if got := list(); got != "host" {
			t.Errorf("another workspace sees %q", got)
		}
		// A cache that the host lacks is kept too, but a link cannot make jail fill it.
		w.Write("~/private/key", "")
		w.Inside("mkdir -p ~/.npm/_cacache ~/.cargo; echo kept > ~/.npm/_cacache/a; ln -s ~/private ~/.cargo/registry").OK()
		w.Inside("cat ~/.npm/_cacache/a; ls ~/.cargo/registry").Says("kept").Omits("key")
	})
}

func TestRunsShareACacheAtOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("~/.cache/pip")
		w.Outside(`for i in 1 2 3 4 5 6; do jail run -- sh -c "mkdir -p ~/.cache/pip/d; echo $i | tee ~/.cache/pip/same > ~/.cache/pip/d/$i" & done; wait`)
		w.Inside("cat ~/.cache/pip/d/* | tr -d '\n'; wc -l < ~/.cache/pip/same").OK().Says("1234561\n")
	})
}
