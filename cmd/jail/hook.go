package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/hook"
	"github.com/jail/jail/profiles"
)

func init() { register("hook", newHookCommand) }

// hookDeadline is shorter than the agents' own, past which they run the call.
const hookDeadline = 25 * time.Second

const approveUsage = "skip the agent's prompt where a command can change only the workspace"

func newHookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook " + strings.Join(hook.Names(), "|") + " [flags]",
		Short: "Hold a coding agent's commands and file tools to a profile",
		Long: "Answer the tool call on standard input, as an agent's hook: deny it, ask the user,\n" +
			"or rewrite it to run in jail. Every error exits 2, which blocks the call.",
		Example:   "  jail hook install claude\n  jail hook test claude",
		Args:      cobra.ArbitraryArgs,
		ValidArgs: hook.Names(),
	}
	flags := addPolicyFlags(cmd)
	approve := cmd.Flags().Bool("approve", false, approveUsage)
	cmd.RunE = withAgent(func(agent *hook.Agent) error {
		time.AfterFunc(hookDeadline, func() {
			say("no decision after %v, so the call is blocked", hookDeadline)
			os.Exit(2)
		})
		call, err := agent.ReadCall(os.Stdin)
		var answer hook.Answer
		if err == nil && call.NeedsDecision() {
			answer, err = answerCall(call, flags, *approve)
		}
		if err != nil {
			return fmt.Errorf("the call is blocked: %w", err)
		}
		_, err = os.Stdout.Write(call.Encode(answer))
		return err
	})
	cmd.AddCommand(newHookInstallCommand(), newHookUninstallCommand(), newHookTestCommand(), newHookExecCommand())
	return cmd
}

// withAgent adapts a command whose one argument is an agent's name.
func withAgent(run func(*hook.Agent) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			usage := fmt.Errorf("name one agent: %s; see %s --help", strings.Join(hook.Names(), ", "), cmd.CommandPath())
			return cmp.Or(mistypedSubcommand(cmd, args), usage)
		}
		agent, err := hook.Lookup(args[0])
		if err != nil {
			return cmp.Or(mistypedSubcommand(cmd, args), err)
		}
		return run(agent)
	}
}

func answerCall(call *hook.Call, flags *policyFlags, approve bool) (hook.Answer, error) {
	self, err := hook.Self()
	if err != nil {
		return hook.Answer{}, err
	}
	wrapper := []string{self, "hook", "exec"}
	if call.IsOver() {
		return call.Review(wrapper, flags.workspace), nil
	}
	judge := hook.Judge{Approve: approve}
	if hook.InsideJail() {
		judge.Session = call.Transient(flags.workspace)
	} else {
		judge.Wrapper = append(wrapper, flags.args()...)
		if judge.Session, err = call.Begin(flags.workspace); err != nil {
			return hook.Answer{}, err
		}
	}
	profile, err := sessionProfile(judge.Session, flags)
	if err != nil && judge.Wrapper == nil {
		// Inside, the user's profiles and trust records are out of sight.
		say("only the built-in rules apply: %v", err)
		profile, err = profiles.Builtin("dev")
	}
	if err != nil {
		return hook.Answer{}, err
	}
	judge.Policy, judge.Approval = profile.Policy, profile.Approval
	judge.RunsNothing = !slices.Contains(profile.Tools, "shell") && !slices.Contains(profile.Tools, "execute_code")
	if judge.Rules, err = profile.RuleSet(); err != nil {
		return hook.Answer{}, err
	}
	return judge.Decide(call)
}

// sessionProfile loads the profile for a session's workspace, wherever its
// commands have since gone.
func sessionProfile(session *hook.Session, flags *policyFlags) (*profiles.Profile, error) {
	options := flags.options("")
	options.Dir, options.Workspace = session.Workspace, session.Workspace
	profile, err := profiles.Load(options)
	if err != nil {
		return nil, err
	}
	profile.Policy.Files.Checkpoint = flags.agentsCheckpoint()
	// The agent runs jail outside the sandbox, so no command may replace it.
	self, err := hook.Self()
	if err != nil {
		return nil, err
	}
	real, err := filepath.EvalSymlinks(self)
	if err != nil {
		return nil, err
	}
	files := &profile.Policy.Files
	if len(files.Write) > 0 || paths.Within(self, session.Workspace) || paths.Within(real, session.Workspace) {
		files.Protect = append(files.Protect, self, real)
	}
	session.ProtectSettings(files)
	return profile, nil
}
