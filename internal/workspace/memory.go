package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
)

// A stored Memory is this line, then one entry for each path: the letter of its
// list, the path and a NUL.
const memoryHeader = "jail known paths 1\n"

// memoryLimit bounds each list. The oldest entries stay.
const memoryLimit = 256

// A Memory holds what earlier runs found. A command cannot push these out of a
// survey's reach by filling the workspace, nor unhide a file by adding it to git.
type Memory struct {
	// Hidden lists .env files.
	Hidden []string
	// Folders lists the folders that hold a nested repository or other settings.
	Folders []string
	// Made lists the work trees that a run made.
	Made []string
}

const memoryLetters = "hfm"

func (m *Memory) lists() []*[]string {
	return []*[]string{&m.Hidden, &m.Folders, &m.Made}
}

func (s Store) memoryFile() string {
	return filepath.Join(s.State, "workspaces", state.Key(s.Workspace), "known")
}

// Recall returns what Remember stored.
func (s Store) Recall() (m Memory) {
	content, _ := paths.ReadSmall(s.memoryFile())
	entries, ok := strings.CutPrefix(string(content), memoryHeader)
	for entry := range strings.SplitSeq(entries, "\x00") {
		if ok && len(entry) > 1 && entry[1] == '/' && strings.Contains(memoryLetters, entry[:1]) {
			list := m.lists()[strings.Index(memoryLetters, entry[:1])]
			*list = append(*list, entry[1:])
		}
	}
	return m
}

// Remember adds found to known, drops what is gone, and stores the result if
// that changed it.
func (s Store) Remember(known *Memory, found Memory) error {
	changed, text := false, memoryHeader
	for i, list := range known.lists() {
		merged := slices.DeleteFunc(slices.Clone(*list), gone)
		for _, path := range *found.lists()[i] {
			if len(merged) < memoryLimit && !slices.Contains(merged, path) && !gone(path) {
				merged = append(merged, path)
			}
		}
		changed, *list = changed || !slices.Equal(merged, *list), merged
		for _, path := range merged {
			text += memoryLetters[i:i+1] + path + "\x00"
		}
	}
	if !changed {
		return nil
	}
	dir, err := s.folder("workspaces")
	if err != nil {
		return err
	}
	return state.Writer{NoSync: true}.WriteFile(dir+"/known", []byte(text), 0o600)
}

func gone(path string) bool {
	_, err := os.Lstat(path)
	return err != nil && !os.IsPermission(err)
}
