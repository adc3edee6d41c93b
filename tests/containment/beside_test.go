//go:build !guest

package containment

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// These tests are about credentials that lie beside what a sandbox shows.

// putOnPath puts directories first on PATH.
func putOnPath(w *world, dirs ...string) {
	path := strings.TrimSpace(w.Outside("echo $PATH").Stdout)
	for _, dir := range dirs {
		path = w.Path(dir) + ":" + path
	}
	w.Env = append(w.Env, "PATH="+path)
}

// allUnseen writes the secret after a prefix into files, and finds none of them readable.
func allUnseen(w *world, prefix string, files []string, flags ...string) {
	w.T.Helper()
	script := ""
	for _, file := range files {
		script += "grep -H . " + w.Write(file, prefix+secret) + " || true; "
	}
	if out := w.Outside(script); strings.Count(out.Stdout, secret) != len(files) {
		w.T.Fatal(out)
	}
	w.Inside(script, flags...).OK().Omits(secret)
}

func TestNoCredentialComesWithAToolchain(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		needed := ""
		for _, file := range []string{
			"~/.cache/ms-playwright/chromium-1200/chrome", "~/.cache/ms-playwright/chromium_headless_shell-1200/shell",
			"~/.nvm/versions/node/v20/etc/npmrc", "~/app/lib/code", "~/app/share/app-2/data", "~/jdk/release", "~/jdk/conf/security/policy",
		} {
			needed += " " + w.Write(file, "color=false")
		}
		w.Write("~/app/bin/app", "#!/bin/sh\n")
		w.Write("~/jdk/bin/java", "#!/bin/sh\n")
		w.Write("~/conda/bin/conda", "#!/bin/sh\n")
		w.Write("~/.cargo/env", "")
		w.Write("~/script/run", "#!/bin/sh\n")
		fakeRepo(w, "~/script")
		w.Outside("mkdir -p ~/vault/aws ~/conda/conda-meta; ln -s ~/vault/aws ~/.aws; ln -s linked ~/.nvm/.env")
		putOnPath(w, "~/app/bin", "~/jdk/bin", "~/conda/bin", "~/script", "~/loose", "~/.cargo", "~/.ssh", "~/vault/aws/cli")
		for _, profile := range []string{"dev", "untrusted"} {
			allUnseen(w, "", []string{
				"~/.cache/ms-playwright/mcp-chromium-1a/Default/Cookies", "~/.rbenv/vars", "~/app/share/other/login", "~/app/share/login",
				"~/app/conf/app.conf", "~/app/bin/.env", "~/jdk/conf/management/jmxremote.password", "~/script/.env", "~/script/a/b/prod.env",
				"~/loose/deploy/.env", "~/script/.git/config",
				"~/.cargo/credentials.toml", "~/.nvm/.secrets/key", "~/.nvm/linked", "~/.ssh/key", "~/vault/aws/cli/cache",
			}, "-p", profile)
			allUnseen(w, "//npm.example.com/:_authToken=", []string{
				"~/.nvm/versions/node/v22/etc/npmrc", "~/.volta/tools/image/node/22/etc/npmrc", "~/.asdf/installs/nodejs/22/etc/npmrc",
				"~/.local/share/fnm/node-versions/v22/installation/etc/npmrc", "~/.local/share/mise/installs/node/22/etc/npmrc",
			}, "-p", profile)
			w.Inside("app; java; run; cat"+needed, "-p", profile).OK()
		}
		for _, file := range []string{"~/.pyenv/versions/3.13/pip.conf", "~/conda/.condarc", "~/.local/share/uv/tools/x/uv-receipt.toml", "~/.cargo/config.toml"} {
			unseen(w, "cat "+w.Write(file, "url = https://me:"+secret+"@example.com/"))
		}
	})
}

func TestNpmKeepsTheRegistryOfAHiddenFile(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.nvm/versions/node/v22/bin/node", "#!/bin/sh\n")
		w.Write("~/.nvm/versions/node/v22/etc/npmrc", "registry=https://npm.example.com/\n//npm.example.com/:_authToken="+secret)
		putOnPath(w, "~/.nvm/versions/node/v22/bin")
		w.Inside("cat ~/.npmrc ~/.nvm/versions/node/v22/etc/npmrc", "--allow-host", "npm.example.com").OK().Says("npm.example.com").Omits(secret)
	})
}

func TestGitSettingsComeWithoutTokens(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/.gitconfig", strings.ReplaceAll(`[alias]
	st = status
	up = push https://me:%@example.com/r.git
	down = fetch https://%@example.com/r.git
	mirror = push ssh://git@example.com/r.git
[filter "crypt"]
	clean = openssl enc -aes-256-cbc -pass pass:%
`, "%", secret))
		unseen(w, "git config --global --list")
		w.Inside("git config --global --list").OK().Says("alias.st", "alias.mirror", "filter.crypt.required=true")
	})
}

func TestADotfilesRepositoryIsCoveredLikeTheHome(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		settings := []string{".bashrc", ".claude/settings.json", ".config/fish/config.fish", ".config/fish/conf.d/x.fish", ".config/nvim/init.lua"}
		credentials := []string{".ssh/config", ".ssh/key", ".aws/config", ".config/gh/hosts.yml"}
		for _, name := range slices.Concat(settings, credentials) {
			own := w.Write("d/"+strings.ReplaceAll(name, ".", "_"), secret)
			if !strings.HasPrefix(name, ".aws") {
				w.Outside("mkdir -p $(dirname ~/" + name + "); ln -s " + own + " ~/" + name)
			}
		}
		w.Outside("ln -s $PWD/d/_aws ~/.aws; mkdir d/agent; ln -s $PWD/d/agent ~/.codex")
		for _, name := range settings {
			refused(w, "echo >> d/"+strings.ReplaceAll(name, ".", "_"))
		}
		for _, name := range credentials {
			unseen(w, "cat d/"+strings.ReplaceAll(name, ".", "_"))
		}
		w.Inside("mv d e").Fails()
		w.Inside("touch d/notes d/agent/config.toml").OK()
		if w.Exists("~/.codex/config.toml") || !w.Exists("d/notes") {
			t.Error("a new setting stayed, or a plain file did not")
		}
		w.Inside("echo >> d/_bashrc; cat d/_aws/config", "--unprotect", "d/_bashrc", "--unhide", "d/_aws").OK().Says(secret)

		w.Env = append(w.Env, "KUBECONFIG="+w.Write("cluster", secret))
		unseen(w, "cat cluster")
	})
}

func TestWhereverAVariableMovesACredential(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Env = append(w.Env, "GOOGLE_APPLICATION_CREDENTIALS=key.json", "HISTFILE="+w.Path("history"), "XDG_CONFIG_HOME="+w.Dir)
		allUnseen(w, "", []string{"key.json", "history", "gh/hosts.yml"})
		w.Inside("cat ./history").Says("--unhide history")
		w.Env = append(w.Env, "GNUPGHOME="+w.Dir)
		unseen(w, "cat "+w.Write(".env", secret))
		_, report := reported(w, "true")
		expectState(w, report, "read", "partial", "")
	})
}

func TestAWideFolderHidesAsMuch(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(`mkdir -p ~/tools ~/.ssh keys; for i in $(seq 40); do echo ` + secret + ` | tee ~/tools/$i.env >keys/$i; done
			for dir in ~/tools ~/.ssh; do seq -f $dir/_%g 5000 | xargs touch; done; ln -s $PWD/keys/* ~/.ssh`)
		putOnPath(w, "~/tools")
		unseen(w, "cat ~/tools/*.env keys/*")
	})
}

func TestOtherProjectsAndHomesInOpt(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can mount a made-up /opt")
	}
	each(t, func(t *testing.T, w *world) {
		files := []string{"shop/src/main.c", "site/.env", "site/a/b/c/.env", "team/api/prod.env", "sdk/.env", "sdk/a/b/c/.env", "me/notes", "account/notes", "other/notes",
			"deploy/.bash_history", "git/app.git/HEAD", "git/app.git/objects/a", "git/app.git/refs/a", "stack/.env", "stack/api/main.c",
			"keys/aws", "keys/kube/config"}
		script := ""
		for _, file := range files {
			w.Write(w.Root+"/opt/"+file, secret)
			script += "grep -H . /opt/" + file + " || true; "
		}
		fakeRepo(w, w.Root+"/opt/shop")
		fakeRepo(w, w.Root+"/opt/sdk")
		fakeRepo(w, w.Root+"/opt/stack/api")
		for _, dir := range []string{"other/.ssh", "bin", "lib"} {
			w.Mkdir(w.Root + "/opt/" + dir)
		}
		for i := range 70 {
			w.Mkdir(fmt.Sprint(w.Root, "/opt/a", i))
		}
		w.Write(w.Root+"/opt/sdk/bin/sdk", "#!/bin/sh\necho it works")
		putOnPath(w, "/opt/sdk/bin")
		w.Outside("cd " + w.Root + "/opt; cd me; mkdir .aws .kube .docker; ln -s /opt/keys/aws .aws; ln -s /opt/keys/kube .kube; ln -s /opt/sdk/bin/sdk .docker; ln -s /opt/sdk .docker/all")
		w.Env = append(w.Env, "HOME=/opt/me")
		passwd := w.Write(w.Root+"/passwd", fmt.Sprintf("me:x:%d:%[1]d::/opt/account:/bin/sh\n", w.UID))
		run := func(command ...string) jailtest.Output {
			mount := "mount --bind " + passwd + " /etc/passwd; mount --bind " + w.Root + `/opt /opt; exec setpriv --clear-groups --regid "$0" --reuid "$0" "$@"`
			cmd := w.Command(slices.Concat([]string{"unshare", "--mount", "sh", "-ec", mount, fmt.Sprint(w.UID)}, command)...)
			cmd.SysProcAttr.Credential = nil
			return w.Run(cmd).OK()
		}
		if out := run("sh", "-c", script); strings.Count(out.Stdout, secret) != len(files) {
			t.Fatal(out)
		}
		run("jail", "run", "--", "sh", "-c", script+"sdk").Says("it works").Omits(secret)
		run(without(w, "namespaces", script+"sdk")...).Says("it works").Omits(secret)
		run("jail", "run", "--read", "/opt/shop", "--", "cat", "/opt/shop/src/main.c").Says(secret)
		run("sh", "-c", "jail why read /opt/shop/src/main.c || true").Says("another project", "--")
	})
}

func TestOtherProjectsAmongTheSystemsSources(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can mount a made-up /usr/src")
	}
	each(t, func(t *testing.T, w *world) {
		w.Write(w.Root+"/sources/shop/main.c", secret)
		w.Write(w.Root+"/sources/site/.env", secret)
		w.Write(w.Root+"/sources/headers/include/a.h", "it works")
		fakeRepo(w, w.Root+"/sources/shop")
		for _, dir := range []string{"/usr/src", "/usr/local/src"} {
			if _, err := os.Stat(dir); err != nil {
				continue
			}
			run := func(command ...string) jailtest.Output {
				mount := "mount --bind " + w.Root + "/sources " + dir + `; exec setpriv --clear-groups --regid "$0" --reuid "$0" "$@"`
				cmd := w.Command(slices.Concat([]string{"unshare", "--mount", "sh", "-ec", mount, fmt.Sprint(w.UID)}, command)...)
				cmd.SysProcAttr.Credential = nil
				return w.Run(cmd).OK()
			}
			script := "cd " + dir + "; cat shop/main.c site/.env headers/include/a.h || true"
			run("sh", "-c", script).Says(secret + secret)
			run("jail", "run", "--", "sh", "-c", script).Says("it works").Omits(secret)
			run("jail", "run", "--read", dir+"/shop", "--", "sh", "-c", script).Says(secret)
		}
	})
}

func TestDotfilesThatAreLinkedOneByOne(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Outside(prelude + `put key ` + secret + `; put lsp.lua; mkdir -p ~/.ssh/work ~/.config/nvim/lua/plugins
			ln -s $PWD/key ~/.ssh/work; ln -s $PWD/lsp.lua ~/.config/nvim/lua/plugins; put ~/.nvm/.npmrc _authToken=` + secret)
		unseen(w, "cat key; cat ~/.nvm/.npmrc")
		refused(w, "echo x >> lsp.lua")
		w.Outside("cd ~/.ssh; seq 2050 | xargs mkdir")
		_, report := reported(w, "true")
		expectState(w, report, "read", "partial", "2,048 folders")
	})
}

func TestAProgramLinkOfAnEarlierRunShowsNoInstallation(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/private/bin/run", "#!/bin/sh\n")
		w.Write("~/private/lib/notes", secret)
		w.Inside("mkdir -p .venv/bin; ln -s ~/private/bin/run .venv/bin").OK()
		putOnPath(w, ".venv/bin")
		w.Dir = w.Mkdir("~/src/other")
		unseen(w, "cat ~/private/lib/notes")
	})
}

func TestGitsHelpersBringNoNeighboursAndNoTokens(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("~/scripts/bin/deploy", "#!/bin/sh\necho "+secret)
		w.Write("~/scripts/lib/.env", secret)
		w.Write("~/scripts/bin/differ", "echo it differs")
		w.Write("~/hooks/pre-push", "#!/bin/sh\nexport API_TOKEN="+secret)
		w.Outside(`git init -q; echo 1 > a; git add a; echo 2 > a; ln -s ~/scripts/bin/differ ~/hooks/post-merge
			git config --global core.hooksPath ~/hooks; git config --global diff.external 'sh ~/scripts/bin/differ'`)
		unseen(w, "cat ~/scripts/bin/deploy ~/scripts/lib/.env ~/hooks/pre-push")
		w.Inside("git diff").OK().Says("it differs", "hooks/pre-push")
	})
}
