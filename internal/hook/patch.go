package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// holdPatch answers a call that applies a patch.
func (f *fence) holdPatch(c *Call, patch string) Answer {
	files := patchedFiles(patch)
	if len(files) == 0 {
		return deny("the patch names no file")
	}
	var written []string
	for _, file := range files {
		for _, path := range []string{paths.From(c.dir, cmp.Or(file.path, c.dir)), c.resolve(file.path)} {
			refusal := cmp.Or(spellingRefusal(file.path), f.refusal(writes, path))
			if refusal == "" && file.goes() {
				refusal = removalRefusal(path)
			}
			if refusal == "" {
				refusal = f.dotenvRefusal(path, file.outcomes)
			}
			if refusal != "" {
				return deny(refusal)
			}
			f.noteWrite(path, file.results)
			written = append(written, path)
		}
	}
	return Answer{notice: f.instructionsNotice(written...)}
}

// patch returns the patch that the call applies. Codex also takes one as a shell
// command, which it carries out itself: here only in the form that leaves no room
// for a second command.
func (c *Call) patch() (patch string, ok bool) {
	if c.tool.kind == patches {
		return c.subject, true
	}
	if c.tool.kind != runs || !c.agent.hasPatches() {
		return "", false
	}
	first, body, _ := strings.Cut(strings.TrimRight(c.subject, "\n"), "\n")
	for _, end := range []string{"EOF", "PATCH"} {
		patch, closed := strings.CutSuffix(body, "\n"+end)
		opened := first == "apply_patch <<'"+end+"'" || first == `apply_patch <<"`+end+`"`
		if opened && closed {
			return patch, !strings.Contains("\n"+patch, "\n"+end)
		}
	}
	return "", false
}

func (a *Agent) hasPatches() bool {
	return slices.ContainsFunc(a.tools, func(t tool) bool { return t.kind == patches })
}

// A patchedFile is a file that a patch names.
type patchedFile struct {
	header, path string
	// rest is the patch after the line that names it.
	rest string
	// unclear says that rest does not tell what the file gains: another file is moved onto
	// it, or its header is indented and so may be a line of context.
	unclear bool
}

const updateHeader, moveHeader, deleteHeader = "*** Update File:", "*** Move to:", "*** Delete File:"

var fileHeaders = []string{"*** Add File:", updateHeader, deleteHeader}

func patchedFiles(patch string) (files []patchedFile) {
	rest := patch
	for line := range strings.Lines(patch) {
		rest = rest[len(line):]
		for _, header := range append(fileHeaders, moveHeader) {
			if path, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				unclear := header == moveHeader || !strings.HasPrefix(line, header)
				files = append(files, patchedFile{header, strings.TrimPrefix(path, " "), rest, unclear})
			}
		}
	}
	return files
}

// goes reports whether the patch deletes the file, or moves it away.
func (f patchedFile) goes() bool {
	return f.header == deleteHeader || strings.HasPrefix(strings.TrimSpace(f.rest), moveHeader)
}

// outcomes returns the lines that the patch adds to the file, or nothing if that is unclear.
func (f patchedFile) outcomes(string) []string {
	if f.unclear {
		return nil
	}
	var added strings.Builder
	for line := range strings.Lines(f.rest) {
		if slices.ContainsFunc(fileHeaders, func(header string) bool { return strings.HasPrefix(line, header) }) {
			break
		}
		if rest, ok := strings.CutPrefix(line, "+"); ok {
			added.WriteString(rest)
		}
	}
	return []string{added.String()}
}

// results returns what the file holds afterwards, or nothing if that is unclear. That takes
// in a hunk whose old lines are not there exactly once, as Codex then has its own way to choose.
func (f patchedFile) results(before string) []string {
	if f.unclear || f.header != updateHeader {
		return f.outcomes(before)
	}
	if f.goes() {
		return []string{""}
	}
	content := "\n" + before
	if !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	body, _, _ := strings.Cut("\n"+f.rest, "\n*** ")
	for hunk := range strings.SplitSeq(body, "\n@@") {
		from, to := "\n", "\n"
		for _, line := range strings.Split(hunk, "\n")[1:] {
			line = cmp.Or(line, " ")
			if line[0] != '+' {
				from += line[1:] + "\n"
			}
			if line[0] != '-' {
				to += line[1:] + "\n"
			}
		}
		switch at := strings.Index(content, from); {
		case from == "\n":
			content += to[1:]
		case at < 0, at != strings.LastIndex(content, from):
			return nil
		default:
			content = strings.Replace(content, from, to, 1)
		}
	}
	return []string{content[1:]}
}
