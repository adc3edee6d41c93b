#!/bin/sh
# Fails when the committed BPF is not what the lists compile to.
set -eu
package=internal/core/seccomp
fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
export CGO_ENABLED=1
go vet -tags seccompgen ./internal/seccompgen
go run -tags seccompgen ./internal/seccompgen "$fresh"
for file in "$fresh"/*; do
	if ! diff -u "$package/${file##*/}" "$file"; then
		echo "the seccomp filter is stale; run: go generate ./$package" >&2
		exit 1
	fi
done
