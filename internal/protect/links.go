package protect

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// Links says which paths matter because a link elsewhere in a workspace leads to them.
// It searches the workspace when it is first asked.
type Links struct {
	StateDir, Workspace string
	// Also lists other directories to search, by their real paths.
	Also []string
	// Scripts, unless nil, knows what git's settings name.
	Scripts *Scripts

	host    paths.Resolver
	found   *index.Contents
	dotenvs map[string]bool
	// secretLinks holds the links on the way from confidential names to secretTargets. Each
	// has the targets that would be shown without it.
	secretLinks   map[string][]string
	secretTargets []string
	// secretNames lists those names.
	secretNames []string
	// instructions holds, by link and by real path, the instruction files that lead there.
	instructions map[string][]string
}

func (l *Links) search() {
	if l.found != nil {
		return
	}
	x := index.New(l.StateDir)
	var roots []string
	for _, dir := range slices.Sorted(slices.Values(append([]string{l.Workspace}, l.Also...))) {
		if !paths.WithinAny(dir, roots) {
			roots = append(roots, dir)
		}
	}
	x.SetScope(index.Scope{Roots: roots})
	l.found, l.dotenvs = x.Scan(nil), map[string]bool{}
	l.secretLinks, l.instructions = map[string][]string{}, map[string][]string{}
	for _, file := range l.found.Instructions {
		l.noteInstructionLink(file)
	}
	for _, file := range l.found.Confidential {
		l.noteSecretLink(file)
		if names.IsDotenv(file) {
			l.dotenvs[l.host.Resolve(file).Path] = true
		}
	}
}

// IsDotenv reports whether tools load a path into their environment unasked: it is named
// .env, or a .env in the workspace or in a directory above the path is a link to it.
func (l *Links) IsDotenv(abs string) bool {
	if l.search(); names.IsDotenv(abs) || l.dotenvs[abs] {
		return true
	}
	for dir := path.Dir(abs); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if link := dir + "/.env"; l.host.Lstat(link).Target != "" && l.host.Resolve(link).Path == abs {
			return true
		}
	}
	return false
}

// InEntered is ByName for an absolute path in a package that a link or git leads into,
// where settings count after all.
func (l *Links) InEntered(abs string) string {
	l.search()
	for _, dir := range l.found.Entered {
		if rel, within := strings.CutPrefix(abs, dir+"/"); within && ByName(rel) != "" {
			return dir + "/" + ByName(rel)
		}
	}
	return ""
}

// CompletedBy returns a link that goes into a missing directory above a path and out again, as
// "new/../old" does, or "". Making that directory would lead the link to what no sweep has judged.
func (l *Links) CompletedBy(abs string) string {
	l.search()
	for _, link := range l.found.Dangling {
		way := &lastMissing{FS: paths.Disk}
		found := (&paths.Resolver{FS: way}).Resolve(link)
		if way.path != "" && paths.Within(paths.Parent(abs), way.path) && slices.ContainsFunc(found.Links, turnsBack) {
			return link
		}
	}
	return ""
}

// lastMissing notes where a path that is resolved in it breaks off.
type lastMissing struct {
	paths.FS
	path string
}

func (m *lastMissing) Lstat(path string) paths.Info {
	info := m.FS.Lstat(path)
	if info.Err != nil {
		m.path = path
	}
	return info
}

// MayHoldSettings reports whether a tool that is led to a directory could find a protected
// name, a repository or a link to another directory in it.
func MayHoldSettings(fs paths.FS, dir string) bool {
	budget := 20_000
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		entries, complete := fs.List(path.Join(dir, queue[0]), budget)
		budget -= len(entries)
		if !complete {
			return true
		}
		for _, entry := range entries {
			switch rel := path.Join(queue[0], entry.Name); {
			case InPackage(rel):
			case ByName(rel) != "", entry.Name == ".git":
				return true
			case entry.Type == unix.DT_LNK && (&paths.Resolver{FS: fs}).Resolve(path.Join(dir, rel)).IsDir():
				return true
			case entry.Type == unix.DT_DIR:
				queue = append(queue, rel)
			}
		}
	}
	return false
}
