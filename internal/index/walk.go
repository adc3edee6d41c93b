package index

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// A depth says how far a folder is searched.
//
// Of a skipped folder the top is searched for all names, and the rest only for repositories: a
// commit, an ignore pattern or an editor can lead git to any of those. The other names in a
// package count once git tracks a file there, or a link or a .git file leads to it.
//
// In a git directory the stores are left out, and a branch may have any name. That too ends
// where a link or a work tree leads a tool in.
type depth uint8

const (
	topOnly depth = iota
	reposOnly
	branches
	whole
	withStores
)

// maxPath leaves room for a name within what a system call takes.
const maxPath = unix.PathMax - 512

// A walk goes through the index breadth first, and lists the folders that are stale or new.
type walk struct {
	*Index
	unlock func(dir string)
	found  *Contents
	read   Stamps

	queue  []visit
	budget int
	omit   map[string]bool
	// skipped lists the skipped folders with subfolders. They come last, so that they cannot use up
	// the budget for the others.
	skipped []string
	// byways lists the skipped folders and the links, until one proves to lie in modules or worktrees,
	// which are where git looks for inner git directories.
	byways             []string
	modules, worktrees map[string]bool
}

type visit struct {
	dir   string
	depth depth
}

func newWalk(x *Index, unlock func(string)) *walk {
	w := &walk{Index: x, unlock: unlock, found: &Contents{Repos: map[string]*Tracked{}}, read: Stamps{}, budget: MaxFolders, omit: map[string]bool{}}
	w.modules, w.worktrees = map[string]bool{}, map[string]bool{}
	for _, dir := range x.scope.Omit {
		w.omit[dir] = true
	}
	return w
}

func (w *walk) run() (*Contents, Stamps) {
	for _, t := range w.trees {
		t.walked = make([]*folder, 0, len(t.walked))
	}
	for _, dir := range w.scope.Roots {
		w.enter(dir, whole)
	}
	for _, dir := range w.scope.Always {
		w.enter(dir, withStores)
	}
	w.addNamesOutside()
	w.found.GitDirs = slices.Clone(w.scope.GitDirs)
	for _, repo := range w.scope.Outer {
		w.followTracked(w.addRepo(repo))
	}
	for ; len(w.queue) > 0 && w.budget > 0; w.enterSkipped() {
		for ; len(w.queue) > 0 && w.budget > 0; w.queue = w.queue[1:] {
			w.visit(w.queue[0].dir, w.queue[0].depth)
		}
		w.enterInnerGitDirs()
	}
	if len(w.queue) > 0 {
		w.found.Crowded = w.mostCrowded()
	}
	for _, t := range w.trees {
		if len(t.byPath) > len(t.walked) {
			maps.DeleteFunc(t.byPath, func(_ string, f *folder) bool { return f.walk != w.walks })
		}
	}
	w.notePackaged()
	c := w.found
	for _, list := range []*[]string{&c.Settings, &c.Links, &c.Detours, &c.Confidential, &c.Instructions, &c.InstructionDirs, &c.SecretDirs, &c.Trees, &c.GitDirs, &c.Entered, &c.Packaged, &c.Unreached, &c.Dangling, &c.Locked} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return c, w.read
}

func (w *walk) enterSkipped() {
	for _, dir := range w.skipped {
		w.push(dir, reposOnly)
	}
	w.skipped = nil
}

func (w *walk) push(dir string, d depth) {
	if !w.omit[dir] {
		w.queue = append(w.queue, visit{dir, d})
	}
}

// follow searches the folder that a path leads to, wherever in the roots that lies.
// It returns that folder, or "".
func (w *walk) follow(path string, d depth) string {
	if path == "" {
		return ""
	}
	w.read.addLink(path)
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() { // most links lead to files
		return ""
	}
	dir := paths.Resolve(path).Path
	if err != nil {
		w.found.Dangling = append(w.found.Dangling, path)
		w.noteEntered(dir)
	}
	if err != nil || w.treeOf(dir) == nil {
		return ""
	}
	if paths.WithinAny(dir, w.scope.Omit) {
		if w.inPackage(dir) {
			w.found.Unreached = append(w.found.Unreached, dir)
		}
		return ""
	}
	w.enter(dir, d)
	return dir
}

// followIntoGit is for the links that are not followed otherwise: those in packages, and those named
// like a skipped folder. In git's stores no search would find a repository behind one.
func (w *walk) followIntoGit(link string) {
	// Packages have many links, and most can be ruled out by their text.
	target, _ := os.Readlink(link)
	namesGitDir := strings.Contains(strings.ToLower(target), ".git")
	if w.scope.GitDir != "" {
		namesGitDir = namesGitDir || strings.Contains(target, filepath.Base(w.scope.GitDir))
	}
	if !namesGitDir && !strings.Contains(strings.TrimLeft(target, "./"), "/..") {
		return
	}
	w.read.addLink(link)
	real := paths.Resolve(link).Path
	if t := w.treeOf(real); t != nil && t.isGits(real) {
		w.follow(link, withStores)
	}
}

// inPackage reports whether a path is or lies in a skipped folder below a root.
func (w *walk) inPackage(path string) bool {
	t := w.treeOf(path)
	return t != nil && names.SkippedPart(path[len(t.root):]) != ""
}

func (w *walk) noteEntered(dir string) {
	if w.inPackage(dir) {
		w.found.Entered = append(w.found.Entered, dir)
	}
}

func (w *walk) enter(dir string, d depth) {
	w.noteEntered(dir)
	if t := w.treeOf(dir); t == nil || !t.isGits(dir) {
		d = whole
	}
	w.push(dir, d)
}

func (w *walk) visit(dir string, d depth) {
	t := w.treeOf(dir)
	if t == nil {
		return
	}
	f := t.byPath[dir]
	if f == nil {
		f = &folder{path: dir, stale: true}
		t.byPath[dir] = f
	}
	if f.walk != w.walks {
		// Long paths count for more, which bounds the memory too.
		t.walked, w.budget = append(t.walked, f), w.budget-1-len(dir)/512
		w.refresh(t, f)
	} else if f.depth >= d {
		return
	}
	f.walk, f.depth = w.walks, d
	if f.locked {
		w.found.Locked = append(w.found.Locked, dir)
	}
	for e := range f.each {
		w.note(t, dir, e, d)
	}
	if d == topOnly && !t.isReadOnly && f.has(func(e entry) bool { return e.fileType == unix.DT_DIR }) {
		w.skipped = append(w.skipped, dir)
	}
}

func (w *walk) refresh(t *tree, f *folder) {
	if len(f.path) > maxPath {
		f.stamp, f.stale, f.locked = stampOf(f.path, unix.AT_SYMLINK_NOFOLLOW), false, true
		return
	}
	if f.stale || f.locked {
		t.list(f)
	}
	if f.locked && w.unlock != nil {
		w.unlock(f.path)
		t.list(f)
	}
}

func (w *walk) note(t *tree, dir string, e entry, d depth) {
	c, path, isDir := w.found, dir+"/"+e.name, e.fileType == unix.DT_DIR
	if d == reposOnly && e.kind == names.Above && names.IsRepository(e.name) {
		d = whole
		w.noteEntered(path)
	}
	if d >= branches && slices.Contains([]names.Kind{names.Skipped, otherLink, settingsLink}, e.kind) {
		w.byways = append(w.byways, path)
	}
	isUnfollowed := d <= reposOnly || e.kind == names.Skipped
	if isUnfollowed && e.fileType == unix.DT_LNK && e.name != ".git" && !t.isReadOnly {
		w.followIntoGit(path)
	}
	switch {
	case e.kind == gitPointer:
		w.addTree(t, dir, d)
		return
	case e.kind == gitHead:
		w.addIfGitDir(t, dir)
	case d == reposOnly, d == branches:
	case e.kind.Protected():
		c.Settings = append(c.Settings, path)
	case e.kind == settingsLink:
		c.Links = append(c.Links, path)
		if names.LeadsToSecrets(path) {
			w.addLinkedSecrets(path, w.follow(path, withStores))
		}
	case e.kind == names.Above && e.fileType == unix.DT_LNK:
		c.Detours = append(c.Detours, path)
	case e.kind == otherLink && d >= whole && e.name == ".git":
		w.follow(path, whole)
	case e.kind == otherLink && d >= whole:
		w.addLinkedSecrets(path, w.follow(path, withStores))
		w.addLinkedInstructions(path)
	case e.kind.Confidential() && !isDir:
		c.Confidential = append(c.Confidential, path)
	case e.kind == names.Instructions:
		c.Instructions = append(c.Instructions, path)
	}
	switch {
	case !isDir, d == topOnly:
	case e.kind == gitStore && d != withStores:
	case e.kind == names.Skipped && d >= whole:
		w.push(path, topOnly)
	case d == whole && w.holdsBranches(t, dir, e.name):
		w.push(path, branches)
	default:
		w.push(path, d)
	}
}

// mostCrowded returns the child of a root that has the most folders, seen or waiting.
func (w *walk) mostCrowded() (most string) {
	counts := map[string]int{}
	count := func(dir string) {
		if t := w.treeOf(dir); t != nil && dir != t.root {
			name, _, _ := strings.Cut(dir[len(t.root)+1:], "/")
			child := dir[:len(t.root)+1+len(name)]
			counts[child]++
			if counts[child] > counts[most] {
				most = child
			}
		}
	}
	for _, waiting := range w.queue {
		count(waiting.dir)
	}
	for _, t := range w.trees {
		for _, f := range t.walked {
			count(f.path)
		}
	}
	return most
}
