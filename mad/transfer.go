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
	engine *lockedEngine
	key    transferKey
	peer   Addr
	call   *call // while a call of ours is waiting on it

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

func (e *lockedEngine) newTransfer(key transferKey, peer Addr) *transfer {
	t := &transfer{engine: e, key: key, peer: peer}
	t.alarm.Owner = t
	e.transfers[key], e.lastTransfer = t, t
	return t
}

func (e *lockedEngine) findTransfer(key transferKey) *transfer {
	if e.lastTransfer == nil || e.lastTransfer.key != key {
		e.lastTransfer = e.transfers[key]
	}
	return e.lastTransfer
}

func (e *lockedEngine) forget(t *transfer) {
	if e.transfers[t.key] == t {
		delete(e.transfers, t.key)
	}
	e.lastTransfer, t.lingerUntil = nil, time.Time{}
	e.clock.Cancel(&t.alarm)
	for e.lingering.Len() > 0 && (*e.lingering.Front()).lingerUntil.IsZero() {
		e.lingering.Pop()
	}
}

func (e *lockedEngine) queueTransfer(t *transfer) {
	if !t.queued && (t.in.Pending() || t.out.Pending()) {
		t.queued = true
		e.readyTransfers.Push(t)
		e.wakeSendLoop()
	}
}

func (t *transfer) expireIn(e *lockedEngine) { e.expireTransfer(t) }

func (e *lockedEngine) expireTransfer(t *transfer) {
	if !t.lingerUntil.IsZero() && !e.now.Before(t.lingerUntil) {
		e.forget(t)
		return
	}
	t.in.Expire(e.now)
	t.out.Expire(e.now)
	e.advance(t)
}

func (e *lockedEngine) abort(t *transfer, status rmpp.Status, cause error) {
	t.in.Abort(status, cause)
	t.out.Abort(status, cause)
	e.advance(t)
}

// advance follows up whatever has just happened to the two state machines.
func (e *lockedEngine) advance(t *transfer) {
	e.queueTransfer(t)
	if t.sending && t.out.Done() {
		t.sending = false
		e.sendEnded(t, t.out.Err())
	}
	if t.receiving && t.in.Done() {
		t.receiving, t.worthKeeping = false, true
		e.receiveEnded(t, t.in.Err())
	}
	switch {
	case t.receiving:
		e.clock.SetBy(&t.alarm, t.in.Deadline())
	case t.sending:
		e.clock.SetBy(&t.alarm, t.out.Deadline())
	case t.call != nil: // it waits for its response, and keeps the time
	case t.worthKeeping:
		e.linger(t)
	default:
		e.forget(t)
	}
}

// linger keeps a finished transfer for a while, at the cost of the oldest if there are too many.
func (e *lockedEngine) linger(t *transfer) {
	if e.transfers[t.key] != t {
		return
	}
	if t.lingerUntil.IsZero() {
		t.lingerUntil = e.now.Add(lingerTime)
		e.lingering.Push(t)
	}
	e.clock.SetBy(&t.alarm, t.lingerUntil)
	if e.lingering.Len() > maxLingering {
		if oldest := e.lingering.Pop(); !oldest.lingerUntil.IsZero() {
			e.forget(oldest)
		}
	}
}

func (e *lockedEngine) sendEnded(t *transfer, err error) {
	switch c := t.call; {
	case !t.key.ours:
		e.replyEnded(t, err)
	case c == nil:
	case err != nil:
		e.transferBroke(c, err)
	case c.awaits:
		c.step(onSent)
		e.wait(c, c.policy.Timeout)
	default:
		e.finish(c, nil)
	}
}

func (e *lockedEngine) receiveEnded(t *transfer, err error) {
	switch c := t.call; {
	case !t.key.ours:
		e.requestEnded(t, err)
	case c == nil:
	case err != nil:
		e.transferBroke(c, err)
	default:
		e.answered(c, &t.peer)
	}
}

// transferBroke retries a call under a fresh TID, unless the same would happen again.
func (e *lockedEngine) transferBroke(c *call, err error) {
	broken, ok := errors.AsType[*rmpp.Error](err)
	if ok && !broken.ByPeer && (broken.Status == rmpp.StatusTooManyRetries || broken.Status == rmpp.StatusTooLong) {
		err = fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	err = fmt.Errorf("%v %v of attribute %v to %v: %w", c.header.Class, c.header.Method, c.header.Attr, c.to, err)
	if !ok || broken.Status == rmpp.StatusNoResources || broken.Cause != nil {
		e.finish(c, err)
		return
	}
	e.abandon(c)
	e.retry(c, err)
}

// sendLongRequest begins a try of a call whose request goes by RMPP.
func (e *lockedEngine) sendLongRequest(c *call) {
	t := e.newTransfer(ourKey(c.header), c.to)
	t.call, c.transfer = c, t
	e.leaveToTransfer(c)
	if err := t.out.Start(c.request, e.config.RMPP, e.now); err != nil {
		e.finish(c, err)
		return
	}
	t.sending = true
	if c.awaits {
		t.out.AwaitAnswer()
		c.step(onSent)
		e.wait(c, c.policy.Timeout) // for the first ACK
	}
	e.advance(t)
}

// Write is the receiver's sink, so it runs under the engine's lock.
func (t *transfer) Write(data []byte) (int, error) {
	if !t.key.ours {
		return len(data), t.engine.storeRequest(t, data)
	}
	c := t.call
	if c.streamed && c.body.chunks.Len() == 0 {
		c.wake.raise()
	}
	return len(data), t.engine.store(c, data, t.in.Announced())
}
