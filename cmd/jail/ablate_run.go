package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/jail/jail/ablate"
	"github.com/jail/jail/ablate/results"
	"github.com/jail/jail/ablate/tasks"
	"github.com/jail/jail/internal/text"
)

// paidResults is the folder of results that are too dear to throw away.
const paidResults = "ablation"

type ablateRunFlags struct {
	experiment   ablate.Experiment
	arms         armFlags
	shard, price string
	temperature  float64
	dryRun       bool
	sendKeys     []string
	report       reportFlags
}

func newAblateRunCommand() *cobra.Command {
	var f ablateRunFlags
	cmd := &cobra.Command{
		Use:   "run [EXPERIMENT.toml] [SUITE...]",
		Short: "Run each task under each arm, and print the report",
		Long: "Run each task under each arm, and print the report. With no arguments, replay the\n" +
			"built-in suite offline. Run the same command again to resume a run.\n" +
			"Flags and suites on the command line replace those of an experiment file.",
		Example: "  jail ablate run --agent openai:MODEL --design single-shot,reflect --out results\n  jail ablate run experiment.toml --dry-run",
		RunE:    f.run,
	}
	e, flags := &f.experiment, cmd.Flags()
	flags.StringSliceVar(&f.arms.names, "arms", []string{"execute-code", "full-tool"}, "the `PROFILES` to compare")
	flags.StringSliceVar(&e.Agents, "agent", []string{results.Replay}, "`AGENTS`: replay, openai:MODEL, responses:MODEL, anthropic:MODEL, claude[:MODEL], codex[:MODEL]")
	flags.StringSliceVar(&e.Designs, "design", nil, "`DESIGNS` of the agents on an API: single-shot, reflect, fenced (default reflect)")
	flags.IntVar(&e.Seeds, "seeds", 0, "run each trial `N` times (default 3; 1 for replay)")
	flags.IntVar(&e.Jobs, "jobs", runtime.GOMAXPROCS(0), "run `N` trials at once")
	flags.StringVar(&e.Dir, "out", "", "keep results in `DIR` (default ./"+paidResults+"; replay keeps none)")
	flags.StringVar(&f.shard, "shard", "", "run only part `I/N` of the trials, from 1/N to N/N")
	flags.StringArrayVar(&f.arms.factors, "factor", nil, "let arms differ in a `FACTOR`: limits, prompt:ARM=FILE, turns:ARM=N, time:ARM=TIME")
	flags.IntVar(&f.arms.maxTurns, "max-turns", ablate.DefaultMaxTurns, "end a trial after `N` replies of the model")
	flags.Var((*timeValue)(&f.arms.maxTime), "max-time", "end a trial after this `TIME` (default: the task's, else 10m)")
	flags.Float64Var(&e.MaxCost, "max-cost", 0, "stop the run at this many `DOLLARS`; needs --price")
	flags.StringVar(&f.price, "price", "", "dollars per million tokens: `INPUT,CACHED,OUTPUT`[,CACHE_WRITE]")
	flags.IntVar(&e.Retries, "retries", 8, "send a failed request again up to `N` times")
	flags.IntVar(&e.MaxTokens, "max-tokens", 0, "at most `N` tokens a reply, for the agents on an API")
	flags.Float64Var(&f.temperature, "temperature", 0, "the sampling temperature `T`, for the agents on an API")
	flags.BoolVar(&e.Trace, "trace", false, "also count blocked file access; slows the tools")
	flags.StringArrayVar(&f.sendKeys, "send-key", nil, "let an experiment file send a variable to a host as its key: `NAME=HOST`")
	flags.BoolVar(&f.dryRun, "dry-run", false, "count the trials, say what effect they could show, and run none")
	f.report.addAnalysis(cmd)
	f.arms.limits = addLimitFlags(cmd)
	return cmd
}

func (f *ablateRunFlags) run(cmd *cobra.Command, suites []string) error {
	e := &f.experiment
	if err := f.complete(cmd, suites); err != nil {
		return err
	}
	if name := f.report.baseline; name != "" && !slices.ContainsFunc(e.Arms, func(arm ablate.Arm) bool { return arm.Name == name }) {
		return fmt.Errorf("the baseline %s is not one of the arms", text.Quote(name))
	}
	if f.dryRun {
		return f.preview()
	}
	if err := f.checkKeys(); err != nil {
		return err
	}
	e.Analysis = results.Analysis{Margin: new(f.report.margin / 100), Baseline: f.report.baseline}
	removeTemp, err := ownTemp()
	if err != nil {
		return err
	}
	defer removeTemp()
	kept := e.Dir != "" || e.Shards > 0 || !slices.Equal(e.Agents, []string{results.Replay})
	e.Dir = cmp.Or(e.Dir, paidResults)
	if !kept {
		e.Dir = filepath.Join(os.TempDir(), "results")
	}
	ctx, stop := interruptible()
	defer stop()
	if text.IsTerminal(os.Stderr) {
		e.Progress = progressLine(time.Now())
	}
	e.Version, e.Warn = buildVersion(), func(words string) {
		if e.Progress != nil {
			os.Stderr.WriteString("\r\x1b[K")
		}
		say("%s", words)
	}
	summary, err := ablate.Run(ctx, *e)
	if e.Progress != nil {
		os.Stderr.WriteString("\r\x1b[K")
	}
	switch {
	case summary.Total == 0 && err != nil:
		return err
	case ctx.Err() != nil:
		return exitError{exitInterrupted, fmt.Errorf("interrupted%s", f.howToResume(summary, kept, err))}
	}
	return f.conclude(summary, kept, err)
}

// complete fills in what the flags do not set directly.
func (f *ablateRunFlags) complete(cmd *cobra.Command, suites []string) (err error) {
	e, changed := &f.experiment, cmd.Flags().Changed
	if i := slices.IndexFunc(suites, isExperimentFile); i >= 0 {
		path := suites[i]
		if suites, err = f.readFile(cmd, path, slices.Delete(suites, i, i+1)); err != nil {
			return fmt.Errorf("%s: %s", text.Quote(path), text.Printable(text.WithoutPath(err).Error()))
		}
	}
	for name, positive := range map[string]bool{
		"seeds": e.Seeds > 0, "jobs": e.Jobs > 0, "max-turns": f.arms.maxTurns > 0, "max-time": f.arms.maxTime > 0, "max-cost": e.MaxCost > 0,
	} {
		if changed(name) && !positive {
			return errors.New("--seeds, --jobs, --max-turns, --max-time and --max-cost must be above zero")
		}
	}
	if err := f.report.checkMargin(); err != nil {
		return err
	}
	if changed("temperature") {
		e.Temperature = &f.temperature
		if !(f.temperature >= 0 && f.temperature <= 10) {
			return errors.New("--temperature must be from 0 to 10")
		}
	}
	if changed("shard") {
		if e.Shard, e.Shards, err = parseShard(f.shard); err != nil {
			return err
		}
	}
	if changed("price") {
		if e.Price, err = parsePrice(f.price); err != nil {
			return err
		}
	}
	if e.Arms, err = f.arms.load(); err != nil {
		return err
	}
	e.Tasks, err = tasks.LoadNoting(noteOnTasks, suites...)
	return err
}

// conclude prints the report of what has a verdict, and says what has none.
func (f *ablateRunFlags) conclude(s ablate.Summary, kept bool, stopped error) error {
	if s.Left() < s.Total {
		if err := f.report.run([]string{f.experiment.Dir}); err != nil {
			return err
		}
	}
	if kept {
		say("ran %s, and %d had been run before; the results are in %s",
			text.Count(s.Passed+s.Failed, "trial"), s.Resumed, text.Quote(f.experiment.Dir))
	}
	if stopped == nil && s.Errors > 0 {
		stopped = fmt.Errorf("%s could not be run; the last: %s", text.Count(s.Errors, "trial"), s.LastError)
	}
	if stopped != nil {
		return exitError{1, fmt.Errorf("%w%s", stopped, f.howToResume(s, kept, stopped))}
	}
	return nil
}

func (f *ablateRunFlags) howToResume(s ablate.Summary, kept bool, stopped error) string {
	if !kept || s.Left() == 0 {
		return ""
	}
	how := "run the command again"
	if errors.Is(stopped, ablate.ErrMaxCost) {
		how += fmt.Sprintf(" with a --max-cost above the $%.2f spent", s.Cost)
	}
	return fmt.Sprintf("\n  %d of %s left; to resume, %s", s.Left(), text.Count(s.Total, "trial"), how)
}

// buildVersion adds the commit to the version of a build that has no release's.
func buildVersion() string {
	words := fullVersion()
	if info, ok := debug.ReadBuildInfo(); ok && words == "devel" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				words += fmt.Sprintf(" %.12s", setting.Value)
			}
		}
	}
	return words
}

// progressLine redraws one line, short enough not to wrap.
func progressLine(started time.Time) func(ablate.Summary) {
	return func(s ablate.Summary) {
		ran := s.Passed + s.Failed + s.Errors
		line := fmt.Sprintf("jail: %d/%d trials, %d passed", s.Resumed+ran, s.Total, s.Passed)
		if s.Errors > 0 {
			line += ", " + text.Count(s.Errors, "error")
		}
		if s.Cost > 0 {
			line += fmt.Sprintf(", $%.2f", s.Cost)
		}
		if ran > 0 {
			left := time.Since(started) / time.Duration(ran) * time.Duration(s.Left()-s.Errors)
			line += fmt.Sprintf(", %v left", left.Round(time.Second))
		}
		os.Stderr.WriteString("\r" + line + "\x1b[K")
	}
}
