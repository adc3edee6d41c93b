package text

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// byteOrderMark is what some editors put at the start of a file.
const byteOrderMark = "\ufeff"

// FromUTF16 decodes data, and drops a byte order mark and an odd last byte.
func FromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	_, _ = binary.Decode(data, order, units) // data is long enough
	return strings.TrimPrefix(string(utf16.Decode(units)), byteOrderMark)
}

// Decode returns the text of a file without its byte order mark, and a function
// that encodes text the way that the file was.
func Decode(content []byte) (string, func(string) []byte) {
	if rest, ok := bytes.CutPrefix(content, []byte(byteOrderMark)); ok {
		return string(rest), func(s string) []byte { return []byte(byteOrderMark + s) }
	}
	order := UTF16Order(content)
	if order == nil || len(content)%2 != 0 {
		return string(content), func(s string) []byte { return []byte(s) }
	}
	return FromUTF16(content, order), func(s string) []byte {
		encoded, _ := binary.Append(nil, order, utf16.Encode([]rune(byteOrderMark+s)))
		return encoded
	}
}

// UTF16Order returns the order that a byte order mark gives, or nil.
func UTF16Order(content []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(content, []byte{0xfe, 0xff}):
		return binary.BigEndian
	}
	return nil
}

// DecodeSettings is Decode for a file that is searched for credentials. It drops NULs, so that
// no wide encoding conceals one.
func DecodeSettings(content []byte) (string, func(string) []byte) {
	decoded, encode := Decode(content)
	return strings.ReplaceAll(decoded, "\x00", ""), encode
}

// Unix returns s without a byte order mark, and with LF for CRLF. A lone CR
// ends a line only in a text that has no LF.
func Unix(s string) string {
	s = strings.TrimPrefix(s, byteOrderMark)
	if !strings.Contains(s, "\n") {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return strings.ReplaceAll(s, "\r\n", "\n")
}
