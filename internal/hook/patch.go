package hook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// holdPatch answers a call that applies a patch.
func (f *fence) holdPatch(c *Call, patch string) Answer {
	files := patchedPaths(patch)
	if len(files) == 0 {
		return deny("the patch names no file")
	}
	for _, path := range files {
		if refusal := cmp.Or(f.refusal(writes, paths.From(c.dir, cmp.Or(path, c.dir))), f.refusal(writes, c.resolve(path))); refusal != "" {
			return deny(refusal)
		}
	}
	return Answer{}
}

// patch returns the patch that the call applies. Codex also takes one as a shell
// command, which it carries out itself: here only in the form that leaves no room
// for a second command.
func (c *Call) patch() (patch string, ok bool) {
	if c.tool.kind == patches {
		return c.subject, true
	}
	if c.tool.kind != runs || !slices.ContainsFunc(c.agent.tools, func(t tool) bool { return t.kind == patches }) {
		return "", false
	}
	first, body, _ := strings.Cut(strings.TrimRight(c.subject, "\n"), "\n")
	for _, end := range []string{"EOF", "PATCH"} {
		patch, closed := strings.CutSuffix(body, "\n"+end)
		if closed && (first == "apply_patch <<'"+end+"'" || first == `apply_patch <<"`+end+`"`) {
			return patch, !strings.Contains("\n"+patch, "\n"+end)
		}
	}
	return "", false
}

func patchedPaths(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if path, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				files = append(files, strings.TrimSpace(path))
			}
		}
	}
	return files
}
