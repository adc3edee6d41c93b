// Package explain has all of a sandbox's wording. It turns reasons, fixes, gaps and
// events into text that is safe to print, and nothing reads a decision back out of that.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/internal/container"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// OriginOfSettingsFile is the origin of the entry that protects a profile's own file.
const OriginOfSettingsFile = "jail, since it holds settings of this run"

// Words spells things for the user of one sandbox. The zero Words is for when there
// is no plan yet.
type Words struct {
	Spec *spec.Spec
}

// From returns the Words for a caller in dir, which is a real path. An empty dir changes nothing.
func (w Words) From(dir string) Words {
	if dir == "" || w.Spec == nil || w.Spec.Workspace == "" {
		return w
	}
	moved := *w.Spec
	moved.Dir, moved.CalledOutside = dir, !paths.Within(dir, moved.Workspace)
	return Words{Spec: &moved}
}

// Reason returns a clause or sentence.
func (w Words) Reason(r spec.Reason) string { return w.reason(r, "") }

func (w Words) reason(r spec.Reason, problems string) string {
	because := wording(r.Because)
	shown := w.Path(r.Subject) + " is " + because
	if r.Because == spec.Workspace || r.Because == spec.WorkspaceGitDir {
		shown = "it is in " + because
	}
	words := fill(wording(r.Cause), map[string]string{
		"path": w.Path(r.Subject), "shown": shown, "problems": problems, "paths": w.paths(r.Other), "workspace": w.workspaceFlag(),
		"subject": text.Printable(r.Subject), "'subject'": text.Quote(r.Subject),
		"other": text.Printable(r.Other), "'other'": text.Quote(r.Other),
	})
	switch {
	case because == "":
	case r.Cause == event.NotGranted:
		words += "; inside, " + shown
	case r.Cause == event.Hidden || r.Cause == event.Protected:
		words += ": " + because
	}
	if r.Also != "" {
		words += "; " + wording(r.Also)
	}
	return words
}

// workspaceFlag is what another command of jail's needs to find the same workspace, with a space after it.
func (w Words) workspaceFlag() string {
	if w.Spec == nil || !w.Spec.CalledOutside {
		return ""
	}
	return "--workspace " + text.Quote(w.Spec.Project) + " "
}

// fill replaces each {name} that has a value. It does not look into the values.
func fill(template string, values map[string]string) (filled string) {
	for _, part := range strings.SplitAfter(template, "}") {
		before, name, _ := strings.Cut(strings.TrimSuffix(part, "}"), "{")
		if value, ok := values[name]; ok {
			part = before + value
		}
		filled += part
	}
	return filled
}

// Path spells a path for a message or a flag: from the directory that the command
// starts in where it lies in the workspace, and quoted for a shell.
func (w Words) Path(path string) string {
	s := w.Spec
	if s == nil || s.CalledOutside || !paths.Within(path, s.Project) || !paths.Within(s.Dir, s.Project) {
		return text.Quote(path)
	}
	relative, _ := filepath.Rel(s.Dir, path)
	if strings.HasPrefix(relative, "-") || strings.HasPrefix(relative, "~") {
		relative = "./" + relative
	}
	return text.Quote(relative)
}

// paths spells a list from event.NotesOn.
func (w Words) paths(list string) string {
	spelled := strings.Split(list, "\x00")
	for i, path := range spelled {
		spelled[i] = w.Path(path)
	}
	return strings.Join(spelled, " ")
}

// Fix returns the flags, quoted for a shell.
func (w Words) Fix(fix spec.Fix) string {
	switch fix.Flag {
	case "", event.FlagRegistries, event.FlagSSHAgent:
		return fix.Flag
	case spec.FlagAllowSyscall:
		return fix.Flag + " " + strings.ReplaceAll(fix.Value, ",", " "+fix.Flag+" ")
	}
	return fix.Flag + " " + w.Path(fix.Value)
}

// Detail returns what a denial has to say beyond its kind and target.
func (w Words) Detail(e event.Event) string {
	if e.Cause == event.NotListed {
		return ""
	}
	return w.Reason(e.Reason)
}

// Guarantee returns the mechanisms that enforce a guarantee, what is missing, and how
// to get that.
func (w Words) Guarantee(g spec.Guarantee) (by, reason, fix string) {
	var layers, reasons []string
	for _, layer := range g.By {
		layers = append(layers, string(layer))
	}
	for _, gap := range g.Gaps {
		if gap.Lost || g.State() != spec.Lost {
			reasons = append(reasons, w.Reason(gap.Reason))
		}
	}
	if problems := w.Spec.Host.Problems; g.State() == spec.Lost && len(problems) > 0 {
		_, fix = Problem(problems[0])
	}
	by = strings.Replace(strings.Join(layers, ", "), "mount namespace, network namespace", "mount and network namespaces", 1)
	return by, strings.Join(reasons, "; "), fix
}

// Problem says why a host lacks a feature, and how to get it in one or more lines.
func Problem(r spec.Reason) (cause, fix string) {
	cause, fix, _ = strings.Cut(Words{}.Reason(r), "\n")
	if r.Cause == event.InContainer {
		around, _ := container.Current()
		fix = strings.Replace(fix, "{options}", around.Fix(), 1)
	}
	if r.Cause == event.AppArmorRestricts {
		binary, _ := os.Executable()
		fix = appArmorFix(fix, binary)
	}
	return cause, fix
}

// appArmorFix completes the advice with a profile for a binary, if that will stay where it is.
func appArmorFix(advice, binary string) string {
	if state.IsTemporaryBinary(binary) {
		return "a profile must name jail's binary, and go run makes a temporary one; install jail, and ask that one for the profile:\n" +
			"CGO_ENABLED=0 go install ./cmd/jail\njail doctor"
	}
	if binary == "" || strings.ContainsAny(binary, "\"\\*?[]{}^@\n") {
		binary = "/usr/bin/jail"
	}
	profile := fmt.Sprintf(`abi <abi/4.0>, profile jail "%s" flags=(unconfined) { userns, }`, binary)
	return strings.Replace(advice, "{profile}", text.Quote(profile), 1)
}

// worded is a spec.Refusal in words.
type worded struct {
	refusal *spec.Refusal
	words   string
}

func (e worded) Error() string { return e.words }
func (e worded) Unwrap() error { return e.refusal }

// Error puts a spec.Refusal on a host into words, and returns any other error as it is.
func Error(err error, host spec.Host) error {
	r, ok := err.(*spec.Refusal) //nolint:errorlint // a wrapped one has its words
	if !ok {
		return err
	}
	reason, problems := r.Reason, ""
	if r.Err != nil {
		reason.Other = cmp.Or(reason.Other, Innermost(r.Err).Error())
	}
	for _, problem := range host.Problems {
		cause, fix := Problem(problem)
		problems += "\n  cause: " + cause + "\n  fix: " + strings.ReplaceAll(fix, "\n", "\n    ")
	}
	return worded{r, Words{}.reason(reason, problems)}
}

// Innermost returns the error at the end of a chain, which is the one without a path.
func Innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// BlockedConnection is the one line that the proxy answers a client with.
func BlockedConnection(destination string, r spec.Reason, fix spec.Fix) string {
	line := "blocked connection to " + text.Printable(destination) + ": " + Words{}.Reason(r)
	if fix.Flag != "" {
		line += "; to allow it: " + Words{}.Fix(fix)
	}
	return line
}

// limitValue spells a limit as its flag takes it.
func limitValue(name string, value float64) string {
	switch name {
	case "memory", "tmp_size":
		return text.Size(int64(value))
	case "timeout":
		return time.Duration(value * float64(time.Second)).String()
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// HitLimit returns the event for a limit that was reached, with the flag that doubles it.
func HitLimit(s *spec.Spec, name string, consequence spec.Cause) event.Event {
	value := s.Limits.ByName[name].Value
	return event.Event{
		Kind: event.HitLimit, Target: name, Reason: spec.Reason{Cause: consequence, Subject: limitValue(name, value)},
		Fix: spec.Fix{Flag: "--" + strings.ReplaceAll(name, "_", "-"), Value: limitValue(name, 2*value)},
	}
}

func wording(cause spec.Cause) string {
	if i := slices.IndexFunc(wordings, func(w phrase) bool { return w.cause == cause }); i >= 0 {
		return wordings[i].words
	}
	return string(cause)
}
