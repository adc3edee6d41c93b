package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jail/jail/internal/hook"
	"github.com/jail/jail/internal/text"
)

// cobrasWords are the first arguments that cobra serves by itself.
var cobrasWords = []string{"help", "completion", "-h", "--help", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}

// otherToolsWords are commands that people know from git and docker, with what jail has instead.
var otherToolsWords = map[string]string{
	"status":  "jail ps lists the running sandboxes, jail diff the staged changes, and jail held the held files",
	"ls":      "jail ps lists the running sandboxes",
	"kill":    "jail stop ends a named sandbox",
	"install": "jail hook install sets up an agent, and jail run -p install lets a command fetch packages",
	"list":    "jail ps lists the running sandboxes, and jail profile list the profiles",
	"init":    "a project needs no set-up; start with: jail run -- COMMAND",
	"config":  "jail profile show prints the settings, and jail run --save keeps flags for this workspace",
	"exec":    "to run a command in a sandbox that lasts: jail run --name NAME -- COMMAND",
	"start":   "to start a sandbox that lasts: jail run --name NAME -- COMMAND",
	"restore": "jail undo goes back to a checkpoint, and jail held restore brings back held files",
}

// checkSubcommand refuses a command line that has no subcommand, or has it in the wrong place.
// Most often it lacks "run".
func checkSubcommand(args []string) error {
	switch {
	case len(args) > 1 && args[0] == "help":
		return checkHelpTopic(args[1])
	case len(args) > 2 && args[0] == "hook":
		return checkHookOrder(args[1], args[2], args[3:])
	case len(args) == 0, subcommands[args[0]] != nil, slices.Contains(cobrasWords, args[0]):
		return nil
	}
	line := shellLine(args)
	if strings.HasPrefix(args[0], "-") {
		if slices.Contains(args, "--") {
			return fmt.Errorf(`"run" is missing; did you mean: jail run %s`, line)
		}
		return nil
	}
	advice := cmp.Or(otherToolsWords[args[0]], "see jail --help")
	if _, err := exec.LookPath(args[0]); err == nil { // node is no slip for code
		return fmt.Errorf("unknown command %q; %s\n  to run that in the sandbox: jail run -- %s", args[0], advice, line)
	}
	if otherToolsWords[args[0]] != "" {
		return fmt.Errorf("unknown command %q; %s", args[0], advice)
	}
	if meant := text.Similar(args[0], append(commandNames(), "--version")); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean jail %s?", args[0], meant)
	}
	return fmt.Errorf("unknown command %q, and no program has that name; see jail --help", args[0])
}

func shellLine(args []string) string {
	var quoted []string
	for _, arg := range args {
		quoted = append(quoted, text.Quote(arg))
	}
	return strings.Join(quoted, " ")
}

func commandNames() []string {
	names := []string{"help", "completion"}
	for _, group := range groups {
		names = append(names, strings.Fields(group.names)...)
	}
	return names
}

func checkHelpTopic(topic string) error {
	if strings.HasPrefix(topic, "-") || slices.Contains(commandNames(), topic) {
		return nil
	}
	if meant := text.Similar(topic, commandNames()); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean jail help %s?", topic, meant)
	}
	return fmt.Errorf("unknown command %q; jail --help lists them", topic)
}

// checkHookOrder refuses an agent's name in front of what to do for it.
func checkHookOrder(agent, action string, rest []string) error {
	if strings.HasPrefix(action, "-") || !slices.Contains(hook.Names(), agent) {
		return nil
	}
	if meant := similarSubcommand(newHookCommand(), action); meant != "" {
		return fmt.Errorf("the agent's name comes last; did you mean: jail hook %s", shellLine(append([]string{meant, agent}, rest...)))
	}
	return nil
}

// similarSubcommand returns the subcommand of cmd that a word is or resembles, or "".
func similarSubcommand(cmd *cobra.Command, word string) string {
	var names []string
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return text.Similar(word, names)
}

// mistypedSubcommand returns an error if the first argument resembles a subcommand of cmd.
func mistypedSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if meant := similarSubcommand(cmd, args[0]); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean: %s %s", args[0], cmd.CommandPath(), shellLine(append([]string{meant}, args[1:]...)))
	}
	return nil
}

// atMost refuses more than n arguments, and shows how the command is used.
func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) <= n {
			return nil
		}
		examples := "for example:\n" + cmd.Example
		if cmd.Example == "" {
			examples = "see " + cmd.CommandPath() + " --help"
		}
		return cmp.Or(mistypedSubcommand(cmd, args), fmt.Errorf("%s does not take %q; %s", cmd.CommandPath(), args[n], examples))
	}
}

// explainFlagError names the flag that was probably meant, what its value should be, or else
// where to look.
func explainFlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("--%s: %q is too large; see %s --help", flag.Name, invalid.GetValue(), cmd.CommandPath())
		}
		if errors.Is(err, strconv.ErrSyntax) {
			return fmt.Errorf("--%s takes %s, not %q", flag.Name, valueKinds[flag.Value.Type()], invalid.GetValue())
		}
		return fmt.Errorf("--%s: %w", flag.Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				names = append(names, flag.Name)
			}
		})
		typed := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
		if meant := text.Similar(typed, names); meant != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, meant)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
