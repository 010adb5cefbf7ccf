package mad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// flushTime is how long Close lets a full link take the last ACKs and ABORTs.
	flushTime = 250 * time.Millisecond
	// closeTime is how long Close waits for a transport. Nothing interrupts a write that hung firmware holds.
	closeTime = 2 * time.Second
)

// A Service sends, receives and serves MADs on one port. It is safe for concurrent use.
//
// It has one goroutine that receives, one that sends, and one timer. Neither
// goroutine holds the lock while it is in the transport.
type Service struct {
	transport Transport
	config    Config
	pool      *Pool
	engine    *lockedEngine

	lifetime     context.Context
	sendLoopDone chan struct{}
	recvLoopDone chan struct{}
	closeOnce    func() error

	listening sync.Mutex // guards each registration's ackListeners; taken before the engine's lock
}

// NewService starts a service on transport, which it owns from then on.
func NewService(transport Transport, config Config) *Service {
	lifetime, endLifetime := context.WithCancelCause(context.Background())
	s := &Service{
		transport:    transport,
		config:       config.withDefaults(),
		pool:         NewPool(config.Pool),
		lifetime:     lifetime,
		sendLoopDone: make(chan struct{}),
		recvLoopDone: make(chan struct{}),
	}
	s.engine = newEngine(s.config, s.pool, transport, endLifetime)
	s.closeOnce = sync.OnceValue(s.close)
	go s.sendLoop()
	go s.recvLoop()
	return s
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
// not call it. A link that takes no packets delays it by 250 ms, and a transport
// that hangs even in its own Close by 2 s more, with an error.
//
// It does not wait for buffers that callers still hold: those stay valid, and
// its error then wraps a [*LeakReport]. Close pipelines first, as they hold
// buffers for their caller. Later calls return the same result.
func (s *Service) Close() error { return s.closeOnce() }

func (s *Service) close() error {
	e := s.lock()
	unclosed := e.unclosed()
	e.stop(ErrClosed)
	e.reclaim()
	registrations := slices.Clone(e.registrations)
	e.unlock()

	err := s.closeTransport()
	for _, r := range registrations {
		r.stop()
	}
	if err != nil {
		err = fmt.Errorf("close transport: %w", err)
	}
	if report := s.pool.leakReport(unclosed); report != nil {
		err = errors.Join(err, report)
	}
	return err
}

func (s *Service) closeTransport() error {
	select {
	case <-s.sendLoopDone:
	case <-time.After(flushTime):
	}
	closed := make(chan error, 1)
	go func() {
		err := s.transport.Close()
		<-s.sendLoopDone
		<-s.recvLoopDone
		closed <- err
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeTime):
		return fmt.Errorf("%w after %v: the port hangs", ErrTimeout, closeTime)
	}
}
