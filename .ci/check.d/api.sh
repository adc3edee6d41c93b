#!/bin/sh
# Fails when the exported Go API is incompatible with the release's.
set -eu
release=bd5b0019738318dd5f856d4b896f240ad798f71c
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
git cat-file -e "$release" 2>/dev/null || git fetch --quiet --depth 1 origin "$release" # a shallow clone
git archive --prefix=release/ "$release" | tar -x -C "$work"
(cd "$work/release" && ../apidiff -m -w ../api "$module")

# apidiff exits 0 whatever it finds, and names each internal package that it skips. The
# packages of tests export nothing, and some are built only with a tag.
status=0
"$work/apidiff" -m -incompatible "$work/api" "$module" >"$work/found" 2>&1 || status=$?
if grep -v -e '^Ignoring internal package ' -e "^- package $module/tests/.*: removed" "$work/found" >&2; then
	echo "the Go API breaks programs that were written for the release" >&2
	exit 1
fi
exit "$status"
