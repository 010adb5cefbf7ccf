package output

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

var plainInJSON = printableASCIIExcept(`"\`)

// A jsonEncoder writes one object on each line, inside an array or not.
type jsonEncoder[R any] struct {
	columns []Column[R]
	keys    []string // each with the punctuation on both its sides
	array   bool
	started bool
	scratch []byte
}

func newJSONEncoder[R any](columns []Column[R], array bool) *jsonEncoder[R] {
	e := &jsonEncoder[R]{columns: columns, array: array}
	separator := ""
	for _, c := range columns {
		e.keys = append(e.keys, separator+`"`+c.Name+`":`)
		separator = ","
	}
	return e
}

func (e *jsonEncoder[R]) row(dst []byte, row R) []byte {
	switch {
	case e.array && e.started:
		dst = append(dst, ",\n"...)
	case e.array:
		dst = append(dst, "[\n"...)
	}
	e.started = true
	dst = append(dst, '{')
	for i := range e.columns {
		dst = e.value(append(dst, e.keys[i]...), &e.columns[i], row)
	}
	if e.array {
		return append(dst, '}')
	}
	return append(dst, "}\n"...)
}

func (e *jsonEncoder[R]) value(dst []byte, c *Column[R], row R) []byte {
	start := len(dst)
	switch c.Kind {
	case KindLiteral:
		if dst = c.Append(dst, row); len(dst) == start {
			return append(dst, "null"...)
		}
		return dst
	case KindLiteralList:
		return append(c.Append(append(dst, '['), row), ']')
	case KindTextList:
		e.scratch = c.Append(e.scratch[:0], row)
		return appendJSONStrings(dst, e.scratch)
	}
	if dst = c.Append(append(dst, '"'), row); plainInJSON.hasAll(dst[start+1:]) {
		return append(dst, '"')
	}
	e.scratch = append(e.scratch[:0], dst[start+1:]...)
	dst = appendJSONString(dst[:start], e.scratch)
	if !utf8.Valid(e.scratch) {
		// No JSON string can hold these bytes, so they get a key of their own.
		dst = append(append(append(dst, `,"`...), c.Name...), `_hex":"`...)
		dst = append(hex.AppendEncode(dst, e.scratch), '"')
	}
	return dst
}

func (e *jsonEncoder[R]) flush(dst []byte) []byte { return dst }

func (e *jsonEncoder[R]) end(dst []byte) []byte {
	switch {
	case e.array && e.started:
		return append(dst, "\n]\n"...)
	case e.array:
		return append(dst, "[]\n"...)
	}
	return dst
}

func appendJSONStrings(dst, list []byte) []byte {
	dst = append(dst, '[')
	for more := len(list) > 0; more; {
		var item []byte
		item, list, more = bytes.Cut(list, []byte{','})
		if dst = appendJSONString(dst, item); more {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

// appendJSONString escapes more than JSON demands, because JSON is read on terminals too.
func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for len(text) > 0 {
		r, size, safe := nextRune(text)
		switch {
		case r == '"', r == '\\':
			dst = append(dst, '\\', byte(r))
		case safe:
			dst = append(dst, text[:size]...)
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			dst = appendCodeUnit(appendCodeUnit(dst, high), low)
		default:
			dst = appendCodeUnit(dst, r)
		}
		text = text[size:]
	}
	return append(dst, '"')
}

func appendCodeUnit(dst []byte, unit rune) []byte {
	return hex.AppendEncode(append(dst, `\u`...), []byte{byte(unit >> 8), byte(unit)})
}

// JSONObject returns a function that appends a row as one object, to nest in a column of [KindLiteral].
func JSONObject[R any](columns []Column[R]) func(dst []byte, row R) []byte {
	e := newJSONEncoder(columns, false)
	return func(dst []byte, row R) []byte { return bytes.TrimSuffix(e.row(dst, row), []byte("\n")) }
}
