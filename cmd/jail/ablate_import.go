package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/jail/jail/ablate/tasks"
	"github.com/jail/jail/internal/text"
)

func newAblateImportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "import humaneval|cruxeval FILE",
		Short:   "Convert a public task set into a suite",
		Long:    "Convert a public task set into a suite. FILE is its JSON Lines, gzipped or not, or - for standard input.",
		Example: "  jail ablate import humaneval HumanEval.jsonl.gz\n  jail ablate run humaneval",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("name a format and a file, as in: jail ablate import humaneval HumanEval.jsonl.gz")
			}
			return importTasks(args[0], args[1], cmp.Or(out, args[0]))
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the tasks to the new or empty folder `DIR` (default: the format's name)")
	return cmd
}

func importTasks(format, path, dir string) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	count, err := tasks.Import(format, file, dir)
	if err != nil {
		return fmt.Errorf("importing %s: %w", text.Quote(path), err)
	}
	_, err = fmt.Printf("Imported %s. To run them: jail ablate run %s\n", text.Count(count, "task"), text.Quote(dir))
	return err
}
