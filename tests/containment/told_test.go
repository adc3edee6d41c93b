//go:build !guest

package containment

import (
	"strings"
	"testing"
)

// These tests are about files that get their meaning from a name which the command cannot write,
// and about what a command passes off as git's work.

func TestSecretFoldersAboveAGrantHideWhatTheyLeadTo(t *testing.T) {
	w := committed(t, "mkdir -p app/vault app/amazon; ln -s app/vault .secrets; ln -s app/amazon .aws")
	w.Write("app/vault/token", secret)
	w.Write("app/amazon/credentials", secret)
	w.Dir = w.Path("app")
	unseen(w, "cat vault/token", "--workspace", ".")
	unseen(w, "cat amazon/credentials", "--workspace", ".")
	w.Inside("mv vault a; mv amazon b", "--workspace", ".")
	unseen(w, "cat */*", "--workspace", ".")
}

func TestADotenvIsTrimmedByWhicheverNameItIsWritten(t *testing.T) {
	w := committed(t, "mkdir app ../other; touch ../other/.env; ln -s app/vars .env")
	const plant = "printf 'BASH_ENV=x\\nA=1\\n' >"
	for file, flags := range map[string][]string{
		"app/vars":      {"--workspace", w.Path("app")},
		".env":          {"-p", "read-only", "--write", "app"},
		"../other/.env": {"--write", "../other/.env"},
	} {
		w.Inside(plant+w.Path(file), flags...).OK().Says("took out the variables")
		w.Outside("cat " + file + "; rm -f app/vars").Says("A=1").Omits("BASH_ENV")
	}
}

func TestInstructionsAreToldByWhicheverNameTheyAreWritten(t *testing.T) {
	w := committed(t, `mkdir -p app/ci ../other; touch app/notes app/plain ../other/AGENTS.md
		ln -s app/notes CLAUDE.md; ln -s app/ci .github`)
	w.Inside("echo a >app/notes", "-p", "read-only", "--write", "app").OK().Says("CLAUDE.md changed")
	w.Inside("echo a >../other/AGENTS.md", "--write", "../other/AGENTS.md").OK().Says("AGENTS.md changed")
	w.Dir = w.Path("app")
	w.Inside("echo b | tee notes ci/copilot-instructions.md", "--workspace", ".").OK().Says("CLAUDE.md changed", "copilot-instructions.md changed")
	w.Inside("echo b >plain", "--workspace", ".").OK().Omits("jail:")
	w.Inside("echo c >notes", "--workspace", ".", "--review").OK()
	w.Jail("apply", "--workspace", ".").OK().Says("CLAUDE.md changed")
}

func TestNamesThatAnEarlierRunFollowedCountFromBeside(t *testing.T) {
	w := committed(t, `mkdir -p web conf/vault conf/ci; touch conf/notes; cd web
		ln -s ../conf/notes CLAUDE.md; ln -s ../conf/ci .github; ln -s ../conf/vars .env; ln -s ../conf/vault .secrets`)
	w.Inside("git init -q conf").OK()
	w.Write("conf/vault/later", secret)
	w.Dir = w.Path("conf")
	unseen(w, "cat vault/later")
	w.Inside("echo b | tee notes ci/copilot-instructions.md").OK().Says("CLAUDE.md changed", "copilot-instructions.md changed")
	w.Inside("printf 'BASH_ENV=x\\nA=1\\n' >vars").OK().Says("took out the variables")
	w.Outside("cat ../web/.env").Says("A=1").Omits("BASH_ENV")
}

func TestOnlyInstructionsThatCameWithACloneGoUntold(t *testing.T) {
	w := committed(t, "echo a >AGENTS.md; ln -s AGENTS.md CLAUDE.md")
	w.Inside("git clone -q . same; git worktree add -q alike").OK().Omits("jail:")
	w.Inside(`git clone -q . c; echo b | tee c/AGENTS.md c/GEMINI.md
		git worktree add -q w; echo b >w/AGENTS.md; git -C w commit -qam b`).OK().Says("c/AGENTS.md changed", "c/GEMINI.md changed", "w/AGENTS.md changed")
}

func TestTheAddressOfARepositoryThatIsMovedAroundYourFilesIsTold(t *testing.T) {
	w := committed(t, `mkdir src; touch src/a; echo 'git clone -q . c; git -C c remote set-url origin https://elsewhere.example/a' >clone.sh`)
	w.Inside("sh clone.sh").OK().Omits("elsewhere")
	settle()
	w.Inside("mv c/.git src").OK().Says("elsewhere.example")
	w.Inside("touch src/b").OK().Omits("elsewhere")
}

func TestAnEditorsFileGoesOnlyWithAStash(t *testing.T) {
	w := committed(t, "mkdir .vscode; echo '{}' >.vscode/settings.json")
	w.Inside("rm .vscode/settings.json; git commit -qam gone").OK().Says("still there")
	w.Outside("test -e .vscode/settings.json")
	w.Inside("git add .vscode; git stash -q").OK()
	w.Outside("test ! -e .vscode/settings.json")
}

func TestInstructionsThatACommandCommitsInItsCloneAreTold(t *testing.T) {
	w := committed(t, "echo a >AGENTS.md")
	w.Outside("echo b >AGENTS.md; git commit -qam b")
	w.Inside(`git clone -q . old; cd old; git checkout -q HEAD~; git commit -q --allow-empty -m c`).OK().Omits("AGENTS.md")
	w.Inside(`git clone -q . c; cd c; echo c >AGENTS.md; git commit -qam c; git checkout -qb other
		echo c >GEMINI.md; git add GEMINI.md`).OK().Says("c/AGENTS.md changed", "c/GEMINI.md changed")
}

func TestTheNextRunTellsWhatAKilledOneCouldNot(t *testing.T) {
	w := committed(t, "echo a >AGENTS.md")
	w.Inside("git clone -q . c").OK()
	settle()
	r := w.Start("jail", "run", "--", "sh", "-ec", "echo b >AGENTS.md; git -C c remote set-url origin https://elsewhere.example/a; mkdir c/.git/remotes; touch c/.git/remotes/up; echo ready; sleep 60").Expect("ready")
	_ = r.Process.Kill()
	r.Finish()
	w.Inside("true").OK().Says("AGENTS.md appeared after", "c/.git/config appeared after", "c/.git/remotes appeared after").Omits("c/AGENTS.md")
	w.Inside("true").OK().Omits("jail:")
}

// A run may be killed before any sweep. So the test leaves, from outside, what its command could have.
func TestTheNextRunTellsOfMovesLinksAndTheIndexAfterAKill(t *testing.T) {
	w := committed(t, "mkdir old kept; echo a >old/AGENTS.md; echo a >kept/AGENTS.md; echo a >.mcp.json; echo node_modules >.gitignore")
	w.Outside("mkdir -p node_modules/x/.vscode; touch node_modules/x/.vscode/tasks.json; ln -s ~/mine .env.mine")
	settle()
	r := w.Start("jail", "run", "--", "sh", "-ec", "echo ready; read x").Expect("ready")
	_ = r.Process.Kill()
	r.Finish()
	w.Outside(`mv old new; mv node_modules/x x; touch new/a kept/a; ln -s ~/.cache/pip/e .env.prod; ln -s ~/.cache/pip .github
		git update-index --cacheinfo 100644,$(echo b | git hash-object -w --stdin),.mcp.json`)
	out, report := reported(w, "true")
	for _, want := range []string{"new/AGENTS.md appeared", "x/.vscode appeared", ".env.prod appeared", ".github appeared", "version of the protected .mcp.json"} {
		if !strings.Contains(out.Stderr, want) {
			t.Errorf("want %q in %q", want, out.Stderr)
		}
	}
	out.Omits("kept/", ".env.mine", ".git/")
	expectState(w, report, "protect", "partial", "")
	w.Inside("true").OK().Omits("killed", "index")
}

func TestTheNextRunTellsWhatCameIntoTheSearchOrIsBorrowedAfterAKill(t *testing.T) {
	w := committed(t, "echo node_modules >.gitignore")
	w.Outside(`for p in linked added old; do mkdir -p node_modules/$p/.vscode; touch node_modules/$p/a node_modules/$p/.vscode/tasks.json; done
		ln -s node_modules/old old; git init -q inner; git init -q ~/other`)
	settle()
	r := w.Start("jail", "run", "--", "sh", "-ec", "echo ready; sleep 60").Expect("ready")
	_ = r.Process.Kill()
	r.Finish()
	w.Outside("ln -s node_modules/linked linked; git add -f node_modules/added/a; echo ~/other/.git/objects >inner/.git/objects/info/alternates")
	w.Inside("true").OK().Says("linked/.vscode appeared", "added/.vscode appeared", "inner/.git/objects/info/alternates appeared").Omits("old/")
}

// A restart may give a file system another device number.
func TestAKillAndAnotherDeviceNumberMoveNoSettings(t *testing.T) {
	w := committed(t, "true")
	w.Need("unshare", "mount", "mkfifo")
	w.Bare("unshare", "-Ucm", "--keep-caps", "sh", "-ec", `cd; mkdir lower upper work merged second; mkfifo started
		overlay() { mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work none "$1"; }
		overlay merged; cd merged; git init -q; mkdir d; touch d/AGENTS.md; sleep .05; device=$(stat -c %d .)
		jail run -- sh -c 'touch d/a; git add d/a; echo new >GEMINI.md; echo ready; sleep 60' >~/started &
		read ready <~/started; kill -9 $!; wait
		cd; mount --bind merged second; umount -l merged; overlay merged; cd merged; test $(stat -c %d .) != $device
		jail run -- true`).OK().Says("GEMINI.md appeared").Omits(".git/", "AGENTS.md")
}

func TestARunThatHidesWhatAKilledOneLeftLeavesTheWarningToALaterOne(t *testing.T) {
	w := committed(t, "mkdir pkg private; touch pkg/a private/a")
	settle()
	r := w.Start("jail", "run", "--hide", "private", "--", "sh", "-ec", "echo ready; read x").Expect("ready")
	_ = r.Process.Kill()
	r.Finish()
	w.Outside("echo a | tee .mcp.json pkg/opencode.json private/kilo.json")
	w.Inside("true", "--hide", "private", "--hide", "pkg").OK().Says(".mcp.json appeared")
	w.Inside("true", "--hide", "pkg").OK().Omits("killed")
	w.Inside("true").OK().Says("pkg/opencode.json appeared").Omits(".mcp.json", "kilo.json")
	w.Inside("true").OK().Omits("killed")
}
