package devenv

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/names"
)

// guardSections hold the settings that check a commit, whose loss is told at once.
var guardSections = []string{"hook", "secrets"}

// helperSections hold the settings whose programs are shown. Those of aliases and filters
// are not: people keep tokens and passphrases in them.
var helperSections = []string{"hook", "merge", "diff", "core", "sequence", "pager", "interactive"}

// carryGit returns the user's settings less their credentials, and proposes the hooks,
// programs and files that those name.
func (f *finder) carryGit(user *UserGit) (kept []git.Setting) {
	attributes := git.Attributes(f.home, f.environ.Get)
	if copied, ok := f.copyGitFile(user, attributes); ok {
		kept = append(kept, copied)
	}
	for _, s := range user.Settings {
		if why := f.whyNotCarried(s); why != "" {
			f.leaveOutGit(s, why)
			kept = append(kept, git.Personal([]git.Setting{s})...) // what stands in for a filter
			continue
		}
		switch {
		case s.NamesFile():
			s, _ = f.copyGitFile(user, s)
		case s.Key() == "core.hookspath":
			f.showHooks(user, s)
		case slices.Contains(helperSections, s.Section) && strings.Contains(s.Value, "/"):
			f.showHelpers(user, s)
		}
		kept = append(kept, s)
	}
	return kept
}

func (f *finder) whyNotCarried(s git.Setting) spec.Cause {
	switch {
	case s.HostOnly(), s.ReroutesToSSH() && !f.mayUseSSH():
		return event.OnlyOutside
	case slices.Contains(git.Personal([]git.Setting{s}), s):
		return ""
	case s.MayHoldCredential():
		return event.SecretValue
	}
	return ""
}

// mayUseSSH reports whether the policy gives the command an ssh agent or key.
func (f *finder) mayUseSSH() bool {
	s := f.draft.Spec()
	return policySets(s.Policy, f.environ, "SSH_AUTH_SOCK") || paths.AnyUnder(s.Granted, f.draft.Resolve(f.home+"/.ssh").Path)
}

func (f *finder) leaveOutGit(s git.Setting, why spec.Cause) {
	key := s.FullKey()
	if (git.Setting{Subsection: s.Subsection}).MayHoldCredential() {
		key = s.Key()
	}
	f.Notices = append(f.Notices, spec.Reason{Cause: event.SettingLeftOut, Subject: s.File, Other: key, Because: why})
	if slices.Contains(guardSections, s.Section) || key == "core.hookspath" {
		f.Notices = append(f.Notices, spec.Reason{Cause: event.GuardLeftOut, Subject: key})
	}
}

// isUsersOwn reports whether no command could have written a file of settings, or a link
// on the way. Only such a file may widen what is shown.
func (f *finder) isUsersOwn(file string) bool {
	s, found := f.draft.Spec(), f.draft.Resolve(file)
	return !s.EscapesByLink(found) && !paths.WithinAny(found.Path, s.Untrusted) && f.written.Shaped(file) == ""
}

// outsidePath returns the path that a setting names, unless that is relative to a work tree.
func outsidePath(user *UserGit, s git.Setting) (path string, ok bool) {
	path = user.loader.Path(s.Value, "")
	value := strings.TrimPrefix(s.Value, ":(optional)")
	return path, filepath.IsAbs(value) || strings.HasPrefix(value, "~/")
}

// copyGitFile leads a setting to a copy of the file that it names, where that is not shown.
func (f *finder) copyGitFile(user *UserGit, s git.Setting) (_ git.Setting, copied bool) {
	path, ok := outsidePath(user, s)
	if !ok || !paths.Exists(path) {
		return s, false
	}
	if found := f.draft.Resolve(path); f.shown(found.Path) && !f.draft.Spec().EscapesByLink(found) {
		s.Value = found.Path
		return s, true
	}
	if s.File != "" && !f.isUsersOwn(s.File) {
		return s, false
	}
	content := user.loader.Content(s)
	s.Value = spec.OwnDir + "/git-" + s.Name + "-" + strconv.Itoa(len(f.Files))
	f.AddFile(s.Value, content+"\n", spec.GitSettings)
	return s, true
}

// showHooks shows the user's directory of hooks. Git passes over a missing hook in silence,
// so the user hears of each that is not shown.
func (f *finder) showHooks(user *UserGit, s git.Setting) {
	dir, ok := outsidePath(user, s)
	found := f.draft.Resolve(dir)
	if !ok || !found.IsDir() {
		return
	}
	if f.isUsersOwn(s.File) && !f.written.Escapes(found) {
		f.showPrograms(filepath.Clean(dir))
	}
	entries, _ := paths.List(found.Path, maxPrograms)
	for _, entry := range entries {
		hook := f.draft.Resolve(found.Path + "/" + entry.Name)
		if git.IsHook(entry.Name) && hook.Exists() && !f.shown(hook.Path) {
			f.Notices = append(f.Notices, spec.Reason{Cause: event.HookNotShown, Subject: hook.Path})
		}
	}
}

// showHelpers shows the programs that a setting runs, such as a merge driver.
func (f *finder) showHelpers(user *UserGit, s git.Setting) {
	if !f.isUsersOwn(s.File) {
		return
	}
	scripts, _ := user.loader.Named([]git.Setting{s}, f.draft.Spec().Workspace)
	for _, script := range scripts {
		found := f.draft.Resolve(script)
		if f.shown(found.Path) && len(found.Links) == 0 {
			continue
		}
		if f.written.Escapes(found) || names.OfPath(script).Confidential() {
			continue
		}
		if isCompiled(found.Path) || !holdsCredential(found.Path) {
			f.showProgram(script, filepath.Dir(found.Path))
		}
	}
}
