package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/names"
)

// configCopies follows the private copies that commands get of git's config files. What
// commands change there is merged into the host's file key by key, so jail writes every
// line that reaches it. What the host changes is merged into the copy.
type configCopies struct {
	// jailsOwn lists the directories in which jail keeps what commands wrote.
	jailsOwn []string
	// bases holds, by path, what the copy would be had no command changed it, once that
	// is no longer the mount's Content. onHost holds the version that this came from.
	bases  map[string]string
	onHost index.Stamps
	// told holds the settings that are held, and still in a copy.
	told map[string]string
	// unheard says that nobody reads what is told, as after a kill. A change of address is then held.
	unheard bool
	// merges, if set, records each merge, so that the next run does not take it for a command's work.
	merges *known
}

// The bounds on what is merged. jail must be able to read the result in later runs.
const maxSettings, maxConfig = 1000, paths.MaxSmall / 2

// ReadPrivate reads a small file where a command may have put anything in its place.
func ReadPrivate(private *os.Root, name string) ([]byte, error) {
	if info, err := private.Lstat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > paths.MaxSmall {
		return nil, unix.EINVAL
	}
	file, err := private.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, paths.MaxSmall))
}

func (c *configCopies) base(m spec.Mount) string {
	if base, ok := c.bases[m.Path]; ok {
		return base
	}
	return m.Content
}

// settle deals with what commands changed. args is the last one's command line, and onHost
// says where a path of the Spec now is.
func (c *configCopies) settle(s *spec.Spec, private *os.Root, k *keeper, args []string, idle bool, onHost func(string) string) {
	for _, m := range s.Mounts {
		if m.Kind != spec.Copy || private == nil {
			continue
		}
		name := s.Mounts.Backing(m.Source)
		if idle && s.Shared { // a git that was killed leaves it
			_ = unix.Unlink(private.Name() + "/" + name + ".lock")
		}
		content, err := ReadPrivate(private, name)
		if err == nil && string(content) == c.base(m) {
			continue
		}
		changes, readable := git.Changes(c.base(m), string(content))
		readable = readable && len(changes) <= maxSettings
		var refused []git.Change
		if err == nil && readable {
			refused = c.merge(onHost(m.Path), changes, k, args)
		} else if err == nil && c.told[m.Path] != string(content) {
			k.keepOut(private, []change{{path: m.Path, whole: m.Path, name: name}})
			c.tell(m.Path, string(content))
		}
		if patch := git.FormatPatch(refused); len(refused) > 0 && c.told[m.Path] != patch {
			k.holdSettings(onHost(m.Path), refused)
			c.tell(m.Path, patch)
		}
		if idle {
			delete(c.told, m.Path)
		}
		if s.Shared && idle {
			c.rewrite(s, private, m, nil)
		} else if s.Shared {
			c.follow(s, private, m)
		}
	}
}

func (c *configCopies) tell(path, version string) {
	if c.told == nil {
		c.told = map[string]string{}
	}
	c.told[path] = version
}

// merge gives the host's file the harmless changes, and returns the others. A key that the
// user has changed meanwhile, or that holds a credential, stays as the user has it.
func (c *configCopies) merge(config string, changes []git.Change, k *keeper, args []string) (refused []git.Change) {
	var passed []git.Change
	err := inParent(config, func(dir *os.Root, name string) error {
		unlock, err := lockConfig(dir, name)
		if err != nil {
			return err
		}
		defer unlock()
		host, err := paths.ReadSmall(config)
		if err != nil {
			return err
		}
		fit, clash := git.Partition(changes, string(host))
		passed, refused = c.divide(config, fit)
		if c.unheard && len(addressNotes(config, passed, args)) > 0 {
			passed, refused = nil, fit // together, as half of a renamed remote is of no use
		}
		refused = append(refused, clash...)
		edited, ok := git.Edit(string(host), passed)
		if !ok || len(edited) > max(maxConfig, len(host)) {
			return unix.EINVAL
		}
		if len(passed) == 0 {
			return nil
		}
		before := index.StampOf(config).Changed
		if err := overwrite(dir, name, []byte(edited)); err != nil || c.merges == nil {
			return err
		}
		c.merges.set(everywhere, rescuerMerged, config, fmt.Sprint(mergedVersion(config, []byte(edited)), before))
		c.merges.save()
		return nil
	})
	if err != nil {
		return changes
	}
	k.tellAddresses(config, passed, args)
	return refused
}

func (c *configCopies) divide(config string, changes []git.Change) (harmless, others []git.Change) {
	gitDir := paths.Parent(config)
	repo := git.Repo{Tree: treeOf(gitDir), GitDir: gitDir}
	isVetted := func(path string) bool { return IsVetted(path, c.jailsOwn) }
	for _, change := range changes {
		if change.Harmless(repo, isVetted) {
			harmless = append(harmless, change)
		} else {
			others = append(others, change)
		}
	}
	return harmless, others
}

// tellAddresses tells of the changes to where git pushes, but for those that the user typed.
func (k *keeper) tellAddresses(config string, changes []git.Change, args []string) {
	k.events = append(k.events, addressNotes(config, changes, args)...)
}

func addressNotes(config string, changes []git.Change, args []string) (notes []event.Event) {
	remotes := git.Remotes(git.CommonDir(paths.Parent(config)))
	isTyped := func(text string) bool { return hasWholeWord(strings.Join(args, " "), text) }
	for _, change := range changes {
		for _, address := range change.NewAddresses(remotes) {
			// As after git remote rename.
			hasTypedName := isTyped(change.Subsection) && slices.ContainsFunc(changes, func(other git.Change) bool { return slices.Contains(other.Was, address) })
			if shown, _ := names.WithoutUserinfo(address); !hasTypedName && !isTyped(address) {
				notes = append(notes, event.Note(event.NewAddress, change.FullKey(), shown))
			}
		}
		if change.DropsPushAddress() && !isTyped(change.FullKey()) && !isTyped(change.Subsection) {
			notes = append(notes, event.Note(event.PushChanged, change.FullKey(), ""))
		}
		if change.Key() == "remote.*.url" && len(change.Values) == 0 && !isTyped(change.Subsection) {
			notes = append(notes, event.Note(event.RemoteRemoved, change.Subsection, ""))
		}
	}
	if len(notes) > maxTold {
		notes = append(notes[:maxTold], event.Note(event.MoreAddresses, config, ""))
	}
	return notes
}

// hasWholeWord reports whether a command line has a text that is no part of a longer word.
func hasWholeWord(commandLine, text string) bool {
	spaced := strings.NewReplacer("\t", " ", "\n", " ", `"`, " ", "'", " ", "=", " ", ";", " ", "&", " ", "|", " ", "(", " ", ")", " ")
	return text != "" && strings.Contains(commandLine, text) && strings.Contains(" "+spaced.Replace(commandLine)+" ", " "+spaced.Replace(text)+" ")
}

// trimNew is merge for a config file that no copy stood in for, in a repository of the user's.
func (c *configCopies) trimNew(config string, k *keeper, args []string) {
	content, _ := paths.ReadSmall(config)
	changes, readable := git.Changes("", string(content))
	if !readable || paths.Type(config) != unix.DT_REG {
		return // what cannot be read is a hazard
	}
	if len(changes) > maxSettings || len(content) > maxConfig {
		k.moveOut(config, event.MovedOut)
		return
	}
	passed, refused := c.divide(config, changes)
	k.tellAddresses(config, passed, args)
	if len(refused) == 0 {
		return
	}
	trimmed, _ := git.Edit("", passed)
	if _, done := k.change(config, func(dir *os.Root, name string) (string, error) { return "", overwrite(dir, name, []byte(trimmed)) }); done {
		k.holdSettings(config, refused)
	}
}

// IsVetted reports whether a sweep would find what a command left at a real path. It does not
// look in jailsOwn, the directories in which jail keeps what commands wrote.
func IsVetted(path string, jailsOwn []string) bool {
	inJailsOwn := slices.ContainsFunc(jailsOwn, func(dir string) bool { return dir != "" && paths.Within(path, paths.Resolve(dir).Path) })
	return !inJailsOwn && names.SkippedPart(path) == ""
}

// lockConfig takes the lock that git takes, and waits a little for it.
func lockConfig(dir *os.Root, name string) (unlock func(), err error) {
	for pause := time.Millisecond; pause < time.Second; pause *= 2 {
		if err = create(dir, name+".lock", nil, 0o644); !errors.Is(err, os.ErrExist) {
			break
		}
		time.Sleep(pause)
	}
	return func() { _ = dir.Remove(name + ".lock") }, err
}

// followHost brings the host's changes into the copies.
func (c *configCopies) followHost(s *spec.Spec, private *os.Root) {
	for _, m := range s.Mounts {
		if m.Kind == spec.Copy && private != nil && c.onHost[m.Path] != index.StampOf(m.Path) {
			c.follow(s, private, m)
		}
	}
}

// follow keeps what commands have changed in a copy. It must hold git's lock, although a git that
// meets that fails: git opens the file twice, and would splice one version by the other's offsets.
func (c *configCopies) follow(s *spec.Spec, private *os.Root, m spec.Mount) {
	name := s.Mounts.Backing(m.Source)
	if now, ok := c.shown(s, m); !ok || now == c.base(m) {
		return
	}
	unlock, err := lockConfig(private, name)
	if err != nil {
		delete(c.onHost, m.Path)
		return
	}
	defer unlock()
	content, _ := ReadPrivate(private, name)
	if changes, readable := git.Changes(c.base(m), string(content)); readable {
		c.rewrite(s, private, m, changes)
	}
}

// shown returns what commands may see of the host's file.
func (c *configCopies) shown(s *spec.Spec, m spec.Mount) (content string, ok bool) {
	if c.onHost == nil {
		c.onHost, c.bases = index.Stamps{}, map[string]string{}
	}
	c.onHost.Add(m.Path)
	// Once the host has taken the cover off, a command can put a link there.
	var host []byte
	err := inParent(m.Path, func(dir *os.Root, name string) (err error) {
		host, err = ReadPrivate(dir, name)
		return err
	})
	if without, changed := withoutCredentials(string(host)); changed && !paths.WithinAny(m.Path, s.Unhidden) {
		return without, err == nil
	}
	return string(host), err == nil
}

// rewrite makes a copy anew from the host's file, with changes on top.
func (c *configCopies) rewrite(s *spec.Spec, private *os.Root, m spec.Mount, changes []git.Change) {
	base, ok := c.shown(s, m)
	if !ok {
		return
	}
	fit, _ := git.Partition(changes, base) // where both have changed a key, the user's is the later
	content, _ := git.Edit(base, fit)
	name, next := s.Mounts.Backing(m.Source), m.Backing()+".next"
	_ = private.RemoveAll(next)
	if create(private, next, []byte(content), 0o644) == nil && private.Rename(next, name) == nil {
		c.bases[m.Path] = base
	}
}

// holdSettings holds changes to a config file, along with those that are held already.
func (k *keeper) holdSettings(config string, changes []git.Change) {
	keys, err := k.batch.Settings(config, changes)
	if err != nil {
		k.report(config, event.Dropped, "")
	} else {
		k.report(config, event.SettingsHeld, keys)
	}
}
