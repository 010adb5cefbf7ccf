package capture_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
)

// Where the headers of erfSample start.
const lrhAt, bthAt, madAt = 32, 80, 100

func erfSample() []byte {
	head, _ := hex.DecodeString(strings.Join(strings.Fields(`
		0000008001000000 95 04 016a 0003 014a 8100000000000001 0100000000000002
		1053 0007 0052 0009
		6ab12345 0118 1b 40 fe800000000000000000000000000001 fe800000000000000000000000000002
		64 c0 8001 40000001 80000102
		80010000 00000005
		01 03 02 12 0000 0000 0102030405060708 0011 0000 00000000`), ""))
	return append(head, make([]byte, mad.Size-mad.HeaderSize+6)...)
}

func TestLayersDecodeWithoutAllocatingAndSerializeBack(t *testing.T) {
	var (
		e    capture.ERF
		l    capture.LRH
		g    capture.GRH
		b    capture.BTH
		d    capture.DETH
		m    capture.MAD
		seen []gopacket.LayerType
	)
	sample, parser := erfSample(), gopacket.NewDecodingLayerParser(capture.LayerTypeERF, &e, &l, &g, &b, &d, &m)
	allocations := testing.AllocsPerRun(10, func() {
		if err := parser.DecodeLayers(sample, &seen); err != nil || parser.Truncated {
			t.Fatal(err, parser.Truncated)
		}
	})
	got := fmt.Sprintln(allocations, seen, e.Time.UnixMilli(), e.Lost, len(e.Extensions), l.VL, l.SL, l.DLID, l.SLID,
		g.TrafficClass, g.FlowLabel, g.HopLimit, g.SGID, g.DGID, b.Migrated, b.FECN, b.BECN, b.PKey, b.PSN, d.SourceQP, m.Header.TID, len(m.Contents))
	want := "0 [ERF LRH GRH BTH DETH MAD] 1500 3 16 1 5 7 9 171 74565 64 fe80::1 fe80::2 true false true 32769 258 5 0x0102030405060708 256\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	e.RecordLength, e.WireLength, l.Words, g.PayloadLength = 0, 0, 0, 0
	out := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(out, gopacket.SerializeOptions{FixLengths: true}, &e, &l, &g, &b, &d, &m)
	if err != nil || !bytes.Equal(out.Bytes(), sample) {
		t.Errorf("serialized as %x, %v", out.Bytes(), err)
	}
}

func TestCutOrDamagedPacketsNeverPanic(t *testing.T) {
	sample, strict := erfSample(), gopacket.DecodeOptions{SkipDecodeRecovery: true}
	for n := range sample {
		p := gopacket.NewPacket(sample[:n:n], capture.LinkTypeERF, strict)
		if found := p.Layer(capture.LayerTypeMAD) != nil; found != (n >= madAt+mad.HeaderSize) || !p.Metadata().Truncated {
			t.Errorf("%d bytes give %v", n, p)
		}
		for _, value := range []byte{0, 2, 0x82, 0xff} {
			damaged := slices.Clone(sample)
			damaged[n] = value
			gopacket.NewPacket(damaged, capture.LinkTypeERF, strict)
		}
	}
}

func TestOnlyUDSendsToQP0OrQP1AreMADs(t *testing.T) {
	for _, c := range []struct {
		opcode, qp byte
		want       bool
	}{{0x64, 0, true}, {0x64, 1, true}, {0x64, 2, false}, {0x04, 1, false}} {
		sample := erfSample()
		sample[bthAt], sample[bthAt+7] = c.opcode, c.qp
		roce := append([]byte{0xc0, 0, 0x12, 0xb7, 0x01, 0x20, 0, 0}, sample[bthAt:]...)
		for _, p := range []gopacket.Packet{
			gopacket.NewPacket(sample[lrhAt:], capture.LinkTypeInfiniBand, gopacket.Default),
			gopacket.NewPacket(roce, layers.LayerTypeUDP, gopacket.Default),
		} {
			if found := p.Layer(capture.LayerTypeMAD) != nil; found != c.want || p.ErrorLayer() != nil {
				t.Errorf("%+v gives %v", c, p)
			}
		}
	}
}

func ExampleMAD() {
	packet := gopacket.NewPacket(erfSample(), capture.LinkTypeERF, gopacket.Default)
	if m, ok := packet.Layer(capture.LayerTypeMAD).(*capture.MAD); ok {
		fmt.Println(m.Header.Class, m.Header.Method, m.Header.Attr)
	}
	// Output: SA GetTable 0x0011
}
