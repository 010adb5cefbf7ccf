package rdmacm

import (
	"context"
	"errors"
	"fmt"

	"github.com/madstack/madstack/qp1/cm"
)

// A Conn is an established connection. It is safe for concurrent use.
type Conn struct {
	Path
	id          *id
	attrs       cm.QPAttrs
	privateData []byte

	life context.Context // its cause is why the connection ended
	end  context.CancelCauseFunc

	finished    chan struct{} // closed once the ID is gone
	unconfirmed error         // why the peer may not know of the end; set before finished
}

func newConn(i *id, path Path, attrs cm.QPAttrs, privateData []byte) *Conn {
	c := &Conn{Path: path, id: i, attrs: attrs, privateData: privateData, finished: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// watch waits for the connection's last event, or for Close.
func (c *Conn) watch() { c.finish(c.id.await(context.Background(), eventDisconnected)) }

func (c *Conn) finish(last event, err error) {
	switch {
	case err != nil:
		c.unconfirmed = err
	case last.status != 0:
		c.unconfirmed = last.errno()
	default:
		// This answers the peer's DREQ. If we sent the DREQ, there is nothing to answer.
		_ = tell(c.id, cmdDisconnect, &disconnect{id: c.id.handle})
	}
	_ = c.id.close() // Close reports the error
	if err == nil {
		err = cm.ErrDisconnected
	}
	c.end(err)
	close(c.finished)
}

// Attrs returns what [cm.Params.Prepare] was given.
func (c *Conn) Attrs() cm.QPAttrs { return c.attrs }

// PrivateData returns what the peer sent with its request or its reply.
func (c *Conn) PrivateData() []byte { return c.privateData }

// Done is closed when the connection ends. That is the moment to move the QP to
// the error state. A peer's kernel disconnects when its program dies, but a dead
// host or link shows only as a send that fails.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err returns nil until the connection ends, and then why: [cm.ErrDisconnected],
// [ErrDeviceRemoved], or a [*cm.RejectError] from a peer that gave up before it saw the handshake end.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Disconnect ends the connection, waits for the peer to confirm it, and closes
// it. The connection has ended even if that wait ends in [mad.ErrTimeout] or
// the context's error. It returns nil for one that had already ended.
func (c *Conn) Disconnect(ctx context.Context) error {
	if c.Err() != nil {
		return nil
	}
	c.end(cm.ErrDisconnected)
	err := tell(c.id, cmdDisconnect, &disconnect{id: c.id.handle})
	if err == nil || errors.Is(err, cm.ErrClosed) { // the peer may have disconnected at the same moment
		select {
		case <-c.finished:
			err = c.unconfirmed
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err := errors.Join(err, c.Close()); err != nil {
		return fmt.Errorf("disconnect from %v: %w", c.Remote, err)
	}
	return nil
}

// Close ends the connection without waiting for the peer, which the kernel
// tells once. Disconnect repeats that until the peer answers.
func (c *Conn) Close() error {
	c.end(cm.ErrDisconnected)
	err := c.id.close()
	<-c.finished
	return err
}
