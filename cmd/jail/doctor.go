package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/doctor"
)

func init() { register("doctor", newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [--json]",
		Short: "Test each guarantee on this host, and say how to get what is missing",
		Long: "Say what this host offers, then try to break each guarantee, inside the sandbox\n" +
			"and outside it. The attempts aim only at throwaway fixtures.\n\n" +
			"The exit status is 1 if a guarantee that jail claims does not hold.",
		Example:               "  jail doctor\n  jail doctor --json | jq .guarantees",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the findings as JSON")
	cmd.RunE = func(*cobra.Command, []string) error { return runDoctor(*asJSON) }
	cmd.AddCommand(&cobra.Command{
		Use: "play", Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return doctor.Play(args) },
	})
	return cmd
}

func runDoctor(asJSON bool) error {
	self, err := ownBinary()
	if err != nil {
		return err
	}
	report, err := doctor.Examine(self, "doctor", "play")
	if err != nil {
		return err
	}
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(report)
	} else {
		_, err = fmt.Print(report)
	}
	if err == nil && !report.OK {
		return exitError{code: 1}
	}
	return err
}
