package mad

import "github.com/madstack/madstack/rmpp"

// continueRun takes one more segment of the response that had the last, or reports that p is something else.
func (e *lockedEngine) continueRun(h *Header, p *Packet) bool {
	const typeAt = HeaderSize + 1
	t := e.lastTransfer
	if t == nil || !t.receiving || !t.key.ours || !h.isResponse() || t.key.tid != TID(uint32(h.TID)) || t.key.class != h.Class ||
		t.peer.LID != p.Addr.LID || t.peer.GRH.GID != p.Addr.GRH.GID || rmpp.Type(p.Data[typeAt]) != rmpp.Data {
		return false
	}
	e.stats.rmppReceived.count(rmpp.Data)
	// Most segments call for nothing but a later deadline, which the alarm learns when it rings.
	e.countUnless(t.in.Handle(p.Data, e.now), rmpp.Data)
	if t.in.Pending() && !t.queued || t.in.Done() {
		e.advance(t)
	}
	return true
}

// receiveSegment routes an RMPP packet of any type. None of them reaches a caller or a handler.
func (e *lockedEngine) receiveSegment(h Header, p *Packet) {
	segment := rmpp.ParseHeader(p.Data)
	e.stats.rmppReceived.count(segment.Type)
	key := keyOf(h, p.Addr)
	t := e.findTransfer(key)
	opens := segment.Type == rmpp.Data && segment.Segment == 1
	switch {
	case t != nil && t.receiving && (t.peer.LID != p.Addr.LID || t.peer.GRH.GID != p.Addr.GRH.GID):
		e.drop(DropMismatched)
	case t != nil && t.receiving:
		e.countUnless(t.in.Handle(p.Data, e.now), segment.Type)
		e.advance(t)
	case t != nil && (!opens || t.call == nil):
		e.continueTransfer(t, segment.Type, p)
	case key.ours:
		e.openResponse(h, segment, p)
	case opens:
		e.openRequest(key, h, p)
	default:
		e.drop(DropStray)
		e.refuseTransfer(p, rmpp.Violation(p.Data))
	}
}

// continueTransfer takes a packet for a transfer that is sending, or has finished.
func (e *lockedEngine) continueTransfer(t *transfer, kind rmpp.Type, p *Packet) {
	switch c := t.call; {
	case kind == rmpp.Data:
		e.countUnless(t.in.Handle(p.Data, e.now), kind)
	case t.sending || kind == rmpp.Ack && c != nil:
		if t.sending && c != nil {
			e.leaveToTransfer(c)
		}
		e.countUnless(t.out.Handle(p.Data, e.now), kind)
	case c != nil:
		e.receiveInto(c, t, p) // the peer has the whole request, and gives up on the response
		return
	default:
		e.countUnless(t.in.Handle(p.Data, e.now), kind)
	}
	e.advance(t)
}

// countUnless counts a packet that its transfer had no use for.
func (e *lockedEngine) countUnless(used bool, kind rmpp.Type) {
	switch {
	case used:
	case kind == rmpp.Data:
		e.drop(DropDuplicate)
	default:
		e.drop(DropStray)
	}
}

// leaveToTransfer ends a call's own wait, since its transfer has timers of its own.
func (e *lockedEngine) leaveToTransfer(c *call) {
	e.clock.Cancel(&c.alarm)
	c.step(onSegment)
}

// openResponse takes an RMPP packet for a call that is not receiving yet.
func (e *lockedEngine) openResponse(h Header, segment rmpp.Header, p *Packet) {
	violation := rmpp.Violation(p.Data)
	if violation == 0 && (segment.Type == rmpp.Ack || segment.Type == rmpp.Data && segment.Segment > 1) {
		e.drop(DropStray)
		return
	}
	c := e.callFor(&h)
	if c == nil {
		// Nobody wants this transfer, so spare its sender the retries.
		if violation == 0 && segment.Type == rmpp.Data {
			violation = rmpp.StatusUnspecified
		}
		e.refuseTransfer(p, violation)
		return
	}
	t := c.transfer
	if t != nil && t.sending && segment.Type == rmpp.Data && h.Outcome() == StatusUnsupportedAttr && segment.Flags&rmpp.Last == 0 {
		e.receiveResponse(&h, p) // a port with no listener has echoed our first segment, and no more will come
		return
	}
	if t == nil {
		t = e.newTransfer(ourKey(h), p.Addr)
		t.call, c.transfer = c, t
	}
	c.body.header = h
	e.receiveInto(c, t, p)
}

func (e *lockedEngine) receiveInto(c *call, t *transfer, p *Packet) {
	e.leaveToTransfer(c)
	// A response acknowledges whatever is left of the request.
	t.out, t.sending = rmpp.Sender{}, false
	t.peer, t.receiving = p.Addr, true
	t.in.Start(p.Data, t, e.config.RMPP, e.now)
	e.advance(t)
}

// refuseTransfer answers a packet that has no transfer with a STOP or ABORT, unless status is zero.
func (e *lockedEngine) refuseTransfer(p *Packet, status rmpp.Status) {
	if status == 0 {
		return
	}
	if f, err := e.post(&p.Addr); err == nil {
		rmpp.Refuse(f.data[:], p.Data, status)
	}
}
