package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
)

// vetGitlinks looks at the nested repositories that git status would enter,
// however deep they are. An earlier run may have prepared one out of sight.
func (w *Sweep) vetGitlinks(repo git.Repo) {
	if !w.changed(repo.GitDir + "/index") {
		return
	}
	trees, complete := repo.Gitlinks()
	if !complete {
		w.Gaps = append(w.Gaps, "git's index could not be read to its end")
	}
	for _, tree := range trees {
		if w.changed(tree); !w.Survey.seen[tree+"/.git"] && paths.Exists(tree+"/.git") {
			w.vetRepo(tree, true)
		}
	}
}

// vetRepo keeps a work tree that no mount protects from leading git to code. All
// of a fresh one counts as the run's work; of another, only what changed.
func (w *Sweep) vetRepo(tree string, fresh bool) {
	pointer := tree + "/.git"
	if !w.changed(pointer) && !fresh || !w.Guards(pointer) || slices.Contains(w.Found.Folders, tree) {
		return
	}
	repo := git.Open(tree)
	stray := !paths.WithinAny(repo.GitDir, w.Survey.roots) && !paths.WithinAny(repo.GitDir, w.Survey.gitDirs)
	isNew := w.Since.bore(pointer)
	// From inside, a new repository would be the workspace, without the outer one's rules.
	if stray || isNew && w.Shadows(tree) {
		w.moveOut(pointer)
		return
	}
	w.Found.Folders = append(w.Found.Folders, tree)
	// A folder that was there before is no clone, whatever git init says.
	if slices.Contains(w.Survey.loose, tree) || isNew && (w.Since.bore(tree) || w.Survey.wasEmpty[tree]) {
		w.Found.Made = append(w.Found.Made, tree)
	}
	w.vetGitDir(repo.GitDir, fresh)
	w.vetGitlinks(repo)
}

func (w *Sweep) vetGitDir(dir string, fresh bool) {
	if w.visited[dir] || !w.Guards(dir+"/") {
		return
	}
	w.visited[dir] = true
	for _, name := range gitControls {
		if path := dir + "/" + name; !w.Survey.seen[path] && w.Guards(path) {
			w.changed(dir)
			if w.changed(path) || fresh || name == "hooks" {
				w.vetControl(path, fresh)
			}
		}
	}
	w.changed(dir + "/worktrees")
	w.changed(dir + "/modules")
	worktrees, modules := git.Inner(dir, &w.budget)
	for _, inner := range append(worktrees, modules...) {
		w.vetGitDir(inner, fresh)
	}
}

func (w *Sweep) vetControl(path string, fresh bool) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	switch fileType := paths.Type(path); {
	case fileType == unix.DT_UNKNOWN:
	case name == "hooks" && fileType == unix.DT_DIR:
		hooks, complete := liveHooks(path)
		if !complete {
			w.moveOut(path)
			return
		}
		for _, hook := range hooks {
			if w.changed(hook) || fresh {
				w.moveOut(hook)
			}
		}
	case fileType != unix.DT_REG:
		if fresh || w.changed(path) {
			w.moveOut(path)
		}
	case name == "commondir":
		common := git.CommonDir(dir)
		if filepath.Dir(dir) != common+"/worktrees" {
			w.moveOut(path)
			return
		}
		w.vetGitDir(common, w.Since.bore(common))
	case strings.HasPrefix(name, "config"):
		// What stays lets a repository that git init or git clone made go on working.
		if inert, all := inertSettings(path); !all {
			w.Keeper.replace(path, []byte(git.Format(inert)))
		}
		if tree := git.TreeOf(dir); tree != "" && paths.Exists(tree+"/.git") && !w.Survey.seen[tree+"/.git"] {
			w.vetRepo(tree, fresh)
		}
	}
}

func liveHooks(dir string) (hooks []string, complete bool) {
	entries, complete := paths.List(dir, surveyPerDir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name, ".sample") {
			hooks = append(hooks, dir+"/"+entry.Name)
		}
	}
	return hooks, complete
}

// inertSettings returns those settings of a config that cannot lead git to code,
// and whether that is all of it.
func inertSettings(config string) (inert []git.Setting, all bool) {
	content, err := paths.ReadSmall(config)
	settings, ok := git.Parse(string(content))
	gitDir := filepath.Dir(config)
	for _, s := range settings {
		// Another work tree would hold other nested repositories.
		elsewhere := s.Key() == "core.worktree" && git.Open(paths.Resolve(paths.From(gitDir, s.Value)).Path).GitDir != gitDir
		if git.Inert(s) && !elsewhere {
			inert = append(inert, s)
		}
	}
	return inert, err == nil && ok && len(inert) == len(settings)
}

// isPlain reports whether a git folder has no hook, and only inert settings.
func isPlain(gitDir string) bool {
	hooks, _ := liveHooks(gitDir + "/hooks")
	return len(hooks) == 0 && paths.Type(gitDir+"/hooks") != unix.DT_LNK && !slices.ContainsFunc([]string{"/config", "/config.worktree"}, func(name string) bool {
		_, all := inertSettings(gitDir + name)
		return !all && paths.Exists(gitDir+name)
	})
}
