#!/bin/bash
# Runs each fuzz target for a few seconds. An input that fails is left in the
# package's testdata/fuzz.
set -euo pipefail

packages=$(git grep -l '^func Fuzz' -- '*_test.go' | xargs dirname | sort -u)
for package in $packages; do
	targets=$(go test -tags slow -list '^Fuzz' "./$package" | grep '^Fuzz')
	for target in $targets; do
		echo "$target"
		go test -tags slow -run '^$' -fuzz "^$target\$" -fuzztime 3s -fuzzminimizetime 1s "./$package" | grep -v '^fuzz: \|^PASS$'
	done
done
