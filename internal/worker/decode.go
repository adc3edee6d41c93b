package worker

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jail/jail/internal/text"
)

const (
	// maxWhole bounds a file that has to be held in memory.
	maxWhole = 16 << 20
	utf8Mark = "\ufeff"
)

var errBinary = errors.New("is binary, not text")

// load reads a whole text file, and returns what text.Decode does.
func load(path string) (string, func(string) []byte, error) {
	file, _, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxWhole+1))
	if err != nil {
		return "", nil, err
	}
	if len(content) > maxWhole {
		return "", nil, fmt.Errorf("%s is larger than %s, too large for this tool", text.Printable(path), text.Size(maxWhole))
	}
	decoded, encode := text.Decode(content)
	if strings.Contains(decoded, "\x00") {
		return "", nil, fmt.Errorf("%s %w", text.Printable(path), errBinary)
	}
	return decoded, encode, nil
}

// eachLine visits the lines of a text file of any size, with their endings,
// until visit returns false. A line over width bytes is cut, and says so.
func eachLine(path string, width int, visit func(number int, line []byte) bool) error {
	file, _, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReader(file)
	start, _ := lines.Peek(lines.Size())
	switch {
	case text.UTF16Order(start) != nil:
		decoded, _, err := load(path)
		if err != nil {
			return err
		}
		lines.Reset(strings.NewReader(decoded))
	case bytes.IndexByte(start, 0) >= 0:
		return fmt.Errorf("%s %w", text.Printable(path), errBinary)
	case bytes.HasPrefix(start, []byte(utf8Mark)):
		_, _ = lines.Discard(len(utf8Mark))
	}
	var line []byte
	for number := 1; ; number++ {
		line, err = readLine(lines, line[:0], width)
		stopped := len(line) > 0 && !visit(number, line)
		if stopped || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func readLine(lines *bufio.Reader, line []byte, width int) ([]byte, error) {
	for size := 0; ; {
		part, err := lines.ReadSlice('\n')
		size += len(part)
		line = append(line, part[:min(len(part), width-len(line))]...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size > width {
			line = fmt.Appendf(line, "[%s more on this line]\n", text.Count(size-width, "byte"))
		}
		return line, err
	}
}
