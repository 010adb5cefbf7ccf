package saquery

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The offsets and mask bits are the standard's, and owe nothing to the schema.
func TestEveryFilterHasItsBytesAndMaskBit(t *testing.T) {
	const gid, gidHex = "102:304:506:708:90a:b0c:d0e:f10", "0102030405060708090a0b0c0d0e0f10"
	for _, c := range []struct {
		line   string
		attr   mad.AttrID
		mask   wire.Mask
		offset int
		hex    string
	}{
		{"PR --service_id 0x0102030405060708", 0x35, 3, 0, "0102030405060708"},
		{"PR --dgid " + gid, 0x35, 1 << 2, 8, gidHex},
		{"PR --sgid " + gid, 0x35, 1 << 3, 24, gidHex},
		{"PR --dlid 0x1234", 0x35, 1 << 4, 40, "1234"},
		{"PR --slid 0x1234", 0x35, 1 << 5, 42, "1234"},
		{"PR -F 0x12345", 0x35, 1 << 8, 44, "012345"},
		{"PR -H 0xc1", 0x35, 1 << 9, 47, "c1"},
		{"PR -T 0xc1", 0x35, 1 << 10, 48, "c1"},
		{"PR -r 1", 0x35, 1 << 11, 49, "80"},
		{"PR -n 0x61", 0x35, 1 << 12, 49, "61"},
		{"PR --pkey 0x8123", 0x35, 1 << 13, 50, "8123"},
		{"PR -Q 0x123", 0x35, 1 << 14, 52, "1230"},
		{"PR --sl 0xd", 0x35, 1 << 15, 53, "0d"},
		{"PR --sl 0xd -Q 0x123", 0x35, 3 << 14, 52, "123d"},
		{"PR -M 0x84", 0x35, 3 << 16, 54, "84"},
		{"PR -R 0x47", 0x35, 3 << 18, 55, "47"},
		{"PR --pkt_lifetime 0x12", 0x35, 3 << 20, 56, "12"},
		{"--src-to-dst 0x102:0x304", 0x35, 1 << 12, 49, "7f"}, // Run adds the ends
		{"--sgid-to-dgid 1::2-3::4 -n 1", 0x35, 3<<2 | 1<<12, 8,
			"00030000000000000000000000000004" + "00010000000000000000000000000002" + "00000000000000000001"},
		{"PR -r 0 -n 0 -Q 0 -H 0 --sl 0", 0x35, 1<<9 | 3<<11 | 3<<14, 0, ""},
		{"PR -r -1 -n -1 -Q -1 -H -1 --sl -1", 0x35, 0, 0, ""},
		{"PR -M 4 -M 0 --slid 1 --slid 0 -T 0 -F 0 --sgid :: --mlid 1 -q 1", 0x35, 0, 0, ""},

		{"MCMR --mgid " + gid, 0x38, 1, 0, gidHex},
		{"MCMR --gid " + gid, 0x38, 1 << 1, 16, gidHex},
		{"MCMR -q 0x01020304", 0x38, 1 << 2, 32, "01020304"},
		{"MCMR --mlid 0xc001", 0x38, 1 << 3, 36, "c001"},
		{"MCMR -M 0x84", 0x38, 3 << 4, 38, "84"},
		{"MCMR -T 0xc1", 0x38, 1 << 6, 39, "c1"},
		{"MCMR --pkey 0x8123", 0x38, 1 << 7, 40, "8123"},
		{"MCMR -R 0x47", 0x38, 3 << 8, 42, "47"},
		{"MCMR --pkt_lifetime 0x12", 0x38, 3 << 10, 43, "12"},
		{"MCMR --sl 0xd", 0x38, 1 << 12, 44, "d0"},
		{"MCMR -F 0x12345", 0x38, 1 << 13, 44, "012345"},
		{"MCMR -H 255", 0x38, 1 << 14, 47, "ff"},
		{"MCMR --scope 2", 0x38, 1 << 15, 48, "20"},
		{"MCMR -J 0xd", 0x38, 1 << 16, 48, "0d"},
		{"MCMR -X 1", 0x38, 1 << 17, 49, "81"},
		{"MCMR -X 0 --slid 1", 0x38, 1 << 17, 0, ""},

		{"0x102 --slid 5", 0x11, 1, 0, "0102"},
		{"PIR 0x102/3/4", 0x12, 7, 0, "01020304"},
		{"PIR 0x102//4", 0x12, 5, 0, "01020004"},
		{"PIR 0x102/0", 0x12, 3, 0, "0102"},
		{"SL2VL 0x102/3/4", 0x13, 7, 0, "01020304"},
		{"SL2VL 0x102/3", 0x13, 3, 0, "010203"},
		{"SWIR 0x102/3", 0x14, 1, 0, "0102"},
		{"LFTR 0x102/0x304", 0x15, 3, 0, "01020304"},
		{"MFTR 0x102/3", 0x17, 3, 0, "010230"},
		{"MFTR 0x102//0x145", 0x17, 9, 0, "01020145"},
		{"SMIR 0x102", 0x18, 1, 0, "0102"},
		{"LR 0x102/3", 0x20, 3, 0, "010203"},
		{"-x 0x102 0x506/4", 0x20, 13, 0, "010200040506"},
		{"GIR 0x102/3", 0x30, 3, 0, "010203"},
		{"SR 5 --pkey 1", 0x31, 0, 0, ""},
		{"PKTR 0x102/5", 0x33, 5, 0, "0102000005"},
		{"PKTR 0x102//0x304", 0x33, 3, 0, "01020304"},
		{"VLAR 0x102/3", 0x36, 3, 0, "010203"},
		{"VLAR 0x102//4", 0x36, 5, 0, "01020004"},
		{"IIR " + gid, 0xf3, 1, 0, gidHex},
	} {
		command, warnings, err := parse(strings.Fields(c.line)...)
		if err != nil || warnings != "" {
			t.Fatalf("%s: %v %s", c.line, err, warnings)
		}
		q, err := (&run{Command: command}).request()
		want := make([]byte, len(q.Record))
		if _, err := hex.Decode(want[c.offset:], []byte(c.hex)); err != nil {
			t.Fatal(err)
		}
		if err != nil || q.Attr != c.attr || q.Mask != c.mask || !bytes.Equal(q.Record, want) {
			t.Errorf("%s: %v\n got %v, mask %#x, %x\nwant %v, mask %#x, %x", c.line, err, q.Attr, q.Mask, q.Record, c.attr, c.mask, want)
		}
	}
}
