package capture_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
)

func ExampleReader() {
	file, err := os.Open("testdata/rping-connect-disconnect.pcap")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	reader, err := capture.NewReader(file, capture.ReaderConfig{})
	for err == nil {
		var r capture.Record
		if r, err = reader.Next(); err == nil && r.Frame <= 2 {
			fmt.Println(r.Source, r.Destination, r.Header.Class, r.Header.Attr)
		}
	}
	fmt.Println(err, reader.Skipped())
	// Output:
	// 192.0.2.2 192.0.2.1 CM 0x0010
	// 192.0.2.1 192.0.2.2 CM 0x0013
	// EOF 24
}

var (
	sampleHeader = mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, TID: 7, Attr: 0x35}
	sampleMAD    = func() []byte { b := bytes.Repeat([]byte{0xa5}, mad.Size); sampleHeader.Put(b); return b }()
	sampleTime   = time.Unix(1000, 5e8)
	sampleGIDs   = slices.Concat(gidOf("fe80::1"), gidOf("fe80::2"))

	sampleUD   = "\x64\x00\x80\x01\x00\x00\x00\x01\x00\x00\x00\x00\x80\x01\x00\x00\x00\x00\x00\x09" + string(sampleMAD) + "ICRC"
	sampleIB   = "\x00\x32\x00\x02\x00\x48\x00\x01" + sampleUD + "VC"
	sampleUDP  = "\xc0\x00\x12\xb7\x01\x20\x00\x00" + sampleUD
	sampleIPv4 = "\x46\x00\x01\x38\x00\x00\x40\x00\x40\x11\x00\x00\xc0\x00\x02\x01\xc0\x00\x02\x02\x01\x01\x01\x00" + sampleUDP
	sampleIPv6 = "\x60\x00\x00\x00\x01\x28\x00\x40" + string(sampleGIDs) + "\x11\x00\x01\x04\x00\x00\x00\x00" + sampleUDP
)

func gidOf(address string) []byte { b := netip.MustParseAddr(address).As16(); return b[:] }

// A fileBuilder makes captures in one byte order.
type fileBuilder struct{ binary.AppendByteOrder }

var littleEnd, bigEnd = fileBuilder{binary.LittleEndian}, fileBuilder{binary.BigEndian}

func (f fileBuilder) pair(a, b uint16) string {
	return string(f.AppendUint16(f.AppendUint16(nil, a), b))
}

func (f fileBuilder) words(words ...uint32) string {
	var b []byte
	for _, w := range words {
		b = f.AppendUint32(b, w)
	}
	return string(b)
}

func (f fileBuilder) pcap(magic uint32, link uint16) string {
	return f.words(magic) + f.pair(2, 4) + f.words(0, 0, 65535, uint32(link))
}

func (f fileBuilder) record(ticks uint32, packet string) string {
	return f.words(1000, ticks, uint32(len(packet)), uint32(len(packet))) + packet
}

func (f fileBuilder) block(kind uint32, body string) string {
	body += strings.Repeat("\x00", -len(body)&3)
	return f.words(kind, uint32(len(body)+12)) + body + f.words(uint32(len(body)+12))
}

func (f fileBuilder) section() string {
	return f.block(0x0a0d0d0a, f.words(0x1a2b3c4d)+f.pair(1, 0)+f.words(0xffffffff, 0xffffffff))
}

func (f fileBuilder) iface(link uint16, resolution byte) string {
	return f.block(1, f.pair(link, 0)+f.words(0)+f.pair(9, 1)+string([]byte{resolution}))
}

func (f fileBuilder) enhanced(id uint32, ticks uint64, packet string) string {
	return f.block(6, f.words(id, uint32(ticks>>32), uint32(ticks), uint32(len(packet)), uint32(len(packet)))+packet)
}

func zipped(file string) string {
	var b strings.Builder
	w, _ := gzip.NewWriterLevel(&b, gzip.HuffmanOnly)
	_, _ = io.WriteString(w, file)
	_ = w.Close()
	return b.String()
}

func readCapture(file string) (records []capture.Record, skipped int, err error) {
	r, err := capture.NewReader(iotest.HalfReader(strings.NewReader(file)), capture.ReaderConfig{})
	for err == nil {
		var record capture.Record
		if record, err = r.Next(); err == nil {
			record.MAD = slices.Clone(record.MAD)
			records = append(records, record)
		}
		skipped = r.Skipped()
	}
	return records, skipped, err
}

func TestReaderFindsTheMADInEveryLinkAndFormat(t *testing.T) {
	macs := strings.Repeat("m", 12)
	for _, link := range []struct {
		id               uint16
		packet, from, to string
	}{
		{247, sampleIB, "1", "2"},
		{247, "\x00\x33\x00\x00\x00\x52\x00\x00\x60\x00\x00\x00\x01\x18\x1b\x01" + string(sampleGIDs) + sampleUD, "fe80::1", "fe80::2"},
		{197, "\x00\x00\x00\x80\xe8\x03\x00\x00\x15\x04\x01\x32\x00\x00\x01\x22" + sampleIB, "1", "2"},
		{1, macs + "\x08\x00" + sampleIPv4, "192.0.2.1", "192.0.2.2"},
		{1, macs + "\x88\xa8\x00\x01\x81\x00\x00\x02\x86\xdd" + sampleIPv6, "fe80::1", "fe80::2"},
		{113, macs + "..\x81\x00\x00\x02\x08\x00" + sampleIPv4, "192.0.2.1", "192.0.2.2"},
		{276, "\x86\xdd......" + macs + sampleIPv6, "fe80::1", "fe80::2"},
	} {
		p, cut := link.packet, link.packet[:30]
		for name, file := range map[string]string{
			"micro": littleEnd.pcap(0xa1b2c3d4, link.id) + littleEnd.record(0, cut) + littleEnd.record(5e5, p),
			"nano":  bigEnd.pcap(0xa1b23c4d, link.id) + bigEnd.record(0, cut) + bigEnd.record(5e8, p),
			"gzip":  zipped(bigEnd.pcap(0xa1b2c3d4, link.id)+bigEnd.record(0, cut)) + zipped(bigEnd.record(5e5, p)),
			"interfaces": bigEnd.section() + bigEnd.iface(20, 6) + bigEnd.iface(link.id, 12) + bigEnd.block(5, "statistics") +
				bigEnd.enhanced(0, 0, p) + bigEnd.enhanced(1, 1000.5e12, p),
			"sections": bigEnd.section() + bigEnd.iface(20, 6) + bigEnd.block(3, bigEnd.words(4)+"data") +
				littleEnd.section() + littleEnd.iface(link.id, 0x81) + littleEnd.enhanced(0, 2001, p),
		} {
			records, skipped, err := readCapture(file)
			if len(records) != 1 || skipped != 1 || !errors.Is(err, io.EOF) {
				t.Fatalf("link %d, %s: %d records, %d skipped, %v", link.id, name, len(records), skipped, err)
			}
			r := records[0]
			got := []any{r.Frame, r.Time, r.Source.String(), r.Destination.String(), r.Source.QP, r.Destination.QP, r.PKey, r.Header, r.MAD}
			want := []any{2, sampleTime, link.from, link.to, mad.QPN(9), mad.QPN(1), mad.PKey(0x8001), sampleHeader, sampleMAD}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("link %d, %s: %s", link.id, name, diff)
			}
		}
		for size := range len(p) {
			records, _, _ := readCapture(bigEnd.pcap(0xa1b2c3d4, link.id) + bigEnd.record(0, p[:size]))
			if want := size >= strings.Index(p, string(sampleMAD))+mad.HeaderSize; want != (len(records) == 1) {
				t.Fatalf("link %d, snapped at %d: %d records", link.id, size, len(records))
			}
		}
	}
}

func TestReaderGivesWhatACutFileHolds(t *testing.T) {
	for _, parts := range [][2]string{
		{bigEnd.pcap(0xa1b2c3d4, 247), bigEnd.record(0, sampleIB)},
		{bigEnd.section() + bigEnd.iface(247, 6), bigEnd.enhanced(0, 0, sampleIB)},
		{zipped(bigEnd.pcap(0xa1b2c3d4, 247)), zipped(bigEnd.record(0, sampleIB))},
	} {
		for size := 1; size < len(parts[1]); size++ {
			records, _, err := readCapture(parts[0] + parts[1] + parts[1][:size])
			if len(records) == 0 || !errors.Is(err, capture.ErrTruncated) {
				t.Fatalf("%q cut at %d: %d records and %v", parts[0][:4], size, len(records), err)
			}
		}
	}
}

func TestReaderRefusesBadFiles(t *testing.T) {
	f := littleEnd
	start := f.section() + f.iface(247, 6)
	for _, c := range []struct{ file, want string }{
		{"", "not a capture: the file is empty"},
		{"hello", `not a capture: it starts with "hell"`},
		{zipped("hi"), `not a capture: it starts with "hi"`},
		{f.pcap(0xa1b2c3d4, 1) + f.words(0, 0, 256<<10+1, 0), "at byte 24: limit reached: a packet claims 262145 bytes"},
		{start + f.words(6, 0xfffffff0, 0), "at byte 56: limit reached: a block claims 4294967280 bytes"},
		{start + f.words(6, 8, 0), "at byte 56: a block claims 8 bytes"},
		{start + f.words(5, 12, 16), "at byte 56: a block claims 12 bytes at its start and 16 at its end"},
		{start + f.block(6, f.words(0, 0, 0, 1<<31, 0)), "at byte 56: a block of 32 bytes has no room"},
		{start + f.enhanced(1, 0, sampleIB), "at byte 56: a packet is from interface 1"},
		{f.section() + f.iface(1, 64), "at byte 28: an interface has the timestamp resolution 64"},
		{f.section() + f.iface(1, 0x80|64), "at byte 28: an interface has the timestamp resolution 192"},
		{start + strings.Repeat(f.iface(1, 6), 1<<16), "a section may have 65536 interfaces"},
	} {
		if _, _, err := readCapture(c.file); !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestReaderDoesNotAllocateForAPacket(t *testing.T) {
	packet := strings.Repeat("m", 12) + "\x08\x00" + sampleIPv4
	for _, file := range []string{
		bigEnd.pcap(0xa1b2c3d4, 247) + strings.Repeat(bigEnd.record(0, sampleIB), 501),
		strings.Repeat(bigEnd.section()+bigEnd.iface(1, 9)+bigEnd.enhanced(0, 0, packet), 501),
	} {
		r, err := capture.NewReader(strings.NewReader(file), capture.ReaderConfig{})
		if err != nil {
			t.Fatal(err)
		}
		if allocs := testing.AllocsPerRun(500, func() { _, err = r.Next() }); allocs != 0 || err != nil {
			t.Errorf("%v allocations, and %v", allocs, err)
		}
	}
}
