package capture_test

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var updateFramings = flag.Bool("update-framings", false, "rewrite testdata/framings.pcapng")

type framing struct {
	name   string
	link   uint16
	packet string
	source string
}

func be16(n int) string { return string([]byte{byte(n >> 8), byte(n)}) }

func zeros(n int) string { return strings.Repeat("\x00", n) }

func ether(typ, payload string) string { return "\x02mmmmm\x02nnnnn" + typ + payload }

// outerIP has addresses that no record may show, if it carries a tunnel.
func outerIP(protocol byte, payload string) string {
	return "\x45\x00" + be16(20+len(payload)) + "\x00\x00\x40\x00\x40" + string([]byte{protocol}) + "\x00\x00\x0a\x00\x00\x01\x0a\x00\x00\x02" + payload
}

func udp(from, to int, payload string) string {
	return be16(from) + be16(to) + be16(8+len(payload)) + zeros(2) + payload
}

func erf(typ byte, pad int, payload string) string {
	return zeros(8) + string([]byte{typ, 4}) + be16(16+pad+len(payload)) + zeros(2) + be16(len(payload)) + zeros(pad) + payload
}

func framings() []framing {
	const v4, v6, outer, typeV4, typeV1 = "192.0.2.1", "fe80::1", "10.0.0.1", "\x08\x00", "\x89\x15"
	v1 := "\x60\x00\x00\x00\x01\x18\x1b\x01" + string(sampleGIDs) + sampleUD
	inner := ether(typeV4, sampleIPv4)
	overIP := func(protocol byte, payload string) string { return ether(typeV4, outerIP(protocol, payload)) }
	overUDP := func(port int, payload string) string { return overIP(17, udp(50000, port, payload)) }
	return []framing{
		{"RoCE v1", 1, ether(typeV1, v1), v6},
		{"RoCE v1, VLAN", 1, ether("\x81\x00\x00\x02"+typeV1, v1), v6},
		{"RoCE v1, QinQ", 1, ether("\x88\xa8\x00\x01\x81\x00\x00\x02"+typeV1, v1), v6},
		{"RoCE v1, cooked", 113, "\x00\x00\x00\x01\x00\x06" + zeros(8) + typeV1 + v1, v6},
		{"RoCE v1, cooked v2", 276, typeV1 + zeros(6) + "\x00\x01\x00\x06" + zeros(8) + v1, v6},
		{"RoCE v1, ERF", 197, erf(2, 2, ether(typeV1, v1)), v6},
		{"RoCE v2", 1, inner, v4},
		{"RoCE v2, IPv6", 1, ether("\x86\xdd", sampleIPv6), v6},
		{"old QinQ", 1, ether("\x91\x00\x00\x01"+typeV4, sampleIPv4), v4},
		{"VN-Tag", 1, ether("\x89\x26"+zeros(4)+typeV4, sampleIPv4), v4},
		{"E-Tag", 1, ether("\x89\x3f"+zeros(6)+typeV4, sampleIPv4), v4},
		{"802.1ah", 1, ether("\x88\xe7"+zeros(4), inner), v4},
		{"SNAP", 1, ether(be16(8+len(sampleIPv4)), "\xaa\xaa\x03\x00\x00\x00"+typeV4+sampleIPv4), v4},
		{"MPLS", 1, ether("\x88\x47\x00\x10\x00\x40\x00\x20\x01\x40", sampleIPv4), v4},
		{"pseudowire", 1, ether("\x88\x47\x00\x20\x01\x40"+zeros(4), inner), v4},
		{"raw IP", 101, sampleIPv4, v4},
		{"raw IP, IPv6", 101, sampleIPv6, v6},
		{"raw IP of BSD", 12, sampleIPv4, v4},
		{"raw IPv4", 228, sampleIPv4, v4},
		{"raw IPv6", 229, sampleIPv6, v6},
		{"null", 0, "\x02\x00\x00\x00" + sampleIPv4, v4},
		{"loopback", 108, "\x00\x00\x00\x18" + sampleIPv6, v6},
		{"NFLOG", 239, "\x02\x00\x00\x01\x05\x00\x0a\x00" + zeros(4) + littleEnd.pair(uint16(4+len(sampleIPv4)), 9) + sampleIPv4, v4},
		{"ERF with a colour", 197, erf(16, 2, inner), v4},
		{"ERF, IPv4", 197, erf(22, 0, sampleIPv4), v4},
		{"ERF, IPv6", 197, erf(23, 0, sampleIPv6), v6},
		{"IPv6 in one fragment", 229, "\x60\x00\x00\x00\x01\x28\x2c\x40" + string(sampleGIDs) + "\x11" + zeros(7) + sampleUDP, v6},
		{"AH", 1, overIP(51, "\x11\x04"+zeros(22)+sampleUDP), outer},
		{"IP in IP", 1, overIP(4, sampleIPv4), v4},
		{"IPv6 in IP", 1, overIP(41, sampleIPv6), v6},
		{"GRE", 1, overIP(47, "\xb0\x00"+typeV4+zeros(12)+sampleIPv4), v4},
		{"NVGRE", 1, overIP(47, "\x20\x00\x65\x58"+zeros(4)+inner), v4},
		{"ERSPAN I", 1, overIP(47, "\x00\x00\x88\xbe"+inner), v4},
		{"ERSPAN II", 1, overIP(47, "\x10\x00\x88\xbe"+zeros(4)+"\x10"+zeros(7)+ether(typeV1, v1)), v6},
		{"ERSPAN III", 1, overIP(47, "\x10\x00\x22\xeb"+zeros(4)+"\x20"+zeros(11)+inner), v4},
		{"ERSPAN III, subheader", 1, overIP(47, "\x10\x00\x22\xeb"+zeros(4)+"\x20"+zeros(10)+"\x01\x0c"+zeros(7)+inner), v4},
		{"VXLAN", 1, overUDP(4789, "\x08"+zeros(7)+inner), v4},
		{"VXLAN-GPE", 1, overUDP(4790, "\x0c\x00\x00\x03"+zeros(4)+inner), v4},
		{"VXLAN-GPE, IP", 1, overUDP(4790, "\x0c\x00\x00\x02"+zeros(4)+sampleIPv6), v6},
		{"Geneve", 1, overUDP(6081, "\x01\x00\x65\x58"+zeros(8)+inner), v4},
		{"GRE in UDP", 1, overUDP(4754, "\x00\x00"+typeV4+sampleIPv4), v4},
		{"MPLS in UDP", 1, overUDP(6635, "\x00\x20\x01\x40"+sampleIPv4), v4},
		{"from RoCE's port", 1, overIP(17, udp(4791, 50000, sampleUD)), outer},
		{"immediate data", 1, overUDP(4791, "\x65"+sampleUD[1:20]+"IMMD"+sampleUD[20:]), outer},
		{"redirected", 1, overUDP(4791, sampleUD[:7]+"\x09"+sampleUD[8:19]+"\x01"+sampleUD[20:]), outer},
	}
}

func TestReaderFindsTheMADInEveryFraming(t *testing.T) {
	for _, f := range framings() {
		header := littleEnd.pcap(0xa1b2c3d4, f.link)
		records, _, err := readCapture(header + littleEnd.record(0, f.packet))
		if len(records) != 1 || !bytes.Equal(records[0].MAD, sampleMAD) || records[0].Source.String() != f.source {
			t.Errorf("%s: got %v and %v, want the MAD from %s", f.name, records, err, f.source)
		}
		var snapped strings.Builder
		for size := range strings.Index(f.packet, string(sampleMAD)) + mad.HeaderSize + 1 {
			snapped.WriteString(littleEnd.record(0, f.packet[:size]))
		}
		if records, _, _ := readCapture(header + snapped.String()); len(records) != 1 {
			t.Errorf("%s: %d of the packets that are cut short hold a MAD, want only the last", f.name, len(records))
		}
	}
}

func TestReaderSkipsOtherDatagrams(t *testing.T) {
	packet := outerIP(17, udp(50000, 4791, sampleUD[:7]+"\x09"+sampleUD[8:]))
	if records, skipped, _ := readCapture(littleEnd.pcap(0xa1b2c3d4, 101) + littleEnd.record(0, packet)); len(records) != 0 || skipped != 1 {
		t.Errorf("from QP 9 to QP 9: got %v", records)
	}
}

// The interop tests give the stored file to tshark.
func TestStoredFramingsAreCurrent(t *testing.T) {
	const path = "testdata/framings.pcapng"
	file := littleEnd.section()
	for i, f := range framings() {
		file += littleEnd.iface(f.link, 6) + littleEnd.enhanced(uint32(i), 1e9, f.packet)
	}
	if *updateFramings {
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); string(stored) != file {
		t.Errorf("%s is stale: run this test with -update-framings (%v)", path, err)
	}
}

func TestRoCEv1(t *testing.T) {
	file, err := os.ReadFile("testdata/roce-v1-cm.pcap")
	if err != nil {
		t.Fatal(err)
	}
	records, _, err := readCapture(string(file))
	if len(records) != 1 || !errors.Is(err, io.EOF) {
		t.Fatalf("got %d records and %v", len(records), err)
	}
	if r := records[0]; r.Header.Class != mad.ClassCM || r.Header.Attr != wire.AttrCMDisconnect || r.Source.String() != "fe80::200:ff:fe00:1" {
		t.Errorf("got %+v from %v", r.Header, r.Source)
	}
	const headers = 24 + 16 // of the file and of the packet
	if gopacket.NewPacket(file[headers:], layers.LinkTypeEthernet, gopacket.Default).Layer(capture.LayerTypeMAD) == nil {
		t.Error("gopacket finds no MAD")
	}
}
