package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/container"
	"github.com/jail/jail/internal/doctor"
)

func init() { register("doctor", newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [--json | --print seccomp|apparmor]",
		Short: "Test each guarantee on this host, and say how to get what is missing",
		Long: "Say what this host offers, then try to break each guarantee, inside the sandbox\n" +
			"and outside it. The attempts aim only at throwaway fixtures.\n\n" +
			"The exit status is 1 if a guarantee that jail claims does not hold.",
		Example:               "  jail doctor\n  jail doctor --json | jq .guarantees\n  jail doctor --print seccomp >jail-seccomp.json",
		Args:                  atMost(0),
		DisableFlagsInUseLine: true,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the findings as JSON")
	kind := cmd.Flags().String("print", "", "only print the profile of this `KIND` for a container that runs jail: seccomp or apparmor")
	cmd.MarkFlagsMutuallyExclusive("json", "print")
	cmd.RunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("print") {
			return printContainerProfile(*kind)
		}
		return runDoctor(*asJSON)
	}
	cmd.AddCommand(&cobra.Command{
		Use: "play", Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return doctor.Play(args) },
	})
	return cmd
}

func printContainerProfile(kind string) error {
	profile := container.Profile(kind)
	if profile == "" {
		return fmt.Errorf("--print %q: want seccomp or apparmor", kind)
	}
	_, err := fmt.Print(profile)
	return err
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
