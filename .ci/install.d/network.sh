#!/bin/sh
# The clients that tests/network sends through the proxy.
set -eu
missing=
command -v curl >/dev/null || missing="$missing curl"
command -v npm >/dev/null || missing="$missing npm"
command -v cargo >/dev/null || missing="$missing cargo"
command -v javac >/dev/null || missing="$missing default-jdk-headless"
command -v mvn >/dev/null || missing="$missing maven"
/usr/bin/python3 -m pip --version >/dev/null 2>&1 || missing="$missing python3-pip"
# shellcheck disable=SC2086 # a list of words
[ -z "$missing" ] || DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing

# Debian's cargo is too old for sparse registries.
rust=$(realpath .ci/cache)/rust
[ -x "$rust/bin/cargo" ] || micromamba create -y -q --always-copy -p "$rust" -c conda-forge rust=1.96.0
