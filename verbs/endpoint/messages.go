package endpoint

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/verbs/internal/anycm"
)

// Send copies a message, which must not be empty, to the send queue. It waits
// while that is full or a failover runs, but not for the message to arrive.
//
// After any error the message has not been taken. A [*FlushedError] is returned
// once, before any later message is taken, so the caller can keep its order.
func (e *Endpoint) Send(ctx context.Context, message []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		if err := e.awaitRoom(ctx); err != nil {
			return err
		}
		if len(message) == 0 || len(message) > e.limit {
			return fmt.Errorf("%w: %d bytes, where this connection takes 1 to %d", ErrMessageSize, len(message), e.limit)
		}
		err := e.queue.send(message)
		if err == nil {
			e.session.unconfirmed++
			return nil
		}
		e.broke(err)
	}
}

// Drain waits until every message sent has reached the peer's endpoint. If
// some were flushed, it or Send, whichever is called first, returns the [*FlushedError].
func (e *Endpoint) Drain(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		if err := e.takeFlushed(); err != nil {
			return err
		}
		switch state := e.status.State; {
		case state == Idle || state == Connecting || state == Closed:
			return e.refuse("Drain")
		case e.session.unconfirmed == 0:
			return nil
		}
		if err := e.wait(ctx); err != nil {
			return err
		}
	}
}

// Receive waits for the next message, which the caller then owns. Messages that
// arrived before a failover or a disconnection come first. After the last of a
// connection that either side ended, the error wraps cm.ErrDisconnected, and
// [io.EOF] too if the peer ended it.
func (e *Endpoint) Receive(ctx context.Context) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.inbox) == 0 {
		if state := e.status.State; state != Connected && state != FailingOver {
			return nil, e.refuse("Receive")
		}
		if err := e.wait(ctx); err != nil {
			return nil, err
		}
	}
	message := e.inbox[0]
	e.inbox[0], e.inbox = nil, e.inbox[1:]
	e.replenish()
	return message, nil
}

// The methods below need the lock.

// awaitRoom waits for a sound connection with a free slot.
func (e *Endpoint) awaitRoom(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := e.takeFlushed(); err != nil {
			return err
		}
		if state := e.status.State; state != Connected && state != FailingOver {
			return e.refuse("Send")
		}
		if e.sound() && e.queue.sends.posted < e.config.Depth {
			return nil
		}
		if err := e.wait(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (e *Endpoint) takeFlushed() error {
	flushed := e.flushed
	if flushed == nil || e.status.State == Closed {
		return nil
	}
	e.flushed = nil
	return flushed
}

// sound reports whether work may be posted.
func (e *Endpoint) sound() bool {
	return e.status.State == Connected && e.session.carrying.Err() == nil
}

// broke tells the session that its connection is no longer sound.
func (e *Endpoint) broke(cause error) { e.session.breakOff(cause) }

// replenish leaves no receive posted while the inbox is full, which holds up the peer.
func (e *Endpoint) replenish() {
	if e.sound() {
		if err := e.queue.replenish(e.config.Depth - len(e.inbox)); err != nil && !anycm.Refused(err) {
			e.broke(err)
		}
	}
}
