package endpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

// A Target is a service and every route to it. Each local port is tried with each
// of the peer's, in order.
type Target struct {
	Service cm.ServiceID
	// From lists the local ports.
	From []Port
	// To lists the ports of the peer's [Listener].
	To []mad.GID
}

// Dial connects an idle endpoint by the first pair of ports that works, and keeps the
// others for a failover. If none does, the error wraps [ErrNoPath] and the
// reason for each, and the endpoint is idle again.
//
// It resolves the other pairs now, so that a failover needs no subnet manager,
// and waits up to a second for that.
func (e *Endpoint) Dial(ctx context.Context, target Target) error {
	if err := checkPorts(target.From); err != nil {
		return fmt.Errorf("dial: %w", err)
	}
	if len(target.To) == 0 {
		return errors.New("dial: no port of the peer was given")
	}
	var paths []*path
	for _, from := range target.From {
		for _, to := range target.To {
			paths = append(paths, &path{resolve: func(ctx context.Context) (*route, error) { return from.resolve(ctx, to, target.Service) }})
		}
	}
	return e.dial(ctx, "Dial", fmt.Sprint("service ", target.Service), paths)
}

func (e *Endpoint) dial(ctx context.Context, call, peer string, paths []*path) error {
	d := &dialer{peer: peer, paths: paths, stopResolving: func() {}}
	rand.Read(d.hello.Session[:])
	return e.start(ctx, call, d)
}

type dialer struct {
	peer          string
	paths         []*path // the one in use is last
	hello         hello
	stopResolving func() // until it returns, the paths are the resolver's
	peerGone      bool   // nothing listens any more where the peer did
}

func (*dialer) requests() <-chan request { return nil }
func (*dialer) outdates(request) bool    { return false }
func (*dialer) replaced() bool           { return false }

func (d *dialer) leave() {
	d.stopResolving()
	for _, p := range d.paths {
		p.keep(nil)
	}
}

func (d *dialer) connect(ctx context.Context, s *session) (anycm.Conn, error) {
	conn, err := d.round(ctx, s)
	if err != nil {
		return nil, err
	}
	select {
	case <-d.resolveAlternates(s):
	case <-time.After(resolvePatience):
	case <-ctx.Done():
	}
	return conn, nil
}

// reconnect goes round the paths, as the subnet manager needs time to route
// around a fault. Only the first round may outlast FailoverTimeout.
func (d *dialer) reconnect(ctx context.Context, s *session) (anycm.Conn, error) {
	d.stopResolving()
	d.peerGone = false
	timely, cancel := context.WithTimeout(ctx, s.config.FailoverTimeout)
	defer cancel()
	conn, err := d.round(ctx, s)
	for errors.Is(err, ErrNoPath) && !d.peerGone && sleep(timely, s.config.CheckInterval) {
		reasons := err
		if conn, err = d.round(timely, s); err != nil && timely.Err() != nil {
			return nil, reasons
		}
	}
	if err == nil {
		d.resolveAlternates(s)
	}
	return conn, err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// round tries each path once.
func (d *dialer) round(ctx context.Context, s *session) (anycm.Conn, error) {
	var failures []error
	for i, p := range d.paths {
		conn, err := d.try(ctx, s, p)
		if errors.Is(err, cm.ErrStale) || isRejected(err, wire.RejectStaleConnection) {
			conn, err = d.try(ctx, s, p) // the refusal has cleared what a lost DREQ left behind
		}
		switch {
		case err == nil:
			d.paths = slices.Concat(d.paths[i+1:], d.paths[:i+1])
			return conn, nil
		case isForgotten(err):
			return nil, err
		case ctx.Err() != nil:
			return nil, fmt.Errorf("dial %s: %w", d.peer, ctx.Err())
		case i == len(d.paths)-1 && isRejected(err, wire.RejectBadServiceID):
			d.peerGone = true
		}
		if !slices.ContainsFunc(failures, func(seen error) bool { return seen.Error() == err.Error() }) {
			failures = append(failures, err)
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrNoPath, errors.Join(failures...))
}

func isRejected(err error, reason wire.RejectReason) bool {
	reject, ok := errors.AsType[*cm.RejectError](err)
	return ok && reject.Reason == reason
}

func (d *dialer) try(ctx context.Context, s *session, p *path) (anycm.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.tryTimeout())
	defer cancel()
	r, err := p.route(ctx, s.config.tryTimeout())
	if err != nil {
		return nil, err
	}
	if s.conn != nil {
		d.hello.Attempt++
	}
	conn, err := s.handshake(ctx, r.port, r.Place(), d.hello, func(ctx context.Context, params cm.Params) (anycm.Conn, hello, error) {
		conn, err := p.connect(ctx, params)
		if err != nil {
			return nil, hello{}, err
		}
		peer, err := decodeHello(conn.PrivateData())
		if err != nil {
			return nil, peer, errors.Join(err, conn.Close())
		}
		return conn, peer, nil
	})
	p.failed = err != nil
	return conn, err
}
