package core

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sources returns the core's code by path, without tests and generated tables.
func sources(t *testing.T) map[string][]byte {
	found := map[string][]byte{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := os.ReadFile(path)
		if !bytes.HasPrefix(content, []byte("// Code generated")) {
			found[path] = content
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatal(len(found), err)
	}
	return found
}

func TestTheCoreImportsOnlyItself(t *testing.T) {
	allowed := []string{"github.com/jail/jail/internal/core/", "golang.org/x/sys/", "github.com/landlock-lsm/go-landlock/"}
	for path, content := range sources(t) {
		if filepath.Ext(path) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, content, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			name := strings.Trim(spec.Path.Value, `"`)
			host, _, _ := strings.Cut(name, "/")
			if strings.Contains(host, ".") && !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				t.Errorf("%s imports %s", path, name)
			}
			// They see the host only through their inputs.
			pure := strings.HasPrefix(path, "plan/") || strings.HasPrefix(path, "spec/")
			if reachesHost := host == "os" || name == "syscall" || name == "net"; pure && reachesHost {
				t.Errorf("%s imports %s", path, name)
			}
		}
	}
}

func TestTheCoreStaysSmallEnoughToAudit(t *testing.T) {
	lines := 0
	for _, content := range sources(t) {
		lines += bytes.Count(content, []byte("\n"))
	}
	if lines > 6000 {
		t.Errorf("the core has %d lines; keep it to 6,000", lines)
	}
}
