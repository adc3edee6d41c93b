package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
)

func init() { register("ablate", newAblateCommand) }

func newAblateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ablate",
		Short:   "Measure when restricting an agent's tools helps",
		Example: "  jail ablate run\n  jail ablate report results/ --html report.html",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("jail ablate has no command %s; did you mean %s?", text.Quote(args[0]), text.Nearest(args[0], names))
		},
	}
	cmd.AddCommand(newAblateRunCommand(), newAblateReportCommand(), newAblateTasksCommand(), newAblateImportCommand())
	return cmd
}
