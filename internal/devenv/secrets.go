package devenv

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/text"
)

// isSecret reports whether a path is a known credential, or a file with such a name.
func isSecret(d *plan.Draft, found paths.Resolved) bool {
	byName := names.Secrecy(found.Path).Confidential() && !found.IsDir()
	return byName || d.Spec().IsCredential(found)
}

// withholdSettings hides those of an installation's own settings that hold a credential.
func (f *finder) withholdSettings(prefix string) {
	if slices.Contains(f.prefixes, prefix) {
		return
	}
	f.prefixes = append(f.prefixes, prefix)
	entries, complete := paths.List(prefix+"/.", maxPrograms)
	for _, name := range prefixSettings {
		first, _, _ := strings.Cut(name, "/")
		mayExist := !complete || slices.ContainsFunc(entries, func(entry paths.Entry) bool { return entry.Name == first })
		if mayExist && holdsCredential(prefix+"/"+name) {
			f.draft.Withhold(prefix+"/"+name, spec.Credentials)
		}
	}
}

// holdsCredential passes over the comments in XML, where Maven ships sample passwords. A file
// that is too large to read may hold one.
func holdsCredential(file string) bool {
	raw, err := paths.ReadSmall(file)
	content, _ := text.DecodeSettings(raw)
	namedLikeKey := names.Secrecy(file) == names.Key
	isUnread := errors.Is(err, unix.EFBIG) && !namedLikeKey // that is a list of certificates
	isKey := namedLikeKey && names.IsPrivateKeyFile(file, content)
	if isUnread || isKey || names.HoldsPrivateKey(content) {
		return true
	}
	for rest := content; rest != ""; {
		settings, comment, _ := strings.Cut(rest, "<!--")
		if text.HoldsCredential(settings) {
			return true
		}
		_, rest, _ = strings.Cut(comment, "-->")
	}
	return false
}

// withholdSecrets hides the secret files among the entries of a directory that is shown,
// and its git settings if they hold a login.
func (f *finder) withholdSecrets(dir string, entries []paths.Entry) {
	f.tops = append(f.tops, dir)
	for _, entry := range entries {
		kind, path := names.Of(dir, entry.Name), dir+"/"+entry.Name
		if entry.Name == ".git" && entry.Type == unix.DT_DIR && holdsCredential(path+"/config") {
			f.draft.Withhold(path+"/config", spec.Credentials)
		}
		// Of the names of secret files, some are also those of folders full of them, and some of virtualenvs.
		if kind == names.Secret && entry.Type == unix.DT_DIR && names.LeadsToSecrets(path) {
			f.draft.Withhold(path, spec.Credentials)
		}
		if !kind.Confidential() {
			continue
		}
		found := f.draft.Resolve(path)
		if !found.Is(unix.S_IFREG) || !paths.Within(found.Path, f.draft.Resolve(dir).Path) { // where a link leads out, that place decides
			continue
		}
		isProgram := !strings.Contains(entry.Name, ".") && found.Mode&0o111 != 0
		onlySecrets := kind == names.Secret && !isProgram
		if onlySecrets || holdsCredential(path) {
			f.draft.Withhold(path, spec.Credentials)
		}
	}
}

// withholdInPlugins is withholdSecrets for each plugin of a version manager, which is a clone.
func (f *finder) withholdInPlugins(root string, entries []paths.Entry) {
	if !slices.Contains(entries, paths.Entry{Name: "plugins", Type: unix.DT_DIR}) {
		return
	}
	for _, dir := range subdirectories(root+"/plugins", listAll(root+"/plugins")) {
		f.withholdSecrets(dir, listAll(dir))
	}
}

// privateMarkers are names by which a directory is a repository or someone's home.
var privateMarkers = strings.Fields(".git .hg .jj .svn .ssh .bashrc .bash_history .profile .zshrc .zsh_history")

// projectPlaces are the system's directories in which people keep projects. They are too large
// to search, so each has a depth: the kernel's headers in /usr/src are wide at their second level.
var projectPlaces = []struct {
	dir   string
	depth int
}{{"/opt", 2}, {"/usr/src", 1}, {"/usr/local/src", 1}}

// withholdProjects keeps other projects out of view, to some levels below a directory.
func (f *finder) withholdProjects(top string, depth int) {
	queue := []string{top}
	for listed := 0; listed < len(queue); listed++ {
		dir := queue[listed]
		if m := f.draft.Spec().Mounts.At(dir); m.Cause != spec.System || paths.WithinAny(dir, f.draft.Spec().Granted) {
			continue
		}
		entries := listAll(dir)
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(entry paths.Entry) bool { return entry.Name == name })
		}
		isBareRepo := has("HEAD") && has("objects") && has("refs")
		isPrivate := isBareRepo || slices.ContainsFunc(privateMarkers, has)
		if isPrivate && dir != top && !f.inUse(dir) {
			f.draft.Withhold(dir, event.OtherProject)
			continue
		}
		f.withholdSecrets(dir, entries)
		if has(".ssh") {
			f.draft.Withhold(dir+"/.ssh", spec.Credentials)
		}
		if dir != top && !paths.WithinAny(dir, f.projects) && slices.ContainsFunc(projectMarkers, has) {
			f.projects = append(f.projects, dir)
		}
		// What lies in an installation, or in a repository that is in use, is a part of that.
		isInstallation := has("bin") && has("lib")
		isWhole := isInstallation || isPrivate
		mayHoldOthers := dir == top || !isWhole
		if mayHoldOthers && strings.Count(dir[len(top):], "/") < depth {
			queue = append(queue, subdirectories(dir, entries)...)
		}
	}
}

func subdirectories(dir string, entries []paths.Entry) (found []string) {
	for _, entry := range entries {
		if entry.Type == unix.DT_DIR {
			found = append(found, dir+"/"+entry.Name)
		}
	}
	slices.Sort(found)
	return found
}

// inUse reports whether a variable that the command gets, or a link among the local
// programs, leads into a directory.
func (f *finder) inUse(dir string) bool {
	leadsIn := func(path string) bool { return filepath.IsAbs(path) && paths.Within(f.draft.Resolve(path).Path, dir) }
	s := f.draft.Spec()
	for _, variables := range []map[string]string{f.Env, s.Policy.SetEnv, f.environ.Matching(append([]string{"PATH"}, s.Policy.PassEnv...))} {
		for _, value := range variables {
			if slices.ContainsFunc(filepath.SplitList(value), leadsIn) {
				return true
			}
		}
	}
	for _, bin := range []string{"/usr/local/bin", "/usr/local/sbin", f.home + "/.local/bin", f.home + "/bin"} {
		entries, _ := paths.List(bin, maxEntries)
		for _, entry := range entries {
			if entry.Type == unix.DT_LNK && leadsIn(bin+"/"+entry.Name) {
				return true
			}
		}
	}
	return false
}
