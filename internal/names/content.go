package names

import (
	"slices"
	"strings"
	"unicode"
)

// secretWords mark the name of a setting that holds a credential.
var secretWords = []string{"token", "secret", "password", "passwd", "passphrase", "_auth", "authident", "apikey", "api_key", "api-key", "privatekey", "private_key", "signingkey", "credential"}

// WithoutTokens returns a settings file less its lines that set a credential, and less the
// users and passwords in its URLs. A value that names a variable is no credential.
func WithoutTokens(content string) (_ string, changed bool) {
	var kept strings.Builder
	continued := -1 // the indentation of a dropped line whose value goes on
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		indentation := len(line) - len(strings.TrimLeft(line, " \t"))
		if continued >= 0 && indentation > continued {
			continue
		}
		line, _ = WithoutUserinfo(line)
		if continued = -1; !setsCredential(line) {
			kept.WriteString(line)
		} else if strings.ContainsAny(trimmed[len(trimmed)-1:], `>|-+\`) && trimmed[0] != '<' {
			continued = indentation
		}
	}
	return kept.String(), kept.String() != content
}

func setsCredential(line string) bool {
	lower := strings.ToLower(line)
	// Bundler keeps a login under its server's name.
	if key, value, _ := strings.Cut(lower, ": "); strings.HasPrefix(key, "bundle_") && strings.Contains(key, "__") {
		isSetting := slices.ContainsFunc([]string{"bundle_build__", "bundle_local__", "bundle_mirror__", "bundle_gem__"}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		return !isSetting && value != ""
	}
	if key, value, _ := strings.Cut(lower, "="); !strings.ContainsAny(strings.TrimSpace(key), "<# ") {
		key, value = strings.TrimSpace(key), strings.Trim(value, "\"' \t\r\n")
		shortName := slices.ContainsFunc([]string{"key", "pass", "pwd", ".pat", "_pat"}, func(end string) bool { return strings.HasSuffix(key, end) })
		if shortName && isLiteral(value) {
			return true
		}
	}
	for _, word := range secretWords {
		_, rest, found := strings.Cut(lower, word)
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("_-.", r) })
		isKey := rest != "" && strings.ContainsRune("=: \t\"'", rune(rest[0])) && !strings.HasPrefix(rest, ":registry")
		value := strings.Trim(strings.TrimPrefix(strings.TrimLeft(rest, "=: \t\"'"), "value="), "\"'\r\n \t")
		if found && isKey && isLiteral(value) {
			return true
		}
	}
	return false
}

func isLiteral(value string) bool {
	isVariable := strings.HasPrefix(value, "$") || strings.HasPrefix(value, "%")
	return !isVariable && !slices.Contains([]string{"", "true", "false"}, value)
}

// WithoutUserinfo returns a text less the users and passwords in its HTTP URLs.
func WithoutUserinfo(text string) (_ string, changed bool) {
	parts := strings.Split(text, "://")
	for i, part := range parts[1:] {
		authority := part[:strings.IndexAny(part+"/", "/ \t\r\n\"'")]
		at := strings.LastIndexByte(authority, '@')
		isWeb := strings.HasSuffix(strings.TrimSuffix(strings.ToLower(parts[i]), "s"), "http")
		if at >= 0 && isWeb && !strings.Contains(authority[:at], "${") {
			parts[i+1], changed = part[at+1:], true
		}
	}
	return strings.Join(parts, "://"), changed
}

// steering lists the variables that make a shell, git, a runtime, an agent or jail load
// other code or settings. A trailing * matches any ending.
var steering = strings.Fields(`BASH_ENV BASH_FUNC_* BASHOPTS SHELLOPTS PS4 PROMPT_COMMAND ZDOTDIR SHELL PATH HOME TMPDIR XDG_*
	LD_* GCONV_PATH GIT_CONFIG* GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE GIT_EXEC_PATH GIT_TEMPLATE_DIR GIT_SSH* GIT_ASKPASS GIT_EDITOR
	GIT_SEQUENCE_EDITOR GIT_PAGER GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND SSH_ASKPASS EDITOR VISUAL PAGER LESSOPEN RIPGREP_CONFIG_PATH
	NODE_PATH NODE_EXTRA_CA_CERTS NPM_CONFIG_* PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PERL5OPT PERL5LIB RUBYOPT RUBYLIB
	JAVA_TOOL_OPTIONS GEMINI_CLI_* GEMINI_SANDBOX* GEMINI_SYSTEM_MD SANDBOX_* CLAUDE_CONFIG_DIR CLAUDE_CODE_SHELL* CLAUDE_ENV_FILE CODEX_HOME JAIL JAIL_*`)

// steeringByValue lists variables that projects commonly set, with the values that are harmless.
var steeringByValue = map[string]func(value string) bool{
	"ENV":     func(value string) bool { return !strings.ContainsAny(value, "/.$`") },
	"BROWSER": func(value string) bool { return value == "none" },
	"NODE_OPTIONS": func(value string) bool {
		return !slices.ContainsFunc(strings.Fields(value), func(option string) bool {
			name, _, _ := strings.Cut(strings.ReplaceAll(option, "_", "-"), "=")
			return !slices.Contains([]string{"--max-old-space-size", "--openssl-legacy-provider", "--no-warnings", "--no-deprecation", "--enable-source-maps"}, name)
		})
	},
}

// WithoutSteering returns a .env file less the lines that steer the programs which load
// it, unless the version before had that very line.
func WithoutSteering(content, before string) (_ string, changed bool) {
	// Some loaders end a line at any of these.
	isBreak := func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }
	old := strings.FieldsFunc(before, isBreak)
	isNewSteering := func(part string) bool { return steers(part) && !slices.Contains(old, part) }
	var kept strings.Builder
	for line := range strings.Lines(content) {
		if !slices.ContainsFunc(strings.FieldsFunc(line, isBreak), isNewSteering) {
			kept.WriteString(line)
		}
	}
	return kept.String(), kept.Len() != len(content)
}

func steers(line string) bool {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\ufeff\"'", r) }
	line = strings.TrimFunc(line, isBlank)
	line = strings.TrimLeftFunc(strings.TrimPrefix(line, "export"), isBlank)
	end := strings.IndexFunc(line+"=", func(r rune) bool { return r == '=' || r == ':' || isBlank(r) })
	name, value := strings.ToUpper(line[:end]), strings.TrimFunc(strings.TrimLeft(line[end:], "=: \t"), isBlank)
	if harmless, ok := steeringByValue[name]; ok {
		return value == "" || !harmless(value) // the value may follow on the next line
	}
	return MatchesAny(steering, name)
}
