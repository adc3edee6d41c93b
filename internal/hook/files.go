package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/internal/assume"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/filetool"
	"github.com/jail/jail/internal/protect"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
	"github.com/jail/jail/jail"
	"github.com/jail/jail/jail/rules"
)

// A fence holds an agent's own file tools, which run outside the sandbox, to the
// paths that its commands can reach.
type fence struct {
	policy    jail.Policy
	plan      *jail.Plan
	staged    bool
	workspace string
	links     *protect.Links
	// read and write list folders that are open beyond the plan.
	read, write []string
	// written lists the real paths that the call may write.
	written []string
}

// holdFiles answers a call that the agent carries out itself.
func (j Judge) holdFiles(c *Call) (Answer, error) {
	if j.Wrapper == nil {
		return Answer{}, nil
	}
	// These checks need no kernel, so they keep all of the policy on any host.
	plan, err := assume.Namespaces.Resolve(j.Policy, j.Session.Workspace, nil)
	if err != nil {
		return Answer{}, err
	}
	f := &fence{policy: j.Policy, plan: plan, workspace: state.RealPath(j.Session.Workspace), staged: j.Policy.Files.Access == jail.AccessReview}
	f.links = &protect.Links{StateDir: state.State(os.Getenv), Workspace: f.workspace}
	if !c.tool.onlyReads() {
		f.links.Also, f.links.Scripts = f.realPaths(j.Policy.Files.Write), protect.NewScripts(os.Getenv, f.workspace, paths.Disk)
	}
	if c.agent.own != nil {
		f.read, f.write = c.agent.own(c)
	}
	f.write = append(f.write, j.Session.TempDir())
	if patch, ok := c.patch(); ok {
		return f.settle(f.holdPatch(c, patch)), nil
	}
	pinned := c.pinned(j.Session.Workspace)
	answer := f.holdPath(pinned, j.Session.TempDir())
	// The agent would ask about the shared /tmp by a path that no rule of the user's names. What
	// is written there can steer later commands.
	isInTemp := answer.input != nil && c.agent.CanApprove()
	isHarmless := c.tool.kind != writes || j.approves(c)
	if isInTemp && isHarmless {
		answer.decision = rules.Allow
	}
	if pinned != c && answer.input == nil && answer.decision != rules.Deny {
		answer.input = pinned.input
	}
	return f.settle(answer), nil
}

func (f *fence) settle(answer Answer) Answer {
	if answer.decision == rules.Deny {
		return answer
	}
	if err := f.expectWrites(); err != nil {
		const unswept = "jail: no sweep will follow this write, since jail cannot record it (%v); set XDG_STATE_HOME to a folder that you can write"
		answer.notice = joinLines(answer.notice, fmt.Sprintf(unswept, explain.Innermost(err)))
	}
	return answer
}

// realPaths resolves entries of the policy.
func (f *fence) realPaths(entries []string) (real []string) {
	for _, entry := range entries {
		real = append(real, paths.Resolve(paths.From(f.workspace, state.ExpandHome(entry))).Path)
	}
	return real
}

// removalRefusal says why a tool may not delete or move path. All other checks are about
// where a link leads, and it is the link that would go. Nor do they look into a folder.
func removalRefusal(path string) string {
	if paths.Type(path) == syscall.DT_DIR || paths.Type(filepath.Clean(path)) == syscall.DT_DIR {
		return text.Quote(path) + " is a folder, which may hold a hidden or protected file\n  instead: use a shell command"
	}
	if paths.Type(path) != syscall.DT_LNK && paths.Type(filepath.Clean(path)) != syscall.DT_LNK {
		return ""
	}
	return text.Quote(path) + " is a link, on which a hidden or protected file may depend\n  instead: use a shell command"
}

// holdPath answers a call of a tool that names one file or folder.
func (f *fence) holdPath(c *Call, temp string) Answer {
	var answer Answer
	path, readings := c.resolve(c.subject), c.readings(c.subject)
	if inside := f.inSharedTemp(path, temp); inside != "" {
		path, readings = inside, c.readings(inside)
		answer.input = c.input.with(c.field, inside)
	}
	refusal := spellingRefusal(c.subject)
	for _, reading := range readings {
		refusal = cmp.Or(refusal, f.refusal(c.tool.kind, reading))
	}
	for _, glob := range c.globs() {
		refusal = cmp.Or(refusal, f.globRefusal(c.tool.kind, path, state.ExpandHome(glob)))
	}
	for _, reading := range readings {
		if refusal == "" && c.tool.kind == writes {
			refusal = f.dotenvRefusal(reading, c.outcomes)
		}
		if c.tool.deletes() {
			refusal = cmp.Or(refusal, removalRefusal(reading))
		}
	}
	if refusal == "" {
		refusal = f.quirkRefusal(c, readings)
	}
	if refusal != "" {
		return deny(refusal)
	}
	if c.tool.kind == writes {
		f.noteWrite(path, c.outcomes)
		for _, reading := range readings[1:] {
			f.mayWrite(reading)
		}
		answer.notice = f.instructionsNotice(readings...)
	}
	return answer
}

func (f *fence) noteWrite(path string, outcomes func(before string) []string) {
	filetool.NoteWrite(f.policy, f.workspace, os.Environ(), path, outcomes)
	f.mayWrite(path)
}

func (f *fence) mayWrite(path string) {
	f.written = append(f.written, paths.Resolve(path).Path, paths.Resolve(filepath.Clean(path)).Path)
}

// instructionsNotice tells the user of the instruction files that a call is about to change.
func (f *fence) instructionsNotice(written ...string) string {
	var real, lines []string
	for _, path := range written {
		real = append(real, paths.Resolve(path).Path)
	}
	for _, file := range f.links.Instructions(real...) {
		lines = append(lines, "jail: this call changes "+text.Quote(strings.TrimPrefix(file, f.workspace+"/"))+"; agents take instructions from it")
	}
	return strings.Join(lines, "\n")
}

// refusal says why a tool may not touch path, or is "" if it may.
func (f *fence) refusal(use kind, path string) string {
	// The kernel follows a link before "..", and some tools tidy the path first.
	for _, reading := range slices.Compact([]string{path, filepath.Clean(path)}) {
		real, err := resolveLinks(reading)
		if err != nil {
			return fmt.Sprintf("cannot tell where %s leads: %v", text.Quote(path), err)
		}
		if refusal := f.realRefusal(use, reading, real); refusal != "" {
			return refusal
		}
	}
	return ""
}

func (f *fence) realRefusal(use kind, path, real string) string {
	switch {
	case inAny(real, f.write), use != writes && inAny(real, f.read):
		return ""
	case paths.Within(real, "/proc") || paths.Within(real, "/dev") || paths.Within(filepath.Clean(path), "/proc"):
		return text.Quote(path) + " is the host's, not the sandbox's\n  instead: use a shell command"
	}
	verb, ask := "read", f.plan.CanRead
	if use == writes {
		verb, ask = "write", f.plan.CanWrite
	}
	if d := ask(path); !d.Allowed {
		refusal := fmt.Sprintf("cannot %s %s: %s", verb, text.Quote(path), d.Why)
		if d.Fix != "" {
			refusal += "\n  the user can allow it: " + d.Fix
		}
		return refusal
	}
	if use == writes {
		return f.writeRefusal(path, real)
	}
	if use == searches {
		for _, hidden := range f.plan.Hidden() {
			if paths.Within(hidden, real) && paths.Exists(hidden) {
				return "the search would read " + text.Quote(hidden) + ", which is hidden\n  instead: search a folder below, or run grep -r as a shell command"
			}
		}
	}
	return ""
}

// writeRefusal says why a tool may not write what a command may, since the sweep comes only after the tool.
func (f *fence) writeRefusal(path, real string) string {
	switch {
	case shapesRepository(real):
		return text.Quote(path) + " can lead git to other settings and hooks\n  instead: use git, or another shell command"
	case isGitsData(real):
		return text.Quote(path) + " is git's own data\n  instead: use git, or another shell command"
	case f.isNamedByGit(real):
		return "git's settings name " + text.Quote(path) + ", so git may run it\n  instead: ask the user to write it"
	case workspace.HasHardLinks(real):
		return text.Quote(path) + " is a hard link, so the change would reach another file too\n  instead: use a shell command"
	case f.staged && paths.Within(real, f.plan.Workspace()):
		return "changes are staged for review, and this tool would write past that\n  instead: make the change with a shell command"
	}
	if link := f.links.CompletedBy(real); link != "" {
		return "the folder for " + text.Quote(path) + " would change where " + text.Quote(link) + " leads\n  instead: make it with a shell command"
	}
	return ""
}

// globRefusal checks the folder that a pattern starts from.
func (f *fence) globRefusal(use kind, dir, glob string) string {
	fixed, rest := glob, ""
	if i := strings.IndexAny(glob, `*?[{(\`); i >= 0 {
		cut := strings.LastIndex(glob[:i], "/") + 1
		fixed, rest = glob[:cut], glob[cut:]
	}
	rest = strings.ReplaceAll(rest, "[...", "[") // as in pages/[...slug].tsx
	if strings.Contains(rest, "..") || strings.Contains(rest, "{/") || strings.Contains(rest, ",/") {
		return "cannot tell where the pattern " + text.Quote(glob) + " leads\n  instead: use a shell command"
	}
	return cmp.Or(spellingRefusal(fixed), f.refusal(use, paths.From(dir, cmp.Or(fixed, dir))))
}

// inSharedTemp returns the file that the shell sees at a path below /tmp, which is
// the one that the model means. It returns "" for a path that means the host's.
func (f *fence) inSharedTemp(path, temp string) string {
	path = filepath.Clean(path)
	rest, ok := strings.CutPrefix(path+"/", "/tmp/")
	home, workspace := state.Home(os.Getenv), f.plan.Workspace()
	if !ok || home == "" || workspace == "" || f.plan.CanRead(path).Allowed {
		return ""
	}
	inHome := home != "/tmp" && paths.Within(path, home)
	if inHome || paths.Within(path, workspace) {
		return ""
	}
	aboveEither := paths.Within(workspace, path) || paths.Within(home, path)
	if aboveEither && rest != "" {
		return ""
	}
	inside := filepath.Join(temp, rest)
	if paths.Exists(inside) {
		return inside
	}
	inHostsFolder := paths.Exists(filepath.Dir(path)) && !paths.Exists(filepath.Dir(inside)) && !inAny(path, f.read)
	if inHostsFolder || paths.Exists(path) {
		return ""
	}
	return inside
}

// globs returns the call's patterns, which come as one string or as a list.
func (c *Call) globs() (globs []string) {
	if glob, _, err := c.input.text(c.tool.glob); err == nil && glob != "" {
		return []string{glob}
	}
	_ = json.Unmarshal(c.input[c.tool.glob], &globs) // the agent rejects any other type
	return globs
}

// resolveLinks returns the real path of a file that may not exist yet. It refuses
// a dangling link, through which a write would create a file somewhere else.
func resolveLinks(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, syscall.ENOTDIR) {
		return "", syscall.ENOTDIR // Resolve would take "file/" for the file
	}
	real := paths.Resolve(path)
	if !errors.Is(real.Err, fs.ErrNotExist) {
		return real.Path, real.Err
	}
	for _, link := range real.Links {
		if !paths.Resolve(link.Path).Exists() {
			return "", errors.New("it is a link to something that does not exist")
		}
	}
	return real.Path, nil
}

func inAny(real string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		if !filepath.IsAbs(dir) {
			return false
		}
		dir, err := resolveLinks(dir)
		return err == nil && paths.Within(real, dir)
	})
}
