package vault

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// A rule, and a path that a rule allows, has at most this many bytes.
const maxRule, maxPath = 1 << 10, 8 << 10

// A Request is a rule such as "GET /repos/*". A * stands for any text within one segment,
// and at the end for all that follows.
type Request struct {
	method   string
	segments []string
	// written is set where the rule has a %2F, which stays within its segment here.
	written []string
}

var methods = []string{"*", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "PROPFIND", "REPORT"}

// ParseRequest reads a rule. Its errors do not repeat it.
func ParseRequest(rule string) (Request, error) {
	words := strings.Fields(rule)
	if len(rule) > maxRule {
		return Request{}, errors.New("a rule has at most 1,024 characters")
	}
	if len(words) != 2 || !strings.HasPrefix(words[1], "/") {
		return Request{}, errors.New(`a rule is a method and a path, as in "GET /repos/*"`)
	}
	method := strings.ToUpper(words[0])
	path, err := url.PathUnescape(words[1])
	switch {
	case !slices.Contains(methods, method):
		return Request{}, errors.New("the method is one of " + strings.Join(methods, " "))
	case strings.ContainsAny(words[1], "?#"):
		return Request{}, errors.New("a rule is about the path alone; leave out the ? or # and what follows")
	case strings.Contains(path, "**"):
		return Request{}, errors.New("write a single *; at the end it matches all that follows")
	case err != nil, isAmbiguous(path):
		return Request{}, errors.New("the path has a . or .. segment, a control character or a broken % escape")
	}
	r := Request{method: method, segments: strings.Split(path, "/")}
	if written := splitThenUnescape(words[1]); len(written) != len(r.segments) {
		r.written = written
	}
	return r, nil
}

func splitThenUnescape(path string) []string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = unescape(segment)
	}
	return segments
}

// allows reports whether the rule covers a request, however a server reads its path.
func (r Request) allows(method, escapedPath string) bool {
	if method == http.MethodHead && r.method == http.MethodGet {
		method = http.MethodGet
	}
	if r.method != "*" && r.method != method {
		return false
	}
	all := readings(escapedPath)
	if r.written != nil && len(all) > 0 {
		if !(Request{segments: r.written}).matches(all[0]) {
			return false
		}
		all = all[1:]
	}
	return len(all) > 0 && !slices.ContainsFunc(all, func(segments []string) bool { return !r.matches(segments) })
}

// readings returns the ways in which servers split a path, or none for one that some would
// take out of its directory. They differ in whether %2F and a backslash separate, in how often
// they decode, and in where the path ends after that.
func readings(escaped string) (all [][]string) {
	const mostDecodings = 3
	if len(escaped) > maxPath {
		return nil
	}
	for range mostDecodings {
		path := unescape(escaped)
		if isAmbiguous(path) {
			return nil
		}
		all = append(all, splitThenUnescape(escaped), strings.Split(path, "/"), strings.Split(lenient(path), "/"))
		if end := strings.IndexAny(path, "?#;"); end >= 0 {
			all = append(all, strings.Split(path[:end], "/"))
		}
		if path == escaped {
			return all
		}
		escaped = path
	}
	return nil
}

// unescape leaves a % that starts no escape as it is.
func unescape(s string) string {
	parts := strings.Split(s, "%")
	for i := 1; i < len(parts); i++ {
		escape := "%" + parts[i][:min(2, len(parts[i]))]
		if decoded, err := url.PathUnescape(escape); err == nil {
			parts[i] = decoded + parts[i][2:]
		} else {
			parts[i] = "%" + parts[i]
		}
	}
	return strings.Join(parts, "")
}

// lenient spells a path as the most forgiving servers read it.
func lenient(path string) string {
	for _, pair := range [][2]string{{`\`, "/"}, {"\uff0f", "/"}, {"\uff3c", "/"}, {"\uff0e", "."}, {"\u2024", "."}, {"\u2025", ".."}} {
		path = strings.ReplaceAll(path, pair[0], pair[1])
	}
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return path
}

// isAmbiguous reports whether a decoded path has a dot segment in any spelling, or what a
// server may drop or turn into one.
func isAmbiguous(path string) bool {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, isControl) || strings.Contains(strings.ToLower(path), "%u") {
		return true
	}
	for segment := range strings.SplitSeq(lenient(path), "/") {
		name := strings.TrimSpace(segment[:strings.IndexAny(segment+";", ";?#")])
		if name == "." || name == ".." {
			return true
		}
	}
	return false
}

func (r Request) matches(segments []string) bool {
	last := len(r.segments) - 1
	if len(segments) > last && strings.HasSuffix(r.segments[last], "*") {
		segments = segments[:last+1]
	}
	return slices.EqualFunc(r.segments, segments, matchesSegment)
}

func matchesSegment(pattern, segment string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(segment, parts[0])
	if len(parts) == 1 {
		return segment == pattern
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// overrides are headers that make some servers take another method or path.
const overrides = "X-Http-Method-Override X-Http-Method X-Method-Override X-Original-Method X-Original-Url X-Original-Uri X-Rewrite-Url X-Forwarded-Uri X-Forwarded-Prefix"

// Allows reports whether a request may carry the loan's value.
func (l *Loan) Allows(r *http.Request) bool {
	if r.Method == http.MethodConnect || strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, "TRACK") {
		return false
	}
	if len(l.requests) == 0 {
		return true
	}
	for name := range r.Header {
		if isAmong(name, overrides) {
			return false
		}
	}
	for field := range strings.FieldsFuncSeq(r.URL.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, _, _ := strings.Cut(field, "="); overridesMethod(name) {
			return false
		}
	}
	if l.Registry != nil {
		return l.fetches(r)
	}
	return slices.ContainsFunc(l.requests, func(rule Request) bool { return rule.allows(r.Method, r.URL.EscapedPath()) })
}

// overridesMethod reports whether a server may read the name of a query's field as _method. PHP drops
// leading spaces, reads a dot as an underscore, and ends the name at a NUL or an index.
func overridesMethod(escaped string) bool {
	name := strings.TrimLeft(unescape(escaped), "+ ")
	name = name[:strings.IndexAny(name+"[", "[\x00")]
	return strings.EqualFold(strings.ReplaceAll(name, ".", "_"), "_method")
}

// isAmong reports whether a list of headers has a name. Behind CGI or PHP, any punctuation may stand for a hyphen.
func isAmong(name, list string) bool {
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(digits+lower+upper, r) {
			return r
		}
		return '-'
	}, name)
	return slices.ContainsFunc(strings.Fields(list), func(other string) bool { return strings.EqualFold(name, other) })
}
