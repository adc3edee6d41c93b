package workspace

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/text"
)

// A Looker searches a workspace as a run would.
type Looker func() (*View, error)

// An Exposure is the sweep after jail apply, jail undo and a Write. Each change is judged by itself,
// but a link, a mode or several changes together can lead tools to what a command once left
// where no run looks. The next run would take that for the user's.
type Exposure struct {
	look Looker
	// These are from before the change, and sorted.
	armed, gitDirs, entered []string
}

// BeginExposure notes what tools act on before a change. It returns nil if look is nil, or if no
// run can be planned in the workspace.
func BeginExposure(look Looker) *Exposure {
	if look == nil {
		return nil
	}
	v, err := look()
	if err != nil {
		return nil
	}
	armed := slices.Collect(maps.Keys(v.armed(v.found.GitDirs)))
	for _, tree := range v.found.Trees { // a .git stays the user's if its repository goes
		armed = append(armed, tree+"/.git")
	}
	slices.Sort(armed)
	return &Exposure{look, armed, v.found.GitDirs, v.found.Entered}
}

// Sweep moves out what tools have come to act on, but for the vetted paths. It returns
// lines for the user.
func (e *Exposure) Sweep(vetted func(path string) bool) []string {
	return e.each(vetted, disarm)
}

// disarm returns the end of the line for the user.
func disarm(k *keeper, path string, r remedy) string {
	for _, dir := range []string{paths.Parent(path), path} {
		if lacksOwnersRights(dir) {
			defer openUp(dir, 0)()
		}
	}
	k.events = nil
	if r.inert == nil {
		k.moveOut(path, r.why)
	} else {
		k.replace(path, r.inert, r.why)
	}
	if slices.ContainsFunc(k.events, func(e event.Event) bool { return e.Cause == event.Stuck }) {
		return ", and jail could not move it out; look at it before you go on"
	}
	return ", so jail holds it; see jail held diff"
}

const lookAtIt = "; look at it before you go on"

// Tell is Sweep for a change that the user has asked for by name. It moves nothing.
func (e *Exposure) Tell(vetted func(path string) bool) []string {
	return e.each(vetted, func(*keeper, string, remedy) string { return lookAtIt })
}

func (e *Exposure) each(vetted func(path string) bool, act func(*keeper, string, remedy) string) (lines []string) {
	if e == nil {
		return nil
	}
	v, err := e.look()
	if err != nil {
		return []string{"cannot check what the changes lead tools to: " + err.Error()}
	}
	if v.found.Crowded != "" {
		lines = append(lines, "the workspace has too many folders to check all that the changes lead tools to")
	}
	k, armed := newKeeper(Store{v.options.Caller.StateDir, v.workspace}), v.armed(e.gitDirs)
	defer k.batch.Close()
	var done []string
	spell := func(path string) string { return text.Quote(strings.TrimPrefix(path, v.workspace+"/")) }
	for _, path := range slices.Sorted(maps.Keys(armed)) {
		_, was := slices.BinarySearch(e.armed, path)
		if was || vetted(path) || paths.WithinAny(path, done) {
			continue
		}
		done = append(done, path)
		lines = append(lines, "the changes lead git, editors or agents to "+spell(path)+act(&k, path, armed[path]))
	}
	if more := len(lines) - maxTold; more > 0 {
		lines = append(lines[:maxTold], "the same goes for "+text.Count(more, "more path"))
	}
	instructions := slices.DeleteFunc(slices.Clone(v.found.Instructions), func(file string) bool {
		return !protect.InPackage(strings.TrimPrefix(file, v.workspace)) || paths.WithinAny(file, e.entered)
	})
	return append(lines, explain.ChangedInstructions(instructions, spell)...)
}

// armed returns what tools act on unasked in the workspace, but for the settings and hooks of
// the known git directories.
func (v *View) armed(known []string) map[string]remedy {
	never := func(string) bool { return false }
	armed, s := map[string]remedy{}, search{view: v, found: v.found, isMounted: never, isCovered: never, knownGitDirs: known}
	for _, rule := range slices.Concat(placeRules, contentRules) {
		for _, path := range rule.find(s) {
			for _, r := range rule.remedies(s, path) {
				r.path = filepath.Clean(r.path)
				_, hasRemedy := armed[r.path]
				if !hasRemedy && r.path != v.workspace && paths.Within(r.path, v.workspace) && paths.Exists(r.path) {
					armed[r.path] = r
				}
			}
		}
	}
	return armed
}
