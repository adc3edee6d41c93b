package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/checkpoint"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/explain"
	"github.com/jail/jail/internal/sandbox"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail/review"
)

func init() { register("undo", newUndoCommand) }

type undoFlags struct {
	*reviewFlags
	yes, list bool
	to        int
	store     checkpoint.Store
}

func newUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [flags] [PATH...]",
		Short: "Put the workspace back as it was before a run with --checkpoint",
		Long: `Put the workspace, or the paths, back as the last checkpoint has them: the files
that git does not ignore, the index, the refs and the stash. Undo shows its plan
and asks first. What it replaces is kept as another checkpoint.`,
		Example: "  jail undo\n  jail undo -y src\n  jail undo --list",
	}
	f := &undoFlags{reviewFlags: addReviewFlags(cmd)}
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&f.list, "list", false, "list the checkpoints")
	cmd.Flags().IntVar(&f.to, "to", 0, "go back to checkpoint `N` of that list")
	cmd.MarkFlagsMutuallyExclusive("list", "yes")
	cmd.MarkFlagsMutuallyExclusive("list", "to")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.findStore()
		switch {
		case f.store.State == "":
			return errors.New("there is no home folder to look in; set HOME")
		case cmd.Flags().Changed("to") && f.to < 1:
			return fmt.Errorf("there is no checkpoint %d", f.to)
		case f.list && len(args) > 0:
			return errors.New("--list takes no path")
		case f.list:
			return f.printList()
		}
		return f.undo()
	}
	return cmd
}

// findStore also finds a workspace above the working folder that has lost its .git.
func (f *undoFlags) findStore() {
	f.store = checkpoint.Store{State: state.State(os.Getenv), Workspace: f.Workspace}
	for dir := f.base; !f.named && dir != "/" && !paths.Exists(dir+"/.git"); dir = paths.Parent(dir) {
		if store := (checkpoint.Store{State: f.store.State, Workspace: dir}); store.WasRepository() {
			f.store, f.Workspace = store, dir
			return
		}
	}
}

func (f *undoFlags) spell(path string) string {
	if paths.Within(path, f.Workspace) {
		path, _ = filepath.Rel(f.base, path)
	}
	return text.Quote(path)
}

func describeCheckpoint(info checkpoint.Info) string {
	switch {
	case info.Damaged:
		return "damaged"
	case info.Undone != 0:
		return "before the undo to " + strconv.Itoa(info.Undone)
	case info.IsStep:
		return "as an agent worked, before " + text.Printable(info.Command)
	case info.Command != "":
		return "before " + text.Printable(info.Command)
	}
	return "before a sandbox's commands"
}

func (f *undoFlags) printList() error {
	list, err := f.store.List()
	if err != nil {
		return err
	}
	if len(list) == 0 {
		say("%s", f.noCheckpoint())
		return nil
	}
	var table text.Table
	for _, info := range list {
		table.Add(strconv.Itoa(info.ID), info.Time.Local().Format(time.DateTime), describeCheckpoint(info))
	}
	_, err = fmt.Printf("%sto go back to one: %s\n", table.String(), f.command("undo --to N"))
	return err
}

func (f *undoFlags) noCheckpoint() string {
	message := "there is no checkpoint of " + text.Quote(f.Workspace) + "; jail run --checkpoint takes one"
	for dir := f.base; dir != "/"; dir = paths.Parent(dir) {
		if list, _ := (checkpoint.Store{State: f.store.State, Workspace: dir}).List(); len(list) > 0 {
			message += "\n\tbut see: jail undo --workspace " + text.Quote(dir)
		}
	}
	return message
}

func (f *undoFlags) plan() (*checkpoint.Plan, error) {
	f.loadRestrictions()
	request, err := sandbox.UndoRequest(f.Workspace, sandbox.Restrictions{Hide: f.Hide, Protect: f.Protect}, os.Environ())
	if err != nil {
		return nil, err
	}
	for i, path := range f.Paths {
		path = filepath.Clean(path)
		if !paths.Within(path, f.Workspace) { // the way to the workspace may have links
			path = filepath.Join(state.RealPath(filepath.Dir(path)), filepath.Base(path))
		}
		f.Paths[i] = path
		if !paths.Within(path, f.Workspace) {
			return nil, fmt.Errorf("%s lies outside the workspace %s", text.Quote(path), text.Quote(f.Workspace))
		}
	}
	request.To, request.Paths = f.to, f.Paths
	plan, err := f.store.Plan(request)
	switch {
	case errors.Is(err, checkpoint.ErrNone):
		return nil, exitError{1, errors.New(f.noCheckpoint())}
	case errors.Is(err, checkpoint.ErrMissed):
		return nil, exitError{1, fmt.Errorf("the last run has no checkpoint, so an undo would go back further\n\tto choose one: %s", f.command("undo --list"))}
	}
	return plan, err
}

func (f *undoFlags) undo() error {
	plan, err := f.plan()
	if err != nil {
		return f.explainFailure(err, checkpoint.Outcome{})
	}
	to := fmt.Sprintf("checkpoint %d (%s, %s)", plan.To.ID, plan.To.Time.Local().Format(time.DateTime), describeCheckpoint(plan.To))
	defer f.mentionStaged()
	if len(plan.Changes) == 0 && !plan.Resumes {
		say("nothing to undo since %s", to)
		if list, _ := f.store.List(); len(list) > 1 {
			say("\tfor the other checkpoints: %s", f.command("undo --list"))
		}
		return f.sayLeft(plan.Left)
	}
	if plan.Resumes {
		say("an earlier undo was cut short; this finishes it")
	}
	var table text.Table
	for _, c := range plan.Changes {
		name := f.spell(c.Path)
		if c.IsDir {
			name += "/"
		}
		if c.WasHidden {
			c.Detail = "it was hidden, and commands could now read it: it goes to jail held"
		} else if c.Action == checkpoint.Hold {
			c.Detail = "protected: the checkpoint's version goes to jail held"
		}
		table.Add("", string(c.Action), name, c.Detail)
	}
	// Nothing is done that could not be shown.
	if _, err := fmt.Printf("back to %s:\n%s", to, table.String()); err != nil {
		return err
	}
	if list, _ := f.store.List(); f.to == 0 && slices.ContainsFunc(list, func(i checkpoint.Info) bool { return i.IsStep && i.ID > plan.To.ID }) {
		say("that is where the agent began; for the checkpoints since: %s", f.command("undo --list"))
	}
	if !f.yes {
		_ = f.sayLeft(plan.Left)
		if !text.IsTerminal(os.Stdin) || !agrees("Undo?") {
			return exitError{1, fmt.Errorf("nothing was changed; to do it: %s", f.command(fmt.Sprint("undo -y", f.toFlag()), f.Paths...))}
		}
	}
	out, err := f.store.Undo(plan)
	for _, line := range out.Swept {
		say("%s", line)
	}
	if err != nil {
		return f.explainFailure(err, out)
	}
	say("undone; to take that back: %s", f.command("undo --to "+strconv.Itoa(out.Kept)))
	for _, line := range explain.ChangedInstructions(out.Instructions, f.spell) {
		say("%s", line)
	}
	if slices.ContainsFunc(plan.Changes, func(c checkpoint.Change) bool { return c.Action == checkpoint.Hold && !c.WasHidden }) {
		say("a command may have written the held files; see %s, then restore or drop", f.command("held diff"))
	}
	if slices.ContainsFunc(plan.Changes, func(c checkpoint.Change) bool { return c.WasHidden }) {
		say("before you restore a file that was hidden, put back the link or the hide entry that hid it")
	}
	return f.sayLeft(out.Left)
}

func (f *undoFlags) toFlag() string {
	if f.to == 0 {
		return ""
	}
	return " --to " + strconv.Itoa(f.to)
}

var whyLeft = map[checkpoint.Why]string{
	checkpoint.NewProtected:   "it is protected, so undo does not remove it",
	checkpoint.Shared:         "another worktree may have changed it",
	checkpoint.OtherWorktree:  "it is another worktree; name it to restore its files too",
	checkpoint.WouldArm:       "it would complete a git directory whose config or hooks can run a program",
	checkpoint.IgnoredAndGone: "it is gone, and no checkpoint has what git ignores; if it was renamed, undo removes the new name",
	checkpoint.InTheWay:       "what is in its place holds more, which undo leaves alone; move that away",
	checkpoint.CannotKeep:     "what is there now is too large to keep, or cannot be read; move that away",
	checkpoint.Lost:           "the checkpoint's copy is damaged",
}

// sayLeft returns an error if a path was left by a failure, and not by design.
func (f *undoFlags) sayLeft(all []checkpoint.Left) (err error) {
	for _, left := range all {
		name := f.spell(left.Path)
		if left.Ref != "" {
			name = text.Quote(left.Ref)
		}
		if left.Was != "" {
			name += " (it was " + text.Printable(left.Was) + ")"
		}
		say("left as it is: %s: %s", name, whyLeft[left.Why])
		if left.Why >= checkpoint.InTheWay {
			err = exitError{1, nil}
		}
	}
	return err
}

func (f *undoFlags) explainFailure(err error, out checkpoint.Outcome) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		place := f.spell(failure.Path)
		if paths.Within(failure.Path, f.store.State) {
			place = "the checkpoints in " + text.Quote(f.store.State)
		}
		err = fmt.Errorf("cannot %s %s: %w", failure.Op, place, text.WithoutPath(failure.Err))
	}
	again := "run it again"
	if stage.Full(err) {
		again = "free some space, then run it again"
	}
	switch {
	case out.Kept != 0:
		return fmt.Errorf("%w\nthe undo is half done, and nothing is lost; %s\n\tto take it back instead: %s", err, again, f.command("undo --to "+strconv.Itoa(out.Kept)))
	case errors.Is(err, checkpoint.ErrTooLarge):
		return errors.New("the workspace has grown too large to keep what an undo would replace; name the paths to restore")
	case stage.Full(err), errors.Is(err, checkpoint.ErrChanged):
		return fmt.Errorf("%w\nnothing was changed; %s", err, again)
	}
	return err
}

func (f *undoFlags) mentionStaged() {
	stores, _ := review.Stores(nil)
	if slices.ContainsFunc(stores, func(s review.Store) bool { return s.Pending && s.Workspace == f.Workspace }) {
		say("undo leaves the staged changes alone; to drop them: %s", f.command("discard"))
	}
}
