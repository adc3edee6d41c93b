package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
)

// A survey goes breadth first and stops at these bounds, so that a start does not
// slow down with the size of a workspace. The manual states them.
const (
	surveyFolders = 128
	surveyEntries = 2048
	surveyPerDir  = 256
	gitEntries    = 1024 // for worktrees and submodules
)

// A Survey is what was found in the granted directories before a command.
type Survey struct {
	// Repos lists the work trees.
	Repos []git.Repo
	// Worktrees maps the git folders of linked worktrees to their work trees.
	Worktrees map[string]string
	// Signs says that a repository's own settings ask for signed commits.
	Signs bool

	store   Store
	home    string
	userGit []git.Setting
	taken   moment
	// known is what the store knew, and found what to add to it.
	known, found Memory
	// settings lists the paths to keep as they are, whether they exist or not. They may
	// lead through symbolic links.
	settings, envFiles []string

	roots   []string
	folders []string        // those that were looked into, parents first
	seen    map[string]bool // those, the git folders, and what is protected by name
	// present holds the folders that were seen to exist, and complete and wasEmpty
	// those that were listed to their end.
	present, complete, wasEmpty map[string]bool
	// loose lists the work trees that a run made and that still hold nothing of the
	// user's. Builds delete such clones again, so they are swept and not mounted.
	loose   []string
	gitDirs []string
	budget  int
}

// look surveys a folder. It looks into each of seeds too, however deep.
func (s *Survey) look(root string, seeds []string) {
	s.roots = append(s.roots, root)
	queue := append([]string{root}, seeds...)
	assured, entriesLeft := len(queue), surveyEntries
	for i := 0; i < len(queue) && i < assured+surveyFolders; i++ {
		if i >= assured && entriesLeft <= 0 {
			break
		}
		dir := queue[i]
		if s.seen[dir] {
			continue
		}
		s.seen[dir] = true
		s.folders = append(s.folders, dir)
		entries, complete := list(dir, min(surveyPerDir, max(entriesLeft, 0)))
		entriesLeft -= len(entries)
		s.complete[dir] = complete
		if len(entries) == 0 {
			s.wasEmpty[dir] = complete || !paths.Exists(dir)
		}
		if has(entries, ".git") {
			s.addRepo(dir)
			more := realFolders(git.Submodules(dir), &s.budget)
			queue, assured = slices.Insert(queue, i+1, more...), assured+len(more)
		}
		subfolders := s.note(dir, entries)
		queue = append(queue, subfolders[:min(len(subfolders), max(assured+surveyFolders-len(queue), 0))]...)
	}
}

// note takes note of a folder's entries, and returns the subfolders to go on with.
func (s *Survey) note(dir string, entries []paths.Entry) (subfolders []string) {
	bare := isGitDir(dir, entries)
	if bare {
		s.addGitDir(dir, "")
	}
	for _, entry := range entries {
		switch path := dir + "/" + entry.Name; {
		case entry.Name == ".git":
		case slices.Contains(spec.SettingsNames, entry.Name):
			if repo := s.RepoOf(path); !slices.Contains(s.loose, repo.Tree) || len(repo.Tracked(path)) == 0 {
				s.protect(path)
				s.protectLinked(path)
			}
		case spec.IsEnvFile(entry.Name) && entry.Type != unix.DT_DIR:
			s.envFiles = append(s.envFiles, path)
		case entry.Type == unix.DT_DIR:
			s.present[path] = true
			gitsOwn := bare && slices.Contains([]string{"objects", "refs", "logs", "hooks", "worktrees", "modules"}, entry.Name)
			if !spec.IsToolOutput(entry.Name) && !gitsOwn {
				subfolders = append(subfolders, path)
			}
		}
	}
	return subfolders
}

// list returns up to limit entries of a folder by name, and any beyond them
// that are protected or commonly hidden.
func list(dir string, limit int) (entries []paths.Entry, complete bool) {
	entries, complete = paths.List(dir, limit)
	if !complete {
		for _, name := range append([]string{".git", "HEAD", ".env", ".env.local", ".env.development", ".env.production", ".env.test", ".envrc"}, spec.SettingsNames...) {
			entry := paths.Entry{Name: name, Type: paths.Type(dir + "/" + name)}
			if entry.Type != unix.DT_UNKNOWN && !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, func(a, b paths.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, complete
}

func isGitDir(dir string, entries []paths.Entry) bool {
	return has(entries, "HEAD") && git.IsGitDir(dir)
}

func has(entries []paths.Entry, name string) bool {
	return slices.ContainsFunc(entries, func(e paths.Entry) bool { return e.Name == name })
}

// realFolders keeps those of dirs that are folders and lead through no link.
func realFolders(dirs []string, budget *int) []string {
	dirs = dirs[:min(len(dirs), max(*budget, 0))]
	*budget -= len(dirs)
	return slices.DeleteFunc(dirs, func(dir string) bool {
		found := paths.Resolve(dir)
		return !found.IsDir() || found.Path != dir
	})
}

func (s *Survey) protect(path string) {
	s.settings = append(s.settings, path)
	s.seen[path] = paths.Exists(path)
}

// addRepo protects what leads git to code in a work tree.
func (s *Survey) addRepo(tree string) {
	repo := git.Open(tree)
	if s.isLoose(tree, repo.GitDir) {
		s.Repos, s.loose = append(s.Repos, repo), append(s.loose, tree)
		return
	}
	if pointer := tree + "/.git"; paths.Type(pointer) != unix.DT_DIR {
		// A link to a git folder is pinned along with that folder's config.
		s.seen[pointer] = true
		if paths.Resolve(pointer).IsDir() {
			pointer += "/config"
		}
		s.protect(pointer)
	} else if repo.GitDir == "" {
		s.protect(pointer) // it cannot be looked into
	}
	if repo.GitDir == "" || slices.Contains(s.Repos, repo) {
		return
	}
	s.Repos = append(s.Repos, repo)
	s.addGitDir(repo.Common, tree)
	s.addGitDir(repo.GitDir, tree)
}

func (s *Survey) isLoose(tree, gitDir string) bool {
	return gitDir != "" && slices.Contains(s.known.Made, tree) && !slices.Contains(s.roots, tree) && isPlain(gitDir)
}

func (s *Survey) addGitDir(dir, tree string) {
	if !slices.Contains(s.gitDirs, dir) {
		s.gitDirs, s.seen[dir] = append(s.gitDirs, dir), true
		for _, name := range spec.GitControls {
			s.protect(dir + "/" + name)
		}
		s.protectLinked(dir + "/hooks")
		worktrees, modules := git.Inner(dir, &s.budget)
		for _, inner := range worktrees {
			s.Worktrees[inner] = git.TreeOf(inner)
		}
		for _, inner := range append(worktrees, modules...) {
			if tree := git.TreeOf(inner); !s.isLoose(tree, inner) {
				s.addGitDir(inner, "")
			}
		}
	}
	if tree != "" {
		s.followSettings(dir, tree)
	}
}

// followSettings protects the files that a repository's settings name.
func (s *Survey) followSettings(gitDir, tree string) {
	loader := git.Loader{Home: s.home, Always: true}
	own := loader.Load(gitDir+"/config", gitDir+"/config.worktree")
	s.settings = append(s.settings, loader.Files...)
	s.Signs = s.Signs || git.Last(own, "commit.gpgsign").Value != "" || git.Last(own, "tag.gpgsign").Value != ""
	for _, setting := range append(own, s.userGit...) {
		switch key := setting.Key(); {
		case setting.Value == "":
		case key == "core.hookspath":
			hooks := loader.Path(setting.Value, tree)
			if filepath.Clean(hooks) != tree {
				s.protect(hooks)
				s.protectLinked(hooks)
			}
		case slices.Contains(runUnasked, key):
			// A command's words that look like paths are its program and scripts.
			for word := range strings.FieldsSeq(setting.Value) {
				word = strings.Trim(word, `"'`)
				if strings.Contains(word, "/") && paths.Resolve(loader.Path(word, tree)).Is(unix.S_IFREG) {
					s.protect(loader.Path(word, tree))
				}
			}
		}
	}
}

// runUnasked lists git's settings for commands that it runs in everyday use.
var runUnasked = []string{
	"core.fsmonitor", "core.sshcommand", "core.pager", "core.editor", "diff.external", "diff.*.textconv",
	"diff.*.command", "merge.*.driver", "filter.*.clean", "filter.*.smudge", "filter.*.process", "hook.*.command",
}

// protectLinked protects what the links in a folder of hooks or settings lead to.
func (s *Survey) protectLinked(dir string) {
	entries, _ := paths.List(dir+"/.", surveyPerDir)
	for _, entry := range entries {
		if entry.Type == unix.DT_LNK {
			s.protect(dir + "/" + entry.Name)
		}
	}
}

// RepoOf returns the innermost repository that holds path, or the zero Repo.
func (s *Survey) RepoOf(path string) (found git.Repo) {
	for _, repo := range s.Repos {
		if paths.Within(path, repo.Tree) && len(repo.Tree) > len(found.Tree) {
			found = repo
		}
	}
	return found
}
