package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/jail/review"
)

func init() { register("apply", newApplyCommand) }

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [flags] [PATH...]",
		Short: "Make the staged changes in the workspace",
		Long: `Make the staged changes, or those at and below the paths, in the workspace.
A protected path is applied only when named. If the host has changed one of the
files too, or no longer has what a staged commit needs, nothing is applied
and jail exits 1.`,
		Example: "  jail apply src",
	}
	f := addReviewFlags(cmd)
	cmd.Flags().BoolVar(&f.KeepBoth, "keep-both", false, "settle conflicts: keep the host's version, and put the staged one beside it")
	cmd.RunE = func(*cobra.Command, []string) error {
		f.loadRestrictions()
		out, err := review.Apply(f.Options)
		if err != nil {
			return f.explain(err)
		}
		f.sayOutcome("applied", out)
		return nil
	}
	return cmd
}

func (f *reviewFlags) explain(err error) error {
	if found, ok := errors.AsType[*review.ConflictError](err); ok {
		advice := "\n\tto get the staged versions beside the host's: " + f.command("apply --keep-both", f.Paths...)
		// Git's data can only be dropped whole, with every staged commit.
		if !slices.ContainsFunc(found.Conflicts, func(c review.Change) bool { return c.Git }) {
			advice += "\n\tto drop one: " + f.command("discard") + " PATH"
		}
		return exitError{1, fmt.Errorf("%w%s", err, advice)}
	}
	if stage.Full(err) {
		return fmt.Errorf("%w\nnothing is lost: free some space, then run jail apply again", err)
	}
	return err
}
