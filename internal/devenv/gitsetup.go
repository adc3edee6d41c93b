package devenv

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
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
		if f.draft.Spec().Mounts.Has(spec.SSHDir) && s.NeedsSSHAgent() { // package ssh carries it
			if s.Key() == "core.sshcommand" {
				f.showSSHWrapper(user, s)
			}
			continue
		}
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
			// Git does well without a pager or a nicer diff, but a merge or a check must not be skipped.
			if !f.showHelpers(user, s) && s.Section != "hook" && s.Section != "merge" {
				f.leaveOutGit(s, event.OnlyOutside)
				continue
			}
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
	return s.Mounts.Has(spec.SSHDir) || policySets(s.Policy, f.environ, "SSH_AUTH_SOCK") || paths.AnyUnder(s.Granted, f.draft.Resolve(f.home+"/.ssh").Path)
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
	f.AddFile(s.Value, strings.TrimSuffix(content, "\n")+"\n", event.GitSettings)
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
	mayShow := f.isUsersOwn(s.File) && !f.written.Escapes(found)
	added := false
	if mayShow {
		_, added = f.show(filepath.Clean(dir))
	}
	entries := listAll(found.Path)
	if added {
		f.withholdSecrets(found.Path, entries)
		f.notePrograms(found.Path, entries)
	}
	for _, entry := range entries {
		path := found.Path + "/" + entry.Name
		hook := f.draft.Resolve(path)
		withheld := added && entry.Type == unix.DT_REG && !slices.Contains(f.draft.Spec().Granted, path) && scriptHoldsCredential(path)
		if withheld {
			f.draft.Withhold(path, spec.Credentials)
		} else if added && entry.Type == unix.DT_LNK {
			f.showHelper(path)
		}
		missing := withheld || !f.shown(hook.Path)
		if git.IsHook(entry.Name) && hook.Exists() && missing {
			f.Notices = append(f.Notices, spec.Reason{Cause: event.HookNotShown, Subject: hook.Path})
		}
	}
}

// showHelpers shows the programs that a setting runs, such as a merge driver, and reports
// whether all are there.
func (f *finder) showHelpers(user *UserGit, s git.Setting) (all bool) {
	scripts, _ := user.loader.Named([]git.Setting{s}, f.draft.Spec().Workspace)
	all = true
	for _, script := range scripts {
		if f.isUsersOwn(s.File) {
			f.showHelper(script)
		}
		found := f.draft.Resolve(script)
		if found.Exists() && !f.shown(found.Path) {
			all = false
		}
	}
	return all
}

// showSSHWrapper shows the program that stands in for ssh, but none of the files that it is given.
func (f *finder) showSSHWrapper(user *UserGit, s git.Setting) {
	s.Value, _, _ = strings.Cut(s.Value, " -")
	f.showHelpers(user, s)
}

// showHelper shows a script by itself: its neighbours are the user's other scripts.
func (f *finder) showHelper(path string) {
	found := f.draft.Resolve(path)
	switch {
	case f.shown(found.Path) && len(found.Links) == 0:
	case !found.Is(unix.S_IFREG), f.written.Escapes(found), isSecret(f.draft, found), scriptHoldsCredential(found.Path):
	case isCompiled(found.Path):
		f.showProgram(path, filepath.Dir(found.Path))
	default:
		f.draft.Propose(path)
	}
}

func scriptHoldsCredential(path string) bool { return !isCompiled(path) && holdsCredential(path) }
