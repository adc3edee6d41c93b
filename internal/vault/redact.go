package vault

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A Redactor replaces secrets with their stand-ins, and keeps every length as it is. It never changes.
type Redactor struct {
	needles []needle // longest first
}

// A needle is one spelling of a value, and what takes its place. plain is that spelling unescaped.
type needle struct{ real, plain, standIn []byte }

// addForms adds the spellings in which a server is likely to echo a value. Undoing a reply's escapes
// does not make these spare: a plus for a space has no mark, and a value's last byte may be one.
func (s *Redactor) addForms(value, standIn string) {
	forms := []func(string) string{
		func(v string) string { return v }, url.QueryEscape, url.PathEscape, inJSON, readAsLatin1,
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace,
		func(v string) string { return strings.ReplaceAll(url.QueryEscape(v), "%2F", "/") },
		func(v string) string { return strings.ReplaceAll(inJSON(v), "/", `\/`) },
		func(v string) string { return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(v) },
	}
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, func(v string) string { return inBase64(encoding, v, offset) })
		}
	}
	for _, form := range forms {
		*s = *s.with(form(value), form(standIn))
	}
}

func inJSON(v string) string {
	quoted, _ := json.Marshal(v)
	return string(quoted[1 : len(quoted)-1])
}

// readAsLatin1 returns v as the servers of Python and Node read it in a header.
func readAsLatin1(v string) string {
	var read strings.Builder
	for _, c := range []byte(v) {
		read.WriteRune(rune(c))
	}
	return read.String()
}

// inBase64 returns the characters that depend on v alone, where it starts at an offset in a
// group of three bytes.
func inBase64(encoding *base64.Encoding, v string, offset int) string {
	const bitsEach = 6
	encoded := encoding.EncodeToString(append(make([]byte, offset), v...))
	return encoded[(8*offset+bitsEach-1)/bitsEach : 8*(offset+len(v))/bitsEach]
}

func (s *Redactor) with(real, standIn string) *Redactor {
	if slices.ContainsFunc(s.needles, func(n needle) bool { return string(n.real) == real }) {
		return s
	}
	padded := standIn + strings.Repeat("x", max(0, len(real)-len(standIn)))
	needles := append(slices.Clone(s.needles), needle{[]byte(real), unescaped(nil, []byte(real)), []byte(padded[:len(real)])})
	slices.SortStableFunc(needles, func(a, b needle) int { return len(b.real) - len(a.real) })
	return &Redactor{needles}
}

// Bytes redacts in place.
func (s *Redactor) Bytes(b []byte) {
	for _, n := range s.needles {
		for rest := b; ; {
			i := bytes.Index(rest, n.real)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], n.standIn):]
		}
	}
	plain := s.unescaped(b)
	for _, n := range s.needles {
		if n.isIn(plain) {
			n.overwriteEscaped(b, plain)
			plain = unescaped(plain[:0], b)
		}
	}
}

// unescaped returns nothing for a text in which only the needles' own spellings can be.
func (s *Redactor) unescaped(b []byte) []byte {
	if len(s.needles) == 0 || !bytes.ContainsAny(b, escapeMarks) {
		return nil
	}
	return unescaped(make([]byte, 0, len(b)), b)
}

// isIn is for an unescaped text. A value that is mostly escapes itself would match too much.
func (n needle) isIn(plain []byte) bool {
	return len(n.plain) >= MinValue && bytes.Contains(plain, n.plain)
}

func (s *Redactor) String(text string) string {
	if len(s.needles) == 0 {
		return text
	}
	b := []byte(text)
	s.Bytes(b)
	return string(b)
}

// Strings returns a list with each entry redacted.
func (s *Redactor) Strings(texts []string) []string {
	redacted := make([]string, len(texts))
	for i, text := range texts {
		redacted[i] = s.String(text)
	}
	return redacted
}

// Finds reports whether a stream holds a secret.
func (s *Redactor) Finds(source io.Reader) (bool, error) {
	var text []byte
	for piece := make([]byte, 32<<10); ; {
		size, err := source.Read(piece)
		text = append(append(text[:0], text[max(0, len(text)-s.reach()):]...), piece[:size]...)
		plain := s.unescaped(text)
		if slices.ContainsFunc(s.needles, func(n needle) bool { return bytes.Contains(text, n.real) || n.isIn(plain) }) {
			return true, nil
		}
		if err == io.EOF { //nolint:errorlint // a wrapped one is a stream that broke off
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
}

// reach is how many bytes of a secret can lie before a cut through it.
func (s *Redactor) reach() int {
	if len(s.needles) == 0 {
		return 0
	}
	return len(s.needles[0].real) * longestEscape
}

// word returns how many bytes at the end of b could be part of some token. That does not
// depend on how a secret starts, so waiting for the rest confirms no guess.
func (s *Redactor) word(b []byte) (n int) {
	inToken := func(c byte) bool {
		inNeedle := func(n needle) bool { return bytes.IndexByte(n.real, c) >= 0 }
		return strings.IndexByte(digits+lower+upper+`+/=_-.%\&#;`, c) >= 0 || slices.ContainsFunc(s.needles, inNeedle)
	}
	for n < min(len(b), s.reach()) && inToken(b[len(b)-1-n]) {
		n++
	}
	return n
}

// shortWord is how long a word may be to pass without its rest.
func (s *Redactor) shortWord() int {
	const atMost = 11
	if len(s.needles) == 0 {
		return 0
	}
	return min(atMost, len(s.needles[len(s.needles)-1].real)/2)
}

// wordTimeout is how long a short word at a stream's end waits for its rest.
const wordTimeout = 200 * time.Millisecond

// Reader redacts a stream, wherever its pieces are cut. It passes each on at once, but for an
// unfinished word and wrapped base64. When the source pauses, whole lines and a short word go on.
// A message's end ends any word. Nothing of that depends on a value, or a command could test guesses with an echo.
func (s *Redactor) Reader(source io.Reader, framing Framing) io.Reader {
	return &reader{redactor: s, source: source, framing: framing, piece: make([]byte, 32<<10), arrived: make(chan arrival, 1)}
}

type arrival struct {
	size int
	err  error
}

type reader struct {
	redactor *Redactor
	source   io.Reader
	framing  Framing
	message  message
	// text was passed on up to sent, and may be up to ready.
	text        []byte
	sent, ready int
	err         error

	// piece belongs to a goroutine while reading is set.
	piece   []byte
	reading bool
	arrived chan arrival
}

func (r *reader) Read(b []byte) (int, error) {
	for r.sent >= r.ready {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(b, r.text[r.sent:r.ready])
	r.sent += n
	return n, nil
}

func (r *reader) fill() {
	got, inTime := r.await()
	if inTime {
		// What was passed on is still needed to know the rest of a secret.
		done := max(0, r.sent-r.redactor.reach())
		r.text, r.sent = append(append(r.text[:0], r.text[done:]...), r.piece[:got.size]...), r.sent-done
		r.redactor.Bytes(r.text)
		r.err = got.err
		if r.framing == LengthPrefixed {
			r.message.advance(r.piece[:got.size])
		}
	}
	word, held := r.redactor.word(r.text), r.redactor.wrapped(r.text)
	if r.framing == LengthPrefixed {
		word, held = int(min(int64(word), r.message.arrived)), int(min(int64(held), r.message.arrived))
	}
	mayPass := r.framing == ByPause || word <= r.redactor.shortWord()
	switch {
	case r.err == io.EOF: //nolint:errorlint // a wrapped one is a stream that broke off
		r.ready = len(r.text)
	case !inTime && mayPass:
		r.ready = len(r.text)
	default:
		r.ready = len(r.text) - held
	}
}

// await returns the next piece. While a word waits, it gives up once.
func (r *reader) await() (got arrival, inTime bool) {
	if r.reading {
		r.reading = false
		return <-r.arrived, true
	}
	if r.sent == len(r.text) {
		got.size, got.err = r.source.Read(r.piece)
		return got, true
	}
	go func() {
		size, err := r.source.Read(r.piece)
		r.arrived <- arrival{size, err}
	}()
	select {
	case got = <-r.arrived:
		return got, true
	case <-time.After(wordTimeout):
		r.reading = true
		return got, false
	}
}
