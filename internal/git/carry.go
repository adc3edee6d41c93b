package git

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/text"
)

// hostOnly lists the settings that depend on what a sandbox lacks: keys, logins, services,
// other repositories and the host's way to the network. A key counts with any subsection,
// and a trailing dot is a whole section.
var hostOnly = []string{
	"credential.", "core.askpass", "http.extraheader", "http.cookiefile", "http.sslcert", "http.sslkey", "sendemail.", "imap.",
	"user.signingkey", "commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign",
	"http.proxy", "remote.proxy", "core.gitproxy", "http.sslcainfo", "http.sslcapath",
	"core.fsmonitor", "maintenance.repo", "trace2.", "init.templatedir",
}

// readFiles lists the settings that name a file which git only reads.
var readFiles = []string{
	"core.attributesfile", "commit.template", "blame.ignorerevsfile", "diff.orderfile", "mailmap.file",
	"fsck.skiplist", "fetch.*.skiplist", "gpg.*.allowedsignersfile", "gpg.*.revocationfile",
}

// FullKey is the setting's name as git config takes it.
func (s Setting) FullKey() string { return strings.Replace(s.Key(), "*", s.Subsection, 1) }

// HostOnly reports whether a setting cannot work in a sandbox.
func (s Setting) HostOnly() bool {
	return listed(hostOnly, Setting{Section: s.Section, Name: s.Name})
}

// NamesFile reports whether a setting's value is a file that git only reads.
func (s Setting) NamesFile() bool { return listed(readFiles, s) }

// ReroutesToSSH reports whether a setting sends fetches over ssh that would use HTTP.
func (s Setting) ReroutesToSSH() bool {
	scheme, _, isURL := strings.Cut(s.Subsection, "://")
	toSSH := strings.Contains(scheme, "ssh")
	if !isURL {
		toSSH = strings.Contains(scheme, ":")
	}
	return s.Key() == "url.*.insteadof" && toSSH && strings.HasPrefix(s.Value, "http")
}

// MayHoldCredential judges a setting of any meaning.
func (s Setting) MayHoldCredential() bool {
	if text.MayHoldCredential(s.Subsection) {
		return true
	}
	// An alias may have any name, and the section secrets belongs to a scanner.
	namedFreely := s.Section == "alias" || s.Section == "secrets"
	secretName := names.SuggestsSecret(s.Section) || names.SuggestsSecret(s.Name)
	if secretName && !namedFreely {
		return !text.IsSwitch(s.Value)
	}
	return text.MayHoldCredential(s.Value)
}

// Attributes is the setting that git assumes where the user has none for their attributes.
func Attributes(home string, getenv func(string) string) Setting {
	return Setting{Section: "core", Name: "attributesfile", Value: userFolder(home, getenv) + "/attributes"}
}

// Content returns what the file holds that a setting names.
func (l *Loader) Content(s Setting) string { return l.read(l.Path(s.Value, l.Home), s.File) }

// Nest moves the settings that have conditions into files of their own, whose paths start
// with prefix, and puts an includeIf in their place. So git decides, and does so anew
// after a switch of branches.
func Nest(settings []Setting, prefix string, files map[string]string) (outer []Setting) {
	for len(settings) > 0 {
		condition, _, _ := strings.Cut(settings[0].When, "\n")
		if condition == "" {
			outer, settings = append(outer, settings[0]), settings[1:]
			continue
		}
		end := 1
		for end < len(settings) && strings.HasPrefix(settings[end].When, condition+"\n") {
			end++
		}
		inner := slices.Clone(settings[:end])
		for i := range inner {
			inner[i].When = inner[i].When[len(condition)+1:]
		}
		file := prefix + "-" + strconv.Itoa(len(outer))
		files[file] = Format(Nest(inner, file, files))
		outer, settings = append(outer, Setting{Section: "includeif", Subsection: condition, Name: "path", Value: file}), settings[end:]
	}
	return outer
}
