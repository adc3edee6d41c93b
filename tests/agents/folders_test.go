package agents

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

const (
	claudeLogin = "~/.claude/.credentials.json"
	keptFolders = "~/.local/share/jail/agents"
)

func withToken(value string) string { return `{"claudeAiOauth":{"accessToken":` + value + `}}` }

func TestAProtectedLoginIsNotRenewed(t *testing.T) {
	w := project(t)
	w.Write(claudeLogin, withToken(`"old"`))
	renew := func(value string) string { return "echo '" + withToken(value) + "' >" + claudeLogin }
	for _, path := range []string{claudeLogin, "~/.claude"} {
		w.Inside(renew(`"new"`), "-p", "claude", "--protect", path).Says("log in outside")
		w.Jail("why", "-p", "claude", "--protect", path, "write", claudeLogin).Fails()
	}
	w.Inside(renew("true"), "-p", "claude").OK()
	expect(t, w.Read(claudeLogin), "old")

	w.Inside(renew(`"new"`), "-p", "claude", "--report", w.Root+"/report.json").OK().Omits("log in outside")
	expect(t, w.Read(claudeLogin), "new")
	w.Jail("why", "-p", "claude", "write", claudeLogin).OK().Says("a renewal reaches yours")
	report := strings.Join(strings.Fields(w.Read(w.Root+"/report.json")), "")
	expect(t, report, `"guarantee":"write","key":"files.unhide"`)
}

func TestLinksThatOthersCouldMakeShowNothing(t *testing.T) {
	w := project(t)
	w.Write("~/Documents/tax.json", `{"made-up-secret": 1}`)
	for _, dir := range []string{".claude/skills/theirs", ".claude/scripts", ".agents/skills/theirs", "dotfiles/skill"} {
		w.Outside("ln -s ~/Documents " + w.Mkdir("~/"+dir) + "/ref")
	}
	w.Outside(`cd ~/.claude; ln -s ~/Documents docs; ln -s ~/dotfiles/skill skills/linked
		ln -s ~/Documents/tax.json .claude.json; ln -s ~/Documents/tax.json .credentials.json`)
	const search = "cat ~/Documents/tax.json ~/.claude/.c*.json"
	w.Inside(search, "-p", "claude").Says("theirs/ref", "--read "+w.Path("~/Documents")).Omits("made-up-secret")
	w.Inside("cat ~/.claude/docs/* ~/.claude/skills/*/ref/*", "-p", "claude", "--read", "~/Documents").OK().Omits("not followed")

	w = project(t)
	w.Write("~/Documents/tax.json", "made-up-secret")
	w.Mkdir("~/.claude/projects")
	history := strings.TrimSuffix(memoryOf(w.Workspace), "/memory")
	w.Outside("ln -s ~/Documents " + history)
	w.Inside("cat "+history+"/tax.json ~/Documents/*", "-p", "claude").Says("--write " + w.Path("~/Documents")).Omits("made-up-secret")
	w.Inside("echo >>"+history+"/tax.json", "-p", "claude", "--write", "~/Documents").OK()
}

func TestOpencodeGetsOnlyItsOwnSettings(t *testing.T) {
	w := project(t)
	w.Write("~/.config/opencode/opencode.json", `{"model": "of-the-user"}`)
	w.Write("~/.config/opencode/accounts.json", "made-up-secret")
	w.Write("~/.config/opencode/openai.txt", "made-up-secret")
	w.Inside("cat ~/.config/opencode/*", "-p", "opencode").Says("of-the-user").Omits("made-up-secret")
}

func TestWhatTheAgentsOwnFolderHoldsCanBeShared(t *testing.T) {
	w := project(t)
	w.Write("~/own.toml", "extends = 'claude'\nfiles.write = ['~/.claude/todos', '~/.claude/hooks']\n")
	w.Mkdir("~/.claude/hooks")
	w.Write("~/.claude.json", `{"mcpServers": {"both": {"command": "outside"}}}`)
	w.Write("~/.claude/.claude.json", `{"mcpServers": {"both": {"url": "stale"}, "own": {"command": "added-inside"}}, "projects": {"/of-another": {}}}`)
	w.Inside("touch ~/.claude/todos/new && ! touch ~/.claude/hooks/new && cat ~/.claude/.claude.json", "-p", w.Path("~/own.toml")).
		OK().Says("added-inside", "outside").Omits("stale", "of-another")

	w.Write("~/.codex/sessions/old.jsonl", "")
	hint := "--write " + w.Path("~/.codex/sessions")
	w.Inside("true", "-p", "codex").Says(hint)
	w.Inside("true", "-p", "codex").Omits(hint)
	w.Jail("run", "-p", "codex", "--", "true", "resume").Says(hint)
	w.Inside("echo more >>~/.codex/sessions/old.jsonl", "-p", "codex", "--write", "~/.codex/sessions").OK()
	expect(t, w.Read("~/.codex/sessions/old.jsonl"), "more")

	// A grant of the whole folder, or of more, leaves it as it is.
	for _, grant := range []string{"~/.codex", "~"} {
		w.Inside("! echo >~/.codex/sessions/old.jsonl", "-p", "codex", "--write", grant).OK()
	}
}

func TestTheAgentsOwnRestrictionsStay(t *testing.T) {
	w := project(t)
	w.Write("~/.codex/config.toml", "sandbox_mode = 'read-only'\nprojects.'"+w.Workspace+"'.trust_level = 'trusted'\n")
	w.Write("~/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
	for _, file := range []string{"claude/settings.json", "codex/config.toml", "codex/hooks.json", "gemini/settings.json"} {
		agent, _, _ := strings.Cut(file, "/")
		w.Inside("f=~/."+file+"; test -s $f && ! echo >$f && ! rm $f && ! mv ~/."+agent+" ~/aside", "-p", agent).OK()
	}
	w.Inside("cat ~/.codex/config.toml", "-p", "codex").Says("[analytics]\nenabled = false")
	w.Inside("cat ~/.gemini/settings.json", "-p", "gemini").Says(`"usageStatisticsEnabled":false`)
	w.Inside("cat ~/.codex/config.toml", "-p", "codex", "--hide", "~/.codex/config.toml").OK().Omits("danger-full-access")

	w.Write("~/dotfiles/settings.json", "{}")
	w.Outside("ln -s ../dotfiles/settings.json ~/.claude")
	for hidden, agent := range map[string]string{"~/.codex/config.toml": "codex", "../../dotfiles": "claude"} {
		w.Write(".jail.toml", "files.hide = ['"+hidden+"']\n")
		w.Inside("true", "-p", agent).Exits(125).Says("jail trust")
		w.Inside("true").OK()
	}
	w.Jail("trust", "--yes").OK()
	w.Inside("true", "-p", "claude").OK()
}

func TestNoHistoryIsLost(t *testing.T) {
	w := project(t)
	start := func(script string) *jailtest.Running {
		return w.Start("jail", "run", "-p", "claude", "--", "sh", "-c", "cd ~/.claude; mkdir -p plans; "+script+"; echo ready; read line").Expect("ready")
	}
	kept := func() string { return w.Bare("grep", "-rh", ".", w.Path(keptFolders)).Stdout }

	first, second := start("echo first >plans/a.md"), start("echo second >plans/a.md; echo temporary >plans/gone")
	jailtest.Eventually(t, "both are kept while they run", func() bool { return len(strings.Fields(kept())) == 3 })
	w.Jail("clean", "--history").Says("in use")
	expect(t, first.Finish().Stderr+second.Finish().Stderr, "a-2.md")

	w.Inside("cd ~/.claude; for f in plans/gone history.jsonl; do echo renamed >new; mv new $f; done", "-p", "claude").OK()
	w.Inside("cd ~/.claude; cat plans/a*; grep . plans/gone history.jsonl", "-p", "claude").Says("first", "second", "gone:renamed", "jsonl:renamed")

	w.Jail("clean").OK().Says("--history drops it")
	expect(t, kept(), "first")
	w.Jail("clean", "--history", "--workspace", ".").OK()
	expect(t, kept(), "!first")
}

func TestAFirstLoginLastsInside(t *testing.T) {
	w := project(t)
	w.Inside("echo '"+withToken(`"made-inside"`)+"' >"+claudeLogin, "-p", "claude").OK().Says("new login is kept")
	if w.Exists(claudeLogin) {
		t.Error("it reached the user's folder")
	}
	w.Inside("cat "+claudeLogin+"; rm "+claudeLogin, "-p", "claude").OK().Says("made-inside").Omits("new login")
	w.Inside("cat "+claudeLogin, "-p", "claude").Fails()
}

func TestTheAgentsFolderWithoutNamespaces(t *testing.T) {
	w := project(t)
	w.Need("bwrap")
	w.Write(claudeLogin, withToken(`"made-up"`))
	jail := strings.Fields("bwrap --unshare-user --disable-userns --dev-bind / / jail run --best-effort -p claude -- sh -ec")
	w.Bare(append(jail, "cd $CLAUDE_CONFIG_DIR; sed -i s/made-up/renewed/ .credentials.json; mkdir plans; echo plan >plans/a; echo prompt >>history.jsonl")...).OK()
	expect(t, w.Read(claudeLogin), "renewed")
	w.Inside("cd ~/.claude; cat plans/a history.jsonl", "-p", "claude").OK().Says("plan", "prompt")
}

func TestNewInstructionsAndSkillsAreHeld(t *testing.T) {
	w := project(t)
	w.Mkdir("~/.claude")
	w.Write("agent.sh", "cd ~/.claude; mkdir -p skills/s cache; echo mine | tee CLAUDE.md skills/s/SKILL.md cache/own")
	w.Inside("sh agent.sh", "-p", "claude").OK().Says("CLAUDE.md", "skills", "jail held").Omits("cache")
	w.Jail("held", "restore", w.Path("~/.claude/CLAUDE.md"), w.Path("~/.claude/skills")).OK()
	expect(t, w.Read("~/.claude/CLAUDE.md")+w.Read("~/.claude/skills/s/SKILL.md"), "mine\nmine")
}

func TestNoLinkIsLeftAmongClaudeCodesMemory(t *testing.T) {
	w := project(t)
	w.Inside("true", "-p", "claude").OK()
	const enter = "cd ~/.claude/projects/*; "
	w.Outside(enter + "mkdir memory; ln -s ~/notes memory/mine.md; ln -s ~/notes memory/other.md")
	w.Inside(enter+`cd memory; echo kept >plain.md; mkdir -p locked node_modules/p
		for name in MEMORY.md other.md locked/a.md node_modules/p/b.md; do ln -sf ~/.ssh/id_rsa $name; done; chmod 111 locked ..`, "-p", "claude").
		OK().Says("MEMORY.md", "may follow it").Omits("mine.md", "--unprotect")
	w.Outside(enter+"chmod -R u+rwx .; cat memory/plain.md; find . -type l").Says("kept", "mine.md").Omits("MEMORY.md", "other.md", "a.md", "b.md")
	w.Jail("held").OK().Says("MEMORY.md", "a new link")
}

func TestHideKeepsTheLoginOut(t *testing.T) {
	w := project(t)
	w.Write(claudeLogin, withToken(`"made-up-secret"`))
	w.Inside("cat "+claudeLogin, "-p", "claude").Says("made-up-secret")
	for _, path := range []string{claudeLogin, "~/.claude"} {
		w.Inside("echo ran; cat "+claudeLogin, "-p", "claude", "--hide", path).Says("ran").Omits("made-up-secret")
		w.Inside("echo ran; cat "+claudeLogin, "-p", "claude", "--hide", path, "--read", "~").Says("ran").Omits("made-up-secret")
	}
	w.Inside("cat "+claudeLogin, "-p", "claude", "--hide", "~/.claude", "--unhide", claudeLogin).Says("made-up-secret")
}

func TestAWideGrantShowsNoLoginThatWasMadeInside(t *testing.T) {
	w := project(t)
	const login, search = "~/.gemini/oauth_creds.json", "echo ran; cat ~/.local/share/jail/agents/*/*/*.json"
	w.Inside(`echo '{"access_token": "made-up-secret"}' >`+login, "-p", "gemini").OK()
	w.Outside(search).Says("made-up-secret")
	w.Inside(search, "--read", "~").Says("ran").Omits("made-up-secret")
	w.Inside(search, "--write", "~").Says("ran").Omits("made-up-secret")
	w.Inside("cat "+login, "-p", "gemini", "--read", "~/.local/share").Says("made-up-secret")
}

func TestHideKeepsOutALoginThatWasMadeInside(t *testing.T) {
	w := project(t)
	const login, search = "~/.gemini/oauth_creds.json", "echo ran; cat " + keptFolders + "/*/*/*.json"
	w.Inside(`echo '{"access_token": "made-up-secret"}' >`+login, "-p", "gemini").OK()
	w.Inside(search, "-p", "gemini", "--hide", login).Says("ran").Omits("made-up-secret")
	w.Inside("cat "+login, "-p", "gemini", "--hide", "~/.gemini", "--unhide", login).Says("made-up-secret")
	w.Inside("cat "+login, "-p", "gemini").Says("made-up-secret")
}
