package jail

import (
	"os"
	"slices"
	"strings"

	"github.com/jail/jail/internal/devenv"
)

// harmlessVariables pass into every sandbox.
var harmlessVariables = []string{
	"PATH", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LANGUAGE",
	"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
	"TERM", "TERM_PROGRAM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "LS_COLORS",
	"EDITOR", "VISUAL", "PAGER", "LESS", "SOURCE_DATE_EPOCH",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE",
	"GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "EMAIL",
}

// plainVariables are known to hold no credential, when a policy passes them.
var plainVariables = []string{"CI", "DEBUG", "VERBOSE", "PORT", "RUST_LOG", "NODE_OPTIONS", "MAKEFLAGS"}

// secretWords mark the name of a variable that holds a credential.
var secretWords = []string{"TOKEN", "SECRET", "KEY", "PASS", "AUTH", "CRED", "COOKIE", "SESSION", "PRIVATE"}

// insideVariable tells a program that it runs in jail.
const insideVariable = "JAIL"

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// passEnvironment starts the environment, which later steps add to.
func (p *Plan) passEnvironment() {
	p.env["PATH"] = defaultPath
	p.pass(harmlessVariables)
	if p.policy.Files.Toolchains {
		p.pass(devenv.Variables)
	}
	p.env["HOME"], p.env[insideVariable] = p.home, "1"
	if p.env["PWD"] == "" {
		p.env["PWD"] = p.dir
	}
	if os.Geteuid() == 0 {
		// tar takes uid 0 to mean that it can give files away.
		p.env["TAR_OPTIONS"] = "--no-same-owner"
	}
}

// setEnvironment applies the policy, which has the last word.
func (p *Plan) setEnvironment() {
	p.pass(p.policy.Env.Pass)
	for name, value := range p.policy.Env.Set {
		if p.env[name] = value; strings.HasPrefix(value, "~/") {
			p.env[name] = p.absolute(value)
		}
	}
}

func (p *Plan) pass(patterns []string) {
	for _, entry := range p.caller {
		if name, value, ok := strings.Cut(entry, "="); ok && matchesName(patterns, name) {
			p.env[name] = value
		}
	}
}

func matchesName(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// givenCredentials reports whether the policy hands the command something that
// may be a credential. In doubt, it does.
func (p *Plan) givenCredentials() bool {
	files, env := p.policy.Files, p.policy.Env
	for _, entry := range p.caller {
		name, _, _ := strings.Cut(entry, "=")
		if matchesName(env.Pass, name) && !matchesName(slices.Concat(plainVariables, harmlessVariables, devenv.Variables), name) {
			return true
		}
	}
	for name, value := range env.Set {
		secretName := slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(strings.ToUpper(name), word) })
		if secretName || strings.Contains(value, "://") && strings.Contains(value, "@") {
			return true
		}
	}
	return len(files.Unhide) > 0 || len(files.Sockets) > 0 || slices.ContainsFunc(p.named, p.isCredential)
}
