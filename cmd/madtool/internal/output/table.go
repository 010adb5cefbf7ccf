package output

import (
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

const (
	// sampleRows is how many rows are held back to find the columns' widths.
	// Later rows are written at once, and widen a column if they must.
	sampleRows = 8192
	columnGap  = 2
)

var plainInTable = printableASCIIExcept(`\`)

// A tableEncoder aligns columns for people to read.
type tableEncoder[R any] struct {
	columns   []Column[R]
	widths    []int
	text      []byte // of the cells held back
	cells     []cell
	streaming bool
	scratch   []byte
}

type cell struct{ size, width int }

func newTableEncoder[R any](columns []Column[R]) *tableEncoder[R] {
	e := &tableEncoder[R]{columns: columns, widths: make([]int, len(columns))}
	for i, c := range columns {
		start := len(e.text)
		e.text = append(e.text, strings.ToUpper(c.Name)...)
		e.endCell(i, start)
	}
	return e
}

func (e *tableEncoder[R]) row(dst []byte, row R) []byte {
	for i := range e.columns {
		start := len(e.text)
		e.text = e.columns[i].Append(e.text, row)
		e.endCell(i, start)
	}
	if e.streaming || len(e.cells) > sampleRows*len(e.columns) {
		return e.flush(dst)
	}
	return dst
}

// endCell escapes and measures the text from start on.
func (e *tableEncoder[R]) endCell(column, start int) {
	if len(e.text) == start {
		e.text = append(e.text, '-')
	}
	width := len(e.text) - start
	if !plainInTable.hasAll(e.text[start:]) {
		e.scratch = appendEscaped(e.scratch[:0], e.text[start:])
		e.text = append(e.text[:start], e.scratch...)
		width = displayWidth(e.scratch)
	}
	e.cells = append(e.cells, cell{len(e.text) - start, width})
	e.widths[column] = max(e.widths[column], width)
}

func displayWidth(text []byte) (width int) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		width += runewidth.RuneWidth(r)
		text = text[size:]
	}
	return width
}

func (e *tableEncoder[R]) flush(dst []byte) []byte {
	if !e.streaming && len(e.cells) == len(e.columns) {
		return dst // a header is written only above rows
	}
	text, column := e.text, 0
	for _, c := range e.cells {
		dst, text = append(dst, text[:c.size]...), text[c.size:]
		if column == len(e.columns)-1 {
			dst, column = append(dst, '\n'), 0
			continue
		}
		for range e.widths[column] - c.width + columnGap {
			dst = append(dst, ' ')
		}
		column++
	}
	e.text, e.cells, e.streaming = e.text[:0], e.cells[:0], true
	return dst
}

func (e *tableEncoder[R]) end(dst []byte) []byte { return dst }
