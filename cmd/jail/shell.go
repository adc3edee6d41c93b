package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/named"
	"github.com/jail/jail/jail"
)

func init() { register("shell", newShellCommand) }

// startShell runs the shell $1 with a prompt that starts with $2. The private home has no
// settings of the user's, and the system's would replace a prompt from the environment.
const startShell = `command -v "$1" >/dev/null || { echo "jail: $1 is not in the sandbox, so this is sh" >&2; set -- sh "$2"; }
export JAIL_PROMPT="$2"
case ${1##*/} in
bash) export PROMPT_COMMAND='[[ $PS1 = *"$JAIL_PROMPT"* ]] || PS1=$JAIL_PROMPT$PS1' ;;
zsh) ZDOTDIR=$(mktemp -d) && export ZDOTDIR && echo 'PS1=$JAIL_PROMPT$PS1; unset ZDOTDIR' >"$ZDOTDIR/.zshrc" ;;
fish) exec "$1" -C 'functions -c fish_prompt plain_prompt; function fish_prompt; printf %s $JAIL_PROMPT; plain_prompt; end' ;;
*) export PS1="$2\$ " ;;
esac
exec "$1"`

func newShellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "shell [flags]", Short: "Start your shell in the sandbox, with a marked prompt",
		Example: "  jail shell\n  jail shell --name dev",
	}
	cmd.Flags().SetInterspersed(false) // the flags of a command that is given by mistake are its own
	flags := addPolicyFlags(cmd)
	name := cmd.Flags().String("name", "", "join the workspace's sandbox of this `NAME`, which lasts")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		given := flags.args()
		if *name != "" {
			given = append(given, "--name", *name)
		}
		return fmt.Errorf("jail shell takes no command; did you mean: jail run %s", shellLine(slices.Concat(given, []string{"--"}, args)))
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		shell := filepath.Clean(cmp.Or(os.Getenv("SHELL"), "/bin/sh"))
		args := func(mark string) []string { return []string{"/bin/sh", "-c", startShell, "sh", shell, mark} }
		if cmd.Flags().Changed("name") {
			return runNamed(*name, flags, named.Command{Args: append(args("(jail:"+*name+") "), "jail shell"), IsScript: true}, runOptions{})
		}
		profile, err := flags.load("")
		if err != nil {
			return err
		}
		run := &jail.Cmd{Policy: profile.Policy, Args: args("(jail) ")}
		if !slices.Contains([]string{"bash", "zsh", "fish"}, filepath.Base(shell)) { // jail must see which it is, to give it the terminal
			run.Args, run.Policy.Env.Set = []string{shell}, map[string]string{"PS1": "(jail) $ "}
			maps.Copy(run.Policy.Env.Set, profile.Policy.Env.Set)
		}
		return runCommand(run, runOptions{origin: profile.Origin})
	}
	return cmd
}
