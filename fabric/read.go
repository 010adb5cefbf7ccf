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

// A ParseError says where and why a topology or a name map was refused, or
// what a warning is about.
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

// A ReadOption changes how files are read. Past a limit, the error wraps [ErrTooLarge].
type ReadOption func(*readConfig)

// WithMaxFileSize limits a file to the given number of bytes, and likewise the
// sum of those that it includes. The default is 256 MiB.
func WithMaxFileSize(bytes int64) ReadOption {
	return func(c *readConfig) { c.limits.File = bytes }
}

// WithMaxLineLength limits a line to the given number of bytes. The default is 64 KiB.
func WithMaxLineLength(bytes int) ReadOption {
	return func(c *readConfig) { c.limits.Line = bytes }
}

// WithMaxPorts limits the ports of a topology, cabled or not. The default is 2,000,000.
func WithMaxPorts(ports int) ReadOption {
	return func(c *readConfig) { c.maxPorts = ports }
}

// WithMaxNames limits the entries of a name map. The default is 1,000,000.
func WithMaxNames(entries int) ReadOption {
	return func(c *readConfig) { c.maxNames = entries }
}

// WithWarnings has warn called for each line that may not be read as its
// author meant, once the whole file is accepted. Each warning is a
// [*ParseError]. After twenty, one more says how many were left out.
func WithWarnings(warn func(error)) ReadOption {
	return func(c *readConfig) { c.onWarning = &warn }
}

// Read reads the output of ibnetdiscover (plain, -g, --full or -p) or an ibsim
// net file, whichever r holds. Text around it, such as a login banner or a
// prompt, is skipped. A LID that no port can have is read as 0.
//
// A damaged line is an error, unless ibsim would load the file and both ends
// of every cable confirm it. The line is then read as ibsim reads it: see
// [WithWarnings]. Read opens no file, so it refuses ibsim's include directive.
//
// Every error is a [*ParseError], with name as its file.
func Read(r io.Reader, name string, options ...ReadOption) (*Topology, error) {
	return readTopology(r, newReading(name, options))
}

// ReadFile is [Read] for the file at path, and for those that it includes. If
// path cannot be opened, the error is that of [os.Open].
func ReadFile(path string, options ...ReadOption) (*Topology, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	in := newReading(path, options)
	in.mayInclude = true
	return readTopology(f, in)
}

var errMixedForms = malformed("the output of ibnetdiscover -p is mixed with another form: keep one of them")

func readTopology(r io.Reader, in *reading) (*Topology, error) {
	d := newDraft(in)
	records, ports := newNetParser(d), newPortListParser(d)
	err := in.lines(r, "", func(at place, text string) error {
		if isPortListLine(text) {
			if records.sawNode {
				return errMixedForms
			}
			return ports.parse(at, text)
		}
		err := records.parse(at, text)
		if records.sawNode && ports.sawNode() {
			return errMixedForms
		}
		return err
	})
	if err != nil {
		if d.firstDoubt != nil && !errors.Is(err, ErrTooLarge) {
			return nil, d.firstDoubt // what follows a damaged line may fail because of it
		}
		return nil, err
	}
	records.finish()
	ports.finish()
	t, err := d.build()
	if d.firstDoubt != nil && (err != nil || ports.sawNode() || !d.confirmed()) {
		return nil, d.firstDoubt
	}
	if err == nil {
		in.deliverWarnings()
	}
	return t, err
}
