package evidence

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/explain"
)

// globalInstalls match the commands that install into a toolchain or the system.
var globalInstalls = []string{
	`^(npm|pnpm) (install|i|add|update|up|uninstall|remove|rm) (.* )?(-g|--global|--location=global) `,
	`^corepack (enable|disable) `,
	`^(mise|asdf|pyenv|rbenv|nodenv|goenv|fnm|volta|brew) install `,
	`^rustup (install|update|(toolchain|component|target) (install|add)) `,
	`^(apt|apt-get|dnf|yum|zypper) (.* )?install `,
}

// npmsGlobalPath matches where npm's log says that it failed to change a global package.
const npmsGlobalPath = `(?m)^\d+ error syscall (?:mkdir|rename|symlink)\n(?:\d+ error path .*\n)??\d+ error (?:path|dest) (/.*/lib/node_modules/.*)$`

// globalInstall explains the failure of a command that installs outside the workspace. It
// proposes no flag, as what is installed there would run outside.
func (f Failure) globalInstall(npmLog []byte) []event.Event {
	denied := func(target, tool string) []event.Event {
		return []event.Event{{Kind: event.DeniedWrite, Target: target, Reason: spec.Reason{Cause: event.InstallsGlobally, Subject: tool}}}
	}
	if found := regexp.MustCompile(npmsGlobalPath).FindSubmatch(npmLog); found != nil {
		if path := string(found[1]); !explain.Decide(f.Spec, path, true).Allowed {
			return denied(path, "npm")
		}
	}
	words := f.words()
	line := strings.Join(words, " ") + " "
	mayGoElsewhere := len(f.Spec.Policy.Write) > 0 || strings.Contains(line, " --prefix")
	matches := func(pattern string) bool {
		return strings.Contains(pattern, words[0]) && regexp.MustCompile(pattern).MatchString(line)
	}
	if mayGoElsewhere || !slices.ContainsFunc(globalInstalls, matches) {
		return nil
	}
	return denied("outside the workspace", words[0])
}
