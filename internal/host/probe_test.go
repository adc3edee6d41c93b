package host

import "testing"

func TestParseVersion(t *testing.T) {
	for release, want := range map[string][2]int{
		"6.1.0-18-amd64": {6, 1}, "6.14-rc1": {6, 14}, "5.15.167.4-microsoft-standard-WSL2": {5, 15}, "odd": {},
	} {
		if got := parseVersion(release); [2]int{got.Major, got.Minor} != want {
			t.Errorf("%s: got %v, want %v", release, got, want)
		}
	}
}
