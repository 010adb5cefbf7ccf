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
//
// The context and the timeout hold even while the link takes no packets. A
// request that the transport was holding then may still leave afterwards.
func (s *Service) Do(ctx context.Context, to Addr, request []byte, policy *Policy) (Buf, error) {
	c := s.begin(ctx, to, request, policy, awaitResponse)
	s.wait(ctx, c)
	e := s.lockUntimed()
	e.collect(c)
	if c.err == nil && c.body.chunks.Len() > 1 {
		// A long message is joined outside the lock, to keep the receive loop going.
		e.unlock()
		return c.result(s.pool)
	}
	defer e.unlock()
	e.recycle(c)
	return c.result(s.pool)
}

// Send sends a MAD that awaits no response, with the TID that it has, and
// returns once the transport has taken it. A request that goes by RMPP gets a
// TID of the service's, and Send returns once all of it is acknowledged, unless
// the transport offloads RMPP and so reports nothing.
func (s *Service) Send(ctx context.Context, to Addr, message []byte) error {
	c := s.begin(ctx, to, message, nil, awaitNothing)
	s.wait(ctx, c)
	e := s.lockUntimed()
	defer e.unlock()
	e.collect(c)
	e.recycle(c)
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
	e := s.lock()
	defer e.unlock()
	if len(e.spareCalls) == 0 {
		e.recycle(newCall(newSignal()))
	}
	c := pop(&e.spareCalls)
	c.policy, c.streamed = s.resolve(policy), kind == awaitStream
	if cancelled != nil {
		e.start(c, cancelled)
	} else {
		e.start(c, c.prepare(to, request, kind != awaitNothing))
	}
	return c
}

// wait returns once c has finished.
func (s *Service) wait(ctx context.Context, c *call) {
	select {
	case <-c.wake:
	case <-ctx.Done():
		err := cancellation(ctx)
		e := s.lock()
		defer e.unlock()
		e.finish(c, err)
	}
}

// recycle keeps an idle call for the next owner, who must not get this one's wake-up.
func (e *lockedEngine) recycle(c *call) {
	c.wake.lower()
	e.spareCalls = append(e.spareCalls, c)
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
