// Package raw holds what package spawn needs from below the Go runtime.
//
// It must import nothing that has an initialiser: packages start in the order of
// their import paths as far as their imports allow, which puts this one before
// package syscall.
package raw

import "unsafe"

// FileLimit is the soft and hard RLIMIT_NOFILE that the process started with.
// Package syscall raises the soft one for Go's own sake.
var FileLimit [2]uint64

func init() {
	const rlimitNofile = 7
	Syscall(sysPrlimit, 0, rlimitNofile, 0, uintptr(unsafe.Pointer(&FileLimit)), 0, 0)
}

// Syscall makes a system call. A result from -4095 to -1 is a negated errno.
func Syscall(nr, a0, a1, a2, a3, a4, a5 uintptr) int

// CloneOnto calls clone with the given flags. The child switches to stack, calls
// entry with arg and exits when that returns. It has no goroutine of its own, so
// entry must be a top-level function that keeps the invariants of package spawn.
func CloneOnto(flags, stack uintptr, entry func(arg uintptr), arg uintptr) int
