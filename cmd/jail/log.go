package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/runlog"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

func init() { register("log", newLogCommand) }

func newLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log [flags]", Short: "Show what ran in this workspace's sandboxes, and what jail did", Args: atMost(0),
		Example: "  jail log\n  jail log --name dev --json",
	}
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each entry")
	name := cmd.Flags().String("name", "", "show only the sandbox of this `NAME`")
	findWorkspace := workspaceFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		workspace, err := findWorkspace()
		if err != nil {
			return err
		}
		entries, unread, err := runlog.Read(workspace)
		entries = slices.DeleteFunc(entries, func(e runlog.Entry) bool { return *name != "" && e.Sandbox != *name })
		slices.SortStableFunc(entries, func(a, b runlog.Entry) int { return a.Time.Compare(b.Time) })
		out := bufio.NewWriter(os.Stdout)
		for _, entry := range entries {
			if *asJSON {
				writeEntryJSON(out, entry)
			} else {
				writeEntry(out, entry)
			}
		}
		if err = errors.Join(err, out.Flush()); err == nil && len(entries) == 0 && !*asJSON {
			say("nothing is logged for %s", text.Quote(workspace))
		}
		if unread > 0 {
			say("left out %s that a full disk cut off, or a newer jail wrote", text.Count(unread, "line"))
		}
		return err
	}
	return cmd
}

func writeEntry(w io.Writer, e runlog.Entry) {
	head := e.Time.Local().Format(time.DateTime) + "  " + cmp.Or(e.Sandbox, "-")
	if e.ExitCode != nil {
		status := fmt.Sprint("exit ", *e.ExitCode)
		if e.Reason != jail.ReasonExited {
			status += " (" + string(e.Reason) + ")"
		}
		head += fmt.Sprintf("  %s  %v  %s", status, time.Duration(e.WallMS)*time.Millisecond, e.Command)
	}
	fmt.Fprintln(w, text.Printable(head))
	for _, list := range []struct {
		label string
		items []string
	}{{"reached", e.Reached}, {"blocked", e.Blocked}, {"held", e.Held}} {
		if len(list.items) > 0 {
			fmt.Fprintf(w, "  %s %s\n", list.label, text.Printable(strings.Join(list.items, ", ")))
		}
	}
	for _, note := range e.Notes {
		fmt.Fprintln(w, " ", text.Printable(note))
	}
}

// writeEntryJSON also escapes what JSON allows and a terminal would act on.
func writeEntryJSON(w io.Writer, e runlog.Entry) {
	line, _ := json.Marshal(e)
	var b strings.Builder
	for _, r := range string(line) {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	fmt.Fprintln(w, b.String())
}

// logRun keeps what jail had to tell of a run in a sandbox of its own. With always it keeps the
// run in any case, and its last argument as a script.
func logRun(policy jail.Policy, result *jail.Result, always bool) {
	entry := runlog.Describe(result, "")
	told := summarize(&jail.Result{ExitCode: result.ExitCode, Denials: result.Denials}, false, false) != ""
	hasNotes := slices.ContainsFunc(result.Events, func(e jail.Event) bool { return slices.Contains(entry.Notes, e.Text) })
	if !always && !told && !hasNotes && len(entry.Held) == 0 {
		return
	}
	if workspace, err := realWorkspace(policy.Files.Workspace); err == nil && len(result.Args) > 0 {
		// The user has just been told the same, so a log that cannot be written is no news.
		_ = runlog.Append(workspace, entry.Of(runlog.Spell(result.Args, always), state.RealPath("."), result))
	}
}
