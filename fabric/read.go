package fabric

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/madstack/madstack/internal/textfile"
)

// The causes that a [ParseError] can wrap, beside [ErrDuplicateNode],
// [ErrPortInUse], [ErrTooManyNodes] and the errors of the reader.
var (
	ErrMalformed     = errors.New("malformed line")
	ErrUndefinedNode = errors.New("link to an undefined node")
	ErrEmpty         = errors.New("no nodes found")
	ErrNotText       = textfile.ErrNotText
	ErrTooLarge      = textfile.ErrTooLarge
)

// A ParseError says where and why a topology or a name map was refused.
type ParseError struct {
	File string
	Line int // from 1; 0 if the file as a whole is at fault
	Err  error
}

// Error returns "file:line: cause".
func (e *ParseError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

// Unwrap returns the cause.
func (e *ParseError) Unwrap() error { return e.Err }

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// A ReadOption changes a limit on the files that are read. Past a limit, the
// error wraps [ErrTooLarge].
type ReadOption func(*readConfig)

type readConfig struct{ limits textfile.Limits }

// WithMaxFileSize limits a file to the given number of bytes. The default is 256 MiB.
func WithMaxFileSize(bytes int64) ReadOption {
	return func(c *readConfig) { c.limits.File = bytes }
}

// WithMaxLineLength limits a line to the given number of bytes. The default is 64 KiB.
func WithMaxLineLength(bytes int) ReadOption {
	return func(c *readConfig) { c.limits.Line = bytes }
}

func limitsOf(options []ReadOption) textfile.Limits {
	c := readConfig{limits: textfile.Limits{File: 256 << 20, Line: 64 << 10}}
	for _, option := range options {
		option(&c)
	}
	return c.limits
}

// Read reads the output of ibnetdiscover (plain, -g, --full or -p) or an ibsim
// net file, whichever r holds. Text around it, such as a login banner or a
// prompt, is skipped, but no line that looks like a node or a port ever is.
// A LID that no port can have is read as 0.
//
// Every error is a [*ParseError], with name as its file.
func Read(r io.Reader, name string, options ...ReadOption) (*Topology, error) {
	d := newDraft()
	records, ports := newNetParser(d), newPortListParser(d)
	line, err := textfile.Lines(r, limitsOf(options), func(number int, text string) error {
		if isPortListLine(text) {
			if records.sawNode {
				return errMixedForms
			}
			return ports.parse(number, text)
		}
		err := records.parse(number, text)
		if records.sawNode && ports.sawNode() {
			return errMixedForms
		}
		return err
	})
	if err == nil {
		line, err = records.finish()
	}
	var t *Topology
	if err == nil {
		ports.finish()
		t, line, err = d.build()
	}
	if err != nil {
		return nil, &ParseError{File: name, Line: line, Err: err}
	}
	return t, nil
}

var errMixedForms = malformed("the output of ibnetdiscover -p is mixed with another form: keep one of them")

// ReadFile is [Read] for the file at path. If that cannot be opened, the error
// is that of [os.Open].
func ReadFile(path string, options ...ReadOption) (*Topology, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, path, options...)
}
