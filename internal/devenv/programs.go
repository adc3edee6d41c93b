package devenv

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/names"
)

// maxEntries bounds a listing that can only show more, and maxPrograms those shown one by one.
const maxEntries, maxPrograms = 4096, 256

// listAll is for a directory in which something is to be hidden. A bound there would show the rest.
func listAll(dir string) []paths.Entry {
	entries, _ := paths.List(dir, math.MaxInt-1)
	return entries
}

// show proposes a path, unless a doubtful link leads it astray or many programs share it.
func (f *finder) show(path string) (real string, added bool) {
	if !f.mayFollow(path) || f.holdsSharedFolder(path) {
		return "", false
	}
	return f.draft.Propose(path)
}

// mayFollow reports whether a path still is what its name says: only the user's own links
// lead it, or it ends under the same name, or in what is shown anyway.
func (f *finder) mayFollow(path string) bool {
	found := f.draft.Resolve(path)
	return !f.passesDoubtfulLink(found) || sameName(path, found.Path) || f.shown(found.Path)
}

func sameName(a, b string) bool {
	return strings.TrimPrefix(filepath.Base(a), ".") == strings.TrimPrefix(filepath.Base(b), ".")
}

func (f *finder) shown(real string) bool { return f.draft.Spec().Mounts.At(real).ShowsHost() }

// passesDoubtfulLink reports whether a path passes a link that may be a command's. The
// record of earlier runs may be missing, so that is any link but where projects are not
// kept: on the way to the home, at its top, in its bin and in its dot directories.
func (f *finder) passesDoubtfulLink(found paths.Resolved) bool {
	home := f.draft.Resolve(f.home)
	return slices.ContainsFunc(found.Links, func(link paths.Link) bool {
		below, inHome := strings.CutPrefix(link.Path, home.Path+"/")
		top, _, nested := strings.Cut(below, "/")
		switch {
		case slices.Contains(home.Links, link), paths.Parent(link.Path) == "/":
			return false
		case f.written.Holds(link.Path), !inHome:
			return true
		}
		return nested && top != "bin" && top[0] != '.'
	})
}

// showPrograms shows a directory of programs that no row of the table covers, with what
// those programs need.
func (f *finder) showPrograms(dir string) {
	real, added := f.show(dir)
	followed := f.mayFollow(dir)
	if real != "" && filepath.Base(real) == "bin" {
		f.withholdSettings(paths.Parent(real))
	}
	if followed && !added {
		return
	}
	entries := listAll(f.draft.Resolve(dir).Path)
	if added {
		f.withholdSecrets(real, entries)
		f.notePrograms(real, entries)
		f.showPrefix(real)
		entries = slices.DeleteFunc(entries, func(entry paths.Entry) bool { return entry.Type != unix.DT_LNK })
	}
	for _, entry := range entries[:min(len(entries), maxPrograms)] {
		f.showProgram(dir+"/"+entry.Name, filepath.Dir(real))
	}
}

// notePrograms has a directory of programs searched, if it may hold more than those.
func (f *finder) notePrograms(dir string, entries []paths.Entry) {
	if paths.Exists(dir + "/.git") {
		f.draft.Withhold(dir+"/.git", event.OtherProject)
	}
	if isProject(dir) || len(subdirectories(dir, entries)) > 0 {
		f.projects = append(f.projects, dir)
	}
}

// showProgram shows the program that a link leads to. A link that a command could have made
// shows nothing new outside that command's reach. Another doubtful one may lead only to
// what is plainly a toolchain's, or stay in the prefix that it is in.
func (f *finder) showProgram(link, prefix string) {
	target := f.draft.Resolve(link)
	if !target.Is(unix.S_IFREG) || target.Mode&0o111 == 0 || isSecret(f.draft, target) {
		return
	}
	if f.written.Escapes(target) && !f.shown(target.Path) {
		return
	}
	modules, _, isPackage := strings.Cut(target.Path, "/node_modules/")
	plain := isPackage || paths.Within(target.Path, prefix) || f.shown(target.Path)
	if f.passesDoubtfulLink(target) && !plain && !isInstalled(target.Path) {
		return
	}
	real, added := f.draft.Propose(link)
	if real != "" && isPackage { // it finds its dependencies in the directories above it
		f.draft.Propose(modules + "/node_modules")
	} else if added {
		f.showPrefix(filepath.Dir(real))
	}
}

// isInstalled reports whether a program is compiled, or lies in an installation's bin.
func isInstalled(program string) bool {
	bin := filepath.Dir(program)
	if filepath.Base(bin) == "bin" && paths.Exists(bin+"/../lib") && !isProject(filepath.Dir(bin)) {
		return true
	}
	return isCompiled(program)
}

func isCompiled(program string) bool {
	file, err := paths.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, _ = file.Read(magic[:])
	return string(magic[:]) == "\x7fELF"
}

func isProject(dir string) bool {
	return slices.ContainsFunc(projectMarkers, func(name string) bool { return paths.Exists(dir + "/" + name) })
}

// showPrefix shows the parts of the installation around a bin directory, and follows no
// link among them.
func (f *finder) showPrefix(bin string) {
	prefix := filepath.Dir(bin)
	// These are no installation, and nor is a repository that has a bin directory.
	if filepath.Base(bin) != "bin" || filepath.Base(prefix) == ".local" || paths.Within(f.draft.Spec().Homes[0], prefix) || paths.Exists(prefix+"/.git") {
		return
	}
	parts := append(sharedParts(prefix), bin)
	for _, row := range prefixParts {
		if paths.Exists(prefix + "/" + row.marker) {
			parts = append(parts, expand(prefix, strings.Fields(row.parts))...)
		}
	}
	f.withholdSettings(prefix)
	slices.Sort(parts) // outer ones first
	var links []string
	for _, part := range parts {
		found := f.draft.Resolve(part)
		switch {
		case len(found.Links) > 0:
			links = append(links, part)
		case part == prefix: // the marker is easy to forge
			f.draft.Propose(part)
			f.withholdSecrets(prefix, listAll(prefix))
			f.notePrograms(prefix, nil)
		default:
			if _, added := f.draft.Propose(part); !added || !found.IsDir() {
				continue
			}
			f.withholdSecrets(found.Path, listAll(found.Path))
			if isProject(prefix) {
				f.projects = append(f.projects, part)
			}
		}
	}
	for _, link := range links {
		if f.shown(f.draft.Resolve(link).Path) {
			f.draft.Propose(link)
		}
	}
}

// sharedParts lists the directories in a prefix's share that are named after one of its
// programs, as vim, git-core and cmake-3.28 are.
func sharedParts(prefix string) (parts []string) {
	shared, _ := paths.List(prefix+"/share", maxEntries)
	if len(shared) == 0 {
		return nil
	}
	programs, _ := paths.List(prefix+"/bin", maxEntries)
	stems := map[string]bool{}
	for _, program := range programs {
		stems[stem(program.Name)] = true
	}
	for _, entry := range shared {
		name := stem(entry.Name)
		if entry.Type == unix.DT_DIR && name != "" && stems[name] {
			parts = append(parts, prefix+"/share/"+entry.Name)
		}
	}
	return parts
}

// stem returns the first letters of a name, few enough that postgres and postgresql agree.
func stem(name string) string {
	const most = 8
	end := strings.IndexAny(name+".", ".-_0123456789")
	return strings.ToLower(name[:min(end, most)])
}

// expand returns the paths below dir that match patterns, and exist. A * matches no link.
func expand(dir string, patterns []string) (found []string) {
	for _, pattern := range patterns {
		first, rest, nested := strings.Cut(pattern, "/")
		var matches []string
		if strings.Contains(first, "*") {
			matches = matching(dir, first)
		} else if paths.Exists(dir + "/" + first) {
			matches = []string{filepath.Join(dir, first)}
		}
		for _, match := range matches {
			if nested {
				found = append(found, expand(match, []string{rest})...)
			} else {
				found = append(found, match)
			}
		}
	}
	return found
}

func matching(dir, pattern string) (matches []string) {
	for _, entry := range listAll(dir + "/.") {
		if ok, _ := filepath.Match(pattern, entry.Name); ok && entry.Type != unix.DT_LNK && !names.Of(dir, entry.Name).Confidential() {
			matches = append(matches, dir+"/"+entry.Name)
		}
	}
	return matches
}
