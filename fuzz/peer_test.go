package fuzz

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// A peer answers what a service has sent, so that its TIDs and segment numbers
// are live, and sometimes damages the answer. It needs no state for a transfer:
// the modifier holds the number of segments, and each ACK repeats it.
type peer struct {
	*script
	link *link
	seen []mad.Packet
}

// recent returns one of the last packets that the service sent.
func (p *peer) recent() (packet mad.Packet, ok bool) {
	if p.seen = append(p.seen, p.link.take()...); len(p.seen) == 0 {
		return packet, false
	}
	return p.seen[max(0, len(p.seen)-1-choose(p.script, 0, 0, 0, 0, 1, 1, 2, 3, 5, 8))], true
}

func (p *peer) answer() {
	sent, ok := p.recent()
	if !ok {
		return
	}
	h, _ := mad.ParseHeader(sent.Data)
	r, active := rmpp.ParseHeader(sent.Data), rmpp.IsActive(sent.Data)
	h.Method ^= 0x80
	switch {
	case p.oneIn(24):
		p.send(h, choose(p.script,
			rmpp.Header{Version: 1, Flags: rmpp.Active, Type: rmpp.Stop, Status: rmpp.StatusNoResources},
			rmpp.Header{Version: 1, Flags: rmpp.Active, Type: rmpp.Abort, Status: rmpp.StatusTooLong},
			rmpp.Header{Flags: rmpp.Active}))
	case active && r.Type == rmpp.Data && !p.oneIn(8):
		p.send(h, rmpp.Header{Version: 1, Flags: rmpp.Active, Type: rmpp.Ack, Segment: r.Segment, Length: r.Segment + 2})
	case active && r.Type == rmpp.Ack && r.Segment > 0:
		p.segment(h, r.Segment+choose[uint32](p.script, 1, 1, 1, 2, 0))
	default:
		if h.IsResponse() {
			h.Status = choose(p.script, 0, 0, 0, 0, mad.StatusBusy, mad.StatusInvalidValue)
		}
		p.open(h)
	}
}

func (p *peer) request() {
	p.open(mad.Header{
		Class: choose(p.script, mad.ClassSA, mad.ClassSA, mad.ClassSA, mad.ClassPerf), Version: 2,
		Method: choose(p.script, mad.Get, mad.GetTable, mad.Set, mad.Send),
		TID:    mad.TID(p.below(6)), Attr: mad.AttrID(p.below(handlerMoods)),
	})
}

// open sends a plain MAD, or the start of a transfer.
func (p *peer) open(h mad.Header) {
	if h.Modifier = choose[uint32](p.script, 0, 0, 1, 2, 2, 3, 4, 9); h.Modifier == 0 {
		p.send(h, rmpp.Header{})
	} else {
		p.segment(h, 1)
	}
}

func (p *peer) segment(h mad.Header, n uint32) {
	r := rmpp.Header{Version: 1, Flags: rmpp.Active, Type: rmpp.Data, Segment: n}
	if n == 1 {
		r.Flags, r.Length = r.Flags|rmpp.First, choose(p.script, h.Modifier*rmppPayload, 0)
	}
	if n == h.Modifier {
		r.Flags, r.Length = r.Flags|rmpp.Last, rmppPayload
	}
	p.send(h, r)
}

// send fills in the data last, so that it is right for wherever the damaged headers put it.
func (p *peer) send(h mad.Header, r rmpp.Header) {
	packet := make([]byte, mad.Size)
	if p.link.offloads && r.Type == rmpp.Data {
		packet = make([]byte, mad.Size*(1+h.Modifier%10))
	}
	h.Put(packet)
	r.Put(packet)
	p.damage(packet[:rmppHeaderEnd])
	offset, start := mad.Class(packet[1]).DataOffset(), 0
	if n := rmpp.ParseHeader(packet).Segment; rmpp.IsActive(packet) && !p.link.offloads {
		start = int(n-1) * (mad.Size - offset)
	}
	for i := range packet[offset:] {
		packet[offset+i] = dataByte(start + i)
	}
	from := mad.Addr{LID: 1, QP: 1}
	switch p.below(32) {
	case 31:
		from.LID++
	case 30:
		packet = packet[:p.below(mad.Size)]
	case 29, 28:
		p.link.deliver(mad.Packet{Addr: from, Data: packet})
	}
	p.link.deliver(mad.Packet{Addr: from, Data: packet})
}

// dataByte is what every message of the peer has at one place of its data.
func dataByte(at int) byte { return byte(at % 251) }
