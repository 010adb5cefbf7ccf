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
func (e *Endpoint) Dial(ctx context.Context, target Target) error {
	if err := checkPorts(target.From); err != nil {
		return fmt.Errorf("dial: %w", err)
	}
	if len(target.To) == 0 {
		return errors.New("dial: no port of the peer was given")
	}
	d := &dialer{service: target.Service}
	rand.Read(d.hello.Session[:])
	for _, from := range target.From {
		for _, to := range target.To {
			d.portPairs = append(d.portPairs, portPair{from, to})
		}
	}
	return e.start(ctx, "Dial", d)
}

type portPair struct {
	from Port
	to   mad.GID
}

type dialer struct {
	service   cm.ServiceID
	portPairs []portPair // the one in use is last
	hello     hello
}

func (*dialer) requests() <-chan request { return nil }
func (*dialer) outdates(request) bool    { return false }
func (*dialer) replaced() bool           { return false }
func (*dialer) leave()                   {}

// connect tries each pair once.
func (d *dialer) connect(ctx context.Context, s *session) (*cm.Conn, error) {
	var failures []error
	for i, pair := range d.portPairs {
		conn, err := d.try(ctx, s, pair)
		if reject, ok := errors.AsType[*cm.RejectError](err); errors.Is(err, cm.ErrStale) || ok && reject.Reason == wire.RejectStaleConnection {
			conn, err = d.try(ctx, s, pair) // the refusal has cleared what a lost DREQ left behind
		}
		switch {
		case err == nil:
			d.portPairs = slices.Concat(d.portPairs[i+1:], d.portPairs[:i+1])
			return conn, nil
		case isForgotten(err):
			return nil, err
		case ctx.Err() != nil:
			return nil, fmt.Errorf("dial service %v: %w", d.service, ctx.Err())
		}
		if !slices.ContainsFunc(failures, func(seen error) bool { return seen.Error() == err.Error() }) {
			failures = append(failures, err)
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrNoPath, errors.Join(failures...))
}

// reconnect goes round the pairs, as the subnet manager needs time to route around a fault.
func (d *dialer) reconnect(ctx context.Context, s *session) (*cm.Conn, error) {
	deadline := time.Now().Add(s.config.FailoverTimeout)
	for {
		conn, err := d.connect(ctx, s)
		if !errors.Is(err, ErrNoPath) || !time.Now().Before(deadline) {
			return conn, err
		}
		select {
		case <-time.After(s.config.CheckInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (d *dialer) try(ctx context.Context, s *session, pair portPair) (*cm.Conn, error) {
	path, err := pair.from.resolve(ctx, pair.to)
	if err != nil {
		return nil, err
	}
	if s.conn != nil {
		d.hello.Attempt++
	}
	return s.handshake(ctx, pair.from, d.hello, func(ctx context.Context, params cm.Params) (*cm.Conn, hello, error) {
		conn, err := pair.from.CM.Dial(ctx, cm.Destination{Service: d.service, Path: path}, params)
		if err != nil {
			return nil, hello{}, err
		}
		peer, err := decodeHello(conn.PrivateData())
		if err != nil {
			return nil, peer, errors.Join(err, conn.Close())
		}
		return conn, peer, nil
	})
}
