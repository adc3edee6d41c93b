package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/runner"
	"github.com/jail/jail/internal/serve"
)

func init() { register("serve", newServeCommand) }

type serveOptions struct {
	policy     *policyFlags
	config     runner.Config
	useScratch bool
	scratch    serve.Scratch
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Hold a sandbox open for a program, such as the Python package",
		Long: "Open a sandbox, and run commands and snippets in it for the program that started\n" +
			"jail, until that hangs up or ends. Standard input is one end of a socket pair.\n" +
			"The manual's page on jail serve has the protocol.",
		Example: "  python3 -c 'import jail_sandbox; print(jail_sandbox.Sandbox().run(\"ls\").stdout)'",
		Args:    atMost(0),
		RunE:    func(*cobra.Command, []string) error { return o.run() },
	}
	o.policy = addPolicyFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.config.Trace, "trace", false, "also record blocked file access")
	o.config.MaxOutput = serve.DefaultMaxOutput
	flags.Var((*sizeValue)(&o.config.MaxOutput), "max-output", "keep this many `BYTES` of each output stream")
	flags.BoolVar(&o.useScratch, "scratch", false, "work in an empty folder that is removed afterwards")
	flags.StringArrayVar(&o.scratch.Aliases, "alias", nil, "also mount the scratch folder at `PATH`, such as /app")
	flags.StringArrayVar(&o.scratch.Folders, "folder", nil, "make `PATH`, such as /data, a further scratch folder")
	return cmd
}

func (o *serveOptions) run() (err error) {
	if o.useScratch && o.policy.workspace != "" {
		return errors.New("--scratch takes the place of the workspace; leave out one of the two")
	}
	if !o.useScratch && len(o.scratch.Aliases)+len(o.scratch.Folders) > 0 {
		return errors.New("--alias and --folder need --scratch")
	}
	client, err := serve.TakeClient()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	o.policy.ignoreFile = o.policy.ignoreFile || o.useScratch
	profile, err := o.policy.load("")
	if err != nil {
		return err
	}
	o.config.Policy, o.config.Dir = profile.Policy, o.policy.workspace
	if o.useScratch {
		defer func() { err = errors.Join(err, o.scratch.Remove()) }()
		if err := o.scratch.Make(&o.config.Policy.Files); err != nil {
			return err
		}
		o.config.Dir = o.config.Policy.Files.Workspace
	}
	origin := func(key, value string) string {
		if key == "files.aliases" {
			return "--alias or --folder"
		}
		return profile.Origin(key, value)
	}
	return runOptions{origin: origin}.withOrigin(serve.Serve(ctx, client, o.config, o.useScratch))
}
