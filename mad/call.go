package mad

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/rmpp"
)

type callState uint8

const (
	callIdle         callState = iota
	callReady                  // waits for the send loop
	callAwaiting               // sent; waits for a response or a timeout
	callPaused                 // waits to be sent again
	callTransferring           // its transfer keeps the time
	callFinished
)

const (
	// backstopSlack is added to twice the timeout before a notice counts as lost.
	backstopSlack = 100 * time.Millisecond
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
	wake      signal // of an owner that waits for this call alone
	group     *group // or else, of its pipeline
	tag       int    // the pipeline's index

	// The service's lock guards the rest.
	state                    callState
	queued                   bool // readyCalls has an entry, perhaps from an earlier use
	held                     int  // copies that the transport has yet to return
	place                    int  // in Service.live
	tid                      uint32
	tries, resent, refusals  int
	unanswered               int // tries, across all resends
	started, deadline        time.Time
	overdue, watchingOverdue bool
	alarm                    alarm.Alarm[timed]
	transfer                 *transfer
	body                     body
	read                     bool // the owner has seen part of the body
	err                      error
}

func newCall() *call {
	c := new(call)
	c.alarm.Owner = c
	return c
}

// prepare copies a request into an idle call.
func (c *call) prepare(to Addr, request []byte, awaits bool) error {
	h := &c.header
	if err := h.decode(request); err != nil {
		return err
	}
	c.to, c.awaits = to, awaits
	c.segmented = len(request) > Size || rmpp.IsActive(request)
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

// complete reports whether the owner may collect the result.
func (c *call) complete() bool { return c.state == callFinished && c.held == 0 }

// start enters a prepared call, or fails it with the error that it was prepared with.
func (s *Service) start(c *call, invalid error) {
	c.state, c.place, c.started = callPaused, len(s.live), s.now
	c.tries, c.resent, c.refusals, c.overdue, c.read, c.err = 0, 0, 0, false, false, nil
	c.unanswered = 0
	s.live = append(s.live, c)
	switch {
	case s.err != nil:
		s.finish(c, s.err)
	case invalid != nil:
		s.finish(c, invalid)
	default:
		if c.awaits {
			s.stats.Calls++
		}
		s.launch(c)
	}
}

// launch begins a try. The call keeps its TID if it still has one.
func (s *Service) launch(c *call) {
	s.clock.Cancel(&c.alarm)
	c.tries++
	if c.tid == 0 && (c.awaits || c.segmented) {
		s.tids.add(c)
		c.header.TID = TID(c.tid)
		binary.BigEndian.PutUint64(c.request[8:], uint64(c.tid))
	}
	if c.segmented && !s.offloaded {
		s.sendRequest(c)
		return
	}
	c.state = callReady
	if !c.queued {
		c.queued = true
		s.readyCalls.Push(c)
		s.wakeSendLoop()
	}
}

// await starts the wait for a response.
func (s *Service) await(c *call, wait time.Duration) {
	c.state, c.deadline = callAwaiting, s.now.Add(wait)
	c.watchingOverdue = c.group != nil && !c.overdue && c.group.overdueAfter > 0 && c.group.overdueAfter < wait
	if c.watchingOverdue {
		wait = c.group.overdueAfter
	}
	s.clock.Set(&c.alarm, s.now.Add(wait))
}

func (s *Service) backstop(c *call) time.Duration {
	return 2*min(s.timeout(c), math.MaxInt64/4) + backstopSlack
}

// timeout returns how long the transport is to track c.
func (s *Service) timeout(c *call) time.Duration {
	// Linux never resends a segment of a message whose timeout is 2 s or less.
	const leastForKernelRMPP = 2001 * time.Millisecond
	switch {
	case !c.awaits:
		return 0
	case s.offloaded && len(c.request) > Size:
		return max(c.policy.Timeout, leastForKernelRMPP)
	}
	return c.policy.Timeout
}

func (c *call) expire(s *Service) {
	switch {
	case c.state == callPaused:
		s.launch(c)
	case c.watchingOverdue:
		c.group.markOverdue(c)
		s.await(c, c.deadline.Sub(s.now))
	default:
		// The transport may still track the TID, so the next try needs another.
		s.abandon(c)
		s.retry(c, nil)
	}
}

// timedOut acts on the transport's notice, after which the TID is free for the next try.
func (s *Service) timedOut(c *call) {
	if s.offloaded && c.header.Class.HasRMPP() {
		s.abandon(c) // the kernel may hold half a transfer under it
	}
	s.retry(c, nil)
}

// retry begins the next try, or ends the call with the failure of its last: a timeout, if nil.
func (s *Service) retry(c *call, failure error) {
	if c.tries < c.policy.Tries && !c.read {
		s.stats.Retries++
		c.unanswered++
		if c.group != nil && c.group.overdueAfter > 0 {
			c.group.markOverdue(c)
		}
		c.body.release()
		s.launch(c)
		return
	}
	if failure == nil {
		failure = &TimeoutError{To: c.to, Request: c.header, Tries: c.tries, Wait: s.timeout(c)}
	}
	if errors.Is(failure, ErrTimeout) {
		s.stats.Timeouts++
	}
	s.finish(c, failure)
}

func (s *Service) pause(c *call, pause time.Duration) {
	s.abandon(c)
	c.body.release()
	c.state = callPaused
	s.clock.Set(&c.alarm, s.now.Add(pause))
}

// refused acts on the transport's error for the call's packet.
func (s *Service) refused(c *call, err error) {
	if !errors.Is(err, ErrDuplicateTID) || c.refusals == maxRefusals {
		s.finish(c, fmt.Errorf("send %v %v to %v: %w", c.header.Class, c.header.Method, c.to, err))
	} else if c.state == callAwaiting {
		c.refusals++
		c.tries--
		s.pause(c, refusalPause)
	}
}

// abandon gives up the call's TID, so that whatever still comes for it is discarded.
func (s *Service) abandon(c *call) {
	s.tids.remove(c)
	if t := c.transfer; t != nil {
		c.transfer, t.call = nil, nil
		s.abort(t, rmpp.StatusUnspecified, nil)
	}
}

// answered acts on the whole response, which is in the call's body.
func (s *Service) answered(c *call, from Addr) {
	h := c.body.header
	if h.Outcome() == 0 {
		s.stats.observe(s.now.Sub(c.started))
		s.finish(c, nil)
		return
	}
	first := c.body.chunks.Front().Bytes()
	first = first[:min(len(first), Size)]
	if c.policy.Resender != nil {
		if next, pause, ok := c.policy.Resender.Resend(first, c.to, c.resent); ok {
			s.stats.Resends++
			c.to, c.tries = next, 0
			c.resent++
			s.pause(c, pause)
			return
		}
	}
	s.stats.observe(s.now.Sub(c.started))
	s.finish(c, &StatusError{From: from, Header: h, Response: slices.Clone(first), Retries: c.unanswered})
}

// finish is the one transition that ends a call. Of all that race for it the
// first wins, and frees what the others would have needed.
func (s *Service) finish(c *call, err error) {
	if c.state == callFinished {
		return
	}
	c.state, c.err = callFinished, err
	s.clock.Cancel(&c.alarm)
	s.abandon(c)
	if err != nil {
		c.body.release()
	}
	c.notifyIfComplete()
}

func (c *call) notifyIfComplete() {
	switch {
	case !c.complete():
	case c.group != nil:
		c.group.add(c)
	default:
		c.wake.raise()
	}
}

// collect hands a complete call back to its owner.
func (s *Service) collect(c *call) {
	if last := pop(&s.live); last != c {
		s.live[c.place], last.place = last, c.place
	}
	c.state, c.request = callIdle, nil
}
