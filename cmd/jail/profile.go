package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/profiles"
)

func init() { register("profile", newProfileCommand) }

func newProfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "profile",
		Short:   "List the profiles, or show one",
		Example: "  jail profile list\n  jail profile show read-only",
		Args:    atMost(0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newProfileListCommand(), newProfileShowCommand())
	return cmd
}

func newProfileListCommand() *cobra.Command {
	flags := new(policyFlags)
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List the built-in profiles, yours and the workspace's",
		Args:              atMost(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := profiles.List(flags.options(""))
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), profileTable(list))
			return err
		},
	}
	flags.addWorkspaceFlags(cmd)
	return cmd
}

func profileTable(list []profiles.Summary) string {
	var table text.Table
	for _, entry := range list {
		about := entry.Description
		if entry.Default {
			about += " (default)"
		}
		if entry.Origin != "" {
			about += " (" + entry.Origin + ")"
		}
		table.Add(entry.Name, strings.TrimSpace(about))
	}
	return table.String()
}

func newProfileShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show [NAME|FILE] [flags]",
		Short:   "Show a profile with all layers applied, and where each entry is set",
		Example: "  jail profile show\n  jail profile show read-only --write dist",
		Args:    atMost(1),
	}
	flags := addPolicyFlags(cmd)
	cmd.ValidArgsFunction = flags.completeProfile
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && flags.profile != "" {
			return fmt.Errorf("name the profile once, not as both %s and -p", text.Quote(args[0]))
		}
		p, err := flags.load(strings.Join(args, ""))
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), p)
		return err
	}
	return cmd
}
