package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/hook"
	"github.com/jail/jail/internal/runlog"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

const projectUsage = "edit this project's settings, not the user's"

func newHookInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "install AGENT [flags]",
		Short:     "Add the hook to an agent's settings, with the given policy flags",
		Example:   "  jail hook install claude --allow-host api.example.com",
		ValidArgs: hook.Names(),
	}
	inProject := cmd.Flags().Bool("project", false, projectUsage)
	approve := cmd.Flags().Bool("approve", true, approveUsage)
	flags := addPolicyFlags(cmd)
	cmd.RunE = withAgent(func(agent *hook.Agent) error {
		// A mistake in the flags or rules would block every call.
		profile, err := flags.load("")
		if err != nil {
			return err
		}
		set, err := profile.RuleSet()
		if err != nil {
			return err
		}
		self, err := hook.Self()
		if err != nil {
			return err
		}
		if state.IsTemporaryBinary(self) {
			return errors.New("the hook must name jail's binary, and go run makes a temporary one; install jail first: CGO_ENABLED=0 go install ./cmd/jail")
		}
		settings, err := agentSettings(agent, *inProject)
		if err != nil {
			return err
		}
		command := append([]string{self, "hook", agent.Name}, flags.args()...)
		approves := *approve && agent.CanApprove()
		if approves {
			command = append(command, "--approve")
		}
		earlier, _ := settings.Installed()
		earlier = slices.DeleteFunc(earlier, func(arg string) bool { return arg == "--approve" })
		changed, err := settings.Install(command, append([]string{self, "hook", "exec"}, flags.args()...))
		if err != nil {
			return err
		}
		if changed {
			fmt.Printf("installed the hook in %s\n", text.Printable(settings.Path))
		} else {
			fmt.Printf("the hook is already in %s\n", text.Printable(settings.Path))
		}
		if len(earlier) > 0 && !slices.Equal(earlier, flags.args()) {
			say("it replaces the hook with these flags: %s", runlog.Spell(earlier, false))
		}
		profile.Policy.Files.Checkpoint = flags.agentsCheckpoint()
		if approves && profile.Approval != "always" && hook.IsClosed(profile.Policy) {
			say("%s will no longer ask before a command, unless a rule of yours or jail's says so\n"+
				"  each has a checkpoint for jail undo, which lacks the files that git ignores\n  to be asked as before: jail hook install %s --approve=false", agent.Title, agent.Name)
		}
		say("%s\n%s", agent.Next, set.Advice())
		return nil
	})
	return cmd
}

func newHookUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "uninstall AGENT [flags]",
		Short:     "Remove the hook from an agent's settings",
		ValidArgs: hook.Names(),
	}
	inProject := cmd.Flags().Bool("project", false, projectUsage)
	cmd.RunE = withAgent(func(agent *hook.Agent) error {
		settings, err := agentSettings(agent, *inProject)
		if err != nil {
			return err
		}
		changed, err := settings.Uninstall()
		if changed && err == nil {
			fmt.Printf("removed the hook from %s\n", text.Printable(settings.Path))
		} else if err == nil {
			fmt.Printf("the hook is not in %s\n", text.Printable(settings.Path))
		}
		return err
	})
	return cmd
}

func newHookTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test AGENT [flags]",
		Short: "Fire the installed hook with a forbidden and a harmless call",
		Long: "Fire the hook in the user's and this project's settings with a forbidden and a harmless call.\n" +
			"The exit status is 0 when it blocks the first and confines the second, and no setting or\n" +
			"other hook that jail can see keeps it from being in force; else 1.",
		ValidArgs: hook.Names(),
	}
	ignoreOthers := cmd.Flags().Bool("ignore-other-hooks", false, "take it that no other hook rewrites commands")
	cmd.RunE = withAgent(func(agent *hook.Agent) error { return tryHooks(agent, !*ignoreOthers) })
	return cmd
}

func tryHooks(agent *hook.Agent, withOtherHooks bool) error {
	here, err := syscall.Getwd()
	if err != nil {
		return err
	}
	// Outside a project, an empty folder stands in for one.
	dir, err := jail.FindWorkspace("", nil)
	obstacles := agent.Obstacles(here, cmp.Or(dir, here), withOtherHooks)
	if err != nil {
		if dir, err = os.MkdirTemp("", "jail-hook-test-"); err != nil {
			return err
		}
		defer os.Remove(dir)
	}
	tried, works := false, true
	for _, project := range []string{"", dir} {
		settings, err := agent.Settings(project)
		if err != nil {
			return err
		}
		findings, err := settings.Try(dir)
		if err != nil {
			return err
		}
		tried = tried || findings != nil
		works = printFindings(settings.Path, findings) && works
		if flags, isOld := settings.Installed(); isOld {
			if project != "" {
				flags = []string{"--project"} // its own flags are not trusted
			}
			fmt.Println("  note  an earlier jail installed it: it adds prompts, and a command that ran unconfined would go unnoticed")
			fmt.Printf("        to install the hook again: %s\n", runlog.Spell(append([]string{"jail", "hook", "install", agent.Name}, flags...), false))
		}
	}
	for _, obstacle := range obstacles {
		works = printFindings(obstacle.Where, []hook.Finding{obstacle}) && works
	}
	switch {
	case !tried:
		return exitError{1, fmt.Errorf("the hook is not installed for %s\n  to install it: jail hook install %s", agent.Title, agent.Name)}
	case !works:
		return exitError{1, errors.New("the hook does not work as it should")}
	}
	say("this test cannot see %s", agent.Unseen)
	return nil
}

func printFindings(path string, findings []hook.Finding) (allOK bool) {
	if findings != nil {
		fmt.Println(text.Printable(path))
	}
	allOK = true
	for _, finding := range findings {
		mark := "ok  "
		if !finding.OK {
			mark, allOK = "FAIL", false
		}
		fmt.Printf("  %s  %s\n", mark, finding.Text)
	}
	return allOK
}

func agentSettings(agent *hook.Agent, inProject bool) (hook.Settings, error) {
	if !inProject {
		return agent.Settings("")
	}
	workspace, err := jail.FindWorkspace("", nil)
	if err != nil {
		return hook.Settings{}, err
	}
	return agent.Settings(workspace)
}
