package fuzz

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

// FuzzDecoders reads the input as each header, and as the attribute that kind selects.
// The seeds in testdata are MADs captured from Linux.
func FuzzDecoders(f *testing.F) {
	all := wire.All()
	for kind, d := range all {
		f.Add(uint16(kind), numbered(d.Size))
		f.Add(uint16(kind), bytes.Repeat([]byte{0xff}, ibsimwire.FrameSize))
		f.Add(uint16(kind), numbered(d.Size-1))
	}
	notice := slices.IndexFunc(all, func(d wire.Descriptor) bool { return d.Name == "Notice" })
	for _, trap := range []wire.TrapNumber{64, 128, 129, 144, 145} {
		f.Add(uint16(notice), encode(&wire.Notice{IsGeneric: true, Trap: trap, Data: [54]byte(numbered(54))}))
	}
	f.Add(uint16(0), ibsimwire.Control{Type: ibsimwire.Connect, Data: ibsimwire.Hello{ID: 7, Node: "host"}.Data()}.Bytes())

	f.Fuzz(func(t *testing.T, kind uint16, input []byte) {
		checkAttribute(t, all[int(kind)%len(all)], input)
		checkMAD(t, input)
		checkRMPPHeader(t, input)
		checkControl(t, input)
		checkFrame(t, input)
	})
}

func encode(a wire.Attribute) []byte {
	b := make([]byte, a.Size())
	a.Put(b)
	return b
}

func checkAttribute(t *testing.T, d wire.Descriptor, input []byte) {
	first, second := d.New(), d.New()
	err := first.Decode(input)
	if len(input) < d.Size {
		if !errors.Is(err, mad.ErrMalformed) || !reflect.DeepEqual(first, second) {
			t.Fatalf("%s from %d bytes: got %+v and %v", d.Name, len(input), first, err)
		}
		return
	}
	must(t, err)
	encoded, dirty := encode(first), bytes.Repeat([]byte{0xff}, d.Size+1)
	if first.Put(dirty); !bytes.Equal(dirty, append(slices.Clone(encoded), 0xff)) {
		t.Fatalf("%s: Put does not write exactly its size: %x", d.Name, dirty)
	}
	if must(t, second.Decode(encoded)); !reflect.DeepEqual(first, second) {
		t.Fatalf("%s: %+v came back as %+v", d.Name, first, second)
	}
	checkFields(t, first.Fields(), input, encoded)
	if notice, ok := first.(*wire.Notice); ok {
		if details := notice.Details(); details != nil {
			rebuilt := *notice
			rebuilt.SetDetails(details)
			checkFields(t, details.Fields(), notice.Data[:], rebuilt.Data[:])
		}
	}
}

// checkFields wants each field of input unchanged by the codec, and by a trip through its text.
func checkFields(t *testing.T, fields []wire.Field, input, encoded []byte) {
	parsed := make([]byte, len(encoded))
	for _, field := range fields {
		must(t, field.Parse(parsed, string(field.AppendText(nil, input))))
	}
	for _, field := range fields {
		if field.Compare(input, encoded) != 0 || field.Compare(input, parsed) != 0 {
			t.Fatalf("%s is %q, but %q once encoded and %q once parsed", field.Name,
				field.AppendText(nil, input), field.AppendText(nil, encoded), field.AppendText(nil, parsed))
		}
	}
}

func checkMAD(t *testing.T, input []byte) {
	h, err := mad.ParseHeader(input)
	if len(input) < mad.HeaderSize || input[0] != 1 {
		if !errors.Is(err, mad.ErrMalformed) {
			t.Fatalf("a bad header gave %v", err)
		}
		return
	}
	must(t, err)
	got, want := make([]byte, mad.HeaderSize), slices.Clone(input[:mad.HeaderSize])
	clear(want[18:20]) // reserved
	if h.Put(got); !bytes.Equal(got, want) {
		t.Fatalf("header %x came back as %x", want, got)
	}
	if d, ok := wire.Lookup(h.Class, h.Attr); ok {
		checkAttribute(t, d, input[min(len(input), h.Class.DataOffset()):])
	}
}

func checkRMPPHeader(t *testing.T, input []byte) {
	h, packet := rmpp.ParseHeader(input), make([]byte, mad.Size)
	if h.Put(packet); rmpp.ParseHeader(packet) != h {
		t.Fatalf("%+v came back as %+v", h, rmpp.ParseHeader(packet))
	}
	if status := rmpp.Violation(input); status != 0 && len(input) >= mad.Size && rmpp.IsActive(input) {
		if rmpp.Refuse(packet, input, status); rmpp.Violation(packet) != 0 || rmpp.ParseHeader(packet).Status != status {
			t.Fatalf("the refusal with %v is %x", status, packet)
		}
	}
}

func checkControl(t *testing.T, input []byte) {
	c, err := ibsimwire.ParseControl(input)
	if err != nil {
		return
	}
	if again, err := ibsimwire.ParseControl(c.Bytes()); err != nil || again != c {
		t.Fatalf("%+v came back as %+v and %v", c, again, err)
	}
	hello := c.Data.Hello()
	again := hello.Data().Hello()
	if hello.Node = hello.Node[:min(len(hello.Node), ibsimwire.MaxNodeName)]; again != hello {
		t.Fatalf("%+v came back as %+v", hello, again)
	}
}

func checkFrame(t *testing.T, input []byte) {
	var frame ibsimwire.Frame
	copy(frame[:], input)
	envelope, payload := frame.Envelope(), slices.Clone(frame.MAD())
	frame.SetEnvelope(envelope)
	if envelope.Length < 0 || envelope.Length > mad.Size || frame.Envelope() != envelope || !bytes.Equal(frame.MAD(), payload) {
		t.Fatalf("%+v came back as %+v, or changed its MAD", envelope, frame.Envelope())
	}
}
