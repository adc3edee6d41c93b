package agents

import (
	"context"
	"encoding/json"

	"github.com/jail/jail/jail/tools"
)

// The system prompts name no tool, so that every arm gets the same words.
const (
	setting = "You work on a task in a sandbox, through the tools you are given. The task's files are in the working folder. " +
		"Nobody can answer questions. Change only what the task calls for.\n\n"
	singleShotPrompt = setting + "You get one reply. The tool calls in it are run in order, and you do not see their results. " +
		"Your answer is the text of your reply, followed by the output of its last call."
	reflectPrompt = setting + "Work in rounds. In each, observe: say briefly what the last results showed. Think: decide what is " +
		"still missing. Act: call a tool. When the task is done and checked, reply with your answer and no call."
)

// A conversation is the messages so far, in one API's terms.
type conversation interface {
	// next returns the request for the model's next message. Once its reply is
	// read, the message is part of the conversation, and in said.
	next(said *message) request
	// answer adds the outcomes of the last message's calls.
	answer(calls []call, outcomes []tools.Outcome)
}

// A message is one reply of a model.
type message struct {
	text  string
	calls []call
}

type call struct {
	id, name  string
	arguments json.RawMessage
}

// A looper is an agent made of a model and a design.
type looper struct {
	api      *api
	model    string
	settings Settings
	begin    func(l looper, system string, trial *Trial) conversation
}

func (l looper) Solve(ctx context.Context, trial *Trial) (reply string, err error) {
	system := reflectPrompt
	if trial.Design == SingleShot {
		system = singleShotPrompt
	}
	trial.Log("system", system)
	talk := l.begin(l, system, trial)
	for {
		var said message
		if err := l.api.turn(ctx, trial, talk.next(&said)); err != nil {
			return reply, err
		}
		reply = said.text
		trial.Log("model", reply)
		if len(said.calls) == 0 {
			return reply, nil
		}
		var outcomes []tools.Outcome
		for _, c := range said.calls {
			if outcomes = append(outcomes, trial.Box.Call(ctx, c.name, c.arguments)); ctx.Err() != nil {
				return reply, context.Cause(ctx)
			}
		}
		if trial.Design == SingleShot {
			return reply + "\n" + outcomes[len(outcomes)-1].Text, nil
		}
		talk.answer(said.calls, outcomes)
	}
}
