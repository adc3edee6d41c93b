package vault

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
)

const token = "ghp_made/up+0123456789abcdefGHIJKL"

func lent(t testing.TB) (loan *Loan, s *Redactor) {
	v := new(Vault)
	if _, err := v.Lend(Grant{Name: "TOKEN"}, token); err != nil {
		t.Fatal(err)
	}
	return v.Loans()[0], v.Redactor()
}

func TestAStandInHasTheShapeAlone(t *testing.T) {
	for value, shape := range map[string]string{
		"sk-ant-api03-made_up-0123456789":      `sk-ant-api03-\w{18}`,
		"0123456789abcdef":                     `[0-9a-f]{16}`,
		"123e4567-e89b-12d3-a456-426614174000": `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		"eyJhbGciOi.eyJzdWIi.c2ln":             `eyJ\w{7}\.\w{8}\.\w{4}`,
		"correct-horse-battery":                `[^-]{21}`,
		"pässwörd":                             `\w{10}`,
		"........":                             `\w{8}`,
	} {
		standIn, err := new(Vault).Lend(Grant{Name: "A"}, value)
		if err != nil || standIn == value || !regexp.MustCompile("^"+shape+"$").MatchString(standIn) {
			t.Errorf("%q stands in for %q: %v", standIn, value, err)
		}
	}
	if a, b := standInFor("A", "made-up-one"), standInFor("A", "Another_Key"); a != b {
		t.Errorf("%q and %q tell the values apart", a, b)
	}
	v := new(Vault)
	one, _ := v.Lend(Grant{Name: "A"}, "made-up-one")
	two, _ := v.Lend(Grant{Name: "A"}, "made-up-two")
	again, _ := v.Lend(Grant{Name: "B"}, "made-up-one")
	if one == two || one != again {
		t.Errorf("the stand-ins are %q, %q and %q", one, two, again)
	}
}

func TestEchoesAreRedactedInEachSpelling(t *testing.T) {
	_, s := lent(t)
	echoes := []string{token, url.QueryEscape(token), strings.ReplaceAll(token, "/", `\/`)}
	for _, echo := range echoes {
		if redacted := s.String("<" + echo + echo + ">"); strings.Contains(redacted, "0123456789") || len(redacted) != 2+2*len(echo) {
			t.Errorf("%q became %q", echo, redacted)
		}
	}
	for _, before := range []string{"", "a", "ab"} {
		redacted := s.String(base64.StdEncoding.EncodeToString([]byte(before + token + "after")))
		if decoded, _ := base64.StdEncoding.DecodeString(redacted); bytes.Contains(decoded, []byte("0123456789")) || !bytes.HasSuffix(decoded, []byte("fter")) {
			t.Errorf("in base64 it became %q", decoded)
		}
	}
}

func TestEchoesThatUnescapingAloneMisses(t *testing.T) {
	for _, value := range []string{"made up 0123456789", `made/up0123456789\`} {
		s := new(Redactor)
		s.addForms(value, strings.Repeat("x", len(value)))
		if got := s.String(`"` + url.QueryEscape(value) + `"`); strings.Contains(got, "0123456789") {
			t.Errorf("%q became %q", value, got)
		}
	}
}

func TestEscapesAndLineBreaksHideNoEcho(t *testing.T) {
	_, s := lent(t)
	encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 45) + token))
	echoes := map[string]string{} // with a part that must go
	for _, escapes := range []string{`\/ \u002B`, `\\/ \\u002b`, `\x2f \x2b`, "%2f %2b", "%252F %252B", "&#x2F; &#43;", "&sol; &plus;", "&amp;#47; +"} {
		slash, plus, _ := strings.Cut(escapes, " ")
		echoes[strings.NewReplacer("/", slash, "+", plus).Replace(token)] = "made"
	}
	for _, lineBreak := range []string{"\n", "\r\n", "\n    ", `\n`, "%0D%0A", "&#10;"} {
		echoes[encoded[:76]+lineBreak+encoded[76:]] = encoded[68:76]
	}
	for echo, part := range echoes {
		whole := s.String(echo)
		if strings.Contains(whole, part) || len(whole) != len(echo) || strings.Count(whole, "\n") != strings.Count(echo, "\n") {
			t.Errorf("%q became %q", echo, whole)
		}
		if got, _ := io.ReadAll(s.Reader(iotest.OneByteReader(strings.NewReader(echo)), Unframed)); string(got) != whole {
			t.Errorf("as a stream, %q became %q", echo, got)
		}
		if found, _ := s.Finds(iotest.OneByteReader(strings.NewReader(echo))); !found {
			t.Errorf("%q is not found", echo)
		}
	}
	const harmless = "100% \\u12 &amp &#; &#x110000; \\ %2f\n  a\\"
	if got := s.String(harmless); got != harmless {
		t.Errorf("%q became %q", harmless, got)
	}
}

func TestAnEchoOfAValueBeyondASCII(t *testing.T) {
	const value = "made-up-é😀-0123456789"
	s := new(Redactor)
	s.addForms(value, strings.Repeat("s", len(value)))
	for _, spelling := range []string{
		`\u00e9\ud83d\ude00`, `\\u00E9\\uD83D\\uDE00`, "%5Cu00e9%5Cud83d%5Cude00", "&eacute;&#x1F600;",
		`\u00c3\u00a9\u00f0\u009f\u0098\u0080`, "\u00c3\u00a9\u00f0\u009f\u0098\u0080",
	} {
		echo := `\ud83d made-up-` + spelling + `-0123456789 \ud83d`
		got, _ := io.ReadAll(s.Reader(iotest.OneByteReader(strings.NewReader(echo)), Unframed))
		if strings.Contains(string(got), "0123456789") || len(got) != len(echo) {
			t.Errorf("%q became %q", echo, got)
		}
	}
}

func TestHeaders(t *testing.T) {
	loan, s := lent(t)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))
	}
	header := http.Header{"Authorization": {basic(loan.StandIn)}, "X-Key": {"a", "k=" + loan.StandIn}, "User-Agent": {loan.StandIn}, "X-Forwarded-Host": {"b"}, "X.forwarded.host": {"b"}}
	s = loan.PutIn(header, s)
	if header.Get("Authorization") != basic(token) || header["X-Key"][1] != "k="+token || header.Get("User-Agent") != loan.StandIn || len(header) != 3 {
		t.Errorf("sent %q", header)
	}
	header["X-"+strings.ToUpper(token)] = nil
	if s.Header(header); header.Get("Authorization") != basic(loan.StandIn) || header["X-Key"][1] != "k="+loan.StandIn || len(header) != 3 {
		t.Errorf("redacted to %q", header)
	}
}

func TestWhatAPauseHoldsBackDependsOnNoValue(t *testing.T) {
	loan, s := lent(t)
	source, server := io.Pipe()
	r := s.Reader(source, Unframed)
	expect := func(sent, want string) {
		t.Helper()
		go func() { _, _ = io.WriteString(server, sent) }()
		got := make([]byte, len(want))
		if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
			t.Fatalf("after %q came %q, want %q: %v", sent, got, want, err)
		}
	}
	expect("tick", "tick")
	expect(" more "+token[:20], " more ")
	expect(token[20:]+"\n", loan.StandIn+"\n")
	expect(token[:6], token[:6])
	expect(token[6:]+"\n", loan.StandIn[6:]+"\n")

	expect("a "+loan.StandIn[:20], "a ")
	expect(" b\n", loan.StandIn[:20]+" b\n")

	for _, guess := range []string{token[:20], loan.StandIn[:20], "x"} {
		broken := io.MultiReader(strings.NewReader("a "+guess), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got, err := io.ReadAll(s.Reader(broken, Unframed)); string(got) != "a " || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a stream that broke off gave %q, %v", got, err)
		}
	}
}

// pieces cuts a text, with $ for the token, into pieces of the given sizes.
func pieces(text string, sizes []byte) (whole string, cut []string) {
	whole = strings.ReplaceAll(text, "$", token)
	rest := whole
	for _, size := range sizes {
		n := min(int(size), len(rest))
		cut, rest = append(cut, rest[:n]), rest[n:]
	}
	return whole, append(cut, rest)
}

func FuzzStream(f *testing.F) {
	f.Add("a$$ b$", []byte{1, 5, 0, 30, 1, 1, 40})
	f.Add(`%25\u00&#x$&amp;\`+"\n $", []byte{2, 3, 4})
	f.Add(strings.Repeat("x", 70000)+"$", []byte{200})
	_, s := lent(f)
	f.Fuzz(func(t *testing.T, text string, sizes []byte) {
		whole, cut := pieces(text, sizes)
		var readers []io.Reader
		var frames, redacted bytes.Buffer
		for i, piece := range cut {
			readers = append(readers, strings.NewReader(piece))
			first := byte(0)
			if i == len(cut)-1 {
				first = frameFinal
			}
			frames.Write(append(frameHead(first, uint64(len(piece))), piece+"\x89\x01p"...)) // and a ping
		}
		if got, err := io.ReadAll(s.Reader(io.MultiReader(readers...), Unframed)); err != nil || string(got) != s.String(whole) {
			t.Errorf("%q became %q: %v", cut, got, err)
		}

		if err := s.Frames(&redacted, iotest.HalfReader(&frames)); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		message, count := "", 0
		for ; redacted.Len() > 0; count++ {
			if first, size, _ := readFrameHead(&redacted); first&frameControl == 0 {
				message += string(redacted.Next(int(size)))
			} else if ping := redacted.Next(int(size)); string(ping) != "p" {
				t.Errorf("a ping became %q", ping)
			}
		}
		if message != s.String(whole) || count != 2*len(cut) {
			t.Errorf("the frames %q became %q, in %d", cut, message, count)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x81\x02hi\x01\x7f\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Add([]byte("\xc1\x02hi"))
	_, s := lent(f)
	f.Fuzz(func(t *testing.T, frames []byte) {
		var redacted bytes.Buffer
		err := s.Frames(&redacted, bytes.NewReader(frames))
		if compressed := len(frames) > 0 && frames[0]&frameExtensions != 0; err == nil {
			t.Error("the frames have no end")
		} else if compressed && redacted.Len() > 0 {
			t.Errorf("%q became %q: %v", frames, &redacted, err)
		}
	})
}

func TestAWholeMessageWaitsForNothing(t *testing.T) {
	loan, s := lent(t)
	framed := func(text string) string { return "\x00\x00\x00\x00" + string(rune(len(text))) + text }
	whole := framed("") + framed(token) + framed("a-rather-long-word")
	want := strings.ReplaceAll(whole, token, loan.StandIn)
	for cut := range len(whole) {
		// A stream that breaks off loses what is held back.
		source := io.MultiReader(strings.NewReader(whole[:cut]), strings.NewReader(whole[cut:]+framed(token)[:25]), iotest.ErrReader(io.ErrUnexpectedEOF))
		got, _ := io.ReadAll(s.Reader(source, FramingOf("application/grpc+proto")))
		if !strings.HasPrefix(string(got), want) || len(got) > len(want)+prefixSize {
			t.Errorf("cut at %d: %q", cut, got)
		}
		source = io.MultiReader(strings.NewReader(whole[:cut]), strings.NewReader(whole[cut:]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got, _ := io.ReadAll(s.Reader(source, LengthPrefixed)); string(got) != want {
			t.Errorf("cut at %d: %q", cut, got)
		}
	}
	if FramingOf("application/grpc-web-text+proto") != ByPause {
		t.Error("base64 has no prefixes to read")
	}
}
