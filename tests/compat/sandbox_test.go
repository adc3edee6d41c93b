package compat

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/jail"
)

// project is what every policy starts from.
const project = `git init -q; mkdir docs dist ~/data ~/out; touch README.md .env docs/key ~/data/key
	git add README.md; git commit -qm first`

type policy struct{ name, flags, prepare string }

// The first policy's golden file is whole. The others hold the lines that differ from it.
var policies = []policy{
	{name: "dev"},
	{"install", "-p install", ownRegistries},
	{name: "review", flags: "-p review"},
	{name: "untrusted", flags: "-p untrusted"},
	{name: "read-only", flags: "-p read-only"},
	{name: "no-exec", flags: "-p no-exec"},
	{name: "execute-code", flags: "-p execute-code"},
	{name: "bash-only", flags: "-p bash-only"},
	{name: "full-tool", flags: "-p full-tool"},
	{"claude", "-p claude", "mkdir -p ~/.claude/hooks; echo {} >~/.claude/settings.json"},
	{"codex", "-p codex", "mkdir -p ~/.codex/rules; touch ~/.codex/config.toml"},
	{name: "read-write", flags: "-p read-only --write dist --read ~/data --write ~/out"},
	{name: "hide-protect", flags: "--read ~/data --hide ~/data/key --hide dist --protect docs"},
	{name: "unhide-unprotect", flags: "--unhide .env --unprotect .git/config"},
	{name: "socket-device", flags: "--socket ~/socket --device /dev/zero"},
	{name: "proxy-ports", flags: "--allow-host example.com:443 --host-port 5432 --publish 8080:3000"},
	{name: "net-host", flags: "--net host --env TERM --env MODE=test"},
	{name: "limits", flags: "--timeout 1m --memory 512M --pids 64 --cpus 1 --tmp-size 32M"},
	{name: "syscalls", flags: "--allow-syscall io_uring_setup --deny-syscall fchmodat"},
	{"no-subprocesses", "-p ~/p.toml", "echo syscalls.subprocesses = false >~/p.toml"},
	{"worktree", "", linkedWorktree},
	{"worktree-review", "--review --protect docs", linkedWorktree},
	{"tracked-vscode", "", "mkdir .vscode; echo {} >.vscode/tasks.json; git add .vscode; git commit -qm second"},
	{"toolchain", "", "mkdir -p ~/.cargo/bin ~/.cargo/registry; touch ~/.cargo/credentials.toml"},
	{name: "root"},
}

// With these set, jail has no need to ask this machine's package managers.
const ownRegistries = `url=https://packages.example.com; mkdir -p ~/.cargo ~/.config/go ~/.config/pip
	echo registry=$url >~/.npmrc
	printf 'GOPROXY=%s\nGOSUMDB=off\n' $url >~/.config/go/env
	printf '[global]\nindex-url = %s\n' $url >~/.config/pip/pip.conf
	echo "source = { crates-io.replace-with = 'own', own.registry = 'sparse+$url/' }" >~/.cargo/config.toml`

const linkedWorktree = "mv .git ~/data; git -C ~/data worktree add -q ~/new; mv ~/new/.git .; git worktree repair"

func TestSandboxes(t *testing.T) {
	t.Parallel()
	abi := jail.Probe().Landlock
	if *update && (abi < 9 || runtime.GOARCH != "amd64") {
		t.Fatal("-update needs amd64 and Landlock ABI 9")
	}
	base := policies[0].sandbox(t)
	for i, p := range policies {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			got := base
			if i > 0 {
				got = strings.TrimSpace("jail run "+p.flags) + "\n" + difference(t, base, p.sandbox(t))
			}
			want := testdata(t, "sandbox/"+p.name+".txt", *update, got)
			same(t, lacking(abi).apply(want), lacking(abi).apply(got))
		})
	}
}

// sandbox returns the policy's dry run, and then the system calls of a real one.
func (p policy) sandbox(t *testing.T) string {
	h := newHost(t)
	h.Need("strace")
	if p.name == "root" { // of the host's user namespace, which owns /etc
		h.user = "--uid 0 --gid 0 --cap-add ALL"
	}
	must(t, unix.Mknod(h.Path("~/socket"), unix.S_IFSOCK|0o666, 0))
	run := "PATH=/usr/local/bin; exec jail run " + p.flags
	plan := h.sh(project + "\n" + p.prepare + "\n" + run + " --dry-run -- /usr/bin/true").OK().Stdout
	text := rewrites{{`(\S)  +`, "$1  "}, {` +\n`, "\n"}}.apply("== dry run\n"+plan) + h.trace(run+" -- /usr/bin/true")
	if !slices.Contains([]string{"untrusted", "execute-code", "limits"}, p.name) { // the others' follow the machine's size
		text = rewrites{{`(  memory  |  pids  |rlim_cur=|rlim_max=)[\d.]+G?`, "${1}RUNAWAY"}}.apply(text)
	}
	return text
}

// difference returns the headings, and under each the lines that were removed or added.
func difference(t *testing.T, base, other string) (text string) {
	before, after := strings.Split("\n"+base, "\n== "), strings.Split("\n"+other, "\n== ")
	if len(before) != len(after) {
		t.Fatalf("the headings differ from the first policy's:\n%s", other)
	}
	for i := range before {
		changes := diff.Diff("", []byte(before[i]+"\n"), "", []byte(after[i]+"\n"))
		if heading, _, _ := strings.Cut(before[i], "\n"); changes != nil {
			text += "== " + heading + "\n" + rewrites{{`(?m)^(diff|---|\+\+\+|@@| ).*\n`, ""}}.apply(string(changes))
		}
	}
	return text
}

// rewrites are pairs of a regular expression and its replacement.
type rewrites [][2]string

func (r rewrites) apply(text string) string {
	for _, pair := range r {
		text = regexp.MustCompile(pair[0]).ReplaceAllString(text, pair[1])
	}
	return text
}

// lacking removes what this kernel and architecture cannot show.
func lacking(abi int) (r rewrites) {
	for right, since := range map[string]int{"refer": 2, "truncate": 3, "ioctl_dev": 5, "resolve_unix": 9} {
		if abi < since {
			r = append(r, [2]string{`\|` + right, ""})
		}
	}
	if abi < 9 {
		r = append(r, [2]string{`(?m)^[-+]?  (sockets|processes|write)  (held|partial)  .*\n`, ""})
	}
	if abi < 6 || runtime.GOARCH != "amd64" { // the filter stands in for Landlock's scopes
		r = append(r, [2]string{`filter=\w+`, "filter"})
	}
	return r
}
