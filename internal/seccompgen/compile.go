//go:build seccompgen

package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/seccomp/calls"
)

const (
	allow   = unix.SECCOMP_RET_ALLOW
	refuse  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	unknown = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

	// libseccomp takes calls by name, and 2.5.4 has none for later numbers.
	lastNamed = 450
)

// compile returns a program that allows exactly the allowlist. libseccomp spends
// an instruction on each rule, and the kernel's time to install a filter grows
// with its length, so libseccomp is given the list's complement: a fifth of the
// rules. The numbers that it cannot name are settled first, as ranges.
func compile(arch libseccomp.ScmpArch, names []string) ([]unix.SockFilter, error) {
	filter, err := newFilter(arch)
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	var spans []span
	for number, name := range names {
		switch verdict := verdictFor(name); {
		case verdict == allow:
		case name == "" || number > lastNamed:
			spans = extend(spans, uint32(number), verdict)
		default:
			if err := addRule(filter, name, verdict); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	// A tracer skips a call by changing its number to -1, so that one passes.
	spans = append(spans, span{uint32(len(names)), 1<<32 - 2, unknown})
	tree, err := export(filter)
	return append(assemble(spans), tree...), err
}

func verdictFor(name string) uint32 {
	holds := func(group calls.Group) bool { return slices.Contains(strings.Fields(group.Names), name) }
	switch {
	case slices.ContainsFunc(calls.Refused, holds):
		return refuse
	case slices.ContainsFunc(calls.Allowed, holds):
		return allow
	}
	return unknown
}

// A span is a run of numbers with one verdict.
type span struct{ first, last, verdict uint32 }

func extend(spans []span, number, verdict uint32) []span {
	if n := len(spans) - 1; n >= 0 && spans[n].last == number-1 && spans[n].verdict == verdict {
		spans[n].last = number
		return spans
	}
	return append(spans, span{number, number, verdict})
}

// assemble expects the call's number in the accumulator, and spans in order.
func assemble(spans []span) (program []unix.SockFilter) {
	for i, s := range spans {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JGE, K: s.first, Jf: uint8(3*(len(spans)-i) - 1)},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JGT, K: s.last, Jt: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: s.verdict})
	}
	return program
}

func newFilter(arch libseccomp.ScmpArch) (*libseccomp.ScmpFilter, error) {
	filter, err := libseccomp.NewFilter(libseccomp.ActAllow)
	if err != nil {
		return nil, err
	}
	if err := filter.RemoveArch(libseccomp.ArchNative); err != nil {
		return nil, err
	}
	if err := filter.AddArch(arch); err != nil {
		return nil, err
	}
	if err := filter.SetBadArchAction(action(unknown)); err != nil {
		return nil, err
	}
	return filter, filter.SetOptimize(2) // a binary tree
}

func addRule(filter *libseccomp.ScmpFilter, name string, verdict uint32) error {
	call, err := libseccomp.GetSyscallFromName(name)
	if err != nil {
		return err
	}
	return filter.AddRule(call, action(verdict))
}

func action(verdict uint32) libseccomp.ScmpAction {
	return libseccomp.ActErrno.SetReturnCode(int16(verdict & unix.SECCOMP_RET_DATA))
}

// export goes through a file, as libseccomp before 2.6 cannot export to memory.
func export(filter *libseccomp.ScmpFilter) ([]unix.SockFilter, error) {
	file, err := os.CreateTemp("", "bpf")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	program := make([]unix.SockFilter, size/unix.SizeofSockFilter)
	return program, binary.Read(io.NewSectionReader(file, 0, size), binary.LittleEndian, program)
}
