package git

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// A Loader reads config files along with those that they include.
type Loader struct {
	Home string
	// FS is where files are read. Nil is the disk.
	FS paths.FS
	// Repo decides the conditions of includeIf. Without one none holds.
	Repo Repo
	// Always follows every includeIf, for a caller that asks what might apply.
	Always bool
	// Defers follows every includeIf on a branch or a work tree, and notes it in When.
	Defers bool
	// Trusts, if set, says whether the file namedBy may lead to file.
	Trusts func(file, namedBy string) bool

	// Files collects every file that was looked for, present or not.
	Files []string
	// Unread collects those that are damaged, too large or too many to be read to their end.
	Unread []string

	// spent counts the bytes read, and depth the includes that are open.
	spent, depth int
}

// UserFiles lists the user's own config files, weakest first.
func UserFiles(home string, getenv func(string) string) []string {
	if file := getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(file) {
		return []string{file}
	}
	return []string{userFolder(home, getenv) + "/config", home + "/.gitconfig"}
}

func userFolder(home string, getenv func(string) string) string {
	if dir := getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return dir + "/git"
	}
	return home + "/.config/git"
}

// Load returns the settings of files in order, with includes in their places.
func (l *Loader) Load(files ...string) (settings []Setting) {
	for _, file := range files {
		settings = l.load(settings, file, Setting{})
	}
	return settings
}

// systemFiles lists the system's config file. The usual one is left out if it is missing, as on many hosts.
func (l *Loader) systemFiles(getenv func(string) string) []string {
	const usual = "/etc/gitconfig"
	if file := getenv("GIT_CONFIG_SYSTEM"); filepath.IsAbs(file) {
		return []string{file}
	}
	if l.fs().Lstat(usual).Err != nil {
		return nil
	}
	return []string{usual}
}

// LoadUser returns the settings that the user's git has in every repository: the system's, those
// of UserFiles, and then those in variables, which have no File.
func (l *Loader) LoadUser(getenv func(string) string) []Setting {
	settings := l.Load(append(l.systemFiles(getenv), UserFiles(l.Home, getenv)...)...)
	for _, pair := range inVariables(getenv) {
		section, rest, ok := strings.Cut(pair[0], ".")
		if !ok {
			continue
		}
		dot := strings.LastIndexByte(rest, '.')
		s := Setting{Section: strings.ToLower(section), Subsection: rest[:max(dot, 0)], Name: strings.ToLower(rest[dot+1:])}
		s.Value = pair[1]
		if s.Key() == "include.path" || s.Key() == "includeif.*.path" {
			settings = l.load(settings, l.Path(s.Value, "/"), s)
		} else {
			settings = append(settings, s)
		}
	}
	return slices.Concat(l.loadOverridden(getenv), settings)
}

// loadOverridden returns the settings in the usual files that a variable turns git away from.
// Git still reads them in the user's other shells.
func (l *Loader) loadOverridden(getenv func(string) string) []Setting {
	unset := func(string) string { return "" }
	usual := append(UserFiles(l.Home, unset), userFolder(l.Home, getenv)+"/config")
	if getenv("GIT_CONFIG_SYSTEM") != "" {
		usual = append(l.systemFiles(unset), usual...)
	}
	return l.Load(slices.DeleteFunc(usual, func(file string) bool { return slices.Contains(l.Files, file) })...)
}

// inVariables returns the keys and values that GIT_CONFIG_COUNT counts, and those that git -c hands on.
func inVariables(getenv func(string) string) (pairs [][2]string) {
	count, _ := strconv.Atoi(getenv("GIT_CONFIG_COUNT"))
	for i := 0; i < count && getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)) != ""; i++ {
		pairs = append(pairs, [2]string{getenv("GIT_CONFIG_KEY_" + strconv.Itoa(i)), getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))})
	}
	for _, word := range slices.Concat(splitCommands(getenv("GIT_CONFIG_PARAMETERS"))...) {
		key, value, _ := strings.Cut(word, "=")
		pairs = append(pairs, [2]string{key, value})
	}
	return pairs
}

func (l *Loader) load(settings []Setting, file string, include Setting) []Setting {
	const maxFiles, maxBytes, maxDepth = 4096, 64 * paths.MaxSmall, 10 // git goes no deeper either
	if l.depth > maxDepth {
		return settings
	}
	if len(l.Files) >= maxFiles || l.spent >= maxBytes {
		l.Unread = append(l.Unread, file)
		return settings
	}
	content := l.read(file, include.File)
	l.Files, l.spent, l.depth = append(l.Files, file), l.spent+len(content), l.depth+1
	defer func() { l.depth-- }()
	parsed, whole := Parse(content)
	if !whole {
		l.Unread = append(l.Unread, file)
	}
	for _, s := range parsed {
		s.File, s.When, s.Unmet = file, include.When, include.Unmet
		conditional := s.Key() == "includeif.*.path"
		switch {
		case conditional && l.defers(s):
			kind, pattern := l.condition(s)
			s.When, s.Unmet = s.When+kind+":"+pattern+"\n", s.Unmet || !l.holds(s)
			fallthrough
		case s.Key() == "include.path", conditional && l.Always, conditional && l.holds(s):
			settings = l.load(settings, l.Path(s.Value, paths.Parent(file)), s)
		default:
			settings = append(settings, s)
		}
	}
	return settings
}

func (l *Loader) read(file, namedBy string) string {
	if l.fs().Lstat(file).Err != nil {
		return ""
	}
	if l.Trusts != nil && !l.Trusts(file, namedBy) {
		return ""
	}
	content, err := l.fs().ReadSmall(file)
	if errors.Is(err, unix.EFBIG) {
		l.Unread = append(l.Unread, file)
	}
	return string(content)
}

func (l *Loader) fs() paths.FS { return cmp.Or(l.FS, paths.Disk) }

// Path makes a path from a setting absolute.
func (l *Loader) Path(value, dir string) string {
	value = strings.TrimPrefix(value, ":(optional)")
	first, rest, _ := strings.Cut(value, "/")
	switch {
	case first == "~":
		return l.Home + "/" + rest
	case strings.HasPrefix(first, "~"): // a user whom only a directory service knows is most likely the caller
		return cmp.Or(homeOf(first[1:]), l.Home) + "/" + rest
	case first == "%(prefix)":
		return paths.From("/usr", rest)
	}
	return paths.From(dir, value)
}

// homeOf returns a user's home in /etc/passwd, or "".
func homeOf(user string) string {
	passwd, _ := paths.ReadSmall("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[0] == user && filepath.IsAbs(fields[5]) {
			return fields[5]
		}
	}
	return ""
}

// defers reports whether a condition is left to git. A branch can change during a run, and
// only git 2.56 and later knows the condition on a work tree.
func (l *Loader) defers(include Setting) bool {
	kind, _, _ := strings.Cut(include.Subsection, ":")
	return l.Defers && slices.Contains([]string{"onbranch", "worktree", "worktree/i"}, kind)
}

// condition returns that of an includeIf, with its pattern spelled out.
func (l *Loader) condition(include Setting) (kind, pattern string) {
	kind, pattern, _ = strings.Cut(include.Subsection, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if kind == "onbranch" || kind == "hasconfig" {
		return kind, pattern
	}
	if strings.HasPrefix(pattern, "~") || strings.HasPrefix(pattern, "./") {
		pattern = l.Path(strings.TrimPrefix(pattern, "./"), filepath.Dir(include.File))
	}
	if !filepath.IsAbs(pattern) {
		return kind, "**/" + pattern
	}
	// The repository's path is real, so the pattern's start must be too.
	return kind, paths.Resolve(pattern).Path
}

// holds decides the condition of an includeIf.
func (l *Loader) holds(include Setting) bool {
	if l.Repo.GitDir == "" {
		return false
	}
	switch kind, pattern := l.condition(include); kind {
	case "gitdir":
		return match(pattern, l.Repo.GitDir)
	case "gitdir/i":
		return match(strings.ToLower(pattern), strings.ToLower(l.Repo.GitDir))
	case "worktree":
		return match(pattern, l.Repo.Tree)
	case "worktree/i":
		return match(strings.ToLower(pattern), strings.ToLower(l.Repo.Tree))
	case "onbranch":
		branch, ok := strings.CutPrefix(firstLine(l.Repo.GitDir+"/HEAD"), "ref: refs/heads/")
		return ok && match(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		return ok && slices.ContainsFunc(ownSettings(l.Repo.Common), func(s Setting) bool {
			return s.Key() == "remote.*.url" && match(pattern, s.Value)
		})
	}
	return false
}
