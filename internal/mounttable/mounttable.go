// Package mounttable reads /proc/PID/mountinfo, and finds the paths that bind mounts give a file.
package mounttable

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// Unescape undoes the kernel's escapes in a path of the table.
var Unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// A mount shows the directory or file root, of the file system on device, at point.
type mount struct{ device, root, point string }

// A Table holds the mounts of a namespace.
type Table struct {
	byPoint map[string]mount
	// repeated lists the mounts of the file systems that have several.
	repeated []mount
}

// Parse takes the content of a mountinfo file.
func Parse(mountinfo string) Table {
	t, count := Table{byPoint: visibleMounts(mountinfo)}, map[string]int{}
	for _, m := range t.byPoint {
		count[m.device]++
	}
	for _, m := range t.byPoint {
		if count[m.device] > 1 && filepath.IsAbs(m.root) {
			t.repeated = append(t.repeated, m)
		}
	}
	return t
}

// visibleMounts returns, by mount point, the mounts that no other one covers.
func visibleMounts(mountinfo string) map[string]mount {
	const idAt, parentAt, deviceAt, rootAt, pointAt = 0, 1, 2, 3, 4
	byID, parents := map[string]mount{}, map[string]string{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Split(line, " "); len(fields) > pointAt {
			byID[fields[idAt]] = mount{fields[deviceAt], Unescape(fields[rootAt]), Unescape(fields[pointAt])}
			parents[fields[idAt]] = fields[parentAt]
		}
	}
	tree := mountTree{}
	for id, parent := range parents {
		if _, isListed := byID[parent]; !isListed || parent == id {
			parent = ""
		}
		tree[attachment{parent, byID[id].point}] = id
	}
	visible := map[string]mount{}
	for id, m := range byID {
		if tree.lookUp(m.point) == id {
			visible[m.point] = m
		}
	}
	return visible
}

// A mountTree holds the id of the mount at each attachment. The topmost parent is "".
type mountTree map[attachment]string

type attachment struct{ parent, point string }

// lookUp returns the id of the mount in which the kernel's walk of a path ends.
func (t mountTree) lookUp(path string) string {
	if len(path) <= 1 { // a walk starts beneath what was later mounted on the root
		return t[attachment{"", "/"}]
	}
	id := t.lookUp(paths.Parent(path))
	for t[attachment{id, path}] != "" {
		id = t[attachment{id, path}]
	}
	return id
}

// OtherPaths returns, sorted, the paths outside a real path that show it or a part of it. It need not exist.
func (t Table) OtherPaths(real string) []string {
	holder := t.holderOf(real)
	others := t.showing(holder.device, rebase(real, holder.point, holder.root))
	for _, m := range t.repeated {
		if m != holder && paths.Within(m.point, real) {
			others = append(others, t.showing(m.device, m.root)...)
		}
	}
	others = slices.DeleteFunc(others, func(other string) bool { return paths.Within(other, real) })
	slices.Sort(others)
	return slices.Compact(others)
}

// showing returns where a path from the top of a file system, or a part of it, is mounted.
func (t Table) showing(device, inner string) (found []string) {
	for _, m := range t.repeated {
		switch {
		case m.device != device:
		case paths.Within(m.root, inner):
			found = append(found, m.point)
		case paths.Within(inner, m.root):
			if path := rebase(inner, m.root, m.point); t.holderOf(path) == m {
				found = append(found, path)
			}
		}
	}
	return found
}

func (t Table) holderOf(path string) mount {
	for ; len(path) > 1; path = paths.Parent(path) {
		if m, ok := t.byPoint[path]; ok {
			return m
		}
	}
	return t.byPoint["/"]
}

func rebase(path, from, to string) string { return filepath.Join(to, strings.TrimPrefix(path, from)) }
