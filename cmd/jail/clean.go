package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/clean"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

func init() { register("clean", newCleanCommand) }

type cleanFlags struct {
	dryRun, staged, held bool
	checkpoints, history bool
	workspace            string
}

func newCleanCommand() *cobra.Command {
	var f cleanFlags
	cmd := &cobra.Command{
		Use:   "clean [flags]",
		Short: "Show and free what jail keeps on disk",
		Long: `Show what jail keeps on disk, and free the caches and other leftovers. Staged
changes, moved-out files, checkpoints and agents' history stay unless a flag
asks for them.`,
		Example: "  jail clean --dry-run",
		Args:    atMost(0),
		RunE:    func(*cobra.Command, []string) error { return f.run() },
	}
	cmd.Flags().BoolVarP(&f.dryRun, "dry-run", "n", false, "only show what would be freed")
	cmd.Flags().BoolVar(&f.staged, "staged", false, "also drop staged changes that were not applied")
	cmd.Flags().BoolVar(&f.held, "held", false, "also drop the files that jail moved out of workspaces")
	cmd.Flags().BoolVar(&f.checkpoints, "checkpoints", false, "also drop the checkpoints that jail undo goes back to")
	cmd.Flags().BoolVar(&f.history, "history", false, "also drop the conversations of agents that ran whole inside")
	cmd.Flags().StringVar(&f.workspace, "workspace", "", "clean only what belongs to the workspace `DIR`")
	return cmd
}

func (f *cleanFlags) run() error {
	items, err := clean.Find()
	if f.workspace != "" {
		dir, _ := filepath.Abs(f.workspace) // it may be gone
		real := state.RealPath(dir)
		items = slices.DeleteFunc(items, func(item clean.Item) bool {
			named := item.Workspace == dir || item.Workspace == real
			if item.Kind == clean.History {
				return filepath.Base(item.Dir) != state.Key(real)
			}
			return item.Workspace == "" || !named
		})
	}
	var table text.Table
	var freed int64
	for _, item := range items {
		fate, gone, failure := f.free(item)
		if gone {
			freed += item.Size
		}
		keepsWork := item.Kind == clean.Staged || item.Kind == clean.Held
		if gone && keepsWork && !item.Work {
			fate += ": it is empty"
		}
		err = errors.Join(err, failure)
		table.Add(string(item.Kind), text.Size(item.Size), text.Quote(cmp.Or(item.Workspace, item.Dir)), fate)
	}
	total := "freed " + text.Size(freed)
	switch {
	case len(items) == 0:
		total = "nothing to free"
	case f.dryRun:
		total = "would free " + text.Size(freed)
	}
	_, printErr := fmt.Println(table.String() + total)
	return errors.Join(err, printErr)
}

// free frees the item if the flags allow it, and says what became of it.
func (f *cleanFlags) free(item clean.Item) (fate string, gone bool, err error) {
	switch {
	case item.Work && item.Kind == clean.Staged && !f.staged:
		return "kept: not applied yet; --staged drops it", false, nil
	case item.Work && item.Kind == clean.Held && !f.held:
		return "kept in " + text.Quote(item.Dir) + "; --held drops it", false, nil
	case item.Kind == clean.Checkpoints && !f.checkpoints:
		return "kept for jail undo; --checkpoints drops it", false, nil
	case item.Kind == clean.History && !f.history:
		return "kept in " + text.Quote(item.Dir) + "; --history drops it", false, nil
	case item.Active():
		return "kept: used in the last day", false, nil
	case f.dryRun:
		return "would be freed", true, nil
	}
	switch err := item.Free(f.staged); {
	case errors.Is(err, clean.ErrInUse):
		return "kept: in use", false, nil
	case err != nil:
		return "kept: failed", false, err
	}
	return "freed", true, nil
}
