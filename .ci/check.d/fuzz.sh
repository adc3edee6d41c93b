#!/bin/bash
# Runs each fuzz target briefly: for a count, since at the end of a time Go now and
# then reports its own deadline as a failure. An input that fails is left in the
# package's testdata/fuzz.
set -euo pipefail

packages=$(git grep -l '^func Fuzz' -- '*_test.go' | xargs dirname | sort -u)
for package in $packages; do
	targets=$(go test -tags slow -list '^Fuzz' "./$package" | grep '^Fuzz')
	for target in $targets; do
		echo "$target"
		go test -tags slow -run '^$' -fuzz "^$target\$" -fuzztime 5000x -fuzzminimizetime 100x "./$package" | grep -v '^fuzz: \|^PASS$'
	done
done
