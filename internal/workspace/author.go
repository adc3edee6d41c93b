package workspace

import (
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/filetime"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// The kernel does not tell an unprivileged process who wrote a file. This file has what
// jail goes by instead, for a secret file that appears while a command runs.

// A Command is what a sweep knows of the one that it follows.
type Command struct {
	Args    []string
	Started filetime.Moment
	// Written is how many bytes its processes wrote to disks.
	Written int64
}

// tooSoonForAPerson is how long after starting a command its user is taken to save no secret.
const tooSoonForAPerson = 10 * time.Second

// accountWrites lists the file systems that charge a process for what it writes.
var accountWrites = []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC}

// likelyWrote guesses whether the command, and not the user, wrote a version of a file.
func (c Command) likelyWrote(path string, version index.Stamp) bool {
	early := c.Started.Reached(version.Changed) && version.Changed < int64(c.Started)+int64(tooSoonForAPerson)
	var fs unix.Statfs_t
	charged := unix.Statfs(path, &fs) == nil && slices.Contains(accountWrites, fs.Type)
	if charged && c.Written < version.Size {
		return false
	}
	return early
}

// holdsNothingNew reports whether each word of a file's content is one that the command
// had anyway: on its command line, in the version before, in a template beside it, or in a
// file of the same name that it could read.
// Then it does not matter who wrote the file.
func (w *sweep) holdsNothingNew(path, content string, args []string) bool {
	had := map[string]bool{}
	add := func(text string) {
		for _, word := range words(text) {
			had[word] = true
		}
	}
	commandLine := strings.Join(args, " ")
	add(commandLine + " " + strings.ReplaceAll(commandLine, `\n`, " ") + " " + w.View.contents[w.moves.then(path)] + " " + w.ownContents[path])
	sources := w.templatesBeside(path)
	for shown := range w.View.shown {
		// Later commands do not have the words of a file that only this policy shows.
		onlyHere := paths.WithinAny(shown, w.spec.Unhidden) || slices.Contains(w.spec.Granted, shown)
		if filepath.Base(shown) == filepath.Base(path) && !onlyHere {
			sources = append(sources, shown)
		}
	}
	for _, file := range sources {
		// The command could have copied the user's secret into one that has changed.
		if !w.start.Changed(file) && paths.Type(file) == unix.DT_REG && w.spec.Mounts.At(w.moves.then(file)).ShowsHost() {
			text, _ := paths.ReadSmall(file)
			add(string(text))
		}
	}
	return !slices.ContainsFunc(words(content), func(word string) bool { return !had[word] })
}

func (w *sweep) templatesBeside(path string) (templates []string) {
	dir := filepath.Dir(path)
	entries, _ := paths.List(dir, maxEntries)
	for _, entry := range entries {
		if entry.Type == unix.DT_REG && names.Of(dir, entry.Name) == names.Template {
			templates = append(templates, dir+"/"+entry.Name)
		}
	}
	return templates
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=:;,/"'`, r) })
}
