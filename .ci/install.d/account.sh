#!/bin/sh
# Makes the account that the tests run as. Its user and group ids differ, so that
# taking one for the other shows.
set -eu
getent group jail-test >/dev/null || groupadd --gid 54323 jail-test
id jail-test >/dev/null 2>&1 || useradd --uid 54322 --gid jail-test --create-home --shell /bin/bash jail-test

# Root's Go and modules may be where the account cannot reach them.
cache=$(realpath .ci/cache)
goroot=$(go env GOROOT)
rm -rf "$cache/go"
if runuser -u jail-test -- test -x "$goroot/bin/go"; then
	ln -s "$goroot" "$cache/go"
else
	cp -rL "$goroot" "$cache/go"
fi
GOMODCACHE=$cache/modules go mod download
# Otherwise Go itself writes to the home.
runuser --login jail-test -c "$cache/go/bin/go telemetry off"
