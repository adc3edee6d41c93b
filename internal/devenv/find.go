package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// A Finder finds the toolchains of one caller.
type Finder struct {
	// Home is the home folder as the caller spells it, and PasswdHome the one in
	// /etc/passwd where that is another.
	Home, PasswdHome string
	Getenv           func(string) string
	// Show shows a path read-only if it exists and may be shown. It returns its
	// real path, and whether that is new to the sandbox.
	Show func(path string) (real string, added bool)
	// Read returns the content of one of the user's settings files, or "".
	Read func(path string) string

	// Env collects the variables that say where things are.
	Env map[string]string
	// Scratch collects the folders that should take writes and forget them.
	Scratch []string
	// Files collects settings for the private home, by path.
	Files map[string]string

	goEnv map[string]string
}

// Find shows the toolchains.
func (f *Finder) Find() {
	f.Env, f.Files = map[string]string{}, map[string]string{}
	f.readGoSettings()
	var roots []string
	entries := slices.DeleteFunc(filepath.SplitList(f.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, t := range table {
		for _, root := range f.places(t, entries) {
			if !slices.Contains(roots, root) && paths.Exists(root) {
				roots = append(roots, root)
				f.showToolchain(t, root)
			}
		}
	}
	for _, variable := range prefixVariables {
		if prefix := f.Getenv(variable); filepath.IsAbs(prefix) {
			f.Env[variable] = prefix
			f.showPrograms(prefix + "/bin")
		}
	}
	for _, dir := range entries {
		f.showPrograms(filepath.Clean(dir))
	}
}

// place is where a tool keeps a folder: where its variable says, else its usual
// place. When that is not where the tool would look inside, Env tells it.
func (f *Finder) place(variable, home string) string {
	if value := f.Getenv(variable); variable != "" && filepath.IsAbs(value) {
		f.Env[variable] = value
		return filepath.Clean(value)
	}
	for _, base := range [][2]string{{".cache/", "XDG_CACHE_HOME"}, {".local/share/", "XDG_DATA_HOME"}} {
		if rest, ok := strings.CutPrefix(home, base[0]); ok && filepath.IsAbs(f.Getenv(base[1])) {
			return filepath.Join(f.Getenv(base[1]), rest)
		}
	}
	return filepath.Join(f.Home, home)
}

func (f *Finder) places(t toolchain, pathEntries []string) []string {
	places := []string{f.place(t.variable, t.home)}
	for _, dir := range pathEntries {
		if before, after, ok := strings.Cut(dir, t.home); ok && strings.HasSuffix(before, "/") && (after == "" || after[0] == '/') {
			places = append(places, before+t.home)
		}
	}
	return places
}

func (f *Finder) showToolchain(t toolchain, root string) {
	if t.parts == nil {
		f.Show(root)
	}
	for _, part := range t.parts {
		f.Show(root + "/" + part)
	}
	for _, part := range t.scratch {
		f.Scratch = append(f.Scratch, root+"/"+part)
	}
}

// showPrograms shows a folder of programs that no row of the table covers, with
// what those programs need.
func (f *Finder) showPrograms(dir string) {
	real, added := f.Show(dir)
	if !added {
		return
	}
	f.showPrefix(real)
	const limit = 256
	entries, _ := paths.List(real, limit)
	for _, entry := range entries {
		if entry.Type != unix.DT_LNK {
			continue
		}
		link := real + "/" + entry.Name
		if target := paths.Resolve(link); target.Is(unix.S_IFREG) && target.Mode&0o111 != 0 {
			// A Node package finds its dependencies in the folders above it.
			if before, _, isPackage := strings.Cut(target.Path, "/node_modules/"); isPackage {
				if real, _ := f.Show(link); real != "" {
					f.Show(before + "/node_modules")
				}
			} else if _, added := f.Show(link); added {
				f.showPrefix(filepath.Dir(target.Path))
			}
		}
	}
}

// showPrefix shows the installation around a bin folder.
func (f *Finder) showPrefix(bin string) {
	prefix := filepath.Dir(bin)
	// These are no installation, and nor is a repository that has a bin folder.
	if filepath.Base(bin) != "bin" || filepath.Base(prefix) == ".local" || paths.Within(paths.Resolve(f.Home).Path, prefix) || paths.Exists(prefix+"/.git") {
		return
	}
	if slices.ContainsFunc(wholePrefix, func(marker string) bool { return paths.Exists(prefix + "/" + marker) }) {
		f.Show(prefix)
		return
	}
	for _, part := range prefixParts {
		f.Show(prefix + "/" + part)
	}
}

// readGoSettings carries over what go env -w wrote, less addresses and secrets.
func (f *Finder) readGoSettings() {
	config := f.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = f.Home + "/.config"
	}
	kept := ""
	f.goEnv = map[string]string{}
	for line := range strings.Lines(f.Read(config + "/go/env")) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); slices.Contains(goSettings, name) {
			f.goEnv[name] = value
			kept += name + "=" + value + "\n"
		}
	}
	if kept != "" {
		f.Files[f.Home+"/.config/go/env"] = kept
	}
	// In a home that is always new, every go command would start a reporter.
	f.Files[f.Home+"/.config/go/telemetry/mode"] = "off"
}

// A Cache is a folder of downloads or build results, which need not exist.
type Cache struct {
	Name, Path string
	// Readable says that the tool can work from it without writing.
	Readable bool
	// Variable is what leads the tool to it, if anything does.
	Variable string
}

// Caches returns the caller's caches. Call it after Find.
func (f *Finder) Caches() (found []Cache) {
	for _, c := range caches {
		dir := f.place(c.variable, c.home)
		if f.Env[c.variable] == "" {
			if moved := f.goPlace(c); filepath.IsAbs(moved) {
				dir = moved
			}
			if c.variable != "" && dir != filepath.Join(f.Home, c.home) {
				f.Env[c.variable] = dir
			}
		}
		if c.java && f.Env[c.variable] == "" && f.PasswdHome != "" && !paths.Exists(dir) {
			dir = filepath.Join(f.PasswdHome, c.home)
		}
		found = append(found, Cache{c.name, filepath.Join(dir, c.sub), c.readable, c.variable})
	}
	return found
}

// goPlace is where Go's own settings put a cache, if they move it.
func (f *Finder) goPlace(c cache) string {
	if dir := f.goEnv[c.variable]; dir != "" || c.variable != "GOMODCACHE" {
		return dir
	}
	gopath := f.Getenv("GOPATH")
	if gopath == "" {
		gopath = f.goEnv["GOPATH"]
	}
	if first, _, _ := strings.Cut(gopath, ":"); first != "" {
		return filepath.Join(first, "pkg/mod")
	}
	return ""
}

// HomeNames lists what tools make in a home folder by themselves.
func HomeNames() (names []string) {
	for _, c := range caches {
		name, _, _ := strings.Cut(c.home, "/")
		names = append(names, name)
	}
	return names
}
