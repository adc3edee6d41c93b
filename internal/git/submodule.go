package git

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// submoduleIn returns where a work tree has the submodule of a name, or "" if git refuses that path.
func submoduleIn(fs paths.FS, tree, name string) string {
	content, _ := fs.ReadSmall(tree + "/.gitmodules")
	modules, _ := Parse(string(content))
	modules = slices.DeleteFunc(modules, func(m Setting) bool { return m.Subsection != name })
	path := cmp.Or(Last(modules, "submodule.*.path").Value, name)
	if !filepath.IsLocal(path) {
		return ""
	}
	return filepath.Join(tree, path)
}

// RunsIn returns the folder in which git runs the hooks of a git folder. For a submodule that is not
// checked out, that is where git would put it.
func RunsIn(gitDir string) string {
	if tree := TreeOf(gitDir); tree != "" {
		return tree
	}
	if tree, isOwn := strings.CutSuffix(gitDir, "/.git"); isOwn {
		return tree
	}
	for dir := paths.Parent(gitDir); dir != "/"; dir = paths.Parent(dir) {
		if outer := paths.Parent(dir); filepath.Base(dir) == "modules" && IsGitDir(outer) {
			return cmp.Or(submoduleIn(paths.Disk, RunsIn(outer), gitDir[len(dir)+1:]), gitDir)
		}
	}
	return gitDir
}
