package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/jail/jail/ablate"
	"github.com/jail/jail/internal/text"
)

const experimentVersion = 1

// An experimentFile is an experiment as TOML. A key of type any stands for the
// flag of its name, which checks it.
type experimentFile struct {
	Version int                 `toml:"version"`
	Suites  []string            `toml:"suites"`
	Arms    []string            `toml:"arms"`
	Designs []string            `toml:"designs"`
	Out     string              `toml:"out"`
	Arm     map[string]armTable `toml:"arm"`
	Model   []modelTable        `toml:"model"`
	// OwnLimits is --factor limits.
	OwnLimits bool `toml:"own_limits"`

	Seeds    any `toml:"seeds"`
	Jobs     any `toml:"jobs"`
	Retries  any `toml:"retries"`
	MaxTurns any `toml:"max_turns"`
	MaxTime  any `toml:"max_time"`
	MaxCost  any `toml:"max_cost"`
	Timeout  any `toml:"timeout"`
	Memory   any `toml:"memory"`
	Pids     any `toml:"pids"`
	CPUs     any `toml:"cpus"`
	TmpSize  any `toml:"tmp_size"`
	Trace    any `toml:"trace"`
	Baseline any `toml:"baseline"`
	Margin   any `toml:"margin"`
}

func (x *experimentFile) flags() map[string]any {
	return map[string]any{
		"seeds": x.Seeds, "jobs": x.Jobs, "retries": x.Retries, "max-turns": x.MaxTurns, "max-time": x.MaxTime, "max-cost": x.MaxCost,
		"timeout": x.Timeout, "memory": x.Memory, "pids": x.Pids, "cpus": x.CPUs, "tmp-size": x.TmpSize, "trace": x.Trace,
		"baseline": x.Baseline, "margin": x.Margin,
	}
}

type armTable struct {
	Profile  string `toml:"profile"`
	Prompt   string `toml:"prompt"`
	MaxTurns int    `toml:"max_turns"`
	MaxTime  string `toml:"max_time"`
	maxTime  time.Duration
}

type modelTable struct {
	Agent       string         `toml:"agent"`
	Name        string         `toml:"name"`
	URL         string         `toml:"url"`
	KeyEnv      string         `toml:"key_env"`
	Price       []float64      `toml:"price"`
	System      string         `toml:"system"`
	MaxTokens   int            `toml:"max_tokens"`
	Temperature *float64       `toml:"temperature"`
	Request     map[string]any `toml:"request"`
	Omit        []string       `toml:"omit"`
}

func isExperimentFile(path string) bool {
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	return strings.EqualFold(filepath.Ext(path), ".toml") && !isFolder
}

func parseExperiment(path string) (*experimentFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := readText(file, 1<<20)
	if err != nil {
		return nil, err
	}
	var x experimentFile
	err = toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(&x)
	var unknown *toml.StrictMissingError
	var invalid *toml.DecodeError
	switch {
	case x.Version > experimentVersion:
		return nil, fmt.Errorf("it has version %d and this jail reads up to %d; upgrade jail", x.Version, experimentVersion)
	case errors.As(err, &unknown):
		line, _ := unknown.Errors[0].Position()
		return nil, fmt.Errorf("line %d: unknown key %s", line, strings.Join(unknown.Errors[0].Key(), "."))
	case errors.As(err, &invalid):
		line, _ := invalid.Position()
		if _, goType, found := strings.Cut(invalid.Error(), " of type "); found && valueKinds[goType] != "" {
			return nil, fmt.Errorf("line %d: want %s", line, valueKinds[goType])
		}
		return nil, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(invalid.Error(), "toml: "))
	case err == nil && x.Version < 1:
		return nil, fmt.Errorf("an experiment file starts with version = %d", experimentVersion)
	}
	return &x, err
}

// readFile fills in from an experiment file what the command line leaves unsaid,
// and returns the suites. The file's paths are relative to its folder.
func (f *ablateRunFlags) readFile(cmd *cobra.Command, path string, suites []string) ([]string, error) {
	x, err := parseExperiment(path)
	if err != nil {
		return nil, err
	}
	e, changed, dir := &f.experiment, cmd.Flags().Changed, filepath.Dir(path)
	flags := x.flags()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if flags[name] == nil || changed(name) {
			continue
		}
		if err := cmd.Flags().Set(name, fmt.Sprint(flags[name])); err != nil {
			key := strings.ReplaceAll(name, "-", "_")
			if want, known := valueKinds[cmd.Flags().Lookup(name).Value.Type()]; known {
				return nil, fmt.Errorf("%s is %v; want %s", key, flags[name], want)
			}
			return nil, fmt.Errorf("%s: %s", key, err.Error())
		}
	}
	if !changed("design") {
		e.Designs = x.Designs
	}
	if !changed("out") {
		e.Dir = beside(dir, cmp.Or(x.Out, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))+"-results"))
	}
	if len(suites) == 0 {
		for _, suite := range x.Suites {
			if kind, _, _ := strings.Cut(suite, ":"); kind != "builtin" {
				suite = beside(dir, suite)
			}
			suites = append(suites, suite)
		}
	}
	return suites, cmp.Or(f.arms.takeArms(x, dir, changed("arms")), f.takeModels(x.Model, changed))
}

// beside returns a path of a file in dir as the working folder sees it.
func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// takeArms takes the file's arms: those that it lists, else those that it describes.
func (f *armFlags) takeArms(x *experimentFile, dir string, named bool) error {
	profile := func(name string) string {
		if isProfileFile(name) {
			name, _ = filepath.Abs(beside(dir, name))
			f.filesOfExperiment = append(f.filesOfExperiment, name)
		}
		return name
	}
	described := slices.Sorted(maps.Keys(x.Arm))
	f.defined = map[string]armTable{}
	for _, name := range described {
		table := x.Arm[name]
		table.Profile = profile(table.Profile)
		table.maxTime, _ = parseTime(table.MaxTime)
		switch {
		case len(x.Arms) > 0 && !slices.Contains(x.Arms, name):
			return fmt.Errorf("arm.%s is not in arms; add it there", name)
		case table.MaxTurns < 0:
			return fmt.Errorf("arm.%s.max_turns must be above zero", name)
		case table.MaxTime != "" && table.maxTime <= 0:
			return fmt.Errorf(`arm.%s.max_time must be a time such as "90s" or "5m"`, name)
		}
		f.defined[name] = table
	}
	if x.OwnLimits {
		f.factors = append(f.factors, "limits")
	}
	if len(x.Arms) == 0 {
		x.Arms = described
	}
	if named || len(x.Arms) == 0 {
		return nil
	}
	f.names = nil
	for _, name := range x.Arms {
		if _, defined := f.defined[name]; !defined {
			name = profile(name)
		}
		f.names = append(f.names, name)
	}
	return nil
}

// takeModels takes the file's models. With --agent it takes only those that the flag
// names, and any other name there is an agent with no settings.
func (f *ablateRunFlags) takeModels(tables []modelTable, changed func(string) bool) error {
	e := &f.experiment
	wanted := slices.Clone(e.Agents)
	if !changed("agent") && len(tables) > 0 {
		e.Agents = nil
	}
	for i, table := range tables {
		m, err := table.model()
		if err != nil {
			return fmt.Errorf("model %d: %w", i+1, err)
		}
		name := cmp.Or(m.Name, m.Agent)
		if changed("agent") && !slices.Contains(wanted, name) {
			continue
		}
		if changed("price") {
			m.Price = nil
		}
		if changed("temperature") {
			m.Temperature = nil
		}
		if changed("max-tokens") {
			m.MaxTokens = 0
		}
		e.Agents = slices.DeleteFunc(e.Agents, func(agent string) bool { return agent == name })
		e.Models = append(e.Models, m)
	}
	return nil
}

func (t modelTable) model() (m ablate.Model, err error) {
	m = ablate.Model{
		Agent: t.Agent, Name: t.Name, URL: t.URL, KeyVariable: t.KeyEnv,
		MaxTokens: t.MaxTokens, Temperature: t.Temperature, System: strings.TrimSpace(t.System), Request: t.Request, Omit: t.Omit,
	}
	switch {
	case t.Agent == "":
		return m, errors.New(`it needs an agent, such as agent = "openai:MODEL"`)
	case t.MaxTokens < 0:
		return m, errors.New("max_tokens must be above zero")
	case t.Temperature != nil && !(*t.Temperature >= 0 && *t.Temperature <= 10):
		return m, errors.New("temperature must be from 0 to 10")
	case strings.ContainsAny(t.KeyEnv, "-$= "):
		return m, errors.New("key_env is the name of the variable that holds the key, such as OPENAI_API_KEY")
	case t.Price == nil:
		return m, nil
	}
	dollars := strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Price), "[]"), " ", ",")
	if m.Price, err = parsePrice(dollars); err != nil {
		return m, fmt.Errorf("price is %s; want dollars per million input, cached and output tokens, such as [3, 0.30, 15]", text.Quote(dollars))
	}
	return m, nil
}

// checkKeys lets a file, which may be anyone's, choose both a variable and where it goes
// only if the command line repeats that.
func (f *ablateRunFlags) checkKeys() error {
	for _, m := range f.experiment.Models {
		if m.URL == "" || m.KeyVariable == "" {
			continue
		}
		if consent := keyConsent(m); !slices.Contains(f.sendKeys, consent) {
			return fmt.Errorf("the experiment file would send your %s to %s, so nothing was run\n  to allow it: --send-key %s",
				text.Printable(m.KeyVariable), text.Quote(m.URL), text.Quote(consent))
		}
	}
	return nil
}

// keyConsent is the value of --send-key that a model needs. A bare host means HTTPS.
func keyConsent(m ablate.Model) string {
	target := m.URL
	if address, err := url.Parse(m.URL); err == nil && address.Host != "" {
		target = strings.TrimPrefix(address.Scheme+"://"+address.Host, "https://")
	}
	return m.KeyVariable + "=" + target
}
