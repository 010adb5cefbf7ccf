package rdmanet

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	// probeInterval is how often a side makes sure that the peer's adapter still answers.
	probeInterval = 5 * time.Second
	// linger is how long Close waits for the peer's adapter to acknowledge what was written.
	linger = 10 * time.Second
)

// A conn is a byte stream over a connected queue pair.
type conn struct {
	link          anycm.Conn
	local, remote net.Addr
	stop          context.CancelCauseFunc // ends run
	stopped       chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queue   *queue
	prober  *time.Timer
	writing bool  // a Write has its turn, so that the bytes of two never mix
	ending  bool  // Close or CloseWrite was called
	closed  bool  // Close was called, and the buffers may be gone
	broken  error // why run ended

	readDeadline, writeDeadline deadline
}

// newConn owns link and q, which must be connected.
func newConn(link anycm.Conn, place anycm.Place, q *queue) *conn {
	ctx, stop := context.WithCancelCause(context.Background())
	c := &conn{link: link, local: newAddr(place.Local), remote: newAddr(place.Remote), stop: stop, stopped: make(chan struct{}), queue: q}
	c.changed.L = &c.mu
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prober = time.AfterFunc(probeInterval, c.probe)
	go c.run(ctx)
	return c
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; ; c.changed.Wait() {
		switch {
		case c.closed:
			return 0, c.opError("read", net.ErrClosed)
		case len(p) == 0:
			return 0, nil
		case c.readDeadline.passed():
			return 0, c.opError("read", os.ErrDeadlineExceeded)
		}
		switch n := c.queue.stream.Read(p); {
		case n > 0:
			c.advance()
			return n, nil
		case c.queue.stream.Ended():
			return 0, io.EOF
		case c.broken != nil:
			return 0, c.opError("read", c.broken)
		}
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing && c.writable() == nil {
		c.changed.Wait()
	}
	if err := c.writable(); err != nil {
		return 0, c.opError("write", err)
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Broadcast()
	}()
	for written < len(p) {
		if err := c.writable(); err != nil {
			return written, c.opError("write", err)
		}
		n, err := c.queue.sendData(p[written:])
		if err != nil {
			c.stop(err)
		}
		if written += n; n == 0 {
			c.changed.Wait()
		}
	}
	return written, nil
}

// writable says why no more may be written. It runs under the lock.
func (c *conn) writable() error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.writeDeadline.passed():
		return os.ErrDeadlineExceeded
	case c.ending:
		return syscall.EPIPE
	}
	return c.broken
}

// CloseWrite ends our stream, and leaves the peer's open.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("close", net.ErrClosed)
	}
	c.ending = true
	c.advance()
	c.changed.Broadcast()
	if c.queue.stream.GotEnd() && errors.Is(c.broken, syscall.ECONNRESET) { // the peer has closed in good order
		return nil
	}
	return c.opError("close", c.broken)
}

func (c *conn) Close() error {
	if !c.finish() {
		return c.opError("close", net.ErrClosed)
	}
	<-c.stopped
	var lost error
	// As with TCP, it is no error that the peer has left without reading.
	if c.queue.undelivered() && !errors.Is(c.broken, syscall.ECONNRESET) {
		lost = c.broken
	}
	return c.opError("close", errors.Join(lost, c.queue.close()))
}

// finish ends every call and then the connection, once the peer has what was
// written. No kernel would deliver it after the program exits. It reports
// whether this was the first Close.
func (c *conn) finish() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	c.closed, c.ending = true, true
	c.readDeadline.set(time.Time{}, &c.changed)
	c.writeDeadline.set(time.Time{}, &c.changed)
	c.advance()
	c.changed.Broadcast()

	timer := time.AfterFunc(linger, func() { c.stop(errUnacknowledged) })
	defer timer.Stop()
	for c.queue.posted > 0 && c.broken == nil {
		c.changed.Wait()
	}
	c.stop(net.ErrClosed)
	return true
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) setDeadlines(t time.Time, deadlines ...*deadline) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("set", net.ErrClosed)
	}
	for _, d := range deadlines {
		d.set(t, &c.changed)
	}
	return nil
}

func (c *conn) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: networkName, Source: c.local, Addr: c.remote, Err: err}
}
