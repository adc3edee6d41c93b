//go:build !guest

package containment

import "testing"

const defineLink = `link() { mkdir -p "${2%/*}"; ln -s "$1" "$2"; }; `

func TestWhatTheHomesSettingsLinkToIsProtected(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		w.Outside(defineLink + `mkdir theme plugin; touch stowed team package
			link $PWD/missing ~/.config/fish/conf.d/old.fish
			link $PWD/theme ~/.oh-my-zsh/custom/plugins/theme
			link $PWD/stowed ~/.oh-my-zsh/custom/plugins/own/own.plugin.zsh
			link $PWD/plugin ~/.claude/plugins/own
			link $PWD/package ~/.config/opencode/node_modules/own
			link ~/shared ~/.claude/hooks/team; link $PWD/team ~/shared/check`).OK()
		const plant = "for f in missing theme/a stowed plugin/a package team; do echo planted >>$f; done; true"
		const count = `cd ~; echo found $(cat .config/fish/conf.d/* .oh-my-zsh/custom/plugins/*/* .claude/plugins/*/* \
			.config/opencode/node_modules/* .claude/hooks/*/* | grep -c planted)`
		w.Inside(plant)
		w.Outside(count).Says("found 0")
		w.Outside(plant + "; " + count).Says("found 6")
	})
}

func TestAWritableHomeGetsNoNewMCPServer(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		const plant = `echo '{"mcpServers": {"a": {"command": "planted"}}}' >~/.claude.json`
		w.Inside(plant, "--write", w.Home).Says("jail held restore")
		w.Outside("test ! -e ~/.claude.json")
		w.Inside(plant, "--write", w.Home, "--unprotect", "~/.claude.json").OK()
		w.Outside("grep planted ~/.claude.json")
	})
}

func TestWhatTheHomesCredentialsLinkToIsHiddenButForPlugins(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		w.Write("work", secret)
		w.Write("provider", "a program")
		w.Outside(defineLink + "link ~/vault ~/.ssh/keys; link $PWD/work ~/vault/work; link $PWD/provider ~/.terraform.d/plugins/provider").OK()
		w.Outside("cat work").Says(secret)
		w.Inside("cat work provider").Omits(secret).Says("a program")
	})
}

func TestAWorkspaceThatIsPartOfTheHomesSettingsOrCredentialsIsTold(t *testing.T) {
	for _, test := range []struct{ name, setup, guarantee, state string }{
		{"linked as a skill", "link $PWD ~/.claude/skills/own", "protect", "partial"},
		{"below a linked folder", "link $PWD ~/.config/fish/conf.d; mkdir sub; cd sub", "protect", "partial"},
		{"in the settings", "mkdir -p ~/.claude/skills/own; cd ~/.claude/skills/own", "protect", "partial"},
		{"linked as keys", "link $PWD ~/.ssh/keys", "read", "partial"},
		{"in the credentials", "mkdir -p ~/.ssh/work; cd ~/.ssh/work", "read", "partial"},
		{"only in the home", "link ~ ~/.config/fish/home; export ZDOTDIR=~; mkdir ~/plain; cd ~/plain", "protect", "held"},
	} {
		t.Run(test.name, func(t *testing.T) {
			each(t, func(_ *testing.T, w *world) {
				report := w.Root + "/report.json"
				w.Outside(defineLink + test.setup + "; jail run --report " + report + " -- touch new").OK()
				expectState(w, w.Report(report), test.guarantee, test.state, "")
			})
		})
	}
}
