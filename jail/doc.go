// Package jail runs a command in a sandbox that the Linux kernel enforces with
// namespaces, Landlock, seccomp and resource limits. It needs no daemon, helper
// program, cgo or privileges.
//
// A [Policy] says what a command may do. [Resolve] turns it into a [Plan] for this
// host, which answers questions without running anything. A [Cmd] runs a command
// under a policy, much like an exec.Cmd, and leaves a [Result]. [Open] makes a
// [Sandbox] that outlives a command, and runs any number of them.
//
// Any number of goroutines may run commands at once. A program that holds more
// than 48 MB starts each sandbox through a short-lived copy of itself, which exits
// while this package is initialised and never reaches main. The initialisers of
// other packages may run in that copy.
package jail
