package mad

import (
	"fmt"

	"github.com/madstack/madstack/rmpp"
)

// recvLoop waits for nothing but the transport and the lock.
func (s *Service) recvLoop() {
	defer close(s.recvLoopDone)
	frames, packets := make([][Size]byte, batchSize), make([]Packet, batchSize)
	for n := batchSize; ; {
		for i := range n {
			packets[i] = Packet{Data: frames[i][:]}
		}
		var err error
		n, err = s.transport.Recv(packets)
		s.lock()
		for i := 0; i < n && s.err == nil; i++ {
			s.receive(&packets[i])
		}
		if err != nil {
			s.stop(fmt.Errorf("receive MADs: %w", err))
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *Service) receive(p *Packet) {
	var h Header
	err := h.decode(p.Data)
	if err == nil && p.TimedOut {
		s.receiveNotice(h)
		return
	}
	s.stats.Received++
	active := rmpp.IsActive(p.Data)
	whole := len(p.Data) == Size
	if active && s.offloaded {
		whole = len(p.Data) >= h.Class.DataOffset()
	}
	switch {
	case err != nil || !whole:
		s.drop(DropMalformed)
	case p.Discarded != nil:
		s.receiveDiscarded(h, p)
	case active && !s.offloaded:
		if !s.continueRun(&h, p) {
			s.receiveSegment(h, p)
		}
	case h.isResponse():
		s.receiveResponse(h, p)
	default:
		s.receiveRequest(h, p)
	}
}

func (s *Service) receiveNotice(h Header) {
	if c := s.tids.find(h.TID); c != nil && c.state == callAwaiting && c.awaits && c.transfer == nil && c.header.Class == h.Class {
		s.timedOut(c)
	} else {
		s.drop(DropDuplicate)
	}
}

// receiveDiscarded refuses a message that was too long for the transport. Asking again would bring the same.
func (s *Service) receiveDiscarded(h Header, p *Packet) {
	if !h.IsResponse() {
		s.drop(DropOverload)
		s.refuseRequest(h, p.Addr, p.Data, StatusBusy)
	} else if c := s.callFor(h); c != nil {
		s.drop(DropOverload)
		s.finish(c, p.Discarded)
	}
}

// callFor returns the call that a response answers. Without one, it counts the drop.
func (s *Service) callFor(h Header) *call {
	c := s.tids.find(h.TID)
	switch {
	case c == nil || c.transfer != nil && c.transfer.receiving:
		s.drop(DropDuplicate)
	case !c.awaits || c.header.Class != h.Class || !answers(h, c.header):
		s.drop(DropMismatched)
	default:
		return c
	}
	return nil
}

// answers reports whether the methods pair up. The kernel refuses any method with GetResp.
func answers(response, request Header) bool {
	return response.Method == request.Method.Response() || response.Method == request.Method|responseBit ||
		response.Method == GetResp && response.Outcome() != 0 || request.Class == ClassBaseboard
}

func (s *Service) receiveResponse(h Header, p *Packet) {
	c := s.callFor(h)
	if c == nil {
		return
	}
	c.body.header = h
	if err := s.store(c, p.Data, 0); err != nil {
		s.finish(c, err)
		return
	}
	s.answered(c, p.Addr)
}

// store adds data to a call's response, whose sender has announced a size, or 0.
func (s *Service) store(c *call, data []byte, announced int64) error {
	var err error
	if limit := s.config.Limits.ResponseBytes; max(announced, int64(c.body.size+len(data))) > int64(limit) {
		err = limitError("the response", "ResponseBytes", limit)
	} else {
		err = c.body.append(s.pool, data, s.now)
	}
	if err != nil {
		s.drop(DropOverload)
	}
	return err
}

func (s *Service) receiveRequest(h Header, p *Packet) {
	if h.Class.HasRMPP() && len(s.transfers) > 0 {
		if t := s.findTransfer(keyOf(h, p.Addr)); t != nil && s.repeatReply(t, h, p) {
			return
		}
	}
	r := s.registrationFor(p.Data)
	switch limit := s.config.Limits; {
	case r == nil:
		s.drop(DropUnhandled)
		s.refuseRequest(h, p.Addr, p.Data, StatusUnsupportedAttr)
	case len(p.Data) > Size && len(p.Data) > min(limit.RequestBytes, limit.TotalRequestBytes-s.inbound.bytes):
		s.drop(DropOverload)
		s.refuseRequest(h, p.Addr, p.Data, StatusBusy)
	default:
		buf, err := s.pool.copyOf(p.Data, h, s.now)
		if err != nil {
			s.drop(DropOverload)
			s.refuseRequest(h, p.Addr, p.Data, StatusBusy)
			return
		}
		s.dispatch(r, Request{From: p.Addr, Header: h, buf: buf})
	}
}

// refuseRequest answers from the receive loop, if the method is one that awaits a status.
func (s *Service) refuseRequest(h Header, from Addr, request []byte, status Status) {
	if h.Method == Send || h.Method == Trap {
		return
	}
	w := s.responder(from, h, request)
	_ = s.reply(&w, w.failure(status)) // counted as a drop if it fails
}
