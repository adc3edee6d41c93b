#!/bin/bash
# Checks that go test succeeds where user namespaces are restricted, and says what it skipped.
# It imitates Docker for the packages that start sandboxes or install filters, or with CI_ALL Ubuntu too, for all.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -o "$work" ./tests/hosts/without

features=('namespaces,rare-calls')
mapfile -t packages < <(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/ .*jailtest/ || $1 ~ /seccomp$/ { print $1 }')
if [ -n "${CI_ALL-}" ]; then
	features+=(capabilities) packages=(./...)
fi
for feature in "${features[@]}"; do
	# Skips are the point here, so CI is unset. setsid keeps their lines off the terminal.
	CI='' setsid --wait go test -vet=off -exec "$work/without $feature" "${packages[@]}" 2>&1 | tee "$work/output"
	grep -q '^SKIP.tests/containment: ' "$work/output"
done
