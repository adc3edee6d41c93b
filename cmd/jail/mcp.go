package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail/tools"
)

func init() { register("mcp", newMCPCommand) }

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve a profile's tools to an agent over MCP",
		Long: "Serve a profile's tools over the Model Context Protocol, on standard input and\n" +
			"output. All tools run in one sandbox, which the profile and flags describe. It is\n" +
			"named mcp in jail ps and jail log, and takes a checkpoint for jail undo.",
		Example: "  claude mcp add jail -- jail mcp -p execute-code",
		Args:    atMost(0),
	}
	var config tools.Config
	flags := addPolicyFlags(cmd)
	addSnippetFlags(cmd, &config)
	cmd.Flags().BoolVar(&config.Trace, "trace", false, "also tell the model of blocked file access")
	cmd.RunE = func(*cobra.Command, []string) error {
		profile, err := flags.load("")
		if err != nil {
			return err
		}
		if len(profile.Tools) == 0 {
			return fmt.Errorf("the profile %s offers no tools; choose another with -p, or set tools in it", text.Quote(profile.Name))
		}
		config.Policy, config.Tools, config.Approval = profile.Policy, profile.Tools, profile.Approval
		config.Name, config.Profile = "mcp", profile.Name
		config.Policy.Files.Checkpoint = flags.agentsCheckpoint()
		config.Warn = func(note string) { say("%s", note) }
		if config.Rules, err = profile.RuleSet(); err != nil {
			return err
		}
		return serveMCP(config)
	}
	return cmd
}

func serveMCP(config tools.Config) error {
	ctx, stop := interruptible()
	defer stop()
	// A client that goes away must not end jail before it has tidied up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The SDK makes much garbage on a tiny heap, and collecting it is most of a warm call.
	debug.SetGCPercent(400)
	box, err := tools.Open(config)
	if err != nil {
		return err
	}
	defer box.Close()
	context.AfterFunc(ctx, func() { box.Close() })
	if text.IsTerminal(os.Stdin) {
		say("waiting for an MCP client on standard input; name this command in your agent's settings")
	}
	err = box.Server(fullVersion()).Run(ctx, newMCPTransport())
	if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("the MCP session failed: %w", err)
}
