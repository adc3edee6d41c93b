package names

import (
	"slices"
	"strings"
	"unicode"
)

// steering lists the variables that make a shell, git, a runtime, an agent or jail load
// other code or settings. A trailing * matches any ending.
var steering = strings.Fields(`BASH_ENV BASH_FUNC_* BASHOPTS SHELLOPTS PS4 PROMPT_COMMAND ZDOTDIR SHELL PATH HOME TMPDIR XDG_*
	LD_* GCONV_PATH GIT_CONFIG* GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE GIT_EXEC_PATH GIT_TEMPLATE_DIR GIT_SSH* GIT_ASKPASS GIT_EDITOR
	GIT_SEQUENCE_EDITOR GIT_PAGER GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND SSH_ASKPASS EDITOR VISUAL PAGER LESSOPEN RIPGREP_CONFIG_PATH
	NODE_PATH NODE_EXTRA_CA_CERTS NPM_CONFIG_* PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PERL5OPT PERL5LIB RUBYOPT RUBYLIB
	JAVA_TOOL_OPTIONS GEMINI_CLI_* GEMINI_SANDBOX* GEMINI_SYSTEM_MD SANDBOX_* CLAUDE_CONFIG_DIR CLAUDE_CODE_SHELL* CLAUDE_ENV_FILE CODEX_HOME JAIL JAIL_*`)

// steeringByValue lists variables that projects commonly set, with the values that are harmless.
var steeringByValue = map[string]func(value string) bool{
	"ENV":     func(value string) bool { return !strings.ContainsAny(value, "/.") },
	"BROWSER": func(value string) bool { return value == "none" },
	"NODE_OPTIONS": func(value string) bool {
		return !slices.ContainsFunc(strings.Fields(value), func(option string) bool {
			name, number, _ := strings.Cut(strings.ReplaceAll(option, "_", "-"), "=")
			isKnown := slices.Contains([]string{"--max-old-space-size", "--openssl-legacy-provider", "--no-warnings", "--no-deprecation", "--enable-source-maps"}, name)
			return !isKnown || strings.Trim(number, "0123456789") != ""
		})
	},
}

// WithoutSteering returns a .env file less the lines that steer the programs which load
// it, unless the version before had that very line, and the rest of its value.
func WithoutSteering(content, before string) (_ string, changed bool) {
	old := map[string]bool{}
	for line := range strings.Lines(before) {
		for _, reading := range readings(line) {
			old[reading] = true
		}
	}
	expanded := expandedInSteering(content, old)
	var kept strings.Builder
	rest := content
	for line := range strings.Lines(content) {
		isNewSteering := func(reading string) bool {
			if !old[reading] && SteeringAfterQuote(reading, expanded) != "" {
				return true
			}
			name, value := assignment(reading)
			if !expanded[name] && !steers(name, value) {
				return false
			}
			return !old[reading] || !sameContinuation(rest, value, before)
		}
		if !slices.ContainsFunc(readings(line), isNewSteering) {
			kept.WriteString(line)
		}
		rest = rest[len(line):]
	}
	return kept.String(), kept.Len() != len(content)
}

// readings returns a line whole, and in the parts that some loaders take for lines.
func readings(line string) []string {
	parts := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) })
	if len(parts) > 1 {
		return append(parts, strings.TrimRight(line, "\r\n"))
	}
	return parts
}

// SteeringAfterQuote returns a steering variable that a line sets after a quote, or "". godotenv reads a
// further assignment where a quoted value ends. Any quote counts, as that value may have begun in an
// earlier line. So do the variables in expanded.
func SteeringAfterQuote(line string, expanded map[string]bool) string {
	for _, part := range strings.Split(strings.ReplaceAll(line, "'", `"`), `"`)[1:] {
		end := strings.IndexAny(part, "=:")
		if end < 0 {
			continue
		}
		name, more := assignment(part[:end])
		isLowerCaseWord := !strings.Contains(part[:end], name) && !strings.Contains(name, "_") // as in "path=/"
		isKnown := !isLowerCaseWord && steers(name, "")
		isSteering := isKnown || expanded[name]
		if more == "" && isSteering {
			return name
		}
	}
	return ""
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\ufeff\"'", r) }

// assignment returns the name that a line sets, in upper case, and the value as it is spelled.
func assignment(line string) (name, value string) {
	line = strings.TrimLeftFunc(strings.TrimPrefix(strings.TrimLeftFunc(line, isBlank), "export"), isBlank)
	end := strings.IndexFunc(line+"=", func(r rune) bool { return strings.ContainsRune("=:+", r) || isBlank(r) })
	return strings.ToUpper(line[:end]), strings.TrimSpace(strings.TrimLeft(line[end:], "+=: \t"))
}

func steers(name, value string) bool {
	harmless, ok := steeringByValue[name]
	if !ok {
		return MatchesAny(steering, name)
	}
	// Such a value may go on in the next line, or take in another variable's.
	plain := strings.TrimFunc(value, isBlank)
	return plain == "" || openQuote(value) != "" || strings.ContainsAny(value, "$`\\") || !harmless(plain)
}

// openQuote returns the quote that a value leaves open, or "".
func openQuote(value string) (quote string) {
	for i := 0; i < len(value); i++ {
		switch c := value[i : i+1]; {
		case c == `\`:
			i++
		case c == quote:
			quote = ""
		case quote != "":
		case strings.HasPrefix(value[i:], " #"):
			return ""
		case strings.Contains("\"'`", c):
			quote = c
		}
	}
	return quote
}

// sameContinuation reports whether before has all the lines that a value takes up. The
// first of them starts text.
func sameContinuation(text, value, before string) bool {
	const mostLines = 64
	end, count := 0, 0
	for line := range strings.Lines(text) {
		end, count = end+len(line), count+1
		if count > 1 {
			value += "\n" + strings.TrimSpace(line)
		}
		if count > mostLines {
			return strings.Contains(before, text)
		}
		if openQuote(value) == "" && !strings.HasSuffix(value, `\`) {
			return count == 1 || strings.Contains(before, strings.TrimSpace(text[:end]))
		}
	}
	return true // loaders take a quote that is never closed for a letter
}

// expandedInSteering returns the variables whose values end up in the steering lines that may stay.
func expandedInSteering(content string, old map[string]bool) map[string]bool {
	values, expanded := map[string][]string{}, map[string]bool{}
	var waiting []string
	for line := range strings.Lines(content) {
		for _, reading := range readings(line) {
			if name, value := assignment(reading); old[reading] && steers(name, value) {
				waiting = append(waiting, value)
			} else if old[reading] {
				values[name] = append(values[name], value)
			}
		}
	}
	endsName := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for ; len(waiting) > 0; waiting = waiting[1:] {
		for _, use := range strings.Split(waiting[0], "$")[1:] {
			use = strings.TrimPrefix(use, "{") + " "
			if name := strings.ToUpper(use[:strings.IndexFunc(use, endsName)]); name != "" && !expanded[name] {
				expanded[name], waiting = true, append(waiting, values[name]...)
			}
		}
	}
	return expanded
}
