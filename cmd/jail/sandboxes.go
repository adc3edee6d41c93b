package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/hook"
	"github.com/jail/jail/internal/named"
	"github.com/jail/jail/internal/text"
)

func init() {
	register("ps", newPsCommand)
	register("stop", newStopCommand)
	register("allow", newAllowCommand)
	register(named.Subcommand, func() *cobra.Command {
		return &cobra.Command{
			Use: named.Subcommand + " NAME", Hidden: true, Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error { return named.Supervise(args[0]) },
		}
	})
}

// workspaceFlag adds --workspace, and returns what finds the workspace's real path.
func workspaceFlag(cmd *cobra.Command) func() (string, error) {
	var given string
	cmd.Flags().Var(pathValue{&given, false}, "workspace", workspaceUsage)
	return func() (string, error) { return realWorkspace(given) }
}

func newPsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ps [flags]", Short: "List the named sandboxes that run", Args: atMost(0), Example: "  jail ps --all"}
	asJSON := cmd.Flags().Bool("json", false, "print the list as JSON")
	everywhere := cmd.Flags().Bool("all", false, "list those of every workspace")
	findWorkspace := workspaceFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		workspace := ""
		if !*everywhere {
			if workspace, err = findWorkspace(); err != nil {
				return err
			}
		}
		running, err := named.List(workspace)
		if *asJSON {
			return errors.Join(err, writeIndentedJSON(os.Stdout, map[string]any{"version": 1, "sandboxes": append([]named.Info{}, running...)}))
		}
		if len(running) == 0 && err == nil {
			say("no named sandbox runs here")
			return nil
		}
		fmt.Print(listSandboxes(running, *everywhere))
		return err
	}
	return cmd
}

func listSandboxes(running []named.Info, withWorkspace bool) string {
	var table text.Table
	add := func(cells ...string) {
		if !withWorkspace {
			cells = slices.Delete(cells, 1, 2)
		}
		table.Add(cells...)
	}
	add("NAME", "WORKSPACE", "PROFILE", "PID", "AGE", "RUNNING")
	for _, info := range running {
		doing := strings.Join(info.Commands, "; ")
		if doing == "" {
			doing = map[bool]string{true: "(in the background)", false: "(nothing)"}[info.Background]
		}
		add(info.Name, info.Workspace, info.Profile, strconv.Itoa(info.Pid), max(0, time.Since(info.Started)).Round(time.Second).String(), fmt.Sprintf("%.200s", doing))
	}
	return table.String()
}

func newStopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop [flags] [NAME...]", Short: "End named sandboxes, and all that runs in them", Example: "  jail stop dev\n  jail stop --all"}
	all := cmd.Flags().Bool("all", false, "end all of this workspace's")
	findWorkspace := workspaceFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("name a sandbox, or give --all; jail ps lists them")
		}
		workspace, err := findWorkspace()
		if err != nil {
			return err
		}
		if *all {
			names, err = namesIn(workspace)
		}
		for _, name := range names {
			err = errors.Join(err, stop(workspace, name))
		}
		return err
	}
	return cmd
}

func namesIn(workspace string) (names []string, err error) {
	running, err := named.List(workspace)
	for _, info := range running {
		names = append(names, info.Name)
	}
	return names, err
}

// warnIfRunning is for settings that a sandbox which already runs may not have. An empty name means any.
func warnIfRunning(workspace, name string) {
	workspace, err := realWorkspace(workspace)
	if err != nil {
		return
	}
	running, _ := namesIn(workspace) // it is only a warning
	for _, other := range running {
		if name == "" || name == other {
			say("the sandbox %s keeps the settings that it started with, until: jail stop %[1]s", other)
		}
	}
}

func stop(workspace, name string) error {
	place, err := placeOf(workspace, name)
	if err != nil {
		return err
	}
	result, err := place.Stop()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	say("%s", strings.Join(result.Notes, "\n"))
	say("%s", summarize(result, false, true))
	return nil
}

func newAllowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "allow [flags] HOST[:PORT]...", Short: "Open a host in a named sandbox that runs",
		Example: "  jail allow api.example.com\n  jail allow --name dev localhost:5432",
	}
	name := cmd.Flags().String("name", "", "the sandbox's `NAME`, where the workspace has several")
	findWorkspace := workspaceFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, hosts []string) error {
		if len(hosts) == 0 {
			return errors.New("which host? For example: jail allow api.example.com")
		}
		if hook.InsideJail() {
			return errors.New("jail allow works only from outside the sandbox; ask whoever started it")
		}
		workspace, err := findWorkspace()
		if err == nil && *name == "" {
			*name, err = onlyName(workspace)
		}
		if err != nil {
			return err
		}
		place, err := placeOf(workspace, *name)
		for _, host := range hosts {
			if err == nil {
				err = place.Allow(host)
			}
			if err == nil {
				say("%s can now reach %s", place.Name, text.Quote(host))
			}
		}
		return err
	}
	return cmd
}

func onlyName(workspace string) (string, error) {
	names, err := namesIn(workspace)
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("no named sandbox runs in this workspace; for a single run, use jail run --allow-host")
	case len(names) > 1:
		return "", fmt.Errorf("several sandboxes run here: %s; choose one with --name", strings.Join(names, ", "))
	}
	return names[0], nil
}
