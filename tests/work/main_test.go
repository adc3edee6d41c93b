// Package work tests that ordinary work goes inside jail as it does outside.
package work

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

type world = jailtest.World

// each lets the caller's version managers find their toolchains, although the
// home is a throwaway one.
func each(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	jailtest.Each(t, func(t *testing.T, w *world) {
		if home := jailtest.RealHome; w.UID == os.Geteuid() {
			for variable, dir := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
				if w.Exists(home + "/" + dir) {
					w.Env = append(w.Env, variable+"="+home+"/"+dir)
				}
			}
		}
		w.Env = append(w.Env, "USER=tester")
		test(t, w)
	})
}

// project copies a fixture project into the workspace.
func project(w *world, name string) {
	w.T.Helper()
	files := os.DirFS(filepath.Join("../../testdata/projects", name))
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		w.Write(path, string(content))
		return err
	})
	if err != nil {
		w.T.Fatal(err)
	}
}

// home describes the home folder, less the workspace and jail's own folders.
func home(w *world) string {
	return w.Outside(`cd ~; find . \( -path ./src -o -path ./.local -o -path ./.cache/jail \) -prune -o -type f -printf '%p %s %T@ %m\n' | sort`).Stdout
}

func prependPath(w *world, dirs ...string) {
	w.Env = append(w.Env, "PATH="+strings.Join(dirs, ":")+":"+strings.TrimPrefix(w.Env[1], "PATH="))
}

func silent(t *testing.T, out jailtest.Output) {
	t.Helper()
	if strings.Contains(out.OK().Stderr, "jail:") {
		t.Errorf("jail had something to say: %v", out)
	}
}
