package mad

import (
	"errors"
	"time"

	"github.com/madstack/madstack/rmpp"
)

// reply queues a copy of an answer of one MAD.
func (e *lockedEngine) reply(w *Responder, message []byte) error {
	if e.err != nil {
		return e.err
	}
	f, err := e.post(&w.to)
	if err == nil {
		clear(f.data[copy(f.data[:], message):])
		w.address(f.data[:], 0)
		e.unanswered.Delete(w.fingerprint) // a repeat now means that this reply was lost
	}
	return err
}

// checkRoom says why a peer may not have another RMPP reply of size bytes, if it may not.
func (e *lockedEngine) checkRoom(to peer, size int) error {
	switch {
	case !e.replies.allows(to, 0, 1):
		return e.replies.refusal(1)
	case !e.replyBytes.allows(to, 0, size):
		return e.replyBytes.refusal(size)
	}
	return nil
}

// replySegmented begins to send a message, which it owns, by RMPP.
func (e *lockedEngine) replySegmented(w *Responder, message []byte) error {
	key, to := keyOf(w.header, w.to), peerOf(&w.to)
	t := e.findTransfer(key)
	switch {
	case e.err != nil:
		return e.err
	case t != nil && (t.sending || t.receiving || t.out.Err() != nil):
		e.drop(DropRepeated) // the request was answered twice
		return nil
	}
	if err := e.checkRoom(to, len(message)); err != nil {
		return err
	}
	w.address(message, rmpp.Active)
	e.unanswered.Delete(w.fingerprint)
	if e.offloaded {
		f, err := e.post(&w.to)
		if err == nil {
			f.whole = message
			e.replyBytes.take(to, len(message))
		}
		return err
	}
	if t == nil {
		t = e.newTransfer(key, w.to)
	}
	err := t.out.Start(message, e.config.RMPP, e.now)
	if err == nil {
		t.out.Open(t.in.AnswerWindow())
		t.sending, t.replySize, t.replyTo, t.lingerUntil = true, len(message), w.fingerprint, time.Time{}
		e.replies.take(to, 1)
		e.replyBytes.take(to, t.replySize)
	}
	e.advance(t)
	return err
}

func (e *lockedEngine) replyEnded(t *transfer, err error) {
	e.replies.give(peerOf(&t.peer), 1)
	e.replyBytes.give(peerOf(&t.peer), t.replySize)
	if broken, ok := errors.AsType[*rmpp.Error](err); ok && !broken.ByPeer {
		t.worthKeeping = true
	} else if e.lossless {
		t.worthKeeping = false // no duplicate will come, but the next client may bring the same TID
	}
}

// repeatReply deals with a plain request whose TID already has a reply, and reports whether it did.
func (e *lockedEngine) repeatReply(t *transfer, h Header, p *Packet) bool {
	switch {
	case t.receiving:
		return false
	case t.replyTo != fingerprintOf(&p.Addr, p.Data):
		// Another question, so the peer has done with the TID's earlier use.
		t.out, t.worthKeeping = rmpp.Sender{}, false
		e.advance(t)
		return false
	case t.sending:
		t.out.Repeat()
		e.advance(t)
	case t.out.Err() != nil:
		// The peer may hold the start of the reply that we gave up, and would
		// join it to a new one. BUSY makes it ask again under another TID.
		e.refuseRequest(h, p.Addr, p.Data, StatusBusy)
	default:
		return false
	}
	e.drop(DropRepeated)
	return true
}
