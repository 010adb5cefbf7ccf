package mad

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/intmap"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/rmpp"
)

// A lockedEngine is all that a service's lock guards. Every method of this type
// runs with the lock held, and never blocks. Every method of [Service] runs
// without it, and reaches the engine through [Service.lock].
type lockedEngine struct {
	mu sync.Mutex

	config      Config
	pool        *Pool
	offloaded   bool // the transport does the RMPP
	lossless    bool
	endLifetime context.CancelCauseFunc

	err   error // why the service has stopped
	now   time.Time
	clock *alarm.Clock[timed]
	stats counters

	tids       tidTable
	live       []*call // started and not yet collected
	spareCalls []*call

	transfers    map[transferKey]*transfer
	lastTransfer *transfer // saves the lookup within a run of segments
	lingering    ring.Queue[*transfer]

	registrations []*Registration
	unanswered    intmap.Map[fingerprint, Buf] // requests that are queued or being served
	requests      quota                        // RMPP requests being received
	requestBytes  quota                        // of RMPP requests, until they are served
	replies       quota                        // RMPP replies being sent
	replyBytes    quota

	// What waits for the send loop.
	readyCalls     ring.Queue[*call]
	readyTransfers ring.Queue[*transfer]
	outbox         ring.Queue[frame]
	work           signal
	sendLoopIdle   bool
	lastSent       time.Time // when the transport last took a packet
}

// timed is a call, a transfer or a backlog.
type timed interface{ expireIn(e *lockedEngine) }

// A signal wakes one waiter, and remembers one wake-up that nobody awaited.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) lower() {
	select {
	case <-s:
	default:
	}
}

func newEngine(config Config, pool *Pool, transport Transport, endLifetime context.CancelCauseFunc) *lockedEngine {
	// Users need no longer set the field, but it is still how RMPP's sender is told.
	lossless := &config.RMPP.Lossless //nolint:staticcheck // see above
	*lossless = *lossless || CapabilitiesOf(transport).Lossless
	limits := config.Limits
	e := &lockedEngine{
		config:       config,
		pool:         pool,
		offloaded:    transport.OffloadsRMPP(),
		lossless:     *lossless,
		endLifetime:  endLifetime,
		tids:         tidTable{slots: make([]*call, 64), next: rand.Uint32()},
		transfers:    map[transferKey]*transfer{},
		requests:     newQuota("another request", "Transfers", limits.Transfers),
		requestBytes: newQuota("the requests held", "TotalRequestBytes", limits.TotalRequestBytes),
		replies:      newQuota("another reply", "Transfers", limits.Transfers),
		replyBytes:   newQuota("the replies held", "TotalReplyBytes", limits.TotalReplyBytes),
		work:         newSignal(),
	}
	e.clock = alarm.NewClock(&e.mu, func(owner timed, now time.Time) {
		e.now = now
		owner.expireIn(e)
	})
	return e
}

// lock takes the lock and reads the time, once for all that happens under it.
func (s *Service) lock() *lockedEngine {
	e := s.lockUntimed()
	e.now = time.Now()
	return e
}

// lockUntimed spares the reading of the clock, for work that sets no deadline.
func (s *Service) lockUntimed() *lockedEngine {
	s.engine.mu.Lock()
	return s.engine
}

func (e *lockedEngine) unlock() { e.mu.Unlock() }

// stop refuses new work and fails what is pending. The send loop ends once it has sent what that leaves.
func (e *lockedEngine) stop(cause error) {
	if e.err != nil {
		return
	}
	e.err = cause
	e.endLifetime(cause)
	for _, c := range e.live {
		e.finish(c, cause)
	}
	for _, t := range e.transfers {
		e.abort(t, rmpp.StatusUnspecified, cause)
	}
	e.clock.Stop()
	e.work.raise()
}

// reclaim frees the responses that no owner has collected yet.
func (e *lockedEngine) reclaim() {
	for _, c := range e.live {
		if c.body.chunks.Len() > 0 {
			c.body.release()
			c.err = ErrClosed
		}
	}
}
