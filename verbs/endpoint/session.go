package endpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// A session lasts from Dial or Accept to the disconnection, over any number of
// connections. One goroutine at a time drives it: the caller's, and then run.
type session struct {
	*Endpoint
	side  side
	life  context.Context
	stop  context.CancelCauseFunc
	done  chan struct{}
	conn  anycm.Conn // the latest that was established
	heard bool       // a message has arrived
	spent *queue     // which had a connection that broke, so that the peer may still be sending to it

	answered atomic.Bool // an offer to replace conn has been answered

	// The endpoint's lock guards the rest.
	carrying    context.Context // ends when conn is found broken
	breakOff    context.CancelCauseFunc
	unconfirmed int      // messages that Send took, and that have neither arrived nor been reported
	failed      [][]byte // those of them that are known to be flushed
}

// A side is how a session gets its connections: by dialing or by accepting.
type side interface {
	connect(ctx context.Context, s *session) (anycm.Conn, error)
	reconnect(ctx context.Context, s *session) (anycm.Conn, error)
	// requests yields the peer's offers to replace the connection.
	requests() <-chan request
	// outdates reports whether an offer is newer than the connection, and if so keeps it for reconnect.
	outdates(r request) bool
	// replaced reports whether such an offer is kept.
	replaced() bool
	leave()
}

// start makes the first connection of a session.
func (e *Endpoint) start(ctx context.Context, call string, side side) error {
	e.mu.Lock()
	if e.status.State != Idle {
		defer e.mu.Unlock()
		return e.refuse(call)
	}
	s := &session{Endpoint: e, side: side, done: make(chan struct{})}
	s.life, s.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	e.session, e.status.Failovers = s, 0
	e.enter(Connecting, nil)
	e.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	conn, err := side.connect(ctx, s)
	if err != nil {
		s.finish(Idle, nil)
	} else {
		s.adopt(conn)
		go s.run()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.status.State == Closed {
		return e.refuse(call)
	}
	return err
}

// handshake tries to connect a QP on port, and leaves it reusable if that fails.
func (s *session) handshake(ctx context.Context, port localPort, place anycm.Place, own hello, exchange func(context.Context, cm.Params) (anycm.Conn, hello, error)) (anycm.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.tryTimeout())
	defer cancel()
	q, local, err := s.queueOn(ctx, port)
	if err != nil {
		return nil, err
	}
	own.MessageSize = uint32(s.config.MessageSize)
	conn, peer, err := exchange(ctx, cm.Params{QP: q.qp.Number(), PrivateData: own.encode(), Prepare: s.prepare})
	if err != nil {
		s.flush(err)
		return nil, errors.Join(err, s.queue.reset())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if own.Attempt > 0 {
		s.status.Failovers++
	}
	s.status.Route = IPRoute{From: place.Local.Addr(), To: place.Remote}
	s.status.Port, s.limit = local, int(min(own.MessageSize, peer.MessageSize))
	return conn, nil
}

// queueOn returns the endpoint's queue, or a new one if that is spent or on
// another port, and the port's state. It fails if the port is not active.
func (s *session) queueOn(ctx context.Context, port localPort) (*queue, mad.Port, error) {
	if q := s.queue; q != nil && q.port == port && q != s.spent {
		state, err := port.active(ctx, q.device)
		return q, state, err
	}
	device, release, err := port.open()
	if err != nil {
		return nil, mad.Port{}, err
	}
	state, err := port.active(ctx, device)
	if err != nil {
		return nil, state, errors.Join(err, release())
	}
	q, err := openQueue(port, device, release, s.config)
	if err != nil {
		return nil, state, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropQueue()
	s.queue, s.status.QP = q, q.qp.Number()
	return q, state, nil
}

// limitRetries makes all the tries of an unanswered send fit in limit.
func limitRetries(attrs *cm.RTSAttrs, limit time.Duration) {
	const longest wire.TimeCode = 31
	attrs.RetryCount = min(attrs.RetryCount, anycm.MaxRetries)
	if attrs.AckTimeout == 0 { // which means for ever
		attrs.AckTimeout = longest
	}
	for attrs.AckTimeout > 1 && attrs.AckTimeout.Duration()*time.Duration(attrs.RetryCount+1) > limit {
		attrs.AckTimeout--
	}
}

func (s *session) prepare(attrs cm.QPAttrs) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue
	q.sends, q.receives = ring{}, ring{}
	if err := q.qp.Init(attrs.Init); err != nil {
		return err
	}
	if err := q.replenish(s.config.Depth - len(s.inbox)); err != nil {
		return err
	}
	limitRetries(&attrs.RTS, s.config.PeerTimeout)
	return q.qp.Connect(attrs)
}

func (s *session) adopt(conn anycm.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
	s.answered.Store(false)
	s.carrying, s.breakOff = context.WithCancelCause(s.life)
	s.enter(Connected, nil)
	s.replenish()
}

func (s *session) finish(state State, cause error) {
	s.side.leave()
	s.stop(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enter(state, cause)
	close(s.done)
}

func (s *session) run() {
	for {
		cause := s.carry()
		if s.life.Err() != nil || s.hungUp(s.conn) {
			// The peer hears first, so that it does not take the dead QP for a dead path.
			s.hangUp()
			s.flush(cm.ErrDisconnected)
			s.finish(Disconnected, s.whoLeft())
			return
		}
		if err := s.failOver(cause); err != nil {
			s.hangUp()
			s.finish(Disconnected, err)
			return
		}
	}
}

// hangUp ends the connection without waiting. It leaves the kernel's to a
// Disconnect in progress, since a closed one cannot wait for the peer's answer.
func (s *session) hangUp() {
	if _, ours := s.conn.(anycm.Parter); ours || !errors.Is(context.Cause(s.life), errDisconnecting) {
		_ = s.conn.Close() // nothing more can be done for it
	}
}

// whoLeft is the cause for a session that one of its sides ended.
func (s *session) whoLeft() error {
	if s.life.Err() != nil {
		return cm.ErrDisconnected
	}
	return peerLeftError{}
}

// failOver replaces a broken connection.
func (s *session) failOver(cause error) error {
	s.mu.Lock()
	s.enter(FailingOver, nil)
	s.mu.Unlock()
	s.flush(cause)
	s.spent = s.queue

	// The old connection stays open meanwhile: its end may show that the peer has simply left.
	ctx, cancel := context.WithCancel(s.life)
	old := s.conn
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-old.Done():
			if s.hungUp(old) {
				cancel()
			}
		case <-ctx.Done():
		}
	})
	conn, err := s.side.reconnect(ctx, s)
	ended := ctx.Err() != nil
	cancel()
	watcher.Wait()
	switch {
	case err == nil:
		endReplaced(old)
		s.adopt(conn)
		return nil
	case ended || isForgotten(err):
		return s.whoLeft()
	default:
		return fmt.Errorf("%s, and then %w", cause.Error(), err)
	}
}
