package worker

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// A FileRequest is a call of a file tool. It checks no path: what it can reach
// is up to the kernel.
type FileRequest struct {
	Tool string
	// Budget is the most bytes that the answer should have.
	Budget int

	Path       string `json:"path"`
	Offset     int    `json:"offset"`
	Limit      int    `json:"limit"`
	Depth      int    `json:"depth"`
	Pattern    string `json:"pattern"`
	Glob       string `json:"glob"`
	Content    string `json:"content"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"`
}

// serveFiles speaks the interpreters' protocol, for one request. The answer goes
// to standard output.
func serveFiles() error {
	if _, err := os.NewFile(4, "replies").WriteString("ready 0 -1\n"); err != nil {
		return err
	}
	requests := bufio.NewReader(os.NewFile(3, "requests"))
	if _, err := requests.ReadString('\n'); err != nil {
		return err
	}
	var request FileRequest
	if err := json.NewDecoder(requests).Decode(&request); err != nil {
		return err
	}
	answer, err := request.do()
	if err == nil {
		_, err = os.Stdout.WriteString(answer)
	}
	if path := (*fs.PathError)(nil); errors.As(err, &path) {
		return fmt.Errorf("%s: %w", text.Printable(request.Path), path.Err)
	}
	return err
}

func (r FileRequest) do() (string, error) {
	r.Path = cmp.Or(r.Path, ".")
	switch r.Tool {
	case "read_file":
		return r.read()
	case "list_files":
		return r.list()
	case "search":
		return r.search()
	case "write_file":
		return r.write()
	case "edit_file":
		return r.edit()
	}
	return "", fmt.Errorf("there is no file tool named %s", r.Tool)
}

// openRegular opens a file without waiting for the other end of a pipe.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder; use list_files", text.Printable(path))
	} else if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", text.Printable(path))
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (r FileRequest) read() (string, error) {
	var out bytes.Buffer
	first, last, more := max(r.Offset, 1), 0, false
	err := eachLine(r.Path, r.Budget, func(number int, line []byte) bool {
		if number >= first {
			full := out.Len() > 0 && out.Len()+len(line) > r.Budget
			enough := r.Limit > 0 && number-first >= r.Limit
			more = full || enough
			if more {
				return false
			}
			out.Write(line)
		}
		last = number
		return true
	})
	if more {
		fmt.Fprintf(&out, "[lines %d to %d; for more, read with offset %d]\n", first, last, last+1)
	} else if err == nil && first > max(last, 1) {
		err = fmt.Errorf("%s has only %s", text.Printable(r.Path), text.Count(last, "line"))
	}
	return out.String(), err
}

func (r FileRequest) write() (string, error) {
	if strings.HasSuffix(r.Path, "/") {
		return "", fmt.Errorf("%s names a folder; name a file in it", text.Printable(r.Path))
	}
	if dir, _ := filepath.Split(r.Path); dir != "" {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return "", err
		}
	}
	if err := save(r.Path, []byte(r.Content)); err != nil {
		return "", err
	}
	return fmt.Sprintf("wrote %s to %s", text.Count(len(r.Content), "byte"), text.Printable(r.Path)), nil
}

func (r FileRequest) edit() (string, error) {
	if r.OldText == "" {
		return "", errors.New("old_text is empty; to create a file, use write_file")
	}
	content, encode, err := load(r.Path)
	if err != nil {
		return "", err
	}
	old, replacement := r.textsFor(content)
	count := strings.Count(content, old)
	if count == 0 {
		return "", fmt.Errorf("old_text is not in %s; read the file and copy the text exactly", text.Printable(r.Path))
	}
	if !r.ReplaceAll && strings.Index(content, old) != strings.LastIndex(content, old) {
		return "", fmt.Errorf("old_text is in %s more than once; add the lines around it, or set replace_all", text.Printable(r.Path))
	}
	if err := save(r.Path, encode(strings.ReplaceAll(content, old, replacement))); err != nil {
		return "", err
	}
	return fmt.Sprintf("made %s in %s", text.Count(count, "replacement"), text.Printable(r.Path)), nil
}

// textsFor returns an edit's texts with the line endings that a file has.
func (r FileRequest) textsFor(content string) (old, replacement string) {
	allCRLF := strings.Count(content, "\r\n") == strings.Count(content, "\n")
	needsCRLF := allCRLF || !strings.Contains(content, r.OldText)
	if strings.Contains(content, "\r\n") && needsCRLF {
		return withCRLF(r.OldText), withCRLF(r.NewText)
	}
	return r.OldText, r.NewText
}

// Outcomes returns what a file holds after a write or an edit that succeeds, or nothing if
// an edit would make it large.
func (r FileRequest) Outcomes(before string) []string {
	if r.Tool == "write_file" {
		return []string{r.Content}
	}
	content, encode := text.Decode([]byte(before))
	old, replacement := r.textsFor(content)
	if len(content)+strings.Count(content, old)*len(replacement) > paths.MaxSmall {
		return nil
	}
	return []string{string(encode(strings.ReplaceAll(content, old, replacement)))}
}

func withCRLF(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\n", "\r\n")
}

// save replaces a file all at once, so that a full disk or a cancelled call
// leaves the old content. A file that is granted on its own cannot be renamed
// over, and is written in place.
func save(path string, content []byte) error {
	file, info, err := openRegular(path, os.O_WRONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(path, content, 0o666)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	err = replace(path, content, info.Mode().Perm())
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EBUSY) {
		if _, err = file.Write(content); err == nil {
			err = file.Truncate(int64(len(content)))
		}
	}
	return err
}

func replace(path string, content []byte, mode fs.FileMode) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return state.Writer{NoSync: true}.WriteFile(path, content, mode)
}
