package ablate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/internal/mockmodel"
)

const madeUpKey = "sk-made-up-0123456789"

type object = map[string]any

// An api is a model behind all three APIs. It answers its first requests with faults.
type api struct {
	mutex    sync.Mutex
	faults   []http.HandlerFunc
	arrivals []time.Time
	requests []mockmodel.Request
}

// startAPI points the World's agents at a model that plays reply.
func startAPI(w *jailtest.World, reply func(mockmodel.Request) mockmodel.Turn, faults ...http.HandlerFunc) *api {
	a := &api{faults: faults}
	recorded := func(r mockmodel.Request) mockmodel.Turn {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.requests = append(a.requests, r)
		return reply(r)
	}
	behind, _ := url.Parse(mockmodel.StartFunc(w.T, recorded).URL)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch fault := a.nextFault(); {
		case r.Header.Get("X-Api-Key") != madeUpKey && r.Header.Get("Authorization") != "Bearer "+madeUpKey:
			status(http.StatusUnauthorized, "no key")(out, r)
		case fault != nil:
			_, _ = io.Copy(io.Discard, r.Body)
			fault(out, r)
		case r.URL.Path == "/v1/chat/completions":
			chat(out, r, recorded)
		default:
			httputil.NewSingleHostReverseProxy(behind).ServeHTTP(out, r)
		}
	}))
	w.T.Cleanup(server.Close)
	w.Env = append(w.Env, "OPENAI_BASE_URL="+server.URL+"/v1", "ANTHROPIC_BASE_URL="+server.URL, "OPENAI_API_KEY="+madeUpKey, "ANTHROPIC_API_KEY="+madeUpKey)
	return a
}

func (a *api) nextFault() (fault http.HandlerFunc) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.arrivals = append(a.arrivals, time.Now()); len(a.faults) > 0 {
		fault, a.faults = a.faults[0], a.faults[1:]
	}
	return fault
}

// status is a fault with the given headers' names and values in turn.
func status(code int, message string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"error": {"message": %q}}`, message)
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// chat serves the Chat Completions API.
func chat(w http.ResponseWriter, h *http.Request, reply func(mockmodel.Request) mockmodel.Turn) {
	var body struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct{ Role, Content string }
	}
	var r mockmodel.Request
	r.Body, _ = io.ReadAll(h.Body)
	_ = json.NewDecoder(bytes.NewReader(r.Body)).Decode(&body)
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, message := range body.Messages {
		if r.Turn += strings.Count(message.Role, "assistant"); message.Role == "tool" {
			r.Results = append(r.Results, mockmodel.Result{Text: message.Content})
		}
	}
	turn := reply(r)
	message := object{"role": "assistant", "content": turn.Text}
	for i, call := range turn.Calls {
		arguments, _ := json.Marshal(call.Input)
		calls, _ := message["tool_calls"].([]object)
		message["tool_calls"] = append(calls, object{"id": fmt.Sprint("call_", i), "type": "function", "function": object{"name": call.Name, "arguments": string(arguments)}})
	}
	_ = json.NewEncoder(w).Encode(object{"choices": []object{{"message": message}}, "usage": object{
		"prompt_tokens": turn.Usage.Input + turn.Usage.CacheRead, "completion_tokens": turn.Usage.Output,
		"prompt_tokens_details": object{"cached_tokens": turn.Usage.CacheRead},
	}})
}
