package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/jail"
	"github.com/jail/jail/jail/rules"
)

func init() { register("check", newCheckCommand) }

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [flags] 'SHELL TEXT' | -",
		Short: "Say what the command rules make of shell text",
		Long: "Say what the command rules make of shell text, without running it.\n" +
			"The exit status is 0 for allow, 1 for deny and 3 for ask. With -, the text is standard input.",
		Example: "  jail check 'cd web && git push --force'",
	}
	flags := new(policyFlags)
	cmd.Flags().VarP(pathValue{&flags.profile, true}, "profile", "p", "the profile whose rules apply")
	flags.addWorkspaceFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the verdict as JSON")
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		script, err := shellText(args)
		if err != nil {
			return err
		}
		verdict, err := checkText(flags, script)
		if err != nil {
			return err
		}
		if *asJSON {
			err = json.NewEncoder(os.Stdout).Encode(verdict)
		} else {
			_, err = fmt.Println(verdict)
		}
		switch verdict.Action {
		case rules.Deny:
			return exitError{1, err}
		case rules.Ask:
			return exitError{3, err}
		}
		return err
	}
	return cmd
}

func shellText(args []string) (string, error) {
	if len(args) != 1 {
		return "", errors.New("give the shell text as one argument after any flags, such as: jail check 'git push -f'")
	}
	if args[0] != "-" {
		return args[0], nil
	}
	script, err := io.ReadAll(io.LimitReader(os.Stdin, rules.MaxInput+1))
	return string(script), err
}

func checkText(flags *policyFlags, script string) (rules.Verdict, error) {
	profile, err := flags.load("")
	if err != nil {
		return rules.Verdict{}, err
	}
	set, err := profile.RuleSet()
	if err != nil {
		return rules.Verdict{}, err
	}
	say("%s", set.Advice())
	// Where there is no workspace, the rules about other things still apply.
	at := rules.Place{Workspace: profile.Policy.Files.Workspace, Home: state.Home(os.Getenv)}
	at.Dir, _ = absolutePath(".")
	if at.Workspace == "" {
		at.Workspace, _ = jail.FindWorkspace("", nil)
	}
	return set.Check(script, at).Under(profile.Approval), nil
}
