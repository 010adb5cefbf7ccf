package mad

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/madstack/madstack/rmpp"
)

// A Responder answers one request. It fills in the TID, the method and the
// return address, and never waits for the link. It is a value that stays valid
// after its handler has returned, for a later answer from any goroutine.
type Responder struct {
	registration *Registration // nil for the engine's own refusals
	to           Addr
	header       Header
	fingerprint  fingerprint
	first        [Size]byte // of the request
}

// Reply answers with the request's own headers, followed by data. It goes by
// RMPP if it needs more than one MAD, or is a table.
func (w Responder) Reply(data []byte) error {
	class := w.header.Class
	offset, end := class.DataOffset(), Size
	if class.QP() == 0 {
		end = 2 * offset // the directed route follows the data
	}
	w.header.Reply(0).Put(w.first[:])
	switch fits := len(data) <= end-offset; {
	case class.HasRMPP() && (!fits || w.header.Method.Response() == GetTableResp || rmpp.IsActive(w.first[:])):
		return w.ReplySegmented(slices.Concat(w.first[:offset], data))
	case !fits:
		return fmt.Errorf("%w: %d bytes of data exceed the %d of class %v", ErrMalformed, len(data), end-offset, class)
	}
	clear(w.first[offset+copy(w.first[offset:], data) : end])
	return w.ReplyMAD(w.first[:])
}

// Fail answers with the request itself, under a status.
func (w Responder) Fail(status Status) error { return w.ReplyMAD(w.failure(status)) }

func (w *Responder) failure(status Status) []byte {
	w.header.Reply(status).Put(w.first[:])
	return w.first[:]
}

// ReplyMAD answers with one MAD that the caller has built, for full control of
// its status, attribute, modifier and class header.
func (w Responder) ReplyMAD(message []byte) error {
	if len(message) < w.header.Class.DataOffset() || len(message) > Size {
		return fmt.Errorf("%w: a reply of %d bytes is not one MAD of class %v", ErrMalformed, len(message), w.header.Class)
	}
	if rmpp.IsActive(w.first[:]) {
		// The requester's kernel tracks no RMPP request, and would drop a plain answer.
		return w.ReplySegmented(slices.Clone(message))
	}
	e := w.registration.service.lockUntimed()
	defer e.unlock()
	return e.reply(&w, message)
}

// ReplySegmented is [Responder.ReplyMAD] by RMPP, for a message of any length.
// It owns message: the caller must not touch it again. It returns when the
// transfer has begun; an error that wraps [ErrLimit], as when the peer has had
// its share, leaves the caller free to answer with a status.
func (w Responder) ReplySegmented(message []byte) error {
	if class := w.header.Class; !class.HasRMPP() || len(message) < class.DataOffset() {
		return fmt.Errorf("%w: %d bytes of class %v cannot go by RMPP", ErrMalformed, len(message), class)
	}
	// One segment arrives even if its ACK has nowhere to go.
	if err := w.registration.listenForACKs(w.header.Method); err != nil && len(message) > Size {
		return err
	}
	e := w.registration.service.lock()
	defer e.unlock()
	return e.replySegmented(&w, message)
}

// CheckRoom returns the error, wrapping [ErrLimit], that [Responder.ReplySegmented]
// would now give for a message of size bytes, or nil. It spares a handler from
// building a long reply in vain. It reserves nothing.
func (w Responder) CheckRoom(size int) error {
	e := w.registration.service.lock()
	defer e.unlock()
	return e.checkRoom(peerOf(&w.to), size)
}

// address makes a message the answer to w's request.
func (w *Responder) address(message []byte, flags rmpp.Flags) {
	h := &w.header
	message[0], message[1], message[2], message[3] = baseVersion, byte(h.Class), h.Version, byte(h.Method.Response())
	if h.Class == ClassSubnDirected {
		message[4] |= byte(directionBit >> 8)
	}
	binary.BigEndian.PutUint16(message[6:], h.ClassSpecific)
	binary.BigEndian.PutUint64(message[8:], uint64(h.TID))
	if h.Class.HasRMPP() {
		rmpp.Header{Flags: flags}.Put(message)
	}
}
