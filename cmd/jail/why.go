package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
	"github.com/jail/jail/profiles"
)

func init() { register("why", newWhyCommand) }

var whyActions = []string{"read", "write", "connect", "env"}

// takesPath reports whether an action's target is a path.
func takesPath(action string) bool { return action == "read" || action == "write" }

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why read|write|connect|env TARGET [flags]",
		Short: "Say whether jail run allows something, and which rule decides",
		Long: `Say whether jail run, with the same flags, allows a path, a HOST[:PORT] or a
variable, which rule decides, and where that rule was set.
Exits 0 if allowed and 1 if denied.`,
		Example:           "  jail why write .git/config\n  jail why read ~/.ssh/config -p untrusted\n  jail why connect example.com:443\n  jail why env CI",
		Args:              checkWhyArgs,
		ValidArgsFunction: completeWhy,
	}
	flags := addPolicyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := flags.load("")
		if err != nil {
			return err
		}
		action, target := args[0], args[1]
		if takesPath(action) {
			if target, err = absolutePath(target); err != nil {
				return err
			}
		}
		decision, err := askPlan(p.Policy, action, target)
		if err != nil {
			return runOptions{origin: p.Origin}.withOrigin(err)
		}
		if !decision.Allowed && decision.Fix == "" && takesPath(action) {
			decision.Fix = unhideFix(p.Policy, action, target)
		}
		fmt.Fprint(cmd.OutOrStdout(), explainDecision(p, action, target, decision))
		if !decision.Allowed {
			return exitError{1, nil}
		}
		return nil
	}
	return cmd
}

func checkWhyArgs(_ *cobra.Command, args []string) error {
	if len(args) == 1 && !slices.Contains(whyActions, args[0]) {
		if _, err := os.Lstat(args[0]); err == nil {
			return fmt.Errorf("say read or write before the path, as in: jail why read %s", text.Quote(args[0]))
		}
	}
	if len(args) != 2 || args[1] == "" {
		return fmt.Errorf("give an action (%s) and one target, as in: jail why write .git/config", strings.Join(whyActions, ", "))
	}
	if nearest := text.Nearest(args[0], whyActions); nearest != args[0] {
		return fmt.Errorf("cannot ask about %q; did you mean %q?", args[0], nearest)
	}
	isPath := strings.HasPrefix(args[1], "/") || strings.HasPrefix(args[1], "./")
	if args[0] == "connect" && isPath {
		return errors.New("connect takes a HOST[:PORT]; a unix socket of the host is granted with --socket PATH")
	}
	if args[0] == "env" && strings.Contains(args[1], "=") {
		return errors.New("env takes a variable's name, without a value")
	}
	return nil
}

func completeWhy(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	switch {
	case len(args) == 0:
		return whyActions, cobra.ShellCompDirectiveNoFileComp
	case len(args) == 1 && takesPath(args[0]):
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func askPlan(policy jail.Policy, action, target string) (jail.Decision, error) {
	plan, err := resolve(policy)
	switch {
	case err != nil:
		return jail.Decision{}, err
	case action == "read":
		return plan.CanRead(target), nil
	case action == "write":
		return plan.CanWrite(target), nil
	case action == "env":
		return plan.CanReadEnv(target), nil
	}
	return plan.CanConnect(target), nil
}

// unhideFix names the flag for a file that is hidden for its secrets. A Decision
// never suggests it, but here the user has asked about that very file.
func unhideFix(policy jail.Policy, action, path string) string {
	policy.Files.Unhide = append(slices.Clip(policy.Files.Unhide), path)
	if d, _ := askPlan(policy, action, path); d.Allowed {
		return "--unhide " + text.Quote(path) + " (the command then sees any secrets in it)"
	}
	return ""
}

func explainDecision(p *profiles.Profile, action, target string, d jail.Decision) string {
	verdict, rule := "denied", "built into jail"
	if d.Allowed {
		verdict = "allowed"
	}
	if d.Key != "" {
		rule = d.Key
		if d.Value != "" {
			rule += " " + text.Quote(d.Value)
		}
		if origin := p.Origin(d.Key, d.Value); origin != "" {
			rule += ", from " + origin
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s %s\n", verdict, action, text.Quote(target))
	for _, row := range [][2]string{{"why", d.Why}, {"rule", rule}, {"to allow it", d.Fix}} {
		if row[1] != "" {
			fmt.Fprintf(&b, "  %s: %s\n", row[0], text.Printable(row[1]))
		}
	}
	return b.String()
}
