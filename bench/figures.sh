#!/bin/bash
# Measures all that docs/performance.md quotes, and prints it as tables. Run it on a quiet machine, with
# the other sandboxes on PATH. It takes about half an hour.
#
#   bench/figures.sh [SHARE]
#
# SHARE is the percentage of the rounds to run: 100 unless given.
set -euo pipefail
cd "$(dirname "$0")/.."
share=${1:-100}
if [[ ! $share =~ ^[1-9][0-9]*$ ]]; then
	echo 'usage: bench/figures.sh [SHARE], where SHARE is a percentage such as 10' >&2
	exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# table TITLE PACKAGE BENCHMARK ROUNDS gives each case a row and each unit a column.
table() {
	local command=(go test "./$2" -run '^$' -bench "^Benchmark$3\$" -benchtime "$((($4 * share + 99) / 100))x")
	echo "figures: $1" >&2
	printf '\n### %s\n\n' "$1"
	"${command[@]}" -v >"$work/output" || { cat "$work/output" >&2 && exit 1; }
	awk '
		/^Benchmark/ && $2 ~ /^[0-9]+$/ {
			name = $1; sub(/-[0-9]+$/, "", name); sub(/^[^\/]*\/?/, "", name)
			rows[++height] = name
			for (i = 3; i < NF; i += 2) {
				unit = $(i + 1); value = $i
				if (unit == "ns/op") { unit = "ms"; value /= 1e6 }
				if (!(unit in known)) { known[unit]; units[++width] = unit }
				cells[height, unit] = sprintf(value < 100 ? "%.3g" : "%.0f", value)
				if (value >= 0.5 && value < 2) cells[height, unit] = sprintf("%.3f", value)
			}
		}
		END {
			if (!height) { print "Not measured: a program that it needs is missing."; exit }
			printf "| |"; for (u = 1; u <= width; u++) printf " %s |", units[u]
			printf "\n| --- |"; for (u = 1; u <= width; u++) printf " --- |"
			for (r = 1; r <= height; r++) {
				printf "\n| %s |", rows[r]
				for (u = 1; u <= width; u++) printf " %s |", cells[r, units[u]]
			}
			print ""
		}' "$work/output"
	printf "\n    go test ./%s -run '^\$' -bench '%s\$' -benchtime %s\n" "$2" "$3" "${command[-1]}"
}

CGO_ENABLED=0 go build -o "$work/jail" ./cmd/jail
seconds=$(((60 * share + 99) / 100))
printf "## Figures\n\nThe first tables are from \`jail bench --time %ss\`. Each later one has its command below it.\n\n" "$seconds"
(cd "$work" && ./jail bench --time "${seconds}s" --format markdown)

table 'Start-up against bubblewrap' bench Bubblewrap 300
table "Start-up against Codex's sandbox" bench Codex 100
table 'Start-up of the install profile' bench Install 100
table 'A build, inside and outside' bench Build 40
table "Go's own tests, inside and outside" bench Suite 20
table 'An offline npm ci, inside and outside' bench NpmCi 30
table 'Start-up with more rules' bench Rules 30
table 'Start-up with more folders' bench Folders 30
table 'Start-up beside node_modules' bench Packages 30
table 'The supervisor while a command idles' bench Supervisor 5
table 'Start-up under review' tests/review Start 100
table 'Downloads through the proxy' internal/egress Throughput 5
table 'Direct clients and the proxy, against no sandbox' tests/network Clients 11
table 'Start-up with a secret' bench Secret 300
table "A stream to or from a secret's host" bench SecretStream 3
table 'Joining a named sandbox' bench Join 300
table 'A supervisor after many commands' bench ManyJoins 1
table 'A checkpoint of an unchanged tree' internal/checkpoint Unchanged 20
table 'Warm and cold execute\_code' jail/tools ExecuteCode 20
table "A hook's decision" tests/agents HookAgainstRun 200
table 'Overhead of an ablation trial' tests/ablate Trial 40
table 'The default ablation run' tests/ablate DefaultRun 1
table 'Start from the library, with a small and a large heap' jail Run 200
table 'A command in an open sandbox' jail CommandInOpenSandbox 2000
