package mad

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/rmpp"
)

// A Responder answers one request. It fills in the TID, the method and the
// return address, and never waits for the link. It is a value that stays valid
// after its handler has returned, for a later answer from any goroutine.
type Responder struct {
	service *Service
	to      Addr
	header  Header
	first   [Size]byte // of the request
}

func (s *Service) responder(from Addr, h Header, request []byte) Responder {
	w := Responder{service: s, to: from, header: h}
	copy(w.first[:], request)
	return w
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
	s := w.service
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reply(&w, message)
}

// ReplySegmented is [Responder.ReplyMAD] by RMPP, for a message of any length.
// It owns message: the caller must not touch it again. It returns when the
// transfer has begun; an error that wraps [ErrLimit] leaves the caller free to
// answer with a status.
func (w Responder) ReplySegmented(message []byte) error {
	if class := w.header.Class; !class.HasRMPP() || len(message) < class.DataOffset() {
		return fmt.Errorf("%w: %d bytes of class %v cannot go by RMPP", ErrMalformed, len(message), class)
	}
	s := w.service
	s.lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	w.address(message, rmpp.Active)
	return s.sendReply(&w, message)
}

func (s *Service) reply(w *Responder, message []byte) error {
	if s.err != nil {
		return s.err
	}
	if rmpp.IsActive(w.first[:]) {
		// The requester's kernel tracks no RMPP request, and would drop a plain answer.
		message := slices.Clone(message)
		w.address(message, rmpp.Active)
		s.now = time.Now()
		return s.sendReply(w, message)
	}
	f, err := s.post(w.to)
	if err == nil {
		clear(f.data[copy(f.data[:], message):])
		w.address(f.data[:], 0)
	}
	return err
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
