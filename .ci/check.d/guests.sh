#!/bin/bash
# Runs the end-to-end tests that depend on the kernel on Debian's 6.1 and 6.12,
# with real cgroups.
set -euo pipefail

for kernel in 6.1 6.12; do
	testdata/guest/run "$kernel" limits
	# One core is emulated twice as cheaply as two. The sweep is slow to test,
	# and the same on every kernel.
	testdata/guest/run -c 1 -x TestTheSweepCannotBeDodged "$kernel" containment syscalls
done

# These need a login session of systemd, and are built for no other guest.
testdata/guest/run -s -r Scope 6.12 limits
