package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail/tools"
)

func init() { register("code", newCodeCommand) }

type codeOptions struct {
	config   tools.Config
	limits   *policyFlags
	language string
	code     string
	json     bool
}

func newCodeCommand() *cobra.Command {
	var o codeOptions
	cmd := &cobra.Command{
		Use:   "code [flags] (-c CODE | SCRIPT | -)",
		Short: "Run a Python, JavaScript or bash snippet with nothing else in reach",
		Long: "Run a snippet under the execute-code profile: in a scratch folder with only the\n" +
			"given files, with no network and no subprocesses, for 2 s and in 256M unless\n" +
			"raised. Prints its output and the value of its last expression.",
		Example: "  jail code --file sales.csv -c 'len(open(\"sales.csv\").readlines())'",
		RunE:    o.run,
	}
	o.limits = addLimitFlags(cmd)
	addSnippetFlags(cmd, &o.config)
	cmd.Flags().StringVar(&o.language, "lang", "", "the `LANGUAGE`: python (default), javascript or bash")
	cmd.Flags().StringVarP(&o.code, "code", "c", "", "the `CODE` to run")
	cmd.Flags().StringVar(&o.config.Keep, "keep", "", "copy the files and figures that the snippet made to `DIR`, replacing nothing")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the result as JSON")
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions([]string{"python", "javascript", "bash"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// addSnippetFlags adds the flags that jail code and jail mcp share.
func addSnippetFlags(cmd *cobra.Command, config *tools.Config) {
	cmd.Flags().StringArrayVar(&config.Files, "file", nil, "copy a file or folder at `PATH` into the scratch folder")
	cmd.Flags().StringSliceVar(&config.Imports, "allow-import", nil, "let snippets import only the `MODULE`s named (guidance, not a boundary)")
	config.MaxOutput = tools.DefaultMaxOutput
	cmd.Flags().Var((*sizeValue)(&config.MaxOutput), "max-output", "keep this many `BYTES` of each output stream")
}

func (o *codeOptions) run(cmd *cobra.Command, args []string) error {
	snippets := len(args)
	if cmd.Flags().Changed("code") {
		snippets++
	}
	if snippets != 1 {
		return errors.New("give the snippet once: -c CODE, a script's path, or - for standard input; see jail code --help")
	}
	stdin := os.Stdin
	if len(args) == 1 {
		if err := o.readScript(args[0]); err != nil {
			return err
		}
	}
	if slices.Equal(args, []string{"-"}) || text.IsTerminal(stdin) {
		stdin = nil
	}
	profile, err := o.limits.load("execute-code")
	if err != nil {
		return err
	}
	o.config.Policy = profile.Policy
	ctx, stop := interruptible()
	defer stop()
	result, err := tools.RunCode(ctx, o.config, o.language, o.code, stdin)
	if ctx.Err() != nil && result == nil {
		return exitError{code: exitInterrupted}
	}
	if err != nil {
		return err
	}
	if result.Reason == tools.ReasonCancelled {
		result.ExitCode = exitInterrupted
	}
	if err := o.print(result); err != nil || result.ExitCode == 0 {
		return err
	}
	return exitError{code: result.ExitCode}
}

func (o *codeOptions) readScript(path string) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return fmt.Errorf("cannot read %s: %w; to give the code itself, use -c", text.Quote(path), errors.Unwrap(err))
		}
		defer file.Close()
	}
	if o.code, err = readText(file, tools.MaxInput); err != nil {
		return fmt.Errorf("cannot run %s: %w", text.Quote(path), err)
	}
	o.language = cmp.Or(o.language, strings.TrimPrefix(filepath.Ext(path), "."))
	return nil
}

// readText reads a file as if it had been saved in UTF-8 with Unix line endings.
func readText(file *os.File, limit int64) (string, error) {
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if int64(len(content)) > limit {
		return "", fmt.Errorf("it is larger than %s", text.Size(limit))
	}
	decoded, _ := text.Decode(content)
	if !utf8.ValidString(decoded) || strings.Contains(decoded, "\x00") {
		return "", errors.New("it is not UTF-8 text; save it in that encoding")
	}
	return text.Unix(decoded), nil
}

func (o *codeOptions) print(result *tools.Result) error {
	if o.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	output := result.Stdout
	if result.Value != nil {
		if output != "" && !strings.HasSuffix(output, "\n") {
			output += "\n"
		}
		output += *result.Value + "\n"
	}
	_, err := os.Stdout.WriteString(output)
	os.Stderr.WriteString(result.Stderr)
	for _, line := range result.Remarks() {
		say("%s", line)
	}
	if len(result.Images) > 0 && o.config.Keep == "" {
		say("%s cannot be shown here\n  to keep figures as files: --keep DIR", text.Count(len(result.Images), "figure"))
	}
	return err
}
