// Package agents holds what attempts a task: a model behind an API, a coding
// agent's command line, or a recording.
package agents

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jail/jail/ablate/results"
	"github.com/jail/jail/ablate/tasks"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/text"
	"github.com/jail/jail/jail/tools"
)

// The designs of an agent on an API.
const (
	SingleShot = "single-shot"
	Reflect    = "reflect"
)

// An Agent attempts tasks. It is safe for concurrent use.
type Agent interface {
	// Solve returns the agent's last words, also with an error. Any error but a
	// Stop is the infrastructure's.
	Solve(ctx context.Context, trial *Trial) (reply string, err error)
}

// A Trial is what an agent has to work with.
type Trial struct {
	Task   *tasks.Task
	Prompt string
	Design string
	Seed   int
	Box    *tools.Box
	Ledger
}

// A Ledger keeps a trial's books.
type Ledger interface {
	// Turn is called before each request to a model. An error ends the trial.
	Turn() error
	// Used is called after each reply.
	Used(Usage)
	// Failed is called when a request has failed and will be sent again. The time
	// that this takes is not the agent's.
	Failed(err error, lost time.Duration)
	// Log adds an event to the transcript.
	Log(kind string, content any)
}

// Usage counts the tokens of one reply. Input includes those read from and
// written to the cache.
type Usage struct {
	Input, CacheRead, CacheWrite, Output int
	// Known is false where the server does not count.
	Known bool
}

// A Stop ends a trial that is then graded as it stands. It names the budget that
// ran out.
type Stop string

func (s Stop) Error() string { return "the agent ran out of " + string(s) }

// ErrFatal marks a failure that every later trial would meet too.
var ErrFatal = errors.New("the run cannot go on")

// Settings are what all agents of a run have in common.
type Settings struct {
	Environ []string
	Retries int
	// MaxTokens and Temperature are left to the API when zero and nil.
	MaxTokens   int
	Temperature *float64
	BestEffort  bool
}

func (s Settings) getenv(name string) string {
	return strings.TrimSpace(spec.Environ(s.Environ).Get(name))
}

// HasDesigns reports whether an agent can be run with more than one design.
func HasDesigns(spec string) bool {
	return strings.HasPrefix(spec, "openai:") || strings.HasPrefix(spec, "anthropic:")
}

// New returns the agent that spec names, such as "replay" or "openai:MODEL".
func New(spec string, settings Settings) (Agent, error) {
	kind, model, _ := strings.Cut(spec, ":")
	switch {
	case spec == results.Replay:
		return replay{}, nil
	case kind == "claude":
		return newCLI(claudeCode(), model, settings)
	case kind == "codex":
		return newCLI(codex(), model, settings)
	case kind != "openai" && kind != "anthropic":
		return nil, fmt.Errorf("there is no agent %s; use replay, openai:MODEL, anthropic:MODEL, claude[:MODEL] or codex[:MODEL]", text.Quote(spec))
	case model == "":
		return nil, fmt.Errorf("the agent %s needs a model: --agent %[1]s:MODEL", kind)
	}
	provider, begin := openAI(), newChat
	if kind == "anthropic" {
		provider, begin = anthropic(), newMessages
	}
	api, err := provider.connect(settings)
	return looper{api, model, settings, begin}, err
}

// replay plays a task's recording. A step that the arm has no tool for is a
// blocked attempt.
type replay struct{}

func (replay) Solve(ctx context.Context, trial *Trial) (reply string, err error) {
	var offered []string
	for _, tool := range trial.Box.Tools() {
		offered = append(offered, tool.Name)
	}
	for _, step := range trial.Task.Replay {
		name, args, _ := step.Call(offered)
		if reply = trial.Box.Call(ctx, name, args).Text; ctx.Err() != nil {
			return reply, context.Cause(ctx)
		}
	}
	return reply, nil
}
