package wire

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"net/netip"
	"strconv"
)

// A Kind is the JSON type that suits a field's text.
type Kind uint8

// The kinds of field. The text of a number or a boolean is valid JSON as it stands.
const (
	KindNumber Kind = iota
	KindBool
	KindString
	KindList // its elements are reached through [Field.Index]
)

// A style is how one value is written as text.
type style uint8

const (
	styleDecimal style = iota
	styleBool
	styleHex
	styleEnum
	styleFlags
	styleMTU
	styleRate
	styleWidth
	styleGID
	styleText
	styleBytes
	styleSigned
)

// A Field describes one field of an attribute, those of nested structs
// included. Its methods take the encoding of the whole attribute, and may
// panic if that is shorter than the attribute's size.
type Field struct {
	Name   string // in snake_case, unique within the attribute
	Mask   Mask   // zero if no SA query can name the field
	Offset int    // in bits, from the top bit of the first byte
	Width  int    // in bits; of one element, for a list
	Len    int    // of a list; zero for any other field
	Secret bool   // a key, to be shown only on request

	style    style
	selected bool // the two bits before it are its Selector
	stride   int  // in bits, from one element to the next
	alias    int  // a second bit at which some peers put a boolean
	names    *enumNames
}

// GeneratedField completes f for the code that madgen writes in other packages,
// and is of no use elsewhere. The stride of a list is in bits.
func GeneratedField(f Field, format string, stride int) Field {
	f.style, f.stride = generatedStyles[format], stride
	return f
}

// generatedStyles has the names that generated code holds, which must not change.
var generatedStyles = map[string]style{
	"decimal": styleDecimal, "signed": styleSigned, "bool": styleBool, "hex": styleHex,
	"gid": styleGID, "text": styleText, "bytes": styleBytes,
}

// Kind returns the JSON type that suits the field's text.
func (f Field) Kind() Kind {
	switch {
	case f.Len > 0:
		return KindList
	case f.style == styleDecimal, f.style == styleSigned, f.style == styleMTU:
		return KindNumber
	case f.style == styleBool:
		return KindBool
	}
	return KindString
}

// Index returns element i of a list, and panics if there is none.
func (f Field) Index(i int) Field {
	if i < 0 || i >= f.Len {
		panic("wire: field " + f.Name + " has no element " + strconv.Itoa(i))
	}
	f.Offset += i * f.stride
	f.Mask = (f.Mask & -f.Mask) << i
	f.Len = 0
	return f
}

// Uint returns the number on the wire: the code of an MTU, 0 or 1 for a
// boolean. It returns 0 for a list and for a field of more than 64 bits.
func (f Field) Uint(encoded []byte) uint64 {
	if f.Len > 0 || f.Width > 64 {
		return 0
	}
	return f.number(encoded)
}

func (f *Field) number(encoded []byte) uint64 {
	v := getBits(encoded, f.Offset, f.Width)
	if f.style == styleBool {
		return uint64(bit(v != 0 || f.alias != 0 && getBits(encoded, f.alias, 1) != 0))
	}
	return v
}

// signed extends the sign of a number on the wire.
func (f *Field) signed(v uint64) int64 { return int64(v) << (64 - f.Width) >> (64 - f.Width) }

func (f *Field) bytes(encoded []byte) []byte { return encoded[f.Offset/8 : (f.Offset+f.Width)/8] }

// AppendText appends the field's value, and allocates only to grow dst.
//
// Identifiers and bit masks are hexadecimal, GIDs are in IPv6 notation, and
// enumerations go by name. An MTU is in bytes; an unknown one shows its code,
// which is below 64. A [Text] is not escaped, nor is a secret hidden. Commas
// separate the elements of a list.
func (f Field) AppendText(dst, encoded []byte) []byte {
	if f.Len == 0 {
		return f.appendValue(dst, encoded)
	}
	for range f.Len {
		dst = append(f.appendValue(dst, encoded), ',')
		f.Offset += f.stride
	}
	return dst[:len(dst)-1]
}

func (f *Field) appendValue(dst, encoded []byte) []byte {
	switch f.style {
	case styleGID:
		return netip.AddrFrom16([16]byte(f.bytes(encoded))).AppendTo(dst)
	case styleText:
		return append(dst, untilNUL(f.bytes(encoded))...)
	case styleBytes:
		return hex.AppendEncode(append(dst, "0x"...), f.bytes(encoded))
	}
	v := f.number(encoded)
	switch f.style {
	case styleBool:
		return strconv.AppendBool(dst, v != 0)
	case styleSigned:
		return strconv.AppendInt(dst, f.signed(v), 10)
	case styleHex:
		return appendHex(dst, v, (f.Width+3)/4)
	case styleEnum, styleRate:
		return f.names.appendName(dst, v)
	case styleFlags, styleWidth:
		return f.names.appendFlags(dst, v)
	case styleMTU:
		v = cmp.Or(uint64(MTU(v).Bytes()), v)
	}
	return strconv.AppendUint(dst, v, 10)
}

// Compare orders the field's value in a against that in b, as [cmp.Compare]
// does, and returns 0 just when their texts are equal. Rates are ordered by
// speed, widths by lanes, and lists by their first difference.
func (f Field) Compare(a, b []byte) int {
	for range max(f.Len, 1) {
		if order := f.compareValue(a, b); order != 0 {
			return order
		}
		f.Offset += f.stride
	}
	return 0
}

func (f *Field) compareValue(a, b []byte) int {
	switch f.style {
	case styleGID, styleBytes:
		return bytes.Compare(f.bytes(a), f.bytes(b))
	case styleText:
		return bytes.Compare(untilNUL(f.bytes(a)), untilNUL(f.bytes(b)))
	}
	x, y := f.number(a), f.number(b)
	switch f.style {
	case styleSigned:
		return cmp.Compare(f.signed(x), f.signed(y))
	case styleRate:
		return Rate(x).order(Rate(y))
	case styleWidth:
		return cmp.Or(cmp.Compare(Width(x).Lanes(), Width(y).Lanes()), cmp.Compare(x, y))
	}
	return cmp.Compare(x, y)
}

// getBits reads a field that spans at most eight bytes.
func getBits(b []byte, offset, width int) uint64 {
	end := offset + width
	var v uint64
	for _, octet := range b[offset/8 : (end+7)/8] {
		v = v<<8 | uint64(octet)
	}
	return v >> (-end & 7) & (1<<width - 1)
}

func setBits(b []byte, offset, width int, v uint64) {
	for at := offset + width - 1; at >= offset; at, v = at-1, v>>1 {
		shift := 7 - at%8
		b[at/8] = b[at/8]&^(1<<shift) | byte(v&1)<<shift
	}
}
