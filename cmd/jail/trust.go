package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/profiles"
)

func init() { register("trust", newTrustCommand) }

type trustFlags struct {
	yes, show, revoke bool
}

func newTrustCommand() *cobra.Command {
	var (
		flags trustFlags
		o     profiles.Options
	)
	cmd := &cobra.Command{
		Use:   "trust [FILE]",
		Short: "Accept what the workspace's .jail.toml asks for",
		Long: `Show how the workspace's .jail.toml, or a profile FILE in the workspace, widens
the sandbox, and trust it until it widens more. At a terminal jail asks first.`,
		Example: "  jail trust\n  jail trust --show\n  jail trust ci/release.toml",
		Args:    atMost(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if o.Name, err = absolutePath(args[0]); err != nil {
					return err
				}
			}
			if flags.revoke {
				return revokeTrust(cmd.OutOrStdout(), o)
			}
			return flags.trust(cmd.OutOrStdout(), o)
		},
	}
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.show, "show", false, "only show; exit 1 if the file needs trust")
	cmd.Flags().BoolVar(&flags.revoke, "revoke", false, "end the trust")
	cmd.Flags().Var(pathValue{&o.Workspace, false}, "workspace", workspaceUsage)
	cmd.MarkFlagsMutuallyExclusive("yes", "show", "revoke")
	return cmd
}

func revokeTrust(out io.Writer, o profiles.Options) error {
	path, err := profiles.Revoke(o)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s is not trusted now.\n", text.Printable(path))
	}
	return err
}

func (f trustFlags) trust(out io.Writer, o profiles.Options) error {
	request, err := profiles.Inspect(o)
	if err != nil {
		return err
	}
	path := text.Printable(request.Path)
	if len(request.Widenings) == 0 {
		_, err := fmt.Fprintf(out, "%s widens nothing, so it needs no trust.\n", path)
		return err
	}
	var list strings.Builder
	for _, line := range request.Widenings {
		list.WriteString("  " + text.Printable(line) + "\n")
	}
	// Nothing is trusted that could not be shown.
	if _, err := fmt.Fprintf(out, "%s widens the sandbox:\n%s", path, &list); err != nil {
		return err
	}
	switch {
	case request.Trusted:
		fmt.Fprintln(out, "It is already trusted; to end that: jail trust --revoke")
		return nil
	case f.show:
		return exitError{1, nil}
	case !f.yes && !agreesToTrust():
		return exitError{1, errors.New("not trusted")}
	}
	if err := request.Accept(); err != nil {
		return err
	}
	fmt.Fprintln(out, "It is now trusted, until it widens more.")
	return nil
}

// agreesToTrust asks at a terminal. From a script, running the command is the
// answer.
func agreesToTrust() bool {
	return !text.IsTerminal(os.Stdin) || agrees("Trust it?")
}

func agrees(question string) bool {
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
