package rdmanet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

var errUnacknowledged = fmt.Errorf("%w: the peer did not acknowledge what was written within %v", syscall.ETIMEDOUT, linger)

// run collects completions until the connection ends. It never waits for the
// application, so credits and the peer's end arrive whether or not it reads.
func (c *conn) run(ctx context.Context) {
	defer close(c.stopped)
	if err := c.queue.qp.Watch(c.link); err != nil {
		c.stop(err)
	}
	for ctx.Err() == nil {
		completion, err := c.queue.cq.Wait(ctx)
		if err == nil {
			err = c.complete(completion)
		}
		if err != nil {
			c.stop(err)
		}
	}
	c.breakOff(context.Cause(ctx))
	_ = c.link.Close() // the peer notices by itself if this does not reach it
}

func (c *conn) complete(completion verbs.Completion) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.queue.complete(completion); err != nil {
		return err
	}
	c.advance()
	c.changed.Broadcast()
	return nil
}

// advance posts the buffers that are vacant and the frames that are due. It runs under the lock.
func (c *conn) advance() {
	if c.broken != nil {
		return
	}
	if err := c.queue.advance(c.ending); err != nil && !anycm.Refused(err) {
		c.stop(err)
	}
}

// probe gives the adapter something to send, as only a send shows that the peer is dead.
func (c *conn) probe() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil || c.closed {
		return
	}
	if err := c.queue.probe(); err != nil {
		c.stop(err)
	}
	c.prober.Reset(probeInterval)
}

// breakOff stops the queue pair, and wakes all waiters.
func (c *conn) breakOff(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prober.Stop()
	// Frames that arrived before the failure can still be read.
	drained := c.queue.drain()
	if flushed(cause) {
		cause = cmp.Or(drained, c.link.Err(), cause)
	}
	c.broken = asSocketError(cause)
	c.changed.Broadcast()
}

// flushed reports whether err says only that the queue pair had failed, and not why.
func flushed(err error) bool { return errors.Is(err, verbs.StatusFlushed) }

// asSocketError gives err the errno that a TCP socket has for the same event.
func asSocketError(err error) error {
	switch {
	case flushed(err) || errors.Is(err, cm.ErrDisconnected):
		return syscall.ECONNRESET
	case errors.Is(err, verbs.StatusRetryExceeded):
		return fmt.Errorf("%w: %w", syscall.ETIMEDOUT, verbs.StatusRetryExceeded)
	}
	return err
}

// reset frees a connection that nobody has seen. Its peer gets ECONNRESET, and not an empty stream.
func (c *conn) reset() {
	c.stop(net.ErrClosed)
	<-c.stopped
	_ = c.queue.close() // there is nobody to tell
}
