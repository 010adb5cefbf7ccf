package capture

import (
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

// Offsets in bytes.
const (
	keySize          = 8
	saKeyOffset      = 36
	saStrideOffset   = 44
	noticeTrapOffset = 4
	noticeMKeyOffset = 24 // in the trap that reports a wrong M_Key
)

const trapBadMKey = 256

type keyedAttribute struct {
	class mad.Class
	id    mad.AttrID
}

// A keyLayout says where the keys of an attribute lie.
type keyLayout struct {
	stride int
	keys   []wire.Field
}

var keyLayouts = sync.OnceValue(func() map[keyedAttribute]keyLayout {
	layouts := map[keyedAttribute]keyLayout{}
	for _, d := range wire.All() {
		for _, f := range d.New().Fields() {
			if at := (keyedAttribute{d.Class, d.ID}); f.Secret {
				layouts[at] = keyLayout{wire.Stride(d.Size), append(layouts[at].keys, f)}
			}
		}
	}
	return layouts
})

// blankKeys zeroes the keys in one whole MAD. It needs no other segment of a
// table: each gives its own number and the records' stride.
func blankKeys(b *[mad.Size]byte) {
	class, attr := mad.Class(b[1]), mad.AttrID(binary.BigEndian.Uint16(b[16:]))
	data := b[class.DataOffset():]
	if class == mad.ClassSubnDirected {
		class = mad.ClassSubnLID
	}
	layout := keyLayouts()[keyedAttribute{class, attr}]
	switch class {
	case mad.ClassSubnLID, mad.ClassBaseboard, mad.ClassCongestion:
		clear(b[mad.HeaderSize:][:keySize])
		layout.blank(data, 0)
	case mad.ClassSA:
		clear(b[saKeyOffset:][:keySize])
		var start int64 // of data, in the table
		if h := rmpp.ParseHeader(b[:]); h.Flags&rmpp.Active != 0 && h.Type == rmpp.Data && h.Segment > 0 {
			start = int64(h.Segment-1) * int64(len(data))
		}
		layout.blankTable(data, start, 8*int(binary.BigEndian.Uint16(b[saStrideOffset:])))
	default:
		return
	}
	if attr == wire.AttrNotice && data[0]&0x80 != 0 && binary.BigEndian.Uint16(data[noticeTrapOffset:]) == trapBadMKey {
		clear(data[noticeMKeyOffset:][:keySize])
	}
}

func (l keyLayout) blankTable(data []byte, start int64, stride int) {
	if len(l.keys) == 0 {
		return
	}
	stride = cmp.Or(stride, l.stride)
	for at := -int(start % int64(stride)); at < len(data); at += stride {
		l.blank(data, at)
	}
}

// blank zeroes what data holds of the keys of a record that starts at the given offset, which may be negative.
func (l keyLayout) blank(data []byte, record int) {
	for _, key := range l.keys {
		from, to := max(record+key.Offset/8, 0), min(record+(key.Offset+key.Width)/8, len(data))
		if from < to {
			clear(data[from:to])
		}
	}
}
