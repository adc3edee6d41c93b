package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail"
)

const (
	savedVersion = 1
	toForget     = "to forget the saved flags: jail run --forget"
)

// takeSaved lists the commands that use saved flags. An agent's hook and tools have
// their own, so that what the user allows one command does not reach the agent.
var takeSaved = []string{"run", "shell", "why", "show"}

// alwaysSaved lists the flags that only tighten, and so hold under any profile.
var alwaysSaved = []string{"hide", "protect", "deny-host", "deny-syscall"}

// A savedFile is what --save keeps for a workspace.
type savedFile struct {
	Version    int    `json:"version"`
	Workspace  string `json:"workspace"`
	Profile    string `json:"profile,omitempty"`
	IgnoreFile bool   `json:"ignore_jail_toml,omitempty"`
	// Flags holds each flag's name and value.
	Flags [][2]string `json:"flags"`
}

// savedDir is where the files are, or "" without a home. No sandbox sees it.
func savedDir() string {
	if dir := state.State(os.Getenv); dir != "" {
		return dir + "/saved"
	}
	return ""
}

// savedPath returns the workspace, and the file of its saved flags.
func (f *policyFlags) savedPath() (workspace, path string, err error) {
	if savedDir() == "" {
		return "", "", errors.New("there is no folder for saved flags; set HOME or XDG_STATE_HOME")
	}
	workspace, err = realWorkspace(f.workspace)
	return workspace, filepath.Join(savedDir(), state.Key(workspace)+".json"), err
}

// withSaved returns the flags with the workspace's saved ones before them.
func (f *policyFlags) withSaved() (*policyFlags, error) {
	if !f.takesSaved || !paths.Exists(savedDir()) {
		return f, nil
	}
	workspace, path, err := f.savedPath()
	if err != nil {
		return f, nil //nolint:nilerr // a profile may need no workspace
	}
	if _, err := os.Lstat(path); errors.Is(err, os.ErrPermission) { // they may hide something
		return nil, fmt.Errorf("cannot use the saved flags in %s: %w", text.Quote(savedDir()), text.WithoutPath(err))
	}
	if f.inherited, err = savedAround(workspace); err != nil || !paths.Exists(path) {
		return f, err
	}
	saved, err := readSaved(path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the saved flags in %s: %w\n%s", text.Quote(path), err, toForget)
	}
	// What was opened for one profile must not loosen another.
	if f.profile != "" && f.profile != saved.profile {
		saved = &policyFlags{given: slices.DeleteFunc(saved.given, func(g givenFlag) bool { return !slices.Contains(alwaysSaved, g.name) })}
	}
	saved.given = slices.DeleteFunc(saved.given, func(g givenFlag) bool { return slices.ContainsFunc(f.given, g.yieldsTo) })
	return &policyFlags{
		profile: cmp.Or(f.profile, saved.profile), workspace: f.workspace, ignoreFile: f.ignoreFile || saved.ignoreFile,
		given: slices.Concat(saved.given, f.given), saved: saved, inherited: f.inherited,
	}, nil
}

// savedAround returns the restrictions that were saved for the other folders around the working
// folder. A command can change which of them is the workspace, with git init.
func savedAround(workspace string) (kept []givenFlag, err error) {
	start := state.RealPath(".")
	if !paths.Within(start, workspace) {
		start = workspace
	}
	for dir := start; dir != "/"; dir = filepath.Dir(dir) {
		path := filepath.Join(savedDir(), state.Key(dir)+".json")
		if dir == workspace || !paths.Exists(path) {
			continue
		}
		saved, err := readSaved(path)
		if err != nil {
			return nil, fmt.Errorf("cannot use the saved flags in %s: %w\n%s --workspace %s", text.Quote(path), err, toForget, text.Quote(dir))
		}
		for _, g := range saved.given {
			coversAll := g.arg == "PATH" && paths.Within(workspace, state.RealPath(g.value))
			if slices.Contains(alwaysSaved, g.name) && !coversAll {
				kept = append(kept, g)
			}
		}
	}
	return kept, nil
}

// yieldsTo reports whether a flag on the command line takes this saved one's place.
func (g givenFlag) yieldsTo(typed givenFlag) bool {
	if typed.name == "net" && typed.value == "none" {
		return opensNetwork(g.key)
	}
	single := g.arg == "" || g.name == "net" || strings.HasPrefix(g.key, "limits.")
	replaced := single || g.value == typed.value
	return g.name == typed.name && replaced
}

func opensNetwork(key string) bool {
	ofNetwork := key == "secrets" || strings.HasPrefix(key, "network.")
	return ofNetwork && key != "network.deny"
}

func readSaved(path string) (*policyFlags, error) {
	if err := refuseWritable(path); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, text.WithoutPath(err)
	}
	var file savedFile
	err = json.Unmarshal(content, &file)
	if file.Version > savedVersion {
		return nil, fmt.Errorf("a newer jail wrote them (version %d)", file.Version)
	}
	if err != nil || file.Version != savedVersion {
		return nil, errors.New("the file is damaged")
	}
	saved := &policyFlags{profile: file.Profile, ignoreFile: file.IgnoreFile}
	specs := slices.Concat(accessFlags, limitFlags)
	for _, flag := range file.Flags {
		i := slices.IndexFunc(specs, func(spec flagSpec) bool { return spec.name == flag[0] })
		if i < 0 {
			return nil, fmt.Errorf("this jail has no flag --%s", text.Printable(flag[0]))
		}
		saved.given = append(saved.given, givenFlag{&specs[i], flag[1], true})
	}
	return saved, nil
}

// refuseWritable refuses a file in a folder that a grant has opened by name.
func refuseWritable(path string) error {
	if dir := state.ReadWritten(os.Getenv).Shaped(path); dir != "" {
		return fmt.Errorf("an earlier command could write in %s", text.Quote(dir))
	}
	return nil
}

// save keeps the flags for the workspace, in place of those saved before.
func (f *policyFlags) save(policy jail.Policy) error {
	// A flag that no run accepts would stop every later one.
	if _, err := jail.Resolve(policy, "", nil); err != nil {
		return err
	}
	workspace, path, err := f.savedPath()
	if err != nil {
		return err
	}
	if len(f.args()) == 0 {
		return errors.New("there is no flag to save; for example: jail run --save --unhide .env")
	}
	if !utf8.ValidString(strings.Join(f.args(), " ")) {
		return errors.New("a flag that is not UTF-8 text cannot be saved")
	}
	file := savedFile{Version: savedVersion, Workspace: workspace, Profile: f.profile, IgnoreFile: f.ignoreFile}
	for _, g := range f.given {
		file.Flags = append(file.Flags, [2]string{g.name, g.value})
	}
	if err := file.write(path); err != nil {
		return fmt.Errorf("cannot save the flags: %w", err)
	}
	say("saved for %s: %s\n  %s", text.Quote(workspace), f.spell(), toForget)
	return nil
}

func (file savedFile) write(path string) error {
	content, err := json.Marshal(file)
	if err := cmp.Or(err, refuseWritable(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return state.WriteFile(path, append(content, '\n'), 0o600)
}

// forget drops the workspace's saved flags.
func (f *policyFlags) forget() error {
	workspace, path, err := f.savedPath()
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot forget the flags: %w", err)
	}
	say("no flags are saved for %s now", text.Quote(workspace))
	return nil
}

// spell gives the flags for a person to read, without the values of variables.
// It is empty for nil.
func (f *policyFlags) spell() string {
	if f == nil {
		return ""
	}
	args := (&policyFlags{profile: f.profile, ignoreFile: f.ignoreFile, given: f.given}).args()
	for i := range args {
		if name, _, set := strings.Cut(args[i], "="); set && i > 0 && args[i-1] == "--env" {
			args[i] = name + "=..."
		}
		args[i] = text.Quote(args[i])
	}
	return strings.Join(args, " ")
}
