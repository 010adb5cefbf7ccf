package mad

import (
	"hash/maphash"
	"slices"

	"github.com/madstack/madstack/rmpp"
)

// A fingerprint tells a retry from another request under the same TID. It is a
// hash of the source and of the first MAD, TID and all.
type fingerprint uint64

func fingerprintOf(from *Addr, request []byte) fingerprint {
	source := uint64(peerOf(from)) ^ uint64(from.GRH.GID.GUID())<<16 ^ uint64(from.QP)<<40
	return fingerprint(maphash.Bytes(hashSeed, request[:min(len(request), Size)]) ^ source)
}

// receiveRequest takes a request of one MAD, or one that the transport has reassembled.
func (e *lockedEngine) receiveRequest(h *Header, p *Packet) {
	if h.Class.HasRMPP() && len(e.transfers) > 0 {
		if t := e.findTransfer(keyOf(*h, p.Addr)); t != nil && e.repeatReply(t, *h, p) {
			return
		}
	}
	r := e.registrationFor(p.Data)
	if r == nil {
		e.drop(DropUnhandled)
		e.refuseRequest(*h, p.Addr, p.Data, StatusUnsupportedAttr)
		return
	}
	switch size := longSize(p.Data); {
	case size > e.config.Limits.RequestBytes:
		e.refuseTooLong(*h, p)
		return
	case size > 0 && !e.requestBytes.allows(peerOf(&p.Addr), 0, size):
		e.shed(*h, p.Addr, p.Data)
		return
	}
	buf, err := e.pool.copyOf(p.Data, h, e.now)
	if err != nil {
		e.shed(*h, p.Addr, p.Data)
		return
	}
	e.dispatch(r, &Request{From: p.Addr, Header: *h, buf: buf})
}

// openRequest takes the first segment of a peer's request.
func (e *lockedEngine) openRequest(key transferKey, h Header, p *Packet) {
	from := peerOf(&p.Addr)
	// A transfer that has ended stays queued while a full link holds its last ACK back.
	ended := e.readyTransfers.Len() - e.replies.used - e.requests.used - len(e.live)
	switch {
	case e.registrationFor(p.Data) == nil:
		e.drop(DropUnhandled)
		e.refuseTransfer(p, rmpp.StatusUnspecified)
	case !e.requests.allows(from, 0, 1), ended >= maxLingering:
		e.drop(DropOverload)
		e.refuseTransfer(p, rmpp.StatusNoResources)
	default:
		e.requests.take(from, 1)
		t := e.newTransfer(key, p.Addr)
		t.request.header, t.receiving = h, true
		t.in.Start(p.Data, t, e.config.RMPP, e.now)
		e.advance(t)
	}
}

func (e *lockedEngine) storeRequest(t *transfer, data []byte) (err error) {
	limit, from, before := e.config.Limits.RequestBytes, peerOf(&t.peer), t.request.size
	switch {
	case max(t.in.Announced(), int64(before+len(data))) > int64(limit):
		err = limitError("the request", "RequestBytes", limit)
	case !e.requestBytes.allows(from, before, len(data)):
		err = e.requestBytes.refusal(len(data))
	default:
		err = t.request.append(e.pool, data, e.now)
		e.requestBytes.take(from, t.request.size-before)
	}
	if err != nil {
		e.drop(DropOverload)
	}
	return err
}

func (e *lockedEngine) requestEnded(t *transfer, err error) {
	e.requests.give(peerOf(&t.peer), 1)
	e.requestBytes.give(peerOf(&t.peer), t.request.size)
	if err != nil {
		t.request.release()
		return
	}
	h := t.request.header
	var head [Size]byte
	copy(head[:], t.request.chunks.Front().Bytes())
	buf, err := t.request.take(e.pool)
	if err != nil {
		e.shed(h, t.peer, head[:])
	} else if r := e.registrationFor(head[:]); r != nil {
		e.dispatch(r, &Request{From: t.peer, Header: h, buf: buf})
	} else {
		e.drop(DropUnhandled)
		buf.Release()
	}
}

func (e *lockedEngine) registrationFor(request []byte) *Registration {
	for _, r := range e.registrations {
		if !r.backlog.closed && r.route.Matches(request) {
			return r
		}
	}
	return nil
}

// dispatch owns the request's buffer.
func (e *lockedEngine) dispatch(r *Registration, request *Request) {
	from, message := peerOf(&request.From), request.Bytes()
	request.ctx, request.fingerprint = r.ctx, fingerprintOf(&request.From, message)
	switch {
	case e.unanswered.Get(request.fingerprint) != Buf{}:
		e.drop(DropRepeated)
		request.buf.Release()
	case !r.backlog.room.allows(from, 0, 1):
		e.shed(request.Header, request.From, message)
		request.buf.Release()
	default:
		// Nobody retries a Send for want of an answer, so two that are alike are two messages.
		if request.Header.Method != Send {
			*e.unanswered.At(request.fingerprint) = request.buf
		}
		e.stats.Handled++
		e.requestBytes.take(from, longSize(message))
		r.backlog.add(from, request, e.now)
	}
}

// served frees all that a request held, once its handler has ended.
func (e *lockedEngine) served(r *Registration, l *lane, request *Request) {
	// After an early reply, the entry may be that of a repeat.
	if e.unanswered.Get(request.fingerprint) == request.buf {
		e.unanswered.Delete(request.fingerprint)
	}
	e.requestBytes.give(peerOf(&request.From), longSize(request.Bytes()))
	request.buf.Release()
	r.backlog.done(l)
}

// longSize is what a request counts against [Limits].TotalRequestBytes.
func longSize(request []byte) int {
	if len(request) > Size {
		return len(request)
	}
	return 0
}

// shed turns away a request that there is no room for. Linux's SA client takes
// BUSY as final, but retries after silence.
func (e *lockedEngine) shed(h Header, from Addr, request []byte) {
	e.drop(DropOverload)
	if h.Class != ClassSA {
		e.refuseRequest(h, from, request, StatusBusy)
	}
}

// refuseTooLong turns away a request that will never fit. An SA answers it too, since a retry cannot help.
func (e *lockedEngine) refuseTooLong(h Header, p *Packet) {
	e.drop(DropOverload)
	e.refuseRequest(h, p.Addr, p.Data, StatusBusy)
}

// refuseRequest answers from the receive loop, if the method is one that awaits a status.
func (e *lockedEngine) refuseRequest(h Header, from Addr, request []byte, status Status) {
	if h.Method == Send || h.Method == Trap {
		return
	}
	w := Responder{to: from, header: h}
	copy(w.first[:], request)
	if message := w.failure(status); rmpp.IsActive(request) {
		_ = e.replySegmented(&w, slices.Clone(message)) // the requester's timeout covers a failure
	} else {
		_ = e.reply(&w, message) // counted as a drop if it fails
	}
}
