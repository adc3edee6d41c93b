package evidence

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

type packageJSON struct{ PackageManager string }

func readPackageJSON(dir string) (manifest packageJSON) {
	content, _ := paths.ReadSmall(dir + "/package.json")
	_ = json.Unmarshal(content, &manifest)
	return manifest
}

// corepackLacksTheManager compares the package manager that the project pins with the cache.
func (f Failure) corepackLacksTheManager() bool {
	words := append(f.words(), "")
	cache, layers := f.cache("corepack")
	program := words[0]
	if program == "corepack" {
		program = words[1]
	} else if !slices.Contains([]string{"yarn", "pnpm"}, program) || !f.isCorepackShim(program) {
		return false
	}
	for _, dir := range f.upwards() {
		pinned, _, _ := strings.Cut(readPackageJSON(dir).PackageManager, "+")
		if name, version, ok := strings.Cut(pinned, "@"); ok {
			isCached := func(layer string) bool { return paths.Exists(layer + "/v1/" + name + "/" + version) }
			return name == program && cache.Path != "" && !slices.ContainsFunc(layers, isCached)
		}
	}
	return false
}

func (f Failure) isCorepackShim(program string) bool {
	for _, dir := range filepath.SplitList(f.Spec.Env["PATH"]) {
		if found := paths.Resolve(paths.From(f.Dir, dir+"/"+program)); found.Exists() {
			return strings.Contains(found.Path, "/corepack/")
		}
	}
	return false
}
