package jail

import (
	"strings"
	"testing"
)

func TestNamesOfSystemCalls(t *testing.T) {
	for name, want := range map[string]string{"ptrce": `"ptrace"`, "PTRACE": `"ptrace"`, "": "no system call", "\x1b[2J": `\x1b`} {
		if err := (Policy{Syscalls: Syscalls{Allow: []string{name}}}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
	if err := (Policy{Syscalls: Syscalls{Deny: []string{"execve"}}}).Validate(); err == nil || !strings.Contains(err.Error(), "subprocesses") {
		t.Errorf("denying execve: got %v", err)
	}
	if err := (Policy{Syscalls: Syscalls{Allow: []string{"execve"}, Deny: []string{"open"}}}).Validate(); err != nil {
		t.Error(err)
	}
}
