package fuzz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
)

// FuzzCapture reads the input as a capture: whole, byte by byte, and cut in half.
func FuzzCapture(f *testing.F) {
	for _, name := range []string{"cm-userspace-passive.pcap", "rmpp-100k.pcap.gz"} {
		seed, err := os.ReadFile(filepath.Join("..", "capture", "testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed[:min(len(seed), 1200)])
	}
	datagram := "\x64\x00\xff\xff\x00\x00\x00\x01\x00\x00\x00\x00\x80\x01\x00\x00\x00\x00\x00\x01\x01\x03\x02\x01" + string(make([]byte, 24))
	infiniBand := "\x00\x02\x00\x02\x00\x48\x00\x01" + datagram
	udp := "\xc0\x00\x12\xb7\x01\x20\x00\x00" + datagram
	f.Add(pcapngSeed(247, infiniBand))
	f.Add(pcapngSeed(197, "timetime\x15\x04\x01\x32\x00\x00\x01\x22"+infiniBand))
	f.Add(pcapngSeed(113, "..............\x81\x00..\x08\x00\x45.....\x00\x00.\x11..fromto.."+udp))
	f.Add(pcapngSeed(276, "\x86\xdd..................\x60.....\x11."+string(make([]byte, 32))+udp))
	mirrored := "\x45.....\x00\x00.\x2f..fromto..\x10\x00\x22\xeb....\x20.........\x00\x00............"
	f.Add(pcapngSeed(101, mirrored+"\x88\x47..\x01.\x45.....\x00\x00.\x11..fromto.."+udp))
	f.Add(pcapngSeed(239, "\x02\x00..\x00\x01\x09\x00\x45.....\x00\x00.\x11..fromto....\x12\xb5\x01\xff.........."+
		"............\x89\x15\x60...\x01\x18\x1b."+string(make([]byte, 32))+datagram))

	f.Fuzz(func(t *testing.T, input []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		records, err := capturedMADs(t, bytes.NewReader(input))
		runtime.ReadMemStats(&after)
		zipped := bytes.HasPrefix(input, []byte{0x1f, 0x8b})
		if used := after.TotalAlloc - before.TotalAlloc; !zipped && used > 1<<20+64*uint64(len(input)) {
			t.Fatalf("reading %d bytes allocated %d", len(input), used)
		}
		for _, r := range records {
			header, err := mad.ParseHeader(r.MAD)
			if err != nil || header != r.Header || len(r.MAD) > mad.Size || !zipped && !bytes.Contains(input, r.MAD) {
				t.Fatalf("frame %d has the header %+v and the MAD %x", r.Frame, r.Header, r.MAD)
			}
		}
		slow, slowErr := capturedMADs(t, iotest.OneByteReader(bytes.NewReader(input)))
		if !reflect.DeepEqual(slow, records) || slowErr.Error() != err.Error() {
			t.Fatalf("%d records and %v, but byte by byte %d and %v", len(records), err, len(slow), slowErr)
		}
		half, halfErr := capturedMADs(t, bytes.NewReader(input[:len(input)/2]))
		if len(half) > len(records) || len(half) > 0 && !reflect.DeepEqual(half, records[:len(half)]) {
			t.Fatalf("the %d records of half the file do not start the %d of the whole", len(half), len(records))
		}
		if len(half) > 0 && errors.Is(err, io.EOF) && !errors.Is(halfErr, io.EOF) && !errors.Is(halfErr, capture.ErrTruncated) {
			t.Fatalf("half of a sound file gave %v", halfErr)
		}
	})
}

func capturedMADs(t *testing.T, input io.Reader) (records []capture.Record, err error) {
	reader, err := capture.NewReader(input, capture.ReaderConfig{})
	if err != nil {
		return nil, err
	}
	for {
		r, err := reader.Next()
		if err != nil {
			if _, again := reader.Next(); !errors.Is(again, err) {
				t.Fatalf("%v was followed by %v", err, again)
			}
			return records, err
		}
		r.MAD = slices.Clone(r.MAD)
		if records = append(records, r); r.Frame != len(records)+reader.Skipped() {
			t.Fatalf("record %d is frame %d, with %d skipped", len(records), r.Frame, reader.Skipped())
		}
	}
}

// pcapngSeed holds a packet twice, in an enhanced and a simple block.
func pcapngSeed(link uint32, packet string) (file []byte) {
	block := func(kind uint32, data string, words ...uint32) {
		data += string(make([]byte, -len(data)&3))
		size := uint32(12 + 4*len(words) + len(data))
		for _, word := range append([]uint32{kind, size}, words...) {
			file = binary.LittleEndian.AppendUint32(file, word)
		}
		file = binary.LittleEndian.AppendUint32(append(file, data...), size)
	}
	size := uint32(len(packet))
	block(0x0a0d0d0a, "", 0x1a2b3c4d, 1, 0, 0)
	block(1, "\x09\x00\x01\x00\x09", link, 0)
	block(6, packet, 0, 1, 2, size, size)
	block(3, packet, size)
	return file
}
