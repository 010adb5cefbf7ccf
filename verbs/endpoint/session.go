package endpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/qp1/cm"
)

// A session lasts from Dial or Accept to the disconnection, over any number of
// connections. One goroutine at a time drives it: the caller's, and then run.
type session struct {
	*Endpoint
	side  side
	life  context.Context
	stop  context.CancelCauseFunc
	done  chan struct{}
	conn  *cm.Conn // the latest that was established
	heard bool     // a message has arrived
	spent *queue   // which had a connection that broke, so that the peer may still be sending to it

	// The endpoint's lock guards the rest.
	carrying    context.Context // ends when conn is found broken
	breakOff    context.CancelCauseFunc
	unconfirmed int      // messages that Send took, and that have neither arrived nor been reported
	failed      [][]byte // those of them that are known to be flushed
}

// A side is how a session gets its connections: by dialing or by accepting.
type side interface {
	connect(ctx context.Context, s *session) (*cm.Conn, error)
	reconnect(ctx context.Context, s *session) (*cm.Conn, error)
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
func (s *session) handshake(ctx context.Context, port Port, own hello, exchange func(context.Context, cm.Params) (*cm.Conn, hello, error)) (*cm.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.FailoverTimeout/3)
	defer cancel()
	local, err := port.active(ctx)
	if err != nil {
		return nil, err
	}
	q, err := s.queueOn(port)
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
	s.status.Port, s.limit = local, int(min(own.MessageSize, peer.MessageSize))
	return conn, nil
}

// queueOn returns the endpoint's queue, or a new one if that is spent or on another port.
func (s *session) queueOn(port Port) (*queue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue != nil && s.queue.port == port && s.queue != s.spent {
		return s.queue, nil
	}
	q, err := openQueue(port, s.config)
	if err != nil {
		return nil, err
	}
	s.dropQueue()
	s.queue, s.status.QP = q, q.qp.Number()
	return q, nil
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
	return q.qp.Connect(attrs)
}

func (s *session) adopt(conn *cm.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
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
		if s.life.Err() != nil || hungUp(s.conn) {
			// The peer hears first, so that it does not take the dead QP for a dead path.
			_ = s.conn.Close() // which never fails
			s.flush(cm.ErrDisconnected)
			s.finish(Disconnected, cm.ErrDisconnected)
			return
		}
		if err := s.failOver(cause); err != nil {
			_ = s.conn.Close()
			s.finish(Disconnected, err)
			return
		}
	}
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
			if hungUp(old) {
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
		return cm.ErrDisconnected
	default:
		return fmt.Errorf("%s, and then %w", cause.Error(), err)
	}
}
