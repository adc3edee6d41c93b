package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail/review"
	"github.com/jail/jail/profiles"
)

// reviewFlags is what diff, apply and discard have in common.
type reviewFlags struct {
	review.Options
	// named says that --workspace was given, and base is the folder that relative
	// paths start from: the working folder if it lies in the workspace.
	named bool
	base  string
	// toldUnread says that loadRestrictions has told of settings that it cannot read.
	toldUnread bool
}

// addReviewFlags returns flags that are resolved, with the paths, before cmd runs.
func addReviewFlags(cmd *cobra.Command) *reviewFlags {
	f := new(reviewFlags)
	cmd.Flags().StringVar(&f.Workspace, "workspace", "", "the workspace `DIR` (default: the enclosing git repository, else this folder)")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error { return f.resolve(args) }
	return f
}

func (f *reviewFlags) resolve(args []string) (err error) {
	f.named = f.Workspace != ""
	if f.Workspace, err = realWorkspace(f.Workspace); err != nil {
		return err
	}
	f.base = state.RealPath(".")
	if !paths.Within(f.base, f.Workspace) {
		f.base = f.Workspace
	}
	for _, path := range args {
		if path == "" {
			return errors.New("an empty path names nothing; leave it out")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(f.base, path)
		}
		f.Paths = append(f.Paths, path)
	}
	return nil
}

// loadRestrictions finds what a plain jail run would now hide and protect. Settings that
// cannot be read stop every run, but must not stop the user from getting files back.
func (f *reviewFlags) loadRestrictions() {
	flags, err := (&policyFlags{workspace: f.Workspace, takesSaved: true}).withSaved()
	if err == nil {
		f.Hide, f.Protect, err = profiles.Restrictions(flags.options(""))
	}
	if err != nil && !f.toldUnread {
		f.toldUnread = true
		say("going on without your present hide and protect entries: %v", err)
	}
}

// command spells a command of jail's on absolute paths, to be run from here.
func (f *reviewFlags) command(words string, files ...string) string {
	if f.named {
		words += " --workspace " + text.Quote(f.Workspace)
	}
	for _, path := range files {
		if paths.Within(path, f.Workspace) {
			path, _ = filepath.Rel(f.base, path)
		}
		if strings.HasPrefix(path, "-") {
			path = "./" + path
		}
		words += " " + text.Quote(path)
	}
	return "jail " + words
}

// sayNothingStaged also points to a workspace around or below this one that has changes.
func (f *reviewFlags) sayNothingStaged() {
	message := "nothing is staged for " + text.Quote(f.Workspace)
	stores, _ := review.Stores(nil)
	for _, store := range stores {
		other := store.Workspace
		nested := paths.Within(f.Workspace, other) || paths.Within(other, f.Workspace)
		if store.Pending && nested && other != f.Workspace {
			message += fmt.Sprintf("\n\tbut see: jail diff --workspace %s", text.Quote(other))
		}
	}
	say("%s", message)
}

func (f *reviewFlags) sayOutcome(verb string, out review.Outcome) {
	if out.Done == "" && out.Left == "" && len(out.Notes) == 0 {
		f.sayNothingStaged()
	}
	if out.Done != "" {
		say("%s: %s", verb, out.Done)
	}
	for _, note := range out.Notes {
		say("%s", note)
	}
	if out.Left != "" {
		say("still staged: %s", out.Left)
	}
	if len(out.Protected) > 0 {
		say("protected paths are applied only when named; read them in jail diff first\n\tto apply them: %s", f.command("apply", out.Protected...))
	}
}
