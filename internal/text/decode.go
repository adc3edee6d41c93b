package text

import (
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

// Unix returns s without a byte order mark, and with LF for CRLF. A lone CR
// ends a line only in a text that has no LF.
func Unix(s string) string {
	s = strings.TrimPrefix(s, byteOrderMark)
	if !strings.Contains(s, "\n") {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return strings.ReplaceAll(s, "\r\n", "\n")
}
