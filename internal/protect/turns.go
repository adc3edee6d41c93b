package protect

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
)

// turnMark stands for a turn among protected paths. It leaves the turn's content free, but
// what keeps a link from taking the place of a protected path's folder then guards the turn.
const turnMark = "/.jail-turn"

// Turns returns the real paths that a path, which leads to found, enters and leaves again, as
// "turn/../file" does. A link in the place of one would lead the path elsewhere.
func Turns(fs paths.FS, path string, found paths.Resolved) []string {
	if !turnsBack(paths.Link{Target: path}) && !slices.ContainsFunc(found.Links, turnsBack) {
		return nil
	}
	way := &visited{FS: fs}
	(&paths.Resolver{FS: way}).Resolve(path)
	ends := []string{found.Path}
	for _, link := range found.Links {
		ends = append(ends, link.Path)
	}
	return slices.DeleteFunc(way.paths, func(step string) bool { return paths.AnyUnder(ends, step) })
}

// PinTurns keeps the folders among a path's Turns from being renamed or removed.
func PinTurns(d *plan.Draft, path string) {
	for _, turn := range Turns(paths.Disk, path, d.Resolve(path)) {
		if d.Resolve(turn).IsDir() {
			d.PinAbove(turn + turnMark)
		}
	}
}

// KeepStagedWay keeps jail apply from changing the links and Turns on the way to a hidden file.
// Under review nothing is pinned, and without that way the file would be an ordinary one.
func KeepStagedWay(d *plan.Draft, path string) {
	s, found := d.Spec(), d.Resolve(path)
	if !paths.WithinAny(found.Path, s.Staged) {
		return
	}
	for _, step := range wayTo(path, found) {
		if paths.WithinAny(paths.Parent(step), s.Staged) {
			s.StagedLinks = append(s.StagedLinks, step)
		}
	}
}

// wayTo returns the Turns and the links by which a path leads to found.
func wayTo(path string, found paths.Resolved) []string {
	way := Turns(paths.Disk, path, found)
	for _, link := range found.Links {
		way = append(way, link.Path)
	}
	return way
}

// ForTurns returns what must be protected along with a path, for its Turns. One that is no
// folder counts whole, since nobody knows where the path would go on from there. Most likely the
// user makes a folder of it, so the rest of the way counts too, as it would be then.
func ForTurns(fs paths.FS, path string, found paths.Resolved) []string {
	turns := Turns(fs, path, found)
	var ends []string
	if len(turns) > 0 && !found.Exists() {
		var later []string
		later, ends = wayAhead(withMissingMade{fs}, path, found)
		turns = append(turns, later...)
	}
	for i, turn := range turns {
		if fs.Lstat(turn).Mode&unix.S_IFMT == unix.S_IFDIR {
			turns[i] += turnMark
		}
	}
	return append(turns, ends...)
}

// wayAhead returns a path's Turns in fs, and what else must be protected there beyond found.
func wayAhead(fs paths.FS, path string, found paths.Resolved) (turns, ends []string) {
	later := (&paths.Resolver{FS: fs}).Resolve(path)
	if !later.Exists() {
		return nil, nil
	}
	for _, link := range later.Links[min(len(found.Links), len(later.Links)):] {
		ends = append(ends, link.Path+turnMark)
	}
	if later.Path != found.Path {
		ends = append(ends, later.Path)
	}
	return Turns(fs, path, later), ends
}

// withMissingMade shows a folder wherever nothing is.
type withMissingMade struct{ paths.FS }

func (m withMissingMade) Lstat(path string) paths.Info {
	info := m.FS.Lstat(path)
	if errors.Is(info.Err, unix.ENOENT) {
		return paths.Info{Mode: unix.S_IFDIR}
	}
	return info
}

// turnsBack reports whether a link's target has a ".." after a name.
func turnsBack(link paths.Link) bool {
	if !strings.Contains(link.Target, "/..") {
		return false
	}
	parts := strings.Split(link.Target, "/")
	name := slices.IndexFunc(parts, func(part string) bool { return part != "" && part != "." && part != ".." })
	return name >= 0 && slices.Contains(parts[name:], "..")
}

// visited notes each step of a path that is resolved in it.
type visited struct {
	paths.FS
	paths []string
}

func (v *visited) Lstat(path string) paths.Info {
	v.paths = append(v.paths, path)
	return v.FS.Lstat(path)
}
