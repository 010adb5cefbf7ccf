package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func encode(a wire.Attribute) []byte {
	b := bytes.Repeat([]byte{0xa5}, a.Size())
	a.Put(b)
	return b
}

// eachRandom calls check with seeded random bytes for every attribute.
func eachRandom(t *testing.T, check func(t *testing.T, d wire.Descriptor, raw []byte)) {
	for _, d := range wire.All() {
		t.Run(d.Name, func(t *testing.T) {
			random := rand.NewChaCha8([32]byte{1})
			for range 50 {
				raw := make([]byte, d.Size)
				if _, err := random.Read(raw); err != nil {
					t.Fatal(err)
				}
				check(t, d, raw)
			}
		})
	}
}

func decode(t *testing.T, d wire.Descriptor, b []byte) wire.Attribute {
	t.Helper()
	a := d.New()
	if err := a.Decode(b); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestRoundTrip(t *testing.T) {
	eachRandom(t, func(t *testing.T, d wire.Descriptor, raw []byte) {
		a := decode(t, d, raw)
		encoded := encode(a)
		if again := decode(t, d, append(encoded, 0xff)); !reflect.DeepEqual(a, again) {
			t.Fatalf("%+v came back as %+v", a, again)
		}
		for _, f := range a.Fields() {
			if f.Compare(raw, encoded) != 0 {
				t.Fatalf("%s: %q came back as %q", f.Name, f.AppendText(nil, raw), f.AppendText(nil, encoded))
			}
		}
	})
}

// The field tables are checked against C headers; this ties the codecs to the tables.
func TestCodecKeepsOnlyTheBitsOfFields(t *testing.T) {
	for _, d := range wire.All() {
		want := make([]byte, d.Size)
		for _, f := range elements(d.New().Fields()) {
			for at := f.Offset; at < f.Offset+f.Width; at++ {
				if f.Kind() != wire.KindBool || at == f.Offset+f.Width-1 {
					want[at/8] |= 0x80 >> (at % 8)
				}
			}
		}
		if got := encode(decode(t, d, bytes.Repeat([]byte{0xff}, d.Size))); !bytes.Equal(got, want) {
			t.Errorf("%s:\n got %x\nwant %x", d.Name, got, want)
		}
	}
}

// elements replaces each list by its elements.
func elements(fields []wire.Field) (all []wire.Field) {
	for _, f := range fields {
		if f.Len == 0 {
			all = append(all, f)
		}
		for i := range f.Len {
			all = append(all, f.Index(i))
		}
	}
	return all
}

func TestShortInputChangesNothing(t *testing.T) {
	for _, d := range wire.All() {
		a := d.New()
		err := a.Decode(bytes.Repeat([]byte{0xff}, d.Size)[:d.Size-1])
		if !errors.Is(err, mad.ErrMalformed) || !strings.Contains(err.Error(), d.Name) || !reflect.DeepEqual(a, d.New()) {
			t.Errorf("%s: got %v and %+v", d.Name, err, a)
		}
	}
}

func TestWideValueSparesItsNeighbours(t *testing.T) {
	got := encode(&wire.PathRecord{FlowLabel: 0xfff00000, NumbPath: 0x80, QoSClass: 0xf000, SL: 0xf0, MTU: 0xc0, MTUSelector: 0xfc})
	if !bytes.Equal(got, make([]byte, 64)) {
		t.Errorf("got %x, want zeros", got)
	}
}

func TestLookup(t *testing.T) {
	for _, d := range wire.All() {
		if found, _ := wire.Lookup(d.Class, d.New().AttrID()); found.Name != d.Name || found.Size != d.New().Size() {
			t.Errorf("%s: found %+v", d.Name, found)
		}
	}
	for _, c := range []struct {
		class mad.Class
		id    mad.AttrID
		want  string
	}{
		{mad.ClassSubnDirected, 0x11, "NodeInfo"},
		{mad.ClassSA, 0x11, "NodeRecord"},
		{mad.ClassPerf, 1, "ClassPortInfo"},
		{mad.ClassSubnLID, 2, "Notice"},
		{mad.ClassSubnLID, 1, ""},
		{mad.ClassSA, 0x99, ""},
	} {
		if d, ok := wire.Lookup(c.class, c.id); d.Name != c.want || ok != (c.want != "") {
			t.Errorf("Lookup(%v, %v) = %q, %v; want %q", c.class, c.id, d.Name, ok, c.want)
		}
	}
}

var (
	gidA = mad.DefaultGIDPrefix.GID(0x1112131415161718)
	gidB = mad.DefaultGIDPrefix.GID(0x2122232425262728)
)

const hexA, hexB = " fe80000000000000 1112131415161718 ", " fe80000000000000 2122232425262728 "

func zeros(n int) string { return strings.Repeat("00", n) }

func TestGoldenBytes(t *testing.T) {
	notice := &wire.Notice{
		IsGeneric: true, Type: wire.NoticeInfo, Producer: wire.ProducerCA, Trap: wire.TrapLocalChange,
		IssuerLID: 0x0102, Toggle: true, Count: 0x0304, IssuerGID: gidA,
	}
	details := &wire.LocalChangeDetails{LID: 0x0506, OtherChanges: true, CapabilityMask: 0x0708090a, ChangeFlags: 1, CapabilityMask2: 0x0b0c}
	notice.SetDetails(details)
	if got := notice.Details(); !reflect.DeepEqual(got, details) {
		t.Errorf("details came back as %+v", got)
	}
	for a, text := range map[wire.Attribute]string{
		notice: "84 000001 0090 0102 8304 0000 0506 0001 0708090a 0001 0b0c" + zeros(40) + hexA,
		&wire.PathRecord{
			ServiceID: 0x0102030405060708, DGID: gidA, SGID: gidB, DLID: 0x3132, SLID: 0x4142, RawTraffic: true,
			FlowLabel: 0x56789, HopLimit: 0x61, TrafficClass: 0x62, Reversible: true, NumbPath: 3, PKey: 0x8001,
			QoSClass: 0xabc, SL: 0xd, MTUSelector: wire.SelectorExactly, MTU: wire.MTU2048,
			RateSelector: wire.SelectorLess, Rate: wire.Rate100G, LifetimeSelector: wire.SelectorBest, Lifetime: 18, Preference: 7,
		}: "0102030405060708" + hexA + hexB + "3132 4142 85678961 62 83 8001 abcd 84 50 d2 07" + zeros(6),
		&wire.NodeRecord{LID: 0x0102, Description: wire.TextOf("ab"), NodeInfo: wire.NodeInfo{
			BaseVersion: 1, ClassVersion: 3, NodeType: wire.NodeSwitch, NumPorts: 254, SystemImageGUID: 0x1112, NodeGUID: 0x2122,
			PortGUID: 0x3132, PartitionCap: 0x4142, DeviceID: 0x5152, Revision: 0x61626364, LocalPort: 0x71, VendorID: 0x0002c9,
		}}: "0102 0000 01 03 02 fe 0000000000001112 0000000000002122 0000000000003132 4142 5152 61626364 71 0002c9 6162" + zeros(62),
		&wire.MCMemberRecord{
			MGID: gidA, PortGID: gidB, QKey: 0x0b1b, MLID: 0xc001, MTU: wire.MTU4096, TrafficClass: 9, PKey: 0x7ffe,
			Rate: wire.Rate10G, Lifetime: 1, SL: 1, FlowLabel: 0x23456, HopLimit: 0x78, Scope: 2, JoinState: wire.JoinSendOnlyFull, ProxyJoin: true,
		}: hexA + hexB + "00000b1b c001 05 09 7ffe 03 01 12345678 28 80 0000",
		&wire.PortInfo{LinkSpeedExtActive2: 1, LinkSpeedExtSupported2: 2, LinkSpeedExtEnabled2: 3, LinkRoundTripLatency: 0x010203}:       zeros(56) + "33 010203" + zeros(4),
		&wire.LinkRecord{FromLID: 0x0102, FromPort: 3, ToPort: 4, ToLID: 0x0506}:                                                         "0102 03 04 0506",
		&wire.SLToVLTable{VLs: [16]uint8{1, 2, 3, 15: 4}}:                                                                                "1230000000000004",
		&wire.VLArbTable{Entries: [32]wire.VLArbEntry{1: {VL: 2, Weight: 0x34}}}:                                                         "0000 0234" + zeros(60),
		&wire.RandomFT{Entries: [16]wire.RandomFTEntry{15: {LID: 0x0102, Valid: true, LMC: 3, Port: 4}}}:                                 zeros(60) + "0102 b0 04",
		&wire.MulticastFTRecord{LID: 1, Position: 2, Block: 0x134, MulticastFT: wire.MulticastFT{PortMasks: [32]uint16{0x5678}}}:         "0001 2134 00000000 5678" + zeros(62),
		&wire.MultiPathRecord{ServiceIDHigh: 1, ServiceIDLow: 0x02030405060708, SGIDCount: 9, DGIDCount: 10, GIDs: [11]mad.GID{1: gidA}}: zeros(13) + "01 00 09 0a 02030405060708" + zeros(16) + hexA + zeros(144),
	} {
		if got, want := hex.EncodeToString(encode(a)), strings.ReplaceAll(text, " ", ""); got != want {
			t.Errorf("%T:\n got %s\nwant %s", a, got, want)
		}
	}
}

func TestNoticeDetails(t *testing.T) {
	for want, traps := range map[reflect.Type][]wire.TrapNumber{
		reflect.TypeFor[*wire.GIDDetails]():         {64, 65, 66, 67},
		reflect.TypeFor[*wire.LinkStateDetails]():   {128},
		reflect.TypeFor[*wire.PortErrorDetails]():   {129, 130, 131},
		reflect.TypeFor[*wire.LocalChangeDetails](): {144},
		reflect.TypeFor[*wire.SystemImageDetails](): {145},
		nil: {0, 68, 256},
	} {
		for _, trap := range traps {
			generic, vendors := wire.Notice{IsGeneric: true, Trap: trap}, wire.Notice{Trap: trap}
			if got := reflect.TypeOf(generic.Details()); got != want || vendors.Details() != nil {
				t.Errorf("trap %d: got %v, and %v from a vendor; want %v and nil", trap, got, vendors.Details(), want)
			}
		}
	}
}

func TestProxyJoinAtEitherEndOfItsByte(t *testing.T) {
	for _, octet := range []byte{0x80, 0x01} {
		var r wire.MCMemberRecord
		if err := r.Decode(slices.Insert(make([]byte, 51), 49, octet)); err != nil || !r.ProxyJoin {
			t.Errorf("%#x: got %v, %v", octet, r.ProxyJoin, err)
		}
	}
}

func TestTextKeepsAll64Bytes(t *testing.T) {
	full := strings.Repeat("\"\xffab", 16)
	for in, want := range map[string]string{"": "", full: full, full + "x": full, "a\x00b": "a"} {
		if got := wire.TextOf(in).String(); got != want {
			t.Errorf("TextOf(%q) reads %q", in, got)
		}
	}
}

func BenchmarkCodec(b *testing.B) {
	for _, a := range []wire.Attribute{new(wire.PathRecord), new(wire.NodeRecord), new(wire.PortInfo)} {
		name, buf := reflect.TypeOf(a).Elem().Name(), encode(a)
		b.Run(name+"/Put", func(b *testing.B) {
			for b.Loop() {
				a.Put(buf)
			}
		})
		b.Run(name+"/Decode", func(b *testing.B) {
			for b.Loop() {
				if err := a.Decode(buf); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
