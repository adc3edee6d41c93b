package hints

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestAPushToALocalRepositoryGetsWrite(t *testing.T) {
	w := jailtest.New(t)
	w.Outside("git init -q; git commit -qm first --allow-empty; git init -q --bare ../bare.git; git remote add origin ../bare.git")
	bare := w.Path("~/src/bare.git")
	w.Inside("git fetch").Fails().Says("to allow it: --read " + bare + "\n")
	w.Inside("git push -q origin main").Fails().Says("to allow it: --write " + bare + "\n")
	w.Inside("true; git push origin main", "--read", bare, "--trace").Fails().Says("to allow it: --write " + bare + "\n")
	w.Inside("git push -q origin main", "--write", bare).OK()
	w.Outside("git -C ../bare.git rev-parse main")
	w.Inside("git push origin missing", "--write", bare).Fails().Omits("jail:")
	w.Inside("git log missing").Fails().Omits("jail:")
}

// tool makes a program that only fails.
func tool(w *jailtest.World, name string) string {
	return w.Write("bin/"+name, "#!/bin/sh\nexit 3\n")
}

func TestAPackageBesideTheWorkspaceGetsRead(t *testing.T) {
	for _, test := range []struct{ program, manifest, file, content string }{
		{"node", "package.json", "node_modules/@ours/lib", ""},
		{"python3", "pyproject.toml", ".venv/lib/python3.12/site-packages/lib.pth", "LIB/src\n"},
		{"pytest", "setup.py", "venv/lib/python3.12/site-packages/__editable___lib_finder.py", "MAPPING = {'lib': 'LIB/src'}\n"},
		{"go", "go.mod", "go.mod", "module a\nreplace example.com/lib => ../lib\n"},
		{"cargo", "Cargo.toml", "Cargo.toml", "[dependencies]\nlib = { path = \"../lib\" }\n"},
	} {
		w := jailtest.New(t)
		lib := w.Path("~/src/lib")
		w.Mkdir(lib + "/src")
		if test.content == "" {
			w.Outside("mkdir -p node_modules/@ours; ln -s ../../../lib " + test.file)
		} else {
			w.Write(test.file, strings.ReplaceAll(test.content, "LIB", lib))
		}
		program := tool(w, test.program)
		w.Jail("run", program).Exits(3).Omits("jail:") // a command could lead it to any folder
		w.Write(lib+"/"+test.manifest, "")
		w.Jail("run", program).Exits(3).Says("to allow it: --read " + lib + "\n")
		w.Jail("run", "--read", lib, program).Exits(3).Omits("jail:")
		w.Jail("run", "false").Fails().Omits("jail:")
	}
}

func TestACommandThatOnlyFetchesGetsRegistries(t *testing.T) {
	w := jailtest.New(t)
	uv := tool(w, "uv")
	w.Jail("run", uv, "add", "x").Exits(3).Says("to allow it: --registries\n", "-p install")
	w.Jail("run", "--trace", uv, "sync").Exits(3).Says("  --registries\n", "registries = true")
	w.Jail("run", uv, "run", "x").Exits(3).Omits("jail:")
	w.Jail("run", uv, "sync", "--offline").Exits(3).Omits("jail:")
	w.Jail("run", "--allow-host", "example.com", uv, "add", "x").Exits(3).Omits("jail:")
}

func TestAPinnedManagerThatCorepackLacksGetsRegistries(t *testing.T) {
	w := jailtest.New(t)
	w.Write("package.json", `{"packageManager": "yarn@4.5.0+sha512.abc"}`)
	corepack := tool(w, "corepack/corepack")
	tool(w, "yarn")
	w.Outside("mkdir shims; ln -s " + corepack + " shims/yarn")
	w.Jail("run", corepack, "yarn").Exits(3).Says("corepack needs", "to allow it: --registries\n")
	w.Jail("run", "--env", "PATH="+w.Path("shims"), "yarn", "test").Exits(3).Says("to allow it: --registries\n")
	w.Jail("run", "--env", "PATH="+w.Path("bin"), "yarn", "test").Exits(3).Omits("jail:")
	w.Mkdir("~/.cache/node/corepack/v1/yarn/4.5.0")
	w.Jail("run", corepack, "yarn").Exits(3).Omits("jail:")
}

func TestALookUpByBunOrAProjectsOwnYarnGetsRegistries(t *testing.T) {
	w := jailtest.New(t)
	w.Need("bash", "getent")
	for _, name := range []string{"bun", "yarn-4.5.0.cjs"} {
		w.Jail("run", "bash", "-c", "exec -a "+name+" getent hosts npm.example.com").Fails().Says("to allow it: --registries\n").Omits("--allow-host")
	}
}

func TestALookUpByMavenOrGradleGetsRegistries(t *testing.T) {
	w := jailtest.New(t)
	w.Need("bash", "getent")
	for class, hint := range map[string]string{
		"org.codehaus.plexus.classworlds.launcher.Launcher": "--registries",
		"org.gradle.launcher.daemon.bootstrap.GradleDaemon": "--registries",
		"com.example.Main": "--allow-host repo.example.com",
	} {
		const openJars = "for fd in {3..600}; do eval \"exec $fd</dev/null\"; done; "
		w.Jail("run", "bash", "-c", openJars+"exec -a 'java -cp lib.jar "+class+"' getent hosts repo.example.com").Fails().Says("to allow it: " + hint + "\n")
	}
}
