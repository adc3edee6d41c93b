package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/pager"
	"github.com/jail/jail/jail/review"
)

func init() { register("diff", newDiffCommand) }

func newDiffCommand() *cobra.Command {
	var stat, asJSON, noPager bool
	cmd := &cobra.Command{
		Use:   "diff [flags] [PATH...]",
		Short: "Show the changes that jail run --review has staged",
		Long: `Show the staged changes as a patch that git apply accepts. The lines before it
sum up the rest: conflicts, protected paths, git's data and ignored files.`,
		Example: "  jail diff --stat",
	}
	f := addReviewFlags(cmd)
	cmd.Flags().BoolVar(&stat, "stat", false, "print a line for each file, in place of the patch")
	cmd.Flags().BoolVar(&asJSON, "json", false, "list every change as JSON")
	cmd.Flags().BoolVar(&f.All, "all", false, "spell out the files that git ignores too; implies --commits for a patch")
	cmd.Flags().BoolVar(&f.Commits, "commits", false, "show the message and the patch of each staged commit too")
	cmd.Flags().BoolVar(&noPager, "no-pager", false, "do not page at a terminal")
	cmd.MarkFlagsMutuallyExclusive("stat", "json", "commits")
	cmd.RunE = func(*cobra.Command, []string) error {
		f.loadRestrictions()
		write, style := review.Diff, pager.Patch
		if stat {
			write, style = review.Stat, pager.Plain
		} else if asJSON {
			write, style = writeListing, pager.Plain
		}
		out := pager.New(os.Stdout, pager.Options{Style: style, Page: !noPager && !asJSON, Untrusted: f.Workspace})
		err := errors.Join(write(out, f.Options), out.Close())
		if errors.Is(err, pager.ErrQuit) {
			return nil
		}
		if err == nil && !out.Used() {
			f.sayNothingStaged()
		}
		return err
	}
	return cmd
}

func writeListing(w io.Writer, o review.Options) error {
	list, err := review.List(o)
	if err != nil {
		return err
	}
	return writeIndentedJSON(w, list)
}
