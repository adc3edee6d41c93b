package sandbox

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/held"
	"github.com/jail/jail/internal/homefiles"
	"github.com/jail/jail/internal/overlay"
	"github.com/jail/jail/internal/workspace"
)

// selfWritten lists the settings that their tools write unasked.
var selfWritten = []string{".claude.json", ".yarnrc", ".nuget/NuGet/NuGet.Config"}

// selfConfigured has patterns for what tools make in ~/.config unasked, as for telemetry.
const selfConfigured = `go configstore *-nodejs astro turborepo vercel com.vercel.cli netlify nuxt gatsby storybook yarn uv pypoetry matplotlib
	jgit composer flutter dart Microsoft Cypress Electron *chrom* procps htop pulse dconf ibus gtk-* QtProject* libreoffice`

// isNewToolSettings reports whether a path in a private home is a few small files of settings,
// for a tool that the user has none of. Where they have, the tool has only made up for those.
func (s *Sandbox) isNewToolSettings(home, path string) bool {
	name := strings.TrimPrefix(path, home+"/")
	if filepath.Dir(name) != ".config" || !s.Spec().Policy.KeepCaches || s.agentHomes.Holds(path) || paths.Exists(path) {
		return false
	}
	for _, known := range slices.Concat(homefiles.Settings, homefiles.Credentials) {
		if paths.Within(known, name) {
			return false
		}
	}
	for pattern := range strings.FieldsSeq(selfConfigured) {
		if matches, _ := filepath.Match(pattern, filepath.Base(name)); matches {
			return false
		}
	}
	const mostEntries, mostBytes = 8, 64 << 10
	entries, size := 0, int64(0)
	return nil == overlay.Walk(s.private.FS(), s.Spec().Mounts.Backing(path), func(e overlay.Entry) error {
		entries, size = entries+1, size+e.Size()
		if entries > mostEntries || size > mostBytes {
			return fs.ErrInvalid
		}
		return nil
	})
}

// holdHomeSettings holds what commands changed in the well-known settings of a private
// home, as git config --global and installers that append to .bashrc do.
func (s *Sandbox) holdHomeSettings(home string, batch *held.Batch) (events []event.Event) {
	mounts, present := s.Spec().Mounts, map[string]bool{}
	entries, _ := fs.ReadDir(s.private.FS(), mounts.Backing(home))
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	for _, name := range homefiles.Settings {
		if top, _, _ := strings.Cut(name, "/"); !present[top] || slices.Contains(selfWritten, name) {
			continue
		}
		// Tools fill the directories among them with files of their own.
		path := home + "/" + name
		given, backing := mounts[path], mounts.Backing(paths.Parent(path))
		isMounted := given.Kind != spec.Root && given.Kind != spec.Generated
		if isMounted || s.agentHomes.Holds(path) || mounts.Around(path).Kind != spec.Private {
			continue
		}
		backing += "/" + filepath.Base(name)
		if s.privateLacks(backing) {
			continue
		}
		content, err := workspace.ReadPrivate(s.private, backing)
		if err != nil || string(content) == given.Content {
			continue
		}
		changes, readable := git.Changes(given.Content, string(content))
		note := event.Note(event.HomeSettingChanged, path, "")
		switch isGits := name == ".gitconfig" && readable; {
		case isGits && len(changes) == 0:
			continue
		case isGits:
			note.Cause = event.GlobalSettingsHeld
			note.Other, err = batch.Settings(path, changes)
		default:
			if !paths.Exists(path) {
				note.Cause = event.HeldFromVanishing
			} else if given.Content == "" && slices.Contains(homefiles.ShellStartup, name) {
				note.Cause = event.HomeSettingAdded
			}
			_, err = batch.Copy(s.private, backing, path, note.Cause)
		}
		if err != nil {
			note = event.Note(event.VanishedUnheld, path, explain.Innermost(err).Error())
		}
		events = append(events, note)
	}
	return events
}
