package mad

import (
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/rmpp"
)

const (
	// lingerTime is how long a finished transfer still answers duplicates, as in Linux.
	lingerTime   = 10 * time.Second
	maxLingering = 4096
)

// A transferKey identifies a transaction. Ours need only the low half of the TID and the class.
type transferKey struct {
	tid     TID
	gid     GID
	qp      QPN
	lid     LID
	class   Class
	version uint8
	method  Method
	ours    bool
}

func ourKey(h Header) transferKey {
	return transferKey{tid: TID(uint32(h.TID)), class: h.Class, ours: true}
}

// keyOf returns the key of an incoming packet.
func keyOf(h Header, from Addr) transferKey {
	if h.IsResponse() {
		return ourKey(h)
	}
	// By the response's method, since the ACK for the reply to a Set looks like a Get.
	return transferKey{h.TID, from.GRH.GID, from.QP, from.LID, h.Class, h.Version, h.Method.Response(), false}
}

// A transfer drives the RMPP of one transaction, in either direction or both.
type transfer struct {
	service *Service
	key     transferKey
	peer    Addr
	call    *call // while a call of ours is waiting on it

	in                 rmpp.Receiver
	out                rmpp.Sender
	receiving, sending bool
	request            body // of a peer's transaction
	replySize          int
	replyTo            fingerprint

	worthKeeping bool // once finished, since the peer may not know that it is
	lingerUntil  time.Time
	queued       bool
	alarm        alarm.Alarm[timed]
}

func (s *Service) newTransfer(key transferKey, peer Addr) *transfer {
	t := &transfer{service: s, key: key, peer: peer}
	t.alarm.Owner = t
	s.transfers[key], s.lastTransfer = t, t
	return t
}

func (s *Service) findTransfer(key transferKey) *transfer {
	if s.lastTransfer == nil || s.lastTransfer.key != key {
		s.lastTransfer = s.transfers[key]
	}
	return s.lastTransfer
}

func (s *Service) forget(t *transfer) {
	if s.transfers[t.key] == t {
		delete(s.transfers, t.key)
	}
	s.lastTransfer, t.lingerUntil = nil, time.Time{}
	s.clock.Cancel(&t.alarm)
	for s.lingering.Len() > 0 && (*s.lingering.Front()).lingerUntil.IsZero() {
		s.lingering.Pop()
	}
}

func (s *Service) queueTransfer(t *transfer) {
	if !t.queued && (t.in.Pending() || t.out.Pending()) {
		t.queued = true
		s.readyTransfers.Push(t)
		s.wakeSendLoop()
	}
}

func (t *transfer) expire(s *Service) {
	if !t.lingerUntil.IsZero() && !s.now.Before(t.lingerUntil) {
		s.forget(t)
		return
	}
	t.in.Expire(s.now)
	t.out.Expire(s.now)
	s.advance(t)
}

func (s *Service) abort(t *transfer, status rmpp.Status, cause error) {
	t.in.Abort(status, cause)
	t.out.Abort(status, cause)
	s.advance(t)
}

// advance follows up whatever has just happened to the two state machines.
func (s *Service) advance(t *transfer) {
	s.queueTransfer(t)
	if t.sending && t.out.Done() {
		t.sending = false
		s.sendEnded(t, t.out.Err())
	}
	if t.receiving && t.in.Done() {
		t.receiving, t.worthKeeping = false, true
		s.receiveEnded(t, t.in.Err())
	}
	if at := s.nextDeadline(t); !at.IsZero() {
		s.clock.SetBy(&t.alarm, at)
	}
}

func (s *Service) nextDeadline(t *transfer) time.Time {
	switch {
	case t.receiving:
		return t.in.Deadline()
	case t.sending:
		return t.out.Deadline()
	case t.call != nil:
	case !t.worthKeeping:
		s.forget(t)
	case t.lingerUntil.IsZero() && s.transfers[t.key] == t:
		t.lingerUntil = s.now.Add(lingerTime)
		if s.lingering.Push(t); s.lingering.Len() > maxLingering {
			if oldest := s.lingering.Pop(); !oldest.lingerUntil.IsZero() {
				s.forget(oldest)
			}
		}
	}
	return t.lingerUntil
}

func (s *Service) sendEnded(t *transfer, err error) {
	switch c := t.call; {
	case !t.key.ours:
		s.replyEnded(t, err)
	case c == nil:
	case err != nil:
		s.transferBroke(c, err)
	case c.awaits:
		s.await(c, c.policy.Timeout)
	default:
		s.finish(c, nil)
	}
}

func (s *Service) receiveEnded(t *transfer, err error) {
	switch c := t.call; {
	case !t.key.ours:
		s.requestEnded(t, err)
	case c == nil:
	case err != nil:
		s.transferBroke(c, err)
	default:
		s.answered(c, t.peer)
	}
}

// transferBroke retries a call under a fresh TID, unless the same would happen again.
func (s *Service) transferBroke(c *call, err error) {
	broken, ok := errors.AsType[*rmpp.Error](err)
	if ok && !broken.ByPeer && (broken.Status == rmpp.StatusTooManyRetries || broken.Status == rmpp.StatusTooLong) {
		err = fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	err = fmt.Errorf("%v %v of attribute %v to %v: %w", c.header.Class, c.header.Method, c.header.Attr, c.to, err)
	if !ok || broken.Status == rmpp.StatusNoResources || broken.Cause != nil {
		s.finish(c, err)
		return
	}
	s.abandon(c)
	s.retry(c, err)
}

// sendRequest begins a try of a call whose request goes by RMPP.
func (s *Service) sendRequest(c *call) {
	t := s.newTransfer(ourKey(c.header), c.to)
	t.call, c.transfer, c.state = c, t, callTransferring
	if err := t.out.Start(c.request, s.config.RMPP, s.now); err != nil {
		s.finish(c, err)
		return
	}
	if t.sending = true; c.awaits {
		t.out.AwaitAnswer()
		s.await(c, c.policy.Timeout) // for the first ACK
	}
	s.advance(t)
}

// Write is the receiver's sink.
func (t *transfer) Write(data []byte) (int, error) {
	if !t.key.ours {
		return len(data), t.service.storeRequest(t, data)
	}
	c := t.call
	if c.streamed && c.body.chunks.Len() == 0 {
		c.wake.raise()
	}
	return len(data), t.service.store(c, data, t.in.Announced())
}
