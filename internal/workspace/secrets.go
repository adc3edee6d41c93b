package workspace

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/text"
)

// A secrecy says what a command may see of a file.
type secrecy struct {
	hidden bool
	// redacted, unless nil, is what it sees in a hidden file's place.
	redacted *string
	// tracked says that git's index lists it, and clean that the index has its content.
	tracked, clean bool
	// tokens is a digest of the lines that redacting takes out.
	tokens string
	// own says that it is shown as a command's.
	own bool
}

func (v *View) findSecrets(d *plan.Draft, found *plan.Findings) {
	s := d.Spec()
	online := s.Policy.HostNetwork || len(s.Policy.AllowHosts)+len(s.Policy.HostPorts) > 0
	redact := func(path, content string) {
		found.Redacted[path], v.covered[path] = content, identify(path)
		if HasHardLinks(path) {
			addGap(found, "read", spec.Reason{Cause: event.HardLinked, Subject: path})
		}
		if online {
			found.Notices = append(found.Notices, spec.Reason{Cause: event.TokenLeftOut, Subject: path})
		}
	}
	for _, path := range v.found.Confidential {
		real := d.Resolve(path)
		if !v.couldShow(s, path, real) {
			v.showConfidential(path, false)
			continue
		}
		secrecy := v.secrecyOf(v.found, path, real.Path)
		if secrecy.hidden {
			v.known.noteHidden(real.Path)
		}
		switch {
		case secrecy.redacted != nil:
			v.read.Add(path)
			redact(path, *secrecy.redacted)
			if repo := v.found.RepoOf(real.Path); secrecy.tracked && repo.ID(real.Path) != string(repo.BlobID([]byte(*secrecy.redacted))) {
				found.Notices = append(found.Notices, spec.Reason{Cause: event.RedactedAndTracked, Subject: path})
			}
		case secrecy.hidden && secrecy.tracked:
			v.read.Add(path)
			found.Notices = append(found.Notices, spec.Reason{Cause: event.TrackedButHidden, Subject: path})
			fallthrough
		case secrecy.hidden:
			found.Secrets, v.covered[path] = append(found.Secrets, path), identify(path)
			if HasHardLinks(path) {
				addGap(found, "read", spec.Reason{Cause: event.HardLinked, Subject: path})
			}
		case secrecy.clean:
			v.vouching[real.Path] = secrecy.tokens
			v.vouchForLink(path, real)
			fallthrough
		default:
			v.showConfidential(path, secrecy.own)
		}
	}
	for _, dir := range v.found.GitDirs {
		for _, config := range configsIn(dir) {
			if _, covered := v.covered[config]; !covered {
				continue
			}
			v.read.Add(config)
			content, err := paths.ReadSmall(config)
			v.contents[config] = string(content)
			if s.IsUnprotected(config) { // git replaces the real file, so no copy can stand in for it
				switch {
				case paths.WithinAny(config, s.Unhidden):
				case holdsToken(config):
					addGap(found, "read", spec.Reason{Cause: event.TokenUnprotected, Subject: config})
				default:
					v.showGitConfig(config)
				}
				continue
			}
			v.showGitConfig(config)
			_, readable := git.Parse(string(content))
			readable = readable && err == nil
			if !readable { // it may name scripts that no mount covers
				addGap(found, "protect", spec.Reason{Cause: event.ConfigUnreadable, Subject: config})
			}
			without, changed := withoutCredentials(string(content))
			mayHoldToken := changed || !readable
			if mayHoldToken && !paths.WithinAny(config, s.Unhidden) {
				delete(v.shown, config)
				redact(config, without)
			}
			if readable && d.Resolve(config).Path == config {
				found.Private[config], found.Copies[config] = true, string(content)
			}
		}
	}
	v.redactIncluded(d, found, redact)
}

func (v *View) showGitConfig(path string) {
	v.show(path)
	v.gitConfigs = append(v.gitConfigs, path)
}

// redactIncluded takes the credentials out of the user's git settings, and the files that any include.
func (v *View) redactIncluded(d *plan.Draft, found *plan.Findings, redact func(path, content string)) {
	s := d.Spec()
	v.included = append(v.included, v.options.UserGitFiles...)
	for _, file := range v.included {
		v.included = append(v.included, v.otherFiles(d, file)...)
	}
	slices.Sort(v.included)
	for _, file := range slices.Compact(v.included) {
		real := d.Resolve(file)
		path := real.Path
		_, isRedacted := found.Redacted[path]
		if isRedacted || slices.Contains(v.gitConfigs, path) || slices.Contains(found.Secrets, path) || !v.couldShow(s, path, real) {
			continue
		}
		v.showGitConfig(path)
		content, err := paths.ReadSmall(path)
		without, changed := withoutCredentials(string(content))
		if !changed && !errors.Is(err, unix.EFBIG) {
			continue
		}
		if repo := v.found.RepoOf(path); repo.ID(path) != "" {
			if repo.ID(path) == string(repo.BlobID(content)) && !v.known.hid(path) { // else the entry may be a command's guess
				continue
			}
			found.Notices = append(found.Notices, spec.Reason{Cause: event.RedactedAndTracked, Subject: path})
		}
		delete(v.shown, path)
		delete(found.Private, path)
		v.known.noteHidden(path)
		redact(path, without)
	}
}

// otherFiles returns the paths that bind mounts give to a regular file. A device, such as /dev/null, masks many.
func (v *View) otherFiles(d *plan.Draft, file string) []string {
	if real := d.Resolve(file); real.Is(unix.S_IFREG) {
		return v.options.OtherPaths(real.Path)
	}
	return nil
}

// holdsToken reports whether a repository's config has a credential, or is too large to tell.
func holdsToken(config string) bool {
	content, err := paths.ReadSmall(config)
	_, changed := withoutCredentials(string(content))
	return changed || errors.Is(err, unix.EFBIG)
}

// withoutCredentials returns a repository's config less its credentials, and whether it has any.
func withoutCredentials(content string) (_ string, changed bool) {
	settings, readable := git.Parse(content)
	changed = !readable || commentsHoldCredential(content) // those, and the rest, are left out
	var kept []git.Setting
	for _, s := range settings {
		without := withoutLogins(s)
		if !holdsCredential(without) {
			kept = append(kept, without)
		}
		changed = changed || without != s || holdsCredential(without)
	}
	return git.Format(kept) + "\n", changed
}

func withoutLogins(s git.Setting) git.Setting {
	s.Subsection, s.Value = withoutLogin(s.Subsection), withoutLogin(s.Value)
	if _, host, hasLogin := strings.Cut(s.Value, "@"); hasLogin && s.Name == "proxy" {
		s.Value = host
	}
	return s
}

// assignmentsIn returns what looks like settings in a text, even with names that git would refuse.
func assignmentsIn(text string) (found []git.Setting) {
	parts := strings.Split(text, "=")
	for i, value := range parts[1:] {
		before := strings.ToLower(strings.TrimSpace(parts[i]))
		if name := before[strings.LastIndexAny(before, " \t.#;")+1:]; strings.TrimSpace(value) != "" {
			found = append(found, git.Setting{Name: name, Value: strings.TrimSpace(value)})
		}
	}
	return found
}

// commentsHoldCredential finds a login or a setting that was commented out.
func commentsHoldCredential(config string) bool {
	for line := range strings.Lines(config) {
		at := strings.IndexAny(line, "#;")
		if at < 0 {
			continue
		}
		comment := strings.TrimLeft(line[at:], "#; \t")
		settings, _ := git.Parse("[comment]\n" + comment)
		isCredential := func(s git.Setting) bool { return holdsCredential(s) || withoutLogins(s) != s }
		if startsComment := strings.Count(line[:at], `"`)%2 == 0; startsComment {
			settings = append(settings, assignmentsIn(comment)...)
		}
		if _, hasLogin := names.WithoutUserinfo(comment); hasLogin || slices.ContainsFunc(settings, isCredential) {
			return true
		}
	}
	return false
}

// withoutLogin drops a URL's user and password, and a query that holds a token.
func withoutLogin(value string) string {
	value, _ = names.WithoutUserinfo(value)
	if address, query, _ := strings.Cut(value, "?"); strings.HasPrefix(address, "http") && text.MayHoldCredential(query) {
		return address
	}
	return value
}

// holdsCredential goes by a setting's name, as a repository's config is full of ids and hashes.
func holdsCredential(s git.Setting) bool {
	if s.Section == "credential" && strings.Contains(s.Value, "password=") {
		return !strings.Contains(s.Value, "password=$")
	}
	// These only say where a credential is, or which to use.
	pointsToOne := slices.Contains([]string{"signingkey", "sslkey", "proxysslkey", "cookiefile", "askpass", "defaultkeycommand", "proxyauthmethod", "proactiveauth"}, s.Name)
	if pointsToOne || s.Section == "alias" || text.IsSwitch(s.Value) {
		return false
	}
	return s.Name == "extraheader" || names.SuggestsSecret(s.Name)
}

// couldShow reports whether a confidential name leads to a file that only a cover would
// hide. Where a link leads to the system or out of the sandbox, that decides about its target.
func (v *View) couldShow(s *spec.Spec, path string, real paths.Resolved) bool {
	if errors.Is(real.Err, fs.ErrNotExist) || real.IsDir() || paths.WithinAny(path, s.Unhidden) {
		return false
	}
	if besideTools(s, real.Path) {
		return true
	}
	return v.inSearch(real.Path) && !grantsCredentials(s, real.Path)
}

// besideTools reports whether a path lies in a toolchain or a cache, which every run sees.
func besideTools(s *spec.Spec, path string) bool {
	return s.Mounts.At(path).Key == "files.toolchains"
}

// grantsCredentials reports whether a file lies in a directory such as ~/.ssh that the
// policy asks for by name.
func grantsCredentials(s *spec.Spec, file string) bool {
	return slices.ContainsFunc(s.Granted, func(dir string) bool {
		return dir != file && paths.Within(file, dir) && s.IsCredential(paths.Resolve(dir))
	})
}

func (v *View) showConfidential(path string, own bool) {
	v.show(path)
	if own || names.IsDotenv(path) {
		content, _ := paths.ReadSmall(path)
		v.contents[path] = string(content)
	}
}

// secrecyOf decides about a file with a confidential name, which leads to real.
//
// That git's index lists it counts for little, since a command can write the index. It
// counts if the index has the file's very content, or once had, and no command added the entry.
func (v *View) secrecyOf(found *index.Contents, path, real string) (s secrecy) {
	repo, kind := found.RepoOf(real), names.Secrecy(path)
	id, owner := repo.ID(real), v.ownerOf(found, real)
	s.tracked = id != ""
	if own, ok := v.known.get(owner, commandsOwn, real); ok && own == formatStamp(index.StampOf(real)) {
		s.own = true
		return s
	}
	committedTokens, isVouched := v.known.get(owner, vouched, real)
	isVouched = isVouched && s.tracked && v.vouchesForWay(found, path, real)
	if isVouched && kind != names.Tokens {
		return s
	}
	if kind == names.Secret && !s.tracked && !v.known.has(v.workspace, commandsContent) {
		return secrecy{hidden: true}
	}
	content, err := paths.ReadSmall(real)
	_, s.own = v.known.get(v.workspace, commandsContent, contentDigest(real, content))
	if s.own && err == nil {
		return s
	}
	switch decoded, encode := text.DecodeSettings(content); {
	case kind == names.Key: // a large one is a list of certificates, or a talk
		s.hidden = names.IsPrivateKeyFile(path, decoded) || errors.Is(err, fs.ErrPermission)
	case kind == names.Tokens && err == nil:
		if without, changed := names.WithoutTokens(decoded); changed {
			s.tokens = contentDigest("", []byte(linesNotIn(decoded, without)))
			without = string(encode(without))
			if !isVouched || s.tokens != committedTokens {
				s.hidden, s.redacted = true, &without
			}
		}
	default:
		s.hidden = true
	}
	hasID := func(content []byte) bool { return id == string(repo.BlobID(content)) }
	if !s.hidden || !s.tracked || err != nil {
		return s
	}
	matches := hasID(content) || hasID(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
	if matches && !v.mayBeGuess(repo.Repo, real) {
		return secrecy{tracked: true, clean: len(content) > 0, tokens: s.tokens} // anyone knows the id of an empty file
	}
	return s
}

// mayBeGuess reports whether a command may have made the index's entry for a file that it could not
// read. To show the file on a match would tell it that its guess at the content was right.
func (v *View) mayBeGuess(repo git.Repo, file string) bool {
	if !v.known.hid(file) {
		return false
	}
	return v.known.isSuspect(repo.Tree, file) || v.indexAwaitsSweep(repo)
}

func linesNotIn(text, other string) string {
	kept := map[string]bool{}
	for line := range strings.Lines(other) {
		kept[line] = true
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return kept[line] }), "")
}

// ownerOf returns the folder in whose record the facts about a file stand: the same,
// from whichever workspace it is seen.
func (v *View) ownerOf(found *index.Contents, path string) string {
	if repo := found.RepoOf(path); repo != nil {
		return repo.Tree
	}
	for _, root := range v.index.Scope().Roots {
		if paths.Within(path, root) {
			return root
		}
	}
	return ""
}

// remember stores what later runs cannot see for themselves. After a run that was killed,
// nobody knows what it added to an index.
func (v *View) remember(afterKill bool) {
	for _, repo := range v.found.Repos {
		if afterKill {
			v.known.suspectUnvouched(repo.Tree, maps.Keys(repo.Confidential))
		}
		for _, path := range v.known.list(repo.Tree, vouched) {
			if repo.Whole && repo.ID(path) == "" {
				v.known.suspect(repo.Tree, path)
			}
		}
	}
	for path, tokens := range v.vouching {
		owner := v.ownerOf(v.found, path)
		if !v.known.isSuspect(owner, path) && !v.known.isSuspect(v.workspace, path) {
			v.known.set(owner, vouched, path, tokens)
		}
	}
	clear(v.vouching)
	v.known.save()
}
