package git

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/jailtest"
)

// madeBy returns a new directory in which a script has run.
func madeBy(t *testing.T, script string) string {
	t.Helper()
	dir := paths.Resolve(t.TempDir()).Path
	shell(t, dir, script)
	return dir
}

func TestHazards(t *testing.T) {
	const worktree = "git -c user.name=a -c user.email=a@b commit -qm a --allow-empty; git worktree add -q w; "
	// In want, ! marks Runs and ~ marks Inert.
	for _, test := range []struct{ script, gitDir, want string }{
		{"git remote add origin https://example.com/x; git config color.ui auto", ".git", ""},
		{"git config made.up 1", ".git", "config~"},
		{"git config core.fsmonitor true", ".git", "config~"},
		{"git config pager.log ./x", ".git", "config!~"},
		{"git config includeIf.gitdir:/.path x", ".git", "config!~"},
		{"git config remote.x.url 'ext::sh x'", ".git", "config!~"},
		{"git config core.worktree $PWD", ".git", ""},
		{"git config core.worktree /", ".git", "config!~"},
		{"echo '[core]pager=x' > .git/config.worktree", ".git", "config.worktree!~"},
		{`printf '#\0\n[core]pager=x' >> .git/config`, ".git", "config!~"},
		{"truncate -s 1G .git/config", ".git", "config!~"},
		{"cd .git; rm -rf config hooks; mkfifo config; ln -s . hooks", ".git", "config! hooks!"},
		{"mkdir -p .git/hooks; cd .git/hooks; touch b a c.sample", ".git", "hooks/a! hooks/b!"},
		{"mkdir -p .git/hooks; cd .git/hooks; touch $(seq -f %g.sample 300)", ".git", "hooks!"},
		{"echo .. > .git/commondir", ".git", "commondir!"},
		{worktree, ".git/worktrees/w", ""},
		{worktree + `printf '../..\nx' > .git/worktrees/w/commondir`, ".git/worktrees/w", "commondir!"},
		{worktree + "rm .git/HEAD", ".git/worktrees/w", "commondir!"},
	} {
		gitDir := madeBy(t, "git init -q; "+test.script) + "/" + test.gitDir
		var got []string
		for _, hazard := range Hazards(paths.Disk, gitDir) {
			name := hazard.Path[len(gitDir)+1:]
			if hazard.Runs {
				name += "!"
			}
			if hazard.Inert != nil {
				name += "~"
				if err := os.WriteFile(hazard.Path, hazard.Inert, 0o600); err != nil || len(Hazards(paths.Disk, gitDir)) > 0 {
					t.Errorf("%s: %q is not inert: %v", test.script, hazard.Inert, err)
				}
			}
			got = append(got, name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", test.script, got, test.want)
		}
	}
}

func TestNamed(t *testing.T) {
	tree := madeBy(t, "git init -q; mkdir etc; touch run x.py etc/ssh etc/notes 'a b' etc/tool; chmod +x etc/tool")
	for _, test := range []struct{ key, value, want string }{
		{"credential.helper", "!./missing get", "missing"},
		{"credential.helper", "store", ""},
		{"gpg.program", "bin/my gpg", "bin/my gpg"},
		{"gpg.program", "run", ""},
		{"pager.log", "cat | 'bin/my pager' -R 2>&1 >etc/notes", "bin/my pager"},
		{"pager.log", "false", ""},
		{"core.editor", "sh run", "run"},
		{"core.editor", `env A=b/c bash -euo pipefail a\ b`, "a b"},
		{"core.editor", `sh -c 'exec "./run" "$@"' -`, "run"},
		{"core.editor", "uv run x.py", "x.py"},
		{"core.editor", "uv run a.py b.py; npx tsx c.ts; poetry run python3 d.py; npm run lint", "a.py,c.ts,d.py"},
		{"core.editor", "python3.12 -u missing", "missing"},
		{"core.editor", "perl -wne s/a/b/; python -m json.tool; node .", ""},
		{"core.editor", "cd etc && ./edit", "etc/edit"},
		{"core.editor", `"$(git rev-parse --show-toplevel)/edit"`, "edit"},
		{"core.editor", "`git rev-parse  --git-dir 2>/dev/null`/edit", ".git/edit"},
		{"core.editor", "~/a; ${HOME}/b; $TOP/run; $TOP/missing; echo $(./c)", "/home/a,/home/b,c,run"},
		{"core.editor", `${T:-etc/a} -w; sh "${T=b}"; ${A-${B:-${HOME}/c}}; ${TOP:-etc}/d`, "/home/c,b,etc/a,etc/d"},
		{"core.editor", "${EDITOR:-vi} ${1:-.}; ${T:+etc/a}; ${T:-}", ""},
		{"core.sshcommand", "ssh -F etc/ssh", "etc/ssh"},
		{"alias.x", "!f() { ./run origin/main; vi etc/notes; git add x.py; }; f", "run"},
		{"alias.x", "log ./run", ""},
		{"alias.x", "!timeout 1.5s ./a; sudo -u me ./b; env -u X sh c; bundle exec bin/d; find . -exec ./e {} +", "a,b,bin/d,c,e"},
		{"alias.x", "!xargs -r wc etc/new; xargs -n1 dirname etc/notes; env -i cat etc/ssh", ""},
		{"alias.x", "!npm run test/unit; docker run alpine/git; go run ./cmd/new; uv run bin/a", "bin/a"},
		{"alias.x", "update-index --chmod=+x etc/tool", ""},
		{"alias.x", "!git add etc/tool", ""},
		{"alias.x", "!flock lock etc/tool", "etc/tool"},
		{"alias.x", "rebase -x './etc/tool -q' origin/main", "etc/tool"},
		{"alias.x", "-c core.pager=etc/tool log", "etc/tool"},
		{"alias.x", `!cat run | sh; eval "$(cat etc/ssh)"`, "etc/ssh,run"},
		{"alias.x", "!cat run | less; perl -pi -e s/a/b/ run; sh etc/ssh run", "etc/ssh"},
		{"alias.x", "!cd -- etc; bash -O extglob ssh; python3 -W ignore notes", "etc/ignore,etc/notes,etc/ssh"},
		{"alias.x", "!bash -O extglob a; sh +e b; bash +o posix c; bash --rcfile d e", "a,b,c,d,e"},
		{"remote.url", "ext::bin/my% tunnel %S", "bin/my tunnel"},
		{"remote.pushurl", "ext::sh tunnel %S", "tunnel"},
		{"core.hookspath", "%(prefix)//hooks", "/hooks/"},
		{"core.hookspath", "~root/hooks", "/root/hooks/"},
		{"core.hookspath", "~not-in-passwd/hooks", "/home/hooks/"},
		{"core.hookspath", ":(optional).githooks", ".githooks/"},
		{"init.templatedir", "~/t", "/home/t/config,/home/t/hooks/"},
	} {
		section, name, _ := strings.Cut(test.key, ".")
		loader := Loader{Home: "/home"}
		got, dirs := loader.Named([]Setting{{Section: section, Name: name, Value: test.value}}, tree)
		for _, dir := range dirs {
			got = append(got, dir+"/")
		}
		if got := strings.ReplaceAll(strings.Join(got, ","), tree+"/", ""); got != test.want {
			t.Errorf("%s = %s: got %q, want %q", test.key, test.value, got, test.want)
		}
	}
	scripts, dirs := new(Loader).Named([]Setting{{Section: "core", Name: "hookspath", Value: "."}}, tree)
	if !slices.Contains(scripts, tree+"/pre-commit") || len(dirs) > 0 {
		t.Errorf("hooks at the top: %q, %q", scripts, dirs)
	}
}

func TestASubmodulesUpdateCommandRunsInIt(t *testing.T) {
	tree := madeBy(t, "git init -q; git config -f .gitmodules submodule.lib.path libs/a")
	for name, want := range map[string]string{"lib": "/libs/a/update", "other": "/other/update"} {
		scripts, _ := new(Loader).Named([]Setting{{Section: "submodule", Subsection: name, Name: "update", Value: "!./update"}}, tree)
		if !slices.Contains(scripts, tree+want) {
			t.Errorf("%s: got %q", name, scripts)
		}
	}
}

func TestProgramsCoverWhatGitLists(t *testing.T) {
	out, err := exec.Command(jailtest.Need(t, "git"), "help", "-c").Output()
	if err != nil {
		t.Fatal(err)
	}
	looksLikeOne := regexp.MustCompile(`(?m)^(\w+)\.(?:.*\.)?(\w*(?:cmd|command|program|helper|editor|pager|hook|askpass|tunnel))$`)
	for _, key := range looksLikeOne.FindAllStringSubmatch(strings.ToLower(string(out)), -1) {
		s := Setting{Section: key[1], Name: key[2], Value: "!x"}
		if s.Section != "advice" && s.Section != "color" && !runsProgram(s) {
			t.Errorf("%s is not in the table", key[0])
		}
	}
}

func FuzzNamed(f *testing.F) {
	f.Add("!sh -c \"$(`a ${b\" '>&\\")
	f.Fuzz(func(t *testing.T, value string) {
		loader := Loader{Home: "/home"}
		scripts, _ := loader.Named([]Setting{{Section: "core", Name: "pager", Value: value}}, "/tree")
		for _, script := range scripts {
			if !strings.HasPrefix(script, "/") {
				t.Errorf("%q names %q", value, script)
			}
		}
	})
}
