package fuzz

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

const (
	rmppHeaderEnd = 36
	rmppPayload   = mad.Size - rmppHeaderEnd
)

var rmppConfig = rmpp.Config{Window: 4, Stall: 2 * time.Second, Total: 5 * time.Second}

// A message is what an honest peer would transfer. It segments without package rmpp's sender.
type message struct{ headers, data []byte }

func newMessage(s *script) message {
	class := choose(s, mad.ClassSA, mad.ClassDevMgt, 0x30)
	m := message{headers: make([]byte, class.DataOffset())}
	mad.Header{Class: class, Version: 1, Method: mad.GetTableResp, TID: 7}.Put(m.headers)
	m.data = numbered(s.below(24)*m.segmentSize() + choose(s, 0, 1, 100, m.segmentSize()-1))
	return m
}

func (m message) segmentSize() int { return mad.Size - len(m.headers) }

func (m message) segments() uint32 {
	return uint32(max(1, (len(m.data)+m.segmentSize()-1)/m.segmentSize()))
}

func (m message) packet(h rmpp.Header, data []byte) []byte {
	packet := make([]byte, mad.Size)
	copy(packet[copy(packet, m.headers):], data)
	h.Version, h.Flags = 1, h.Flags|rmpp.Active
	h.Put(packet)
	return packet
}

func (m message) segment(n uint32) []byte {
	h, classHeader := rmpp.Header{Type: rmpp.Data, Segment: n}, len(m.headers)-rmppHeaderEnd
	data := m.data[min(len(m.data), int(n-1)*m.segmentSize()):]
	if n == 1 {
		h.Flags, h.Length = rmpp.First, uint32(len(m.data)+int(m.segments())*classHeader)
	}
	if n == m.segments() {
		h.Flags, h.Length = h.Flags|rmpp.Last, uint32(classHeader+len(data))
	}
	return m.packet(h, data)
}

func (m message) ending(s *script) []byte {
	return m.packet(choose(s,
		rmpp.Header{Type: rmpp.Stop, Status: rmpp.StatusNoResources},
		rmpp.Header{Type: rmpp.Abort, Status: rmpp.StatusUnspecified}), nil)
}

// An end is either side of a transfer.
type end interface {
	Done() bool
	Err() error
	Deadline() time.Time
	Expire(now time.Time)
}

// runOut leaves e without a peer, and wants it to end in time with a typed error or none.
func runOut(t *testing.T, e end, now *time.Time, drain func()) {
	latest := now.Add(rmppConfig.Stall)
	for wakes := 0; !e.Done(); wakes++ {
		if e.Deadline().After(latest) || wakes > 100 {
			t.Fatalf("still running after %d timers, %v past the stall limit", wakes, e.Deadline().Sub(latest))
		}
		*now = e.Deadline()
		e.Expire(*now)
		drain()
	}
	if _, typed := errors.AsType[*rmpp.Error](e.Err()); e.Err() != nil && !typed && !errors.Is(e.Err(), rmpp.ErrNotSegmented) {
		t.Fatalf("untyped error %v", e.Err())
	}
}

// A reception checks a receiver against what it was offered within its window.
type reception struct {
	t *testing.T
	rmpp.Receiver
	offset, room   int
	offered        map[uint32][][]byte
	written        uint32
	sawLast        bool
	acked, granted uint32
}

func (r *reception) offer(packet []byte) []byte {
	if h := rmpp.ParseHeader(packet); len(packet) == mad.Size && h.Type == rmpp.Data && h.Segment <= r.granted {
		r.offered[h.Segment] = append(r.offered[h.Segment], packet)
	}
	return packet
}

// Write wants the data of the next segment, and nothing after the last.
func (r *reception) Write(data []byte) (int, error) {
	if r.room -= len(data); r.room < 0 {
		return 0, mad.ErrLimit
	}
	r.written++
	ended := false
	found := slices.ContainsFunc(r.offered[r.written], func(packet []byte) bool {
		h := rmpp.ParseHeader(packet)
		if h.Flags&rmpp.Last != 0 {
			packet = packet[:rmppHeaderEnd+min(h.Length, rmppPayload)]
		}
		if r.written > 1 {
			packet = packet[min(r.offset, len(packet)):]
		}
		return bytes.Equal(packet, data)
	})
	for _, packet := range r.offered[r.written] {
		ended = ended || rmpp.ParseHeader(packet).Flags&rmpp.Last != 0
	}
	if !found || r.Done() {
		r.t.Fatalf("segment %d was delivered as %x, which was not offered within the window", r.written, data)
	}
	r.sawLast = ended
	return len(data), nil
}

func (r *reception) drain() {
	packet := make([]byte, mad.Size)
	for count := 1; r.Next(packet); count++ {
		h := rmpp.ParseHeader(packet)
		if count > 2 || rmpp.Violation(packet) != 0 || h.Type == rmpp.Data {
			r.t.Fatalf("answer %d to one event is %+v", count, h)
		}
		if h.Type != rmpp.Ack {
			continue
		}
		// The window bounds what the receiver holds out of order.
		if h.Segment != r.written || h.Length < r.granted || h.Length > r.written+uint32(rmppConfig.Window) {
			r.t.Fatalf("ACK %+v after %d segments and a window up to %d", h, r.written, r.granted)
		}
		r.acked, r.granted = h.Segment, h.Length
	}
}

// FuzzRMPPReceiver feeds a receiver segments in any order and at any time, some of them damaged.
func FuzzRMPPReceiver(f *testing.F) {
	addScripts(f, 64)
	f.Fuzz(func(t *testing.T, input []byte) {
		s, now := newScript(input), time.Unix(1, 0)
		m := newMessage(s)
		r := &reception{t: t, offset: len(m.headers), room: choose(s, 1<<20, 1<<20, 1<<20, 900), offered: map[uint32][][]byte{}, granted: 1}
		first := m.segment(1)
		if s.oneIn(4) && m.segments() > 1 {
			clear(first[32:36]) // a sender need not announce its length
		}
		honest := true
		r.Start(r.offer(first), r, rmppConfig, now)
		for r.drain(); s.more(); r.drain() {
			packet := m.segment(min(m.segments(), max(1, r.acked+choose[uint32](s, 1, 1, 1, 2, 3, 4, 5, 0))))
			switch s.below(64) {
			case 63:
				packet, honest = m.ending(s), false
			case 62, 61, 60:
				packet[mad.HeaderSize+s.below(12)], honest = s.byte(), false
			case 59:
				packet = packet[:s.below(mad.Size)]
			case 58:
				packet = m.packet(rmpp.Header{Type: rmpp.Ack, Length: uint32(s.byte())}, nil)
			case 57, 56, 55, 54, 53, 52, 51, 50:
				now = now.Add(s.pause())
				r.Expire(now)
				continue
			}
			r.Handle(r.offer(packet), now)
		}
		// Whatever the order so far, an honest sender can still finish.
		for n := r.acked + 1; honest && !r.Done(); n++ {
			if n > m.segments() {
				t.Fatalf("stuck at segment %d of %d", r.written, m.segments())
			}
			r.Handle(r.offer(m.segment(n)), now)
			r.drain()
		}
		runOut(t, r, &now, r.drain)
		if r.Err() == nil && (!r.sawLast || r.acked != r.written || honest && r.written != m.segments()) {
			t.Fatalf("success with %d of %d segments, %d acknowledged", r.written, m.segments(), r.acked)
		}
		if honest && r.Err() != nil && r.room >= 0 && !isTimeLimit(r.Err()) {
			t.Fatalf("an honest sender got %v", r.Err())
		}
	})
}

func isTimeLimit(err error) bool {
	return errors.Is(err, rmpp.StatusTooLong) || errors.Is(err, rmpp.StatusTooManyRetries)
}

// A sending checks a sender against the ACKs that it was given.
type sending struct {
	t *testing.T
	rmpp.Sender
	message
	now                  time.Time
	sent, acked, granted uint32
}

func (s *sending) give(packet []byte) {
	if h := rmpp.ParseHeader(packet); h.Type == rmpp.Ack && rmpp.Violation(packet) == 0 && h.Segment >= s.acked && h.Segment <= s.sent {
		s.acked, s.granted = h.Segment, max(s.granted, h.Length)
	}
	s.Handle(packet, s.now)
}

func (s *sending) drain() {
	packet := make([]byte, mad.Size)
	for count := uint32(1); s.Next(packet, s.now); count++ {
		h := rmpp.ParseHeader(packet)
		switch {
		case count > s.segments()+1 || rmpp.Violation(packet) != 0:
			s.t.Fatalf("answer %d to one event is %+v", count, h)
		case h.Type != rmpp.Data:
		case s.Done() || h.Segment <= s.acked || h.Segment > min(s.granted, s.sent+1, s.segments()):
			s.t.Fatalf("segment %d, with %d sent, %d acknowledged and %d allowed", h.Segment, s.sent, s.acked, s.granted)
		case !bytes.Equal(packet, s.segment(h.Segment)):
			s.t.Fatalf("segment %d is\n%x, want\n%x", h.Segment, packet, s.segment(h.Segment))
		default:
			s.sent = max(s.sent, h.Segment)
		}
	}
}

// FuzzRMPPSender feeds a sender stale, early and damaged ACKs at any time.
func FuzzRMPPSender(f *testing.F) {
	addScripts(f, 64)
	f.Fuzz(func(t *testing.T, input []byte) {
		s := newScript(input)
		out := &sending{t: t, message: newMessage(s), now: time.Unix(1, 0), granted: 1}
		must(t, out.Start(slices.Concat(out.headers, out.data), rmppConfig, out.now))
		if s.oneIn(2) {
			out.AwaitAnswer()
		}
		ack := func(segment, width uint32) []byte {
			return out.packet(rmpp.Header{Type: rmpp.Ack, Segment: segment, Length: segment + width}, nil)
		}
		honest := true
		for out.drain(); s.more(); out.drain() {
			packet := ack(out.sent-min(out.sent, uint32(s.below(6))), choose[uint32](s, 1, 0, 2, 4, 64))
			switch s.below(64) {
			case 63:
				packet, honest = out.ending(s), false
			case 62, 61, 60:
				packet[mad.HeaderSize+s.below(12)], honest = s.byte(), false
			case 59, 58:
				out.Repeat()
				continue
			case 57, 56, 55, 54, 53, 52, 51, 50, 49, 48:
				out.now = out.now.Add(s.pause())
				out.Expire(out.now)
				continue
			}
			out.give(packet)
		}
		for rounds := uint32(0); honest && !out.Done(); rounds++ {
			if rounds > out.segments() {
				t.Fatalf("stuck at segment %d of %d", out.sent, out.segments())
			}
			out.give(ack(out.sent, 1))
			out.drain()
		}
		runOut(t, out, &out.now, out.drain)
		if out.Err() == nil && out.acked != out.segments() {
			t.Fatalf("success with %d of %d segments acknowledged", out.acked, out.segments())
		}
		if honest && out.Err() != nil && !isTimeLimit(out.Err()) {
			t.Fatalf("an honest receiver got %v", out.Err())
		}
	})
}
