package cm

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/mad/wire"
)

// A Conn is an established connection. It is safe for concurrent use.
type Conn struct {
	manager *Manager
	c       *connection
	attrs   QPAttrs
	done    chan struct{}

	// The manager's lock guards the rest.
	timer   *time.Timer
	changed chan struct{} // closed, and replaced, when c is touched
	ended   bool
}

// track needs the manager's lock.
func (m *Manager) track(c *connection) *Conn {
	conn := &Conn{manager: m, c: c, done: make(chan struct{}), changed: make(chan struct{})}
	m.conns[c] = conn
	return conn
}

// follow catches up with the machine.
func (conn *Conn) follow() {
	c, m := conn.c, conn.manager
	switch {
	case conn.timer != nil && c.deadline.IsZero():
		conn.timer.Stop()
	case conn.timer != nil:
		conn.timer.Reset(time.Until(c.deadline))
	case !c.deadline.IsZero():
		conn.timer = time.AfterFunc(time.Until(c.deadline), func() { m.drive(func(machine *machine) { machine.expire(c) }) })
	}
	if !conn.ended && (c.over() || c.state == disconnectSent) {
		conn.ended = true
		close(conn.done)
	}
	if c.state == closed {
		delete(m.conns, c)
	}
	close(conn.changed)
	conn.changed = make(chan struct{})
}

// awaitChange waits while the connection is in the given state, and returns a copy of it.
func (conn *Conn) awaitChange(ctx context.Context, from state) (connection, error) {
	for {
		conn.manager.mu.Lock()
		c, changed := *conn.c, conn.changed
		conn.manager.mu.Unlock()
		if c.state != from {
			return c, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return c, ctx.Err()
		}
	}
}

func (conn *Conn) abandon(cause error) {
	conn.manager.drive(func(machine *machine) { machine.abandon(conn.c, cause) })
}

// Attrs returns what [Params].Prepare was given.
func (conn *Conn) Attrs() QPAttrs { return conn.attrs }

// PrivateData returns what the peer sent with its last message of the
// handshake: the REP for the side that dialed, and the RTU for the other.
func (conn *Conn) PrivateData() []byte {
	conn.manager.mu.Lock()
	defer conn.manager.mu.Unlock()
	if conn.c.dialed {
		return slices.Clone(conn.c.reply.PrivateData[:])
	}
	return slices.Clone(conn.c.readyData)
}

// PartingData returns what the peer sent with its DREQ or DREP, or nil before that.
func (conn *Conn) PartingData() []byte {
	conn.manager.mu.Lock()
	defer conn.manager.mu.Unlock()
	return slices.Clone(conn.c.partingData)
}

// Done is closed when the connection ends. That is the moment to move the QP to the error state.
func (conn *Conn) Done() <-chan struct{} { return conn.done }

// Err returns nil until the connection ends, and then why: [ErrDisconnected],
// [ErrStale], [ErrClosed], a [*RejectError], or the failure of the port's service.
func (conn *Conn) Err() error {
	conn.manager.mu.Lock()
	defer conn.manager.mu.Unlock()
	return conn.c.err
}

// Disconnect ends the connection, with up to 220 bytes of private data, and
// waits for the peer to confirm it. The connection has ended even if that wait
// ends in [mad.ErrTimeout] or the context's error. It returns nil for one that had already ended.
func (conn *Conn) Disconnect(ctx context.Context, privateData []byte) error {
	var message wire.CMDisconnect
	if err := putPrivate(message.PrivateData[:], privateData, "DREQ"); err != nil {
		return err
	}
	asked := false
	conn.manager.drive(func(machine *machine) {
		if asked = conn.c.state == established; asked {
			machine.disconnect(conn.c, message, ErrDisconnected)
		}
	})
	c, err := conn.awaitChange(ctx, disconnectSent)
	if _, rejected := errors.AsType[*RejectError](c.outcome); err != nil || !asked || rejected || errors.Is(c.outcome, ErrDisconnected) {
		return err
	}
	return c.outcome
}

// Close ends the connection without waiting; the manager goes on telling the peer. It never fails.
func (conn *Conn) Close() error {
	conn.abandon(ErrDisconnected)
	return nil
}
