package review

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/text"
)

const (
	// maxPatched is the size of the largest file that a patch carries.
	maxPatched = 256 << 20
	// maxText is the size of the largest one that is compared line by line.
	maxText = 16 << 20
)

// The modes that git knows.
const (
	modeFile       = 0o100644
	modeExecutable = 0o100755
	modeLink       = 0o120000
)

// A side is a file before or after a patch. Its mode is zero where there is none.
type side struct {
	mode int
	data []byte
}

func (it *item) sides() (before, after side, err error) {
	if before, err = readSide(it.Host, it.OpenHost); err == nil {
		after, err = readSide(it.Staged, it.OpenStaged)
	}
	return before, after, err
}

func readSide(state stage.State, open func() (io.ReadCloser, error)) (s side, err error) {
	switch {
	case !isData(state):
		return s, nil
	case state.Size > maxPatched:
		return s, fmt.Errorf("it has %s, and a patch carries files up to %s", text.Size(state.Size), text.Size(maxPatched))
	case state.IsLink():
		s.mode = modeLink
	case state.Perm()&0o100 != 0:
		s.mode = modeExecutable
	default:
		s.mode = modeFile
	}
	content, err := open()
	if err != nil {
		return s, err
	}
	defer content.Close()
	data := bytes.NewBuffer(make([]byte, 0, state.Size+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(content, maxPatched))
	s.data = data.Bytes()
	return s, err
}

// binary uses git's own test.
func (s side) binary() bool {
	return len(s.data) > maxText || bytes.IndexByte(s.data[:min(len(s.data), 8000)], 0) >= 0
}

// id returns the id of the side's blob, which git checks for a binary patch.
func (s side) id(long bool) []byte {
	hash := sha1.New()
	if long {
		hash = sha256.New()
	}
	if s.mode == 0 {
		return make([]byte, hash.Size())
	}
	fmt.Fprintf(hash, "blob %d\x00", len(s.data))
	hash.Write(s.data)
	return hash.Sum(nil)
}

func writePatch(w io.Writer, it *item, longIDs bool) error {
	before, after, err := it.sides()
	if err != nil {
		_, err = fmt.Fprintf(w, "# not shown: %s is %s: %s\n", text.Quote(it.name), it.status(), text.Printable(err.Error()))
		return err
	}
	name := strings.TrimPrefix(it.name, "/")
	// Git takes a file that becomes a link, or the reverse, as two changes.
	if before.mode != 0 && after.mode != 0 && (before.mode == modeLink) != (after.mode == modeLink) {
		if _, err := w.Write(filePatch(name, before, side{}, longIDs)); err != nil {
			return err
		}
		before = side{}
	}
	_, err = w.Write(filePatch(name, before, after, longIDs))
	return err
}

func filePatch(name string, before, after side, longIDs bool) []byte {
	same := bytes.Equal(before.data, after.data)
	if same && before.mode == after.mode {
		return nil
	}
	from, to := quoteName("a/"+name), quoteName("b/"+name)
	out := fmt.Appendf(nil, "diff --git %s %s\n", from, to)
	mode := ""
	switch {
	case before.mode == 0:
		out, from = fmt.Appendf(out, "new file mode %o\n", after.mode), "/dev/null"
	case after.mode == 0:
		out, to = fmt.Appendf(out, "deleted file mode %o\n", before.mode), "/dev/null"
	case before.mode != after.mode:
		out = fmt.Appendf(out, "old mode %o\nnew mode %o\n", before.mode, after.mode)
	default:
		mode = fmt.Sprintf(" %o", after.mode)
	}
	switch {
	case same:
		return out
	case before.binary() || after.binary():
		out = fmt.Appendf(out, "index %x..%x%s\nGIT binary patch\n", before.id(longIDs), after.id(longIDs), mode)
		return appendLiteral(appendLiteral(out, after.data), before.data)
	}
	out = fmt.Appendf(out, "index %.5x..%.5x%s\n--- %s\n+++ %s\n", before.id(longIDs), after.id(longIDs), mode, endName(from), endName(to))
	return append(out, hunks(before.data, after.data)...)
}

// hunks returns a unified diff without its header.
func hunks(before, after []byte) []byte {
	unified := diff.Diff("a", before, "b", after)
	return unified[max(0, bytes.Index(unified, []byte("@@"))):]
}

// quoteName quotes a name as git does if it holds anything that is not printable.
func quoteName(name string) string {
	if text.Printable(name) == name && !strings.ContainsAny(name, `"\`) {
		return name
	}
	quoted := []byte{'"'}
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}

// endName marks the end of a name with spaces, or a date might follow it.
func endName(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// appendLiteral appends a whole file as git's binary patches carry it: deflated,
// then in lines of base 85 that each start with a letter for their length.
func appendLiteral(out, data []byte) []byte {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	var deflated bytes.Buffer
	zw, _ := zlib.NewWriterLevel(&deflated, zlib.BestSpeed)
	_, _ = zw.Write(data) // a Buffer does not fail
	zw.Close()
	out = fmt.Appendf(out, "literal %d\n", len(data))
	for line := range slices.Chunk(deflated.Bytes(), 52) {
		out = append(out, digits[9+len(line)])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			var encoded [5]byte
			for i, n := 4, binary.BigEndian.Uint32(padded[:]); i >= 0; i, n = i-1, n/85 {
				encoded[i] = digits[n%85]
			}
			out = append(out, encoded[:]...)
		}
		out = append(out, '\n')
	}
	return append(out, '\n')
}
