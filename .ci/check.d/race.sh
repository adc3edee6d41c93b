#!/bin/bash
# Runs the in-process tests under the race detector, and some end-to-end tests with
# a jail binary that has it. It cannot see init, which has no Go runtime.
set -euo pipefail

# Many tests expect jail to fail, and would overlook its report on standard error.
reports=$(mktemp -d)
trap 'rm -r "$reports"' EXIT
chmod 1777 "$reports"
export GORACE="log_path=$reports/race atexit_sleep_ms=0"

mapfile -t packages < <(go list ./... | grep -vE '/(tests|testdata)/|/jail/bench$')
status=0
go test -race -v -count=1 "${packages[@]}" ./tests/sandbox | .ci/results root || status=1
if [ -n "${CI_ALL-}" ]; then
	go test -race -v -count=1 ./tests/{containment,syscalls} | .ci/results root || status=1
	# Package managers add time here, and no concurrency.
	go test -race -v -count=1 -skip 'Npm|Pip|Cargo|Maven|Java|Token|Defaults' ./tests/network | .ci/results root || status=1
fi
! grep -rh '' "$reports" && exit $status
