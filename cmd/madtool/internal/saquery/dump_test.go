package saquery

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad/wire"
)

func TestAnyRecordIsDumpedWithoutAllocationOrControlCharacters(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, q := range queries {
		d, record := q.dump(look{showKeys: true, multicastTop: true}), make([]byte, q.record.Size())
		var out []byte
		for range 100 {
			_, _ = random.Read(record)
			out = d(out[:0], record)
			if bytes.ContainsFunc(out, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }) {
				t.Fatalf("%s: %q", q.alias, out)
			}
		}
		if n := testing.AllocsPerRun(10, func() { out = d(out[:0], record) }); n != 0 {
			t.Errorf("%s: %v allocations", q.alias, n)
		}
	}
}

func TestValuesThatSaqueryMisprints(t *testing.T) {
	for _, c := range []struct {
		query  string
		offset int
		bytes  string
		want   string
	}{
		{"MCMR", 49, "\x80", "ProxyJoin...............0x1\n"},
		{"MCMR", 49, "\x01", "ProxyJoin...............0x1\n"},
		{"PKTR", 2, "\x00\x03", "Block......................3\n"},
		{"PKTR", 2, "\x03\x00", "Block......................3\n"},
		{"SR", 48, "é\x1b[2J\n\xff.", "ServiceName.............é [2J  .\n"},
	} {
		q := findQuery(c.query)
		record := make([]byte, q.record.Size())
		copy(record[c.offset:], c.bytes)
		if got := string(q.dump(look{})(nil, record)); !strings.Contains(got, c.want) {
			t.Errorf("%s with %q lacks %q:\n%s", c.query, c.bytes, c.want, got)
		}
	}
}

func TestLinkLocalGIDsWithGapsAnywhere(t *testing.T) {
	for nonzero := range 256 {
		b := [16]byte{0xfe, 0x80}
		for i := range 8 {
			b[8+i] = byte(nonzero >> i & 1 * (0x7b + i))
		}
		if got, want := string(gid(nil, b[:], span{0, 128})), netip.AddrFrom16(b).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkDump(b *testing.B) {
	for alias, attribute := range map[string]wire.Attribute{
		"PIR": &wire.PortInfoRecord{LID: 1234, PortInfo: wire.PortInfo{CapabilityMask: 0xa751e848}},
		"PR":  &wire.PathRecord{SLID: 123, DLID: 456, SGID: [16]byte{0xfe, 0x80, 9: 2, 15: 1}, DGID: [16]byte{0xfe, 0x80, 9: 2, 15: 2}},
	} {
		b.Run(alias, func(b *testing.B) {
			d, record := findQuery(alias).dump(look{}), make([]byte, attribute.Size())
			attribute.Put(record)
			var out []byte
			for b.Loop() {
				out = d(out[:0], record)
			}
		})
	}
}
