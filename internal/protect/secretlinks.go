package protect

import (
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// noteSecretLink records the way from a confidential name to its file.
func (l *Links) noteSecretLink(file string) {
	found := l.host.Resolve(file)
	if len(found.Links) == 0 {
		return
	}
	hiddenByLink := found.Exists() && paths.Within(found.Path, l.Workspace) && names.Secrecy(found.Path) != names.Secrecy(file)
	for _, step := range wayTo(file, found) {
		hidden := l.secretLinks[step]
		if hiddenByLink {
			hidden = append(hidden, found.Path)
		}
		l.secretLinks[step] = hidden
	}
	l.secretNames, l.secretTargets = append(l.secretNames, file), append(l.secretTargets, found.Path)
}

// SecretLinks returns the confidential names that lead through a link, even to nothing.
func (l *Links) SecretLinks() []string {
	l.search()
	return l.secretNames
}

// HiddenBy returns the files that are known for secrets only by way of the link or turn at a
// path. Without that, later runs would show them.
func (l *Links) HiddenBy(abs string) []string {
	l.search()
	return l.secretLinks[abs]
}

// RedirectsSecret reports whether a new link at a path would decide where a confidential
// name leads. What the user saves under that name could then land in a cache, which runs read.
func (l *Links) RedirectsSecret(abs string) bool {
	byName := names.Secrecy(abs).Confidential() || names.LeadsToSecrets(abs)
	if byName && !InPackage(strings.TrimPrefix(abs, l.Workspace)) {
		return true
	}
	l.search()
	_, onTheWay := l.secretLinks[abs]
	return onTheWay || paths.AnyUnder(l.secretTargets, abs)
}
