package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/ablate"
	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
	"github.com/jail/jail/profiles"
)

// armFlags are the flags of jail ablate run that shape its arms.
type armFlags struct {
	names, factors []string
	limits         *policyFlags
	maxTurns       int
	maxTime        time.Duration
	// defined are the arms that an experiment file describes.
	defined map[string]armTable
	// filesOfExperiment are the profiles that it names by path.
	filesOfExperiment []string
}

// load returns arms that differ only in their profiles' rights and the factors.
func (f *armFlags) load() ([]ablate.Arm, error) {
	common, err := f.commonLimits()
	if err != nil {
		return nil, err
	}
	var arms []ablate.Arm
	for _, name := range f.names {
		name = strings.TrimSpace(name)
		if name == "" {
			return nil, errors.New("--arms has an empty name; separate profiles with single commas")
		}
		table, defined := f.defined[name]
		profile, err := f.profile(cmp.Or(table.Profile, name))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(f.factors, "limits") {
			profile.Policy.Limits = common
		}
		label := strings.TrimSuffix(filepath.Base(profile.Name), ".toml")
		if defined {
			label = name
		}
		arms = append(arms, ablate.Arm{
			Name: label, Profile: profile, Prompt: strings.TrimSpace(table.Prompt),
			MaxTurns: cmp.Or(table.MaxTurns, f.maxTurns), MaxTime: cmp.Or(table.maxTime, f.maxTime),
		})
	}
	for _, factor := range f.factors {
		if err := applyFactor(arms, factor); err != nil {
			return nil, fmt.Errorf("--factor %s: %w", text.Quote(factor), err)
		}
	}
	return arms, nil
}

// codeOnly is the arm that has full-tool's sandbox, and execute_code as its only tool.
// It is no profile, so that a user's own profile can keep the name.
const codeOnly = "code-only"

// checkTrust asks of an experiment's profile what jail asks of a workspace's, wherever it
// lies: the user has not named it, and it could show the model any variable or file.
func (f *armFlags) checkTrust(path string) error {
	workspace, _ := jail.FindWorkspace("", nil)
	if !slices.Contains(f.filesOfExperiment, path) || paths.WithinAny(state.RealPath(path), []string{workspace, state.RealPath(state.Config(os.Getenv))}) {
		return nil
	}
	dir := filepath.Dir(path)
	options := profiles.Options{Name: path, Dir: dir, Workspace: dir, IgnoreWorkspaceFile: true}
	if _, err := profiles.Load(options); err != nil {
		return fmt.Errorf("%w\n  for an experiment's profile, give jail trust this too: --workspace %s", err, text.Quote(dir))
	}
	return nil
}

func (f *armFlags) profile(name string) (*profiles.Profile, error) {
	isCodeOnly := func(name string) bool {
		return strings.EqualFold(strings.NewReplacer("-", "", "_", "").Replace(name), "codeonly")
	}
	if !isCodeOnly(name) {
		profile, err := f.limits.load(name)
		if err != nil {
			return nil, err
		}
		return profile, f.checkTrust(name)
	}
	known, err := profiles.List(f.limits.options(""))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(known, func(p profiles.Summary) bool { return isCodeOnly(p.Name) }) {
		return f.limits.load(name)
	}
	profile, err := f.limits.load("full-tool")
	if err == nil {
		profile.Name, profile.Tools = codeOnly, []string{"execute_code"}
	}
	return profile, err
}

// commonLimits are those of every arm: the defaults, and the limit flags over them.
func (f *armFlags) commonLimits() (jail.Limits, error) {
	options := f.limits.options("full-tool")
	options.Overrides = slices.Concat([]profiles.Setting{
		{Key: "limits.timeout", Value: "30s"}, {Key: "limits.memory", Value: "2G"},
	}, options.Overrides)
	profile, err := profiles.Load(options)
	if err != nil {
		return jail.Limits{}, err
	}
	return profile.Policy.Limits, nil
}

func applyFactor(arms []ablate.Arm, factor string) (err error) {
	if factor == "limits" {
		return nil
	}
	topic, rest, _ := strings.Cut(factor, ":")
	name, value, ok := strings.Cut(rest, "=")
	if !ok || !slices.Contains([]string{"prompt", "turns", "time"}, topic) {
		return errors.New("want limits, prompt:ARM=FILE, turns:ARM=N or time:ARM=TIME")
	}
	i := slices.IndexFunc(arms, func(arm ablate.Arm) bool { return arm.Name == name })
	if i < 0 {
		return fmt.Errorf("%s is not one of --arms", text.Quote(name))
	}
	switch arm := &arms[i]; topic {
	case "prompt":
		arm.Prompt, err = readPrompt(value)
	case "turns":
		if arm.MaxTurns, err = strconv.Atoi(value); err != nil || arm.MaxTurns < 1 {
			return errors.New("want a number of turns above zero")
		}
	case "time":
		if arm.MaxTime, err = parseTime(value); err != nil || arm.MaxTime <= 0 {
			return errors.New("want a time such as 90s or 5m")
		}
	}
	return err
}

func readPrompt(path string) (string, error) {
	const maxPrompt = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	prompt, err := readText(file, maxPrompt)
	prompt = strings.TrimSpace(prompt)
	if err == nil && prompt == "" {
		err = errors.New("the file is empty")
	}
	return prompt, err
}

func parseShard(s string) (shard, shards int, err error) {
	i, n, _ := strings.Cut(s, "/")
	shard, _ = strconv.Atoi(i)
	shards, _ = strconv.Atoi(n)
	if shard < 1 || shard > shards {
		return 0, 0, fmt.Errorf("--shard is %s; want I/N with I from 1 to N, such as 1/4", text.Quote(s))
	}
	return shard, shards, nil
}

func parsePrice(s string) (*ablate.Price, error) {
	bad := fmt.Errorf("--price is %s; want dollars per million input, cached and output tokens, such as 3,0.30,15", text.Quote(s))
	var dollars []float64
	for field := range strings.SplitSeq(s, ",") {
		n, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(field), "$"), 64)
		if err != nil || !(n >= 0) || math.IsInf(n, 0) {
			return nil, bad
		}
		dollars = append(dollars, n)
	}
	if len(dollars) == 3 {
		dollars = append(dollars, 1.25*dollars[0]) // what those charge that count writes
	}
	if len(dollars) != 4 || dollars[1] > dollars[0] {
		return nil, bad
	}
	return &ablate.Price{Input: dollars[0], CachedInput: dollars[1], Output: dollars[2], CacheWrite: dollars[3]}, nil
}
