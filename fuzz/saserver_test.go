package fuzz

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/sa"
)

const (
	saDataOffset         = 56
	unknownLID           = 99
	saLimit              = 2000
	smKey        mad.Key = 0x5ec2e75ec2e75ec2
	mKey         mad.Key = 0x0b5c02e0b5c02e01
)

var saAttributes = slices.DeleteFunc(wire.All(), func(d wire.Descriptor) bool { return d.Class != mad.ClassSA && d.Class != 0 })

// A subnet has ports with several LIDs, limited members of partitions, and keys to keep.
type subnet []sa.EndPort

func newSubnet() subnet {
	var s subnet
	for i, lid := range []mad.LID{1, 2, 3, 4, 6} {
		port := sa.EndPort{Prefix: mad.DefaultGIDPrefix, LMC: uint8(i / 3), MTU: wire.MTU4096, Rate: wire.Rate100G}
		port.PKeys = [][]mad.PKey{{0xffff}, {0x7fff, 0x0005}, {0x7fff, 0x8005}}[i%3]
		port.Node.LID, port.Node.NodeGUID, port.Node.PortGUID = lid, mad.GUID(lid), mad.GUID(lid)
		s = append(s, port)
	}
	return s
}

func (s subnet) EndPorts() []sa.EndPort { return s }

func (subnet) Route(from, to mad.LID) (sa.Route, bool) {
	return sa.Route{MTU: wire.MTU2048, Rate: wire.Rate100G, Lifetime: 3}, from != 3 || to != 6
}

func (subnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	d, _ := wire.Lookup(mad.ClassSA, attr)
	record := d.New()
	switch r := record.(type) {
	case *wire.PortInfoRecord:
		r.LID, r.MKey, r.CapabilityMask = lid, mKey, wire.CapMask(lid)
	case *wire.LinkRecord:
		r.FromLID, r.ToLID = lid, lid+1
	case *wire.SMInfoRecord:
		r.LID, r.SMKey = lid, smKey
	}
	yield(record)
	return nil
}

// FuzzSAServer wants one well-formed answer to each request, or a silence that has a reason.
func FuzzSAServer(f *testing.F) {
	addScripts(f, 128)
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			s, link := newScript(input), newLink()
			service := newService(link, mad.Config{})
			defer func() { must(t, service.Close()) }()
			server, err := sa.NewServer(service, sa.ServerConfig{SMKey: smKey, MaxAnswerBytes: saLimit})
			must(t, err)
			defer server.Close()
			published := !s.oneIn(32)
			if published {
				server.Publish(newSubnet())
			}
			for tid := mad.TID(1); s.more(); tid++ {
				from, request := mad.Addr{LID: choose[mad.LID](s, 1, 1, 1, 2, 3, 5, 6, unknownLID), QP: 1}, newQuery(s, tid)
				link.deliver(mad.Packet{Addr: from, Data: request})
				if answer := receiveAnswer(t, link, from); published && from.LID != unknownLID {
					checkAnswer(t, request, answer)
				} else if answer != nil {
					if h, _ := saHeaders(t, answer); h.Status == 0 || h.Status == mad.StatusBusy {
						t.Fatalf("an SA that cannot answer sent %+v", h)
					}
				}
				if held := service.Pool().Held(); len(held) != 0 {
					t.Fatalf("buffers held after the answer: %v", held)
				}
			}
		})
	})
}

// newQuery mostly names a few fields, with values that the subnet has.
func newQuery(s *script, tid mad.TID) []byte {
	d, _ := wire.Lookup(mad.ClassSA, wire.AttrPathRecord)
	if s.oneIn(2) {
		d = choose(s, saAttributes...)
	}
	h := mad.Header{Class: mad.ClassSA, Version: 2, TID: tid, Attr: d.ID, Modifier: choose(s, 0, 0, sa.MatchCapabilities)}
	if h.Method = choose(s, mad.GetTable, mad.Get); s.oneIn(8) {
		h.Method = choose(s, mad.Set, mad.Delete, mad.GetMulti, mad.GetTraceTable, mad.Method(s.byte()))
	}
	request, header := make([]byte, mad.Size), wire.SAHeader{SMKey: choose(s, 0, 0, 0, 0, smKey, smKey, smKey, 9)}
	if s.oneIn(16) {
		header.ComponentMask = wire.Mask(binary.BigEndian.Uint64(s.bytes(8)))
		copy(request[saDataOffset:], s.bytes(min(d.Size, 64)))
	}
	for range s.below(5) {
		field, n := choose(s, d.New().Fields()...), s.below(8)
		for _, text := range []string{fmt.Sprintf("%#x", n), fmt.Sprint(n), fmt.Sprint("fe80::", n)} {
			if d.Size <= mad.Size-saDataOffset && field.Parse(request[saDataOffset:], text) == nil {
				header.ComponentMask |= field.Mask
				break
			}
		}
	}
	h.Put(request)
	header.Put(request[wire.SAHeaderOffset:])
	s.damage(request[16:mad.HeaderSize])
	s.damage(request[rmppHeaderEnd:])
	return request
}

// receiveAnswer returns the one message that the service sends, or nil.
func receiveAnswer(t *testing.T, link *link, to mad.Addr) []byte {
	sent := link.take()
	if len(sent) == 0 {
		return nil
	}
	if len(sent) > 1 || sent[0].Addr != to {
		t.Fatalf("%d packets, the first to %v, answer %v", len(sent), sent[0].Addr, to)
	}
	if !rmpp.IsActive(sent[0].Data) {
		return sent[0].Data
	}
	var in rmpp.Receiver
	var answer bytes.Buffer
	in.Start(sent[0].Data, &answer, rmpp.Config{}, time.Now())
	for ack := make([]byte, mad.Size); in.Next(ack); {
		link.deliver(mad.Packet{Addr: to, Data: ack})
		for _, p := range link.take() {
			in.Handle(p.Data, time.Now())
		}
	}
	if !in.Done() || in.Err() != nil {
		t.Fatalf("the answer broke off after %d bytes: %v", answer.Len(), in.Err())
	}
	return answer.Bytes()
}

func saHeaders(t *testing.T, message []byte) (mad.Header, wire.SAHeader) {
	h, err := mad.ParseHeader(message)
	must(t, err)
	var class wire.SAHeader
	must(t, class.Decode(message[wire.SAHeaderOffset:]))
	return h, class
}

func checkAnswer(t *testing.T, request, answer []byte) {
	asked, query := saHeaders(t, request)
	if answer == nil {
		wrongKey := query.SMKey != 0 && query.SMKey != smKey
		if !wrongKey && !asked.IsResponse() && asked.Method != mad.Send && asked.Method != mad.Trap {
			t.Fatalf("no answer to %+v", asked)
		}
		return
	}
	h, class := saHeaders(t, answer)
	if asked.IsResponse() || h.Class != asked.Class || h.TID != asked.TID || h.Method != asked.Method.Response() || len(answer) > saLimit {
		t.Fatalf("%+v was answered by %+v, in %d bytes", asked, h, len(answer))
	}
	if h.Status == mad.StatusBusy {
		t.Fatalf("%+v was answered BUSY, which Linux takes as final", asked)
	}
	if h.Status != 0 {
		return
	}
	for _, key := range []mad.Key{smKey, mKey} {
		secret := binary.BigEndian.AppendUint64(nil, uint64(key))
		if query.SMKey != smKey && bytes.Contains(answer, secret) && !bytes.Contains(request, secret) {
			t.Fatalf("an untrusted %+v learned a key", asked)
		}
	}
	d, known := wire.Lookup(mad.ClassSA, h.Attr)
	data, stride := answer[saDataOffset:], int(class.AttributeOffset)*8
	if !rmpp.IsActive(answer) {
		data = data[:min(len(data), stride)]
	}
	switch {
	case !known, query.SMKey != 0 && query.SMKey != smKey, asked.Method == mad.GetTable && !rmpp.IsActive(answer):
		t.Fatalf("%+v succeeded as %+v", asked, h)
	case len(data) == 0 && asked.Method != mad.Get:
		return
	case stride != wire.Stride(d.Size) || len(data)%stride != 0:
		t.Fatalf("%d bytes of %s have stride %d", len(data), d.Name, stride)
	}
	if asked.Method == mad.GetTable && h.Attr != wire.AttrPathRecord && asked.Modifier == 0 {
		for record := range slices.Chunk(data, stride) {
			checkMatch(t, d, query.ComponentMask, request[saDataOffset:], record)
		}
	}
}

func checkMatch(t *testing.T, d wire.Descriptor, mask wire.Mask, want, record []byte) {
	for _, field := range d.New().Fields() {
		// A port answers to any of its LIDs with the first.
		if field.Mask&mask != 0 && field.Len == 0 && !strings.HasSuffix(field.Name, "lid") && field.Compare(want, record) != 0 {
			t.Fatalf("%s has %s %s, want %s", d.Name, field.Name, field.AppendText(nil, record), field.AppendText(nil, want))
		}
	}
}
