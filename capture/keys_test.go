package capture

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func filledMAD(class mad.Class, attr mad.AttrID, size int) []byte {
	b := bytes.Repeat([]byte{0xaa}, size)
	mad.Header{Class: class, Attr: attr}.Put(b)
	return b
}

func TestKeysInTablesAreBlankedWhereverSegmentsCutThem(t *testing.T) {
	for attr, key := range map[mad.AttrID]struct{ from, to int }{
		wire.AttrPortInfoRecord: {4, 12}, wire.AttrSMInfoRecord: {12, 20}, wire.AttrServiceRecord: {32, 48}, wire.AttrNodeRecord: {},
	} {
		d, _ := wire.Lookup(mad.ClassSA, attr)
		for _, claimed := range []int{0, wire.Stride(d.Size), wire.Stride(d.Size) + 8} {
			stride := max(claimed, wire.Stride(d.Size))
			table, segments := filledMAD(mad.ClassSA, attr, 56+200*stride), stride
			binary.BigEndian.PutUint16(table[saStrideOffset:], uint16(claimed/8))
			for n := range segments {
				var b [mad.Size]byte
				putSegment(b[:], table, n, segments)
				if blankKeys(&b); [8]byte(b[36:]) != [8]byte{} {
					t.Fatalf("%s: the SM_Key of segment %d is kept", d.Name, n+1)
				}
				for i, value := range b[56:] {
					if at := (200*n + i) % stride; (value == 0) != (key.from <= at && at < key.to) {
						t.Fatalf("%s, stride %d: byte %d of a record is %#x in segment %d", d.Name, claimed, at, value, n+1)
					}
				}
			}
		}
	}
}

func TestKeysInSMPsAreBlanked(t *testing.T) {
	for _, class := range []mad.Class{mad.ClassSubnLID, mad.ClassSubnDirected} {
		for attr, key := range map[mad.AttrID]int{wire.AttrPortInfo: 64, wire.AttrSMInfo: 72, wire.AttrNotice: 88, wire.AttrNodeInfo: 24} {
			got := [mad.Size]byte(filledMAD(class, attr, mad.Size))
			binary.BigEndian.PutUint16(got[68:], trapBadMKey)
			want := got
			clear(want[24:32])
			clear(want[key : key+8])
			if blankKeys(&got); got != want {
				t.Errorf("%v attribute %v became %x", class, attr, got)
			}
		}
	}
}
