package git

import (
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/internal/text"
)

// A use is how git gets from a setting's value to a program.
type use uint8

const (
	unused     use = iota
	command        // a shell command
	ifBang         // a shell command if it starts with "!"
	executable     // a program's name or path, which no shell sees
	hooksDir       // a directory of hooks
	template       // a directory whose hooks and config go into new repositories
	indirect       // not a program, but it brings in other settings or picks a helper
)

// programs lists the settings that name a program, from git-config(1) and
// git-lfs-config(5). A key counts with any subsection, and a trailing dot is a whole section.
var programs = []struct {
	use  use
	keys string
}{
	{command, "core.fsmonitor core.sshCommand core.pager core.editor core.alternateRefsCommand sequence.editor pager."},
	{command, "diff.external diff.command diff.textconv merge.driver interactive.diffFilter"},
	{command, "filter.clean filter.smudge filter.process hook.command gc.recentObjectsHook"},
	{command, "credential.helper gpg.defaultKeyCommand trailer.cmd trailer.command tar.command"},
	{command, "difftool.cmd mergetool.cmd browser.cmd man.cmd guitool.cmd instaweb.httpd"},
	{command, "remote.uploadPack remote.receivePack uploadpack.packObjectsHook imap.tunnel"},
	{command, "sendemail.toCmd sendemail.ccCmd sendemail.headerCmd sendemail.sendmailCmd"},
	{command, "core.gitProxy lfs.clean lfs.smudge"},
	{ifBang, "alias. submodule.update"},
	{executable, "core.askPass gpg.program sendemail.smtpServer lfs.path"},
	{executable, "difftool.path mergetool.path browser.path man.path"},
	{hooksDir, "core.hooksPath"},
	{template, "init.templateDir"},
	{indirect, "include.path includeIf.path remote.vcs protocol.allow instaweb.modulePath"},
}

var uses = sync.OnceValue(func() map[string]use {
	byKey := map[string]use{}
	for _, row := range programs {
		for key := range strings.FieldsSeq(strings.ToLower(row.keys)) {
			byKey[key] = row.use
		}
	}
	return byKey
})

// hookNames are the hooks of githooks(5).
var hookNames = []string{
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
	"commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
	"proc-receive", "post-receive", "post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc",
	"post-rewrite", "sendemail-validate", "fsmonitor-watchman", "p4-changelist", "p4-prepare-changelist",
	"p4-post-changelist", "p4-pre-submit", "post-index-change",
}

// IsHook reports whether git runs a hook of that name.
func IsHook(name string) bool { return slices.Contains(hookNames, name) }

func useOf(s Setting) use {
	found, ok := uses()[s.Section+"."+s.Name]
	if !ok {
		found = uses()[s.Section+"."]
	}
	switch {
	case s.Value == "":
		return unused
	case found == ifBang && s.Value[0] != '!':
		return unused
	case found == command && text.IsSwitch(s.Value):
		return unused
	}
	return found
}

// runsProgram reports whether a setting is known to make git run a program.
func runsProgram(s Setting) bool {
	return useOf(s) != unused || strings.HasPrefix(s.Value, "ext::") || strings.HasPrefix(s.Subsection, "ext::")
}
