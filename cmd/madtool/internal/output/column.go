// Package output prints rows as a table, JSON, JSON lines or CSV, while they
// arrive and in bounded memory.
//
// A [Layout] says how to read a row, which may be an encoded attribute or any
// Go value. All text is taken to be untrusted, and each format makes it inert.
package output

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/madstack/madstack/mad/wire"
)

// A Kind says how a column's text is written in JSON.
type Kind uint8

// The kinds of column.
const (
	KindText        Kind = iota // any bytes
	KindLiteral                 // a JSON number or boolean; null if empty
	KindTextList                // texts between commas
	KindLiteralList             // literals between commas
)

// A Column is one value of each row of type R.
type Column[R any] struct {
	Name string // in snake_case
	Kind Kind
	// Append appends the row's value, unescaped. It should not allocate.
	Append func(dst []byte, row R) []byte
}

// A Layout lists the columns of rows of type R.
type Layout[R any] struct {
	Columns []Column[R]
	// Brief is what the table format shows. If it is nil, that shows Columns.
	Brief []Column[R]
	// Live writes each row at once, instead of gathering rows for a moment.
	Live bool
}

// Pick returns the named columns of l.Columns. It panics if one is missing.
func (l Layout[R]) Pick(names ...string) []Column[R] {
	picked := make([]Column[R], len(names))
	for i, name := range names {
		at := slices.IndexFunc(l.Columns, func(c Column[R]) bool { return c.Name == name })
		if at < 0 {
			panic(fmt.Sprintf("output: no column %q", name))
		}
		picked[i] = l.Columns[at]
	}
	return picked
}

// Text returns a column of strings.
func Text[R any](name string, value func(R) string) Column[R] {
	return Column[R]{name, KindText, func(dst []byte, row R) []byte { return append(dst, value(row)...) }}
}

// Uint returns a column of decimal numbers.
func Uint[R any, N ~uint8 | ~uint16 | ~uint32 | ~uint64](name string, value func(R) N) Column[R] {
	return Column[R]{name, KindLiteral, func(dst []byte, row R) []byte {
		return strconv.AppendUint(dst, uint64(value(row)), 10)
	}}
}

// Bool returns a column of booleans.
func Bool[R any](name string, value func(R) bool) Column[R] {
	return Column[R]{name, KindLiteral, func(dst []byte, row R) []byte { return strconv.AppendBool(dst, value(row)) }}
}

// Fields returns a column for each field of an encoded attribute. Unless
// showKeys is set, the column of a key has no value.
func Fields(fields []wire.Field, showKeys bool) []Column[[]byte] {
	columns := make([]Column[[]byte], len(fields))
	for i, f := range fields {
		columns[i] = Column[[]byte]{f.Name, kindOf(f), f.AppendText}
		if f.Secret && !showKeys {
			columns[i] = Column[[]byte]{f.Name, KindLiteral, func(dst, _ []byte) []byte { return dst }}
		}
	}
	return columns
}

func kindOf(f wire.Field) Kind {
	switch f.Kind() {
	case wire.KindString:
		return KindText
	case wire.KindList:
		if f.Index(0).Kind() == wire.KindString {
			return KindTextList
		}
		return KindLiteralList
	}
	return KindLiteral
}
