package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jail/jail/ablate/report"
	"github.com/jail/jail/ablate/results"
	"github.com/jail/jail/internal/text"
)

type reportFlags struct {
	baseline, html, csv string
	json                bool
}

func newAblateReportCommand() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "report DIR|FILE...",
		Short: "Compare the arms of finished runs",
		Long: "Compare the arms of finished runs, and say which profile to use for which regime.\n" +
			"Results are folders of jail ablate run, JSON Lines or CSV. Each trial counts once.",
		Example: "  jail ablate report shard-1 shard-2 --baseline full-tool --html report.html",
		RunE:    func(_ *cobra.Command, paths []string) error { return flags.run(paths) },
	}
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "compare the other arms with `ARM` (default: every pair)")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print JSON in place of text")
	cmd.Flags().StringVar(&flags.html, "html", "", "also write a page with plots to `FILE`")
	cmd.Flags().StringVar(&flags.csv, "csv", "", "also write the merged trials to `FILE`")
	return cmd
}

func (f *reportFlags) run(paths []string) error {
	if len(paths) == 0 {
		return errors.New("name the results to report on: the --out folder of jail ablate run, or a file")
	}
	if f.html != "" && filepath.Clean(f.html) == filepath.Clean(f.csv) {
		return errors.New("--html and --csv name the same file; give each its own")
	}
	for _, output := range []string{f.html, f.csv} {
		if holdsResults(output, paths) {
			return fmt.Errorf("%s holds results, which the report would overwrite; name another file", text.Quote(output))
		}
	}
	// Nearly all of the heap is the records, which stay: do not let it double.
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	set, err := results.Load(paths...)
	if err != nil {
		return err
	}
	r, err := report.New(set, f.baseline)
	if err != nil {
		return err
	}
	if err := errors.Join(saveReport(f.html, r.WriteHTML), saveReport(f.csv, r.WriteCSV)); err != nil {
		return err
	}
	switch {
	case f.html == "-" || f.csv == "-":
		return nil
	case f.json:
		return r.WriteJSON(os.Stdout)
	}
	return r.WriteText(os.Stdout)
}

func holdsResults(output string, inputs []string) bool {
	existing, err := os.Stat(output)
	if err != nil || !existing.Mode().IsRegular() {
		return false
	}
	real, _ := filepath.EvalSymlinks(output)
	return filepath.Ext(real) == ".jsonl" || slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(info, existing)
	})
}

// saveReport writes to path, if there is one. "-" is standard output.
func saveReport(path string, write func(io.Writer) error) error {
	switch path {
	case "":
		return nil
	case "-":
		return write(os.Stdout)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}
