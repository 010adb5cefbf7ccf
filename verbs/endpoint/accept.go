package endpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// Accept connects an idle endpoint to the next peer that dials the listener, on
// the port that the peer chose. It skips peers that give up. After an error,
// which wraps cm.ErrClosed if the listener is closed, the endpoint is idle again.
func (e *Endpoint) Accept(ctx context.Context, listener *Listener) error {
	return e.start(ctx, "Accept", &acceptor{listener: listener, offers: make(chan request, offerBacklog)})
}

type acceptor struct {
	listener *Listener
	offers   chan request
	latest   hello    // of the newest request that was taken
	kept     *request // by outdates
}

func (a *acceptor) connect(ctx context.Context, s *session) (anycm.Conn, error) {
	for {
		select {
		case r := <-a.listener.fresh:
			a.join(r.hello)
			conn, peersFault, err := a.accept(ctx, s, r)
			switch {
			case !peersFault, s.heard && errors.Is(err, cm.ErrDisconnected):
				return conn, err
			case s.heard || a.kept != nil:
				// The peer was connected, and the path died before we had its RTU.
				return a.reconnect(ctx, s)
			}
			a.leave()
		case <-a.listener.done:
			return nil, fmt.Errorf("accept: %w", a.listener.err)
		case <-ctx.Done():
			return nil, fmt.Errorf("accept: %w", ctx.Err())
		}
	}
}

func (a *acceptor) reconnect(ctx context.Context, s *session) (anycm.Conn, error) {
	patience := 2 * s.config.FailoverTimeout
	timeout := time.After(patience)
	var lastFailure error
	for {
		if r := a.kept; r != nil {
			a.kept = nil
			s.spent = s.queue
			s.answered.Store(true)
			conn, _, err := a.accept(ctx, s, *r)
			if lastFailure = err; err == nil {
				return conn, nil
			}
			continue
		}
		select {
		case r := <-a.offers:
			a.outdates(r)
		case <-timeout:
			return nil, errors.Join(fmt.Errorf("%w: it did not reconnect within %v", ErrNoPath, patience), lastFailure)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// accept answers r. A failure is the peer's, or its path's, unless our own QP could not be made ready.
func (a *acceptor) accept(ctx context.Context, s *session, r request) (conn anycm.Conn, peersFault bool, err error) {
	conn, err = s.handshake(ctx, r.port, r.Place(), r.hello, func(ctx context.Context, params cm.Params) (anycm.Conn, hello, error) {
		var prepareErr error
		params.Prepare = func(attrs cm.QPAttrs) error {
			prepareErr = s.prepare(attrs)
			return prepareErr
		}
		conn, err := a.acceptUnlessOutdated(ctx, r, params)
		peersFault = prepareErr == nil
		return conn, r.hello, err
	})
	if err != nil {
		r.refuse("the endpoint could not be set up") // unless it has been answered
	}
	if _, down := errors.AsType[portError](err); down {
		peersFault = true
	}
	return conn, err != nil && peersFault && ctx.Err() == nil, err
}

// acceptUnlessOutdated stops waiting for an RTU once the peer has moved on.
func (a *acceptor) acceptUnlessOutdated(ctx context.Context, r request, params cm.Params) (conn anycm.Conn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, err = r.Accept(ctx, params)
	}()
	for {
		select {
		case <-done:
			return conn, err
		case offer := <-a.offers:
			if a.outdates(offer) {
				cancel()
			}
		}
	}
}

func (a *acceptor) requests() <-chan request { return a.offers }

func (a *acceptor) replaced() bool { return a.kept != nil }

func (a *acceptor) outdates(r request) bool {
	const outdated = "a newer connection has replaced this one"
	if r.hello.Attempt <= a.latest.Attempt {
		r.refuse(outdated)
		return false
	}
	if a.kept != nil {
		a.kept.refuse(outdated)
	}
	a.latest, a.kept = r.hello, &r
	return true
}

func (a *acceptor) join(h hello) {
	a.listener.mu.Lock()
	defer a.listener.mu.Unlock()
	a.latest, a.listener.sessions[h.Session] = h, a
}

func (a *acceptor) leave() {
	a.listener.mu.Lock()
	defer a.listener.mu.Unlock()
	if a.listener.sessions[a.latest.Session] == a {
		delete(a.listener.sessions, a.latest.Session)
	}
	if a.kept != nil {
		a.kept.refuse(forgottenMark)
	}
	refuseAll(a.offers, forgottenMark)
}
