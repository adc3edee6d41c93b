package docs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// A reader follows one page from top to bottom, in a world of its own.
type reader struct {
	*jailtest.World
	// exports holds the export and cd commands so far.
	exports string
	// model is the address of the mock model, where the page needs one.
	model string
}

func TestEveryBlockWorks(t *testing.T) {
	for _, p := range manual(t) {
		t.Run(path.Base(p.name), func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			if prepare := preparations[p.name]; prepare != nil {
				prepare(r)
			}
			for _, b := range p.blocks {
				t.Run(fmt.Sprint("line_", b.line), func(t *testing.T) {
					defer func(outer testing.TB) { r.T = outer }(r.T)
					r.T = t
					r.follow(b)
				})
			}
			if r.Exists(ownTask) {
				r.tryOwnTask()
			}
		})
	}
}

var (
	fileComment = regexp.MustCompile(`^# (~/\S+)\n`)
	anyProject  = regexp.MustCompile(`/home/\w+/\w+/`)
	anyTime     = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)
)

func (r *reader) follow(b block) {
	switch file := fileComment.FindStringSubmatch(b.text); {
	case taskFile(b) != "":
		r.Write(ownTask+"/"+taskFile(b), b.text)
	case b.language == "sh":
		r.script(b)
	case b.language == "console":
		r.transcript(b)
	case b.language == "toml" && strings.Contains(b.text, "[[model]]"):
		r.Jail("ablate", "run", r.Write("experiment.toml", b.text), "--dry-run").OK()
	case b.language == "toml":
		r.settings(b)
	case file != nil:
		r.Write(file[1], b.text)
	case b.language == "yaml":
		r.workflow(b)
	case b.language == "go":
		r.program(b)
	case b.language == "python": // python/tests runs these
	case b.language == "json":
		r.jsonSample(b)
	case b.language == "text" || b.language == "":
		r.textSample(b)
	default:
		r.T.Errorf("%v: this test does not know what to do with a block of %s", b, b.language)
	}
}

// script runs the commands of an sh block, one a line. Each must succeed.
func (r *reader) script(b block) {
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", " ")) {
		command, _, _ := strings.Cut(" "+line, " #")
		if command = strings.TrimSpace(command); command != "" {
			r.run(command).OK()
		}
	}
}

// workflow plans each step of a CI job that runs in jail.
func (r *reader) workflow(b block) {
	steps := regexp.MustCompile(`run: jail run (.*)`).FindAllStringSubmatch(b.text, -1)
	if len(steps) == 0 {
		r.T.Errorf("%v: no step runs in jail", b)
	}
	for _, step := range steps {
		r.run("jail run --dry-run " + step[1]).OK()
	}
}

// transcript runs the commands of a console block, and compares what they print
// with what it shows. One that shows nothing must succeed.
func (r *reader) transcript(b block) {
	steps := strings.Split("\n"+b.text, "\n$ ")
	if len(steps) == 1 || steps[0] != "" {
		r.T.Fatalf("%v: a console block starts with a command, after \"$ \"", b)
	}
	for _, step := range steps[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		if output := r.run(command); shown == "" {
			output.OK()
		} else if got := r.asShown(output.Stdout); got != strings.TrimSpace(shown) {
			r.T.Errorf("%v: %s prints\n%s\nand the page shows\n%s", b, command, got, shown)
		}
	}
}

// asShown spells the world's paths, and the time, as the manual does.
func (r *reader) asShown(output string) string {
	output = anyTime.ReplaceAllString(output, "2026-03-14 09:30:00")
	return strings.NewReplacer(
		r.Workspace, "/home/user/project", r.Home, "/home/user", jailtest.Binary(r.T), "/usr/local/bin/jail",
	).Replace(strings.TrimSpace(output))
}

// settings makes the block the user's config.toml, and loads each of its profiles.
func (r *reader) settings(b block) {
	r.Write("~/.config/jail/config.toml", b.text)
	r.Jail("check", "ls").OK()
	for _, name := range regexp.MustCompile(`(?m)^\[profiles\.([\w-]+)`).FindAllStringSubmatch(b.text, -1) {
		r.Jail("profile", "show", name[1]).OK()
	}
}

// program builds the block as the body of a Go program, and runs that.
func (r *reader) program(b block) {
	const source = `package main
import ("bytes"; "context"; "fmt"; "github.com/jail/jail/jail")
var _, _ = bytes.NewBuffer, context.Background
func main() {
%s
	if err != nil { panic(err) }
	fmt.Printf("%%s", out)
}`
	dir, err := filepath.Abs("example")
	if err != nil {
		r.T.Fatal(err)
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{dir + "/main.go": r.Write(r.Root+"/main.go", fmt.Sprintf(source, b.text))}})
	build := exec.Command("go", "build", "-overlay", r.Write(r.Root+"/overlay.json", string(overlay)), "-o", r.Root+"/example", dir+"/main.go")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		r.T.Fatalf("%v: %v\n%s", b, err, out)
	}
	r.Bare(r.Root + "/example").OK().Says("made check")
}

// jsonSample checks that real output has every field that the block shows.
func (r *reader) jsonSample(b block) {
	if !json.Valid([]byte(b.text)) {
		r.T.Fatalf("%v: this is not JSON", b)
	}
	output := r.reproduce(b)
	for _, field := range regexp.MustCompile(`"\w+":`).FindAllString(b.text, -1) {
		if !strings.Contains(output, field) {
			r.T.Errorf("%v: there is no field %s in\n%s", b, field, output)
		}
	}
}

// textSample checks that jail says what the block shows. Other text is a picture.
func (r *reader) textSample(b block) {
	if !strings.HasPrefix(b.text, "jail") && !strings.Contains(b.text, "/jail ") {
		return
	}
	shown := anyProject.ReplaceAllString(strings.TrimSpace(b.text), "/home/user/project/")
	if output := r.reproduce(b); !strings.Contains(output, shown) {
		r.T.Errorf("%v: jail prints\n%s\nand the page shows\n%s", b, output, b.text)
	}
}

// reproduce returns the real output of which the block is a sample.
func (r *reader) reproduce(b block) string {
	for _, sample := range samples {
		if strings.Contains(b.text, sample.mark) {
			fresh := newReader(r.T)
			if sample.jailToml != "" {
				fresh.Write(".jail.toml", sample.jailToml)
			}
			return fresh.asShown(fresh.run(sample.command).Stdout)
		}
	}
	r.T.Fatalf("%v: add the command that prints this to samples", b)
	return ""
}
