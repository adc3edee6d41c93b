package index

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// mostAbove bounds the entries that are read in a folder above a root.
const mostAbove = 1 << 16

// addNamesOutside adds the secret and instruction files that commands can reach, though
// their names lie in no root.
func (w *walk) addNamesOutside() {
	for _, file := range w.scope.Files {
		w.addIfNamed(file)
	}
	for _, dir := range foldersAbove(w.scope.Roots) {
		entries, _ := paths.List(dir, mostAbove)
		for _, e := range entries {
			if e.Type == unix.DT_LNK {
				w.addIfLeadsIn(dir + "/" + e.Name)
			}
		}
	}
}

func (w *walk) addIfNamed(file string) {
	if names.Secrecy(file).Confidential() {
		w.found.Confidential = append(w.found.Confidential, file)
	}
	if names.Is(paths.Parent(file), path.Base(file), names.Instructions) {
		w.found.Instructions = append(w.found.Instructions, file)
	}
}

func (w *walk) addIfLeadsIn(link string) {
	namesOthers := names.LeadsToSecrets(link) || names.LeadsToInstructions(link)
	if !namesOthers && names.OfPath(link) == names.Plain {
		return
	}
	w.read.Add(link)
	real := paths.Resolve(link)
	if w.treeOf(real.Path) == nil && !slices.ContainsFunc(real.Links, func(on paths.Link) bool { return w.treeOf(on.Path) != nil }) {
		return
	}
	if !real.IsDir() {
		w.addIfNamed(link)
	}
	if namesOthers {
		w.addLinkedSecrets(link, w.follow(link, withStores))
		w.addLinkedInstructions(link)
	}
}

// foldersAbove lists those between each root and the top of the outermost repository around it.
func foldersAbove(roots []string) (found []string) {
	for _, root := range roots {
		var between []string
		for dir := paths.Parent(root); dir != "/"; dir = paths.Parent(dir) {
			between = append(between, dir)
			if paths.Exists(dir + "/.git") {
				found, between = append(found, between...), nil
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
