package mad

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/rmpp"
)

const (
	// backstopSlack is added to twice the timeout before a timeout report counts as lost.
	backstopSlack = 100 * time.Millisecond
	// longestWait keeps sums of times from overflowing.
	longestWait = math.MaxInt64 / 4
	// A transport refuses a TID that a recent send still occupies, though only for a moment.
	refusalPause = time.Millisecond
	maxRefusals  = 20
)

// A call is one request, from its start until its owner collects the result.
type call struct {
	// The owner sets these before the start.
	to        Addr
	header    Header
	request   []byte
	inline    [Size]byte
	segmented bool // the request goes by RMPP
	awaits    bool // a response
	policy    Policy
	streamed  bool
	wake      signal             // of its owner
	finished  *ring.Queue[*call] // of its pipeline, if it has one
	tag       int                // the pipeline's index

	// The engine's lock guards the rest.
	state                   callState
	queued                  bool   // readyCalls has an entry, perhaps from an earlier use
	launches                uint64 // never reset, so it tells this try's packet from every earlier one
	place                   int    // in live
	tid                     uint32
	tries, resent, refusals int
	unanswered              int // tries, across all resends
	started, deadline       time.Time
	alarm                   alarm.Alarm[timed]
	transfer                *transfer
	body                    body
	read                    bool // the owner has seen part of the body
	err                     error
}

func newCall(wake signal) *call {
	c := &call{state: callIdle, wake: wake}
	c.alarm.Owner = c
	return c
}

// prepare copies a request into an idle call.
func (c *call) prepare(to Addr, request []byte, awaits bool) error {
	h := &c.header
	if err := h.decode(request); err != nil {
		return err
	}
	c.address(to)
	c.awaits, c.segmented = awaits, len(request) > Size || rmpp.IsActive(request)
	switch {
	case h.isResponse() && (awaits || c.segmented):
		return fmt.Errorf("%w: %v is a response, which a Responder sends", ErrMalformed, h.Method)
	case !c.segmented:
		c.request = c.inline[:]
		clear(c.inline[copy(c.inline[:], request):])
	case !h.Class.HasRMPP():
		return fmt.Errorf("%w: %d bytes exceed one MAD, and class %v has no RMPP", ErrMalformed, len(request), h.Class)
	case len(request) < h.Class.DataOffset():
		return fmt.Errorf("%w: %d bytes cut the headers of class %v short", ErrMalformed, len(request), h.Class)
	default:
		c.request = slices.Clone(request)
		rmpp.Header{Flags: rmpp.Active}.Put(c.request)
	}
	return nil
}

// address gives the call its class's QP. Only a general service can be redirected to another.
func (c *call) address(to Addr) {
	c.to = to
	if qp := c.header.Class.QP(); qp == 0 || to.QP == 0 {
		c.to.QP = qp
	}
}

// start enters a prepared call, or fails it with the error that it was prepared with.
func (e *lockedEngine) start(c *call, invalid error) {
	c.step(onStart)
	c.place, c.started = len(e.live), e.now
	c.tries, c.resent, c.refusals, c.unanswered, c.read, c.err = 0, 0, 0, 0, false, nil
	e.live = append(e.live, c)
	switch {
	case e.err != nil:
		e.finish(c, e.err)
	case invalid != nil:
		e.finish(c, invalid)
	default:
		if c.awaits {
			e.stats.Calls++
		}
		e.launch(c)
	}
}

// launch begins a try. The call keeps its TID if it still has one.
func (e *lockedEngine) launch(c *call) {
	c.tries++
	c.launches++
	if c.tid == 0 && (c.awaits || c.segmented) {
		e.tids.add(c)
		c.header.TID = TID(c.tid)
		binary.BigEndian.PutUint64(c.request[8:], uint64(c.tid))
	}
	if c.segmented && !e.offloaded {
		e.sendLongRequest(c)
		return
	}
	c.step(onQueue)
	e.wait(c, c.policy.Timeout)
	if !c.queued {
		c.queued = true
		e.readyCalls.Push(c)
		e.wakeSendLoop()
	}
}

func (e *lockedEngine) wait(c *call, wait time.Duration) {
	c.deadline = e.now.Add(min(wait, longestWait))
	e.clock.Set(&c.alarm, c.deadline)
}

// sent acts on the transport's verdict on the current try's packet.
func (e *lockedEngine) sent(c *call, err error) {
	switch {
	case errors.Is(err, ErrDuplicateTID) && c.refusals < maxRefusals:
		c.refusals++
		c.tries--
		e.pause(c, refusalPause)
	case err != nil:
		e.finish(c, fmt.Errorf("send %v %v to %v: %w", c.header.Class, c.header.Method, c.to, err))
	case !c.awaits:
		e.finish(c, nil)
	default:
		// Most answers come before the alarm rings, so it learns of the backstop only then.
		c.step(onSent)
		c.deadline = e.now.Add(2*min(e.timeout(c), longestWait/2) + backstopSlack)
	}
}

// timeout returns how long the transport is to track c.
func (e *lockedEngine) timeout(c *call) time.Duration {
	// Linux never resends a segment of a message whose timeout is 2 s or less.
	const leastForKernelRMPP = 2001 * time.Millisecond
	switch {
	case !c.awaits:
		return 0
	case e.offloaded && len(c.request) > Size:
		return max(c.policy.Timeout, leastForKernelRMPP)
	}
	return c.policy.Timeout
}

func (c *call) expireIn(e *lockedEngine) { e.expireCall(c) }

func (e *lockedEngine) expireCall(c *call) {
	switch {
	case e.now.Before(c.deadline):
		e.clock.Set(&c.alarm, c.deadline)
	case c.state == callPaused:
		e.launch(c)
	case c.state == callAwaiting:
		// The transport may still track the TID, so the next try needs another.
		e.abandon(c)
		e.retry(c, nil)
	default:
		e.stalled(c)
	}
}

// stalled times a call that has not left yet. A link that moves may take as
// long as it needs. One that takes nothing uses up the tries, with no new copy.
func (e *lockedEngine) stalled(c *call) {
	switch still := e.now.Sub(e.lastSent); {
	case still < c.policy.Timeout:
		e.wait(c, c.policy.Timeout-still)
	case c.tries < c.policy.Tries:
		c.tries++
		e.wait(c, c.policy.Timeout)
	default:
		e.stats.Timeouts++
		timeout := &TimeoutError{To: c.to, Request: c.header, Tries: c.tries, Wait: c.policy.Timeout}
		e.finish(c, fmt.Errorf("%w: the local port takes no packets", timeout))
	}
}

// timedOut acts on the transport's timeout report, after which the TID is free for the next try.
func (e *lockedEngine) timedOut(c *call) {
	if e.offloaded && c.header.Class.HasRMPP() {
		e.abandon(c) // the kernel may hold half a transfer under it
	}
	e.retry(c, nil)
}

// retry begins the next try, or ends the call with the failure of its last: a timeout, if nil.
func (e *lockedEngine) retry(c *call, failure error) {
	c.step(onTryFailed)
	if c.tries < c.policy.Tries && !c.read {
		e.stats.Retries++
		c.unanswered++
		c.body.release()
		e.launch(c)
		return
	}
	if failure == nil {
		failure = &TimeoutError{To: c.to, Request: c.header, Tries: c.tries, Wait: e.timeout(c)}
	}
	if errors.Is(failure, ErrTimeout) {
		e.stats.Timeouts++
	}
	e.finish(c, failure)
}

// pause begins the next try later, under a fresh TID.
func (e *lockedEngine) pause(c *call, pause time.Duration) {
	c.step(onTryFailed)
	e.abandon(c)
	c.body.release()
	e.wait(c, pause)
}

// abandon gives up the call's TID, so that whatever still comes for it is discarded.
func (e *lockedEngine) abandon(c *call) {
	e.tids.remove(c)
	if t := c.transfer; t != nil {
		c.transfer, t.call = nil, nil
		e.abort(t, rmpp.StatusUnspecified, nil)
	}
}

// answered acts on the whole response, which is in the call's body.
func (e *lockedEngine) answered(c *call, from *Addr) {
	h := &c.body.header
	if h.Outcome() == 0 {
		e.stats.observe(e.now.Sub(c.started))
		e.finish(c, nil)
		return
	}
	first := c.body.chunks.Front().Bytes()
	first = first[:min(len(first), Size)]
	if c.policy.Resender != nil {
		if next, pause, ok := c.policy.Resender.Resend(first, c.to, c.resent); ok {
			e.stats.Resends++
			c.address(next)
			c.tries = 0
			c.resent++
			e.pause(c, pause)
			return
		}
	}
	e.stats.observe(e.now.Sub(c.started))
	e.finish(c, &StatusError{From: *from, Header: *h, Response: slices.Clone(first), Retries: c.unanswered})
}

// finish is the one transition that ends a call. Of all that race for it the
// first wins, and frees what the others would have needed. It never waits for
// the transport, which has a copy of its own.
func (e *lockedEngine) finish(c *call, err error) {
	if !c.step(onFinish) {
		return
	}
	c.err = err
	e.clock.Cancel(&c.alarm)
	e.abandon(c)
	if err != nil {
		c.body.release()
	}
	if c.finished != nil {
		c.finished.Push(c)
	}
	if c.finished == nil || c.finished.Len() == 1 {
		c.wake.raise()
	}
}

// collect hands a finished call back to its owner.
func (e *lockedEngine) collect(c *call) {
	c.step(onCollect)
	if last := pop(&e.live); last != c {
		e.live[c.place], last.place = last, c.place
	}
	c.request = nil
}
