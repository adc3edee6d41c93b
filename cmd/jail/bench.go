package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/bench"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

func init() { register("bench", newBenchCommand) }

var benchFormats = []string{"text", "json", "benchstat", "markdown"}

type benchOptions struct {
	bench.Options
	format, profile string
	json, quiet     bool
}

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench [flags] [-- COMMAND [ARG...]]",
		Short: "Measure what the sandbox costs on this host",
		Long: "Measure what each layer and profile costs, at start-up and after it, and race the\n" +
			"other sandboxes on PATH. All of that runs in a throwaway home and workspace.\n\n" +
			"With a command, time that in the working folder instead. It runs at least seven\n" +
			"times inside the sandbox and as often OUTSIDE it, so give only one that you trust.",
		Example: "  jail bench\n" +
			"  jail bench --only layers --format benchstat > before.txt\n" +
			"  jail bench -- make test",
		DisableFlagsInUseLine: true,
	}
	var o benchOptions
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&o.json, "json", false, "the same as --format json")
	flags.StringVar(&o.format, "format", "text", "print as `FORMAT`: "+strings.Join(benchFormats, ", "))
	flags.StringSliceVar(&o.Only, "only", nil, "measure only these `PARTS`: "+strings.Join(bench.Parts(), ", "))
	o.Time = 24 * time.Second
	flags.Var((*timeValue)(&o.Time), "time", "how long to measure, such as 30s or 2m; longer gives narrower intervals")
	flags.StringVarP(&o.profile, "profile", "p", "", "run the command under this profile, by `NAME` or file")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "show no progress")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(benchFormats, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions(bench.Parts(), cobra.ShellCompDirectiveNoFileComp))
	cmd.Args = func(cmd *cobra.Command, args []string) error { return o.check(args, cmd.ArgsLenAtDash() == 0) }
	cmd.RunE = func(_ *cobra.Command, args []string) error { return o.run(args) }
	cmd.AddCommand(&cobra.Command{
		Use: "launch FILE COMMAND", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			command, err := bench.Launch(args[0], args[1:])
			if err != nil {
				return err
			}
			if command.Host.Seccomp && command.Host.Landlock > 0 {
				return runCommand(command, runOptions{})
			}
			// Telling and logging which layers a row leaves out would count against that row.
			command.Stdin, command.Stdout, command.Stderr, command.Foreground = os.Stdin, os.Stdout, os.Stderr, true
			if err := command.Start(); err != nil {
				return exitError{command.Result.ExitCode, err}
			}
			_ = command.Wait() // the result says it all
			return exitError{code: command.Result.ExitCode}
		},
	}, &cobra.Command{
		Use: "exec PROGRAM", Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return runUnconfined(args[0]) },
	}, &cobra.Command{
		Use: "plan PROGRAM", Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			profile, err := new(policyFlags).load("")
			if err == nil { // a run does not probe the host either
				everything := jail.Host{UserNamespaces: true, FreshProc: true, Landlock: math.MaxInt, Seccomp: true, SeccompListener: true}
				_, err = everything.Resolve(profile.Policy, "", nil)
			}
			return cmp.Or(err, runUnconfined(args[0]))
		},
	}, &cobra.Command{
		Use: "work PROGRAM", Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return bench.Work(os.Stdout, args[0]) },
	})
	return cmd
}

// runUnconfined does the least that starts a program and waits for it.
func runUnconfined(program string) error {
	pid, err := syscall.ForkExec(program, []string{program}, &syscall.ProcAttr{Env: os.Environ()})
	if err == nil {
		spawn.Reap(pid)
	}
	return err
}

func (o benchOptions) check(command []string, afterDashes bool) error {
	switch {
	case !slices.Contains(benchFormats, o.format):
		return fmt.Errorf("--format %q: choose from %s", o.format, strings.Join(benchFormats, ", "))
	case o.Time <= 0:
		return errors.New("--time must be above zero, such as 30s")
	case len(command) > 0 && !afterDashes:
		return fmt.Errorf("unexpected %q; a command to time goes after --, and also runs outside the sandbox", command[0])
	case len(command) > 0 && len(o.Only) > 0:
		return errors.New("--only does not apply to a command; leave one of them out")
	case len(command) == 0 && o.profile != "", len(command) == 0 && afterDashes:
		return errors.New("which command? For example: jail bench -p dev -- make test")
	}
	return nil
}

func (o benchOptions) run(command []string) (err error) {
	if o.Jail, err = ownBinary(); err != nil {
		return err
	}
	o.Version = fullVersion()
	ctx, stop := interruptible()
	defer stop()
	progress := benchProgress{live: text.IsTerminal(os.Stderr), start: time.Now()}
	if !o.quiet {
		o.Progress = progress.show
	}
	o.Warn = func(note string) { progress.clear(); say("%s", note) }
	report, err := o.measure(ctx, command)
	progress.clear()
	switch {
	case ctx.Err() != nil:
		return exitError{exitInterrupted, errors.New("interrupted")}
	case err != nil:
		return err
	}
	return o.print(report)
}

func (o benchOptions) measure(ctx context.Context, command []string) (*bench.Report, error) {
	if len(command) == 0 {
		return bench.Run(ctx, o.Options)
	}
	profile, err := (&policyFlags{profile: o.profile}).load("")
	if err != nil {
		return nil, err
	}
	if !o.quiet {
		say("the command runs in turns under the %s profile and outside any sandbox", profile.Name)
	}
	return bench.RunCommand(ctx, o.Options, profile.Policy, command)
}

func (o benchOptions) print(report *bench.Report) (err error) {
	switch {
	case o.json || o.format == "json":
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	case o.format == "benchstat":
		_, err = fmt.Print(report.Benchstat())
	case o.format == "markdown":
		_, err = fmt.Print(report.Markdown())
	default:
		_, err = fmt.Print(report.Text(text.IsTerminal(os.Stdout)))
	}
	return err
}

// benchProgress keeps one line up to date at a terminal. Elsewhere it says a line for
// each part.
type benchProgress struct {
	live, shown bool
	start       time.Time
}

func (p *benchProgress) show(what string, rounds int) {
	if p.live {
		fmt.Fprintf(os.Stderr, "\r\x1b[Kjail: measuring %s: round %d, %.0f s", what, rounds+1, time.Since(p.start).Seconds())
		p.shown = true
	} else if rounds == 0 {
		say("measuring %s", what)
	}
}

func (p *benchProgress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.shown = false
}
