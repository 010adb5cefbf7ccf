package mad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/rmpp"
)

// flushTime is how long Close lets a full link take the last ACKs and ABORTs.
const flushTime = 250 * time.Millisecond

// A Service sends, receives and serves MADs on one port. It is safe for concurrent use.
//
// It has one goroutine that receives, one that sends, and one timer. Neither
// goroutine holds the lock while it is in the transport.
type Service struct {
	transport Transport
	offloaded bool
	config    Config
	pool      *Pool

	lifetime     context.Context
	endLifetime  context.CancelCauseFunc
	work         signal // wakes the send loop
	sendLoopDone chan struct{}
	recvLoopDone chan struct{}
	closeOnce    func() error

	mu    sync.Mutex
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
	inbound      usage // requests being received or awaiting their handler
	outbound     usage // replies being sent

	registrations []*Registration

	// What waits for the send loop.
	readyCalls     ring.Queue[*call]
	readyTransfers ring.Queue[*transfer]
	outbox         ring.Queue[frame]
	sendLoopIdle   bool
}

type usage struct{ transfers, bytes int }

// timed is a call or a transfer.
type timed interface{ expire(s *Service) }

// A signal wakes one waiter, and remembers one wake-up that nobody awaited.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// NewService starts a service on transport, which it owns from then on.
func NewService(transport Transport, config Config) *Service {
	s := &Service{
		transport:    transport,
		offloaded:    transport.OffloadsRMPP(),
		config:       config.withDefaults(),
		pool:         NewPool(config.Pool),
		work:         newSignal(),
		sendLoopDone: make(chan struct{}),
		recvLoopDone: make(chan struct{}),
		tids:         tidTable{slots: make([]*call, 64), next: rand.Uint32()},
		transfers:    map[transferKey]*transfer{},
	}
	s.lifetime, s.endLifetime = context.WithCancelCause(context.Background())
	s.closeOnce = sync.OnceValue(s.close)
	s.clock = alarm.NewClock(&s.mu, func(owner timed, now time.Time) {
		s.now = now
		owner.expire(s)
	})
	go s.sendLoop()
	go s.recvLoop()
	return s
}

// lock takes the lock and reads the time, once for all that happens under it.
func (s *Service) lock() {
	s.mu.Lock()
	s.now = time.Now()
}

// Config returns the service's settings, with the defaults filled in.
func (s *Service) Config() Config { return s.config }

// Pool returns the pool that holds the service's responses and requests.
func (s *Service) Pool() *Pool { return s.pool }

// Port reads the current state of the local port.
func (s *Service) Port(ctx context.Context) (Port, error) {
	if err := s.Err(); err != nil {
		return Port{}, err
	}
	return s.transport.Port(ctx)
}

// AdvertiseSM sets the port's IsSM capability, until the result or the service is closed.
func (s *Service) AdvertiseSM() (io.Closer, error) { return s.transport.AdvertiseSM() }

// Done is closed when the service stops: by Close, or because its transport failed.
func (s *Service) Done() <-chan struct{} { return s.lifetime.Done() }

// Err returns nil while the service runs, then [ErrClosed] or the transport's failure.
func (s *Service) Err() error { return context.Cause(s.lifetime) }

// Close fails the pending calls with [ErrClosed], ends their transfers on the
// wire, closes the transport and waits for running handlers; so a handler must
// not call it. It does not wait for buffers that callers still hold: those stay
// valid, and its error then wraps a [*LeakReport]. Close pipelines first, as
// they hold buffers on their caller's behalf. Later calls return the same result.
func (s *Service) Close() error { return s.closeOnce() }

func (s *Service) close() error {
	s.lock()
	s.stop(ErrClosed)
	// Responses that nobody has collected yet are still ours to free.
	for _, c := range s.live {
		if c.body.chunks.Len() > 0 {
			c.body.release()
			c.err = ErrClosed
		}
	}
	registrations := slices.Clone(s.registrations)
	s.mu.Unlock()

	patience := time.NewTimer(flushTime)
	defer patience.Stop()
	select {
	case <-s.sendLoopDone:
	case <-patience.C:
	}
	err := s.transport.Close()
	<-s.sendLoopDone
	<-s.recvLoopDone
	for _, r := range registrations {
		r.stop()
	}
	if err != nil {
		err = fmt.Errorf("close transport: %w", err)
	}
	if leaks := s.pool.Held(); len(leaks) > 0 {
		err = errors.Join(err, &LeakReport{leaks})
	}
	return err
}

// stop refuses new work and fails what is pending. The send loop ends once it has sent what that leaves.
func (s *Service) stop(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	s.endLifetime(cause)
	for _, c := range s.live {
		s.finish(c, cause)
	}
	for _, t := range s.transfers {
		s.abort(t, rmpp.StatusUnspecified, cause)
	}
	s.clock.Stop()
	s.work.raise()
}
