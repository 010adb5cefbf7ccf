package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/madstack/madstack/internal/textfile"
)

// These limits end an endless input long before the limit on bytes would.
const (
	// maxLines leaves room for the largest topology, double spaced.
	maxLines = 10_000_000
	// maxStrayText bounds the lines that need a pattern match, which is slow.
	maxStrayText = 4 << 20
)

const maxWarnings = 20

// A place is a line of the file that is read, or of one that it includes.
type place struct {
	included string
	line     int
}

func (p place) String() string {
	if p.included == "" {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("line %d of %q", p.line, p.included)
}

// A readConfig shows through [ReadOption], so it must stay comparable, as it was released.
type readConfig struct {
	limits             textfile.Limits
	maxPorts, maxNames int
	onWarning          *func(error)
}

// A reading holds the limits and the warnings of one file, with all that it includes.
type reading struct {
	readConfig
	name       string
	mayInclude bool

	bytes                int64
	lineCount, strayText int
	includes, depth      int
	warnings             []error
	leftOut              int // warnings
}

func newReading(name string, options []ReadOption) *reading {
	config := readConfig{limits: textfile.Limits{File: 256 << 20, Line: 64 << 10}, maxPorts: 2_000_000, maxNames: 1_000_000}
	for _, option := range options {
		option(&config)
	}
	return &reading{readConfig: config, name: name}
}

// lines calls each for every line of a file. Its error is a [*ParseError].
func (r *reading) lines(file io.Reader, included string, each func(place, string) error) error {
	line, err := textfile.Lines(file, r.limits, func(number int, text string) error {
		if r.lineCount++; r.lineCount > maxLines {
			return fmt.Errorf("%w: the limit for a file is %d lines", ErrTooLarge, maxLines)
		}
		return each(place{included, number}, text)
	})
	if _, placed := errors.AsType[*ParseError](err); err == nil || placed {
		return err
	}
	return r.errorAt(place{included, line}, err)
}

// countStrayText counts a line that is skipped or damaged.
func (r *reading) countStrayText(text string) error {
	const leastCost = 16 // as a short line takes hardly less time
	if r.strayText += max(len(text), leastCost); r.strayText > maxStrayText {
		return fmt.Errorf("%w: the limit for text that is not part of the format is %d bytes", ErrTooLarge, maxStrayText)
	}
	return nil
}

func (r *reading) errorAt(at place, cause error) error {
	return &ParseError{File: cmp.Or(at.included, r.name), Line: at.line, Err: cause}
}

func (r *reading) warn(at place, cause error) {
	if len(r.warnings) == maxWarnings {
		r.leftOut++
		return
	}
	r.warnings = append(r.warnings, r.errorAt(at, cause))
}

func (r *reading) deliverWarnings() {
	if r.onWarning == nil || *r.onWarning == nil {
		return
	}
	deliver := *r.onWarning
	for _, warning := range r.warnings {
		deliver(warning)
	}
	if r.leftOut > 0 {
		deliver(r.errorAt(place{}, fmt.Errorf("%d more warnings are left out", r.leftOut)))
	}
}
