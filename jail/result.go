package jail

import (
	"encoding/json"
	"syscall"
	"time"

	"github.com/jail/jail/internal/core/spec"
)

// Exit codes that do not come from the command. A command that signal N ends
// gets 128+N.
const (
	ExitTimeout       = 124 // the command ran past Limits.Timeout
	ExitSetup         = 125 // jail refused, or failed, to run it
	ExitNotExecutable = 126 // it exists but cannot be run
	ExitNotFound      = 127 // it does not exist inside the sandbox
)

// A Reason says why a run ended.
type Reason string

// The reasons for a run to end.
const (
	ReasonExited   Reason = "exited"   // the command exited by itself
	ReasonSignaled Reason = "signaled" // a signal ended it
	ReasonTimeout  Reason = "timeout"  // it ran past its time limit
	ReasonMemory   Reason = "memory"   // it went over its memory limit
	ReasonPolicy   Reason = "policy"   // jail stopped it to keep another guarantee
	ReasonSetup    Reason = "setup"    // it never started
)

// A State says how far a guarantee was kept.
type State string

// The states of a guarantee.
const (
	Held    State = "held"    // the kernel enforces all of it
	Partial State = "partial" // it has a gap, which Guarantee.Reason names
	Off     State = "off"     // the policy does not ask for it
	Lost    State = "lost"    // the policy asks for it and this host cannot keep it
)

// A Guarantee is one of jail's promises, as it stands for a policy on a host.
// Their names are read, write, protect, env, network, sockets, processes,
// syscalls and limits.
type Guarantee struct {
	State State `json:"state"`
	// By names the mechanisms that enforce it.
	By string `json:"by"`
	// Reason says what is missing when State is Partial or Lost.
	Reason string `json:"reason,omitempty"`
	// Fix says how to get what is missing, where there is a way.
	Fix string `json:"fix,omitempty"`
	// Opened says which exceptions the policy makes to it. State is about the rest.
	Opened string `json:"opened,omitempty"`
}

// An Opening is an entry of the Policy that makes an exception to a guarantee.
type Opening struct {
	Guarantee string `json:"guarantee"`
	// Key is spelled as in a profile: "files.read".
	Key string `json:"key"`
	// Value is the entry. A path is absolute, and a variable has only its name.
	Value string `json:"value"`
}

// A Cause names why something is so, such as "hidden" or "not-listed". Unlike the words
// beside it, it stays the same from one release to the next. Later ones add causes.
type Cause string

// A Remedy is a flag of jail run, such as "--read", and its value. A path is absolute.
// For --allow-syscall the value may hold several names, with commas between them.
type Remedy struct {
	Flag  string `json:"flag"`
	Value string `json:"value"`
}

// An Event is a note, with what it is about.
type Event struct {
	Cause Cause `json:"cause"`
	// Subject is the path or name in question, if there is one. It may come from the
	// command, so escape it before showing it.
	Subject string `json:"subject,omitempty"`
	// Text says it in words, which are safe to print.
	Text string `json:"text"`

	// These are what From words it by.
	reason    spec.Reason
	workspace string
}

// A Gap is one thing that is missing from a guarantee.
type Gap struct {
	Guarantee string `json:"guarantee"`
	Event
}

// A Limit is one limit of a run and what enforced it.
type Limit struct {
	// Value is in bytes for memory and tmp_size, and in seconds for timeout.
	Value float64 `json:"value"`
	State State   `json:"state"`
	By    string  `json:"by"`
}

// A Denial is something that the command tried and jail blocked.
type Denial struct {
	// Kind is "connect", "secret", "syscall", "limit", "protect", "read" or "write". The
	// last two are recorded only under Cmd.Trace, but for the hidden files that a
	// Cmd opened before it failed, and the repository or package that a command lacked.
	Kind string `json:"kind"`
	// Target is the host, with its port where known, or the secret's name, system call, limit or path.
	// It comes from the command, so escape it before showing it.
	Target string `json:"target"`
	// Count is how many times it happened.
	Count int `json:"count"`
	// Fix is the flag of jail run that allows it, quoted for a shell. It is
	// empty where allowing it is not advisable.
	Fix string `json:"fix"`
	// Detail says more, where Kind and Target do not tell the whole story.
	Detail string `json:"detail,omitempty"`
	// Routine says that programs commonly try this and carry on without it, so
	// that it is unlikely to be why the command failed.
	Routine bool `json:"routine,omitempty"`
	// Cause and Remedy are Detail and Fix for a program.
	Cause  Cause  `json:"cause,omitempty"`
	Remedy Remedy `json:"remedy,omitzero"`
}

// A Result describes a finished run. Its JSON form is the report that
// jail run --report writes.
type Result struct {
	// ExitCode is what jail run exits with.
	ExitCode int `json:"exit_code"`
	// Signal is the signal that ended the command, or zero.
	Signal syscall.Signal `json:"signal"`
	Reason Reason         `json:"reason"`

	// Wall is the time from start to end, and CPU the processor time that all
	// processes used. JSON has them as wall_ms and cpu_ms.
	Wall time.Duration `json:"-"`
	CPU  time.Duration `json:"-"`
	// PeakMemory is the most memory seen in use, in bytes.
	PeakMemory int64 `json:"peak_memory_bytes"`

	// Args is as Process.Args, if the command started. It is in no report.
	Args []string `json:"-"`
	// Reached lists the hosts, with their ports, that were connected to meanwhile.
	Reached []string `json:"reached,omitempty"`

	Guarantees map[string]Guarantee `json:"guarantees"`
	// Limits is keyed by timeout, memory, pids, cpus and tmp_size.
	Limits  map[string]Limit `json:"limits"`
	Denials []Denial         `json:"denials"`
	// Notes are what the user should hear even when the command succeeds, such
	// as a file that jail moved out of the workspace. They are safe to print.
	Notes []string `json:"notes"`
	// Events holds the Notes, and Gaps the Reasons of the Guarantees, for a program.
	Events []Event `json:"events"`
	Gaps   []Gap   `json:"gaps"`
	// Openings holds what the Guarantees give as Opened, for a program.
	Openings []Opening `json:"openings"`
}

// reportVersion is the version of a Result's JSON form. Added fields do not
// change it.
const reportVersion = 1

// MarshalJSON writes the report format, in which no list or map is null.
func (r Result) MarshalJSON() ([]byte, error) {
	type fields Result
	if r.Guarantees == nil {
		r.Guarantees = map[string]Guarantee{}
	}
	if r.Limits == nil {
		r.Limits = map[string]Limit{}
	}
	r.Denials = append([]Denial{}, r.Denials...)
	r.Notes = append([]string{}, r.Notes...)
	r.Events = append([]Event{}, r.Events...)
	r.Gaps = append([]Gap{}, r.Gaps...)
	r.Openings = append([]Opening{}, r.Openings...)
	return json.Marshal(struct {
		Version int `json:"version"`
		fields
		Wall float64 `json:"wall_ms"`
		CPU  float64 `json:"cpu_ms"`
	}{reportVersion, fields(r), milliseconds(r.Wall), milliseconds(r.CPU)})
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Microseconds()) / 1000
}
