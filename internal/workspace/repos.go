package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
)

// vetGitlinks looks at the nested repositories that git status would enter,
// however deep they are. An earlier run may have prepared one out of sight.
func (w *sweep) vetGitlinks(repo git.Repo) {
	if !w.modifiedSinceStart(repo.GitDir + "/index") {
		return
	}
	trees, complete := repo.Gitlinks()
	if !complete {
		w.keeper.events = append(w.keeper.events, event.Gap("protect", event.IndexUnreadable, repo.Tree))
	}
	for _, tree := range trees {
		w.makeSearchable(tree)
		if !w.survey.seen[tree+"/.git"] && paths.Exists(tree+"/.git") {
			w.vetRepo(tree, true)
		}
	}
}

// vetRepo keeps a work tree that no mount protects from leading git to code. All
// of a fresh one counts as the run's work; of another, only what changed.
func (w *sweep) vetRepo(tree string, fresh bool) {
	pointer := tree + "/.git"
	w.makeSearchable(pointer)
	suspect := fresh || w.modifiedSinceStart(pointer)
	if !suspect || !w.commandCouldWrite(pointer) || slices.Contains(w.found.Folders, tree) {
		return
	}
	repo := git.Open(tree)
	stray := !paths.WithinAny(repo.GitDir, w.survey.roots) && !paths.WithinAny(repo.GitDir, w.survey.gitDirs)
	isNew := createdAfter(pointer, w.start)
	// From inside, a new repository would be the workspace, without the outer one's rules.
	shedsRules := isNew && w.containsCoveredPath(tree)
	if stray || shedsRules {
		w.moveOut(pointer)
		return
	}
	w.found.Folders = append(w.found.Folders, tree)
	// A folder that was there before is no clone, whatever git init says.
	heldNothing := createdAfter(tree, w.start) || w.survey.wasEmpty[tree]
	isClone := isNew && heldNothing
	if isClone || slices.Contains(w.survey.loose, tree) {
		w.found.Made = append(w.found.Made, tree)
	}
	w.vetGitDir(repo.GitDir, fresh)
	w.vetGitlinks(repo)
}

func (w *sweep) vetGitDir(dir string, fresh bool) {
	if w.visited[dir] || !w.commandCouldWrite(dir+"/") {
		return
	}
	w.visited[dir] = true
	for _, name := range spec.GitControls {
		if path := dir + "/" + name; !w.survey.seen[path] && w.commandCouldWrite(path) {
			w.makeSearchable(dir)
			w.makeSearchable(path)
			if w.modifiedSinceStart(path) || fresh || name == "hooks" {
				w.vetControl(path, fresh)
			}
		}
	}
	w.makeSearchable(dir + "/worktrees")
	w.makeSearchable(dir + "/modules")
	worktrees, modules := git.Inner(dir, &w.budget)
	for _, inner := range append(worktrees, modules...) {
		w.vetGitDir(inner, fresh)
	}
}

func (w *sweep) vetControl(path string, fresh bool) {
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
			w.makeSearchable(hook)
			if w.modifiedSinceStart(hook) || fresh {
				w.moveOut(hook)
			}
		}
	case fileType != unix.DT_REG:
		if fresh || w.modifiedSinceStart(path) {
			w.moveOut(path)
		}
	case name == "commondir":
		common := git.CommonDir(dir)
		if filepath.Dir(dir) != common+"/worktrees" {
			w.moveOut(path)
			return
		}
		w.vetGitDir(common, createdAfter(common, w.start))
	case strings.HasPrefix(name, "config"):
		// What stays lets a repository that git init or git clone made go on working.
		if inert, all := inertSettings(path); !all {
			w.keeper.replace(path, []byte(git.Format(inert)))
		}
		if tree := git.TreeOf(dir); tree != "" && paths.Exists(tree+"/.git") && !w.survey.seen[tree+"/.git"] {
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
