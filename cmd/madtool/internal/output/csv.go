package output

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

var plainInCSV = printableASCIIExcept(`"\,;'=+-@`)

// A csvEncoder writes a header and then the rows, as RFC 4180 says but with bare line feeds.
type csvEncoder[R any] struct {
	columns []Column[R]
	started bool
	scratch []byte
}

func (e *csvEncoder[R]) header(dst []byte) []byte {
	if e.started {
		return dst
	}
	e.started = true
	for _, c := range e.columns {
		dst = append(append(dst, c.Name...), ',')
	}
	return append(dst[:len(dst)-1], '\n')
}

func (e *csvEncoder[R]) row(dst []byte, row R) []byte {
	dst = e.header(dst)
	for i := range e.columns {
		c, start := &e.columns[i], len(dst)
		if dst = c.Append(dst, row); c.Kind != KindLiteral && !plainInCSV.hasAll(dst[start:]) {
			e.scratch = appendEscaped(e.scratch[:0], dst[start:])
			dst = appendCSVText(dst[:start], e.scratch)
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], '\n')
}

func (e *csvEncoder[R]) flush(dst []byte) []byte { return dst }

func (e *csvEncoder[R]) end(dst []byte) []byte { return e.header(dst) }

// appendCSVText takes text that is already escaped.
func appendCSVText(dst, text []byte) []byte {
	quoted := bytes.ContainsAny(text, `",;`)
	if quoted {
		dst = append(dst, '"')
	}
	// An apostrophe makes a spreadsheet take the cell as text. One that was there gets another, to tell them apart.
	if startsFormula(text) || text[0] == '\'' {
		dst = append(dst, '\'')
	}
	for i, b := range text {
		switch {
		case b == '"':
			dst = append(dst, `""`...)
		case b == ';' && startsFormula(text[i+1:]):
			// Where the list separator is a semicolon, a new cell would start here.
			dst = appendByteEscapes(dst, text[i:i+1])
		default:
			dst = append(dst, b)
		}
	}
	if quoted {
		dst = append(dst, '"')
	}
	return dst
}

func startsFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}
