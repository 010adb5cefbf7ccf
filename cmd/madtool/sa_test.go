package main

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestBlocksAndGroupsHoldTheirFiltersAgainstADeafSA(t *testing.T) {
	for _, query := range []string{
		"lft -w lid=2", "lft -w lid=2 -w dlid=5", "guids -w lid=3", "sl2vl -w lid=2 -w in_port=1 -w out_port=3",
		"vlarb -w lid=2 -w port=1 -w block=3", "pkeys -w lid=2 -w port=1",
	} {
		var honest trial
		deaf := trial{sent: func(request []byte) { clear(request[maskOffset:dataOffset]) }}
		for _, tr := range []*trial{&honest, &deaf} {
			tr.want(t.Context(), t, "--sim fattree:4,2 --sm-key 1 -o json sa "+query, cli.ExitOK, "")
		}
		if len(honest.jsonRows(t)) == 0 || deaf.stdout.String() != honest.stdout.String() {
			t.Errorf("%s: %d rows, but %d from an SA that filters", query, len(deaf.jsonRows(t)), len(honest.jsonRows(t)))
		}
	}
	for where, rows := range map[string]int{"mlid=0xc001": 0, "mtu_selector=greater -w mtu=256": 1, "mtu_selector=less -w mtu=512": 0} {
		deaf := trial{sent: func(request []byte) { clear(request[maskOffset:dataOffset]) }}
		deaf.want(t.Context(), t, "--sim fattree:4,2 -o json sa groups -w "+where, cli.ExitOK, "")
		if got := len(deaf.jsonRows(t)); got != rows {
			t.Errorf("groups with %s: got %d rows, want %d", where, got, rows)
		}
	}
}

func TestPathsFromAnSAThatDemandsNumbPath(t *testing.T) {
	for _, ends := range []string{"", "1", "node00000 node00007", "-w dlid=3"} {
		var lenient trial
		strict := trial{sent: func(request []byte) {
			mask := wire.Mask(binary.BigEndian.Uint64(request[maskOffset:]))
			if isAbout(request, wire.AttrPathRecord) && segmentNumber(request) == 0 && mask&wire.Path.NumbPath.Mask() == 0 {
				request[3] = byte(mad.Delete) // which no SA allows for a path
			}
		}}
		for _, tr := range []*trial{&lenient, &strict} {
			tr.want(t.Context(), t, "--sim fattree:4,2 -o json sa paths "+ends, cli.ExitOK, "")
		}
		if len(strict.jsonRows(t)) == 0 || strict.stdout.String() != lenient.stdout.String() {
			t.Errorf("%q: %d rows, want %d", ends, len(strict.jsonRows(t)), len(lenient.jsonRows(t)))
		}
	}
}

func TestPKeyBlocksInEitherByteOrder(t *testing.T) {
	for _, block := range []string{"\x00\x03", "\x03\x00"} {
		tr := trial{received: func(p []byte) bool {
			if isAbout(p, wire.AttrPKeyTableRecord) && segmentNumber(p) == 1 {
				copy(p[dataOffset+2:], block)
			}
			return true
		}}
		tr.want(t.Context(), t, "--sim fattree:4,2 --sm-key 1 -o json sa pkeys --entries", cli.ExitOK, "")
		if row := tr.jsonRows(t)[0]; row["block"] != 3.0 || row["index"] != 96.0 {
			t.Errorf("block %q: got %v", block, row)
		}
	}
}

func TestMulticastRoutesNameTheirPorts(t *testing.T) {
	// Every SA has LinearFTRecords, which are as long, so one of those is made over.
	swap := func(p []byte, from, to mad.AttrID) bool {
		is := isAbout(p, from)
		if is {
			binary.BigEndian.PutUint16(p[16:], uint16(to))
		}
		return is
	}
	tr := trial{
		sent: func(p []byte) { swap(p, wire.AttrMulticastFTRecord, wire.AttrLinearFTRecord) },
		received: func(p []byte) bool {
			if swap(p, wire.AttrLinearFTRecord, wire.AttrMulticastFTRecord) {
				r := wire.MulticastFTRecord{LID: 2, Position: 15, Block: 1}
				r.PortMasks[2] = 0x4003
				r.Put(p[dataOffset:])
			}
			return true
		},
	}
	tr.want(t.Context(), t, "--sim fattree:4,2 -o json sa mft -w lid=2 -w ports=254", cli.ExitOK, "")
	if rows := tr.jsonRows(t); len(rows) != 1 || fmt.Sprint(rows[0]["mlid"], rows[0]["ports"]) != "0xc022[240 241 254]" {
		t.Errorf("got %v", rows)
	}
}
