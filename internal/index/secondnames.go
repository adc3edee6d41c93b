package index

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/names"
)

// addLinkedSecrets adds the files in a folder that are confidential by the name of a link to
// it, such as .aws. They go by their paths through the link.
func (w *walk) addLinkedSecrets(link, dir string) {
	if !names.LeadsToSecrets(link) {
		return
	}
	w.found.SecretDirs = append(w.found.SecretDirs, link)
	seen := map[string]bool{}
	for queue := [][2]string{{link, dir}}; len(queue) > 0; queue = queue[1:] {
		alias, real := queue[0][0], queue[0][1]
		if real == "" || seen[real] || paths.Within(link, real) || w.omit[real] {
			continue
		}
		seen[real] = true
		entries, complete := paths.List(real, max(w.budget, 1))
		w.budget -= 1 + len(entries)
		if w.budget <= 0 && !complete {
			w.found.Crowded = dir
			return
		}
		for _, e := range entries {
			path := alias + "/" + e.Name
			switch kind := names.Secrecy(path); {
			case e.Name == ".git", e.Name == ".gitignore":
			case e.Type == unix.DT_DIR && names.LeadsToSecrets(path):
				queue = append(queue, [2]string{path, real + "/" + e.Name})
				w.push(real+"/"+e.Name, whole) // it may be named like a skipped one
			case e.Type == unix.DT_DIR, kind == names.Plain, kind == names.Secrecy(real+"/"+e.Name):
			case e.Type == unix.DT_LNK:
				queue = append(queue, [2]string{path, w.follow(path, withStores)})
				fallthrough
			default:
				w.found.Confidential = append(w.found.Confidential, path)
			}
		}
	}
}

// addLinkedInstructions adds the files that are instructions by the name of a link to their
// folder, such as .clinerules. They go by their paths through the link.
func (w *walk) addLinkedInstructions(link string) {
	if !names.LeadsToInstructions(link) {
		return
	}
	seen := map[string]bool{}
	for queue := []string{link}; len(queue) > 0 && w.budget > 0; queue = queue[1:] {
		dir := queue[0]
		w.read.Add(dir)
		real := paths.Resolve(dir).Path
		isSubfolder := dir != link && names.Is(paths.Parent(dir), filepath.Base(dir), names.Instructions)
		if isSubfolder && seen[real] { // a link to itself has no end
			continue
		}
		if isSubfolder && !paths.WithinAny(real, w.scope.Roots) && !paths.AnyUnder(w.scope.Roots, real) { // it may be as large as /usr
			continue
		}
		seen[real] = true
		w.found.InstructionDirs = append(w.found.InstructionDirs, dir)
		entries, _ := paths.List(real, max(w.budget, 1))
		w.budget -= len(entries)
		for _, e := range entries {
			path := dir + "/" + e.Name
			if names.Is(dir, e.Name, names.Instructions) && !names.Is(real, e.Name, names.Instructions) {
				w.found.Instructions = append(w.found.Instructions, path)
			}
			mayBeFolder := e.Type == unix.DT_DIR || e.Type == unix.DT_LNK
			isLeftOut := e.Name == ".git" || slices.Contains([]names.Kind{names.Above, names.Skipped}, names.Of(dir, e.Name))
			if mayBeFolder && !isLeftOut && names.LeadsToInstructions(path) {
				queue = append(queue, path)
			}
		}
	}
}

// maxHardLinkChecks bounds the size of a folder whose files HardLinkedAt checks. The manual states it.
const maxHardLinkChecks = 64

// HardLinkedAt returns those of a file, or of the files at the top of a small folder, that have a
// second name. It leaves out other users' files, as Nix links all that are alike in its store.
func HardLinkedAt(real string, uid int) (found []string) {
	files := []string{real}
	if entries, _ := paths.List(real, maxHardLinkChecks+1); len(entries) <= maxHardLinkChecks {
		for _, e := range entries {
			switch e.Type {
			case unix.DT_REG:
				files = append(files, real+"/"+e.Name)
			case unix.DT_LNK:
				files = append(files, paths.Resolve(real+"/"+e.Name).Path)
			}
		}
	}
	for _, file := range files {
		var stat unix.Stat_t
		isLinked := unix.Stat(file, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1
		if isLinked && int(stat.Uid) == uid && !paths.Within(file, "/nix/store") {
			found = append(found, file)
		}
	}
	return found
}

// HardLinks returns, for each name that one of some files has in a searched folder, that
// file. It lists every folder, so it is for files that are known to have a second name.
func (x *Index) HardLinks(files []string) map[string]string {
	type file struct {
		path   string
		device uint64
	}
	wanted, found := map[uint64][]file{}, map[string]string{}
	for _, path := range files {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil {
			wanted[stat.Ino] = append(wanted[stat.Ino], file{path, stat.Dev})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	buffer := make([]byte, 16<<10)
	search := func(dir string) {
		fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer unix.Close(fd)
		for n, _ := unix.Getdents(fd, buffer); n > 0; n, _ = unix.Getdents(fd, buffer) {
			paths.EachEntry(buffer[:n], func(e paths.Entry, inode uint64) {
				var stat unix.Stat_t
				if wanted[inode] == nil || unix.Fstatat(fd, e.Name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
					return
				}
				if i := slices.IndexFunc(wanted[inode], func(f file) bool { return f.device == stat.Dev }); i >= 0 {
					found[dir+"/"+e.Name] = wanted[inode][i].path
				}
			})
		}
	}
	for _, t := range x.trees {
		for _, f := range t.walked {
			search(f.path)
		}
	}
	return found
}
