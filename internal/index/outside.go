package index

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// MaxAbove is the most entries that a folder above a root may have. The manual states it.
const MaxAbove = 1 << 16

// addNamesOutside adds the secret and instruction files that commands can reach, though
// their names lie in no root.
func (w *walk) addNamesOutside() {
	for _, file := range w.scope.Files {
		w.addIfNamed(file)
	}
	for _, link := range w.scope.Links {
		w.addIfLeadsIn(link)
	}
	w.found.Above = map[string][]paths.Entry{}
	for _, dir := range foldersAbove(w.scope.Roots) {
		w.read.Add(dir)
		w.found.Above[dir], _ = paths.List(dir, MaxAbove+1)
		for _, e := range w.found.Above[dir] {
			if e.Type != unix.DT_LNK {
				continue
			}
			if link := dir + "/" + e.Name; namesOthers(link) || names.OfPath(link) != names.Plain {
				w.addIfLeadsIn(link)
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

// namesOthers reports whether a folder's name makes secret or instruction files of those in it.
func namesOthers(dir string) bool { return names.LeadsToSecrets(dir) || names.LeadsToInstructions(dir) }

func (w *walk) addIfLeadsIn(link string) {
	w.read.addLink(link)
	real := paths.Resolve(link)
	if w.treeOf(real.Path) == nil && !slices.ContainsFunc(real.Links, func(on paths.Link) bool { return w.treeOf(on.Path) != nil }) {
		return
	}
	if !real.IsDir() {
		w.addIfNamed(link)
	}
	if namesOthers(link) {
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
