package snapshot

import (
	"fmt"
	"iter"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/madstack/madstack/mad/wire"
)

// A field is one field of a protocol buffer message. Reading it as what it is not fails its decoder.
type field struct {
	d       *decoder
	number  protowire.Number
	typ     protowire.Type
	varint  uint64
	payload []byte // borrowed from the record
}

// fields yields the fields of a message, until the decoder fails.
func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.err == nil {
			f := field{d: d}
			var n int
			if f.number, f.typ, n = protowire.ConsumeTag(message); n < 0 {
				d.corrupt("a field has no valid number")
				return
			}
			switch message = message[n:]; f.typ {
			case protowire.VarintType:
				f.varint, n = protowire.ConsumeVarint(message)
			case protowire.BytesType:
				f.payload, n = protowire.ConsumeBytes(message)
			default:
				n = protowire.ConsumeFieldValue(f.number, f.typ, message)
			}
			if n < 0 {
				d.corrupt("field %d is malformed", f.number)
				return
			}
			message = message[n:]
			if !yield(f) {
				return
			}
		}
	}
}

// corrupt fails the decoder, unless it has failed already.
func (d *decoder) corrupt(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: record %d: %s", ErrCorrupt, d.records, fmt.Sprintf(format, args...))
	}
}

func (f field) bytes() []byte {
	if f.typ != protowire.BytesType {
		f.d.corrupt("field %d holds no bytes", f.number)
	}
	return f.payload
}

// clone returns the bytes in memory of their own, which is never nil.
func (f field) clone() []byte { return append([]byte{}, f.bytes()...) }

func (f field) text() string { return string(f.bytes()) }

func (f field) flag() bool { return unsigned[uint64](f) != 0 }

func (f field) time() time.Time { return time.Unix(0, int64(unsigned[uint64](f))) }

func unsigned[T ~uint8 | ~uint16 | ~uint32 | ~uint64](f field) T {
	if f.typ != protowire.VarintType || uint64(T(f.varint)) != f.varint {
		f.d.corrupt("field %d holds no valid number", f.number)
	}
	return T(f.varint)
}

func attribute[T any, P wire.Pointer[T]](f field) *T {
	a := new(T)
	if err := P(a).Decode(f.bytes()); err != nil {
		f.d.corrupt("%v", err)
	}
	return a
}
