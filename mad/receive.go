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
		e := s.lock()
		for i := 0; i < n && e.err == nil; i++ {
			e.receive(&packets[i])
		}
		if err != nil {
			e.stop(fmt.Errorf("receive MADs: %w", err))
		}
		e.unlock()
		if err != nil {
			return
		}
	}
}

func (e *lockedEngine) receive(p *Packet) {
	var h Header
	err := h.decode(p.Data)
	if err == nil && p.TimedOut {
		e.receiveTimeoutReport(h)
		return
	}
	e.stats.Received++
	active := rmpp.IsActive(p.Data)
	whole := len(p.Data) == Size
	if active && e.offloaded {
		whole = len(p.Data) >= h.Class.DataOffset()
	}
	switch {
	case err != nil || !whole:
		e.drop(DropMalformed)
	case p.Discarded != nil:
		e.receiveDiscarded(h, p)
	case active && !e.offloaded:
		if !e.continueRun(&h, p) {
			e.receiveSegment(h, p)
		}
	case h.isResponse():
		e.receiveResponse(&h, p)
	default:
		e.receiveRequest(&h, p)
	}
}

func (e *lockedEngine) receiveTimeoutReport(h Header) {
	c := e.tids.find(h.TID)
	tracked := c != nil && c.awaits && c.transfer == nil && c.header.Class == h.Class
	if tracked && c.step(onTimeoutReport) {
		e.timedOut(c)
	} else {
		e.drop(DropDuplicate)
	}
}

// receiveDiscarded refuses a message that was too long for the transport. Asking again would bring the same.
func (e *lockedEngine) receiveDiscarded(h Header, p *Packet) {
	if !h.IsResponse() {
		e.refuseTooLong(h, p)
	} else if c := e.callFor(&h); c != nil {
		e.drop(DropOverload)
		e.finish(c, p.Discarded)
	}
}

// callFor returns the call that a response answers. Without one, it counts the drop.
func (e *lockedEngine) callFor(h *Header) *call {
	c := e.tids.find(h.TID)
	switch {
	case c == nil || c.transfer != nil && c.transfer.receiving:
		e.drop(DropDuplicate)
	case !c.awaits || c.header.Class != h.Class || !answers(h, &c.header):
		e.drop(DropMismatched)
	default:
		return c
	}
	return nil
}

// answers reports whether the methods pair up. The kernel refuses any method with GetResp.
func answers(response, request *Header) bool {
	return response.Method == request.Method.Response() || response.Method == request.Method|responseBit ||
		response.Method == GetResp && response.Outcome() != 0 || request.Class == ClassBaseboard
}

func (e *lockedEngine) receiveResponse(h *Header, p *Packet) {
	c := e.callFor(h)
	if c == nil {
		return
	}
	c.body.header = *h
	if err := e.store(c, p.Data, 0); err != nil {
		e.finish(c, err)
		return
	}
	e.answered(c, &p.Addr)
}

// store adds data to a call's response, whose sender has announced a size, or 0.
func (e *lockedEngine) store(c *call, data []byte, announced int64) error {
	var err error
	if limit := e.config.Limits.ResponseBytes; max(announced, int64(c.body.size+len(data))) > int64(limit) {
		err = limitError("the response", "ResponseBytes", limit)
	} else {
		err = c.body.append(e.pool, data, e.now)
	}
	if err != nil {
		e.drop(DropOverload)
	}
	return err
}
