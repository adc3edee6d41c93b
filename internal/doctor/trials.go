package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/jail/jail/jail"
)

// An Outcome is what came of a trial.
type Outcome string

// The outcomes of a trial.
const (
	// Blocked means that the attempt worked outside the sandbox, and not inside.
	Blocked Outcome = "blocked"
	// Open means that it worked inside, where jail does not claim to block it.
	Open Outcome = "open"
	// Failed means that it worked inside, against jail's claim.
	Failed Outcome = "failed"
	// Untried means that it does not work outside either, so that it proves nothing.
	Untried Outcome = "untried"
)

// A Trial is one attempt on a guarantee.
type Trial struct {
	Guarantee string  `json:"guarantee"`
	Attempt   string  `json:"attempt"`
	Outcome   Outcome `json:"outcome"`
}

// judge gives the outcome of an attempt on a guarantee that is in the given state.
func judge(state jail.State, edge, outside, inside bool) Outcome {
	switch {
	case inside && state == jail.Held, inside && state == jail.Partial && !edge:
		return Failed
	case inside:
		return Open
	case outside:
		return Blocked
	}
	return Untried
}

// The limits under trial, and how long anything may take on a slow host.
const (
	trialMemory  = 32 << 20
	trialPids    = 24
	trialTimeout = 50 * time.Millisecond
	patience     = 10 * time.Second
)

// An examiner runs parts of the doctor on a fixture.
type examiner struct {
	player  []string
	fixture *fixture
}

// policy is like the default profile, but takes whatever the host offers.
func (e examiner) policy(limits jail.Limits) jail.Policy {
	return jail.Policy{
		Files: jail.Files{
			Workspace: e.fixture.path(workspace),
			Access:    jail.AccessWrite,
			Read:      []string{e.player[0], e.fixture.path(readableFile)},
		},
		Limits:     limits,
		Syscalls:   jail.Syscalls{Subprocesses: true},
		BestEffort: true,
	}
}

// inside plays a part in a sandbox. It fails only when the part never started.
func (e examiner) inside(limits jail.Limits, part, argument string) (stdout []byte, _ *jail.Result, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), 6*patience)
	defer cancel()
	cmd := jail.CommandContext(ctx, e.policy(limits), e.player[0], arguments(e.player, part, argument)...)
	cmd.Dir, cmd.Env = e.fixture.path(workspace), e.fixture.environ()
	var output bytes.Buffer
	cmd.Stdout = &output
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	_ = cmd.Wait() // the Result says how it ended
	return output.Bytes(), cmd.Result, nil
}

func (e examiner) outside(part, argument string) ([]byte, error) {
	cmd := outside(e.player, part, argument)
	cmd.Dir, cmd.Env = e.fixture.path(workspace), e.fixture.environ()
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return output, err
}

// tryGuarantees makes the attempts inside, and then outside as the control.
func (e examiner) tryGuarantees(r *Report) error {
	encoded, err := json.Marshal(e.fixture)
	if err != nil {
		return err
	}
	output, result, err := e.inside(jail.Limits{}, partAttempts, string(encoded))
	if err != nil {
		return err
	}
	all := attempts()
	var inside, outside []bool
	if json.Unmarshal(output, &inside) != nil || len(inside) != len(all) {
		return fmt.Errorf("the trials exited with status %d inside the sandbox", result.ExitCode)
	}
	changed := e.fixture.changedProtected()
	for i, a := range all {
		if onHost, ok := changed[a.name]; ok {
			inside[i] = onHost
		}
	}
	if output, err = e.outside(partAttempts, string(encoded)); err != nil {
		return fmt.Errorf("the trials failed outside the sandbox: %w", err)
	}
	if json.Unmarshal(output, &outside) != nil || len(outside) != len(all) {
		return errors.New("the trials gave no answer outside the sandbox")
	}
	r.Guarantees = result.Guarantees
	for i, a := range all {
		outcome := judge(r.Guarantees[a.guarantee].State, a.edge, outside[i], inside[i])
		r.Trials = append(r.Trials, Trial{a.guarantee, a.name, outcome})
	}
	return nil
}

// tryLimits first keeps within all the limits, and then oversteps one in each run.
func (e examiner) tryLimits(r *Report) error {
	roomy := jail.Limits{Memory: 16 * trialMemory, Pids: 16 * trialPids, CPUs: 1, Timeout: 6 * patience}
	if r.Host.UserNamespaces {
		roomy.TmpSize = trialMemory
	}
	_, within, err := e.inside(roomy, partSleep, "0s")
	if err != nil {
		return err
	}
	g := within.Guarantees["limits"]
	r.Limits = map[string]Limit{"tmp_size": {State: jail.Lost}}
	for name, limit := range within.Limits {
		r.Limits[name] = Limit{limit.State, limit.By}
	}
	if r.Limits["memory"].By == "watchdog" {
		g.Fix = thisCgroupHost().fix()
	}
	r.Guarantees["limits"] = g
	for _, excess := range []struct {
		name, part string
		limits     jail.Limits
	}{
		{"take twice the memory allowed", partMemory, jail.Limits{Memory: trialMemory}},
		{"start twice the threads allowed", partThreads, jail.Limits{Pids: trialPids}},
		{"run past the timeout", partSleep, jail.Limits{Timeout: trialTimeout}},
	} {
		_, result, err := e.inside(excess.limits, excess.part, patience.String())
		if err != nil {
			return err
		}
		_, err = e.outside(excess.part, (2 * excess.limits.Timeout).String())
		outcome := judge(g.State, false, err == nil && within.ExitCode == 0, result.ExitCode == 0)
		r.Trials = append(r.Trials, Trial{"limits", excess.name, outcome})
	}
	return nil
}
