// Package opensm reads the files of a site that runs OpenSM, for a manager of package sm:
// partitions.conf as its [sm.PartitionPolicy], guid2lid as its [sm.LIDPolicy], and opensm.conf as its [sm.Config].
//
// A file means what it means to OpenSM. Where OpenSM passes over a mistake, the reader
// does the same and returns a warning. Errors and warnings begin with "file:line: ".
package opensm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/madstack/madstack/internal/textfile"
)

// The reasons for which a file is refused.
var (
	// ErrMalformed means that a line cannot be understood.
	ErrMalformed = errors.New("malformed")
	// ErrUnsafe means that the manager cannot honour a setting, and would do harm by running without it.
	ErrUnsafe = errors.New("unsafe to ignore")
	// ErrTooLarge means that a file or a line is past its limit.
	ErrTooLarge = textfile.ErrTooLarge
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// located puts the place before an error. Line 0 stands for the whole file.
func located(file string, line int, err error) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", file, err)
	}
	return fmt.Errorf("%s:%d: %w", file, line, err)
}

// maxWarnings keeps one mistake that is repeated on every line from filling a log.
const maxWarnings = 50

// A warningList collects the first warnings about a file, and counts the rest.
type warningList struct {
	file    string
	first   []error
	omitted int
}

func (w *warningList) add(line int, format string, args ...any) {
	if len(w.first) == maxWarnings {
		w.omitted++
		return
	}
	w.first = append(w.first, located(w.file, line, fmt.Errorf(format, args...)))
}

func (w *warningList) all() []error {
	if w.omitted == 0 {
		return w.first
	}
	return append(w.first, located(w.file, 0, fmt.Errorf("%d more warnings", w.omitted)))
}

// parseNumber reads a number as C does: hexadecimal after 0x, octal after 0, or else decimal.
func parseNumber(text string) (n uint64, ok bool) {
	digits, base := strings.TrimPrefix(text, "+"), 10
	switch {
	case strings.HasPrefix(digits, "0x"), strings.HasPrefix(digits, "0X"):
		digits, base = digits[2:], 16
	case strings.HasPrefix(digits, "0"):
		base = 8
	}
	n, err := strconv.ParseUint(digits, base, 64)
	return n, err == nil
}

func withoutComment(line string) string {
	text, _, _ := strings.Cut(line, "#")
	return strings.TrimSpace(text)
}
