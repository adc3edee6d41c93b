package index

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// Tracked is a repository, with the part of its index that jail asks about on every
// start. Commands write that index, so it proves nothing by itself.
type Tracked struct {
	git.Repo
	// Whole says that the index could be read to its end.
	Whole bool
	// Confidential holds the object ids of the files that may hold a secret, by path from the top.
	Confidential map[string]string
	// Sparse holds the tree ids of the folders that a sparse index lists as a whole.
	Sparse map[string]string
	// SettingsSum changes with those, and with the entries for protected names or on the way to them.
	SettingsSum string

	// settings lists the protected names with tracked files, and unskipped what git
	// tracks or enters in skipped folders. Both are sorted paths from the top.
	settings, unskipped []string
	stamp               Stamp
}

// ID returns the object id of a tracked file, or "".
func (t *Tracked) ID(file string) string {
	if t == nil {
		return ""
	}
	if names.Secrecy(strings.TrimPrefix(file, t.Tree)).Confidential() {
		return t.Confidential[strings.TrimPrefix(file, t.Tree+"/")]
	}
	return string(t.Tracked(file)[file])
}

// HasSettings reports whether git tracks a protected name, or anything in it.
func (t *Tracked) HasSettings(path string) bool {
	if t == nil {
		return false
	}
	_, found := slices.BinarySearch(t.settings, strings.TrimPrefix(path, t.Tree+"/"))
	return found
}

// readTracked also returns how many entries it read.
func readTracked(repo git.Repo, stamp Stamp) (t *Tracked, count int) {
	t = &Tracked{Repo: repo, Confidential: map[string]string{}, Sparse: map[string]string{}, stamp: stamp}
	settings, unskipped := map[string]bool{}, map[string]bool{}
	dir, inSettings, sum := "/", "", sha256.New()
	whole, split := repo.ScanIndex(func(e git.Entry) bool {
		count++
		cut := bytes.LastIndexByte(e.Name, '/')
		if !e.Gitlink && string(e.Name[:max(cut, 0)]) != dir {
			dir = string(e.Name[:max(cut, 0)])
			inSettings = names.ProtectedPart(dir)
			settings[inSettings] = true
			for _, part := range packagesAbove(dir) {
				unskipped[part] = true
			}
		}
		name := string(e.Name[cut+1:])
		kind := names.Of("/"+dir, name)
		if inSettings != "" || kind.Protected() || kind == names.Above || e.IsSparse() {
			fmt.Fprintf(sum, "%s\x00%s", e.Name, e.ID)
		}
		switch {
		case e.Gitlink: // it may lie behind a link, or in a folder that is skipped
			unskipped[string(e.Name)] = true
		case e.IsSparse():
			t.Sparse[string(e.Name)] = string(e.ID)
		case names.SecrecyOf("/"+dir, name, kind).Confidential():
			t.Confidential[string(e.Name)] = string(e.ID)
		}
		if kind.Protected() && !e.Gitlink {
			settings[string(e.Name)] = true
		}
		return true
	})
	t.SettingsSum = string(sum.Sum(nil))
	if split { // its other file can change by itself
		t.stamp = unknown
	}
	maps.DeleteFunc(unskipped, func(name string, _ bool) bool { return !filepath.IsLocal(name) })
	t.Whole, t.settings, t.unskipped = whole, slices.Sorted(maps.Keys(settings)), slices.Sorted(maps.Keys(unskipped))
	return t, count
}

// packagesAbove lists the subfolders of skipped ones that are dir, or have it below them.
func packagesAbove(dir string) (found []string) {
	for ; dir != "" && dir != "." && dir != "/"; dir = path.Dir(dir) {
		if names.OfPath(path.Dir(dir)) == names.Skipped {
			found = append(found, dir)
		}
	}
	return found
}
