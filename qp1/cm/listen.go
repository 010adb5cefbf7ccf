package cm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Listener receives the connection requests for one service. It is safe for concurrent use.
type Listener struct {
	manager *Manager
	service ServiceID
	waiting chan *Request
	done    chan struct{}
	err     error // set before done is closed
}

// A Request is a peer's wish to connect. Answer it with Accept or Reject. The
// peer is asked to wait meanwhile, for about a minute for each of its tries.
type Request struct {
	// From is the address of the peer's manager.
	From mad.Addr
	// Message is the REQ. In it, "local" means the peer.
	Message wire.CMRequest

	conn     *Conn
	answered bool // under the manager's lock
}

// Listen starts to take requests for a service. Its error wraps [ErrServiceTaken] or [ErrClosed].
func (m *Manager) Listen(service ServiceID) (*Listener, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil || m.listeners[service] != nil {
		return nil, fmt.Errorf("listen for service %v: %w", service, cmp.Or(m.err, ErrServiceTaken))
	}
	l := &Listener{manager: m, service: service, waiting: make(chan *Request, m.config.Backlog), done: make(chan struct{})}
	m.listeners[service] = l
	return l, nil
}

// isForUs checks a request's path. Where the packet had a GRH, the port has checked the GID.
func (m *Manager) isForUs(from mad.Addr, request *wire.CMRequest) bool {
	port := m.general.Port()
	_, inPartition := port.PKeyIndex(request.PKey)
	return inPartition && (!from.GRH.GID.IsZero() || request.RemoteGID.GUID() == port.GID.GUID())
}

func (m *Manager) admit(c *connection) wire.RejectReason {
	switch l := m.listeners[ServiceID(c.request.ServiceID)]; {
	case l == nil:
		return wire.RejectBadServiceID
	case !m.isForUs(c.peer, &c.request):
		return wire.RejectBadGID
	case len(l.waiting) == cap(l.waiting):
		return wire.RejectNoResources
	default:
		l.waiting <- &Request{From: c.peer, Message: c.request, conn: m.track(c)}
		return 0
	}
}

// Next waits for a request. It skips those whose peer has given up meanwhile.
func (l *Listener) Next(ctx context.Context) (*Request, error) {
	for {
		select {
		case r := <-l.waiting:
			if r.conn.Err() == nil {
				return r, nil
			}
		case <-l.done:
			return nil, l.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close stops listening, and rejects the requests that Next has not returned.
// It leaves the service's connections alone, and never fails.
func (l *Listener) Close() error {
	l.manager.drive(func(*machine) { l.end(ErrClosed) })
	return nil
}

// end must be called from within drive.
func (l *Listener) end(cause error) {
	if l.err != nil {
		return
	}
	l.err = cause
	close(l.done)
	delete(l.manager.listeners, l.service)
	for {
		select {
		case r := <-l.waiting:
			l.manager.machine.abandon(r.conn.c, cause)
		default:
			return
		}
	}
}

// PrivateData returns what the peer sent with its request.
func (r *Request) PrivateData() []byte { return slices.Clone(r.Message.PrivateData[:]) }

// claim lets one answer through.
func (r *Request) claim() error {
	m := r.conn.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.answered {
		return errAnswered
	}
	r.answered = true
	return r.conn.c.err
}

// Accept connects the caller's QP to the peer's, and waits for the peer to
// confirm. Its errors are those of [Manager.Dial]. If the params are invalid,
// the request is still to be answered.
func (r *Request) Accept(ctx context.Context, params Params) (*Conn, error) {
	if err := r.accept(ctx, &params); err != nil {
		return nil, fmt.Errorf("accept a connection from %v: %w", r.From, err)
	}
	return r.conn, nil
}

func (r *Request) accept(ctx context.Context, params *Params) error {
	const failoverUnsupported = 1
	conn, m, request := r.conn, r.conn.manager, &r.conn.c.request
	reply := wire.CMReply{
		LocalQPN: params.QP, StartingPSN: randomPSN(), TargetAckDelay: ackDelay, Failover: failoverUnsupported,
		ResponderResources: min(reads(params.ResponderResources), request.InitiatorDepth),
		InitiatorDepth:     min(reads(params.InitiatorDepth), request.ResponderResources),
		RNRRetryCount:      retries(params.RNRRetryCount), SRQ: params.SRQ, FlowControl: !params.SRQ,
	}
	if err := cmp.Or(params.validate(), putPrivate(reply.PrivateData[:], params.PrivateData, "REP")); err != nil {
		return err
	}
	if err := r.claim(); err != nil {
		return err
	}
	conn.attrs = acceptorAttrs(request, &reply, conn.c.peer, m.general.Port())
	if err := params.prepare(conn.attrs); err != nil {
		conn.abandon(err)
		return err
	}
	m.drive(func(machine *machine) {
		if conn.c.state == requestReceived {
			machine.accept(conn.c, reply)
		}
	})
	c, err := conn.awaitChange(ctx, replySent)
	if err != nil {
		conn.abandon(err)
	} else if !c.wasEstablished {
		err = c.err
	}
	return err
}

// Reject refuses the request with [wire.RejectConsumer], and up to 148 bytes of private data.
func (r *Request) Reject(privateData []byte) error {
	reject := wire.CMReject{Reason: wire.RejectConsumer}
	if err := putPrivate(reject.PrivateData[:], privateData, "REJ"); err != nil {
		return err
	}
	if err := r.claim(); errors.Is(err, errAnswered) {
		return err
	}
	r.conn.manager.drive(func(machine *machine) {
		if r.conn.c.state == requestReceived {
			machine.reject(r.conn.c, reject, errAbandoned)
		}
	})
	return nil
}
