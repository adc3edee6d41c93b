package stage

import (
	"os"
	"path/filepath"
	"testing"
)

func write(t *testing.T, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(path), 0o644); err != nil {
		t.Fatal(err)
	}
}

// The test writes to the upper folder itself, as a command that replaces files would.
func TestListingSettlesDoubts(t *testing.T) {
	for listed, want := range map[bool]map[string]string{
		true:  {"src/edited": "", "src/deleted": hostMeanwhile, "src/new": ""},
		false: {"src/edited": hostMeanwhile, "src/deleted": "", "src/new": ""},
	} {
		state, workspace := t.TempDir(), t.TempDir()
		write(t, workspace+"/src/edited")
		write(t, workspace+"/src/deleted")
		s, err := Open(state, workspace, []string{workspace})
		if err != nil {
			t.Fatal(err)
		}
		if s.run.lister.Wait(); !listed {
			clear(s.run.listed)
		}
		for path := range want {
			write(t, filepath.Join(s.Layers()[0].Upper, path))
		}
		write(t, workspace+"/other")
		if err := os.Remove(workspace + "/src/deleted"); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Finish(); err != nil {
			t.Fatal(err)
		}
		if s, err = Load(state, workspace); err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		changes, err := s.Changes()
		if err != nil || len(changes) != len(want) {
			t.Fatalf("%d changes, %v", len(changes), err)
		}
		for _, c := range changes {
			if c.Conflict != want[c.Path] {
				t.Errorf("listed = %v: %s has the conflict %q, want %q", listed, c.Path, c.Conflict, want[c.Path])
			}
		}
	}
}
