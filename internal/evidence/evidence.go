// Package evidence finds out what a failed command lacked, from what it left behind and from
// what the project declares. All of that is a command's to forge, so it serves only to advise.
package evidence

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/filetime"
)

// mostEntries bounds the listing of a directory.
const mostEntries = 4096

// A Failure is a command that failed.
type Failure struct {
	Spec    *spec.Spec
	Caller  plan.Caller
	Args    []string
	Dir     string
	Started filetime.Moment
	// Private is the top of the sandbox's private tmpfs, or nil.
	Private *os.Root
}

// Denials returns what there is evidence for. npmLog is what NpmLog returned.
func (f Failure) Denials(npmLog []byte) []event.Event {
	return slices.Concat(f.missingPackages(), f.globalInstall(npmLog), f.unshownRemote(), f.unshownPackages(), f.unlinkedClone())
}

// words returns the command with its program's bare name. It looks into "sh -c" where the
// script is one simple command.
func (f Failure) words() []string {
	words := slices.Clone(f.Args)
	isShell := slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(words[0]))
	if isShell && len(words) == 3 && strings.HasSuffix(words[1], "c") && !strings.ContainsAny(words[2], ";&|\n") {
		words = append(strings.Fields(words[2]), "")
	}
	words[0] = programName(words[0])
	return words
}

// programName turns /usr/bin/python3.12 into python, and yarn-4.5.0.cjs into yarn.
func programName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.TrimRight(name, "-0123456789")
}

// upwards lists the command's directory, and those above it in the workspace.
func (f Failure) upwards() (dirs []string) {
	for dir := filepath.Clean(f.Dir); dir != "/" && paths.Within(dir, f.Spec.Workspace); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// glob expands a pattern below dir, within bounds. What has no * need not exist.
func glob(dir, pattern string) []string {
	found := []string{dir}
	for element := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, dir := range found {
			entries := []paths.Entry{{Name: element}}
			if strings.Contains(element, "*") {
				entries, _ = paths.List(dir, max(0, mostEntries-len(next)))
			}
			for _, entry := range entries {
				if matches, _ := filepath.Match(element, entry.Name); matches {
					next = append(next, dir+"/"+entry.Name)
				}
			}
		}
		found = next
	}
	return found
}
