package tasks

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

//go:embed all:suite
var suite embed.FS

const builtin = "builtin"

// Load returns the tasks of the suites, in order. A suite is a task's folder, a
// folder with tasks anywhere below it, "builtin", or "builtin:" and the name of
// a task or regime. No suite means "builtin".
func Load(suites ...string) ([]*Task, error) {
	if len(suites) == 0 {
		suites = []string{builtin}
	}
	var all []*Task
	byName := map[string]*Task{}
	for _, name := range suites {
		found, err := loadSuite(name)
		if err != nil {
			return nil, err
		}
		for _, task := range found {
			if other := byName[task.Name]; other == nil {
				byName[task.Name], all = task, append(all, task)
			} else if other.Hash != task.Hash {
				return nil, fmt.Errorf("two different tasks are named %s (%s and %s); rename one folder",
					text.Quote(task.Name), text.Quote(cmp.Or(other.Dir, builtin)), text.Quote(cmp.Or(task.Dir, builtin)))
			}
		}
	}
	return all, nil
}

func loadSuite(name string) ([]*Task, error) {
	if kind, filter, _ := strings.Cut(name, ":"); kind == builtin {
		return loadBuiltin(filter)
	}
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name a folder of tasks, or %s", text.Quote(name), builtin)
	}
	found, err := loadFolder(name, map[string]bool{})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("no task in %s: a task is a folder with task.toml, instruction.md and tests/test.sh", text.Quote(name))
	}
	return found, err
}

func loadBuiltin(filter string) ([]*Task, error) {
	folders, _ := fs.Glob(suite, "suite/*/*")
	var found []*Task
	var names []string
	for _, folder := range folders {
		regime, name := path.Base(path.Dir(folder)), path.Base(folder)
		if names = append(names, regime, name); filter != "" && filter != regime && filter != name {
			continue
		}
		files, _ := fs.Sub(suite, folder)
		task, err := loadTask(files, name, regime)
		if err != nil {
			return nil, fmt.Errorf("built-in task %s: %w", name, err)
		}
		found = append(found, task)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no built-in task or regime is named %s; did you mean %s:%s?", text.Quote(filter), builtin, text.Nearest(filter, names))
	}
	return found, nil
}

// loadFolder follows links to folders, so that a suite can be a selection of
// links. Seen holds the real paths visited.
func loadFolder(dir string, seen map[string]bool) ([]*Task, error) {
	dir = state.RealPath(dir)
	if seen[dir] {
		return nil, nil
	}
	seen[dir] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "task.toml" || e.Name() == "instruction.md" }) {
		task, err := loadTask(confined(dir), filepath.Base(dir), filepath.Base(filepath.Dir(dir)))
		if err != nil {
			return nil, fmt.Errorf("task %s: %s", text.Quote(dir), text.Printable(err.Error()))
		}
		task.Dir = dir
		return []*Task{task}, nil
	}
	var found []*Task
	for _, entry := range entries {
		child := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !paths.Resolve(child).IsDir() {
			continue
		}
		more, err := loadFolder(child, seen)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// confined is a folder that no link leads out of: a downloaded task must not be
// able to put the user's files in a prompt. It keeps no descriptor open.
type confined string

func (c confined) Open(name string) (fs.File, error) {
	return inRoot(c, func(root *os.Root) (fs.File, error) { return root.FS().Open(name) })
}

func (c confined) Lstat(name string) (fs.FileInfo, error) {
	return inRoot(c, func(root *os.Root) (fs.FileInfo, error) { return root.Lstat(name) })
}

func (c confined) ReadLink(name string) (string, error) {
	return inRoot(c, func(root *os.Root) (string, error) { return root.Readlink(name) })
}

func inRoot[T any](dir confined, use func(*os.Root) (T, error)) (T, error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return *new(T), err
	}
	defer root.Close()
	return use(root)
}

func loadTask(files fs.FS, name, parent string) (task *Task, err error) {
	task = &Task{Name: name, Regime: parent, files: files}
	if task.Hash, err = hashFiles(files); err != nil {
		return nil, err
	}
	if err := task.checkLayout(); err != nil {
		return nil, err
	}
	if task.Instruction, err = readText(files, "instruction.md"); err != nil {
		return nil, err
	}
	if strings.TrimSpace(task.Instruction) == "" {
		return nil, errors.New("instruction.md is empty")
	}
	if err := task.readSettings(); err != nil {
		return nil, fmt.Errorf("task.toml: %w", err)
	}
	if task.Has(replayFile) {
		if task.Replay, err = readReplay(files); err != nil {
			return nil, fmt.Errorf("%s: %w", replayFile, err)
		}
	}
	return task, nil
}

func (t *Task) checkLayout() error {
	for _, folder := range []string{Workspace, Tests, Solution, Service} {
		if info, err := fs.Lstat(t.files, folder); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a folder; replace it with one", folder)
		}
	}
	needed := []string{"task.toml", "instruction.md", Tests + "/test.sh"}
	if t.Has(Service) {
		needed = append(needed, Service+"/serve.sh")
	}
	for _, name := range needed {
		if !t.Has(name) {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return nil
}
