package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

const maxQueueBytes = 1 << 29

// Config sets up an [Endpoint]. A zero field takes its default.
type Config struct {
	// MessageSize is the longest message: 4,096 bytes by default. The lower of the two sides' holds.
	MessageSize int
	// Depth is how many messages may be in flight, and how many may wait for
	// Receive: 64 by default. Depth times MessageSize is at most 512 MiB.
	Depth int
	// CheckInterval is how often an endpoint reads its port's state and, if it
	// has nothing in flight, probes the peer: 1 s by default.
	CheckInterval time.Duration
	// PeerTimeout is how long a message or a probe may go unanswered before the
	// connection counts as broken: 10 s by default. It caps the QP's retry timer,
	// which InfiniBand allows an adapter to stretch up to 4 times.
	PeerTimeout time.Duration
	// FailoverTimeout is how long the side that dialed looks for another path: 30 s
	// by default. The other side waits twice as long. One path gets a third of it,
	// and each is tried at least once.
	FailoverTimeout time.Duration
}

// tryTimeout is the time for one path.
func (c Config) tryTimeout() time.Duration { return c.FailoverTimeout / 3 }

// Status describes an [Endpoint] at one moment.
type Status struct {
	State State
	// Port is the local port as it was when it last connected.
	Port mad.Port
	// Route has our address in From and the peer's in To. It is zero unless the
	// connection came from [Endpoint.DialIP] or [ListenIP].
	Route IPRoute
	// QP is the number of the queue pair, or 0 while there is none.
	QP mad.QPN
	// Failovers is how many connections have replaced the one that Dial or Accept made.
	Failovers int
}

// An Endpoint is one end of a connection. It is safe for concurrent use.
type Endpoint struct {
	config  Config
	closing sync.Once

	mu         sync.Mutex
	changed    chan struct{} // made by a waiter, and closed by wake
	status     Status
	cause      error    // why the state is Disconnected
	session    *session // the latest
	queue      *queue   // which a running session alone may replace
	limit      int      // the message size that both sides take
	inbox      [][]byte
	flushed    *FlushedError // not yet reported
	cleanupErr error         // from freeing a queue, for Close to report
}

// New returns an idle endpoint. It makes its QP when it knows its port.
func New(config Config) (*Endpoint, error) {
	config.MessageSize, config.Depth = cmp.Or(config.MessageSize, 4096), cmp.Or(config.Depth, 64)
	config.CheckInterval, config.FailoverTimeout = cmp.Or(config.CheckInterval, time.Second), cmp.Or(config.FailoverTimeout, 30*time.Second)
	config.PeerTimeout = cmp.Or(config.PeerTimeout, 10*time.Second)
	if config.MessageSize < 0 || config.Depth < 0 || config.CheckInterval < 0 || config.PeerTimeout < 0 || config.FailoverTimeout < 0 {
		return nil, fmt.Errorf("new endpoint: a field of %+v is negative", config)
	}
	if config.Depth > maxQueueBytes/config.MessageSize {
		return nil, fmt.Errorf("new endpoint: a Depth of %d times a MessageSize of %d is over 512 MiB", config.Depth, config.MessageSize)
	}
	return &Endpoint{config: config}, nil
}

// Status returns the endpoint's state, and where it is connected.
func (e *Endpoint) Status() Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.status
}

// Disconnect ends the connection, or a failover, and moves the QP to the error
// state. It frees nothing. The peer's Disconnect has the same effect.
//
// It flushes the sends in flight, so call [Endpoint.Drain] first. The context
// bounds only the wait for the peer to confirm. A second call does nothing.
func (e *Endpoint) Disconnect(ctx context.Context) error {
	e.mu.Lock()
	state, s, refusal := e.status.State, e.session, e.refuse("Disconnect")
	e.mu.Unlock()
	switch state {
	case Disconnected:
		return nil
	case Connected, FailingOver:
		s.stop(errDisconnecting)
		<-s.done
		return errors.Join(s.conn.Disconnect(ctx), s.conn.Close())
	default:
		return refusal
	}
}

// Reset makes a disconnected endpoint idle, so that its QP can connect again.
// Unread messages and an unreported [FlushedError] are kept.
func (e *Endpoint) Reset() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if state := e.status.State; state != Disconnected && state != Idle {
		return e.refuse("Reset")
	}
	if err := e.queue.reset(); err != nil {
		return fmt.Errorf("reset the endpoint: %w", err)
	}
	e.enter(Idle, nil)
	return nil
}

// Close ends any connection without waiting for the peer, interrupts every
// call, and frees the QP and unread messages. A second call does nothing.
func (e *Endpoint) Close() (err error) {
	e.mu.Lock()
	s := e.session
	e.enter(Closed, nil)
	e.mu.Unlock()
	if s != nil {
		s.stop(cm.ErrDisconnected)
		<-s.done
	}
	e.closing.Do(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.dropQueue()
		e.inbox, e.flushed, err = nil, nil, e.cleanupErr
	})
	return err
}

// The methods below need the lock.

func (e *Endpoint) refuse(call string) error {
	return &StateError{Call: call, State: e.status.State, Cause: e.cause}
}

func (e *Endpoint) enter(state State, cause error) {
	if e.status.State != Closed {
		e.status.State, e.cause = state, cause
	}
	e.wake()
}

func (e *Endpoint) dropQueue() {
	if e.queue != nil {
		e.cleanupErr = errors.Join(e.cleanupErr, e.queue.close())
		e.queue, e.status.QP = nil, 0
	}
}

func (e *Endpoint) wake() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// wait gives up the lock until the next wake.
func (e *Endpoint) wait(ctx context.Context) error {
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	changed := e.changed
	e.mu.Unlock()
	defer e.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
