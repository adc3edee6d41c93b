package evidence

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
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

// userInstalls match the commands that install into folders of the home. Those are read-only
// where they are shown as toolchains. elsewhere is the variable that picks another folder.
var userInstalls = []struct{ command, folders, elsewhere string }{
	{`^go install `, "go/bin", "GOBIN"},
	{`^cargo install `, ".cargo/bin", "CARGO_INSTALL_ROOT"},
	{`^(pip|python -m pip) (.* )?install (.* )?--user `, ".local/lib .local/bin", "PYTHONUSERBASE"},
	{`^pipx (install|upgrade|inject) `, ".local/share/pipx/venvs .local/bin", "PIPX_BIN_DIR"},
	{`^uv (.* )?tool (install|upgrade) `, ".local/share/uv/tools .local/bin", "UV_TOOL_BIN_DIR"},
	{`^yarn (.* )?global (add|upgrade|remove) `, ".config/yarn/global .yarn/bin", "PREFIX"},
	{`^bun (install|i|add) (.* )?(-g|--global) `, ".bun/install/global .bun/bin", "BUN_INSTALL_BIN"},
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
	for _, install := range userInstalls {
		if !matches(install.command) || f.Spec.Env[install.elsewhere] != "" || strings.Contains(line, " --root") {
			continue
		}
		for folder := range strings.FieldsSeq(install.folders) {
			dir := paths.Resolve(f.Spec.Home + "/" + folder).Path
			if m := f.Spec.Mounts.At(dir); m.ShowsHost() && !m.Writable {
				return denied(dir, words[0])
			}
		}
	}
	if mayGoElsewhere || !slices.ContainsFunc(globalInstalls, matches) {
		return nil
	}
	return denied("outside the workspace", words[0])
}
