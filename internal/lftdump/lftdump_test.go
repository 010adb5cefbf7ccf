package lftdump_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lftdump"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The samples are what the C tools and OpenSM wrote of a ring of five switches in ibsim.
func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func topology(t *testing.T, name string) *snapshot.Snapshot {
	t.Helper()
	topology, err := fabric.Read(strings.NewReader(sample(t, name)), name)
	if err != nil {
		t.Fatal(err)
	}
	return topology.Snapshot()
}

func tableOfSw0(s *snapshot.Snapshot) *snapshot.Table {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n *snapshot.Node) bool { return n.Name() == "sw0" })].Forwarding
}

func TestEveryToolGivesTheSameTables(t *testing.T) {
	plain, lmc := []uint8{255, 1, 0, 2, 2, 2, 3, 3, 2, 3, 3}, []uint8{255, 255, 1, 1, 0, 2, 2, 255, 2, 2, 3, 3, 2, 2, 3, 3, 3, 3}
	for _, test := range []struct {
		topology, dump string
		sw0            []uint8
	}{
		{"ring.topo", "dump_fts.txt", plain},
		{"ring.topo", "dump_fts-a.txt", plain},
		{"ring.topo", "dump_fts-n.txt", plain},
		{"ring.topo", "opensm-lfts.dump", plain},
		{"lmc.topo", "lmc-dump_fts.txt", lmc},
		{"lmc.topo", "lmc-opensm-lfts.dump", lmc},
	} {
		text := sample(t, test.dump)
		for _, text := range []string{text, text + text, "\ufeff" + strings.NewReplacer("\n", "\r\n\r\n", " ", "\t").Replace(text)} {
			s := topology(t, test.topology)
			warnings, err := lftdump.Read(strings.NewReader(text), test.dump, s)
			if err != nil || warnings != nil || !s.Parts.Has(snapshot.Forwarding) {
				t.Fatalf("%s: got %q and %v", test.dump, warnings, err)
			}
			if got := tableOfSw0(s).Ports; !slices.Equal(got, test.sw0) {
				t.Errorf("%s: sw0 has %v, want %v", test.dump, got, test.sw0)
			}
		}
	}
}

func TestNoCutGoesUnnoticed(t *testing.T) {
	s := topology(t, "ring.topo")
	for _, name := range []string{"dump_fts-n.txt", "opensm-lfts.dump"} {
		text := strings.TrimSpace(sample(t, name))
		for length := range len(text) {
			if warnings, err := lftdump.Read(strings.NewReader(text[:length]), name, s); err == nil && !strings.Contains(strings.Join(warnings, ""), "no table for") {
				t.Fatalf("%s, cut at %d of %d bytes, gave only %q", name, length, len(text), warnings)
			}
		}
	}
}

func TestDamagedDumps(t *testing.T) {
	const row = "0x0005 002 : (Channel Adapter portguid 0x0000000000100003: 'host1')\n"
	for _, test := range []struct {
		old, new string
		err      error // nil for a warning
		message  string
	}{
		{"", "", nil, `there is no table for "sw`},
		{"Unicast", "$ ibroute 2\nUnicast", nil, `dump:1: skipped "$ ibroute 2"`},
		{"0x0000000000100003", "0x0000000000100f03", nil, "dump:8: LID 5 belongs to port 0x0000000000100f03"},
		{"0x0000000000100003", "0x0000000000100005", lftdump.ErrMismatch, "has LID 5 here and 8 there"},
		{"Lid 2", "Lid 3", lftdump.ErrMismatch, "dump:1: "},
		{" guid 0x0000000000200000", " guid 0x0000000000300000", lftdump.ErrMismatch, "none of its 1 switches"},
		{row, "", lftdump.ErrCutShort, "dump:13: cut short: the table that starts at line 1 has 9 rows, not 10"},
		{row, row + row, lftdump.ErrMalformed, "dump:9: "},
		{row, "ibwarn: [7] mad_rpc: _do_madrpc failed\n", lftdump.ErrMalformed, "dump:8: "},
		{"Unicast", "SubnGet() failed on switch 'sw0'\nUnicast", lftdump.ErrMalformed, "failed to read"},
		{"0x0005 002", "0x0005 256", lftdump.ErrMalformed, "dump:8: "},
		{"0x0-0xa", "0x0-0x9", lftdump.ErrMalformed, "LID 10 is in a table that ends at 9"},
		{"0x0-0xa", "0x0-0xc000", lftdump.ErrMalformed, "no range of unicast LIDs"},
		{"0x0-0xa", "0x3-0xa", lftdump.ErrCutShort, "without a range"},
		{"Unicast lids", "Multicast mlids", lftdump.ErrMalformed, "without -M"},
		{"Unicast lids", "lids", lftdump.ErrMalformed, "dump:4: "},
		{"dumped", "dumped\nUnicast lids [0-1] of switch Lid 2 guid 0x200000\n1 lids dumped", lftdump.ErrMalformed, "differs from an earlier one"},
		{"dumped", "dumped\nUnicast lids [0-1] of switch Lid 3 guid 0x200001\n1 lids dumped", nil, "ends at LID 1, but the topology has LIDs up to 10"},
		{"dumped", "dumped\nUnicast lids [0-1] of switch Lid 3 guid 0x300001\n1 lids dumped", nil, "dump:15: skipped the table of switch"},
	} {
		s := topology(t, "ring.topo")
		warnings, err := lftdump.Read(strings.NewReader(strings.Replace(sample(t, "ibroute.txt"), test.old, test.new, 1)), "dump", s)
		if err != nil {
			warnings = []string{err.Error()}
		}
		if !errors.Is(err, test.err) || !strings.Contains(strings.Join(warnings, "\n"), test.message) {
			t.Errorf("with %q for %q: got %q, want %v and %q", test.new, test.old, warnings, test.err, test.message)
		}
		if (tableOfSw0(s) == nil) != (err != nil) {
			t.Errorf("with %q for %q: the error is %v, and the table %v", test.new, test.old, err, tableOfSw0(s))
		}
	}
}

func TestATopologyNeedsLIDs(t *testing.T) {
	s := topology(t, "ring.topo")
	for p := range s.EndPorts() {
		p.LID = 0
	}
	if _, err := lftdump.Read(strings.NewReader(sample(t, "dump_fts.txt")), "dump", s); !errors.Is(err, lftdump.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestTheLIDThatTheCToolsLeaveOutIsUnread(t *testing.T) {
	s := topology(t, "ring.topo")
	text := strings.ReplaceAll(sample(t, "dump_fts.txt"), "0x0-0xa", "0x0-0x40")
	if warnings, err := lftdump.Read(strings.NewReader(text), "dump", s); err != nil || len(warnings) != 1 {
		t.Fatalf("got %q and %v", warnings, err)
	}
	for lid, want := range map[mad.LID]bool{63: true, 64: false, 65: true} {
		if _, read := tableOfSw0(s).Lookup(lid); read != want {
			t.Errorf("the entry of LID %d is read: %v", lid, read)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const switches, lids = 100, 2500
	s := new(snapshot.Snapshot)
	var dump strings.Builder
	for guid := range mad.GUID(switches) {
		s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: 36, NodeGUID: guid}, "").Ports[0].LID = 1
		fmt.Fprintf(&dump, "Unicast lids [0-%d] of switch Lid 1 guid %v ('leaf'):\n", lids, guid)
		for lid := 1; lid <= lids; lid++ {
			fmt.Fprintf(&dump, "0x%04x %03d # Channel Adapter portguid 0x%016x: 'node%05d'\n", lid, lid%36, 0x100000+lid, lid)
		}
		fmt.Fprintln(&dump, lids, "lids dumped")
	}
	b.SetBytes(int64(dump.Len()))
	for b.Loop() {
		if _, err := lftdump.Read(strings.NewReader(dump.String()), "dump", s); err != nil {
			b.Fatal(err)
		}
	}
}
