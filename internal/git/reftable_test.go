package git

import (
	"os"
	"slices"
	"testing"
)

// The table has a branch, an annotated tag and two stashes.
func FuzzReftableIDs(f *testing.F) {
	table, err := os.ReadFile("testdata/stashes.ref")
	if err != nil {
		f.Fatal(err)
	}
	want := []string{
		"15f663b3cb033a7698aada5dd463d98bc6bc5c65",
		"8c1760d8767bb53a00a14315f00e90692ebd0d31",
		"9f45c9d0f86770dedd08b5aef59aebf4868e755e",
		"a9819ee8bfd1e0429eaaeb962e373402b3ed9928",
	}
	ids, ok := ReftableIDs(table)
	slices.Sort(ids)
	if !ok || !slices.Equal(slices.Compact(ids), want) {
		f.Fatalf("got %q, %v", ids, ok)
	}
	f.Add(table)
	f.Fuzz(func(t *testing.T, data []byte) {
		ids, _ := ReftableIDs(data)
		if slices.ContainsFunc(ids, func(id string) bool { return !IsID(id) }) {
			t.Errorf("got %q", ids)
		}
	})
}
