package mad

import (
	"context"
	"errors"
	"fmt"
)

// Do sends a request and returns the whole response, which the caller owns.
// The service fills in the TID and pads the request. One that is longer than a
// MAD, or has the RMPP Active flag, goes by RMPP. The policy may be nil.
//
// With an error there is nothing to release. It is a [*StatusError] if the
// response has a status, and otherwise wraps [ErrTimeout], [ErrClosed],
// [ErrLimit], an [*rmpp.Error], the transport's error or the context's.
func (s *Service) Do(ctx context.Context, to Addr, request []byte, policy *Policy) (Buf, error) {
	c := s.begin(ctx, to, request, policy, awaitResponse)
	s.wait(ctx, c)
	s.collect(c)
	if c.err == nil && c.body.chunks.Len() > 1 {
		// A long message is joined outside the lock, to keep the receive loop going.
		s.mu.Unlock()
		return c.result(s.pool)
	}
	response, err := c.result(s.pool)
	s.spareCalls = append(s.spareCalls, c)
	s.mu.Unlock()
	return response, err
}

// Send sends a MAD that awaits no response, with the TID that it has, and
// returns once the transport has taken it. A request that goes by RMPP gets a
// TID of the service's, and Send returns once all of it is acknowledged, unless
// the transport offloads RMPP and so reports nothing.
func (s *Service) Send(ctx context.Context, to Addr, message []byte) error {
	c := s.begin(ctx, to, message, nil, awaitNothing)
	s.wait(ctx, c)
	defer s.mu.Unlock()
	s.collect(c)
	s.spareCalls = append(s.spareCalls, c)
	return c.err
}

type callKind uint8

const (
	awaitNothing callKind = iota
	awaitResponse
	awaitStream
)

// begin starts a call that has an owner to itself.
func (s *Service) begin(ctx context.Context, to Addr, request []byte, policy *Policy, kind callKind) *call {
	cancelled := cancellation(ctx)
	s.lock()
	defer s.mu.Unlock()
	if len(s.spareCalls) == 0 {
		c := newCall()
		c.wake = newSignal()
		s.spareCalls = append(s.spareCalls, c)
	}
	c := pop(&s.spareCalls)
	c.policy, c.streamed = s.resolve(policy), kind == awaitStream
	if cancelled != nil {
		s.start(c, cancelled)
	} else {
		s.start(c, c.prepare(to, request, kind != awaitNothing))
	}
	return c
}

// wait returns with the lock held, once c is complete.
func (s *Service) wait(ctx context.Context, c *call) {
	for cancelled := ctx.Done(); ; s.mu.Unlock() {
		select {
		case <-c.wake:
			s.mu.Lock()
		case <-cancelled:
			cancelled = nil
			err := cancellation(ctx)
			s.lock()
			s.finish(c, err)
		}
		if c.complete() {
			return
		}
	}
}

// result hands over the outcome of a collected call.
func (c *call) result(pool *Pool) (Buf, error) {
	if c.err != nil {
		return Buf{}, c.err
	}
	response, err := c.body.take(pool)
	if err != nil {
		return Buf{}, err
	}
	return response.handOver(), nil
}

// cancellation returns the context's error, with its cause if it was given one.
func cancellation(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
