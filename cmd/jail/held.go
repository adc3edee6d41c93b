package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/held"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/internal/workspace"
)

func init() { register("held", newHeldCommand) }

// A heldSelection is the items that a command line names.
type heldSelection struct {
	*reviewFlags
	store held.Store
	items []held.Item
}

func newHeldCommand() *cobra.Command {
	var asJSON bool
	cmd := heldCommand("held [flags]", "List what jail moved out of the workspace, or saved from vanishing", func(h heldSelection) error { return h.list(asJSON) })
	cmd.Args, cmd.Example = atMost(0), "  jail held\n  jail held diff .mcp.json\n  jail held restore .mcp.json"
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	cmd.AddCommand(
		heldCommand("diff [flags] [PATH...]", "Show what restoring would change", heldSelection.diff),
		heldCommand("restore [flags] [PATH...]", "Put held files where they belong; what they replace is held in turn", heldSelection.restore),
		heldCommand("drop [flags] [PATH...]", "Delete held files", heldSelection.drop),
	)
	return cmd
}

func heldCommand(use, short string, act func(heldSelection) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	if name, _, _ := strings.Cut(use, " "); name != "held" {
		cmd.Example = "  jail held " + name + " .mcp.json"
	}
	f := addReviewFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		h, err := selectHeld(f)
		if err != nil {
			return err
		}
		return act(h)
	}
	return cmd
}

func selectHeld(f *reviewFlags) (h heldSelection, err error) {
	h = heldSelection{reviewFlags: f, store: held.Store{State: state.State(os.Getenv), Workspace: f.Workspace}}
	if h.store.State == "" {
		return h, errors.New("there is no home folder to look in; set HOME")
	}
	if h.items, err = h.store.List(); len(f.Paths) == 0 {
		return h, err
	}
	for _, path := range f.Paths {
		if i := slices.IndexFunc(h.items, func(item held.Item) bool { return paths.Within(item.Path, path) }); i >= 0 {
			continue
		}
		if i := slices.IndexFunc(h.items, func(item held.Item) bool { return paths.Within(path, item.Path) }); i >= 0 {
			return h, fmt.Errorf("%s is held as a whole; name that", h.spell(h.items[i].Path))
		}
		return h, fmt.Errorf("nothing is held at %s; %s lists what is", h.spell(path), f.command("held"))
	}
	h.items = slices.DeleteFunc(h.items, func(item held.Item) bool { return !paths.WithinAny(item.Path, f.Paths) })
	return h, err
}

func (h heldSelection) spell(path string) string {
	return text.Quote(strings.TrimPrefix(path, h.base+"/"))
}

func (h heldSelection) list(asJSON bool) (err error) {
	type entry struct {
		Path   string    `json:"path"`
		Kept   string    `json:"kept"`
		Cause  string    `json:"cause"`
		Reason string    `json:"reason"`
		Time   time.Time `json:"time"`
	}
	var table text.Table
	entries, missed := []entry{}, held.Missed(h.items)
	for _, item := range h.items {
		entries = append(entries, entry{item.Path, item.Kept, string(item.Cause), explain.WhyHeld(item.Cause), item.Time.Truncate(time.Second)})
		why := explain.WhyHeld(item.Cause)
		if slices.Contains(missed, item.Path) {
			why += "; git takes it for deleted"
		}
		table.Add(item.Time.Format(time.DateTime), h.spell(item.Path), why)
	}
	switch {
	case asJSON:
		err = writeIndentedJSON(os.Stdout, map[string]any{"version": 1, "workspace": h.Workspace, "held": entries})
	case len(entries) == 0:
		_, err = fmt.Println("nothing is held")
	default:
		_, err = fmt.Printf("%ssee %s, then restore or drop\n", table.String(), h.command("held diff"))
	}
	if err == nil {
		h.store.MarkSeen()
	}
	return err
}

// usersOwn lists the causes of the user's own earlier files, which are restored and dropped only by name.
var usersOwn = []spec.Cause{event.ReplacedByRestore, event.SwitchedAndSaved, event.ReplacedByApply, event.WorktreeRemoved}

// newest returns the last version of each path. Those with one of the causes count only if named.
func (h heldSelection) newest(byName ...spec.Cause) (items []held.Item) {
	for _, item := range h.items {
		if slices.Contains(byName, item.Cause) && len(h.Paths) == 0 {
			continue
		}
		if last := len(items) - 1; last >= 0 && items[last].Path == item.Path {
			items = items[:last]
		}
		items = append(items, item)
	}
	return items
}

func (h heldSelection) diff() error {
	for _, item := range h.newest(event.ReplacedByRestore) {
		if err := item.Diff(os.Stdout, h.base); err != nil {
			return err
		}
	}
	if len(h.Paths) == 0 {
		h.store.MarkSeen()
	}
	return nil
}

func (h heldSelection) restore() (err error) {
	items := h.newest(usersOwn...)
	if len(h.items) == 0 {
		say("there is nothing to restore")
	} else if len(items) == 0 {
		say("only your own earlier files are held; name those to restore")
	}
	unseen, _ := h.store.Reminders()
	wasHidden := h.hiddenNow()
	exposure := workspace.BeginExposure(sandbox.Looker(h.Workspace, os.Environ()))
	for _, item := range items {
		// A command can write anything in its private home, such as a program named sudo.
		if !paths.Within(item.Path, h.Workspace) && len(h.Paths) == 0 {
			say("%s lies outside the workspace; to restore it too: %s", h.spell(item.Path), h.command("held restore", item.Path))
			continue
		}
		workspace.NoteVersions(h.store.State, item.Path, item.Kept)
		if paths.Within(item.Path, h.Workspace) && item.Cause != event.NotDeleted {
			workspace.NoteRestored(h.store.State, h.store.Workspace, item.Path, item.Kept)
		}
		replaced, failure := h.store.Restore(item, state.ReadWritten(os.Getenv))
		if failure == nil && !slices.Contains(usersOwn, item.Cause) {
			err = errors.Join(err, workspace.DisownRepos(h.store.State, item.Path))
		}
		switch {
		case failure != nil:
			err = errors.Join(err, fmt.Errorf("cannot restore %s: %w; it is still in %s", h.spell(item.Path), text.WithoutPath(failure), text.Quote(item.Kept)))
		case item.Cause == event.NotDeleted:
			say("deleted %s; a copy is held", h.spell(item.Path))
		case replaced != "":
			say("restored %s; what it replaced is held", h.spell(item.Path))
		default:
			say("restored %s", h.spell(item.Path))
		}
	}
	wasAsked := func(path string) bool {
		return slices.ContainsFunc(items, func(item held.Item) bool { return paths.Within(path, item.Path) || paths.Within(item.Path, path) })
	}
	for _, line := range exposure.Tell(wasAsked) {
		say("%s", line)
	}
	isHidden := h.hiddenNow()
	for _, path := range wasHidden {
		if paths.Exists(path) && !paths.WithinAny(path, isHidden) && !wasAsked(path) {
			say("%s is no longer hidden, so commands can read it; to hide it: --hide %[1]s", h.spell(path))
		}
	}
	if len(unseen) == 0 || len(h.Paths) == 0 {
		h.store.MarkSeen()
	}
	if err != nil {
		return exitError{1, err}
	}
	return nil
}

// hiddenNow lists what a run would hide. A restore can replace the link or the entry that hides a file.
func (h heldSelection) hiddenNow() []string {
	h.loadRestrictions()
	_, hidden, _ := sandbox.CoveredNow(h.Workspace, sandbox.Restrictions{Hide: h.Hide, Protect: h.Protect}, os.Environ())
	return hidden
}

func (h heldSelection) drop() (err error) {
	if len(h.items) == 0 {
		say("nothing is held")
	}
	missed, said := held.Missed(h.items), map[string]bool{}
	sayOnce := func(format string, args ...any) { // a path may have several versions
		if line := fmt.Sprintf(format, args...); !said[line] {
			said[line] = true
			say("%s", line)
		}
	}
	for _, item := range h.items {
		if slices.Contains(usersOwn, item.Cause) && len(h.Paths) == 0 {
			sayOnce("kept your own earlier %s; to drop it too: %s", h.spell(item.Path), h.command("held drop", item.Path))
		} else if failure := h.store.Drop(item); failure != nil {
			err = errors.Join(err, failure)
		} else if slices.Contains(missed, item.Path) {
			sayOnce("dropped %s; git still tracks it, so git commit -a will record its deletion", h.spell(item.Path))
		} else {
			sayOnce("dropped %s", h.spell(item.Path))
		}
	}
	return err
}
