package workspace

import (
	"path/filepath"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/index"
)

// ConfigsShownWithTokens lists the repositories' config files, and those of userFiles, that hold a
// credential and that the policy unprotects or grants by name, so that no copy stands in for them.
// The caches are chosen before the search, so it looks for itself.
func ConfigsShownWithTokens(d *plan.Draft, stateDir string, userFiles []string) []string {
	configs := slices.Clone(d.Spec().Granted)
	var scope index.Scope
	for _, path := range unprotectedInGrants(d) {
		real := d.Resolve(path)
		if !real.IsDir() {
			configs = append(configs, path, real.Path)
		} else if !paths.WithinAny(real.Path, scope.Roots) {
			scope.Roots = append(scope.Roots, real.Path)
		}
	}
	if len(scope.Roots) > 0 {
		search := index.New(stateDir)
		search.SetScope(scope)
		for _, dir := range slices.Concat(scope.Roots, search.Scan(nil).GitDirs) {
			configs = append(configs, configsIn(dir)...)
		}
	}
	return where(configs, func(path string) bool {
		dir := paths.Parent(path)
		isRepos := slices.Contains(configsIn(dir), path) && git.IsGitDir(dir)
		isUsers := slices.ContainsFunc(userFiles, func(file string) bool { return d.Resolve(file).Path == path })
		isConfig := isRepos || isUsers
		return isConfig && holdsToken(path)
	})
}

// unprotectedInGrants lists the granted paths that the policy unprotects, the outer ones first.
func unprotectedInGrants(d *plan.Draft) (found []string) {
	s := d.Spec()
	for _, value := range s.Policy.Unprotect {
		pattern := s.Absolute(value)
		matches, _ := filepath.Glob(pattern)
		for _, path := range append(matches, pattern) {
			real := d.Resolve(path).Path
			if paths.WithinAny(real, s.Granted) {
				found = append(found, path)
			} else {
				found = append(found, paths.Under(s.Granted, real)...)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
