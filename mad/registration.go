package mad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// A Registration is a [Handler] at work.
type Registration struct {
	service  *Service
	route    Route
	handler  Handler
	listener io.Closer
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	backlog      *lockedBacklog
	ackListeners map[Route]io.Closer // under the service's listening lock
}

// Handle serves the requests of a route, on [Config].Workers goroutines of its
// own. Peers take turns, and each has a share of the workers and of the
// backlog; [Limits] says what becomes of a request past it.
//
// While a peer that asks little is active, one that floods is slowed to 32
// requests a millisecond, so that its requests do not fill the port's queues.
//
// A port has one owner for each method: the error then wraps [ErrRouteTaken].
// The ACKs for a long reply to a Set look like Gets, so with the first such
// reply the service claims Get too, until a handler of its own wants it.
func (s *Service) Handle(route Route, handler Handler) (*Registration, error) {
	return s.handle(route, handler, s.config.Workers, false)
}

// HandleInOrder is [Service.Handle] with one worker, for requests whose order
// matters. Peers do not take turns, but each still has its share of the backlog.
func (s *Service) HandleInOrder(route Route, handler Handler) (*Registration, error) {
	return s.handle(route, handler, 1, true)
}

func (s *Service) handle(route Route, handler Handler, workers int, inOrder bool) (*Registration, error) {
	r := &Registration{service: s, route: route, handler: handler, ackListeners: map[Route]io.Closer{}}
	// Entered before the transport listens, so that the first request finds its handler.
	if err := s.enter(r, workers, inOrder); err != nil {
		return nil, err
	}
	if err := r.listen(); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

func (s *Service) enter(r *Registration, workers int, inOrder bool) error {
	e := s.lockUntimed()
	defer e.unlock()
	if e.err != nil {
		return e.err
	}
	r.ctx, r.cancel = context.WithCancel(s.lifetime)
	r.backlog = newBacklog(&e.mu, e.clock, s.config.Limits.Backlog, workers, inOrder)
	e.registrations = append(e.registrations, r)
	for range workers {
		r.workers.Go(r.work)
	}
	return nil
}

func (s *Service) registered() []*Registration {
	e := s.lockUntimed()
	defer e.unlock()
	return slices.Clone(e.registrations)
}

// listen claims the route, and first gives up what was claimed of it for ACKs alone.
func (r *Registration) listen() (err error) {
	s := r.service
	s.listening.Lock()
	defer s.listening.Unlock()
	for _, other := range s.registered() {
		for route, listener := range other.ackListeners {
			if route.Overlaps(r.route) {
				_ = listener.Close() // if that fails, so does Listen
				delete(other.ackListeners, route)
			}
		}
	}
	r.listener, err = s.transport.Listen(r.route)
	return err
}

// listenForACKs makes the port deliver the ACKs for the reply to a method. It
// routes them as requests of the method that the reply's is the response to.
func (r *Registration) listenForACKs(method Method) error {
	s, acks := r.service, r.route
	acks.Methods = Methods(method.Response() &^ responseBit)
	if r.route.Overlaps(acks) {
		return nil
	}
	s.listening.Lock()
	defer s.listening.Unlock()
	if r.ctx.Err() != nil {
		return fmt.Errorf("the handler of %v has stopped: %w", r.route, ErrClosed)
	}
	for _, other := range s.registered() {
		if other.route.Overlaps(acks) || other.ackListeners[acks] != nil {
			return nil
		}
	}
	listener, err := s.transport.Listen(acks)
	if err != nil {
		return fmt.Errorf("the ACKs for a long reply to %v come as %v: %w", method, acks, err)
	}
	r.ackListeners[acks] = listener
	return nil
}

// Close gives up the route, and waits for the handler's running calls; so the
// handler must not call it. Requests in the backlog go unanswered.
func (r *Registration) Close() error {
	var err error
	if r.ctx.Err() == nil {
		r.cancel()
		err = r.stopListening()
	}
	r.stop()
	return err
}

func (r *Registration) stopListening() error {
	r.service.listening.Lock()
	defer r.service.listening.Unlock()
	err := r.listener.Close()
	for _, listener := range r.ackListeners {
		err = errors.Join(err, listener.Close())
	}
	clear(r.ackListeners)
	return err
}

func (r *Registration) stop() {
	r.cancel()
	e := r.service.lockUntimed()
	r.backlog.close()
	e.unlock()
	r.workers.Wait()
	// Listed until now, so that the service's Close also waits for these workers.
	e = r.service.lockUntimed()
	defer e.unlock()
	e.registrations = slices.DeleteFunc(e.registrations, func(other *Registration) bool { return other == r })
}
