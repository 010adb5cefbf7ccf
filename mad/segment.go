package mad

import (
	"errors"
	"hash/maphash"
	"time"

	"github.com/madstack/madstack/rmpp"
)

// continueRun takes one more segment of the response that had the last, or reports that p is something else.
func (s *Service) continueRun(h *Header, p *Packet) bool {
	const typeAt = HeaderSize + 1
	t := s.lastTransfer
	if t == nil || !t.receiving || !t.key.ours || !h.isResponse() || t.key.tid != TID(uint32(h.TID)) || t.key.class != h.Class ||
		t.peer.LID != p.Addr.LID || t.peer.GRH.GID != p.Addr.GRH.GID || rmpp.Type(p.Data[typeAt]) != rmpp.Data {
		return false
	}
	s.stats.rmppReceived.count(rmpp.Data)
	// Most segments call for nothing but a later deadline, which the alarm learns when it rings.
	if s.countUnless(t.in.Handle(p.Data, s.now), rmpp.Data); t.in.Pending() && !t.queued || t.in.Done() {
		s.advance(t)
	}
	return true
}

// receiveSegment routes an RMPP packet of any type. None of them reaches a caller or a handler.
func (s *Service) receiveSegment(h Header, p *Packet) {
	segment := rmpp.ParseHeader(p.Data)
	s.stats.rmppReceived.count(segment.Type)
	key := keyOf(h, p.Addr)
	t := s.findTransfer(key)
	opens := segment.Type == rmpp.Data && segment.Segment == 1
	switch {
	case t != nil && t.receiving && (t.peer.LID != p.Addr.LID || t.peer.GRH.GID != p.Addr.GRH.GID):
		s.drop(DropMismatched)
	case t != nil && t.receiving:
		s.countUnless(t.in.Handle(p.Data, s.now), segment.Type)
		s.advance(t)
	case t != nil && (!opens || t.call == nil):
		s.continueTransfer(t, segment.Type, p)
	case key.ours:
		s.openResponse(h, segment, p)
	case opens:
		s.openRequest(key, h, p)
	default:
		s.drop(DropStray)
		s.refuseTransfer(p, rmpp.Violation(p.Data))
	}
}

// continueTransfer takes a packet for a transfer that is sending, or has finished.
func (s *Service) continueTransfer(t *transfer, kind rmpp.Type, p *Packet) {
	switch c := t.call; {
	case kind == rmpp.Data:
		s.countUnless(t.in.Handle(p.Data, s.now), kind)
	case t.sending || kind == rmpp.Ack && c != nil:
		if t.sending && c != nil {
			s.leaveToTransfer(c)
		}
		s.countUnless(t.out.Handle(p.Data, s.now), kind)
	case c != nil:
		s.receiveInto(c, t, p) // the peer has the whole request, and gives up on the response
		return
	default:
		s.countUnless(t.in.Handle(p.Data, s.now), kind)
	}
	s.advance(t)
}

// countUnless counts a packet that its transfer had no use for.
func (s *Service) countUnless(used bool, kind rmpp.Type) {
	switch {
	case used:
	case kind == rmpp.Data:
		s.drop(DropDuplicate)
	default:
		s.drop(DropStray)
	}
}

// leaveToTransfer ends a call's own wait, once the peer has been heard.
func (s *Service) leaveToTransfer(c *call) {
	s.clock.Cancel(&c.alarm)
	c.state = callTransferring
}

// openResponse takes an RMPP packet for a call that is not receiving yet.
func (s *Service) openResponse(h Header, segment rmpp.Header, p *Packet) {
	violation := rmpp.Violation(p.Data)
	if violation == 0 && (segment.Type == rmpp.Ack || segment.Type == rmpp.Data && segment.Segment > 1) {
		s.drop(DropStray)
		return
	}
	c := s.callFor(h)
	if c == nil {
		// Nobody wants this transfer, so spare its sender the retries.
		if violation == 0 && segment.Type == rmpp.Data {
			violation = rmpp.StatusUnspecified
		}
		s.refuseTransfer(p, violation)
		return
	}
	t := c.transfer
	if t != nil && t.sending && segment.Type == rmpp.Data && h.Outcome() == StatusUnsupportedAttr && segment.Flags&rmpp.Last == 0 {
		s.receiveResponse(h, p) // a port with no listener has echoed our first segment, and no more will come
		return
	}
	if t == nil {
		t = s.newTransfer(ourKey(h), p.Addr)
		t.call, c.transfer = c, t
	}
	c.body.header = h
	s.receiveInto(c, t, p)
}

func (s *Service) receiveInto(c *call, t *transfer, p *Packet) {
	s.leaveToTransfer(c)
	// A response acknowledges whatever is left of the request.
	t.out, t.sending = rmpp.Sender{}, false
	t.peer, t.receiving = p.Addr, true
	t.in.Start(p.Data, t, s.config.RMPP, s.now)
	s.advance(t)
}

// openRequest takes the first segment of a peer's request.
func (s *Service) openRequest(key transferKey, h Header, p *Packet) {
	switch {
	case s.registrationFor(p.Data) == nil:
		s.drop(DropUnhandled)
		s.refuseTransfer(p, rmpp.StatusUnspecified)
	case s.inbound.transfers >= s.config.Limits.Transfers,
		s.readyTransfers.Len()-s.outbound.transfers-len(s.live) >= s.inbound.transfers+maxLingering: // ended, with an ACK still to send
		s.drop(DropOverload)
		s.refuseTransfer(p, rmpp.StatusNoResources)
	default:
		s.inbound.transfers++
		t := s.newTransfer(key, p.Addr)
		t.request.header, t.receiving = h, true
		t.in.Start(p.Data, t, s.config.RMPP, s.now)
		s.advance(t)
	}
}

func (s *Service) storeRequest(t *transfer, data []byte) (err error) {
	limits, before := &s.config.Limits, t.request.size
	switch {
	case max(t.in.Announced(), int64(before+len(data))) > int64(limits.RequestBytes):
		err = limitError("the request", "RequestBytes", limits.RequestBytes)
	case s.inbound.bytes+len(data) > limits.TotalRequestBytes:
		err = limitError("the requests held", "TotalRequestBytes", limits.TotalRequestBytes)
	default:
		err = t.request.append(s.pool, data, s.now)
		s.inbound.bytes += t.request.size - before
	}
	if err != nil {
		s.drop(DropOverload)
	}
	return err
}

func (s *Service) requestEnded(t *transfer, err error) {
	s.inbound.transfers--
	s.inbound.bytes -= t.request.size
	if err != nil {
		t.request.release()
		return
	}
	h := t.request.header
	var head [Size]byte
	copy(head[:], t.request.chunks.Front().Bytes())
	buf, err := t.request.take(s.pool)
	if err != nil {
		s.drop(DropOverload)
		s.refuseRequest(h, t.peer, head[:], StatusBusy)
	} else if r := s.registrationFor(head[:]); r != nil {
		s.dispatch(r, Request{From: t.peer, Header: h, buf: buf})
	} else {
		s.drop(DropUnhandled)
		buf.Release()
	}
}

// refuseTransfer answers a packet that has no transfer with a STOP or ABORT, unless status is zero.
func (s *Service) refuseTransfer(p *Packet, status rmpp.Status) {
	if status == 0 {
		return
	}
	if f, err := s.post(p.Addr); err == nil {
		rmpp.Refuse(f.data[:], p.Data, status)
	}
}

// sendReply begins to send a message, which it owns, by RMPP.
func (s *Service) sendReply(w *Responder, message []byte) error {
	key, limits := keyOf(w.header, w.to), &s.config.Limits
	t := s.findTransfer(key)
	switch {
	case t != nil && (t.sending || t.receiving || t.out.Err() != nil):
		s.drop(DropRepeated) // the request came twice, and two handlers answered
		return nil
	case s.outbound.transfers >= limits.Transfers:
		return limitError("another reply", "Transfers", limits.Transfers)
	case s.outbound.bytes+len(message) > limits.TotalReplyBytes:
		return limitError("the replies held", "TotalReplyBytes", limits.TotalReplyBytes)
	case s.offloaded:
		f, err := s.post(w.to)
		if err == nil {
			f.whole = message
			s.outbound.bytes += len(message)
		}
		return err
	case t == nil:
		t = s.newTransfer(key, w.to)
	}
	err := t.out.Start(message, s.config.RMPP, s.now)
	if err == nil {
		t.out.Open(t.in.AnswerWindow())
		t.sending, t.replySize, t.lingerUntil = true, len(message), time.Time{}
		t.replyTo = fingerprintOf(w.header, w.first[:])
		s.outbound.transfers++
		s.outbound.bytes += t.replySize
	}
	s.advance(t)
	return err
}

func (s *Service) replyEnded(t *transfer, err error) {
	s.outbound.transfers--
	s.outbound.bytes -= t.replySize
	if broken, ok := errors.AsType[*rmpp.Error](err); ok && !broken.ByPeer {
		t.worthKeeping = true
	} else if s.config.RMPP.Lossless {
		t.worthKeeping = false // no duplicate will come, but the next client may bring the same TID
	}
}

// repeatReply deals with a plain request whose TID already has a reply, and reports whether it did.
func (s *Service) repeatReply(t *transfer, h Header, p *Packet) bool {
	switch {
	case t.receiving:
		return false
	case t.replyTo != fingerprintOf(h, p.Data):
		// Another question, so the peer has done with the TID's earlier use.
		t.out, t.worthKeeping = rmpp.Sender{}, false
		s.advance(t)
		return false
	case t.sending:
		t.out.Repeat()
		s.advance(t)
	case t.out.Err() != nil:
		// The peer may hold the start of the reply that we gave up, and would
		// join it to a new one. BUSY makes it ask again under another TID.
		s.refuseRequest(h, p.Addr, p.Data, StatusBusy)
	default:
		return false
	}
	s.drop(DropRepeated)
	return true
}

// A fingerprint tells a retry from another request under the same TID.
type fingerprint struct {
	attr     AttrID
	modifier uint32
	rest     uint64
}

func fingerprintOf(h Header, request []byte) fingerprint {
	var rest [Size - HeaderSize]byte
	copy(rest[:], request[HeaderSize:])
	return fingerprint{h.Attr, h.Modifier, maphash.Comparable(fingerprintSeed, rest)}
}

var fingerprintSeed = maphash.MakeSeed()
