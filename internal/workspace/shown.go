package workspace

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/index"
)

// maxTold bounds the notes of one kind after a command.
const maxTold = 10

// vetShown deals with the instruction files and confidential files that have changed.
func (w *sweep) vetShown(last Command) {
	var changed []string
	for _, path := range w.now.Confidential {
		if !w.isUncoveredAndChanged(path) {
			continue
		}
		if !w.live {
			changed = append(changed, path)
		} else if w.secrecyOfNew(path).hidden {
			content, _ := paths.ReadSmall(path)
			if !strings.Contains(w.transient[path], string(content)) && len(w.transient[path]) < paths.MaxSmall {
				w.transient[path] += "\n" + string(content)
			}
		}
	}
	w.settleDoubts()
	for _, path := range changed {
		w.vetConfidential(path, last)
		w.seen[w.moves.then(path)] = index.StampOf(path)
	}
	w.vetGitConfigs()
	w.vetUnsearched()
	if !w.live {
		w.vetTransient(last)
		w.tellInstructions()
	}
}

func (w *sweep) isCovered(path string) bool {
	then := w.moves.then(path)
	_, covered := w.View.covered[then]
	return covered && !w.gone[then]
}

func (w *sweep) isUncoveredAndChanged(path string) bool {
	return !w.isCovered(path) && index.StampOf(path) != w.lastSeen(path)
}

// vetSecretLink moves out a link that a command made or redirected, or brought into the search.
func (w *sweep) vetSecretLink(path string) {
	real, before := paths.Resolve(path), w.View.found
	isKept := real.Exists() && !w.spec.Mounts.At(real.Path).ShowsHost() // as where the user keeps their secrets
	if isKept {
		return
	}
	_, wasFile := slices.BinarySearch(before.Confidential, w.moves.then(path))
	_, wasDir := slices.BinarySearch(before.SecretDirs, w.moves.then(path))
	cameIn := !wasFile && !wasDir && w.isNew(path)
	isChanged := func(link paths.Link) bool { return w.commandCouldWrite(link.Path) && w.start.Changed(link.Path) }
	if cameIn || slices.ContainsFunc(real.Links, isChanged) {
		w.moveOut(cmp.Or(w.writablePart(path), path))
	}
}

// vetTransient tells of the secrets that came and went.
func (w *sweep) vetTransient(last Command) {
	for _, path := range slices.Sorted(maps.Keys(w.transient)) {
		final, _ := paths.ReadSmall(path) // vetConfidential has judged that
		if !w.holdsNothingNew(path, w.transient[path], append(slices.Clip(last.Args), string(final))) {
			w.tellExposed(path, event.AppearedUncovered)
		}
	}
	clear(w.transient)
}

// tellExposed is for a file that may be the user's secret, and that no mount covered.
func (w *sweep) tellExposed(path string, note spec.Cause) {
	w.tell(event.Gap("read", event.AppearedUncovered, path))
	w.exposed++
	if w.exposed <= maxTold {
		w.tell(event.Note(note, path, ""))
	} else if w.exposed == maxTold+1 {
		w.tell(event.Note(event.TooManyToList, "", ""))
	}
}

// vetGitConfigs tells of a credential that the user has added to a repository's config.
func (w *sweep) vetGitConfigs() {
	for _, then := range w.View.gitConfigs {
		config := w.moves.now(then)
		if _, shown := w.View.shown[then]; !shown || index.StampOf(config) == w.lastSeen(config) {
			continue
		}
		w.seen[then] = index.StampOf(config)
		if holdsToken(config) {
			w.tellExposed(config, event.AppearedUncovered)
		}
	}
}

// vetUncoveredConfigs is vetGitConfigs for the repositories that are new, or swept instead of mounted.
// Commands write those too, so a credential from the command line or a variable does not count.
// It is judged once the command has ended, although a trim may take it out before.
func (w *sweep) vetUncoveredConfigs(last Command) {
	for _, dir := range w.now.GitDirs {
		for _, config := range configsIn(dir) {
			w.noteCredentials(config)
		}
	}
	if w.live {
		return
	}
	given := strings.Join(slices.AppendSeq(slices.Clip(last.Args), maps.Values(w.spec.Env)), " ")
	// A key such as http.extraheader is two words in the file.
	had := slices.Concat(configWords(given), configWords(strings.ReplaceAll(given, ".", " ")))
	for _, config := range slices.Sorted(maps.Keys(w.credentials)) {
		if !w.holdsNothingNew(config, w.credentials[config], had) {
			w.tellExposed(config, event.AppearedUncovered)
		}
	}
	clear(w.credentials)
}

// noteCredentials keeps the words of a changed config that a copy without tokens would lack.
func (w *sweep) noteCredentials(config string) {
	then := w.moves.then(config)
	isShown := w.spec.Mounts.At(then).ShowsHost() && !paths.WithinAny(then, w.spec.Unhidden)
	if !isShown || !w.isUncoveredAndChanged(config) || !w.start.Changed(config) {
		return
	}
	if !w.live {
		w.seen[then] = index.StampOf(config)
	}
	content, _ := paths.ReadSmall(config)
	without, hasToken := withoutCredentials(string(content))
	if !hasToken || len(w.credentials[config]) >= paths.MaxSmall {
		return
	}
	known := map[string]bool{}
	for _, word := range configWords(without + " " + w.credentials[config]) {
		known[word] = true
	}
	added := where(configWords(string(content)), func(word string) bool { return !known[word] })
	w.credentials[config] = strings.Join(append(added, w.credentials[config]), " ")
}

// configWords also splits a login from its host, and a section's name from its brackets.
func configWords(text string) []string {
	return words(strings.NewReplacer("@", " ", "[", " ", "]", " ").Replace(text))
}

// lastSeen returns the version of a file that needs no further look.
func (w *sweep) lastSeen(path string) index.Stamp {
	path = w.moves.then(path)
	if version, ok := w.seen[path]; ok {
		return version
	}
	return w.View.shown[path]
}

// vetDotenv keeps a .env from steering the next agent or editor that loads it.
func (w *sweep) vetDotenv(path string) {
	if !w.isUncoveredAndChanged(path) {
		return
	}
	before := w.View.contents[w.moves.then(path)]
	if path = w.writablePart(path); path == "" {
		return
	}
	remedies := dotenvRemedies(path, before)
	if remedies == nil || w.accepted[path] == signature(path) || w.isRestored(path) || !w.actOrPostpone(path) {
		return
	}
	source := path
	for _, template := range w.templatesBeside(path) {
		if lines, _ := paths.ReadSmall(template); dotenvRemedies(path, before+"\n"+string(lines)) == nil {
			source = template
		}
	}
	w.doubt(func(from origin) {
		switch r := remedies[0]; {
		case from == checkedOut:
			w.accepted[path] = signature(path)
		case r.inert == nil:
			w.moveOut(path)
		default:
			w.makeSearchable(filepath.Dir(path))
			w.keeper.replace(path, r.inert, r.why)
		}
	}, source)
}

// secrecyOfNew decides about a confidential name, unless the command cannot see its file.
func (w *sweep) secrecyOfNew(path string) secrecy {
	real, then := paths.Resolve(path), w.moves.then(path)
	_, covered := w.formerPaths()[identify(real.Path)]
	if covered || !w.View.couldShow(w.spec, then, real) || !w.spec.Mounts.Around(then).ShowsHost() {
		return secrecy{}
	}
	return w.View.secrecyOf(w.now, path, real.Path)
}

// vetConfidential decides whether later commands may read a new version of a file, and
// whether this one may have read a secret.
func (w *sweep) vetConfidential(path string, last Command) {
	real := paths.Resolve(path).Path
	judged := index.StampOf(real)
	secrecy := w.secrecyOfNew(path)
	if !secrecy.hidden && !secrecy.clean && !secrecy.own {
		return
	}
	version := index.StampOf(real)
	content, err := paths.ReadSmall(real)
	if secrecy.own {
		if index.StampOf(real) == judged {
			w.ownContents[path] = string(content)
		}
		return
	}
	claim := func() {
		w.View.known.set(w.View.ownerOf(w.now, real), commandsOwn, real, formatStamp(version))
		w.ownContents[path] = string(content)
	}
	switch repo := w.now.RepoOf(real); {
	case err == nil && w.commandCouldWrite(real) && w.holdsNothingNew(path, string(content), last.Args):
		claim()
	case secrecy.clean && w.made[repo.Tree]:
	case secrecy.clean: // the command may have added a file of the user's
		w.doubt(func(from origin) {
			if from != checkedOut {
				w.tellExposed(path, event.AppearedUncovered)
			}
		}, real)
	case w.commandCouldWrite(real) && w.lastSeen(path) == (index.Stamp{}) && last.likelyWrote(real, version):
		claim()
		w.tellExposed(path, event.TakenForCommands)
	case w.spec.Shared && last.Args == nil: // perhaps no command follows
		w.tellExposed(path, event.AppearedUncovered)
	case w.spec.Shared: // the next command tells that it is hidden
		w.tell(event.Gap("read", event.AppearedUncovered, path))
	default:
		w.tellExposed(path, event.NowHidden)
	}
}
