package state

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTrustedPathLeavesOutWhatTheWorkspaceSupplies(t *testing.T) {
	top := RealPath(t.TempDir())
	workspace, safe := top+"/work", top+"/work-tools"
	err := errors.Join(os.MkdirAll(workspace+"/bin", 0o700), os.Mkdir(safe, 0o700),
		os.Symlink(workspace+"/bin", top+"/inward"), os.Symlink(safe, workspace+"/outward"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", strings.Join([]string{"", ".", "usr", workspace, workspace + "/bin", workspace + "/outward", top + "/inward", top + "/missing", safe}, ":"))
	if got := TrustedPath(workspace); !slices.Equal(got, []string{safe}) {
		t.Errorf("got %q, want only %s", got, safe)
	}
}
