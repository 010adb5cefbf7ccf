package mad

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

// A Handler serves one incoming request. If its error wraps a [Status], the
// service answers with that status. Any other error, a [*StatusError] from a call
// of its own included, is counted and logged, and the request goes unanswered.
// A peer that retries may bring the same request twice.
type Handler func(w Responder, r Request) error

// A Request is an incoming message, reassembled if it came by RMPP. Its bytes
// are borrowed until the handler returns.
type Request struct {
	From   Addr
	Header Header
	buf    Buf
	ctx    context.Context
}

// Context ends when the handler's registration or service is closed.
func (r Request) Context() context.Context { return r.ctx }

// Bytes returns the whole message.
func (r Request) Bytes() []byte { return r.buf.Bytes() }

// Data returns the message from where its attribute starts.
func (r Request) Data() []byte { return r.Bytes()[r.Header.Class.DataOffset():] }

// Keep returns a copy of the message that outlives the handler. The caller owns it.
func (r Request) Keep() (Buf, error) {
	message := r.Bytes()
	kept, err := r.buf.slot.pool.copyOf(message, r.Header, time.Now())
	if err != nil {
		return Buf{}, err
	}
	return kept.handOver(), nil
}

// A Registration is a [Handler] at work.
type Registration struct {
	service  *Service
	route    Route
	handler  Handler
	listener io.Closer
	backlog  chan Request
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	stopped  bool // under the service's lock
}

// Handle serves the requests of a route, on [Config].Workers goroutines of its
// own. A request that finds their backlog full is answered BUSY. To send RMPP
// replies to a Set, the route must include Get, which is what their ACKs look like.
//
// A port has one owner for each method: the error then wraps [ErrRouteTaken].
func (s *Service) Handle(route Route, handler Handler) (*Registration, error) {
	return s.handle(route, handler, s.config.Workers)
}

// HandleInOrder is [Service.Handle] with one worker, for requests whose order matters.
func (s *Service) HandleInOrder(route Route, handler Handler) (*Registration, error) {
	return s.handle(route, handler, 1)
}

func (s *Service) handle(route Route, handler Handler, workers int) (*Registration, error) {
	r := &Registration{service: s, route: route, handler: handler, backlog: make(chan Request, s.config.Limits.Backlog)}
	s.mu.Lock()
	err := s.err
	if err == nil {
		// Entered before the transport listens, so that the first request finds its handler.
		r.ctx, r.cancel = context.WithCancel(s.lifetime)
		s.registrations = append(s.registrations, r)
		for range workers {
			r.workers.Go(r.work)
		}
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if r.listener, err = s.transport.Listen(route); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

// Close gives up the route, and waits for the handler's running calls; so the
// handler must not call it. Requests in the backlog go unanswered.
func (r *Registration) Close() error {
	var err error
	if r.ctx.Err() == nil {
		err = r.listener.Close()
	}
	r.stop()
	return err
}

func (r *Registration) stop() {
	s := r.service
	r.cancel()
	s.mu.Lock()
	if !r.stopped {
		r.stopped = true
		close(r.backlog)
	}
	s.mu.Unlock()
	r.workers.Wait()
	// Listed until now, so that the service's Close also waits for these workers.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registrations = slices.DeleteFunc(s.registrations, func(other *Registration) bool { return other == r })
}

func (s *Service) registrationFor(request []byte) *Registration {
	for _, r := range s.registrations {
		if !r.stopped && r.route.Matches(request) {
			return r
		}
	}
	return nil
}

// dispatch owns the request's buffer.
func (s *Service) dispatch(r *Registration, request Request) {
	request.ctx = r.ctx
	charge := longSize(request)
	select {
	case r.backlog <- request:
		s.stats.Handled++
		s.inbound.bytes += charge
	default:
		s.drop(DropOverload)
		s.refuseRequest(request.Header, request.From, request.Bytes(), StatusBusy)
		request.buf.Release()
	}
}

// longSize is what a request counts against [Limits].TotalRequestBytes.
func longSize(r Request) int {
	if size := len(r.Bytes()); size > Size {
		return size
	}
	return 0
}

func (r *Registration) work() {
	s := r.service
	for request := range r.backlog {
		served, err := r.ctx.Err() == nil, error(nil)
		if served {
			err = r.serve(request)
		}
		if err != nil && r.ctx.Err() == nil {
			s.config.Logger.Warn("MAD handler failed", "class", request.Header.Class, "method", request.Header.Method,
				"attribute", request.Header.Attr, "from", request.From, "error", err)
		}
		charge := longSize(request)
		request.buf.Release()
		if charge == 0 && served && err == nil {
			continue
		}
		s.mu.Lock()
		s.inbound.bytes -= charge
		if !served {
			s.drop(DropUnhandled)
		} else if err != nil {
			s.drop(DropHandlerError)
		}
		s.mu.Unlock()
	}
}

func (r *Registration) serve(request Request) error {
	w := r.service.responder(request.From, request.Header, request.Bytes())
	err := r.handler(w, request)
	if err == nil {
		return nil
	}
	_, anothers := errors.AsType[*StatusError](err)
	if status, ok := errors.AsType[Status](err); ok && !anothers {
		return w.Fail(status)
	}
	return err
}
