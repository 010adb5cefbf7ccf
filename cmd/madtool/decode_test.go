package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

// captureOf writes a pcap file of InfiniBand packets from LID 1 to LID 2, less its last cut bytes.
func captureOf(t *testing.T, cut int, mads ...[]byte) string {
	t.Helper()
	file := []byte("\xa1\xb2\xc3\xd4\x00\x02\x00\x04........\x00\x00\xff\xff\x00\x00\x00\xf7")
	for _, m := range mads {
		packet := append([]byte("\x00\x02\x00\x02\x00\x48\x00\x01\x64\x00\xff\xff\x00\x00\x00\x01........\x00\x00\x00\x01"), m...)
		for _, word := range []int{1, 2, len(packet), len(packet)} {
			file = binary.BigEndian.AppendUint32(file, uint32(word))
		}
		file = append(file, packet...)
	}
	path := filepath.Join(t.TempDir(), "test.pcap")
	if err := os.WriteFile(path, file[:len(file)-cut], 0o600); err != nil {
		t.Fatal(err)
	}
	return "'" + path + "'"
}

func capturedSMP(attr mad.AttrID, data string) []byte {
	b := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnDirected, Version: 1, Method: mad.GetResp, Status: 0x8000, ClassSpecific: 2, TID: 0xab, Attr: attr}.Put(b)
	copy(b[64:], data)
	copy(b[128:], "\x00\x01\x11\x05")
	return b
}

func capturedSegment(segment rmpp.Header) []byte {
	b := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.GetTableResp, Attr: wire.AttrPathRecord}.Put(b)
	segment.Flags |= rmpp.Active
	segment.Put(b)
	return b
}

func TestDecodePrintsEachFormat(t *testing.T) {
	path := captureOf(t, 0, []byte("junk"), capturedSMP(wire.AttrNodeDescription, "a \"b\"\x1b"))
	for format, want := range map[string]string{
		"jsonl": `"status":"0x0000","tid":"0x00000000000000ab","attribute":"NodeDescription","attribute_id":16,"modifier":0,` +
			`"rmpp_type":"","rmpp_segment":null,"rmpp_flags":[],"route":"0,1,17","return_route":"0,0,0","fields":{"description":"a \"b\"\u001b"}}` + "\n",
		"json":  `{"frame":2,"time":"1970-01-01T00:00:01.000002000Z","source":"1","destination":"2",`,
		"table": `0,1,17  description="a ""b""\x1b"` + "\n",
		"csv":   `,"0,1,17","0,0,0","description=""a """"b""""\x1b"""` + "\n",
	} {
		var tr trial
		tr.want(t.Context(), t, "decode -o "+format+" "+path, cli.ExitOK, "hold no MAD: 1\n")
		if !strings.Contains(tr.stdout.String(), want) {
			t.Errorf("%s: got\n%swant within it\n%s", format, &tr.stdout, want)
		}
	}
}

func TestDecodeHidesKeys(t *testing.T) {
	path := captureOf(t, 0, capturedSMP(wire.AttrPortInfo, "\xfe\xed\xfa\xce"))
	for _, format := range []string{"table", "csv", "json", "jsonl"} {
		for _, flag := range []string{"", "--show-keys"} {
			var tr trial
			tr.want(t.Context(), t, "decode -o "+format+" "+path+" "+flag, cli.ExitOK, "")
			if strings.Contains(tr.stdout.String(), "feedface") != (flag != "") {
				t.Errorf("%s %s: got %s", format, flag, &tr.stdout)
			}
		}
	}
}

func TestDecodeShowsOnlyWholeAttributes(t *testing.T) {
	var tr trial
	tr.want(t.Context(), t, "decode -o json "+captureOf(t, 0,
		capturedSegment(rmpp.Header{Type: rmpp.Data, Flags: rmpp.First, Segment: 1}),
		capturedSegment(rmpp.Header{Type: rmpp.Data, Flags: rmpp.First | rmpp.Last, Segment: 1, Length: 84}),
		capturedSegment(rmpp.Header{Type: rmpp.Data, Flags: rmpp.First | rmpp.Last, Segment: 1, Length: 20}),
		capturedSegment(rmpp.Header{Type: rmpp.Data, Segment: 2}),
		capturedSegment(rmpp.Header{Type: rmpp.Ack, Segment: 1}),
		capturedSMP(wire.AttrPortInfo, "")[:100],
		capturedSMP(0xfffe, ""),
	), cli.ExitOK, "")
	var got []bool
	for _, row := range tr.jsonRows(t) {
		got = append(got, row["fields"] != nil)
	}
	if want := []bool{true, true, false, false, false, false, false}; !slices.Equal(got, want) {
		t.Errorf("rows have fields: %v, want %v", got, want)
	}
}

func TestASummaryCountsARejectedConnectionAsRefused(t *testing.T) {
	var tr trial
	tr.want(t.Context(), t, "decode --summary -o json ../../capture/testdata/cm-userspace-active.pcap", cli.ExitOK, "")
	if want := `"attribute":"CMRequest","requests":2,"retries":0,"answered":2,"refused":1,`; !strings.Contains(tr.stdout.String(), want) {
		t.Errorf("got\n%swant within it\n%s", &tr.stdout, want)
	}
}

func TestASummaryOfACutFileIsPartial(t *testing.T) {
	var tr trial
	smp := capturedSMP(wire.AttrNodeInfo, "")
	tr.want(t.Context(), t, "decode --summary -o json "+captureOf(t, 9, smp, smp), cli.ExitPartial, "incomplete")
	if rows := tr.jsonRows(t); len(rows) != 1 || rows[0]["unasked"] != 1.0 {
		t.Errorf("got %v", rows)
	}
}

func TestDecodeGivesWhatACutFileHolds(t *testing.T) {
	smp := capturedSMP(wire.AttrNodeInfo, "")
	for _, flag := range []string{"", "--transactions"} {
		var tr trial
		tr.want(t.Context(), t, "decode -o json "+captureOf(t, 9, smp, smp)+" "+flag, cli.ExitPartial, "test.pcap: at byte 324: the capture is cut off")
		if flag == "" && len(tr.jsonRows(t)) != 1 {
			t.Errorf("got %s, want one row", &tr.stdout)
		}
	}
	new(trial).want(t.Context(), t, "decode "+captureOf(t, 9, smp), cli.ExitPartial, "cut off")
	new(trial).want(t.Context(), t, "decode main.go", cli.ExitFailed, "main.go: not a capture")
}

func TestDecodeStopsWaitingForAnIdleInput(t *testing.T) {
	idle, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := cli.New(io.Discard, io.Discard)
	root := rootCommand(a)
	root.SetIn(idle)
	root.SetArgs([]string{"decode", "-"})
	if err := root.ExecuteContext(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
