#!/bin/bash
# Usage: stored.sh write_NAME|read_NAME, in an empty workspace.
# The release ran each write_NAME, and release/NAME.txt is the home that it left.
# A later jail left later/NAME.txt.
# Today's jail runs read_NAME in a copy of that home.
set -eux

# says TEXT COMMAND... wants TEXT in the command's output, whatever its status.
says() { "${@:2}" 2>&1 | tee -a /tmp/log | grep -F -- "$1" || { cat /tmp/log; false; }; }
exits() {
	local status=0
	"${@:2}" || status=$?
	test $status = "$1"
}
# keeps FILE COMMAND... wants the file's lines, less comments and commas, in the command's output.
keeps() { exits 1 grep -vxFf <("${@:2}" | sed 's/ *#.*//; s/,$//') <(sed 's/ *#.*//; s/,$//' "$1"); }

write_trust() {
	echo 'env.set.FROM = "workspace"' >.jail.toml
	echo 'env.set.FROM = "file"' >other.toml
	jail trust
	jail trust other.toml
}
read_trust() {
	says workspace jail run -- printenv FROM
	says file jail run -p other.toml -- printenv FROM
	jail trust --revoke
	exits 125 jail run -- true
}

write_staged() {
	git init -q --template=
	mkdir replaced
	for file in changed deleted both replaced/old; do echo old >$file; done
	git add .
	git commit -qm first
	jail run --review --protect guarded -- sh -ec 'echo staged | tee changed both guarded
		rm -r deleted replaced; mkdir replaced; echo staged >replaced/new; ln -s changed link
		git commit -qm second changed; git tag v1'
	echo host >both
	jail diff >~/patch
	jail diff --json >~/listing
}
read_staged() {
	jail diff | grep -v '^# .* --commits$' | diff ~/patch -
	keeps ~/listing jail diff --json
	says new jail run --review -- sh -c 'test ! -e deleted && test ! -e replaced/old && ls replaced'
	exits 1 jail apply
	jail apply --keep-both
	test "$(cat changed both both.staged replaced/* link | xargs)" = 'staged host staged staged staged'
	test ! -e deleted -a ! -e guarded
	says second git log -1 v1
	test "$(git rev-parse HEAD)" = "$(git rev-parse v1)"
	git fsck
	jail apply guarded
	test -e guarded
}

write_held() { jail run -- sh -c 'echo planted >.mcp.json'; }
read_held() {
	says +planted jail held diff .mcp.json
	says held jail clean
	grep -r planted ~/.local/state/jail/held
	jail clean --held
	exits 1 grep -r planted ~/.local/state
}

# A file that was once hidden stays so while git's index has other content for it.
write_known() {
	git init -q --template=
	echo other >.env
	jail run -- true
	git add .env
	echo made-up >.env
}
read_known() {
	edit_tracked() { echo other >.env && jail run -- true && echo made-up >.env; }
	edit_tracked
	exits 1 says made-up jail run -- cat .env
	rm -r ~/.local/state/jail/workspaces
	edit_tracked
	says made-up jail run -- cat .env
}

write_marker() {
	jail run "$@" -- sh -c 'touch started; exec sleep 60' &
	until rm started 2>/dev/null; do sleep 0.1; done
	kill -KILL $!
}
read_marker() {
	touch .mcp.json
	says '.mcp.json appeared after the start of a run that was killed' jail run -- true
	rmdir ~/.local/state/jail/runs
}

# Markers of version 1, one for each folder that the run could write.
write_roots() {
	mkdir ~/other
	write_marker --write ~/other
}
read_roots() {
	touch ~/other/.mcp.json
	(cd ~/other && says '.mcp.json appeared after' jail run -- true)
	read_marker
}

# A marker of version 2. Only its places tell of a file that was moved with its folder.
write_places() {
	touch AGENTS.md
	write_marker
}
read_places() {
	mkdir old
	touch old/GEMINI.md
	sleep 0.05
	touch ~/.local/state/jail/runs/*
	mv old new
	says 'new/GEMINI.md appeared after' jail run -- true
	rmdir ~/.local/state/jail/runs
}

write_untold() {
	jail run --name dev -- sh -c 'touch AGENTS.md started; exec sleep 60' &
	until rm started 2>/dev/null; do sleep 0.1; done
	kill -KILL $!
	until ls ~/.local/state/jail/log/*/untold-v1/*; do sleep 0.1; done
	jail stop dev
}
read_untold() {
	says 'AGENTS.md changed' jail run -- true
	exits 1 says 'AGENTS.md changed' jail run -- true
}

write_cache() {
	mkdir -p ~/.cargo/registry
	jail run -- sh -c 'echo warm >~/.cargo/registry/crate'
}
read_cache() {
	says warm jail run -- cat ~/.cargo/registry/crate
	# That is where the release kept the same, for a run with credentials.
	(cd ~/.cache/jail/*/v1-open/.. && mv v1-open v1-guarded)
	says warm jail run -- cat ~/.cargo/registry/crate
	says warm jail run --env TOKEN=x -- cat ~/.cargo/registry/crate
	jail clean
	exits 1 jail run -- cat ~/.cargo/registry/crate
}

# shell_call COMMAND prints what Claude Code sends to its hook.
shell_call() {
	printf '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"%s","tool_name":"Bash","tool_input":{"command":"%s"}}' "$PWD" "$1"
}
write_hooks() {
	for agent in claude codex gemini cursor; do jail hook install $agent -p read-only --env MODE=hooked; done
	shell_call 'echo kept | tee /tmp/note' | jail hook claude | grep -o '/usr/local/bin/jail hook exec[^"]*' | sh
	shell_call 'cat /tmp/note' | jail hook claude -p read-only | grep -o '/usr/local/bin/jail hook exec[^"]*' >~/rewritten
}
read_hooks() {
	says kept sh ~/rewritten
	# The user has trusted the hook in Codex, and the folder in Gemini CLI.
	cat >~/.codex/config.toml <<-EOF
		[hooks.state."$HOME/.codex/hooks.json:pre_tool_use:0:0"]
		trusted_hash = "sha256:76e4ea4d8e303d8411092c6062ac361137bf4fff16b4f2854b0aa13224c079c0"
	EOF
	echo "{\"$PWD\": \"TRUST_FOLDER\"}" >~/.gemini/trustedFolders.json
	for agent in claude codex gemini cursor; do
		jail hook test $agent # which runs the installed command line
		jail hook uninstall $agent
		exits 1 grep -r 'jail' ~/.$agent
	done
}

# The settings hold every key, and jail profile show prints a profile that can be read again.
write_profiles() {
	mkdir -p ~/.config/jail
	cat >~/.config/jail/config.toml <<-'EOF'
		version = 1
		extends = "all"
		best_effort = true
		[profiles.all]
		extends = "read-only"
		description = "every key"
		locked = ["network"]
		tools = ["execute_code", "shell", "read_file", "list_files", "search", "write_file", "edit_file"]
		approval = "always"
		rules_off = ["delete-folder"]
		rules = [{ match = "make deploy", action = "ask", reason = "it is live", instead = "make plan" }]
		files = { workspace = "review", read = ["~/r"], write = ["/w"], protect = ["p"], hide = ["h"], unprotect = [".vscode"], unhide = [".env"], sockets = ["~/s"], devices = ["/dev/zero"], toolchains = false, keep_caches = false, noexec_temp = true }
		env = { pass = ["APP_*"], set = { MODE = "test" } }
		network = { mode = "none", allow = ["*.example.com:443", "192.0.2.0/24"], registries = false, host_ports = [5432], publish = [3000, "8080:3001"] }
		limits = { timeout = "10 min", memory = "2 GB", pids = 99, cpus = 0.5, tmp_size = "512MiB", runaway = false }
		syscalls = { subprocesses = false, allow = ["io_uring_setup"], deny = ["fchmodat"] }
	EOF
	jail profile show >~/shown.toml
}
read_profiles() {
	keeps ~/shown.toml jail profile show
	rm -r ~/.config/jail
	grep -v ^best_effort ~/shown.toml >~/again.toml
	says 8080:3001 jail profile show ~/again.toml
}

write_ablation() {
	echo '{"id":"double","code":"def f(x): return 2*x","input":"2","output":"4"}' >/tmp/set.jsonl
	jail ablate import cruxeval /tmp/set.jsonl --out suite
	jail ablate run suite --out results
	jail ablate report results --csv trials.csv
}
read_ablation() {
	jail ablate tasks --check suite
	cp results/results.jsonl before
	jail ablate run suite --out results # resumes, with nothing left to do
	cmp before results/results.jsonl
	says '"trials": 2' jail ablate report trials.csv --json
}

"$1"
