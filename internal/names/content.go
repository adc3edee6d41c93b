package names

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// secretWords mark the name of a setting that holds a credential.
var secretWords = []string{"token", "secret", "password", "passwd", "passphrase", "_auth", "authident", "apikey", "api_key", "api-key", "privatekey", "private_key", "signingkey", "credential"}

// shortNames mark one only at the end of its name. So does "key" before an equals sign: in YAML, that is mostly no secret.
var shortNames = []string{".key", "pass", "pw", "pwd", "psk", "jwt", ".pat", "_pat"}

// WithoutTokens returns a settings file less its lines that set a credential, and less the
// users and passwords in its URLs. A value that names a variable is no credential.
func WithoutTokens(content string) (_ string, changed bool) {
	var kept strings.Builder
	lines := slices.Collect(strings.Lines(content))
	for i, line := range lines {
		lines[i], _ = WithoutUserinfo(line)
	}
	for len(lines) > 0 {
		setting := lines[:linesOfSetting(lines)]
		holdsOne := slices.ContainsFunc(setting, setsCredential)
		if len(setting) > 1 && !holdsOne {
			holdsOne = setsCredential(strings.Join(strings.Fields(strings.Join(setting, " ")), " "))
		}
		if !holdsOne {
			kept.WriteString(strings.Join(setting, ""))
		}
		lines = lines[len(setting):]
	}
	return kept.String(), kept.String() != content
}

// linesOfSetting returns how many lines the first setting takes up.
func linesOfSetting(lines []string) int {
	first := strings.TrimSpace(lines[0])
	until := func(isLast func(line string) bool) int { // an end that is missing leaves the line by itself
		const most = 512
		return slices.IndexFunc(lines[1:min(len(lines), most)], isLast) + 2
	}
	for _, quote := range []string{`"""`, `'''`} {
		if strings.Count(first, quote) == 1 {
			return until(func(line string) bool { return strings.Contains(line, quote) })
		}
	}
	if lower := strings.ToLower(first); strings.Contains(lower, "<apikeys>") && !strings.Contains(lower, "</apikeys>") {
		return until(func(line string) bool { return strings.Contains(strings.ToLower(line), "</apikeys>") })
	}
	if strings.HasPrefix(first, "<") {
		if tag := first[strings.LastIndexByte(first, '<'):]; !strings.Contains(tag, ">") && !strings.HasPrefix(tag, "<!--") {
			return until(func(line string) bool { return strings.Contains(line, ">") })
		}
		return 1
	}
	count := 1
	for count < len(lines) && strings.HasSuffix(strings.TrimSpace(lines[count-1]), `\`) {
		count++
	}
	// In YAML and its like, a value may follow further in. After a bare key, so may other keys.
	isBlock := first != "" && strings.ContainsAny(first[len(first)-1:], ">|-+") && setsCredential(first)
	isBareKey := strings.HasSuffix(first, ":") || strings.HasSuffix(first, "=")
	key, _, isYAML := strings.Cut(first, ": ")
	mayGoOn := isYAML && !strings.ContainsAny(key, "=#") && setsCredential(first)
	isBareSecret := isBareKey && setsCredential(first+" x")
	if !isBlock && !isBareSecret && !mayGoOn {
		return count
	}
	for next := count; next < len(lines); next++ {
		line := strings.TrimSpace(lines[next])
		if line == "" {
			continue
		}
		isKey := !isBlock && strings.Contains(line+" ", ": ")
		if isKey || indentation(lines[next]) <= indentation(lines[0]) {
			break
		}
		count = next + 1
	}
	return count
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// privateKeyMarks are what the text forms of a private key have in them.
var privateKeyMarks = []string{"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "PRIVATE KEY ----", "AGE-SECRET-KEY-", "PuTTY-User-Key-File-", "OpenVPN Static key",
	"minisign encrypted secret key", "signify secret key", "Private-key-format:"}

// HoldsPrivateKey reports whether a text has a private key that is marked as one.
func HoldsPrivateKey(content string) bool {
	return slices.ContainsFunc(privateKeyMarks, func(mark string) bool { return strings.Contains(content, mark) })
}

// IsPrivateKeyFile reports whether a Key file is one to hide. Only its name can say that a bare
// key in base64 or hex, such as WireGuard's, is the public one.
func IsPrivateKeyFile(path, content string) bool {
	const shortestLine = 16 // of a key that is wrapped; shorter ones are a list of words
	lines := strings.Split(strings.TrimSpace(content), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	isOther := func(r rune) bool { return r > unicode.MaxASCII || !isInKey(r) }
	isList := len(lines) > 1 && len(lines[0]) < shortestLine
	isBare := lines[0] != "" && !isList && !strings.ContainsFunc(strings.Join(lines, ""), isOther)
	packed := strings.Join(strings.Fields(content), "")
	hasPrivatePart := strings.Contains(packed, `"d":"`) || strings.Contains(packed, `"k":"`)
	isWebKey := hasPrivatePart && strings.Contains(packed, `"kty":`)
	isBarePrivate := isBare && !isNamedPublic(path)
	return isBarePrivate || isWebKey || HoldsPrivateKey(content)
}

// isNamedPublic is true of public.key and server_pubkey.pem, but not of public-api.key.
func isNamedPublic(path string) bool {
	name := strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	words := strings.FieldsFunc(strings.TrimSuffix(name, "key"), func(r rune) bool { return !unicode.IsLetter(r) })
	return len(words) > 0 && slices.Contains([]string{"pub", "public"}, words[len(words)-1])
}

func isInKey(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("0123456789+/=_-\r", r) }

func setsCredential(line string) bool {
	lower := strings.ToLower(line)
	setting := strings.TrimLeft(lower, "#;! \t") // a login that was commented out still works
	// Bundler keeps a login under its server's name.
	if key, value, _ := strings.Cut(setting, ": "); strings.HasPrefix(key, "bundle_") && strings.Contains(key, "__") {
		isSetting := slices.ContainsFunc([]string{"bundle_build__", "bundle_local__", "bundle_mirror__", "bundle_gem__"}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		return !isSetting && value != ""
	}
	// NuGet keeps its keys under their servers' addresses.
	isNuGetKey := strings.Contains(setting, "<apikeys>") && strings.Contains(setting, "value=")
	if isNuGetKey || hasURLWithPassword(line) || HoldsPrivateKey(line) {
		return true
	}
	inForce := len(setting) == len(strings.TrimLeft(lower, " \t"))
	_, table, _ := strings.Cut(setting, "= {")
	if setsShortName(setting, inForce) || slices.ContainsFunc(strings.Split(table, ","), func(field string) bool { return setsShortName(field, inForce) }) {
		return true
	}
	for _, word := range secretWords {
		for _, rest, found := strings.Cut(lower, word); found; _, rest, found = strings.Cut(rest, word) {
			if assignsLiteral(rest) {
				return true
			}
			rest = strings.TrimLeftFunc(rest, isInName)
		}
	}
	return false
}

// setsShortName is for a line, or a field of a table in one.
func setsShortName(field string, inForce bool) bool {
	field = strings.TrimLeft(field, "\"' \t")
	name, value, assigns := strings.Cut(strings.TrimRight(field, "= \r\n"), "=") // base64 ends so
	if !assigns || strings.ContainsAny(strings.TrimSpace(name), "<# ") {
		end := strings.IndexAny(field+" ", ": \t")
		name, value, assigns = field[:end], strings.TrimLeft(field[end:], " \t"), false
		isProperty := strings.Contains(name, ".") && len(strings.Fields(value)) == 1 // Java takes a bare colon or a space
		if !isProperty && !strings.HasPrefix(value, ": ") {
			return false
		}
	}
	name, value = strings.Trim(name, "\"' \t"), strings.Trim(value, ":\"' \t\r\n}")
	if login, _, hasLogin := strings.Cut(value, "@"); strings.HasSuffix(name, "proxy") && hasLogin { // it needs no scheme
		return isLiteral(login) && !strings.Contains(login, "://")
	}
	marks := func(end string) bool {
		isProse := !inForce && name == end // as in "key=value"
		return strings.HasSuffix(name, end) && !isProse
	}
	isKey := assigns && marks("key")
	isSecret := isKey || slices.ContainsFunc(shortNames, marks)
	return isSecret && isLiteral(value)
}

func isInName(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("_-.0123456789", r) }

// assignsLiteral is for a line from the middle of a setting's name.
func assignsLiteral(rest string) bool {
	rest = strings.TrimLeftFunc(rest, isInName)
	isKey := rest != "" && strings.ContainsRune("=: \t\"'", rune(rest[0])) && !strings.HasPrefix(rest, ":registry")
	return isKey && isLiteral(strings.Trim(strings.TrimPrefix(strings.TrimLeft(rest, "=: \t\"'"), "value="), "\"'\r\n \t"))
}

func isLiteral(value string) bool {
	isVariable := strings.HasPrefix(value, "$") || strings.HasPrefix(value, "%")
	return !isVariable && !isVersionRange(value) && !slices.Contains([]string{"", "true", "false"}, value)
}

// isVersionRange is for a dependency that is named like a secret, as in "minipass: ^3.0.0".
func isVersionRange(value string) bool {
	version := strings.TrimLeft(value, "^~>=")
	isNumbers := strings.Contains(version, ".") && strings.Trim(version, "0123456789.x") == ""
	isRange := isNumbers && version != value
	return isRange || value == "*"
}

// hasURLWithPassword knows every scheme, such as that of a database.
func hasURLWithPassword(s string) bool {
	for _, rest := range strings.Split(s, "://")[1:] {
		// People put @ and / in both parts of a login.
		url := rest[:strings.IndexAny(rest+" ", " \t\r\n\"'")]
		login := url[:max(strings.LastIndexByte(url, '@'), 0)]
		user, password, _ := strings.Cut(login, ":")
		port, _, hasPath := strings.Cut(password, "/")
		isPort := hasPath && strings.Trim(port, "0123456789") == ""
		if password != "" && !isPort && !strings.Contains(user, "/") && !strings.HasPrefix(password, "${") && !comesFromVariable(login) {
			return true
		}
	}
	return false
}

// WithoutUserinfo returns a text less the users and passwords in its HTTP URLs.
func WithoutUserinfo(text string) (_ string, changed bool) {
	parts := strings.Split(text, "://")
	for i, part := range parts[1:] {
		ends := "/ \t\r\n\""
		if strings.HasSuffix(strings.TrimRightFunc(parts[i], unicode.IsLetter), "'") { // otherwise a password may have one
			ends += "'"
		}
		authority := part[:strings.IndexAny(part+"/", ends)]
		at := strings.LastIndexByte(authority, '@')
		isWeb := strings.HasSuffix(strings.TrimRight(strings.ToLower(parts[i]), `s\`), "http") // Java escapes the colon
		if at >= 0 && isWeb && !comesFromVariable(authority[:at]) {
			parts[i+1], changed = part[at+1:], true
		}
	}
	return strings.Join(parts, "://"), changed
}

// comesFromVariable reports whether a URL's login has a variable, and no password after it.
func comesFromVariable(login string) bool {
	_, password, _ := strings.Cut(login[strings.LastIndexByte(login, '}')+1:], ":")
	return strings.Contains(login, "${") && slices.Contains([]string{"", "x-oauth-basic"}, password)
}
