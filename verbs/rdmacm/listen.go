package rdmacm

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"syscall"

	"github.com/madstack/madstack/qp1/cm"
)

// backlog caps the requests that wait for Next. The kernel lowers it to net.rdma_ucm.max_backlog.
const backlog = 1024

var (
	errAnswered = errors.New("the connection request has already been answered")
	errGivenUp  = errors.New("the peer has given up")
)

// explainUnanswered names the cause of a command's failure on a request. The
// kernel drops a request's events until it is accepted, so only the errno tells.
func explainUnanswered(err error) error {
	switch {
	case errors.Is(err, syscall.EINVAL):
		return fmt.Errorf("%w: %w", errGivenUp, err)
	case errors.Is(err, syscall.ENXIO), errors.Is(err, syscall.EIO):
		return fmt.Errorf("%w: %w", ErrDeviceRemoved, err)
	}
	return err
}

// A Listener receives the connection requests for one port. It is safe for concurrent use.
type Listener struct {
	id   *id
	addr netip.AddrPort
	turn chan struct{} // held by the Next that waits for events
	err  error         // why the kernel ended the listener; guarded by turn
}

// Listen starts to take requests. With a zero or unspecified address it listens
// on every adapter, and with port 0 the kernel chooses one. Ports are apart from
// TCP's. If the port is taken, the error wraps [syscall.EADDRINUSE].
//
// It refuses a loopback address, which the kernel would take to mean every adapter.
func Listen(addr netip.AddrPort) (*Listener, error) { return thisKernel.listen(addr) }

func (k *kernel) listen(addr netip.AddrPort) (*Listener, error) {
	if !addr.Addr().IsValid() {
		addr = netip.AddrPortFrom(netip.IPv6Unspecified(), addr.Port())
	}
	if addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("listen on %v: rdma_cm cannot keep a listener to this host: give an adapter's address", addr)
	}
	i, err := k.createID()
	if err != nil {
		return nil, fmt.Errorf("listen on %v: %w", addr, err)
	}
	bound, err := i.listen(addr)
	if err != nil {
		return nil, i.abandon(fmt.Errorf("listen on %v: %w", addr, err))
	}
	return &Listener{id: i, addr: bound, turn: make(chan struct{}, 1)}, nil
}

func (i *id) listen(addr netip.AddrPort) (bound netip.AddrPort, err error) {
	body := bind{id: i.handle}
	if body.addrSize, err = body.addr.set(addr); err != nil {
		return bound, err
	}
	if err := tell(i, cmdBind, &body); errors.Is(err, syscall.ENODEV) {
		return bound, fmt.Errorf("no RDMA device has the address: %w", err)
	} else if err != nil {
		return bound, err
	}
	if err := tell(i, cmdListen, &listen{id: i.handle, backlog: backlog}); err != nil {
		return bound, err
	}
	addrs, err := i.query(queryAddr)
	return addrs.srcAddr.addrPort(), err
}

// Addr returns the address and the port that the listener has.
func (l *Listener) Addr() netip.AddrPort { return l.addr }

// Next waits for a request. It skips those whose peer has given up meanwhile.
// After [cm.ErrClosed], [ErrDeviceRemoved] or [ErrAddressChanged] no more will
// come. Any other error, such as a lack of descriptors, costs at most one request.
func (l *Listener) Next(ctx context.Context) (*Request, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for l.err == nil {
		e, err := l.id.next(ctx)
		switch {
		case err != nil:
			return nil, err
		case e.event == eventConnectRequest:
			request, err := l.take(&e)
			if errors.Is(err, errGivenUp) {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("take a request on %v: %w", l.addr, err)
			}
			return request, nil
		case e.id == l.id.handle && (e.event == eventDeviceRemoval || e.event == eventAddrChange):
			l.err = l.id.abandon(fmt.Errorf("listen on %v: %w", l.addr, e.err()))
		}
	}
	return nil, l.err
}

func (l *Listener) take(e *event) (*Request, error) {
	i, err := l.id.adopt(e.id)
	if err != nil {
		return nil, err
	}
	path, err := i.path()
	if err != nil {
		return nil, i.abandon(explainUnanswered(err))
	}
	return &Request{Path: path, id: i, privateData: e.privateData()}, nil
}

// Close stops listening, ends each Next, and rejects the requests that Next has
// not returned. It leaves the other requests and the connections alone.
func (l *Listener) Close() error { return l.id.close() }

// A Request is a peer's wish to connect. Answer it once, with Accept or Reject.
type Request struct {
	Path
	id          *id
	privateData []byte
	answered    atomic.Bool
}

// PrivateData returns the 56 bytes that the peer sent with its request.
func (r *Request) PrivateData() []byte { return r.privateData }

// Accept connects the caller's QP to the peer's, and waits for the peer to
// confirm. params may have up to 196 bytes of PrivateData. Its errors are those
// of [Route.Connect], and any of them rejects the request.
func (r *Request) Accept(ctx context.Context, params cm.Params) (*Conn, error) {
	if r.answered.Swap(true) {
		return nil, errAnswered
	}
	conn, err := r.accept(ctx, params)
	if err != nil {
		return nil, r.id.abandon(fmt.Errorf("accept %v: %w", r.Remote, err))
	}
	return conn, nil
}

func (r *Request) accept(ctx context.Context, params cm.Params) (*Conn, error) {
	i := r.id
	param, err := newConnParam(params, maxReplyData)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	attrs, err := i.qpAttrs(params)
	if err != nil {
		return nil, explainUnanswered(err)
	}
	if err := prepare(params, attrs); err != nil {
		return nil, err
	}
	param.responderResources, param.initiatorDepth = attrs.RTR.ResponderResources, attrs.RTS.InitiatorDepth
	if err := tell(i, cmdAccept, &accept{uid: uid, id: i.handle, connParam: param}); err != nil {
		// EINVAL has two causes here.
		if _, stateErr := i.qpAttr(stateRTS); stateErr != nil {
			return nil, explainUnanswered(stateErr)
		}
		return nil, fmt.Errorf("the kernel refuses the parameters: %w", err)
	}
	e, err := i.await(ctx, eventEstablished, eventDisconnected)
	if err != nil {
		return nil, err
	}
	conn := newConn(i, r.Path, attrs, r.privateData)
	if e.event == eventDisconnected {
		// The RTU was lost, but the peer was connected, and the QP may hold its messages.
		conn.finish(e, nil)
	} else {
		go conn.watch()
	}
	return conn, nil
}

// Reject refuses the request with [wire.RejectConsumer], and up to 148 bytes of
// private data. With more, it refuses without the data and returns an error.
func (r *Request) Reject(privateData []byte) error {
	if r.answered.Swap(true) {
		return errAnswered
	}
	err := checkPrivateData(privateData, maxRejectData)
	if err == nil {
		body := reject{id: r.id.handle}
		body.privateDataLen = uint8(copy(body.privateData[:], privateData))
		err = tell(r.id, cmdReject, &body)
	}
	if err != nil {
		return r.id.abandon(fmt.Errorf("reject %v: %w", r.Remote, explainUnanswered(err)))
	}
	return r.id.close()
}
