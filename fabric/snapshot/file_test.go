package snapshot_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

const headSize = 14 // the signature and the version

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sample is what testdata/version1.snap holds. It must not change: a later field gets a sample of its own.
func sample() *snapshot.Snapshot {
	start := time.Unix(1_800_000_000, 123)
	s := &snapshot.Snapshot{
		Start: start, End: start.Add(3 * time.Second), Source: snapshot.FromNodes, Simulated: true,
		Parts: snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys | snapshot.Registers,
	}
	host := s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 2, NodeGUID: 0xa0, PortGUID: 0xa1, LocalPort: 1, VendorID: 0x2c9}, "gpu01 \xff\x1b[2J")
	leaf := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: 3, NodeGUID: 0xb0, PortGUID: 0xb0, LocalPort: 2}, "MF0;leaf")
	leaf.MappedName, leaf.EnhancedPort0, leaf.Switch = "leaf01", true, &wire.SwitchInfo{LinearFDBCap: 49152, LinearFDBTop: 69}
	leaf.Forwarding = &snapshot.Table{Ports: append([]uint8{255, 0, 200, 2, 2}, make([]uint8, 65)...), Unread: []bool{false, true}}
	leaf.Registers = []snapshot.Register{{ID: 0x9020, Index: 1 << 31, Data: []byte{1, 2}}, {ID: 0x900a}, {Data: []byte{}}}

	own, near, far := &leaf.Ports[0], &host.Ports[1], &leaf.Ports[2]
	own.LID, own.State, own.Path, own.PKeys = 1, mad.PortActive, qp0.Path{}.Then(1), []mad.PKey{}
	near.Peer, far.Peer, near.LID, near.LMC = far, near, 4, 1
	near.State, near.Rate, near.Supported = mad.PortArmed, wire.LinkRate{Width: wire.Width2x, Speed: wire.HDR}, wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}
	near.Info, near.Mellanox = &wire.PortInfo{BaseLID: 4, LMC: 1, State: mad.PortArmed, LinkSpeedExtEnabled: 7}, &wire.MellanoxPortInfo{LinkSpeedActive: 1}
	near.PKeys, near.Registers = []mad.PKey{0xffff, 0, 0x0012}, []snapshot.Register{{ID: 0x5014, Data: []byte("QSFP")}}
	near.Counters, near.Earlier = &pm.Counters{Time: s.End}, &pm.Counters{Time: start}
	for counter := range pm.QP1Dropped + 1 {
		near.Counters.Set(counter, 4*uint64(counter), false)
	}
	near.Counters.Set(pm.XmitBytes, math.MaxUint64, true)
	near.Counters.Set(pm.LinkDowned, 255, true)
	near.Earlier.Set(pm.RcvBytes, 1<<50, false)
	leaf.Ports[1].State, leaf.Ports[1].Info = mad.PortDown, &wire.PortInfo{State: mad.PortDown, PhysState: wire.PhysDisabled}

	s.Origin, s.Around = near, []*snapshot.Port{near}
	s.Absent, s.Elsewhere = []string{"gpu09"}, []string{"gpu02 \xff", ""}
	s.Managers = []snapshot.Manager{{Port: near, Info: &wire.SMInfo{GUID: 0xa1, Priority: 14, State: wire.SMMaster}}, {Port: own}}
	s.Gaps = []snapshot.Gap{
		{Port: own, Missing: snapshot.ItemManager, Err: fmt.Errorf("ask \xfe: %w", mad.ErrTimeout)},
		{Port: own, Missing: snapshot.ItemForwarding, Err: fmt.Errorf("block 1: %w", mad.StatusInvalidValue)},
		{Port: far, Missing: snapshot.ItemCounters, Err: errors.Join(mad.ErrMalformed, errors.ErrUnsupported)},
		{Port: &leaf.Ports[3], Missing: snapshot.ItemNeighbour, Err: snapshot.ErrDuplicateGUID},
	}
	return s
}

// sampleWithDetails adds what came after testdata/version1.snap.
func sampleWithDetails() *snapshot.Snapshot {
	s := sample()
	s.Parts |= snapshot.Details
	s.Origin.Extended = &wire.PortInfoExtended{CapabilityMask: 1, FECModeActive: 4}
	for i, counter := range pm.DetailCounters() {
		s.Origin.Counters.Set(counter, uint64(i), i == 3)
	}
	return s
}

func wantSame(t *testing.T, want, got *snapshot.Snapshot) {
	t.Helper()
	describe := func(err error) string {
		status, _ := errors.AsType[mad.Status](err)
		return fmt.Sprint(err, uint16(status), errors.Is(err, mad.ErrTimeout), errors.Is(err, mad.ErrMalformed),
			errors.Is(err, errors.ErrUnsupported), errors.Is(err, snapshot.ErrDuplicateGUID))
	}
	isCause := func(p cmp.Path) bool { return p.Last().String() == ".Err" }
	sameCause := cmp.FilterPath(isCause, cmp.Transformer("describe", describe))
	if diff := cmp.Diff(want, got, sameCause, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("the snapshot differs (-want +got):\n%s", diff)
	}
}

func written(t testing.TB, s *snapshot.Snapshot) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := snapshot.Write(&file, s); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func unpack(file []byte) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(file[headSize:])))))
}

func pack(records ...[]byte) []byte {
	file := bytes.NewBufferString("\x89MADSNAP\r\n\x1a\n\x00\x01")
	w := must(gzip.NewWriterLevel(file, gzip.HuffmanOnly))
	must(w.Write(slices.Concat(records...)))
	must(0, w.Close())
	return file.Bytes()
}

func message(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(fields...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func header() []byte { return message(1, message(3, []byte("nodes"))) }

// adapter is the record of a node with one port, which has the given fields.
func adapter(guid mad.GUID, portFields ...[]byte) []byte {
	info, raw := wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: guid}, make([]byte, 40)
	info.Put(raw)
	return message(2, message(1, raw), message(7, portFields...))
}

func TestAFileGivesBackItsSnapshot(t *testing.T) {
	wantSame(t, sample(), must(snapshot.Read(iotest.OneByteReader(bytes.NewReader(written(t, sample()))))))
	wantSame(t, sampleWithDetails(), must(snapshot.Read(bytes.NewReader(written(t, sampleWithDetails())))))
	for _, around := range [][]*snapshot.Port{nil, {}} {
		s := sample()
		s.Around, s.Origin, s.Start, s.End = around, nil, time.Time{}, time.Time{}
		wantSame(t, s, must(snapshot.Read(bytes.NewReader(written(t, s)))))
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	wantSame(t, sample(), must(snapshot.ReadFile("testdata/version1.snap")))
}

// A field that is added to the model and not to the file would be lost without a word.
func TestTheSampleUsesEveryField(t *testing.T) {
	s := sampleWithDetails()
	leaf, near := s.Nodes[1], s.Origin
	for _, examples := range [][]any{{s}, {leaf}, {near, &leaf.Ports[0]}, {leaf.Forwarding}, {&leaf.Registers[0]}, {&s.Managers[0]}, {&s.Gaps[0]}} {
		for field := range reflect.TypeOf(examples[0]).Elem().Fields() {
			if !slices.ContainsFunc(examples, func(e any) bool { return !reflect.ValueOf(e).Elem().FieldByIndex(field.Index).IsZero() }) {
				t.Errorf("no test saves %s of %T", field.Name, examples[0])
			}
		}
	}
}

func TestKeysAreNeverSaved(t *testing.T) {
	const key = 0x5ec2e75ec2e75ec2
	s := sample()
	s.Origin.Info.MKey, s.Managers[0].Info.SMKey = key, key
	s.Origin.Info.GIDPrefix = key + 1
	unpacked := unpack(written(t, s))
	if !bytes.Contains(unpacked, binary.BigEndian.AppendUint64(nil, key+1)) {
		t.Fatal("the search does not find the field beside the key")
	}
	if bytes.Contains(unpacked, binary.BigEndian.AppendUint64(nil, key)) || !bytes.Equal(bytes.Replace(unpacked,
		binary.BigEndian.AppendUint64(nil, key+1), make([]byte, 8), 1), unpack(written(t, sample()))) {
		t.Error("the file depends on a key")
	}
	if s.Origin.Info.MKey != key {
		t.Error("Write changed its snapshot")
	}
}

func TestLaterAdditionsAreSkipped(t *testing.T) {
	fixed := protowire.AppendFixed64(protowire.AppendTag(nil, 90, protowire.Fixed64Type), 7)
	counters := message(13, varint(3+256, 8), varint(200, 5), varint(2, 200), varint(12, 9), fixed)
	s := must(snapshot.Read(bytes.NewReader(pack(
		message(1, message(3, []byte("nodes")), varint(5, 1<<40|1<<15|2), fixed),
		message(99, []byte("anything")),
		adapter(1, message(77, []byte("anything")), counters, varint(4, 7)),
		message(4, varint(1, 1), message(2, []byte("fec")), message(4, []byte("new_cause"))),
	))))
	var want pm.Counters
	want.Set(pm.SymbolErrors, 9, false)
	if p := s.Nodes[0].Ports[1]; s.Parts != snapshot.Errors || p.LID != 7 || *p.Counters != want || s.Gaps[0].Missing != "fec" {
		t.Errorf("got parts %b, port %+v and gaps %v", s.Parts, p, s.Gaps)
	}
}

func wantRefused(t *testing.T, name string, file []byte, text string, causes ...error) {
	t.Helper()
	s, err := snapshot.Read(bytes.NewReader(file))
	if s != nil || !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want one of %q with %q", name, err, causes, text)
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	file := must(os.ReadFile("testdata/version1.snap"))
	for length := 1; length < len(file); length++ {
		wantRefused(t, fmt.Sprint("cut at ", length), file[:length], "", snapshot.ErrTruncated)
	}
	for at := range file {
		if at >= headSize+3 && at < headSize+10 {
			continue // gzip's flags, date and system, which hold no data
		}
		flipped := slices.Clone(file)
		flipped[at] ^= 1
		if s, err := snapshot.Read(bytes.NewReader(flipped)); err == nil {
			wantSame(t, sample(), s) // deflate has spare bits
			continue
		}
		wantRefused(t, fmt.Sprint("flip at ", at), flipped, "", snapshot.ErrCorrupt, snapshot.ErrTruncated, snapshot.ErrNotSnapshot, snapshot.ErrNewer)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	file := written(t, sample())
	wantRefused(t, "empty", nil, "empty", snapshot.ErrNotSnapshot)
	for _, text := range []string{"Switch 8 \"a\"\n", "# MADSNAP notes\n", "x"} {
		wantRefused(t, text, []byte(text), "", snapshot.ErrNotSnapshot)
	}
	wantRefused(t, "version 2", slices.Concat(file[:headSize-1], []byte{2}, []byte("anything")), "version 2", snapshot.ErrNewer)
	wantRefused(t, "two in one", slices.Concat(file, file), "follows", snapshot.ErrCorrupt)
	latin := must(charmap.ISO8859_1.NewDecoder().Bytes(file))
	for name, mangled := range map[string][]byte{
		"dos2unix":    bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")),
		"a terminal":  bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")),
		"seven bits":  slices.Concat([]byte{file[0] & 0x7f}, file[1:]),
		"an editor":   bytes.ToValidUTF8(file, []byte("\ufffd")),
		"Latin-1":     latin,
		"a byte mark": slices.Concat([]byte("\ufeff"), latin),
		"PowerShell":  must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(latin)),
	} {
		wantRefused(t, name, mangled, "as text", snapshot.ErrCorrupt)
	}
	broken := errors.New("broken disk")
	if _, err := snapshot.Read(io.MultiReader(bytes.NewReader(file[:100]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

func TestUnsoundContentIsRefused(t *testing.T) {
	const second = 1<<8 | 1
	for text, records := range map[string][][]byte{
		"header must come first": {adapter(1)},
		"and only there":         {header(), adapter(1), header()},
		"no nodes":               {header()},
		"source":                 {message(1), adapter(1)},
		"two nodes":              {header(), adapter(1), adapter(1)},
		"GUID is 0":              {header(), adapter(0)},
		"0 of its node's 1":      {header(), message(2, adapter(1)[2:44])},
		"does not hold":          {header(), adapter(1, varint(1, second))},
		"port 1 of node 0: its":  {header(), adapter(1, varint(1, second)), adapter(2)},
		"leads back":             {header(), adapter(1, varint(1, 1))},
		"port 0 of node 0":       {header(), adapter(1, varint(1, 0))},
		"LID 49152":              {header(), adapter(1, varint(4, 0xc000))},
		"LMC 8":                  {header(), adapter(1, varint(5, 8))},
		"no valid number":        {header(), adapter(1, varint(4, 1<<16))},
		"no bytes":               {header(), adapter(1, varint(10, 1))},
		"PortInfo takes":         {header(), adapter(1, message(10, make([]byte, 63)))},
		"P_Key table":            {header(), adapter(1, message(12, []byte{1}))},
		"directed route":         {header(), adapter(1, message(15, []byte("0,255")))},
		"no last one":            {header(), adapter(1, message(14))},
		"manager 0":              {header(), adapter(1), message(3)},
		"gap 0":                  {header(), adapter(1), message(4)},
		"read around":            {header(), adapter(1), message(5)},
		"no earlier record":      {header(), adapter(1), message(4, varint(1, second))},
		"type and length":        {header(), protowire.AppendVarint([]byte{2<<3 | 2}, 1<<40)},
	} {
		wantRefused(t, text, pack(records...), text, snapshot.ErrCorrupt)
	}
	many := [][]byte{header()}
	for guid := range mad.GUID(mad.MaxUnicastLID) + 1 {
		many = append(many, adapter(guid+1))
	}
	wantRefused(t, "too many nodes", pack(many...), "49151 nodes", snapshot.ErrTooLarge)
}

func TestAnUnsoundSnapshotIsNotWritten(t *testing.T) {
	for text, spoil := range map[string]func(*snapshot.Snapshot){
		"leads back":   func(s *snapshot.Snapshot) { s.Origin.Peer.Peer = nil },
		"AddNode":      func(s *snapshot.Snapshot) { s.Nodes[1].Index = 0 },
		"marks for 1":  func(s *snapshot.Snapshot) { s.Nodes[1].Forwarding.Unread = []bool{true} },
		"and is none":  func(s *snapshot.Snapshot) { s.Nodes[0].Forwarding = new(snapshot.Table) },
		"origin":       func(s *snapshot.Snapshot) { s.Origin = sample().Origin },
		"or its cause": func(s *snapshot.Snapshot) { s.Gaps[0].Err = nil },
	} {
		s := sample()
		spoil(s)
		var file bytes.Buffer
		if err := snapshot.Write(&file, s); err == nil || !strings.Contains(err.Error(), text) || file.Len() > 0 {
			t.Errorf("%s: wrote %d bytes, and got %v", text, file.Len(), err)
		}
	}
}
