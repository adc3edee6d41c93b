package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

// A reportFile is where --report goes. The command may be able to write there
// too, so its folder is opened before the run, and the report takes the place of
// whatever is then found under its name. A nil reportFile takes no report.
type reportFile struct {
	path string
	// stream is a pipe, terminal or standard descriptor. Otherwise dir is set.
	stream *os.File
	dir    *os.Root
}

// openReport opens the report's place. It follows no link or pipe that an earlier
// command could have left.
func openReport(path string, policy jail.Policy) (*reportFile, error) {
	if path == "" {
		return nil, nil
	}
	r := &reportFile{path: path}
	writable := writableAround(policy)
	dir, err := realDir(path, writable)
	if err != nil {
		return r, r.explain(err)
	}
	info, missing := os.Lstat(path)
	isSpecial := missing == nil && !info.Mode().IsRegular() && writable(filepath.Join(dir, filepath.Base(path))) == ""
	switch standard := strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/"); {
	case path == "/dev/stdout":
		r.stream = os.Stdout
	case path == "/dev/stderr":
		r.stream = os.Stderr
	case missing == nil && info.IsDir():
		err = errors.New("it is a folder; name a file")
	case isSpecial && standard, isSpecial && info.Mode()&os.ModeSymlink == 0:
		r.stream, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		if r.dir, err = openWithoutLinks(dir); err == nil {
			err = r.checkWritable()
		}
	}
	return r, r.explain(err)
}

// realDir returns the directory of a file, unless a link that a command could have made
// leads it out of that command's reach.
func realDir(path string, writable func(string) string) (string, error) {
	dir, _ := filepath.Split(path)
	if !filepath.IsAbs(dir) {
		cwd, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		dir = cwd + "/" + dir
	}
	found := paths.Resolve(dir)
	for _, link := range found.Links {
		if top := writable(link.Path); top != "" && !paths.Within(found.Path, top) {
			return "", fmt.Errorf("a link that a command could have made leads it to %s; name that path if you mean it", text.Quote(found.Path))
		}
	}
	return found.Path, nil
}

// openWithoutLinks fails if a running command has put a link in a real path.
func openWithoutLinks(dir string) (*os.Root, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	opened, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if real, err := os.Readlink(fmt.Sprint("/proc/self/fd/", opened.Fd())); err == nil && real != dir {
		return nil, unix.ELOOP
	}
	return root, nil
}

// writableAround returns a function that finds the nearest directory around a real path
// that this policy's commands can change, or earlier ones could.
func writableAround(policy jail.Policy) func(path string) string {
	workspace := policy.Files.Workspace
	if workspace == "" {
		workspace, _ = jail.FindWorkspace("", nil)
	}
	var dirs []string
	if workspace != "" {
		workspace = state.RealPath(workspace)
		dirs = append(dirs, workspace)
	}
	for _, dir := range policy.Files.Write {
		dirs = append(dirs, state.RealPath(paths.From(workspace, state.ExpandHome(dir))))
	}
	written := state.ReadWritten(os.Getenv)
	written.AssumeAround(workspace)
	return func(path string) string {
		nearest := written.Around(path)
		for _, dir := range dirs {
			if paths.Within(path, dir) && len(dir) > len(nearest) {
				nearest = dir
			}
		}
		return nearest
	}
}

// replace puts content at a name in the report's folder.
func (r *reportFile) replace(name string, content []byte) error {
	return state.Writer{Root: r.dir, Umask: true, NoSync: true}.WriteFile(name, content, 0o666)
}

// checkWritable finds out before the run that the report cannot be written.
func (r *reportFile) checkWritable() error {
	probe := fmt.Sprintf(".%s.%d", filepath.Base(r.path), os.Getpid())
	if err := r.replace(probe, nil); err != nil {
		return err
	}
	return r.dir.Remove(probe)
}

func (r *reportFile) write(result *jail.Result) error {
	if r == nil {
		return nil
	}
	content, err := json.Marshal(result)
	if err != nil {
		return r.explain(err)
	}
	content = append(content, '\n')
	if r.stream != nil {
		_, err = r.stream.Write(content)
	} else {
		err = r.replace(filepath.Base(r.path), content)
	}
	return r.explain(err)
}

func (r *reportFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the report %s: %w", text.Quote(r.path), text.WithoutPath(err))
}

// reportSetupFailure writes the report of a run that never got as far as a policy.
func reportSetupFailure(path string) error {
	report, err := openReport(path, jail.Policy{})
	if err != nil {
		return err
	}
	return report.write(&jail.Result{ExitCode: jail.ExitSetup, Reason: jail.ReasonSetup})
}
