// Package textfile reads lines from text files as people really save them:
// with any line ending, from a terminal, and in UTF-16 with its byte order mark.
package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The reasons for which a file is refused.
var (
	ErrTooLarge = errors.New("too large")
	ErrNotText  = errors.New("not a text file")
)

// Limits bounds the input, in bytes.
type Limits struct {
	File int64
	Line int // in UTF-8, without the line ending
}

// terminalCodes matches the escape sequences that shells and colouring tools
// leave at the edges of a line. Those within it may be data.
var terminalCodes = regexp.MustCompile(`^(\x1b\[[0-?]*[ -/]*[@-~])+|(\x1b\[[0-?]*[ -/]*[@-~])+$`)

// Lines calls each for every line of r, numbered from 1 and without space at
// its edges. Bytes that are not valid UTF-8 are passed on as they are.
//
// It stops at the first error, and returns it with the number of the line at
// fault, or 0 if the file as a whole is.
func Lines(r io.Reader, limits Limits, each func(number int, text string) error) (int, error) {
	return BorrowLines(r, limits, func(number int, line []byte) error { return each(number, string(line)) })
}

// BorrowLines is [Lines] for a file of millions of lines. It allocates none of them: each only borrows its line.
func BorrowLines(r io.Reader, limits Limits, each func(number int, line []byte) error) (int, error) {
	lines := NewReader(r, limits)
	for lines.scan() {
		if err := each(lines.number, bytes.TrimSpace(lines.line())); err != nil {
			return lines.number, err
		}
	}
	return lines.Err()
}

// A Reader gives the lines of [Lines] as a stream, each ended by LF, for a parser of tables.
// It keeps their leading space and trailing tabs, which may stand for empty cells.
type Reader struct {
	source  *cappedReader
	scanner *bufio.Scanner
	number  int
	rest    string
}

// NewReader returns a reader of the text in r.
func NewReader(r io.Reader, limits Limits) *Reader {
	tooLarge := fmt.Errorf("%w: the limit for a file is %d bytes", ErrTooLarge, limits.File)
	source := &cappedReader{r: r, left: limits.File, tooLarge: tooLarge}
	if knownSize(r) > limits.File {
		source.err = tooLarge
	}
	scanner := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(source, 64<<10), unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, math.MaxInt) // splitLine enforces the limit
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if source.err != nil {
			return 0, nil, source.err // rather than pass on a line that was cut short
		}
		return splitLine(data, atEOF, limits.Line)
	})
	return &Reader{source: source, scanner: scanner}
}

// Read gives at most one line.
func (r *Reader) Read(p []byte) (int, error) {
	if r.rest == "" {
		if !r.scan() {
			_, err := r.Err()
			return 0, cmp.Or(err, io.EOF)
		}
		r.rest = string(bytes.TrimRight(r.line(), " ")) + "\n"
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Err returns the error that ended the text, if any, with the number of the line at fault, or 0 if the file as a whole is.
func (r *Reader) Err() (int, error) {
	switch {
	case r.source.err != nil:
		return 0, r.source.err
	case r.scanner.Err() != nil:
		return r.number + 1, r.scanner.Err()
	}
	return 0, nil
}

func (r *Reader) scan() bool {
	if !r.scanner.Scan() {
		return false
	}
	r.number++
	return true
}

func (r *Reader) line() []byte {
	const byteOrderMark = "\ufeff"
	line := r.scanner.Bytes()
	for bytes.HasPrefix(line, []byte(byteOrderMark)) {
		line = line[len(byteOrderMark):]
	}
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = terminalCodes.ReplaceAll(line, nil)
	}
	return line
}

// lineLength returns the bytes before the first LF or CR. It looks a short way
// ahead at a time, as a file may have millions of the one and none of the other.
func lineLength(data []byte) int {
	const ahead = 256
	for start := 0; start < len(data); start += ahead {
		part := data[start:min(start+ahead, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return len(data)
}

// splitLine ends a line at LF, CRLF or a lone CR.
func splitLine(data []byte, atEOF bool, limit int) (advance int, line []byte, err error) {
	end := lineLength(data)
	line, rest := data[:end], data[end:]
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return 0, nil, fmt.Errorf("%w: it holds a NUL byte (if it is UTF-16, save it as UTF-8 or with a byte order mark; if it is compressed, unpack it)", ErrNotText)
	case end > limit:
		return 0, nil, fmt.Errorf("%w: the limit for a line is %d bytes", ErrTooLarge, limit)
	case bytes.HasPrefix(rest, []byte("\r\n")):
		return end + 2, line, nil
	case len(data) == 0, !atEOF && (len(rest) == 0 || string(rest) == "\r"):
		return 0, nil, nil
	}
	return min(end+1, len(data)), line, nil
}

// knownSize returns the size of r if that can be had without reading, or else 0.
func knownSize(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// A cappedReader fails once it has read more than left bytes.
type cappedReader struct {
	r        io.Reader
	left     int64
	tooLarge error
	err      error // the first, other than io.EOF
}

func (c *cappedReader) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.r.Read(p)
	if c.left -= int64(n); c.left < 0 {
		err = c.tooLarge
	}
	if !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}
