package rdmacm

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/madstack/madstack/qp1/cm"
)

// resolveTimeoutMS is how long the kernel may take to find a neighbour, and again a path.
const resolveTimeoutMS = 5000

// A Route is a resolved way to a listener, good for one [Route.Connect]. It is
// safe for concurrent use.
type Route struct {
	Path
	id   *id
	used atomic.Bool
	// released is set by the first of Close and a Connect that succeeds, which then owns id.
	released atomic.Bool
}

// Resolve finds the adapter and the path that lead to an address. With a zero
// from, the routing table chooses the local address. The peer's program is not
// contacted. The error wraps [mad.ErrTimeout], a [syscall.Errno] or the context's.
func Resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (*Route, error) {
	return thisKernel.resolve(ctx, from, to)
}

func (k *kernel) resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (*Route, error) {
	i, err := k.createID()
	if err != nil {
		return nil, fmt.Errorf("resolve %v: %w", to, err)
	}
	route := &Route{id: i}
	if route.Path, err = i.resolve(ctx, from, to); err != nil {
		return nil, i.abandon(fmt.Errorf("resolve %v: %w", to, err))
	}
	return route, nil
}

func (i *id) resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (_ Path, err error) {
	if !to.IsValid() {
		return Path{}, errors.New("the destination has no address")
	}
	body := resolveAddr{id: i.handle, timeoutMS: resolveTimeoutMS}
	if body.dstSize, err = body.dstAddr.set(to); err != nil {
		return Path{}, err
	}
	if from.IsValid() {
		if body.srcSize, err = body.srcAddr.set(netip.AddrPortFrom(from, 0)); err != nil {
			return Path{}, err
		}
		if body.srcSize != body.dstSize {
			return Path{}, fmt.Errorf("the source %v is of another IP version", from)
		}
	}
	if err := tell(i, cmdResolveAddr, &body); err != nil {
		if from.IsValid() {
			return Path{}, fmt.Errorf("no RDMA device reaches the address from %v: %w", from, err)
		}
		return Path{}, fmt.Errorf("no RDMA device reaches the address: %w", err)
	}
	if _, err := i.await(ctx, eventAddrResolved); err != nil {
		return Path{}, err
	}
	if err := tell(i, cmdResolveRoute, &resolveRoute{id: i.handle, timeoutMS: resolveTimeoutMS}); err != nil {
		return Path{}, i.explain(fmt.Errorf("no path to the peer's port: %w", err))
	}
	if _, err := i.await(ctx, eventRouteResolved); err != nil {
		return Path{}, err
	}
	return i.path()
}

// Connect connects the caller's QP to the listener. params may have up to 56
// bytes of PrivateData, and no ReadyData. Whatever the result, it uses up the route.
//
// The error wraps a [*cm.RejectError], [mad.ErrTimeout], [ErrDeviceRemoved],
// [cm.ErrClosed], the error of Prepare or that of the context; the peer is then
// told to give up. The kernel waits over a minute for a silent peer.
func (r *Route) Connect(ctx context.Context, params cm.Params) (*Conn, error) {
	if r.used.Swap(true) {
		return nil, fmt.Errorf("connect to %v: the route is used up: call Resolve again", r.Remote)
	}
	conn, err := r.connect(ctx, params)
	if err == nil && r.released.Swap(true) {
		err = cm.ErrClosed
	}
	if err != nil {
		return nil, r.id.abandon(fmt.Errorf("connect to %v: %w", r.Remote, err))
	}
	go conn.watch()
	return conn, nil
}

func (r *Route) connect(ctx context.Context, params cm.Params) (*Conn, error) {
	i := r.id
	param, err := newConnParam(params, maxRequestData)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	if err := tell(i, cmdConnect, &connect{id: i.handle, connParam: param}); err != nil {
		return nil, i.explain(err)
	}
	reply, err := i.await(ctx, eventConnectResponse)
	if err != nil {
		return nil, err
	}
	attrs, err := i.qpAttrs(params)
	if err != nil {
		return nil, i.explain(err)
	}
	if err := prepare(params, attrs); err != nil {
		return nil, err
	}
	// An accept without parameters sends the RTU. No event follows on this side.
	if err := tell(i, cmdAccept, &accept{id: i.handle}); err != nil {
		return nil, i.explain(err)
	}
	return newConn(i, r.Path, attrs, reply.privateData()), nil
}

// Close frees the route, and ends a Connect in progress. It leaves a connection that Connect returned alone.
func (r *Route) Close() error {
	if r.released.Swap(true) {
		return nil
	}
	return r.id.close()
}
