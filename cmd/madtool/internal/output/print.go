package output

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Format is a way to write rows. A pointer to one is a command-line flag's value.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	JSONL Format = "jsonl"
	CSV   Format = "csv"
)

// Formats lists the names of the formats.
func Formats() []string { return []string{string(Table), string(JSON), string(JSONL), string(CSV)} }

// String returns the format's name.
func (f Format) String() string { return string(f) }

// Type names the flag's value in help.
func (Format) Type() string { return "format" }

// Set reads a format's name, in any letter case.
func (f *Format) Set(name string) error {
	name = strings.ToLower(name)
	if !slices.Contains(Formats(), name) {
		return fmt.Errorf("want one of %s", strings.Join(Formats(), ", "))
	}
	*f = Format(name)
	return nil
}

const (
	bufferSize = 64 << 10
	// flushDelay is the longest that a row waits for others to join it.
	flushDelay = 250 * time.Millisecond
)

// An encoder appends rows in one format.
type encoder[R any] interface {
	// row may hold the row back until flush.
	row(dst []byte, row R) []byte
	flush(dst []byte) []byte
	// end follows the last flush.
	end(dst []byte) []byte
}

func newEncoder[R any](format Format, layout Layout[R]) encoder[R] {
	switch format {
	case JSON, JSONL:
		return newJSONEncoder(layout.Columns, format == JSON)
	case CSV:
		return &csvEncoder[R]{columns: layout.Columns}
	}
	if layout.Brief == nil {
		return newTableEncoder(layout.Columns)
	}
	return newTableEncoder(layout.Brief)
}

// Print writes rows until they end or one comes with an error, and returns how
// many it took. It keeps no row, so the iterator may reuse their memory.
//
// After an error from rows, what was written is still a well-formed document;
// but if no row came before it, nothing is written, so that a failure cannot
// pass for an empty result. An error from w takes precedence.
func Print[R any](w io.Writer, format Format, layout Layout[R], rows iter.Seq2[R, error]) (int, error) {
	p := &printer[R]{w: w, encoder: newEncoder(format, layout), live: layout.Live}
	var count int
	var rowErr error
	for row, err := range rows {
		if rowErr = err; err != nil {
			break
		}
		if count++; !p.add(row) {
			break
		}
	}
	if count == 0 && rowErr != nil {
		return 0, rowErr
	}
	return count, cmp.Or(p.finish(), rowErr)
}

// Slice yields the elements of rows, for [Print].
func Slice[R any](rows []R) iter.Seq2[R, error] { return SliceThen(rows, nil) }

// SliceThen is [Slice] for rows whose reading ended with err, which it yields last unless that is nil.
func SliceThen[R any](rows []R, err error) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
		if err != nil {
			var none R
			yield(none, err)
		}
	}
}

// A printer gathers rows into large writes, and flushes on a timer when they come slowly.
type printer[R any] struct {
	mu      sync.Mutex
	w       io.Writer
	encoder encoder[R]
	live    bool
	buf     []byte
	timer   *time.Timer // nil unless a flush is due
	err     error
}

// add reports whether the writer still works.
func (p *printer[R]) add(row R) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buf = p.encoder.row(p.buf, row); p.live {
		p.buf = p.encoder.flush(p.buf)
	}
	if p.live || len(p.buf) >= bufferSize {
		p.write()
	}
	if p.timer == nil && !p.live {
		p.timer = time.AfterFunc(flushDelay, p.flush)
	}
	return p.err == nil
}

func (p *printer[R]) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer = nil
		p.buf = p.encoder.flush(p.buf)
		p.write()
	}
}

func (p *printer[R]) finish() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.buf = p.encoder.end(p.encoder.flush(p.buf))
	p.write()
	return p.err
}

func (p *printer[R]) write() {
	if p.err == nil && len(p.buf) > 0 {
		_, p.err = p.w.Write(p.buf)
	}
	p.buf = p.buf[:0]
}
