package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
	top, below := enclosing(filepath.Dir(path), writableFolders(policy))
	info, err := os.Lstat(path)
	switch standard := strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/"); {
	case path == "/dev/stdout":
		r.stream, err = os.Stdout, nil
	case path == "/dev/stderr":
		r.stream, err = os.Stderr, nil
	case err == nil && info.IsDir():
		err = errors.New("it is a folder; name a file")
	case err == nil && below == "" && !info.Mode().IsRegular() && (standard || info.Mode()&os.ModeSymlink == 0):
		r.stream, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		if r.dir, err = os.OpenRoot(top); err == nil && below != "" {
			r.dir, err = r.dir.OpenRoot(below)
		}
		if err == nil {
			err = r.checkWritable()
		}
	}
	return r, r.explain(err)
}

// enclosing splits dir into the first of tops that it leads through, and the rest.
// If there is none, the rest is empty.
func enclosing(dir string, tops []string) (top, below string) {
	if cwd, err := syscall.Getwd(); err == nil && !filepath.IsAbs(dir) {
		dir = filepath.Join(cwd, dir)
	}
	for end := range dir + "/" {
		if end == len(dir) || dir[end] == '/' {
			if real, err := filepath.EvalSymlinks(dir[:end] + "/"); err == nil && slices.Contains(tops, real) {
				return real, "." + dir[end:]
			}
		}
	}
	return dir, ""
}

// writableFolders returns the real paths of the folders that a policy's commands can change.
func writableFolders(policy jail.Policy) (dirs []string) {
	workspace := policy.Files.Workspace
	if workspace == "" {
		workspace, _ = jail.FindWorkspace("", nil)
	}
	for _, dir := range append([]string{workspace}, policy.Files.Write...) {
		if real, err := filepath.EvalSymlinks(dir); err == nil {
			dirs = append(dirs, real)
		}
	}
	return dirs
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
