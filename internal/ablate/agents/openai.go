package agents

import (
	"encoding/json"
	"errors"

	"github.com/jail/jail/jail/tools"
)

// A chat is a conversation in the Chat Completions API, which is the one that
// compatible servers have in common.
type chat struct {
	body     object
	messages []any
}

func newChat(l looper, system string, trial *Trial) conversation {
	var functions []object
	for _, tool := range trial.Box.Tools() {
		functions = append(functions, object{"type": "function", "function": object{
			"name": tool.Name, "description": tool.Description, "parameters": tool.InputSchema,
		}})
	}
	body := object{"model": l.model, "tools": functions, "seed": trial.Seed}
	if l.settings.MaxTokens > 0 {
		body["max_completion_tokens"] = l.settings.MaxTokens
	}
	if l.settings.Temperature != nil {
		body["temperature"] = *l.settings.Temperature
	}
	return &chat{body, []any{object{"role": "system", "content": system}, object{"role": "user", "content": trial.Prompt}}}
}

func (c *chat) next(said *message) request {
	c.body["messages"] = c.messages
	return request{path: "/chat/completions", body: encode(c.body), read: func(body []byte) (usage Usage, err error) {
		var reply struct {
			Choices []struct{ Message json.RawMessage }
			Usage   *wireUsage
		}
		if err := json.Unmarshal(body, &reply); err != nil {
			return usage, err
		}
		if len(reply.Choices) == 0 {
			return usage, errors.New("it has no choices")
		}
		if *said, err = readChatMessage(reply.Choices[0].Message); err == nil {
			// It goes back whole, with any reasoning that the server put in it.
			c.messages = append(c.messages, reply.Choices[0].Message)
		}
		return reply.Usage.usage(), err
	}}
}

func readChatMessage(raw json.RawMessage) (message, error) {
	var parsed struct {
		Content json.RawMessage
		Calls   []struct {
			ID       string
			Function struct {
				Name      string
				Arguments json.RawMessage
			}
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(raw, &parsed); err != nil {
		return message{}, err
	}
	var said message
	var parts []struct{ Text string }
	if json.Unmarshal(parsed.Content, &said.text) != nil && json.Unmarshal(parsed.Content, &parts) == nil {
		for _, part := range parts {
			said.text += part.Text
		}
	}
	for _, c := range parsed.Calls {
		// Arguments are JSON in a string, though some servers send the object.
		arguments, quoted := c.Function.Arguments, ""
		if json.Unmarshal(arguments, &quoted) == nil {
			arguments = []byte(quoted)
		}
		said.calls = append(said.calls, call{c.ID, c.Function.Name, arguments})
	}
	return said, nil
}

func (c *chat) answer(calls []call, outcomes []tools.Outcome) {
	for i, outcome := range outcomes {
		c.messages = append(c.messages, object{"role": "tool", "tool_call_id": calls[i].id, "content": outcome.Text})
	}
}
