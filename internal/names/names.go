// Package names says what a file is to jail by its name alone: a setting that a tool
// acts on unasked, a secret, or a directory that is not worth searching.
package names

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// A Kind is a way to treat a name.
type Kind uint8

// The kinds. An index stores these numbers, along with Fingerprint.
const (
	Plain Kind = iota
	// Settings are what an editor, an agent, a version control tool or jail acts on unasked.
	Settings
	// Editor settings are the same, but hold no rules that bind an agent, so a command may
	// delete those that git can bring back.
	Editor
	// Above is a name on the way to Settings. As a link it would lead them elsewhere.
	Above
	// Instructions are what an agent reads and follows.
	Instructions
	// Template files are what secret ones are made from.
	Template
	// Secret files hold nothing but secrets, and Key files do if they hold a private key.
	Secret
	Key
	// Tokens are settings that a build needs, and that may hold a token.
	Tokens
	// Skipped directories are large, filled by a tool, and opened by nobody as a project.
	Skipped
	// Open directories lie in Settings, and hold ordinary work.
	Open
)

// Protected reports whether the kind stays as it is.
func (k Kind) Protected() bool { return k == Settings || k == Editor }

// GoesWhenEmpty reports whether no agent watches a protected directory, so that it need not
// stay to carry a mount.
func GoesWhenEmpty(dir string) bool { return OfPath(dir) == Editor || path.Base(dir) == ".husky" }

// IsRepository reports whether a name makes its folder a repository of a tool other than git.
func IsRepository(name string) bool { return slices.Contains(otherRepositories, strings.ToLower(name)) }

// Confidential reports whether a file of the kind may hold a secret.
func (k Kind) Confidential() bool { return k == Secret || k == Key || k == Tokens }

// A rule is a row of the table, split at its last slash.
type rule struct {
	kind      Kind
	dir, name string
	// A name with a * has its start in name, and its end here.
	end string
	// deep is for a **, which matches at any depth below dir.
	deep bool
}

// rules holds the rows without a * sorted by their last name, and the others in order.
// Every start builds it, so it is made of two slices that share the table's strings.
var rules = sync.OnceValues(func() (exact, starred []rule) {
	exact, starred = make([]rule, 0, 256), make([]rule, 0, 64)
	add := func(kind Kind, pattern string) {
		dir, name := path.Split(strings.ToLower(pattern))
		start, end, hasStar := strings.Cut(strings.Replace(name, "**", "*", 1), "*")
		if r := (rule{kind, strings.TrimSuffix(dir, "/"), start, end, name == "**"}); hasStar {
			starred = append(starred, r)
		} else {
			exact = append(exact, r)
		}
	}
	for _, row := range table {
		for pattern := range strings.FieldsSeq(row.patterns) {
			add(row.kind, pattern)
			for dir := path.Dir(pattern); dir != "." && row.kind.Protected(); dir = path.Dir(dir) {
				add(Above, dir)
			}
		}
	}
	slices.SortStableFunc(exact, func(a, b rule) int { return strings.Compare(a.name, b.name) })
	return exact, starred
})

// Of returns the kind of a name in a directory. It ignores case, as some file systems do.
func Of(dir, name string) Kind { return firstKind(dir, name, func(Kind) bool { return true }) }

// Secrecy returns the confidential kind of a file, or Plain. A file can have that beside
// another kind, as .secrets/mise.toml has.
func Secrecy(file string) Kind {
	file = path.Join("/", file)
	dir, name := path.Dir(file), path.Base(file)
	return SecrecyOf(dir, name, Of(dir, name))
}

// SecrecyOf is Secrecy for a name whose kind is known.
func SecrecyOf(dir, name string, kind Kind) Kind {
	switch {
	case kind == Plain, kind == Template:
		return Plain
	case kind == Secret, Is(dir, name, Secret):
		return Secret
	case kind.Confidential():
		return kind
	}
	return firstKind(dir, name, Kind.Confidential)
}

// Is reports whether any row gives a name a kind.
func Is(dir, name string, kind Kind) bool {
	return firstKind(dir, name, func(k Kind) bool { return k == kind }) == kind
}

// LeadsToSecrets reports whether a directory's name makes files in it confidential, as .aws does.
func LeadsToSecrets(dir string) bool {
	exact, starred := rules()
	leads := func(r rule) bool { return r.dir != "" && r.kind.Confidential() && r.appliesIn(dir) }
	return slices.ContainsFunc(starred, leads) || slices.ContainsFunc(exact, leads)
}

// LeadsToInstructions reports whether a directory's name makes instruction files of some below it, as .github does.
func LeadsToInstructions(dir string) bool {
	exact, starred := rules()
	leads := func(r rule) bool {
		for r.kind == Instructions && r.dir != "" && r.dir != "." {
			if r.appliesIn(dir) {
				return true
			}
			r.dir, r.deep = path.Dir(r.dir), false
		}
		return false
	}
	return slices.ContainsFunc(starred, leads) || slices.ContainsFunc(exact, leads)
}

func firstKind(dir, name string, wanted func(Kind) bool) Kind {
	name = strings.ToLower(name)
	exact, starred := rules()
	i, _ := slices.BinarySearchFunc(exact, name, func(r rule, name string) int { return strings.Compare(r.name, name) })
	for ; i < len(exact) && exact[i].name == name; i++ {
		if exact[i].appliesIn(dir) && wanted(exact[i].kind) {
			return exact[i].kind
		}
	}
	for _, r := range starred {
		if strings.HasPrefix(name, r.name) && strings.HasSuffix(name[len(r.name):], r.end) && r.appliesIn(dir) && wanted(r.kind) {
			return r.kind
		}
	}
	return Plain
}

func (r rule) appliesIn(dir string) bool {
	if r.dir == "" {
		return true
	}
	for rest, end := dir, len(r.dir); r.deep && len(rest) >= end; _, rest, _ = strings.Cut(rest, "/") {
		endsName := len(rest) == end || rest[end] == '/'
		if endsName && strings.EqualFold(rest[:end], r.dir) {
			return true
		}
	}
	start := len(dir) - len(r.dir)
	return start > 0 && dir[start-1] == '/' && strings.EqualFold(dir[start:], r.dir)
}

// OfPath is Of for a clean path.
func OfPath(file string) Kind { return Of(path.Dir(path.Join("/", file)), path.Base(file)) }

// IsDotenv reports whether tools load a file of this name into their environment unasked.
func IsDotenv(file string) bool { return strings.EqualFold(path.Base(file), ".env") }

// Below lists the protected paths that an Above name leads to, relative to it.
func Below(above string) (found []string) {
	for _, row := range table {
		for pattern := range strings.FieldsSeq(row.patterns) {
			_, rest, ok := strings.Cut("/"+pattern, "/"+strings.ToLower(path.Base(above))+"/")
			if ok && row.kind.Protected() && !slices.Contains(found, rest) {
				found = append(found, rest)
			}
		}
	}
	return found
}

// OpenIn lists the Open directories that a protected one may hold.
func OpenIn(dir string) (found []string) {
	exact, _ := rules()
	for _, r := range exact {
		if r.kind == Open && r.appliesIn(dir) {
			found = append(found, dir+"/"+r.name)
		}
	}
	return found
}

// ProtectedPart returns the shortest start of a relative path that is protected by its
// name, or "". It does not know git's own files, which package git judges.
func ProtectedPart(relative string) string {
	part := firstPart(relative, Kind.Protected)
	if part == "" || len(relative) <= len(part) {
		return part
	}
	name, rest, _ := strings.Cut(relative[len(part)+1:], "/")
	if rest == "" || Of("/"+part, name) != Open {
		return part
	}
	if inner := ProtectedPart(rest); inner != "" {
		return part + "/" + name + "/" + inner
	}
	return ""
}

// SkippedPart returns the shortest start of a path that is a skipped directory's, or "".
func SkippedPart(path string) string {
	return firstPart(path, func(k Kind) bool { return k == Skipped })
}

func firstPart(path string, wanted func(Kind) bool) string {
	rooted, start := "/"+path+"/", 0
	for end := 1; end < len(rooted); end++ {
		if rooted[end] != '/' {
			continue
		}
		if wanted(Of(rooted[:start], rooted[start+1:end])) {
			return rooted[1:end]
		}
		start = end
	}
	return ""
}

// Fingerprint changes whenever the table does.
func Fingerprint() string {
	var b strings.Builder
	for _, row := range table {
		b.WriteByte(byte(row.kind))
		b.WriteString(row.patterns)
	}
	return b.String()
}
